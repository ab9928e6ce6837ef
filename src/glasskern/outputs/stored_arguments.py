"""Constructor arguments as JSON, which by itself has no tuples and only text for keys."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Set
from numbers import Real
from typing import Any, Literal

import numpy as np

from glasskern.runtime.values import Value


class StoredSequence(Value, frozen=True, tag="sequence"):
    kind: Literal["list", "tuple", "array"]
    items: list[Stored]


class StoredMapping(Value, frozen=True, tag="mapping"):
    items: list[tuple[Stored, Stored]]


Stored = bool | int | float | str | StoredSequence | StoredMapping | None


def store(value: Any, name: str) -> Stored:
    """NumPy scalars become Python's, and a collection of any other kind becomes a list."""
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    if isinstance(value, Mapping):
        return StoredMapping([(store(k, name), store(v, name)) for k, v in value.items()])
    if not isinstance(value, Collection) or isinstance(value, bytes):
        raise ValueError(
            f"The argument {name} holds {value!r}, but a model file takes only finite numbers, "
            "text, None and collections of those."
        )
    items = [store(item, name) for item in value]
    if isinstance(value, Set):  # Its order changes from one process to the next.
        items.sort(key=repr)
    if isinstance(value, np.ndarray):
        return StoredSequence("array", items)
    return StoredSequence("tuple" if isinstance(value, tuple) else "list", items)


def restore(stored: Stored) -> Any:
    if isinstance(stored, StoredMapping):
        return {restore(key): restore(value) for key, value in stored.items}
    if not isinstance(stored, StoredSequence):
        return stored
    items = [restore(item) for item in stored.items]
    if stored.kind == "array":
        # Left to itself, NumPy would turn the numbers in a mixed array into text.
        return np.array(items, dtype=object if any(isinstance(i, str) for i in items) else None)
    return tuple(items) if stored.kind == "tuple" else items
