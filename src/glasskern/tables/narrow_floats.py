"""What a float32 or a float16 stands for, where its rounding would carry it over a step.

As a float32, 0.7 is 0.699999988079071, and so below an edge at 0.7. An export cannot see how a
number was stored, and Python cannot once it was widened. So a step knows that one number, its
*alias*, and takes it for what was meant. Every other number is compared as it is.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from glasskern.runtime.values import Floats

# A float32 holds any six digits.
EXACT_DIGITS = 6
# Up to here, as with counts and seconds since 1970, any whole number may be a true value.
_LARGEST_COUNT = 1e10


def step_aliases(knots: Floats, stepped: bool) -> dict[float, float]:
    """From each alias to the number that it stands for.

    If `stepped`, each knot but the first is an edge. Else a curve steps only where an edit left two
    knots one float apart.
    """
    edges = knots[1:] if stepped else knots[1:][_are_neighbours(knots[:-1], knots[1:])]
    found = {}
    for edge in edges[~_is_count(edges)].tolist():
        alias, meant = _nearest_single(edge, stepped)
        if (alias < edge) != (meant < edge):
            found[alias] = meant
    return {alias: meant for alias, meant in found.items() if meant not in found}


def _nearest_single(edge: float, stepped: bool) -> tuple[float, float]:
    """The float32 that is nearest to the edge as it may arrive, and what it stands for."""
    with np.errstate(over="ignore"):
        single = np.float32(edge)
    widened, spelled = float(single), float(str(single))
    is_short = float(f"{spelled:.{EXACT_DIGITS}g}") == spelled
    if _is_count(widened) or widened == spelled or (widened.is_integer() and not is_short):
        return widened, widened
    if _are_neighbours(widened, edge):  # The edge itself came from a float32.
        return spelled, widened
    if is_short or _are_neighbours(spelled, edge) or not stepped:
        return widened, spelled
    return widened, edge  # Such as 5/6, which no short decimal spells.


def without_aliases(x: Floats, aliases: dict[float, float]) -> Floats:
    """The values, with each alias replaced."""
    for alias, meant in aliases.items():
        x = np.ascontiguousarray(x)  # A table's column may be strided, and slow to compare.
        if np.count_nonzero(is_alias := x == alias):
            x = np.where(is_alias, meant, x)
    return x


def as_decimals(x: Floats) -> Floats:
    """Each value that is a widened float32, as its shortest spelling: 0.699999988079071 as 0.7."""
    with np.errstate(over="ignore"):
        singles = x.astype(np.float32)
    is_single = (singles == x) & ~_is_count(x)
    decimals = x.copy()
    decimals[is_single] = singles[is_single].astype(str).astype(float)
    return decimals


def halves_as_decimals(x: Floats, codes: Sequence[float]) -> Floats:
    """The same for values that were stored as float16. Special `codes` stay as they are.

    These have no aliases: 100.375, which stands for 100.4, may well be a true value of a float64.
    """
    decimals = _half_decimals()[x.astype(np.float16).view(np.uint16)]
    return np.where(_is_count(x) | np.isin(x, codes), x, decimals)


@cache
def _half_decimals() -> Floats:
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(str).astype(float)


def _is_count(x: Floats | float) -> np.ndarray:
    return np.asarray((np.floor(x) == x) & (np.abs(x) < _LARGEST_COUNT))


def _are_neighbours(a: Floats | float, b: Floats | float) -> np.ndarray:
    return np.asarray(np.nextafter(a, b) == b)
