"""The rows of a forecast: each series at its next dates, with the future of the other columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glasskern.model.computation import compute_rows
from glasskern.model.record import PredictionRecord
from glasskern.model.timeline import Timeline
from glasskern.runtime.values import Flags, Floats, Ints
from glasskern.runtime.warning import warn
from glasskern.runtime.words import counted
from glasskern.tables.cells import as_labels
from glasskern.tables.dates import LAST_SECOND
from glasskern.tables.frames import as_frame, quote_columns
from glasskern.tables.frequency import Frequency
from glasskern.tables.restoring import as_cells, dates_in_type, in_type

# A frame of more takes several gigabytes.
_MOST_ROWS = 50_000_000
# A series may lag by so many steps because its figures come late. One that lags more has ended.
_LATE_STEPS = 3
# So many series or dates are named in a warning.
_NAMED = 3


def timeline_of(record: PredictionRecord) -> tuple[Timeline, Frequency]:
    """Refuses a model that cannot tell which dates come next."""
    if record.time is None:
        raise ValueError(
            "A forecast needs a model with a time. Fit it with time= naming the column of dates, "
            "or with --time."
        )
    if not record.timeline:
        raise ValueError(
            "This model does not know where its series end: an earlier release saved it, or an "
            "edit dropped a column of the series. Fit it again, or give predict the dates."
        )
    if not record.timeline.frequency:
        raise ValueError(
            f"No series has two dates in column {record.schema.names[record.time]!r}, so the model "
            "has no step to forecast by. Give predict the dates."
        )
    return record.timeline, record.timeline.frequency


def remembered(record: PredictionRecord) -> dict[int, Floats]:
    """Each series' encoded value, in the columns that a forecast need not be given."""
    found = {}
    for j, constant in enumerate(record.timeline.constants if record.timeline else ()):
        column = record.schema.columns[j]
        if constant and not (column.has_levels and len(column.levels) in constant.values):
            found[j] = constant.values  # A pooled label is not known by name.
    return found


def needed_ahead(record: PredictionRecord) -> list[int]:
    """The places of the columns whose future a forecast must be given."""
    known = {record.time, *remembered(record)}
    return [j for j in range(len(record.schema.columns)) if j not in known]


def series_places(record: PredictionRecord, X: Floats) -> Ints:
    """Each encoded row's place among the timeline's series; −1 for one that training lacked."""
    assert record.timeline
    if (j := record.timeline.series) is None:
        return np.zeros(len(X), np.intp)
    codes = compute_rows(lambda rows: {j: rows.feature(j)}, X, (), record.derived)[j]
    nodes = np.fmin(codes, len(record.features[j].levels) + 1)
    places: Ints = pd.Index(record.timeline.codes).get_indexer(nodes)
    return places


def future_rows(record: PredictionRecord, steps: int, X: Any = None) -> Any:
    """A frame of the model's columns, by series and then by date."""
    timeline, frequency = timeline_of(record)
    if steps * len(timeline.codes) > _MOST_ROWS:
        raise ValueError(
            f"{steps:,} steps of {len(timeline.codes):,} series are more than the {_MOST_ROWS:,} "
            "rows that a forecast may have."
        )
    if timeline.last_dates.max() + steps * frequency.seconds > LAST_SECOND:
        raise ValueError(f"{steps:,} steps would pass the year 9999. Ask for fewer.")
    assert record.time is not None
    return _Future(record, timeline, frequency, record.time, steps, _given(record, X)).frame()


def _given(record: PredictionRecord, X: Any) -> dict[int, Any]:
    """The cells of those of the model's columns that X has, by their places."""
    if X is None:
        return {}
    X = pd.DataFrame(X) if isinstance(X, Mapping | pd.Series) else X
    frame, names = as_frame(X), record.schema.names
    if isinstance(X, np.ndarray | list):  # By position, so it must have every column.
        frame = as_frame(record.schema.select(X)).set_axis(names, axis=1)
    indexed = [name for name in frame.index.names if name in names and name not in frame.columns]
    frame = (frame.reset_index(indexed) if indexed else frame).reset_index(drop=True)
    if not (given := {j: frame[name] for j, name in enumerate(names) if name in frame.columns}):
        raise ValueError(f"X has none of the model's {quote_columns(names)}.")
    return given


