"""Where a reader can stop in a picture, by pointer or by keyboard, and what is read off there."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from glasskern.presentation import wording
from glasskern.presentation.dials import Dial
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind, from_seconds
from glasskern.tables.moments import DAY, HOUR

_SECONDS = np.r_[1, 5, 15, 60, 300, 900, 1800, HOUR * np.array([1, 3, 6, 12])]
_DAYS = DAY * np.array([1, 2, 7, 14, 28, 91, 182, 365, 1826, 3652, 36_524, 365_242])
# In hours for a day, and in days for a week or a year.
_CYCLE_STEPS = {"day": (0.5, 1, 2, 3), "week": (0.125, 0.25, 0.5, 1), "year": (1, 7, 14, 31)}
_MOST_DECIMALS = 3


class Stop(NamedTuple):
    """`points` are marked, in the coordinates of the axes. `rows` says how many lie there.

    A value is an effect, which the page shows on the scale that is chosen, or else a finished text.
    An effect's reach is half of its band, or NaN.
    """

    points: Sequence[tuple[float, float]]
    label: str
    values: Sequence[float | str]
    reaches: Sequence[float] = ()
    rows: str = ""


class Stops(NamedTuple):
    """Those of one axes, which lie `along` x, y or both. `names` are those of the values."""

    stops: list[Stop]
    names: Sequence[str] = ()
    along: Literal["x", "y", "both"] = "x"


def round_places(knots: Floats, kind: Kind, dial: Dial, most: int) -> Floats:
    """The knots if they are few and round; or else up to so many round values among them."""
    low, high, step = knots[0], knots[-1], lattice_step(knots)
    if len(knots) <= most and (step or low == high):
        return knots
    least = max((high - low) / most, step)
    if dial.cycle:
        steps = np.array(_CYCLE_STEPS[dial.cycle])
    elif kind == "number" or least < 0.2:
        steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
    else:
        steps = np.r_[_SECONDS, _DAYS]
    step = steps[min(np.searchsorted(steps, least), len(steps) - 1)]
    places = step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)
    return places if 2 <= len(np.unique(places)) <= 2 * most else np.array([low, high])


def lattice_step(values: Floats) -> float:
    """The largest step of which all their differences are multiples, such as 1 for whole hours.

    It is 0 for values with more than a few decimals.
    """
    for decimals in range(_MOST_DECIMALS + 1):
        scaled = values * 10**decimals
        if np.abs(scaled).max() < 2**53 and np.allclose(scaled, scaled.round(), 1e-14, 0):
            return float(np.gcd.reduce(np.diff(scaled.round().astype(np.int64)))) / 10**decimals
    return 0.0


def place_labels(places: Floats, kind: Kind, dial: Dial) -> list[str]:
    if dial.cycle or dial.span:
        return [dial.label(at) for at in places]
    return [wording.cell(from_seconds(at, kind)) for at in places]


def step_labels(starts: Sequence[str]) -> list[str]:
    """From where each step starts. The first and the last have no outer end."""
    cuts = starts[1:]
    inner = [f"{low} to {high}" for low, high in pairwise(cuts)]
    return [f"under {cuts[0]}", *inner, f"from {cuts[-1]} on"] if cuts else ["any"]


def cell_edges(x: Floats) -> Floats:
    """Halfway between rising points, so that each has a cell around it.

    That of an end stops there, but rounded values such as hours stand for a whole step.
    """
    beyond = lattice_step(x) / 2
    return np.concatenate([x[:1] - beyond, (x[1:] + x[:-1]) / 2, x[-1:] + beyond])


def pooling(knots: Floats, places: Floats) -> Floats:
    """Places × knots: the share of each knot's cell that is nearest to each place."""
    edges = cell_edges(knots)
    cuts = np.r_[-np.inf, (places[1:] + places[:-1]) / 2, np.inf]
    widths = np.maximum(np.diff(edges), np.finfo(float).tiny)
    with np.errstate(over="ignore"):
        below = np.clip((cuts[:, None] - edges[:-1]) / widths, 0, 1)
    return np.diff(below, axis=0)


def of_rows(share: float) -> str:
    return wording.percent(float(np.clip(round(share, 9), 0, 1)))
