"""Choosing a schema for the training rows: each column's kind, and a category's levels."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glasskern.rows.batches import Batch, Batches, LocalBatches
from glasskern.rows.given import GivenRows
from glasskern.rows.surveys import Storage, survey_levels, survey_storages
from glasskern.runtime.sums import Sums
from glasskern.runtime.warning import warn
from glasskern.tables.cells import LEVEL_KINDS, Kind, as_numbers
from glasskern.tables.clocks import Readings
from glasskern.tables.dates import own_offsets
from glasskern.tables.frames import Name, as_list
from glasskern.tables.levels import are_mostly_distinct, two_spellings
from glasskern.tables.pooling import (
    FEW_LEVELS,
    LevelUse,
    RowMeaning,
    lone_levels,
    most_informative,
    warn_if_much_is_pooled,
)
from glasskern.tables.schema import Column, Schema, position_of

# As Python spells them. A leading zero shows a code, which was text all along.
_SPELLED_OBJECTS = {
    "numbers": re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?"),
    "times": re.compile(r"(-?\d+ days?,? \+?)?\d\d?:\d\d:\d\d(\.\d+)?"),
}
# With a smaller share of words among its labels, a column is numbers with a few slips.
_LEAST_WORD_SHARE = 0.1


def infer_schema(
    given: GivenRows,
    categorical: Any,
    special: Any,
    meaning: RowMeaning,
    use: LevelUse,
    time: Name | None = None,
) -> Schema:
    """Type each column. The schema is the same however the rows are split."""
    names, batches = given.names, given.batches
    declared = {names[position_of(name, names, "categorical")] for name in as_list(categorical)}
    declared |= use.groups | use.series
    codes = _special_codes(special, names)
    storages = given.storages or batches.total(survey_storages)
    kinds = {name: _kind(storage, name in declared) for name, storage in storages.items()}
    if time is not None and kinds.get(time) in LEVEL_KINDS:  # Before any advice on its labels.
        raise undated_time(time)
    for name, kind in kinds.items():
        if name in codes and kind != "number":
            raise ValueError(f"special is for columns of numbers, but {name!r} is read as {kind}.")
        if name in use.shaped:
            _refuse_unnatural_order(name, kind, storages[name].orders)
    has_levels = any(kind in LEVEL_KINDS for kind in kinds.values())
    sums = batches.total(partial(survey_levels, kinds, meaning)) if has_levels else Sums()
    columns = []
    for name, kind in kinds.items():
        if kind not in LEVEL_KINDS:
            columns.append(
                _numeric_column(name, kind, storages[name], batches, codes.get(name, ()))
            )
            continue
        rows, information = sums[name], sums[name, "information"]
        lone = lone_levels(rows, information, meaning) if use.pools_lone_levels(name) else set()
        is_guessed = kind == "text" and name not in declared
        has_warned = is_guessed and _warn_of_text(name, rows, lone, not batches.is_in_memory)
        levels = sorted(level for level in rows if level not in lone)
        levels = most_informative(name, levels, information, use.most_levels(name))
        if not has_warned:
            warn_if_much_is_pooled(name, levels, information)
        if kind == "code":
            levels.sort(key=float)
        pooled, is_group = len(rows) - len(levels), name in use.groups
        if place := storages[name].places:
            # A shape must hold at the levels that no row has, too.
            keeps_all = name in use.shaped and len(place) <= use.most_levels(name)
            levels = list(place) if keeps_all else sorted(levels, key=place.__getitem__)
        columns.append(
            Column(name, kind, tuple(levels), pooled, ordered=bool(place), is_group=is_group)
        )
    return Schema(tuple(columns))


def undated_time(name: Name) -> ValueError:
    return ValueError(
        f"time names column {name!r}, which must hold plain dates, timestamps or whole years. In a "
        "file, write dates as 2024-01-31 and a quarter as its first day, or give --date-format, "
        "such as %b-%y for Jan-19. In Python, convert text with pandas.to_datetime."
    )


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
        whole = LocalBatches([Batch(frame, None, np.empty(0))])
        columns.append(
            _numeric_column(name, "number" if kind == "boolean" else kind, storage, whole)
        )
    return Schema(tuple(columns))


def _numeric_column(
    name: Name, kind: Kind, storage: Storage, batches: Batches[Batch], codes: tuple[float, ...] = ()
) -> Column:
    if kind != "date":
        return Column(name, kind, special=codes)
    clock = batches.total(partial(_readings, name)).zone() if len(storage.zones) > 1 else None
    return Column(name, kind, zone=storage.zone, clock=clock)


def _readings(name: Name, batch: Batch) -> Readings:
    return Readings.of(as_numbers(batch.X[name], "date", name), own_offsets(batch.X[name]))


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


def _special_codes(special: Any, names: list[Name]) -> dict[Name, tuple[float, ...]]:
    if special is None:
        return {}
    if not isinstance(special, Mapping):
        raise ValueError(f"special must map columns to lists of codes, but is {special!r}.")
    found = {}
    for name, given in special.items():
        codes = as_list(given)
        if not all(isinstance(code, Real) and np.isfinite(float(code)) for code in codes):
            raise ValueError(f"special codes of column {name!r} must be finite numbers: {given!r}.")
        found[names[position_of(name, names, "special")]] = tuple(sorted({float(c) for c in codes}))
    return found


def _warn_of_text(name: Name, seen: Counter[str], lone: set[str], is_dask: bool) -> bool:
    """For text that the user did not list as categorical. Return whether it seems to be none."""
    if misread := _misread_text(name, seen, lone, is_dask):
        warn(misread)
    if pair := two_spellings(seen):
        warn(
            f"Column {name!r} holds both {pair[0]!r} and {pair[1]!r}, which count as two levels. "
            "Spell them alike if they are one, or list the column as categorical."
        )
    return bool(misread)


def _misread_text(name: Name, seen: Counter[str], lone: set[str], is_dask: bool) -> str | None:
    """A warning for text that was likely not meant as a category."""
    for what, pattern in _SPELLED_OBJECTS.items():
        if is_dask and seen and all(map(pattern.fullmatch, seen)):
            return (
                f"Column {name!r} holds {what} but is read as a category, because they are stored "
                "as text. Dask turns decimals, times and other objects into text unless its "
                'setting "dataframe.convert-string" is False. Set that, convert the column, or '
                "list it as categorical."
            )
    if len(seen) <= FEW_LEVELS:
        return None
    labels, most_words = pd.Series(list(seen)), _LEAST_WORD_SHARE * len(seen)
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
