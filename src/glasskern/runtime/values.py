"""Array types, and the base of the immutable values that a fitted record is made of."""

from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


class Value(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """A frozen value that a model file can hold. Its field names are part of that format.

    Compiled loops do not check bounds, so a subclass states in `_check` how the sizes of its
    fields must agree. That runs for a value read from a file too.
    """

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            field = getattr(self, name)
            if isinstance(field, np.ndarray):
                msgspec.structs.force_setattr(self, name, read_only(np.ascontiguousarray(field)))
        self._check()

    def _check(self) -> None:
        pass

    def _require(self, holds: object, what: str) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}: {what}")


AnyValue = TypeVar("AnyValue", bound=Value)


def replace(value: AnyValue, /, **changes: Any) -> AnyValue:
    """A copy with these fields changed, and checked. In msgspec 0.19, its own skips the check."""
    return type(value)(**msgspec.structs.asdict(value) | changes)


def read_only(array: Floats) -> Floats:
    """A view that cannot be written to; the array itself is left as it is."""
    view = array.view()
    view.flags.writeable = False
    return view


def is_increasing(values: Floats) -> bool:
    """Whether this is a vector of finite numbers, each above the last."""
    return bool(values.ndim == 1 and np.isfinite(values).all() and (values[1:] > values[:-1]).all())
