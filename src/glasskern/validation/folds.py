"""Folds: rows to fit a model to again, and the other rows, to score that fit on.

A fold must test what the model is for. So it holds out the latest rows of a model with a time,
whole groups of one with groups, and otherwise rows at random from each class. `Splits` are all the
folds of rows in memory. `hold_out` makes one, also on Dask, and the same one on every run.
"""

import warnings
from collections.abc import Callable
from functools import partial
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from glasskern.estimators.base import fitted_record
from glasskern.model.record import PredictionRecord, Record
from glasskern.rows.batches import Batch
from glasskern.rows.copies import row_hashes
from glasskern.rows.given import GivenRows, given_rows
from glasskern.runtime.values import Flags, Floats, Ints, replace
from glasskern.runtime.warning import warn
from glasskern.tables.causes import CENSORED, cause_codes
from glasskern.tables.cells import as_numbers
from glasskern.tables.frames import is_dask
from glasskern.tables.lifetimes import EVENT, lifetime_frame
from glasskern.tables.schema import Column
from glasskern.tables.targets import target_series
from glasskern.validation.dependence import (
    copy_labels,
    dates_of,
    group_keys,
    group_labels,
    held_grouping,
)

# On Dask the rows are drawn one by one, so a small table might leave none on one side.
_LEAST_ROWS_ON_DASK = 100
# Each pass narrows the search for a date by this factor, and sends back only as many counts.
_BINS = 4096
# Where under this share of the rows repeat another, they can stay together whatever the cause.
_FEW_REPEATS = 0.05


class Rows(NamedTuple):
    """An estimator's three arguments. `y` and `weights` may be None."""

    X: Any
    y: Any = None
    weights: Any = None

    @property
    def has_lifetimes(self) -> bool:
        return self.y is not None and self.y.ndim == 2

    @property
    def has_event(self) -> Any:
        """For each lifetime, whether it ends in an event of any cause, and has any weight."""
        columns = self.y[self.y.columns[EVENT]], *([] if self.weights is None else [self.weights])
        return _by_parts(_is_event, *columns)

    def where(self, mask: Any) -> "Rows":
        return Rows(*(part if part is None else _by_parts(getitem, part, mask) for part in self))

    def take(self, places: Ints) -> "Rows":
        return Rows(*(part if part is None else part.iloc[places] for part in self))

    def for_scoring(self) -> GivenRows:
        read = lifetime_frame if self.has_lifetimes else target_series
        return given_rows(*self, "Scoring", needs_target=self.y is not None, read_target=read)


class Fold(NamedTuple):
    """The test rows are those from the date `start` on, those of `n_groups` groups, or neither."""

    train: Rows
    test: Rows
    start: str | None = None
    n_groups: int | None = None


class NoFold(ValueError):
    """The rows are too few, or too uneven, to hold some out."""


class Splits(NamedTuple):
    """Each row's unit, which stays whole; its class or event, as a stratum; and any date."""

    units: Ints
    strata: Ints
    dates: Floats | None

    @classmethod
    def of(cls, record: Record, batch: Batch, rows: Rows, n_folds: int) -> "Splits":
        """From the rows as they were given, and as the record encodes them."""
        if (groups := group_keys(record, rows.X, n_folds)) is not None:
            units = group_labels(groups)
        elif (copies := copy_labels(batch)) is not None:
            units = copies
        else:
            units = pd.factorize(row_hashes(batch))[0]
            if units.max() + 1 <= (1 - _FEW_REPEATS) * len(units):
                units = np.arange(len(units))
        strata = batch.y if record.classes else np.zeros(len(batch))
        strata = rows.y.iloc[:, EVENT] if rows.has_lifetimes else strata
        strata = pd.factorize(strata, use_na_sentinel=False)[0]
        return cls(pd.factorize(units)[0], strata, dates_of(record, batch))

    def rows(self, places: Ints) -> "Splits":
        dates = None if self.dates is None else self.dates[places]
        return Splits(pd.factorize(self.units[places])[0], self.strata[places], dates)

    def into(self, n_folds: int) -> list[tuple[Ints, Ints]]:
        """The places of each fold's training rows and test rows.

        Units are shuffled, sorted by their rarest stratum, and dealt out in turn.
        """
        if self.dates is not None:
            return _rolling_origins(self.dates, n_folds)
        if (count := self.units.max() + 1) < n_folds:
            raise NoFold(
                f"{n_folds} folds need as many distinct rows or groups, and X has {count}."
            )
        rarity = np.argsort(np.argsort(np.bincount(self.strata)))
        rarest = pd.Series(rarity[self.strata]).groupby(self.units).min()
        order = np.lexsort((np.random.default_rng(0).random(count), rarest))
        folds = (np.argsort(order) % n_folds)[self.units]
        return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(n_folds)]

    def by(self, cv: Any, X: Any, kept: Flags) -> list[tuple[Ints, Ints]]:
        """A splitter's folds, with the strata as its y and the units as its groups.

        It parts all the rows of X, since it may go by their places. These are the `kept` ones.
        """
        places = np.maximum(np.cumsum(kept) - 1, 0)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            found = list(cv.split(X, self.strata[places], self.units[places]))
        pairs = [(places[a][kept[a]], places[b][kept[b]]) for a, b in found]
        if not (pairs and all(len(train) and len(test) for train, test in pairs)):
            raise NoFold("cv must give folds that each have rows to fit and rows to test.")
        if self.dates is None:
            leaks = (np.isin(self.units[test], self.units[train]).any() for train, test in pairs)
            fault = "parts a group, or copies of a row"
        else:
            leaks = (np.nanmax(self.dates[a]) >= np.nanmin(self.dates[b]) for a, b in pairs)
            fault = "fits on dates that are not before those it tests"
        if any(leaks):
            warn(f"The splitter {fault}, which may flatter the model. A number of folds does not.")
        return pairs


