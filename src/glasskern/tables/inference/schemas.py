"""From the surveys of a table, and the user's arguments, to its schema."""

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
    as_numbers,
)
from glasskern.tables.clocks import Readings, own_offsets
from glasskern.tables.frames import Name, as_list
from glasskern.tables.inference.doubts import doubt_of_category, warn_of_spellings
from glasskern.tables.inference.storage import Storage, survey_storages
from glasskern.tables.inference.tallies import Tally, survey_levels
from glasskern.tables.pooling import (
    FEW_LEVELS,
    LevelUse,
    RowMeaning,
    lone_levels,
    most_informative,
    warn_if_much_is_pooled,
)
from glasskern.tables.schema import Column, Schema, position_of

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
        kind = _kind(storage, name in declared)
        if name in codes and kind != "number":
            raise ValueError(f"special is for columns of numbers, but {name!r} is read as {kind}.")
        if name in use.shaped:
            _refuse_unnatural_order(name, kind, storage.orders)
        kinds[name] = kind
    has_levels = any(kind in LEVEL_KINDS for kind in kinds.values())
    tallies = table.total(partial(survey_levels, kinds, meaning)) if has_levels else Sums()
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
        levels = _kept_levels(name, tallies[name], meaning, use, is_guessed, table.is_dask)
        if kind == "code":
            levels.sort(key=float)
        pooled, is_group = len(tallies[name].rows) - len(levels), name == use.groups
        if place := storages[name].places:
            # A shape must hold at the levels that no row has, too.
            keeps_all = name in use.shaped and len(place) <= use.most_levels(name)
            levels = list(place) if keeps_all else sorted(levels, key=place.__getitem__)
        columns.append(
            Column(name, kind, tuple(levels), pooled, ordered=bool(place), is_group=is_group)
        )
    return Schema(tuple(columns))


def numbers_only_schema(frame: Any, reader: str) -> Schema:
    """The schema for a model that takes no text. Booleans count as 0 and 1."""
    columns = []
    for name, cells in frame.items():
        storage = Storage.of(cells, name)
        kind = _kind(storage, is_declared_category=False)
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
        is_shifting = kind == "date" and len(storage.zones) > 1
        clock = _clock_readings([name], frame, np.empty(0))[name].zone() if is_shifting else None
        kind = "number" if kind == "boolean" else kind
        columns.append(Column(name, kind, zone=zone, clock=clock))
    return Schema(tuple(columns))


def _kind(storage: Storage, is_declared_category: bool) -> Kind:
    if not is_declared_category:
        return "date" if storage.spells_dates else storage.kind
    if storage.kind in LEVEL_KINDS:
        return storage.kind
    return "code" if storage.kind == "number" else "text"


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
    name: Name, tally: Tally, meaning: RowMeaning, use: LevelUse, is_guessed: bool, is_dask: bool
) -> list[str]:
    """In sorted order. If the column `is_guessed` to be a category, that may get a warning."""
    rows, information = tally.rows, tally.information
    has_many = len(rows) > FEW_LEVELS
    pools = has_many and use.pools_lone_levels(name)
    lone = lone_levels(rows, information, meaning) if pools else set()
    doubt = doubt_of_category(name, rows, lone, is_dask) if is_guessed else None
    if doubt:
        warn(doubt)
    if is_guessed:
        warn_of_spellings(name, rows)
    levels = sorted(level for level in rows if level not in lone)
    levels = most_informative(name, levels, information, use.most_levels(name))
    if has_many and not doubt:
        warn_if_much_is_pooled(name, levels, information)
    return levels


def _clock_readings(names: list[Name], frame: Any, weights: Floats) -> Sums:
    return Sums(
        {n: Readings.of(as_numbers(frame[n], "date", n), own_offsets(frame[n])) for n in names}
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
