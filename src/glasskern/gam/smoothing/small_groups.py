"""The variance of random effects under the logit link, where a group's rows say little of it.

The Fellner–Schall update takes each group's likelihood as quadratic about its mode. With a few
binary rows that is far off, and the variance comes out a quarter too small or more. So the last
word is with a quadratic that fits on average over the group's posterior, which is the Gaussian
variational approximation of Ormerod and Wand (2012). It is for the finest grouping.
"""

from typing import Any

import numpy as np

from glasskern.gam.design.matrix import Grouping
from glasskern.gam.smoothing.dispersion import DispersionRule
from glasskern.gam.smoothing.reml import VARIANCE_RANGE, Smoothing, with_variances
from glasskern.gam.solver.newton import Iterate
from glasskern.gam.solver.noise import Noise
from glasskern.runtime.values import Floats, Ints

# The quadratics are fitted so many times, each with a few passes. Between them come so many
# updates of θ, on up to so many groups.
_ROUNDS, _STEPS, _MOST_GROUPS = 6, 30, 5000
# If the groups' posterior variances are below this on average, the quadratic at the mode will do.
_NARROW = 0.03


def with_small_groups(state: Smoothing, rule: DispersionRule) -> Smoothing:
    likelihood = state.expansion.likelihood
    if not state.design.groupings or likelihood.family.link != "logit" or likelihood.n_free > 1:
        return state
    components, shares = state.design.shares_of(state.design.groupings[0])
    if not (found := _integrated(state.iterate, shares, state.variances[components], _ROUNDS)):
        return state
    variances = state.variances.copy()
    variances[components] = found[1]
    return with_variances(state, variances, rule)


def mean_effects(best: Iterate) -> Floats:
    """For each function of the finest grouping, the mean of the groups' true effects.

    Their modes have the mean 0. But where events are rare, a group's posterior leans far down.
    """
    grouping, likelihood = best.design.groupings[0], best.expansion.likelihood
    priors = best.scales[grouping.coefficients[: grouping.n_groups]].max(axis=0, initial=0) ** 2
    # Under a link that is not canonical, the balanced intercept has made up for that.
    if likelihood.family.is_quadratic or not likelihood.family.is_canonical:
        return 0 * priors
    found = _integrated(best, np.eye(len(priors)), priors, 2)
    return found[0] if found else 0 * priors


def _integrated(
    at: Iterate, shares: Floats, variances: Floats, rounds: int
) -> tuple[Floats, Floats] | None:
    """The groups' mean effect and θ. None if the quadratics at the modes will do."""
    grouping, coefficients = at.design.groupings[0], at.expansion.coefficients
    hessians = _derivatives(at, grouping, coefficients)[1]
    if len(nodes := np.flatnonzero(hessians[: grouping.n_groups, 0, 0])) < 3:
        return None
    means = coefficients[grouping.coefficients[nodes]]
    covariances: Any = np.linalg.inv(hessians[nodes] + np.diag(1 / (variances @ shares)))
    if np.einsum("gaa", covariances).mean() < _NARROW:
        return None
    some = slice(None, None, -(-len(nodes) // _MOST_GROUPS))
    for _ in range(rounds):
        scores, hessians = _averaged(at, grouping, nodes, means, covariances)
        for _ in range(_STEPS):
            centre, variances = _step(scores[some], hessians[some], shares, variances)
        covariances = np.linalg.inv(hessians + np.diag(1 / (variances @ shares)))
        means = centre + np.einsum("gab,gb->ga", covariances, scores - hessians @ centre)
    return centre, variances


def _derivatives(at: Iterate, grouping: Grouping, coefficients: Floats) -> tuple[Floats, Floats]:
    """Each node's score and Hessian at these coefficients."""
    likelihood = at.expansion.likelihood
    noise = Noise(likelihood.family, False, at.dispersion)
    residuals, *_, hessians = noise.group_moments(grouping, likelihood.at(coefficients))
    return residuals[:, 0] / at.dispersion, hessians / at.dispersion


def _averaged(
    at: Iterate, grouping: Grouping, nodes: Ints, means: Floats, covariances: Floats
) -> tuple[Floats, Floats]:
    """The quadratics' scores at 0 and their Hessians, by the unscented transform.

    Its points are the mean, and those √3 deviations from it along each axis; or further, if the
    mean's weight would else be negative.
    """
    size, coefficients = means.shape[1], at.expansion.coefficients.copy()
    square = max(size, 3)
    steps = np.sqrt(square) * np.moveaxis(np.linalg.cholesky(covariances), -1, 0)
    weights = [1 - size / square, *[1 / (2 * square)] * (2 * size)]
    scores, hessians = np.zeros(means.shape), np.zeros(covariances.shape)
    for weight, step in zip(weights, [0, *steps, *-steps], strict=True):
        coefficients[grouping.coefficients[nodes]] = means + step
        score, hessian = _derivatives(at, grouping, coefficients)
        scores += weight * score[nodes]
        hessians += weight * hessian[nodes]
    return scores + np.einsum("gab,gb->ga", hessians, means), hessians


def _step(
    scores: Floats, hessians: Floats, shares: Floats, variances: Floats
) -> tuple[Floats, Floats]:
    """The groups' mean effect, and the Fellner–Schall update of θ with that mean integrated out."""
    priors = variances @ shares
    shrinking = np.linalg.inv(np.eye(len(priors)) + hessians * priors)
    information, scores = shrinking @ hessians, np.einsum("gab,gb->ga", shrinking, scores)
    of_centre = np.linalg.pinv(information.sum(axis=0))
    centre = of_centre @ scores.sum(axis=0)
    fits = np.sum((scores - information @ centre) ** 2, axis=0)
    expected = np.einsum("gaa->a", information - information @ of_centre @ information)
    ratios = (shares @ fits + 1e-100) / (shares @ expected + 1e-100)
    return centre, np.clip(variances * ratios, *VARIANCE_RANGE)
