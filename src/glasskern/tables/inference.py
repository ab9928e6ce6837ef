"""Choosing a schema for a training table: each column's kind, and a category's levels.

Every choice rests on surveys of the rows whose results add up, so that a table in memory and one
in many parts get the same schema.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.tables.cells import (
    LEVEL_KINDS,
    Kind,
    as_labels,
    as_numbers,
    numbers_and_zones,
    ordered_labels,
    stored_kind,
)
from glasskern.tables.clocks import Readings, own_offsets
from glasskern.tables.frames import Name, as_list, as_name
from glasskern.tables.levels import are_mostly_distinct, common_order, two_spellings
from glasskern.tables.moments import common_zone, read_moments
from glasskern.tables.pooling import (
    FEW_LEVELS,
    LevelUse,
    RowMeaning,
    lone_levels,
    most_informative,
    warn_if_much_is_pooled,
)
from glasskern.tables.schema import Column, Schema, position_of

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# So many rows settle most questions about a column, and spare a pass over the rest.
_FIRST_ROWS = 100
# As Python spells them. A leading zero shows a code, which was text all along.
_SPELLED_OBJECTS = {
    "numbers": re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?"),
    "times": re.compile(r"(-?\d+ days?,? \+?)?\d\d?:\d\d:\d\d(\.\d+)?"),
}


Survey = Callable[[Any, Floats], Sums]
"""From some rows of a frame, and their weights, to a result for each column."""


@dataclass(frozen=True)
class TableInParts:
    """A table's column names, and a way to add up a survey over its parts."""

    names: list[Name]
    total: Callable[[Survey], Sums]
    is_dask: bool = True

    @classmethod
    def whole(cls, frame: Any, weights: Floats | None = None) -> "TableInParts":
        given = np.ones(len(frame)) if weights is None else weights
        return cls(list(frame.columns), lambda survey: survey(frame, given), is_dask=False)


def schema_of_parts(
    table: TableInParts, categorical: Any, special: Any, meaning: RowMeaning, use: LevelUse
) -> Schema:
    """Type each column. The schema is the same however the rows are split."""
    names = table.names
    declared = {names[position_of(name, names, "categorical")] for name in as_list(categorical)}
    if use.groups is not None:
        declared.add(use.groups)
    codes = {names[j]: own for j, own in _special_codes(special, names).items()}
    kinds: dict[Name, Kind] = {}
    storages = table.total(survey_storages)
    for name, storage in storages.items():
        kind = storage.kind
        if name in declared and kind not in LEVEL_KINDS:
            kind = "code" if kind == "number" else "text"
        elif name not in declared and kind == "text" and storage.spells_dates:
            kind = "date"
        if name in codes and kind != "number":
            raise ValueError(f"special is for columns of numbers, but {name!r} is read as {kind}.")
        if name in use.shaped:
            _refuse_unnatural_order(name, kind, storage.orders)
        kinds[name] = kind
    with_levels = {name: kind for name, kind in kinds.items() if kind in LEVEL_KINDS}
    survey = partial(_level_tallies, with_levels, meaning, _exposure(meaning, kinds))
    tallies = table.total(survey) if with_levels else Sums()
    shifting = [n for n, kind in kinds.items() if kind == "date" and len(storages[n].zones) > 1]
    readings = table.total(partial(_clock_readings, shifting)) if shifting else Sums()
    columns = []
    for name, kind in kinds.items():
        if name not in tallies:
            zone = storages[name].zone if kind == "date" else None
            clock = readings[name].zone() if name in readings else None
            columns.append(Column(name, kind, special=codes.get(name, ()), zone=zone, clock=clock))
            continue
        is_guessed = kind == "text" and name not in declared
        levels = _kept_levels(name, tallies, meaning, use, is_guessed, table.is_dask)
        if kind == "code":
            levels.sort(key=float)
        if place := storages[name].places:
            levels.sort(key=place.__getitem__)
        pooled, is_group = len(tallies[name]) - len(levels), name == use.groups
        columns.append(
            Column(name, kind, tuple(levels), pooled, ordered=bool(place), is_group=is_group)
        )
    return Schema(tuple(columns))


def _refuse_unnatural_order(
    name: Name, kind: Kind, orders: frozenset[tuple[str, ...] | None]
) -> None:
    """A shape follows the values of booleans, dates and times, whatever order was declared."""
    if kind in ("text", "code"):
        return
    for order in filter(None, orders):
        if kind == "boolean":
            values = np.array([text == "True" for text in order], float)
        else:
            values = as_numbers(pd.Series(order, dtype=object), kind, name)
        if len(falls := np.flatnonzero(np.diff(values) < 0)):
            raise ValueError(
                f"Column {name!r} is an ordered category that puts {order[falls[0]]} before "
                f"{order[falls[0] + 1]}, but a shape follows the natural order of {kind}s. Drop "
                "the declared order, or name the levels with words."
            )


