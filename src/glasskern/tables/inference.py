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
from glasskern.tables.frames import Name, as_list, as_name
from glasskern.tables.levels import are_mostly_distinct, common_order, two_spellings
from glasskern.tables.moments import common_zone, read_moments
from glasskern.tables.pooling import (
    FEW_LEVELS,
    RowMeaning,
    lone_levels,
    most_informative,
    warn_if_much_is_pooled,
)
from glasskern.tables.schema import Column, Schema, position_of

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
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
    table: TableInParts, categorical: Any, special: Any, meaning: RowMeaning
) -> Schema:
    """Type each column. The schema is the same however the rows are split."""
    names = table.names
    declared = {names[position_of(name, names, "categorical")] for name in as_list(categorical)}
    codes = {names[j]: own for j, own in _special_codes(special, names).items()}
    kinds: dict[Name, Kind] = {}
    storages = table.total(_storages)
    for name, storage in storages.items():
        kind = storage.kind
        if name in declared and kind not in LEVEL_KINDS:
            kind = "code" if kind == "number" else "text"
        elif name not in declared and kind == "text" and storage.spells_dates:
            kind = "date"
        if name in codes and kind != "number":
            raise ValueError(f"special is for columns of numbers, but {name!r} is read as {kind}.")
        kinds[name] = kind
    with_levels = {name: kind for name, kind in kinds.items() if kind in LEVEL_KINDS}
    seen = table.total(partial(_level_rows, with_levels, meaning)) if with_levels else Sums()
    with_many = {name: kinds[name] for name in seen if len(seen[name]) > FEW_LEVELS}
    survey = partial(_level_information, with_many, _exposure(meaning, kinds))
    information = table.total(survey) if with_many else Sums()
    columns = []
    for name, kind in kinds.items():
        if name not in seen:
            zone = storages[name].zone if kind == "date" else None
            columns.append(Column(name, kind, special=codes.get(name, ()), zone=zone))
            continue
        rows = seen[name]
        lone = lone_levels(rows, information[name], meaning) if name in information else set()
        levels, doubt = sorted(rows.keys() - lone), None
        if kind == "text" and name not in declared:
            doubt = _doubt_of_category(name, rows, lone, table.is_dask)
            if doubt:
                warn(doubt)
            _warn_of_spellings(name, rows)
        if name in information:
            levels = most_informative(name, levels, information[name])
            if not doubt:
                warn_if_much_is_pooled(name, levels, information[name])
        levels.sort()
        if kind == "code":
            levels.sort(key=float)
        if place := storages[name].places:
            levels.sort(key=place.__getitem__)
        pooled = len(rows) - len(levels)
        columns.append(Column(name, kind, tuple(levels), pooled=pooled, ordered=bool(place)))
    return Schema(tuple(columns))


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


def count_levels(cells: Any, kind: Kind, counts: Floats | None = None) -> Counter[str]:
    """Rows per label. The counts of a table's parts add up to those of the whole."""
    places, labels = as_labels(cells, kind)
    seen: Counter[str] = Counter()
    for text, rows in zip(labels, np.bincount(places, counts, len(labels)), strict=True):
        if text is not None and rows > 0:
            seen[text] += rows
    return seen


@dataclass(frozen=True)
class _Storage:
    """How some cells of a column are stored. Gaps alone say nothing against other cells.

    `orders` holds the labels of an ordered category as each part lists them, and None for a part
    that has no order.
    """

    kind: Kind
    is_filled: bool
    spells_dates: bool = False
    zone: str = ""
    orders: frozenset[tuple[str, ...] | None] = frozenset([None])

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
            return cls(kind, bool(zones), zone=common_zone(zones), orders=orders)
        if kind != "text":
            is_filled = bool(pd.notna(cells.array[:1]).any() or cells.notna().any())
            return cls(kind, is_filled, orders=orders)
        present = [text for text in as_labels(cells, "text")[1] if text is not None]
        zones = _zones_of_spelled_dates(present)
        return cls(kind, bool(present), bool(zones), common_zone(zones), orders)

    def __add__(self, other: "_Storage") -> "_Storage":
        if not (self.is_filled and other.is_filled):
            return other if other.is_filled else self
        if self.kind == other.kind:
            zone = common_zone([self.zone, other.zone])
            spells_dates = self.spells_dates and other.spells_dates
            return _Storage(self.kind, True, spells_dates, zone, self.orders | other.orders)
        are_numbers = {self.kind, other.kind} == {"number", "boolean"}
        return _Storage("number" if are_numbers else "text", True)


def _storages(frame: Any, weights: Floats) -> Sums:
    return Sums({name: _Storage.of(cells, name) for name, cells in frame.items()})


def _level_rows(kinds: dict[Name, Kind], meaning: RowMeaning, frame: Any, weights: Floats) -> Sums:
    counts = weights if meaning.frequency_weights else None
    return Sums({name: count_levels(frame[name], kind, counts) for name, kind in kinds.items()})


def _level_information(
    kinds: dict[Name, Kind], exposure: tuple[Name, Kind] | None, frame: Any, weights: Floats
) -> Sums:
    """Σ weight × exposure over the rows of each level."""
    if exposure:
        name, kind = exposure
        values = as_numbers(frame[name], kind, name)
        weights = weights * np.where(np.isfinite(values) & (values > 0), values, 1)
    return Sums({name: count_levels(frame[name], kind, weights) for name, kind in kinds.items()})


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
    labels = pd.Series(list(seen))
    words = labels[pd.to_numeric(labels, errors="coerce").isna()]
    if len(words) < 0.1 * len(labels):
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
