"""Forecasts from rolling origins, beside the seasonal naive forecast.

The errors are scaled as in the MASE (Hyndman and Koehler, 2006).
"""

import warnings
from bisect import bisect_right
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from glasskern.estimators.arguments.series import series_of
from glasskern.estimators.shared.forecasts import Forecasts
from glasskern.runtime.arguments import check_count, check_level
from glasskern.runtime.values import Floats
from glasskern.runtime.words import counted
from glasskern.tables.frames import as_frame
from glasskern.tables.frequency import Frequency
from glasskern.tables.restoring import dates_in_type

_OWN_COLUMNS = ("origin", "step", "actual", "prediction", "lower", "upper", "naive")
# Of a step: how far a holiday may move a date.
_SLACK = 0.25
# So many distances between the origins are tried, from `steps` down to one.
_SPACINGS = 12


@dataclass(frozen=True)
class Backtest:
    """What `backtest` found.

    Attributes:
        forecasts: One row for each row that was forecast: its series and date, the `origin`, the
            `step` ahead, and `actual`, `prediction`, `lower`, `upper` and `naive`.
        scores: By `step`: the number of `rows`, `mae`, `rmse`, `mase`, `bias` (the mean of
            prediction less actual), the interval's `coverage`, `naive_mae`, `naive_rmse` and
            `naive_mase`.
        overall: The same over all the steps, as a series.
    """

    forecasts: Any
    scores: Any
    overall: Any


def backtest(
    model: Any,
    X: Any,
    y: Any,
    *,
    steps: int,
    origins: int = 5,
    level: float = 0.9,
    sample_weight: Any = None,
) -> Backtest:
    """Fit a copy of the model to the rows up to each of several dates, and score its forecasts.

    The last forecast ends with the table. The origins are `steps` apart, or closer if the first
    would leave less than half of the dates to fit to. The other columns are taken as they turned
    out. A series is scored from the first origin at which it has a row.

    The naive forecast repeats the series' latest value at that time of the day, for dates under a
    day apart; else on that weekday, or in that week or month of the year; else its last value. The
    MASE divides each error by that forecast's mean error in the series' own past, a season ahead.

    Args:
        model: A regressor with a `time`, fitted or not. It is left as it is.
        X: The whole table.
        y: Its target.
        steps: How many dates ahead each forecast goes.
        origins: How many fits to make.
        level: The share of outcomes that the prediction interval is to cover.
        sample_weight: The rows' weights in the fits. The scores count all rows alike.
    """
    check_count("steps", steps)
    check_count("origins", origins)
    check_level("level", level)
    check_model(model, sample_weight)
    X, reader = as_frame(X), clone(model)._with_listed_arguments()
    if model.__sklearn_is_fitted__():
        X = as_frame(model._fitted.schema.select(X)).set_axis(model._fitted.schema.names, axis=1)
    reader._check_arguments()
    training = reader._training(reader._given(X, y, sample_weight))
    calendar, sources = series_of(training, vars(reader))
    assert calendar.time is not None
    column, frequency = training.schema.columns[calendar.time], calendar.frequency
    names = [*(training.schema.names[j] for j in sources), column.name]
    if twice := [name for name in names if name in _OWN_COLUMNS]:
        raise ValueError(f"Column {twice[0]!r} has the name of a backtest's own. Rename it.")
    if frequency is None:
        raise ValueError(f"No series has two dates in column {column.name!r}.")
    whole, X = calendar.widened(training.whole), X[training.kept]
    codes = 0 if calendar.series is None else np.nan_to_num(whole.X[:, calendar.series], nan=-1)
    table = pd.DataFrame({"series": codes, "date": whole.X[:, calendar.time], "actual": whole.y})
    table = table.dropna().sort_values(["series", "date"])
    table["season"] = frequency.seasons(table["date"].to_numpy())
    target, parts = pd.Series(whole.y, X.index, name=training.target), []
    for origin in _origins(np.unique(table["date"]), frequency, steps, origins):
        past = table[table["date"] <= origin]
        ahead = _ahead(past, table[table["date"] > origin], frequency, steps)
        own = np.sort(past.index)
        weights = None if sample_weight is None else whole.weights[own]
        try:
            twin = clone(model).fit(X.iloc[own], target.iloc[own], weights)
        except ValueError as error:
            date = column.date_label(origin)
            raise ValueError(f"The rows up to {date} give no fit. {error}") from None
        rows = X.iloc[ahead.index]
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # predict gives them.
            lower, upper = twin._interval(rows, level).T
        ahead = ahead.assign(origin=origin, prediction=twin.predict(rows))
        parts.append(ahead.assign(lower=lower, upper=upper))
    found = pd.concat(parts)
    forecasts = pd.DataFrame({name: X[name].array[found.index] for name in names})
    found = found.reset_index()
    forecasts[list(_OWN_COLUMNS)] = found[list(_OWN_COLUMNS)]
    dtype = str(X[column.name].dtype)
    forecasts["origin"] = dates_in_type(found["origin"].to_numpy(), column, dtype)
    overall = _scores(found.assign(step=0)).iloc[0].rename(None)
    return Backtest(forecasts, _scores(found), overall)


