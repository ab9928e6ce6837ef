"""The argument `bounds` of the quantile model: its checks, and what "auto" chooses."""

import math
from numbers import Real
from typing import Any

import numpy as np

from glasskern.gam.location_scale.point_masses import has_mass_at_minimum
from glasskern.model.heads.bounds import Bounds
from glasskern.runtime.values import Floats
from glasskern.runtime.words import counted


def _is_auto(bounds: Any) -> bool:
    return isinstance(bounds, str) and bounds == "auto"


def given_ends(bounds: Any) -> tuple[float, float]:
    """An open end is infinite, as both are for None and "auto"."""
    if bounds is None or _is_auto(bounds):
        return -math.inf, math.inf
    ends = bounds.tolist() if isinstance(bounds, np.ndarray) else bounds
    if not (isinstance(ends, tuple | list) and len(ends) == 2 and all(map(_is_end, ends))):
        raise ValueError(
            'bounds must be "auto", None, or (low, high) with a number or None for each end; '
            f"got {bounds!r}."
        )
    low = -math.inf if ends[0] is None else float(ends[0])
    high = math.inf if ends[1] is None else float(ends[1])
    if not low < high:
        raise ValueError(f"bounds must have its low end below its high end; got {bounds!r}.")
    return low, high


def chosen_bounds(
    bounds: Any, y: Floats, weights: Floats, target: str | None, weights_count: bool = False
) -> Bounds:
    """An end's margin reaches to the nearest row, but no further than the rows spread."""
    (low, high), least, most = given_ends(bounds), float(y.min()), float(y.max())
    refuse_outside(y, (low, high), target, "Widen bounds, or mend those rows.")
    if _is_auto(bounds):
        if has_mass_at_minimum(y, weights, weights_count):
            low = least
        elif least >= 0:
            low = 0.0
        if has_mass_at_minimum(-y, weights, weights_count):
            high = most
    has_low, has_high = math.isfinite(low), math.isfinite(high)
    return Bounds(
        low if has_low else None,
        high if has_high else None,
        min(least - low, most - least) if has_low else 0.0,
        min(high - most, most - least) if has_high else 0.0,
    )


def refuse_outside(y: Floats, ends: tuple[float, float], target: str | None, advice: str) -> None:
    outside = y[(y < ends[0]) | (y > ends[1])]
    if len(outside):
        raise ValueError(
            f"The target {target!r} lies outside the bounds {ends} in "
            f"{counted(len(outside), 'row')}, such as {float(outside[0])!r}. {advice}"
        )


def _is_end(end: Any) -> bool:
    return end is None or (isinstance(end, Real) and not isinstance(end, bool))
