"""A prediction along one column, with the others at their medians."""

import numpy as np

from glasskern.model.record import NonNegativeRecord
from glasskern.presentation import wording
from glasskern.presentation.views.terms import TermView, Trace

_POINTS = 200


def slice_view(record: NonNegativeRecord, position: int) -> TermView:
    column, histogram = record.schema.columns[position], record.histograms[position]
    x = np.linspace(histogram.edges[0], histogram.edges[-1], _POINTS)
    rows = np.tile([each.median for each in record.histograms], (_POINTS, 1))
    rows[:, position] = x
    borders = np.r_[x[0], (x[1:] + x[:-1]) / 2, x[-1]]
    shares = np.diff(np.interp(borders, histogram.edges, np.cumsum(np.r_[0, histogram.shares])))
    heights = record.function(rows)[None]
    trace = Trace(x, heights, np.full_like(heights, np.nan), x, shares)
    return TermView(wording.title(column.name), column.kind, trace, (), ())


def slice_views(record: NonNegativeRecord) -> list[TermView]:
    return [slice_view(record, position) for position in range(len(record.histograms))]
