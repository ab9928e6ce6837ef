"""Letting a staged family refine its baseline, once the curves are known."""

from dataclasses import replace
from functools import partial

from glasskern.families.staged import StagedFamily
from glasskern.gam.design.chunks import Chunk
from glasskern.gam.selection.dispersion import DispersionRule
from glasskern.gam.selection.smoothing import Smoothing, choose_smoothing
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats


def with_refined_baseline(state: Smoothing, rule: DispersionRule, progress: Progress) -> Smoothing:
    likelihood, coefficients = state.expansion.likelihood, state.expansion.coefficients.copy()
    if not isinstance(likelihood.family, StagedFamily):
        return state
    sums = likelihood.total(coefficients, partial(_sums, likelihood.family))
    if (family := likelihood.family.refined(sums)) is likelihood.family:
        return state
    coefficients[state.design.blocks[state.design.baseline]] = 0
    expansion = replace(likelihood, family=family).at(coefficients)
    return choose_smoothing(replace(state, expansion=expansion, block=None), rule, progress)


def _sums(family: StagedFamily, chunk: Chunk, linear: Floats) -> Floats:
    return family.refinement_sums(chunk.y, linear, chunk.weights)
