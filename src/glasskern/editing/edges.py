"""Choosing round edges, so that steps on them follow a column's smooth effects closely."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.cells import Kind
from glasskern.tables.dates import DAY, HOUR

# One edge is tried between each two of these quantiles, which are closer in the tails.
_LEVELS = np.r_[0.005, 0.01, 0.02, 0.035, np.linspace(0.05, 0.95, 37), 0.965, 0.98, 0.99, 0.995]
# A value with this share of the weight may get a bin of its own.
_POINT_MASS = 0.02
# Of the weight. A smaller bin would have an effect that is mostly noise.
_LEAST_SHARE = 0.005
# Of the variance of the column's effects: what an edge must gain, and what each further digit must.
_EDGE_COST, _DIGIT_COST = 2e-4, 2e-4
# Round lengths of time, in seconds.
_SECONDS = (365 * DAY, 30 * DAY, 7 * DAY, DAY, 6 * HOUR, HOUR, 900, 60, 10, 1)


def round_edges(summary: ValueWeights, kind: Kind) -> tuple[Floats, Floats]:
    """Edges that are worth trying, each above the least value; and the digits that each takes."""
    values, shares = summary.values, summary.weights / summary.weights.sum()
    point_masses = np.flatnonzero(shares >= _POINT_MASS)
    rest = np.cumsum(np.where(shares >= _POINT_MASS, 0, shares))  # Or they take most quantiles.
    quantiles = np.searchsorted(rest, (_LEVELS - 1e-9) * rest[-1])
    ends = np.r_[0, quantiles, point_masses - 1, point_masses, point_masses + 1, len(values) - 1]
    ends = values[np.unique(np.clip(ends, 0, len(values) - 1))].tolist()
    found = [_roundest(low, high, kind) for low, high in pairwise(ends)]
    edges, digits = np.reshape(found, (-1, 2)).T
    return edges, digits


def best_edges(
    summary: ValueWeights, effects: Floats, kind: Kind, most_bins: int, least_gain: float
) -> Floats:
    """The edges that leave the least variance within the bins, by dynamic programming.

    That is Fisher's (1958) grouping. `effects` is the summary's values × the functions to follow.
    """
    edges, digits = round_edges(summary, kind)
    shares = summary.weights / summary.weights.sum()
    effects = effects - shares @ effects
    cuts = np.r_[0, np.searchsorted(summary.values, edges), len(shares)]
    gains = explained_by_runs(shares, effects, cuts, _LEAST_SHARE)
    variance = shares @ np.sum(effects**2, axis=1)
    gains[:, 1:-1] -= least_gain + variance * (_EDGE_COST + _DIGIT_COST * digits)
    return edges[best_cuts(gains, most_bins) - 1]


def explained_by_runs(shares: Floats, effects: Floats, cuts: Ints, least_share: float) -> Floats:
    """The variance of centred effects that the run from cut i to cut j explains, if it may be."""
    masses = np.r_[0, np.cumsum(shares)][cuts]
    running = np.cumsum(shares[:, None] * effects, axis=0)
    sums = np.vstack([np.zeros(effects.shape[1]), running])[cuts]
    widths, products = masses - masses[:, None], sums @ sums.T
    squares = products.diagonal() + products.diagonal()[:, None] - 2 * products
    gains = np.where(widths >= least_share, squares / np.maximum(widths, least_share), -np.inf)
    gains[-1, -1] = 0  # A run that is not used.
    return gains


def best_cuts(gains: Floats, most_runs: int) -> Ints:
    """The inner cuts, by their places, between the runs that gain most in all."""
    totals, choices = gains[0], []
    for _ in range(min(most_runs, len(gains)) - 1):
        options = totals[:, None] + gains
        choices.append(options.astype(np.float32).argmax(axis=0))  # So that rounding breaks no tie.
        totals = options.max(axis=0)
    chosen = [len(gains) - 1]
    for choice in reversed(choices):
        chosen.append(choice[chosen[-1]])
    return np.setdiff1d(chosen, [0, len(gains) - 1]).astype(int)


def _roundest(low: float, high: float, kind: Kind) -> tuple[float, float]:
    """The roundest value above `low` and up to `high`, and about how many digits it has."""
    for digits, edge in _first_multiples(low, high, kind):
        if low < edge <= high:
            return edge, digits
    return high, 17


def _first_multiples(low: float, high: float, kind: Kind) -> Iterator[tuple[float, float]]:
    """For ever finer units, the first multiple above `low`."""
    if kind == "date":
        for digits, unit in enumerate(("10Y", "Y", "3M", "M", "D", "h", "m", "s")):
            start = np.datetime64(int(np.floor(low)), "s").astype(f"datetime64[{unit}]")
            following = start + np.ones((), f"timedelta64[{unit}]")
            yield digits / 2, float(following.astype("datetime64[s]").astype(np.int64))
    elif kind != "number":
        for digits, seconds in enumerate(_SECONDS):
            yield digits / 2, (low // seconds + 1) * seconds
    yield 0, 0.0
    top = int(np.floor(np.log10(max(abs(low), abs(high)))))
    for digits in range(15):
        for factor, part in ((5, 0.0), (1, 0.5)):
            exponent = top - digits
            count = int(np.floor(low / float(f"{factor}e{exponent}")))
            # Written as a decimal, so that 0.3 is the 0.3 that a person would type.
            yield from (
                (digits + part, float(f"{factor * (count + k)}e{exponent}")) for k in (1, 2)
            )
