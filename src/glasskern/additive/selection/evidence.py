"""Choosing the smoothing: the θ under which the data are likeliest."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from glasskern.additive.selection.dispersion import DispersionRule
from glasskern.additive.solver.newton import Curvature, Iterate, State, descend
from glasskern.additive.solver.passes import Likelihood
from glasskern.additive.terms.priors import INTERCEPT_PRIOR, Prior
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

_MAX_STEPS = 30
_SKETCH_STEPS = 20
_SMALL_GAIN = 0.05
_SMALL_GAIN_PER_ROW = 1e-5
# Separated classes would push θ up for ever, and pure noise down.
_THETA_RANGE = (1e-10, 100.0)


def first_state(likelihood: Likelihood, priors: Sequence[Prior], rule: DispersionRule) -> State:
    """Start from the intercept alone: from a score of zero, a rare class is smoothed away."""
    # The intercept stays all but free, yet a wider prior would only loosen the gap.
    intercept = np.clip([100 / likelihood.n_rows], 1e-4, 1)
    thetas = [intercept, *(np.full(len(prior.kinds), 0.1 / len(priors)) for prior in priors)]
    zero = np.zeros(likelihood.design.size)
    point, curvature = likelihood.at(zero), Curvature(likelihood.hessian(zero), zero)
    dispersion = rule.first(likelihood, point)
    return State(likelihood, [INTERCEPT_PRIOR, *priors], thetas, dispersion, curvature, point)


def choose_smoothing(state: State, rule: DispersionRule, progress: Progress) -> State:
    """Alternate Newton steps on the coefficients with steps on log θ and the dispersion."""
    for step in range(1, _MAX_STEPS + 1):
        progress(f"smoothing: step {step}")
        current = _newton_steps(
            state, _SKETCH_STEPS if state.likelihood.is_sketched and step > 2 else 1
        )
        thetas, gain = _updated_thetas(state, current)
        freedom = current.posterior.degrees_of_freedom.sum()
        dispersion = rule.updated(state.likelihood, current.point, state.dispersion, freedom)
        curvature = state.curvature.refreshed(state.likelihood, current.point.coefficients)
        is_settled = (
            gain < max(_SMALL_GAIN, _SMALL_GAIN_PER_ROW * state.likelihood.n_rows)
            and abs(np.log(dispersion / state.dispersion)) < 0.01
            and curvature is state.curvature
        )
        state = State(state.likelihood, state.priors, thetas, dispersion, curvature, current.point)
        if is_settled:
            break
    return state


def smoothed(state: State, factor: float) -> State:
    """Divide every θ but the intercept's by the factor."""
    return replace(state, thetas=[state.thetas[0], *(theta / factor for theta in state.thetas[1:])])


def evidence_step(fit: Floats, freedom: Floats, offset: Floats | float = 0) -> tuple[Floats, float]:
    """The step in ρ = log θ, and about twice the log evidence that it gains.

    With fit = θ·aᵀKa, freedom = θ·tr(PK), and offset = ρ − ρ̄ the distance from the mean of the
    parts of the same kind, the step is

        clip([½(fit − freedom) − ¼·clip(offset, −1, 1)] / [½·max(fit, freedom) + ¼], −2, 2)

    The pull towards ρ̄ shares strength between columns. It is bounded, or one wiggly column
    would make columns of noise wiggle too.
    """
    slope = (fit - freedom) / 2 - np.clip(offset, -1, 1) / 4
    step = np.clip(slope / (np.maximum(fit, freedom) / 2 + 0.25), -2, 2)
    return step, float(np.sum(slope * step))


def _newton_steps(state: State, most: int) -> Iterate:
    """One step, or more while they still gain: a sketch steers poorly among near copies."""
    posterior = state.posterior()
    current = Iterate(posterior, state.point, posterior.whiten(state.point.coefficients))
    for found in islice(descend(state.likelihood, current), most):
        current, gain = found, current.objective - found.objective
        if gain < _SMALL_GAIN_PER_ROW * state.likelihood.n_rows:
            break
    return current


def _updated_thetas(state: State, current: Iterate) -> tuple[list[Floats], float]:
    fit, freedom = _part_statistics(state.priors, current)
    theta = np.concatenate(state.thetas)
    rho = np.log(theta)
    kinds = np.array([kind for prior in state.priors for kind in prior.kinds])
    _, kind = np.unique(kinds, return_inverse=True)
    offset = rho - (np.bincount(kind, rho) / np.bincount(kind))[kind]
    free = np.arange(len(theta)) > 0  # The intercept's prior is fixed.
    free &= ~((theta >= _THETA_RANGE[1]) & (fit > freedom))
    fit, freedom = theta * fit, theta * freedom
    # Jagged curves are hard to read, so a white part is charged up to one more degree of freedom.
    freedom += (kinds == "white") * freedom / (1 + freedom)
    step, gain = evidence_step(fit[free], freedom[free], offset[free])
    theta[free] = np.clip(theta[free] * np.exp(step), *_THETA_RANGE)
    return np.split(theta, np.cumsum([len(prior.kinds) for prior in state.priors])[:-1]), gain


def _part_statistics(priors: Sequence[Prior], current: Iterate) -> tuple[Floats, Floats]:
    """aᵀKa and tr(PK) for each part K, with a = Σ⁻¹·coefficients and P = (I + HΣ)⁻¹H."""
    posterior, fits, freedoms = current.posterior, [], []
    for j, prior in enumerate(priors):
        dual = prior.basis.T @ posterior.terms[j].dual
        a = dual @ current.z[posterior.spans[j]]
        fits.append(prior.parts @ a @ a)
        freedoms.append(np.tensordot(prior.parts, dual @ posterior.resolved[j] @ dual.T))
    return np.concatenate(fits), np.concatenate(freedoms)
