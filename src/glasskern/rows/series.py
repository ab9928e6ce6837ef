"""What the rows tell of their series: which categories tell them apart, and where each ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, compress, islice

import numpy as np
import pandas as pd

from glasskern.functions.axes import LevelAxis
from glasskern.model.timeline import Constant, SeriesFeature, Timeline
from glasskern.rows.batches import Batch, Batches
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.frequency import Frequency
from glasskern.tables.pooling import MOST_LEVELS
from glasskern.tables.schema import Column, Schema

# About so many rows come together in one place, to find the series or the frequency.
_GATHERED_ROWS = 2**17
# The frequency is that of the longest series, so that each has many dates among those rows.
_TELLING_SERIES = 64
# Dates are all but distinct if at most this share of the rows repeat one.
_FEW_REPEATS = 0.02
# Fine categories part any rows. Series leave at most this share of the repeats that chance would.
_OF_CHANCE = 0.25
# Every set of up to three among ten categories.
_MOST_SETS = 175


def find_series(
    batches: Batches[Batch], time: int, candidates: Sequence[int], n_rows: int
) -> tuple[int, ...]:
    """The fewest of these columns that make repeated dates all but distinct. Fractions don't."""
    if not candidates:
        return ()
    rows = _sampled_by_date(batches, [time, *candidates], min(_GATHERED_ROWS / n_rows, 1))
    is_whole = (np.nan_to_num(rows[:, 1:]) % 1 == 0).all(axis=0)
    candidates, rows = list(compress(candidates, is_whole)), rows[:, np.r_[True, is_whole]]
    dates, *codes = (pd.factorize(each, use_na_sentinel=False)[0] for each in rows.T)
    few = _FEW_REPEATS * len(dates)
    if not len(dates) or _repeats(dates) <= few or _repeats(_joined([dates, *codes])) > few:
        return ()
    sets = (s for size in range(len(codes)) for s in combinations(range(len(codes)), size + 1))
    found: list[tuple[int, int, tuple[int, ...]]] = []
    for chosen in islice(sets, _MOST_SETS):
        if found and len(chosen) > len(found[0][2]):
            break
        series = _joined([codes[k] for k in chosen])
        both = _joined([dates, series])
        by_chance = _pairs(dates) * _pairs(series) / _pairs(np.zeros_like(dates))
        is_beyond_chance = by_chance >= 1 and _pairs(both) <= _OF_CHANCE * by_chance
        if is_beyond_chance and _repeats(both) <= few and series.max() < MOST_LEVELS:
            found.append((_repeats(both), series.max(), chosen))
    return tuple(candidates[k] for k in min(found)[2]) if found else ()


def _sampled_by_date(batches: Batches[Batch], places: list[int], share: float) -> Floats:
    """A share of a few crowded dates may hold none of them, and is then raised."""
    rows = np.vstack(batches.total(partial(_on_some_dates, places, share)))
    return rows if len(rows) or share >= 1 else _sampled_by_date(batches, places, 8 * share)


def _on_some_dates(places: list[int], share: float, batch: Batch) -> list[Floats]:
    """All the rows of a share of the dates, which are the same in every batch."""
    dates = batch.X[:, places[0]]
    is_kept = ~np.isnan(dates)
    if share < 1:
        is_kept &= pd.util.hash_array(np.array(dates)) < share * 2.0**64
    return [np.column_stack([batch.X[:, j][is_kept] for j in places])]


def _joined(codes: Sequence[Ints]) -> Ints:
    joined = codes[0]
    for each in codes[1:]:
        joined = pd.factorize(joined * (each.max() + 1) + each)[0]
    return joined


def _repeats(codes: Ints) -> int:
    """The entries that repeat an earlier one, of codes from 0 up that skip none."""
    return len(codes) - int(codes.max()) - 1


def _pairs(codes: Ints) -> float:
    """The pairs of equal entries."""
    counts = np.bincount(codes).astype(float)
    return float(counts @ (counts - 1) / 2)


def series_feature(
    batches: Batches[Batch], schema: Schema, sources: Sequence[int]
) -> SeriesFeature:
    """The feature whose levels are the combinations of these categories that the rows have."""
    columns = [schema.columns[j] for j in sources]
    sizes = tuple(len(column.levels) + 2 for column in columns)
    nodes = _distinct(np.vstack(batches.total(partial(_combinations, sources, sizes))))
    nodes = nodes[(nodes != np.subtract(sizes, 2)).all(axis=1)]  # A pooled label names no series.
    name = f"({', '.join(str(column.name) for column in columns)})"
    if not 0 < len(nodes) <= MOST_LEVELS:
        raise ValueError(
            f"The columns {name} tell {len(nodes):,} series apart, and a model takes from 1 to "
            f"{MOST_LEVELS:,}. Fit a model to each part of them, or name fewer columns in series."
        )
    nodes = nodes[np.lexsort(nodes.T[::-1])]
    code, keys = nodes[:, 0], []
    for node, size in zip(nodes.T[1:], sizes[1:], strict=True):
        distinct, code = np.unique(code * size + node, return_inverse=True)
        keys.append(distinct.astype(float))
    return SeriesFeature(name, tuple(sources), sizes, tuple(keys), _labels(columns, nodes))


