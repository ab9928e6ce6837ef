"""Arguments as JSON, which has no tuples, no dates, and only text for keys."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Callable, Collection, Mapping, Set
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from glasskern.runtime.values import Value


class StoredSequence(Value, frozen=True, tag="sequence"):
    kind: Literal["list", "tuple", "array"]
    items: list[Stored]


class StoredMapping(Value, frozen=True, tag="mapping"):
    items: list[tuple[Stored, Stored]]


class StoredText(Value, frozen=True, tag="text"):
    """A value that JSON lacks, such as a date or an infinite bound, as text."""

    kind: Literal["number", "moment", "date", "time", "duration"]
    text: str


_READERS: dict[str, Callable[[str], Any]] = {
    "number": float,
    "moment": pd.Timestamp,
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "duration": pd.Timedelta,
}

Stored = bool | int | float | str | StoredText | StoredSequence | StoredMapping | None


def store(value: Any, name: str) -> Stored:
    """NumPy scalars become Python's, and a collection of any other kind becomes a list."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, dt.datetime | np.datetime64):
        return StoredText("moment", pd.Timestamp(value).isoformat())
    if isinstance(value, dt.timedelta | np.timedelta64):
        return StoredText("duration", str(pd.Timedelta(value)))
    if isinstance(value, dt.date | dt.time):
        return StoredText("date" if isinstance(value, dt.date) else "time", value.isoformat())
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else StoredText("number", str(float(value)))
    if isinstance(value, Mapping):
        return StoredMapping([(store(k, name), store(v, name)) for k, v in value.items()])
    if not isinstance(value, Collection) or isinstance(value, bytes):
        raise ValueError(
            f"The argument {name} holds {value!r}, but a model file takes only numbers, dates, "
            "text, None and collections of those."
        )
    items = [store(item, name) for item in value]
    if isinstance(value, Set):  # Its order changes from one process to the next.
        items.sort(key=repr)
    if isinstance(value, np.ndarray):
        return StoredSequence("array", items)
    return StoredSequence("tuple" if isinstance(value, tuple) else "list", items)


def restore(stored: Stored) -> Any:
    if isinstance(stored, StoredText):
        return _READERS[stored.kind](stored.text)
    if isinstance(stored, StoredMapping):
        return {restore(key): restore(value) for key, value in stored.items}
    if not isinstance(stored, StoredSequence):
        return stored
    items = [restore(item) for item in stored.items]
    if stored.kind == "array":
        # Left to itself, NumPy would turn the numbers in a mixed array into text.
        return np.array(items, dtype=object if any(isinstance(i, str) for i in items) else None)
    return tuple(items) if stored.kind == "tuple" else items