def _kept_levels(
    name: Name, tallies: Sums, meaning: RowMeaning, use: LevelUse, is_guessed: bool, is_dask: bool
) -> list[str]:
    """In sorted order. If the column `is_guessed` to be a category, that may get a warning."""
    rows, information = tallies[name], tallies[name, "information"]
    has_many = len(rows) > FEW_LEVELS
    pools = has_many and use.pools_lone_levels(name)
    lone = lone_levels(rows, information, meaning) if pools else set()
    doubt = _doubt_of_category(name, rows, lone, is_dask) if is_guessed else None
    if doubt:
        warn(doubt)
    if is_guessed:
        _warn_of_spellings(name, rows)
    levels = sorted(level for level in rows if level not in lone)
    levels = most_informative(name, levels, information, use.most_levels(name))
    if has_many and not doubt:
        warn_if_much_is_pooled(name, levels, information)
    return levels


def numbers_only_schema(frame: Any, reader: str) -> Schema:
    """The schema for a model that takes no text. Booleans count as 0 and 1."""
    columns = []
    for name, cells in frame.items():
        storage = _Storage.of(cells, name)
        kind = "date" if storage.spells_dates else storage.kind
        if kind in ("text", "code"):
            odd = [cell for cell in cells.dropna().head(100) if isinstance(cell, Mapping | list)]
            if odd:
                raise TypeError(
                    f"Column {name!r} holds {odd[0]!r}. Each cell of the argument must be neither "
                    "a collection nor a string, but a number."
                )
            raise ValueError(
                f"Column {name!r} holds text or categories, and {reader} takes only numbers. "
                "Drop it; or, to predict, use AdditiveClassifier or AdditiveRegressor."
            )
        zone = storage.zone if kind == "date" else None
        columns.append(Column(name, "number" if kind == "boolean" else kind, zone=zone))
    return Schema(tuple(columns))


@dataclass(frozen=True)
class _Storage:
    """How some cells of a column are stored. Gaps alone say nothing against other cells.

    `orders` holds the labels of an ordered category as each part lists them, and None for a part
    that has no order.
    """

    kind: Kind
    is_filled: bool
    spells_dates: bool = False
    zones: frozenset[str] = frozenset()
    orders: frozenset[tuple[str, ...] | None] = frozenset([None])

    @property
    def zone(self) -> str:
        return common_zone(self.zones)

    @property
    def places(self) -> dict[str, int]:
        """Each label's place in the order, if the parts settle one."""
        listed = [order for order in self.orders if order is not None]
        merged = common_order(listed) if len(listed) == len(self.orders) else None
        return {label: k for k, label in enumerate(merged or ())}

    @classmethod
    def of(cls, cells: Any, name: Name) -> "_Storage":
        kind = stored_kind(cells, name)
        orders = frozenset([ordered_labels(cells, kind)])
        if kind == "date":
            zones = numbers_and_zones(cells, kind, name)[1]
            return cls(kind, bool(zones), zones=frozenset(zones - {""}), orders=orders)
        if kind != "text":
            is_filled = bool(pd.notna(cells.array[:1]).any() or cells.notna().any())
            return cls(kind, is_filled, orders=orders)
        if any(not _ISO_DATE.match(text) for text in _labels_of(cells.iloc[:_FIRST_ROWS])):
            return cls(kind, True, orders=orders)
        present = _labels_of(cells)
        zones = _zones_of_spelled_dates(present)
        return cls(kind, bool(present), bool(zones), frozenset(zones - {""}), orders)

    def __add__(self, other: "_Storage") -> "_Storage":
        if not (self.is_filled and other.is_filled):
            return other if other.is_filled else self
        if self.kind == other.kind:
            zones = self.zones | other.zones
            spells_dates = self.spells_dates and other.spells_dates
            return _Storage(self.kind, True, spells_dates, zones, self.orders | other.orders)
        are_numbers = {self.kind, other.kind} == {"number", "boolean"}
        return _Storage("number" if are_numbers else "text", True)


def _clock_readings(names: list[Name], frame: Any, weights: Floats) -> Sums:
    return Sums(
        {n: Readings.of(as_numbers(frame[n], "date", n), own_offsets(frame[n])) for n in names}
    )


def _labels_of(cells: Any) -> list[str]:
    return [text for text in as_labels(cells, "text")[1] if text is not None]


def survey_storages(frame: Any, weights: Floats) -> Sums:
    return Sums({name: _Storage.of(cells, name) for name, cells in frame.items()})


