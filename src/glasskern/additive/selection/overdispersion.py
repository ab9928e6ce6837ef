"""A parameter of the noise that sits in the loss itself, such as the negative binomial's a."""

from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.additive.selection.dispersion import DispersionRule, spare_share
from glasskern.additive.selection.evidence import choose_smoothing
from glasskern.additive.solver.newton import Curvature, State
from glasskern.additive.terms.design import Chunk, Design
from glasskern.families.base import Family
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats


def choose_overdispersion(state: State, rule: DispersionRule, progress: Progress) -> State:
    """Alternate with the smoothing, until the family is content."""
    for _ in range(5):
        likelihood, coefficients = state.likelihood, state.point.coefficients
        at = likelihood.design, likelihood.family, likelihood.based(coefficients)
        spare = spare_share(rule.units.n_rows, state.freedoms.sum())
        family = likelihood.family.with_overdispersion(
            likelihood.rows.total(partial(_sums, *at)), spare
        )
        if family is likelihood.family:
            break
        likelihood = replace(likelihood, family=family)
        curvature = Curvature(likelihood.hessian(coefficients), coefficients)
        state = replace(
            state, likelihood=likelihood, curvature=curvature, point=likelihood.at(coefficients)
        )
        state = choose_smoothing(state, rule, progress)
    return state


def _sums(design: Design, family: Family, coefficients: Floats, chunks: list[Chunk]) -> Floats:
    each = zip(chunks, design.each_score(chunks, coefficients), strict=True)
    return np.sum(
        [family.overdispersion_sums(c.y, linear, c.weights) for c, linear in each], axis=0
    )
