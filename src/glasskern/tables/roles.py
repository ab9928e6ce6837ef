"""Columns that get no term: an offset, and an exposure."""

from typing import Any

import numpy as np

from glasskern.runtime.values import Floats
from glasskern.tables.schema import Schema


def role_position(schema: Schema, name: Any, role: str) -> int | None:
    if name is None:
        return None
    if np.ndim(name):
        raise ValueError(f"{role} takes the name of a column of X, not its values.")
    j = schema.position(name, role)
    if schema.columns[j].is_group:
        raise ValueError(f"Column {name!r} cannot be both the {role} and the groups.")
    if schema.columns[j].kind not in ("number", "duration") or schema.columns[j].special:
        raise ValueError(f"The {role} column {name!r} must hold plain numbers.")
    return j


def role_values(
    X: Floats, schema: Schema, j: int | None, role: str, *, fitting: bool = False
) -> Floats | None:
    """The column's values. An exposure of 0 can be predicted for, but not learnt from."""
    if j is None:
        return None
    values = np.ascontiguousarray(X[:, j])
    faults = {"has a gap": np.isnan(values)}
    if role == "exposure":
        faults |= {"is negative": values < 0, "is 0": (values == 0) & fitting}
    for fault, rows in faults.items():
        if rows.any():
            raise ValueError(
                f"The {role} column {schema.names[j]!r} {fault} in {rows.sum():,} of its rows."
            )
    return values
