"""Screening: the log marginal likelihood that each candidate interaction would add to a fit.

A candidate's gradient g comes from the real residuals, on a coarse grid. Simulated residuals give
the variance v of each entry, with all that the model explains already taken out. Taking the entries
as independent, with the prior θλ, that gain is the best over θ of

    ½·Σ [θλ·g²/(1 + θλ·v) − log(1 + θλ·v)]
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from glasskern.gam.design.hashes import MOST_DRAWS
from glasskern.gam.design.lanes import LANES
from glasskern.gam.design.matrix import WRITTEN_ROWS, Design, DesignColumns, Layout
from glasskern.gam.smoothing.reml import Smoothing
from glasskern.gam.smoothing.simulation import simulate, simulated_errors, simulated_residuals
from glasskern.gam.solver.block import Preconditioner
from glasskern.gam.solver.likelihood import ExpandedBatch, each_chunk, each_row
from glasskern.gam.solver.noise import Noise
from glasskern.gam.terms.basis import INTERCEPT, TermBasis
from glasskern.gam.terms.tensor_product import TensorProducts
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

Places = tuple[int, ...]

# By order. Coarser than a fitted term's, so that many candidates fit in one pass.
_KNOTS = {2: 12, 3: 6}
# A candidate has one variance component, so that its gain is a search over one θ.
_POWER = 1.2
# The totals of θλ·v that are tried: from barely visible to overwhelming.
_STRENGTHS = np.geomspace(0.5, 1e5, 12)
# Six simulations give a variance only roughly, so a quarter is taken from the rows' own noise.
_SIMULATED_SHARE = 0.75
# Nor is it taken for much less than is usual, or the luckiest of many candidates would pass.
_LEAST_USUAL = 0.8
# Further draws are made for so much work, each with a few steps from its truth.
_FREE_WORK, _STEPS = 6e5, 4
# With the variances of a single draw, chance gains this share more than with exact ones.
_ROUGHNESS = 0.4
# Each batch returns so many sums in every lane, so this bounds the memory.
_CELLS_PER_PASS = 150_000
# Rows times candidates. Past it, pairs are first sifted by a few leading modes.
_BUDGET = 3e7
# Even a tall table gets a choice; and however few the rows, each candidate costs a basis.
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 20, 600
# The modes of each column that sift. The work grows with their square.
_LEADING = 4
# Each pair in a pass takes the room of its modes' products, so this bounds the memory.
_PAIRS_PER_PASS = 250_000
# Of those, the gain is worked out for so many: the ones with the largest score statistics.
_MOST_WEIGHED = 20_000


class Gain(NamedTuple):
    """The log marginal likelihood that a candidate would add, and the θ at which it does."""

    gain: float
    variance: float


def screen(
    state: Smoothing, products: TensorProducts, candidates: Ints, least: float, wanted: int
) -> dict[Places, Gain]:
    """For the candidates that are worth a look, the likeliest of which should come first.

    At least so many as are `wanted` get a look, however tall the table.
    """
    affordable = _BUDGET / state.expansion.likelihood.n_rows
    most = int(np.clip(affordable, _FEWEST_CANDIDATES, _MOST_CANDIDATES))
    most = max(most, wanted)
    if len(candidates) > most and candidates.shape[1] == 2:
        candidates = _sifted(state, products, candidates, least, most)
    else:
        candidates = candidates[:most]
    terms = [products.basis(each, _KNOTS[len(each)], [_POWER]) for each in candidates.tolist()]
    if not terms:
        return {}
    simulations, found = list(_simulations(state, len(terms))), dict[Places, Gain]()
    for design in _in_passes(terms):
        passes = [
            partial(_lane_sums, state.design.layout, *each, design.layout) for each in simulations
        ]
        sums = [state.expansion.rows.total(each) / state.dispersion for each in passes]
        found |= _gains(state, design, sums)
    return found


def _sifted(
    state: Smoothing, products: TensorProducts, pairs: Ints, least: float, most: int
) -> Ints:
    """The likeliest pairs of two columns. Those with the period are few, and all get a look."""
    is_period = np.array([each.effect.varies_by_period for each in products.covariates])
    varies_by_period = is_period[pairs[:, 1]]
    plain = pairs[~varies_by_period]
    gains = _leading_gains(state, products, plain) if len(plain) else np.empty(0)
    likely = np.flatnonzero(gains > least / 4)
    likeliest = likely[np.argsort(-gains[likely], kind="stable")[:most]]
    return np.vstack([plain[likeliest], pairs[varies_by_period]])


def chance_gains(state: Smoothing, n_candidates: int, ranks: Ints) -> Floats:
    """About what the k-th best of m useless candidates gains: log(m/k), for these ranks k."""
    gains: Floats = np.log(max(n_candidates, 1) / ranks)
    return gains * (1 + _ROUGHNESS / _n_draws(state, 0))


def _n_draws(state: Smoothing, n_candidates: int) -> int:
    """A small table can afford several."""
    work = state.work + state.expansion.likelihood.n_rows * n_candidates / (2 * _STEPS)
    return min(1 + int(_FREE_WORK / work), MOST_DRAWS)


def _simulations(state: Smoothing, n_candidates: int) -> Iterator[tuple[Floats, Noise]]:
    """The errors and the noise of each draw."""
    current, noise = state.iterate, state.noise
    precondition = Preconditioner(state.last_block, current.scales, state.dispersion)
    for draw in range(_n_draws(state, n_candidates)):
        noise, fits = replace(noise, draw=draw), state.simulated
        if draw or fits is None:
            fits = simulate(current, precondition, noise, state.design.drawn_signs(draw), _STEPS)[1]
        yield state.design.tables(simulated_errors(current, noise, fits)), noise


def _in_passes(terms: Sequence[TermBasis]) -> Iterator[Design]:
    passes = np.cumsum([prod(term.shape) for term in terms]) // _CELLS_PER_PASS
    for first, last in pairwise([0, *np.flatnonzero(np.diff(passes)) + 1, len(terms)]):
        yield Design([INTERCEPT, *terms[first:last]])


def _lane_sums(
    model: Layout, errors: Floats, noise: Noise, candidates: Layout, batch: ExpandedBatch
) -> Floats:
    """The first lane is the real residual, and the last the noise's variance."""
    sums = candidates.zeros((LANES,))
    for chunk, own in each_chunk(batch):
        lanes = simulated_residuals(model, errors, noise, chunk, model.coarse(chunk), own)
        lanes[:, 0], lanes[:, -1] = own.residual, noise.variances(chunk, own)
        candidates.add(chunk, candidates.coarse(chunk), lanes, sums)
    return sums


