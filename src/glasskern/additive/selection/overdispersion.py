"""A parameter of the noise that sits in the loss itself, such as the negative binomial's a."""

from dataclasses import replace
from functools import partial

from glasskern.additive.selection.dispersion import DispersionRule, spare_share
from glasskern.additive.selection.smoothing import Smoothing, choose_smoothing
from glasskern.additive.terms.passes.chunks import Chunk
from glasskern.families.base import Family
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

# Each round chooses the smoothing anew. This ends a search that does not settle.
_MOST_ROUNDS = 5


def choose_overdispersion(state: Smoothing, rule: DispersionRule, progress: Progress) -> Smoothing:
    """Alternate with the smoothing, until the family is content."""
    for _ in range(_MOST_ROUNDS):
        likelihood, coefficients = state.expansion.likelihood, state.expansion.coefficients
        sums = likelihood.total(coefficients, partial(_sums, likelihood.family))
        spare = spare_share(rule.units.n_rows, state.freedoms.sum())
        family = likelihood.family.with_overdispersion(sums, spare)
        if family is likelihood.family:
            break
        expansion = replace(likelihood, family=family).at(coefficients)
        state = choose_smoothing(replace(state, expansion=expansion, block=None), rule, progress)
    return state


def _sums(family: Family, chunk: Chunk, linear: Floats) -> Floats:
    return family.overdispersion_sums(chunk.y, linear, chunk.loss_weights)
