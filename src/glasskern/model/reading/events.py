"""The breaks and outliers that a model's series had, as a frame."""

from typing import Any

import numpy as np
import pandas as pd

from glasskern.model.record import PredictionRecord
from glasskern.tables.dates import as_moments
from glasskern.tables.schema import Column


def series_label(series: Column, node: int) -> str:
    count = len(series.levels)
    return series.levels[node] if node < count else ("(other)", "(missing)")[node - count]


def events_frame(record: PredictionRecord) -> Any:
    """Their dates, `kind` and `effect` on the link's scale; with several series, which had each.

    That is missing for an event that all of them had.
    """
    assert record.time is not None
    events, column = record.events, record.schema.columns[record.time]
    dates = as_moments(np.array([each.moment for each in events]), column.shown_zone)
    found = [(column.name, dates.year if column.in_years else dates)]
    if record.series is not None:
        series = record.features[record.series]
        own = [None if e.series is None else series_label(series, e.series) for e in events]
        found.insert(0, (series.name, np.array(own, object)))
    found.append(("kind", np.array([each.kind for each in events], object)))
    found.append(("effect", np.array([each.effect for each in events], float)))
    names, values = zip(*found, strict=True)
    return pd.DataFrame(dict(enumerate(values))).set_axis(names, axis=1)