def _gains(state: Smoothing, design: Design, sums: list[Floats]) -> dict[Places, Gain]:
    """For the design's candidates, from the `_lane_sums` of each draw."""
    gradients = [design.projected(each) for each in sums]
    alone = design.diagonal(sums[0][:, -1].copy()) / state.dispersion
    simulated = np.mean(np.hstack([each[:, 1:-1] for each in gradients]) ** 2, axis=1)
    starts = np.array([block.start for block in design.coefficient_slices])
    counts, priors = np.diff(starts, append=design.size), design.loadings.sum(axis=0)
    found, whole = (np.add.reduceat(priors * each, starts) for each in (simulated, alone + 1e-300))
    if not state.design.has_clusters:
        # The model can only take from independent rows' noise. More is an unfinished simulation.
        excess = np.maximum(found / whole, 1)
        simulated /= np.repeat(excess, counts)
        found /= excess
    rescaled = alone * np.repeat(found / whole, counts)
    variances = _SIMULATED_SHARE * simulated + (1 - _SIMULATED_SHARE) * rescaled
    variances = np.maximum(variances, _LEAST_USUAL * np.median((found / whole)[1:]) * alone)
    if state.expansion.likelihood.n_free > 1:
        gains, best = _joint_gains(state, design, priors, variances, starts)
    else:
        gains, best = _best_gains(priors * gradients[0][:, 0] ** 2, priors * variances, starts)
    each = list(zip(design.terms, design.cell_slices, gains, best, strict=True))[1:]
    return {
        term.places: Gain(float(gain), float(variance))
        for term, span, gain, variance in each
        if not is_nested(term, sums[0][span, -1])
    }


def _joint_gains(
    state: Smoothing, design: Design, priors: Floats, variances: Floats, starts: Ints
) -> tuple[Floats, Floats]:
    """The gain of a term for all predictors; or if more, for one alone, less log K for the choice.

    A predictor has the share of the pooled one's `variances` that its curvature gives it.
    """
    members, n_free = state.expansion.members, state.expansion.likelihood.n_free
    sums = (each.rows.total(partial(_residual_sums, design.layout)) for each in members)
    squares = priors * np.square([design.projected(each) / state.dispersion for each in sums])
    squares /= state.noise_ratios
    gains, best = _best_gains(squares.sum(axis=0) / n_free, priors * variances, starts)
    shares = np.array([each.diagonal[0] for each in members]) / state.expansion.diagonal[0]
    alone = [
        _best_gains(own, share * priors * variances, starts)[0]
        for own, share in zip(squares, shares, strict=True)
    ]
    return np.maximum(n_free * gains, np.max(alone, axis=0) - np.log(len(members))), best


