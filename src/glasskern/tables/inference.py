"""Choosing a schema for a training table."""

import re
from collections import Counter
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.tables.cells import LEVEL_KINDS, Kind, as_labels, stored_kind
from glasskern.tables.frames import Name, as_list
from glasskern.tables.schema import Column, Schema, position_of

MAX_LEVELS = 500
# Up to this many levels, even one that is seen once keeps its own effect.
_FEW_LEVELS = 32
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def infer_schema(
    frame: Any, *, categorical: Any = None, special: Any = None, counts: Floats | None = None
) -> Schema:
    """Type each column of a result of `as_frame`. `counts` says how often each row occurs."""
    names = list(frame.columns)
    declared = {position_of(name, names, "categorical") for name in as_list(categorical)}
    codes = _special_codes(special, names)
    columns = []
    for j, (name, cells) in enumerate(frame.items()):
        kind = stored_kind(cells, name)
        if j in declared and kind not in LEVEL_KINDS:
            kind = "code" if kind == "number" else "text"
        elif j not in declared and kind == "text" and _spells_dates(cells):
            kind = "date"
        if j in codes and kind != "number":
            raise ValueError(f"special is for columns of numbers, but {name!r} is read as {kind}.")
        if kind in LEVEL_KINDS:
            seen = count_levels(cells, kind, counts)
            if kind == "text" and j not in declared:
                _warn_if_not_a_category(name, seen)
            columns.append(_level_column(name, kind, seen))
        else:
            columns.append(Column(name, kind, special=codes.get(j, ())))
    return Schema(tuple(columns))


def numbers_only_schema(frame: Any, reader: str) -> Schema:
    """The schema for a model that takes no text. Booleans count as 0 and 1."""
    columns = []
    for name, cells in frame.items():
        kind = stored_kind(cells, name)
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
        columns.append(Column(name, "number" if kind == "boolean" else kind))
    return Schema(tuple(columns))


def count_levels(cells: Any, kind: Kind, counts: Floats | None = None) -> Counter[str]:
    """Rows per label. The counts of a table's parts add up to those of the whole."""
    places, labels = as_labels(cells, kind)
    seen: Counter[str] = Counter()
    for text, rows in zip(labels, np.bincount(places, counts, len(labels)), strict=True):
        if text is not None and rows > 0:
            seen[text] += rows
    return seen


def _spells_dates(cells: Any) -> bool:
    """Whether all labels are ISO 8601 dates, which `pandas.read_csv` leaves as text."""
    labels = as_labels(cells, "text")[1]
    present = [text for text in labels if text is not None]
    if not (present and all(_ISO_DATE.match(text) for text in present)):
        return False
    return bool(pd.to_datetime(present, utc=True, errors="coerce", format="ISO8601").notna().all())


def _level_column(name: Name, kind: Kind, seen: Counter[str]) -> Column:
    # A threshold on the count treats tied levels alike, whatever their names or order.
    too_rare = 1 if len(seen) > _FEW_LEVELS else 0
    if len(seen) > MAX_LEVELS:
        too_rare = max(too_rare, sorted(seen.values())[-MAX_LEVELS - 1])
    levels = sorted(level for level, rows in seen.items() if rows > too_rare)
    if kind == "code":
        levels.sort(key=float)
    return Column(name, kind, tuple(levels), pooled=len(seen) - len(levels))


def _warn_if_not_a_category(name: Name, seen: Counter[str]) -> None:
    if len(seen) <= _FEW_LEVELS:
        return
    labels = pd.Series(list(seen))
    words = labels[pd.to_numeric(labels, errors="coerce").isna()]
    if len(words) < 0.1 * len(labels):
        cause = f"it also holds {words.iloc[0]!r}" if len(words) else "they are stored as text"
        warn(
            f"Column {name!r} holds numbers but is read as a category, because {cause}. Convert "
            "it to get a curve, drop it if it is an ID, or list it as categorical."
        )
    elif len(seen) > 0.9 * seen.total():
        warn(
            f"Column {name!r} looks like an ID: it has {len(seen):,} labels in "
            f"{seen.total():,.0f} rows. Labels seen once are pooled, so it says little: drop it."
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
