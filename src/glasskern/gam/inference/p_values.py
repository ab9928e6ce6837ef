"""For each term, the p-value of the hypothesis that it is 0, given the other terms.

It is a score test of a variance component (Lin, 1997). Which of the term's functions are tested,
and how they are weighted, does not depend on its fitted smoothing, which has already adapted to the
noise.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from glasskern.gam.inference.clusters import count_units, room_beside_groups
from glasskern.gam.inference.level_tests import level_p_value, slope_p_value
from glasskern.gam.inference.score_tests import Score, Scores, weighted_chi2_tail
from glasskern.gam.solver.block import strongest
from glasskern.gam.solver.newton import Iterate
from glasskern.gam.terms.basis import TermBasis
from glasskern.gam.terms.random_effect import RandomSlope
from glasskern.gam.units import Units
from glasskern.model.predictors import Predictor
from glasskern.runtime.values import Floats, Ints, replace

# The coefficients that a block holds besides the tested ones, and the most of those. The cost grows
# with the square of both, so a wider table takes several blocks.
_OTHERS, _MOST_TESTED = 300, 600
# The functions tested along a number: as many as share this budget, within this range.
_BUDGET, _FUNCTIONS = 200, (2, 8)
# A function that lives on so many rows or events has half its weight. Its score is not normal.
_FEW_EVENTS = 5
# A tested coefficient has at least this strength, or its variance would be lost in rounding.
_LEAST_STRENGTH = 1e-4
# A shrunk term leaves some of its effect to columns that resemble it. So each term's first function
# is set all but free, as far as a share of the events allows.
_FREED_SHARE, _MOST_FREED = 0.2, 0.99
# A score with less variance is rounding: other terms can stand in for its function.
_NO_VARIANCE = 1e-10
# Residuals 1e10 times their modelled size are rounding errors, from a far value on a line.
_LOST_TO_ROUNDING = 1e20


class _Tested(NamedTuple):
    """Some coefficients of the design, the likeliest first, and their weights in the statistic."""

    places: Ints
    weights: Floats


def with_p_values(
    predictors: Sequence[Predictor],
    solutions: Sequence[Iterate],
    edfs: Floats,
    named: Collection[Sequence[int]],
    units: Units,
) -> list[Predictor]:
    """Only `named` interactions get one: the others are in the model because they looked real.

    Several solutions are those of each class against the rest. Every class's term then gets the
    least of their p-values, times their number.
    """
    asked = {frozenset(places) for places in named}
    wanted = [
        k
        for k, term in enumerate(solutions[0].design.terms)
        if (len(term.margins) == 1 and not term.varies_by_period) or frozenset(term.places) in asked
        if not term.is_shaped
    ]
    found = [_p_values(each, edfs, wanted, units) for each in solutions]
    least = {k: float(np.min([each[k] for each in found])) for k in wanted}
    joint = {k: min(len(found) * p, 1.0) for k, p in least.items() if not np.isnan(p)}

    def marked(predictor: Predictor) -> Predictor:
        terms = [
            replace(term, profile=term.profile and replace(term.profile, p_value=joint.get(k)))
            for k, term in enumerate(predictor.terms, 1)
        ]
        return replace(predictor, terms=tuple(terms))

    return list(map(marked, predictors))


def _p_values(best: Iterate, edfs: Floats, wanted: list[int], units: Units) -> dict[int, float]:
    """For one predictor, by the places in the design of the `wanted` terms."""
    expansion, design = best.expansion, best.design
    n_events = units.n_events
    if not units.family.has_dispersion:
        n_events = min(n_events, 2 * expansion.diagonal[0] / best.dispersion)
    strengths = best.strengths(expansion.diagonal)
    room = float(_OTHERS + _MOST_TESTED)
    if design.groupings:
        strengths[design.is_random] = 0
        room = min(room, room_beside_groups(design))
        n_events = min(n_events, count_units(design, design.groupings[-1]))

    found, tested = {}, {}
    n_functions = int(np.clip(_BUDGET // max(len(wanted), 1), *_FUNCTIONS))
    for k in wanted:
        term = design.terms[k]
        if isinstance(term, RandomSlope):
            found[k] = slope_p_value(best, term, edfs.sum())
        elif term.margins[0].functions is None:
            found[k] = level_p_value(best, k, edfs)
        elif not term.loadings.size:  # A constant column.
            found[k] = 1.0
        else:
            own, weights = _leading(term, n_functions, n_events)
            tested[k] = _Tested(design.coefficient_slices[k].start + own, weights)

    least = np.zeros(design.size)
    freed = min(_FREED_SHARE * n_events / max(len(tested), 1), _MOST_FREED)
    for each in tested.values():
        least[each.places] = _LEAST_STRENGTH
        least[each.places[0]] += freed / (1 - freed)
    for some in _in_turns(tested, min(_MOST_TESTED, room / 2)):
        required = np.zeros(design.size, bool)
        required[np.concatenate([each.places for each in some.values()])] = True
        chosen = strongest(strengths, int(min(_OTHERS, room / 2)), required)
        scores = Scores(best, chosen, least[chosen], edfs.sum())
        found |= {k: _tail(scores.of(each.places), each.weights) for k, each in some.items()}
    return found


def _leading(term: TermBasis, n_functions: int, n_events: float) -> tuple[Ints, Floats]:
    """The term's tested coefficients and their weights, which are less for a rare function."""
    own, weights = term.tested(n_functions)
    if len(term.margins) > 1:
        return own, weights
    (margin,) = term.margins
    shares = margin.covariate.weights / margin.covariate.weights.sum()
    squares = margin.fine_functions**2
    events = n_events * (shares @ squares) ** 2 / (shares @ squares**2)
    return own, weights * events[own] / (events[own] + _FEW_EVENTS)


def _in_turns(tested: dict[int, _Tested], most: float) -> Iterator[dict[int, _Tested]]:
    """So many terms at a time as have about `most` coefficients."""
    turns = np.cumsum([len(each.places) for each in tested.values()]) // (most + 1)
    for turn in np.unique(turns):
        yield {k: tested[k] for k, own in zip(tested, turns, strict=True) if own == turn}


def _tail(score: Score, weights: Floats) -> float:
    """That of Σ weight·u²/V, by the model's variance or the residuals', whichever is larger."""
    variances = score.variance.diagonal()
    if score.sandwich.diagonal().max() > _LOST_TO_ROUNDING * max(variances.max(), 1.0):
        return np.nan
    factors = np.sqrt(weights * (variances > _NO_VARIANCE) / np.maximum(variances, _NO_VARIANCE))
    statistic = float(np.sum((factors * score.values) ** 2))
    spare = float(weights.sum() / (weights @ (1 / score.spare)))
    return max(
        weighted_chi2_tail(statistic, np.linalg.eigvalsh(np.outer(factors, factors) * each), spare)
        for each in (score.variance, score.sandwich)
    )
