"""Parameters that sit in the loss itself: the negative binomial's a, or a baseline hazard.

As for mgcv's extended families, their estimate alternates with that of the smoothing.
"""

from dataclasses import replace
from functools import partial

from glasskern.families.base import Family
from glasskern.gam.design.matrix import Layout
from glasskern.gam.smoothing.dispersion import DispersionRule
from glasskern.gam.smoothing.reml import Smoothing, choose_smoothing
from glasskern.gam.solver.likelihood import ExpandedBatch, Expansion, linear_predictor
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

# Each round chooses the smoothing anew. This ends a search that does not settle.
_MOST_ROUNDS = 5


def with_reestimated_family(
    state: Smoothing, rule: DispersionRule, progress: Progress
) -> Smoothing:
    for _ in range(_MOST_ROUNDS):
        likelihood, family = state.expansion.likelihood, reestimated_family(state.expansion)
        if family is likelihood.family:
            break
        expansion = likelihood.with_family(family, state.expansion.coefficients)
        state = replace(state, expansion=expansion, block=None).with_inflations(expansion.diagonal)
        state = choose_smoothing(state, rule, progress)
    return state


def reestimated_family(expansion: Expansion) -> Family:
    """The one that this fit calls for, which is its own if that is close enough."""
    likelihood, family = expansion.likelihood, expansion.likelihood.family
    if not family.needs_estimate:
        return family
    cells = likelihood.tables(expansion.coefficients)
    work = partial(_sums, family, likelihood.design.layout, cells)
    return family.reestimated(expansion.rows.total(work))


def _sums(family: Family, layout: Layout, cells: Floats, batch: ExpandedBatch) -> Floats:
    chunks, expansion = batch
    found = []
    for k, chunk in enumerate(chunks):
        inflation = expansion.inflations[k] if expansion.inflations else 1.0
        linear = linear_predictor(layout, cells, chunk, layout.coarse(chunk))
        found.append(family.estimation_sums(chunk.y, linear, chunk.loss_weights, inflation))
    return sum(found[1:], found[0])