def _rolling_origins(dates: Floats, n_folds: int) -> list[tuple[Ints, Ints]]:
    """The later half of the dates, in equal runs. Each is predicted from all the rows before it."""
    distinct = np.unique(dates[~np.isnan(dates)])
    if len(distinct) < 2 * n_folds:
        raise NoFold(f"{n_folds} folds need {2 * n_folds} dates, and X has {len(distinct)}.")
    runs = np.array_split(distinct[-(len(distinct) // 2) :], n_folds)
    return [
        (np.flatnonzero(~(dates >= run[0])), np.flatnonzero(np.isin(dates, run))) for run in runs
    ]


def hold_out(model: Any, rows: Rows, n_folds: int = 5) -> Fold:
    """One of `n_folds` parts of the rows that the model was fitted to, and the rest."""
    record = fitted_record(model)
    if isinstance(record, PredictionRecord) and record.time is not None:
        last = record.timeline.last_dates.max() if record.timeline else np.inf
        fold = _latest(rows, record.schema.columns[record.time], n_folds, last)
        if _lacks_a_class(model, fold.train, rows):
            raise NoFold("Without the latest rows, a fit lacks a class.")
    elif groups := [column for column in record.schema.columns if column.is_group]:
        if is_dask(rows.X):
            fold = _whole_groups(rows, held_grouping(groups, n_folds), n_folds)
        else:
            fold = _one_fold(record, rows, n_folds)
        if _lacks_a_class(model, fold.train, rows):
            raise _too_few("groups")
    elif is_dask(rows.X):
        fold = _drawn(rows, record.n_rows, n_folds)
    else:
        fold = _one_fold(record, rows, n_folds)
    return fold


def fit_twin(model: Any, fold: Fold, fit: Callable[[Any, Rows], Any]) -> tuple[Any, Rows]:
    """A model of the same settings, which `fit` fits to the training rows, and its test rows."""
    twin = clone(model)
    if hasattr(model, "family_"):  # The scores of another family would not speak for the model.
        twin.set_params(family=model.family_)
    record: Any = fitted_record(model)
    if record.kind != "intensity":
        return fit(twin, fold.train), fold.test
    # Each part is weighted to stand for all the events, so that its rate is the model's. The twin
    # keeps the model's window: one guessed from its own events could exclude the others.
    n_events = len(fold.train.X) + len(fold.test.X)
    train, test = (_standing_for(n_events, part) for part in (fold.train, fold.test))
    twin.set_params(bounds=dict(enumerate(record.density.bounds)))
    fit(twin, train._replace(X=record.schema.encode(train.X)))
    return twin._adopt(replace(fitted_record(twin), schema=record.schema)), test


def first_test_moment(rows: Rows, time: Column, n_folds: int) -> float:
    """Where the latest rows start, in seconds: at most one in `n_folds`, but at least one date.

    This is a quantile by repeated binning, which is exact however the rows are partitioned. If all
    rows have one date, it is infinite.
    """
    if rows.weights is not None:
        rows = rows.where(_by_parts(_is_positive, rows.weights))
    moments = _by_parts(partial(_encoded, time), rows.X[time.name]).dropna().to_frame("moment")

    def binned(low: float, width: float) -> Any:
        places = ((moments["moment"] - low) / width * _BINS).clip(-1, _BINS + 1) // 1
        by_place = moments.assign(place=places).groupby("place")["moment"]
        return _computed(by_place.agg(["count", "min", "max"])).sort_index()

    bins = binned(0, np.inf)
    n_train = bins["count"].sum() - bins["count"].sum() // n_folds
    while True:
        k = np.searchsorted(bins["count"].cumsum(), n_train)  # The last training row's bin.
        low, high = bins["min"].iloc[k], bins["max"].iloc[k]
        if low == high:
            break
        bins = binned(low, high - low)
    return float(bins["min"].iloc[min(k + 1, len(bins) - 1)]) if len(bins) > 1 else np.inf


def _latest(rows: Rows, time: Column, n_folds: int, last: float) -> Fold:
    """A row without a date is never held out. One past the model's `last` date is a stray."""
    start = first_test_moment(rows, time, n_folds)
    if np.isinf(start):
        raise NoFold("Without the latest rows, a fit lacks a second date.")
    moments = _by_parts(partial(_encoded, time), rows.X[time.name])
    is_late = moments >= start
    date = time.date_label(start)
    return Fold(rows.where(~is_late), rows.where(is_late & (moments <= last)), start=date)


def _whole_groups(rows: Rows, groups: Column, n_folds: int) -> Fold:
    """On Dask. For lifetimes, a share of the groups with an event, and of the rest.

    A row without a group is never held out.
    """
    places = _by_parts(partial(_encoded, groups), rows.X[groups.name])
    strata = [np.arange(len(groups.levels))]
    if rows.has_lifetimes:
        found = _by_parts(pd.Series.drop_duplicates, _by_parts(getitem, places, rows.has_event))
        has_event = np.isin(strata[0], _computed(found))
        strata = [np.flatnonzero(has_event), np.flatnonzero(~has_event)]
    if len(strata[0]) < n_folds:
        raise _too_few("groups with events" if rows.has_lifetimes else "groups")
    shares = [np.random.default_rng(0).permutation(each)[: len(each) // n_folds] for each in strata]
    held = np.concatenate(shares).astype(float)
    is_test = places.isin(held)
    return Fold(rows.where(~is_test), rows.where(is_test), n_groups=len(held))


def _one_fold(record: Record, rows: Rows, n_folds: int) -> Fold:
    """The last of the `Splits` of rows in memory. Beside groups, a row of none is not held out."""
    rows = rows if rows.weights is None else rows.where(_is_positive(rows.weights))
    y = np.zeros(len(rows.X))
    if rows.y is not None:
        y = pd.factorize(pd.util.hash_pandas_object(rows.y, index=False))[0].astype(float)
    batch = Batch(record.schema.encode(rows.X), y, np.ones(len(y)))
    splits = Splits.of(record, batch, rows, n_folds)
    if (groups := group_keys(record, rows.X, n_folds)) is None:
        sizes = np.sort(np.bincount(y.astype(np.intp)))[-2:] if record.classes else [len(y)]
        if (rows.has_event.sum() if rows.has_lifetimes else min(sizes)) < n_folds:
            raise _too_few("events" if rows.has_lifetimes else "rows")
        train, test = splits.into(n_folds)[-1]
        return Fold(rows.take(train), rows.take(test))
    telling = groups[rows.has_event] if rows.has_lifetimes else groups
    if np.count_nonzero(np.unique(telling)) < n_folds:
        raise _too_few("groups with events" if rows.has_lifetimes else "groups")
    grouped = np.flatnonzero(groups)
    test = grouped[splits.rows(grouped).into(n_folds)[-1][1]]
    train = np.setdiff1d(np.arange(len(groups)), test)
    return Fold(rows.take(train), rows.take(test), n_groups=len(np.unique(groups[test])))


def _drawn(rows: Rows, n_rows: int, n_folds: int) -> Fold:
    """On Dask, where each partition draws for its own rows."""
    if n_rows < _LEAST_ROWS_ON_DASK:
        raise _too_few("rows")
    is_test = rows.y.map_partitions(_is_drawn, n_folds, meta=(None, bool))
    train, test = rows.where(~is_test), rows.where(is_test)
    if rows.has_lifetimes and not all(part.has_event.any().compute() for part in (train, test)):
        raise _too_few("events")
    return Fold(train, test)


def _is_drawn(cells: Any, n_folds: int, partition_info: Any = None) -> Any:
    """Seeded by the partition's number, so that every pass draws the same rows."""
    rng = np.random.default_rng(partition_info["number"])
    return pd.Series(rng.integers(n_folds, size=len(cells)) == 0, cells.index)


def _lacks_a_class(model: Any, train: Rows, rows: Rows) -> bool:
    return is_classifier(model) and bool(_computed(train.y.nunique() < rows.y.nunique()))


def _too_few(what: str) -> NoFold:
    return NoFold(f"There are too few {what} to hold some out.")


def _standing_for(n_events: int, part: Rows) -> Rows:
    weights = np.ones(len(part.X)) if part.weights is None else part.weights.to_numpy()
    return part._replace(weights=weights * n_events / len(part.X))


def _encoded(column: Column, cells: Any) -> Any:
    return pd.Series(column.encode(cells), cells.index)


def _is_event(cells: Any, weights: Any = None) -> Any:
    found = np.ones(len(cells), bool) if weights is None else np.array(_is_positive(weights))
    if found.any():
        places, codes = cause_codes(cells[found])
        found[found] = (np.array(codes) != CENSORED)[places]
    return pd.Series(found, cells.index)


def _is_positive(weights: Any) -> Any:
    return pd.Series(as_numbers(weights, "number", weights.name) > 0, weights.index)


def _by_parts(function: Callable[..., Any], *columns: Any) -> Any:
    """The function of columns in memory, or lazily of each of their partitions."""
    if not is_dask(columns[0]):
        return function(*columns)
    meta = function(*(each._meta for each in columns))
    return columns[0].map_partitions(function, *columns[1:], meta=meta)


def _computed(result: Any) -> Any:
    return result.compute() if is_dask(result) else result