def _combinations(sources: Sequence[int], sizes: Sequence[int], batch: Batch) -> list[Ints]:
    nodes = [np.fmin(batch.X[:, j], size - 1) for j, size in zip(sources, sizes, strict=True)]
    return [_distinct(np.column_stack(nodes).astype(np.int64))]


def _distinct(rows: Ints) -> Ints:
    return rows[np.unique(_joined(list(rows.T)), return_index=True)[1]]


def _labels(columns: Sequence[Column], nodes: Ints) -> tuple[str, ...]:
    """As "north, 7"; or with quotes, if two combinations would read alike."""
    parts = [
        np.array([*column.levels, None, None], object)[own]
        for column, own in zip(columns, nodes.T, strict=True)
    ]
    rows = list(zip(*parts, strict=True))
    plain = tuple(", ".join(text or "(missing)" for text in row) for row in rows)
    return plain if len(set(plain)) == len(plain) else tuple(repr(row)[1:-1] for row in rows)


@dataclass(frozen=True)
class _Ranges:
    """Each series' dated rows, and columns × series of its values. Infinity stands for missing."""

    counts: Ints
    least: Floats
    most: Floats

    def __add__(self, other: "_Ranges") -> "_Ranges":
        least, most = np.minimum(self.least, other.least), np.maximum(self.most, other.most)
        return _Ranges(self.counts + other.counts, least, most)


@dataclass(frozen=True)
class DatedRows:
    """Where a batch has its dates and its series."""

    features: Schema
    time: int
    series: int | None

    def timeline(self, batches: Batches[Batch], types: tuple[str, ...]) -> Timeline:
        """In two passes. `types` are those of the table's columns."""
        ranges = batches.total(partial(self._ranges, len(types)))
        counts = ranges.counts.copy()
        if self.series is not None:
            counts[-2] = 0  # Pooled labels are no one series.
        codes = np.flatnonzero(counts)
        is_telling = np.zeros(len(counts), bool)
        is_telling[codes[np.argsort(-counts[codes], kind="stable")[:_TELLING_SERIES]]] = True
        latest = _latest(np.concatenate(batches.total(partial(self._dates, is_telling))))
        zone = self.features.columns[self.time].local_zone
        least, most = ranges.least[:, codes], ranges.most[:, codes]
        is_steady = (least == most).all(axis=1) & (np.arange(len(types)) != self.time)
        return Timeline(
            Frequency.of(latest.real, latest.imag.astype(int), zone),
            self.series,
            codes.astype(float),
            most[self.time],
            tuple(Constant.of(each) if is_steady[j] else None for j, each in enumerate(most)),
            types,
        )

    @property
    def _axis(self) -> LevelAxis | None:
        if self.series is None:
            return None
        return LevelAxis(len(self.features.columns[self.series].levels))

    def _codes(self, batch: Batch) -> Ints:
        if axis := self._axis:
            return axis.locate(batch.X[:, self.series])[0]
        return np.zeros(len(batch), np.intp)

    def _ranges(self, n_columns: int, batch: Batch) -> _Ranges:
        is_dated = ~np.isnan(batch.X[:, self.time])
        codes, size = self._codes(batch)[is_dated], self._axis.size if self._axis else 1
        least, most = np.full((n_columns, size), np.inf), np.full((n_columns, size), -np.inf)
        for j in range(n_columns):
            values = np.fmin(batch.X[:, j][is_dated], np.inf)
            np.minimum.at(least[j], codes, values)
            np.maximum.at(most[j], codes, values)
        return _Ranges(np.bincount(codes, minlength=size), least, most)

    def _dates(self, is_telling: np.ndarray, batch: Batch) -> list[np.ndarray]:
        dates, codes = batch.X[:, self.time], self._codes(batch)
        is_kept = is_telling[codes] & ~np.isnan(dates)
        return [_latest(dates[is_kept] + 1j * codes[is_kept])]


def _latest(pairs: np.ndarray) -> np.ndarray:
    """A date and its series are one complex number, which sorts by the date first."""
    return np.unique(pairs)[-_GATHERED_ROWS:]
