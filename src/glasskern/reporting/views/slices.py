"""A prediction along one column, with the others at their typical values."""

import numpy as np

from glasskern.model.record import PredictionRecord, Record
from glasskern.model.summaries import Histogram
from glasskern.reporting import wording
from glasskern.reporting.views.stops import cell_edges
from glasskern.reporting.views.terms import TermView, Trace
from glasskern.runtime.values import Floats

_POINTS = 200


def slice_view(record: PredictionRecord, position: int) -> TermView:
    column, (x, shares) = record.schema.columns[position], even_steps(record, position)
    heights = record.outputs(rows_along(record, position, x))["prediction"][None]
    trace = Trace(x, heights, np.full_like(heights, np.nan), x, shares)
    return TermView(wording.title(column.name), column.kind, trace, (), ())


def slice_views(record: PredictionRecord) -> list[TermView]:
    return [slice_view(record, position) for position in range(len(record.schema.columns))]


def typical_row(record: Record) -> Floats:
    """Encoded medians and commonest levels. A column of which nothing is known has a gap."""
    return np.array([summary.typical if summary else np.nan for summary in record.summaries])


def rows_along(record: Record, position: int, x: Floats) -> Floats:
    rows = np.tile(typical_row(record), (len(x), 1))
    rows[:, position] = x
    return rows


def histogram_of(record: Record, position: int) -> Histogram | None:
    summary = record.summaries[position]
    return summary.histogram if summary else None


def even_steps(record: Record, position: int) -> tuple[Floats, Floats]:
    """Points across a column's training values, and the share of the rows around each."""
    if not (histogram := histogram_of(record, position)):
        name = record.schema.names[position]
        raise ValueError(f"Column {name!r} cannot be drawn: the model has no histogram of it.")
    x = np.linspace(histogram.edges[0], histogram.edges[-1], _POINTS)
    return x, histogram.rebinned(cell_edges(x))
