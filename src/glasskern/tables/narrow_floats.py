"""What a float32 or a float16 stands for, at a step of a curve, as a special code or as a level.

As a float32, 0.7 is 0.699999988079071, and so below an edge at 0.7. An export cannot see how a
number was stored, and Python cannot once it was widened. So a step or a code knows that one number,
its *alias*, and takes it for what was meant. Every other number is compared as it is.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np

from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn

# A float32 holds any six digits.
_EXACT_DIGITS = 6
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
    is_short = float(f"{spelled:.{_EXACT_DIGITS}g}") == spelled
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


def is_never_rounded(code: float) -> bool:
    return code % 1 == 0 and rounded_code(code, np.float16) == code


def code_aliases(codes: Sequence[float]) -> dict[float, float]:
    """From what a float32 makes of a code, widened or in its shortest spelling, to that code.

    A whole number is no alias, since 1,000,000,000 may be a true value beside 999,999,999.
    """
    meant = defaultdict(set)
    for code in codes:
        single = rounded_code(code, np.float32)
        meant[single].add(code)
        if single == code:  # The code itself may come from a float32.
            meant[float(str(np.float32(code)))].add(code)
    return {
        alias: min(own)
        for alias, own in meant.items()
        if len(own) == 1 and alias not in codes and np.isfinite(alias) and not alias.is_integer()
    }


def with_exact_codes(
    values: Floats, codes: Sequence[float], stored_as: type[np.floating], name: str | int
) -> Floats:
    """The values, with each rounded code put back. They were stored as floats of that type."""
    meant = defaultdict(list)
    for code in codes:
        meant[rounded_code(code, stored_as)].append(code)
    aliases = code_aliases(codes)
    for rounded, own in meant.items():
        if len(own) == 1 and rounded != own[0] and np.isfinite(rounded):
            aliases[rounded] = own[0]
        elif len(own) > 1 and (values == rounded).any():
            warn(
                f"Column {name!r} is stored as {stored_as.__name__}, which cannot tell the special "
                f"codes {own[0]:.17g} and {own[1]:.17g} apart. Store it as float64."
            )
    return without_aliases(values, aliases)


def rounded_code(code: float, stored_as: type[np.floating]) -> float:
    with np.errstate(over="ignore"):
        return float(stored_as(code))


def rounded_matches(labels: list[str], levels: Sequence[str], is_float32: bool) -> dict[str, int]:
    """The place of the one level that each label equals, but for rounding to a float32.

    Either may be the rounded one. `is_float32` says that the labels are stored so.
    """
    numbers = {text: _number(text) for text in labels if is_float32 or "." in text or "e-" in text}
    if not numbers:
        return {}
    matches = {}
    with np.errstate(over="ignore"):
        rounded = np.array(levels, float).astype(np.float32)
        for text, number in numbers.items():
            places = np.flatnonzero(rounded == np.float32(number))
            is_rounded = is_float32 or float(np.float32(number)) == number
            if len(places) == 1 and (is_rounded or _was_float32(levels[places[0]])):
                matches[text] = int(places[0])
    return matches


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _was_float32(level: str) -> bool:
    """A level of more digits than a float32 always holds, and that one spells, was rounded."""
    single = np.float32(level)
    digits = level.partition("e")[0].replace(".", "").strip("-0")
    is_long = len(digits) > _EXACT_DIGITS and not float(level).is_integer()
    return is_long and float(level) in (float(single), float(str(single)))