@dataclass(frozen=True)
class _Future:
    """The known series come first, and then any that only the `given` rows name."""

    record: PredictionRecord
    timeline: Timeline
    frequency: Frequency
    time: int
    steps: int
    given: dict[int, Any]

    def frame(self) -> Any:
        if absent := [j for j in self._needed if j not in self.given]:
            raise ValueError(
                f"A forecast needs the future of {self._quoted(absent)}, which changed within a "
                f"series in training. Give rows for the {counted(self.steps, 'step')} ahead, with "
                "or without their dates; or fit a model without what cannot be known ahead."
            )
        series = self._forecast_series()
        dates = self._next_dates(self._last_dates[series])
        rows = self._rows(series, dates).ravel()
        series, found = series.repeat(self.steps), {}
        for j, column in enumerate(self.record.schema.columns):
            if j == self.time:
                found[column.name] = dates_in_type(dates.ravel(), column, self.timeline.types[j])
            else:
                found[column.name] = self._cells(j, series, rows)
        return pd.DataFrame(found)

    @cached_property
    def _remembered(self) -> dict[int, Floats]:
        return remembered(self.record)

    @cached_property
    def _needed(self) -> list[int]:
        return needed_ahead(self.record)

    @cached_property
    def _encoded(self) -> dict[int, Floats]:
        return {j: self.record.schema.columns[j].encode(cells) for j, cells in self.given.items()}

    @cached_property
    def _keys(self) -> tuple[Ints, Ints]:
        """Of each series and each given row, by those columns of the series that are given."""
        n_known, n_rows = len(self.timeline.codes), len(next(iter(self.given.values()), ()))
        keys = np.zeros(n_known + n_rows, np.intp)
        for j in self.given.keys() & self.record.series_columns:
            column, codes = self.record.schema.columns[j], self._encoded[j]
            labels = as_labels(self.given[j], column.kind)[0]
            codes = np.where(codes == len(column.levels), codes + labels, codes)
            codes = np.nan_to_num(np.r_[self._remembered[j], codes], nan=-1).astype(np.intp) + 1
            keys = pd.factorize(keys * (codes.max() + 1) + codes)[0]
        known, of_rows = keys[:n_known], keys[n_known:]
        if not self.given.keys() >= set(self.record.series_columns):
            return known, of_rows
        return np.arange(keys.max() + 1), of_rows

    @cached_property
    def _last_dates(self) -> Floats:
        known = self.timeline.last_dates
        return np.r_[known, np.full(len(self._keys[0]) - len(known), known.max())]

    @cached_property
    def _ahead(self) -> Any:
        """The key and any date of each given row that is not of the past."""
        of_series, of_rows = self._keys
        rows = pd.DataFrame({"key": of_rows, "row": np.arange(len(of_rows))})
        if self.time not in self.given:
            return rows
        earliest = pd.Series(self._last_dates).groupby(of_series).min().reindex(of_rows).to_numpy()
        dates = self._encoded[self.time]
        return rows.assign(date=_exact(dates))[dates > earliest]

    def _forecast_series(self) -> Ints:
        """All but those that have ended, and whose other columns have no future."""
        has_rows = np.isin(self._keys[0], self._ahead["key"])
        is_known = np.arange(len(has_rows)) < len(self.timeline.codes)
        is_kept = has_rows | is_known
        if self._needed:
            # A series may be dated on another day of the week than the rest.
            following = self.frequency.after(self._last_dates, 1)[:, 0]
            ended = np.flatnonzero(is_known & ~has_rows & (following <= self._last_dates.max()))
            if len(ended):
                warn(
                    f"The forecast leaves out {len(ended):,} series that ended early, such as "
                    f"{self._name(ended[0])}, for which no future of {self._quoted(self._needed)} "
                    "is given."
                )
                is_kept[ended] = False
        self._warn_of_ended(series := np.flatnonzero(is_kept))
        return series

    def _warn_of_ended(self, series: Ints) -> None:
        due = self.frequency.at(self._last_dates[series], np.array([_LATE_STEPS + 1]))[:, 0]
        if len(ended := series[due <= (last := self._last_dates.max())]):
            named = (
                f"{self._name(k)} on {self._date(self._last_dates[k])}" for k in ended[:_NAMED]
            )
            warn(
                f"{len(ended):,} series ended well before the table's last date, "
                f"{self._date(last)}, such as {'; '.join(named)}. Each is forecast from its own "
                "end, for dates that have passed. Leave those rows out of any total."
            )

    def _next_dates(self, lasts: Floats) -> Floats:
        """Series × steps. Where training skips closing times, X may skip holidays too."""
        week = len(self.frequency.open_times)
        if not (week and self._needed and self.time in self.given and len(self._ahead)):
            return self.frequency.after(lasts, self.steps)
        given = self._encoded[self.time]
        dates = self.frequency.after(lasts, 2 * self.steps + week)  # Room for the closed ones.
        is_closed = (np.nanmin(given) < dates) & (dates < np.nanmax(given))
        is_closed &= ~np.isin(_exact(dates), _exact(given))
        kept = np.sort(np.argsort(is_closed, axis=1, kind="stable")[:, : self.steps], axis=1)
        found = np.take_along_axis(dates, kept, axis=1)
        if len(skipped := np.setdiff1d(dates[dates < found[:, -1:]], found)):
            warn(
                f"The forecast skips {counted(len(skipped), 'date')} that the future has no row "
                f"for, such as {', '.join(map(self._date, skipped[:_NAMED]))}. Add rows for any "
                "that is no holiday."
            )
        return found

    def _rows(self, series: Ints, dates: Floats) -> Ints:
        """Series × steps: the given row that each takes its values from, or −1."""
        keys, by_key = self._keys[0][series], self._ahead.groupby("key")["row"]
        counts = by_key.size().reindex(keys, fill_value=0).to_numpy()
        first = by_key.first().reindex(keys, fill_value=-1).to_numpy()
        rows = np.repeat(first[:, None], self.steps, axis=1)
        changes = self._changes(series, first)
        if self.time in self.given:
            rows[changes] = self._by_date(series[changes], dates[changes])
        else:
            changes &= bool(self._needed) | (counts > 1)  # One row may speak for all the steps.
            rows[changes] = self._in_order(series[changes], counts[changes])
        return rows

    def _changes(self, series: Ints, first: Ints) -> Flags:
        """Which series need a row for each step. A new one is held against its first row."""
        changes = np.full(len(series), bool(self._needed))
        keys, rows = self._ahead["key"].to_numpy(), self._ahead["row"].to_numpy()
        for j in (self.given.keys() & self._remembered.keys()) - set(self.record.series_columns):
            values, known = self._encoded[j], self._remembered[j]
            usual = np.r_[known, np.append(values, np.nan)[first[len(known) :]]]
            ends = pd.Series(values[rows]).groupby(keys).agg(["min", "max"])
            ends = ends.reindex(self._keys[0][series]).to_numpy()
            changes |= ((ends != usual[: len(series), None]) & ~np.isnan(ends)).any(axis=1)
        return changes

    def _by_date(self, series: Ints, dates: Floats) -> Ints:
        keys = self._keys[0][series].repeat(self.steps)
        wanted = pd.DataFrame({"key": keys, "date": _exact(dates.ravel())})
        rows = self._ahead.merge(wanted.drop_duplicates())
        values = {j: each[rows["row"]] for j, each in self._encoded.items()}
        rows = rows[~pd.DataFrame(values, rows.index).duplicated()] if len(rows) else rows
        rows = rows.assign(is_twice=rows.duplicated(["key", "date"], keep=False))
        found = wanted.merge(rows.drop_duplicates(["key", "date"]), how="left")
        faults = {
            "no row": found["row"].isna().to_numpy(),
            "rows that differ": found["is_twice"].eq(True).to_numpy(),
        }
        for fault, is_faulty in faults.items():
            if is_faulty.any():
                k, step = divmod(int(is_faulty.argmax()), self.steps)
                raise ValueError(
                    f"The future of {self._quoted(self._supplied)} has {fault} for "
                    f"{self._name(series[k])} at {self._date(dates[k, step])} in "
                    f"{self._quoted([self.time])}. That is step {step + 1:,} of {self.steps:,} "
                    f"after the last date in training, {self._date(self._last_dates[series[k]])}."
                    f"{self._hint}" + " For other dates, predict takes any." * (fault == "no row")
                )
        return np.asarray(found["row"], np.intp).reshape(dates.shape)

    def _in_order(self, series: Ints, counts: Ints) -> Ints:
        keys = self._keys[0][series]
        if len(wrong := np.flatnonzero(counts != self.steps)):
            raise ValueError(
                f"The future of {self._quoted(self._supplied)} has "
                f"{counted(int(counts[wrong[0]]), 'row')} for {self._name(series[wrong[0]])}. "
                f"Without {self._quoted([self.time])}, it needs one for each of the "
                f"{counted(self.steps, 'step')}.{self._hint}"
            )
        if (pd.Series(self._last_dates[series]).groupby(keys).nunique() > 1).any():
            raise ValueError(
                "The series end on different dates, so rows that they share need their dates, in "
                f"{self._quoted([self.time])}.{self._hint}"
            )
        order = np.argsort(self._keys[1], kind="stable")
        return order[np.searchsorted(self._keys[1][order], keys)[:, None] + np.arange(self.steps)]

    def _cells(self, j: int, series: Ints, rows: Ints) -> Any:
        """Those that are given, and else those that are remembered."""
        column, summary = self.record.schema.columns[j], self.record.summaries[j]
        is_given = np.zeros(len(rows), bool)
        if j in self.given:
            is_given = np.append(~np.isnan(self._encoded[j]), False)[rows]
        is_known = (series < len(self.timeline.codes)) & (j in self._remembered)
        is_lacking = ~is_given & ~is_known
        may_be_missing = j in self.given and summary and summary.missing
        if is_lacking.any() and not may_be_missing:
            raise ValueError(
                f"The future of column {column.name!r} lacks a value for "
                f"{self._name(series[is_lacking.argmax()])}. "
                + ("No training row lacked one." if j in self._needed else "That series is new.")
            )
        if j in self.record.series_columns:
            is_given &= ~is_known
        if j not in self._remembered:
            return self.given[j].take(rows).reset_index(drop=True)
        is_kept = is_known & ~is_given
        kept = in_type(self._remembered[j], column, self.timeline.types[j]).take(series[is_kept])
        if is_kept.all():
            return kept.reset_index(drop=True)
        parts = kept, self.given[j].take(rows[~is_kept])
        cells = pd.concat([each.astype(object) for each in parts], ignore_index=True)
        cells = cells.take(np.argsort(np.argsort(~is_kept, kind="stable"))).reset_index(drop=True)
        return cells.astype("category") if kept.dtype == "category" else cells.infer_objects()

    @property
    def _supplied(self) -> list[int]:
        return [j for j in self.given if j != self.time and j not in self.record.series_columns]

    @property
    def _hint(self) -> str:
        absent = [j for j in self.record.series_columns if j not in self.given]
        return f" Without {self._quoted(absent)}, series share their rows." if absent else ""

    def _quoted(self, places: list[int]) -> str:
        return quote_columns([self.record.schema.names[j] for j in places])

    def _date(self, seconds: float) -> str:
        return self.record.schema.columns[self.time].date_label(seconds)

    def _name(self, series: int) -> str:
        parts = []
        for j in self.record.series_columns:
            column = self.record.schema.columns[j]
            if series < len(self.timeline.codes):
                (value,) = as_cells(self._remembered[j][[series]], column)
            else:
                (value,) = self.given[j].iloc[[np.argmax(self._keys[1] == series)]].tolist()
            parts.append(f"{column.name} {value!r}")
        return ", ".join(parts) or "the series"


def _exact(seconds: Floats) -> Floats:
    """In whole microseconds, so that equal dates are equal however they were worked out."""
    return np.round(seconds * 1e6)