def check_model(model: Any, weights: Any) -> None:
    if not issubclass(type(model), Forecasts):
        raise ValueError(
            "backtest takes AdditiveRegressor, MultiQuantileRegressor or HeteroscedasticRegressor, "
            f"and this is {type(model).__name__}. For a classifier, give validate the latest rows."
        )
    if model.get_params()["time"] is None:
        raise ValueError("backtest needs a model with time= naming the column of dates.")
    if getattr(model, "history_", None):
        raise ValueError(
            f"backtest fits the model afresh, which would lose what {model.history_[0]['action']} "
            "did to it. Give the model from before that."
        )
    if model.__sklearn_is_fitted__():
        model._fitted.refuse_unweighted(weights)


def _origins(dates: Floats, frequency: Frequency, steps: int, count: int) -> Floats:
    """Among these distinct dates, from the earliest."""

    def before(end: int, ahead: int) -> int:
        """The place of the latest date that is so many steps before that at `end`."""
        reach = dates[end] + frequency.seconds * _SLACK
        at = partial(frequency.at, counts=np.array([ahead]))
        return bisect_right(dates[:end, None], reach, key=lambda date: at(date).item()) - 1

    for spacing in np.unique(np.geomspace(1, steps, _SPACINGS).round().astype(int))[::-1]:
        places = [before(len(dates) - 1, steps)]
        while len(places) < count and places[-1] > 0:
            places.append(before(places[-1], spacing))
        if len(places) == count and places[-1] + 1 >= max(len(dates) / 2, 2):
            return dates[places[::-1]]
    raise ValueError(
        f"The table's {len(dates):,} dates are too few for {counted(count, 'origin')} and "
        f"{counted(steps, 'step')}: the first fit must have half of them. Ask for fewer of either."
    )


def _ahead(past: Any, later: Any, frequency: Frequency, steps: int) -> Any:
    """The later rows within `steps` of their series' end, with `step`, `naive` and `scale`."""
    past = past.groupby(["series", "season", "date"], as_index=False)["actual"].mean()
    past = past.sort_values("date")
    by_series, by_season = past.groupby("series"), past.groupby(["series", "season"])
    ends = by_series["date"].max()
    grid = frequency.at(ends.to_numpy(), np.arange(steps + 2))
    # A date counts as the step that is nearest, as when a holiday has moved it.
    edges = pd.DataFrame((grid[:, 1:-1] + grid[:, 2:]) / 2, ends.index, np.arange(1, steps + 1))
    edges = edges.rename_axis(columns="step").melt(value_name="date", ignore_index=False)
    rows = pd.merge_asof(
        later.reset_index().sort_values("date"),
        edges.reset_index().astype({"step": int}).sort_values("date"),
        on="date",
        by="series",
        direction="forward",
    )
    rows = rows.dropna().astype({"step": int}).set_index("index").sort_values(["series", "date"])
    seasonal = rows.join(by_season["actual"].last().rename("naive"), ["series", "season"])["naive"]
    by_seasons, by_steps = (
        each["actual"].diff().abs().groupby(past["series"]).mean()
        for each in (by_season, by_series)
    )
    scale = by_seasons.fillna(by_steps)
    return rows.assign(
        naive=seasonal.fillna(rows["series"].map(by_series["actual"].last())),
        scale=rows["series"].map(scale.where(scale > 0)),
    )


def _scores(found: Any) -> Any:
    """A series that never varied has no scale, and is left out of the MASE."""
    actual, parts = found["actual"], dict[str, Any]()
    for prefix, name in (("", "prediction"), ("naive_", "naive")):
        errors = found[name] - actual
        parts |= {f"{prefix}mae": errors.abs(), f"{prefix}rmse": errors**2}
        parts |= {f"{prefix}mase": errors.abs() / found["scale"]}
        if not prefix:
            parts |= {"bias": errors, "coverage": actual.between(found["lower"], found["upper"])}
    by_step = pd.DataFrame(parts).groupby(found["step"])
    scores = by_step.mean()
    scores[["rmse", "naive_rmse"]] **= 0.5
    scores.insert(0, "rows", by_step.size())
    return scores
