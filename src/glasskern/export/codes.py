"""The numbers that stand for a level, and its place, as `Column.encode` has it."""

import numpy as np

from glasskern.tables.narrow_floats import rounded_matches
from glasskern.tables.schema import Column

# From here on, a float64 no longer holds every whole number.
LEAST_LARGE_CODE = 2**53


def levels_by_number(column: Column) -> dict[float, int]:
    """Each level that a float64 holds, and what a float32 makes of it where Python takes that."""
    numbers = np.array([_number(level) for level in column.levels])
    rounded = {place for level, place in large_codes(column).items() if int(level) != float(level)}
    places = {x: place for place, x in enumerate(numbers.tolist()) if place not in rounded}
    singles = numbers[numbers % 1 != 0].astype(np.float32)
    # A driver either widens a float32, or reads its shortest spelling.
    others = {*singles.tolist(), *(float(str(single)) for single in singles)} - places.keys()
    matches = rounded_matches([repr(x) for x in sorted(others)], column.levels, False)
    return places | {float(text): place for text, place in matches.items()}


def large_codes(column: Column) -> dict[str, int]:
    """The places of the levels that only their digits tell from their neighbours."""
    levels = enumerate(column.levels)
    return {level: place for place, level in levels if abs(_number(level)) >= LEAST_LARGE_CODE}


def _number(level: str) -> float:
    return float({"True": "1", "False": "0"}.get(level, level))