def _level_tallies(
    kinds: dict[Name, Kind],
    meaning: RowMeaning,
    exposure: tuple[Name, Kind] | None,
    frame: Any,
    weights: Floats,
) -> Sums:
    """Each level's rows under the column's name, and under (name, "information") its Σ w·e.

    w is a row's weight, and e any exposure.
    """
    counts, sizes = weights if meaning.frequency_weights else None, weights
    if exposure:
        values = as_numbers(frame[exposure[0]], exposure[1], exposure[0])
        sizes = weights * np.where(np.isfinite(values) & (values > 0), values, 1)
    tallies = Sums()
    for name, kind in kinds.items():
        places, labels = as_labels(frame[name], kind)
        tallies[name] = _by_label(labels, np.bincount(places, counts, len(labels)))
        tallies[name, "information"] = _by_label(labels, np.bincount(places, sizes, len(labels)))
    return tallies


def _by_label(labels: list[str | None], sums: Any) -> Counter[str]:
    found: Counter[Any] = Counter(dict(zip(labels, sums.tolist(), strict=True)))
    if len(found) < len(labels):  # Cells that differ may have one label, as 1 and "1" do.
        found = Counter()
        for text, amount in zip(labels, sums.tolist(), strict=True):
            found[text] += amount
    del found[None]
    return found


def _exposure(meaning: RowMeaning, kinds: dict[Name, Kind]) -> tuple[Name, Kind] | None:
    """A faulty exposure is passed over here, as are faulty cells. The fit refuses them by name."""
    name = as_name(meaning.exposure)
    is_sound = meaning.exposure is not None and kinds.get(name) in ("number", "duration")
    return (name, kinds[name]) if is_sound else None


def _zones_of_spelled_dates(labels: list[str]) -> set[str]:
    """Empty unless all labels are ISO 8601 dates, which `pandas.read_csv` leaves as text."""
    if not (labels and all(_ISO_DATE.match(text) for text in labels)):
        return set()
    seconds, zones = read_moments(pd.Series(labels, dtype=object))
    return set() if np.isnan(seconds).any() else zones


def _doubt_of_category(name: Name, seen: Counter[str], lone: set[str], is_dask: bool) -> str | None:
    """A warning for text that was likely not meant as a category."""
    if is_dask and (what := _spelled_objects(seen)):
        return (
            f"Column {name!r} holds {what} but is read as a category, because they are stored as "
            "text. Dask turns decimals, times and other objects into text unless its setting "
            '"dataframe.convert-string" is False. Set that, convert the column, or list it as '
            "categorical."
        )
    if len(seen) <= FEW_LEVELS:
        return None
    labels, most_words = pd.Series(list(seen)), 0.1 * len(seen)
    # Parsing is slow, and in ordinary text the first labels hold enough words.
    words = _words_among(labels.iloc[: len(labels) // 5])
    if len(words) < most_words and len(words := _words_among(labels)) < most_words:
        cause = f"it also holds {words.iloc[0]!r}" if len(words) else "they are stored as text"
        return (
            f"Column {name!r} holds numbers but is read as a category, because {cause}. Convert "
            "it to get a curve, drop it if it is an ID, or list it as categorical."
        )
    if lone and are_mostly_distinct(len(seen), seen.total()):
        return (
            f"Column {name!r} looks like an ID: it has {len(seen):,} labels in "
            f"{seen.total():,.0f} rows. Labels seen once are pooled, so it says little: drop it."
        )
    return None


def _words_among(labels: Any) -> Any:
    return labels[pd.to_numeric(labels, errors="coerce").isna()]


def _spelled_objects(seen: Counter[str]) -> str | None:
    for what, pattern in _SPELLED_OBJECTS.items():
        if seen and all(pattern.fullmatch(text) for text in seen):
            return what
    return None


def _warn_of_spellings(name: Name, seen: Counter[str]) -> None:
    if pair := two_spellings(seen):
        warn(
            f"Column {name!r} holds both {pair[0]!r} and {pair[1]!r}, which count as two levels. "
            "Spell them alike if they are one, or list the column as categorical."
        )


def _special_codes(special: Any, names: list[Name]) -> dict[int, tuple[float, ...]]:
    if special is None:
        return {}
    if not isinstance(special, Mapping):
        raise ValueError(f"special must map columns to lists of codes, but is {special!r}.")
    found = {}
    for name, given in special.items():
        codes = as_list(given)
        if not all(isinstance(code, Real) and np.isfinite(float(code)) for code in codes):
            raise ValueError(f"special codes of column {name!r} must be finite numbers: {given!r}.")
        found[position_of(name, names, "special")] = tuple(sorted({float(c) for c in codes}))
    return found