def _residual_sums(layout: Layout, batch: ExpandedBatch) -> Floats:
    return layout.sums((chunk, own.residual) for chunk, own in each_chunk(batch))


def _best_gains(squares: Floats, variances: Floats, starts: Ints) -> tuple[Floats, Floats]:
    """For each candidate, whose λ·g² and λ·v begin at `starts`: the gain, and its θ."""
    units = 1 / (np.add.reduceat(variances, starts) + 1e-100)
    each = np.repeat(units, np.diff(starts, append=len(squares)))
    squares, variances = squares * each, variances * each
    gains = np.array(
        [
            np.add.reduceat(k * squares / (1 + k * variances) - np.log1p(k * variances), starts) / 2
            for k in _STRENGTHS
        ]
    )
    return gains.max(axis=0), units * _STRENGTHS[gains.argmax(axis=0)]


def is_nested(term: TermBasis, masses: Floats) -> bool:
    """Whether one category determines the other, as a postcode does its state."""
    if len(term.margins) > 2 or not all(margin.covariate.has_levels for margin in term.margins):
        return False
    is_reached = masses.reshape(term.shape) > 0
    levels = is_reached[:-2, :-2]  # Without the pooled levels and the missing values.
    # Beside a single level, those are the contrast.
    if all(np.count_nonzero(levels.any(axis=k)) > 1 for k in (0, 1)):
        is_reached = levels
    return bool(min(is_reached.sum(axis=k).max(initial=0) for k in (0, 1)) <= 1)


def _leading_gains(state: Smoothing, products: TensorProducts, pairs: Ints) -> Floats:
    """From the products of a few modes, as if the columns were independent: matrix products.

    The pairs are in rising order. Each pass serves those of some first columns.
    """
    places = np.flatnonzero(np.bincount(pairs.ravel()))
    modes = [products.modes(j, _KNOTS[2]) for j in places.tolist()]
    functions = [
        (each.margin, min(k, each.margin.count - 1)) for each in modes for k in range(_LEADING)
    ]
    factors = np.column_stack([np.arange(len(functions)), np.full((len(functions), 2), -1)])
    columns = DesignColumns.of(functions, factors)
    leading = np.array([np.pad(each.prior(_POWER), (0, _LEADING))[:_LEADING] for each in modes])
    variance = state.last_block.diagonal[0] / state.dispersion
    gains, n_free = np.full(len(pairs), -np.inf), state.expansion.likelihood.n_free
    for some in row_blocks(len(places), max(_PAIRS_PER_PASS // len(places), 1)):
        own = slice(*np.searchsorted(pairs[:, 0], places[[some.start, some.stop - 1]] + [0, 1]))
        first, second = np.searchsorted(places, pairs[own]).T
        rows = slice(some.start * _LEADING, some.stop * _LEADING)
        priors = (leading[first, :, None] * leading[second, None]).reshape(-1, _LEADING**2)
        squares = np.zeros(priors.shape)
        for member in state.expansion.members:
            sums = member.rows.total(partial(_residual_gram, columns, rows)) / state.dispersion
            by_pair = sums.reshape(-1, _LEADING, len(places), _LEADING)
            squares += by_pair[first - some.start, :, second].reshape(priors.shape) ** 2
        squares *= priors / n_free
        best = np.sort(np.argsort(-squares.sum(axis=1))[:_MOST_WEIGHED])
        starts = np.arange(len(best)) * _LEADING**2
        weighed = _best_gains(squares[best].ravel(), priors[best].ravel() * variance, starts)
        gains[own][best] = n_free * weighed[0]
    return gains


def _residual_gram(columns: DesignColumns, some: slice, batch: ExpandedBatch) -> Floats:
    """Σ r·f·g, for `some` functions f and all g."""
    gram = np.zeros((some.stop - some.start, len(columns.factors)))
    for chunk, own in each_row(batch):
        for rows in row_blocks(len(chunk), WRITTEN_ROWS):
            # Single precision is twice as fast, and this only sifts.
            values = columns.at(chunk.positions_at(rows)).astype(np.float32)
            gram += (values[some] * own.residual[rows].astype(np.float32)) @ values.T
    return gram
