"""What a reader can read off a picture, by pointer or by keyboard, and at which values."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from glasskern.describing import wording
from glasskern.describing.timing import WEEKDAYS, Timing
from glasskern.functions.axes import beside
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.cells import Kind, from_seconds
from glasskern.tables.dates import DAY, HOUR

MOST_ON_A_CURVE, MOST_ON_A_MAP = 64, 14
"""Readouts along a curve, and along a side of a map, which the keyboard must cross quickly."""
FEW_KNOTS = 12
"""With so few knots, the column takes no values between them."""

_SECONDS = np.r_[1, 5, 15, 60, 300, 900, 1800, HOUR * np.array([1, 3, 6, 12])]
_DAYS = DAY * np.array([1, 2, 7, 14, 28, 91, 182, 365, 1826, 3652, 36_524, 365_242])
# In hours for a day, and in days for the others.
_CYCLE_STEPS = {
    "day": (0.5, 1, 2, 3),
    "week": (0.125, 0.25, 0.5, 1),
    "month": (1, 2, 5),
    "year": (1, 7, 14, 31),
}
_MOST_DECIMALS = 3
# Knots hold about equal weights. One with this many times its neighbours' is a value that many rows
# share, such as the 0 of a cost.
_POINT_MASS = 3
# Of a curve's range, so that a typed value is read to the three digits that are shown.
_UNREAD = 1e-4


class Readout(NamedTuple):
    """`points` are marked, in the coordinates of the axes. `rows` says how many lie there.

    A value is an effect, which the page shows on the scale that is chosen, or else a finished text.
    Each effect has the two ends of its confidence interval, which are NaN if it has none.
    """

    points: Sequence[tuple[float, float]]
    label: str
    values: Sequence[float | str]
    intervals: Sequence[Sequence[float]] = ()
    rows: str = ""


class WholeCurve(NamedTuple):
    """Lines × points, from which the page reads any value that is typed, but the `special` codes.

    Each name of the readouts has an effect and the two ends of its confidence interval. With
    `digits`, it is a fan: the first name has a middle, and each other the ends of an interval.
    """

    x: Floats
    lines: Floats
    special: Sequence[float] = ()
    is_log: bool = False
    digits: int = 0

    def thinned(self) -> "WholeCurve":
        kept = telling_points(self.x, np.nan_to_num(self.lines), [0, len(self.x) - 1], _UNREAD)
        return self._replace(x=self.x[kept], lines=self.lines[:, kept])


def telling_points(
    x: Floats, lines: Floats, start: Any, share: float, in_view: slice = slice(None)
) -> Ints:
    """The places `start`, and more until straight lines are within that share of the range."""
    tolerance, listed = share * np.ptp(lines[:, in_view]), np.unique(start)
    tolerance += 1e-12 * np.abs(lines).max()  # Rounding alone is no bend.
    while True:
        errors = np.abs(lines - [np.interp(x, x[listed], line[listed]) for line in lines]).max(0)
        worst = [a + errors[a:b].argmax() for a, b in pairwise(listed)]
        if not (missed := [k for k in worst if errors[k] > tolerance and k not in listed]):
            return listed
        listed = np.union1d(listed, missed)


class Readouts(NamedTuple):
    """Those of one axes, which lie `along` x, y or both. `names` are those of the values."""

    readouts: list[Readout]
    names: Sequence[str] = ()
    along: Literal["x", "y", "both"] = "x"
    curve: WholeCurve | None = None


def round_places(
    knots: Floats, kind: Kind, timing: Timing, most: int, most_knots: int | None = None
) -> Floats:
    """The knots if they are few and round; or else up to so many round values among them."""
    knots = without_jump_knots(knots)
    low, high, step = knots[0], knots[-1], lattice_step(knots)
    if timing.is_log:
        values = np.exp(np.linspace(low, high, most))
        values = np.unique([float(f"{at:.{wording.digits_for(values) - 2}g}") for at in values])
        places = np.log(values[(np.exp(low) <= values) & (values <= np.exp(high))])
        return places if len(places) > 1 else np.unique([low, high])
    if len(knots) <= (most_knots or most) and (step or low == high):
        return knots[np.r_[True, np.diff(knots) > step / 2]]  # Two may differ only by rounding.
    least = max((high - low) / most, step)
    if timing.cycle:
        steps = np.array(_CYCLE_STEPS[timing.cycle])
    elif kind == "number" or least < 0.2:
        steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
    else:
        steps = np.r_[_SECONDS, _DAYS]
    step = steps[min(np.searchsorted(steps, least), len(steps) - 1)]
    places = step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)
    places = np.array([float(f"{at:.15g}") for at in places])  # So that 3 × 0.1 is 0.3.
    return places if 2 <= len(np.unique(places)) <= 2 * most else np.array([low, high])


def curve_places(knots: Floats, kind: Kind, timing: Timing, most: int) -> Floats:
    """Whole ages as knots may skip 40, so of a plain number only a few knots are the places."""
    is_plain = kind == "number" and not timing.cycle
    return round_places(knots, kind, timing, most, FEW_KNOTS if is_plain else most)


def jump_sides(knots: Floats) -> Ints:
    """−1 for a knot just under a value at which an edit jumps, 1 for one just over, or else 0.

    It holds the effect from before the edit. Of two neighbouring floats, the value is the shorter.
    """
    sides = np.zeros(len(knots), int)
    for k, (low, high) in enumerate(pairwise(knots.tolist())):
        if high <= beside(low, 1):
            is_under = len(repr(low)) > len(repr(high))
            sides[k if is_under else k + 1] = -1 if is_under else 1
    return sides


def without_jump_knots(knots: Floats) -> Floats:
    return knots[jump_sides(knots) == 0]


def readout_values(places: Floats, timing: Timing, special: Any = ()) -> Floats:
    """Less the `special` codes, and less the end of a cycle, which is its start."""
    return np.setdiff1d(places, np.r_[special, timing.period or np.inf])


def as_asked(knots: Floats) -> Floats:
    """An edge that was asked for at the special code 0 is kept just above it."""
    return np.where(knots == beside(0.0, 1), 0.0, knots)


def lattice_step(values: Floats) -> float:
    """The largest step of which all their differences are multiples, such as 1 for whole hours.

    It is 0 for values with more than a few decimals.
    """
    for decimals in range(_MOST_DECIMALS + 1):
        scaled = values * 10**decimals
        if np.abs(scaled).max() < 2**53 and np.allclose(scaled, scaled.round(), 1e-14, 0):
            return float(np.gcd.reduce(np.diff(scaled.round().astype(np.int64)))) / 10**decimals
    return 0.0


def place_labels(places: Floats, kind: Kind, timing: Timing) -> list[str]:
    if timing.cycle or timing.span or timing.is_log:
        return [timing.label(at) for at in places]
    if kind == "number" and (digits := wording.digits_for(places)) > wording.CELL_DIGITS:
        return [wording.number(at, digits) for at in places]
    return [wording.cell(from_seconds(at, kind)) for at in places]


def step_labels(starts: Sequence[str], timing: Timing) -> list[str]:
    """From where each step starts. The first and the last have no outer end.

    The last knot of a cycle only closes it, and so gets no label.
    """
    if timing.has_states and tuple(starts[:-1]) == WEEKDAYS:
        return list(WEEKDAYS)
    if timing.period:
        return [f"{low} to under {high}" for low, high in pairwise(starts)]
    cuts = starts[1:]
    inner = [f"{low} to under {high}" for low, high in pairwise(cuts)]
    return [f"under {cuts[0]}", *inner, f"from {cuts[-1]} on"] if cuts else ["any"]


def cell_edges(x: Floats) -> Floats:
    """Halfway between rising points, so that each has a cell around it.

    That of an end stops there, but rounded values such as hours stand for a whole step.
    """
    beyond = lattice_step(x) / 2
    return np.concatenate([x[:1] - beyond, (x[1:] + x[:-1]) / 2, x[-1:] + beyond])


def knot_cells(knots: Floats, shares: Floats, timing: Timing) -> Floats:
    """2 × knots: the ends of the interval in which each knot's share of the rows should lie."""
    edges = cell_edges(knots)
    if timing.period or timing.is_trend:  # Their knots are no rounded values.
        edges[[0, -1]] = knots[[0, -1]]
    cells, padded = np.array([edges[:-1], edges[1:]]), np.pad(shares, 1)
    is_point_mass = shares > _POINT_MASS * np.maximum(padded[:-2], padded[2:])
    if len(knots) > 1 and is_point_mass.any():
        # A cell needs some width, or its rows would have no density.
        half = max(lattice_step(knots), 1e-3 * np.diff(knots).min()) / 2
        cells = np.where(is_point_mass, cells.clip(knots - half, knots + half), cells)
    return cells


def pooling(knots: Floats, shares: Floats, places: Floats, timing: Timing) -> Floats:
    """Places × knots: the part of each knot's share of the rows that is nearest to each place."""
    lows, highs = knot_cells(knots, shares, timing)
    cuts = np.r_[-np.inf, (places[1:] + places[:-1]) / 2, np.inf]
    if timing.is_trend:  # No row lies at a date past the end of training.
        cuts[1:-1][places[1:] > timing.last] = np.inf
    if timing.period:
        cuts[-1] = (places[-1] + places[0] + timing.period) / 2
    widths = np.maximum(highs - lows, np.finfo(float).tiny)
    with np.errstate(over="ignore"):
        below = np.clip((cuts[:, None] - lows) / widths, 0, 1)
    parts = np.diff(below, axis=0)
    parts[0] += 1 - below[-1]  # In a cycle, those past the last cut are nearest to the start.
    return parts


def of_rows(share: float) -> str:
    return wording.percent(float(np.clip(round(share, 9), 0, 1)))
