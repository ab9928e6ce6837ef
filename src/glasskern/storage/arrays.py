"""Arrays as JSON: nested lists that a person can read or, for large ones, packed bytes."""

from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from glasskern.runtime.values import Floats, Value

# Nobody reads a longer list, and as text a number takes two to four times its packed room.
_MOST_UNPACKED = 256

_BYTE_LAYOUTS = {"float32": "<f4", "float64": "<f8"}


class PackedArray(Value, frozen=True):
    """`data` holds little-endian floats, row by row. In JSON it is base64."""

    shape: tuple[Annotated[int, msgspec.Meta(ge=0)], ...]
    type: Literal["float32", "float64"]
    data: bytes


def store_array(array: Floats) -> list[Any] | PackedArray:
    """The array as lists if it is small, and else packed. No digit is lost in either form."""
    array = np.asarray(array, dtype=float)
    _refuse_non_finite(array)
    # Lists without rows cannot say how long a row is.
    if array.size <= _MOST_UNPACKED and all(array.shape[:-1]):
        listed: list[Any] = array.tolist()
        return listed
    with np.errstate(over="ignore", under="ignore"):
        is_single = (array.astype(np.float32) == array).all()
    name: Literal["float32", "float64"] = "float32" if is_single else "float64"
    return PackedArray(array.shape, name, array.astype(_BYTE_LAYOUTS[name]).tobytes())


def restore_array(stored: Any) -> Floats:
    """The array that `store_array` stored, from either form as JSON gives it."""
    if not isinstance(stored, dict):
        return _from_lists(stored)
    packed = msgspec.convert(stored, PackedArray)
    array = np.frombuffer(packed.data, _BYTE_LAYOUTS[packed.type]).reshape(packed.shape)
    _refuse_non_finite(array)
    return array.astype(float)


def from_json(stored: Any, kind: Any) -> Any:
    """A value of that type, with its arrays, from what JSON gives."""
    return msgspec.convert(stored, kind, dec_hook=lambda _, array: restore_array(array))


def _from_lists(lists: Any) -> Floats:
    """An array from nested lists of numbers. NumPy alone would take null for NaN, and "1" for 1."""
    nested: Any = list[float]
    inner = lists
    while isinstance(inner, list) and inner and isinstance(inner[0], list):
        nested, inner = list[nested], inner[0]
    return np.array(msgspec.convert(lists, nested), dtype=float)


def _refuse_non_finite(array: Floats) -> None:
    if not np.isfinite(array).all():
        raise ValueError("an array holds NaN or infinity")
