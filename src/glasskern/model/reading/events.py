"""The breaks and outliers that a model's series had, as a frame."""

from typing import Any

import numpy as np
import pandas as pd

from glasskern.model.reading.future import remembered
from glasskern.model.record import PredictionRecord
from glasskern.tables.restoring import dates_in_type, in_type
from glasskern.tables.schema import Column


def series_label(series: Column, node: int) -> str:
    count = len(series.levels)
    return series.levels[node] if node < count else ("(other)", "(missing)")[node - count]


def events_frame(record: PredictionRecord) -> Any:
    """Their dates, `kind` and `effect` on the link's scale; with several series, which had each.

    That is missing for an event that all of them had. The columns have a forecast's types.
    """
    assert record.time is not None
    events, timeline, column = record.events, record.timeline, record.schema.columns[record.time]
    found = [(record.schema.names[j], _labels(record, j)) for j in record.series_columns]
    moments = np.array([each.moment for each in events], float)
    dtype = timeline.types[record.time] if timeline else "int64" if column.in_years else "object"
    found.append((column.name, dates_in_type(moments, column, dtype)))
    found.append(("kind", np.array([each.kind for each in events], object)))
    found.append(("effect", np.array([each.effect for each in events], float)))
    names, values = zip(*found, strict=True)
    return pd.DataFrame(dict(enumerate(values))).set_axis(names, axis=1)


def _labels(record: PredictionRecord, j: int) -> Any:
    """Each event's value in one column of the series."""
    assert record.timeline
    codes = [-1 if each.series is None else each.series for each in record.events]
    places = pd.Index(record.timeline.codes).get_indexer(codes)
    values = remembered(record).get(j, np.full(len(record.timeline.codes), np.nan))
    labels = in_type(values, record.schema.columns[j], record.timeline.types[j])
    if labels.dtype.kind in "iub" and (places < 0).any():  # These types have no missing value.
        labels = labels.convert_dtypes()
    return labels.reindex(places).reset_index(drop=True)
