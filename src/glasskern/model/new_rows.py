"""Checks of the rows that a model is asked about."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from glasskern.functions.curves import Curve
from glasskern.model.features import CalendarFeature, HolidayFeature, local_days
from glasskern.model.predictors import Predictor
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.runtime.words import counted, listed
from glasskern.tables.cells import from_seconds
from glasskern.tables.dates import HOUR, own_offsets
from glasskern.tables.frames import quote_columns
from glasskern.tables.schema import Schema


def refuse_missing_values(X: Floats, schema: Schema, reader: str) -> None:
    is_missing = np.isnan(X)
    if is_missing.any():
        names = [schema.names[j] for j in np.flatnonzero(is_missing.any(axis=0))]
        raise ValueError(
            f"There are missing values (NaN) in {quote_columns(names)}, and {reader} takes only "
            "numbers. Drop those rows; or, to predict, use AdditiveClassifier or AdditiveRegressor."
        )


def warn_past_last_date(predictor: Predictor, schema: Schema, X: Floats, time: int | None) -> None:
    for j, column in enumerate(schema.columns):
        if column.kind != "date" or j == time or (j,) not in predictor.keys:
            continue
        curve, profile = predictor.term((j,)).function, predictor.term((j,)).profile
        if profile and getattr(profile.axes[0], "stepped", False):  # Its last bin has no end.
            continue
        if not isinstance(curve, Curve) or curve.pieces[-1, 1:].any():
            continue
        if (X[:, j] > curve.knots[-1]).any():
            shown = f"{from_seconds(curve.knots[-1], 'date')}{' UTC' if column.zone else ''}"
            warn(
                f"Column {column.name!r} has dates past {shown}, the last "
                "one in training. Its curve is flat there: no trend is carried on."
            )


def warn_of_unknown_holidays(
    predictor: Predictor, derived: Sequence[object], schema: Schema, X: Floats
) -> None:
    """Of dates beyond the model's table, and of holidays that training never saw."""
    for j, feature in enumerate(derived, len(schema.columns)):
        if not (isinstance(feature, HolidayFeature) and (j,) in predictor.keys):
            continue
        days, (first, last) = local_days(X[:, feature.source], feature.offsets), feature.span
        name, term = schema.names[feature.source], predictor.term((j,))
        if ((days < first) | (days > last)).any():
            warn(
                f"Column {name!r} has dates outside {feature.years}, the years whose holidays "
                "the model knows. A holiday there may be read as an ordinary day."
            )
        if term.profile and term.errors is not None:  # An edit may have given them effects.
            places = np.unique(feature.table(days)).astype(int)
            if unseen := [repr(feature.levels[k]) for k in places if k and not term.weights[k]]:
                warn(
                    f"Column {name!r} has dates on {listed(unseen)}, which training never saw. "
                    "Such a holiday has no effect."
                )
        return  # The days near holidays have nothing to add.


def warn_of_other_clocks(derived: Sequence[object], schema: Schema, table: Any, X: Floats) -> None:
    """Where training named no zone, new rows may show a summer time that the model lacks.

    Rows in UTC, or over an hour away, are taken to be the same instants told in another zone.
    """
    cycles = (f for f in derived if isinstance(f, CalendarFeature) and f.cycle != "year")
    for j, offsets in {each.source: each.offsets for each in cycles}.items():
        column = schema.columns[j]
        if not (column.zone and column.zone.startswith(("UTC", "+", "-"))):
            continue
        own = own_offsets(pd.DataFrame(schema.select(table)).iloc[:, j])
        apart = np.abs(own - (0 if offsets is None else offsets(X[:, j])))
        if count := int(((own != 0) & (apart > 0) & (apart <= HOUR)).sum()):
            warn(
                f"Column {column.name!r} has {counted(count, 'row')} whose offset from UTC is not "
                f"that of the model's clock, {column.shown_zone}. If the local clocks "
                "have changed, the cycles are off by as much. Fit again on times in a named zone, "
                "as tz_convert gives and Parquet keeps, or on local times without offsets."
            )


def warn_outside_shapes(predictors: Sequence[Predictor], schema: Schema, X: Floats) -> None:
    """A level that the training category did not list has no place in its order."""
    for j, column in enumerate(schema.columns):
        if not (column.ordered and (count := int((X[:, j] == len(column.levels)).sum()))):
            continue
        profiles = (each.term((j,)).profile for each in predictors if (j,) in each.keys)
        if any(profile and profile.shape for profile in profiles):
            unknown = "pooled or did not list" if column.pooled else "did not list"
            warn(
                f"Column {column.name!r} has a shape, but {counted(count, 'row')} with a level "
                f"that training {unknown}. The shape does not hold for such a level."
            )
