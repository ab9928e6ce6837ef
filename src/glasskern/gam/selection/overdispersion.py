"""A parameter of the noise that sits in the loss itself, such as the negative binomial's a."""

from dataclasses import replace
from functools import partial

from glasskern.families.base import Family
from glasskern.gam.design.matrix import Layout
from glasskern.gam.selection.dispersion import DispersionRule
from glasskern.gam.selection.smoothing import Smoothing, choose_smoothing
from glasskern.gam.solver.likelihood import (
    ExpandedBatch,
    Expansion,
    each_row,
    linear_predictor,
)
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

# Each round chooses the smoothing anew. This ends a search that does not settle.
_MOST_ROUNDS = 5


def choose_overdispersion(state: Smoothing, rule: DispersionRule, progress: Progress) -> Smoothing:
    """Alternate with the smoothing, until the family is content."""
    for _ in range(_MOST_ROUNDS):
        likelihood, coefficients = state.expansion.likelihood, state.expansion.coefficients
        family = family_called_for(state.expansion)
        if family is likelihood.family:
            break
        expansion = replace(likelihood, family=family).at(coefficients)
        state = replace(state, expansion=expansion, block=None).with_inflations(expansion.diagonal)
        state = choose_smoothing(state, rule, progress)
    return state


def family_called_for(expansion: Expansion) -> Family:
    likelihood = expansion.likelihood
    cells = likelihood.tables(expansion.coefficients)
    sums = expansion.rows.total(partial(_sums, likelihood.family, likelihood.design.layout, cells))
    return likelihood.family.with_overdispersion(sums)


def _sums(family: Family, layout: Layout, cells: Floats, batch: ExpandedBatch) -> Floats:
    found = []
    for chunk, own in each_row(batch):
        linear = linear_predictor(layout, cells, chunk, layout.coarse(chunk))
        found.append(family.overdispersion_sums(chunk.y, linear, chunk.loss_weights, own.inflation))
    return sum(found[1:], found[0])
