"""The numbers that stand for a level or a special code, as `Column.encode` has it."""

from collections.abc import Mapping

import numpy as np

from glasskern.functions.curves import Curve
from glasskern.runtime.values import replace
from glasskern.tables.levels import rounded_matches
from glasskern.tables.schema import Column

# From here on, a float64 no longer holds every whole number.
LEAST_LARGE_CODE = 2**53


def slots_by_number(column: Column) -> dict[float, int]:
    """Each level that a float64 holds, and what a float32 makes of it where Python takes that."""
    numbers = np.array([_number(level) for level in column.levels])
    rounded = {slot for level, slot in large_codes(column).items() if int(level) != float(level)}
    slots = {x: slot for slot, x in enumerate(numbers.tolist()) if slot not in rounded}
    singles = numbers[numbers % 1 != 0].astype(np.float32)
    # A driver either widens a float32, or reads its shortest spelling.
    others = {*singles.tolist(), *(float(str(single)) for single in singles)} - slots.keys()
    matches = rounded_matches([repr(x) for x in sorted(others)], column.levels, False)
    return slots | {float(text): slot for text, slot in matches.items()}


def with_aliases(curve: Curve, aliases: Mapping[float, float]) -> Curve:
    """The curve with a special code for each alias, whose effect is that of what it stands for."""
    if not aliases:
        return curve
    meant = {**aliases, **{code: code for code in curve.special.tolist()}}
    codes = sorted(meant)
    effects = curve(np.array([meant[code] for code in codes]))
    return replace(curve, special=np.array(codes), special_effects=effects)


def large_codes(column: Column) -> dict[str, int]:
    """The slots of the levels that only their digits tell from their neighbours."""
    levels = enumerate(column.levels)
    return {level: slot for slot, level in levels if abs(_number(level)) >= LEAST_LARGE_CODE}


def _number(level: str) -> float:
    return float({"True": "1", "False": "0"}.get(level, level))
