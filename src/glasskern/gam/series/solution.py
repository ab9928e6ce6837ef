"""The states' convex problem, once their variances and events are chosen, and its certificate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np

from glasskern.gam.series import kalman
from glasskern.gam.series.cells import Cells, Observations
from glasskern.gam.series.regressors import Regressors
from glasskern.gam.series.states import Series
from glasskern.model.certificate import Certificate, certify
from glasskern.runtime.progress import Progress
from glasskern.runtime.threads import map_in_order
from glasskern.runtime.values import Floats

Result = TypeVar("Result")

# The regressors' Hessian is that of the last round, so each step takes most of what is left.
_MOST_JOINT_STEPS = 40
# If one leaves this share of the gap, the Hessian is computed anew.
_SLOW = 0.1
# A step that is a billion times too long is no step.
_MOST_HALVINGS = 30
# On the link's scale. A Newton step from a tiny mean would overshoot by far more.
LONGEST_STEP = 2.0
_UNSOLVED = Certificate(np.inf, None, False, 0)


class Controls(NamedTuple):
    """`smoothing` divides each variance component. If it `is_robust`, outliers may be many."""

    tol: float
    max_iter: int
    smoothing: Floats
    is_robust: bool
    progress: Progress
    n_jobs: int | None

    def each(self, work: Callable[[int], Result], n_series: int) -> list[Result]:
        return list(map_in_order(work, range(n_series), self.n_jobs))


@dataclass(frozen=True)
class States:
    """The `series` with their variances and events, and each one's dispersion.

    Once solved, the cells have the values `fitted`, which are K·u for their prior covariance K, and
    the working model at the optimum has the `noise`. K holds the events, and any noise of a date's
    own.
    """

    cells: Cells
    series: Sequence[Series]
    dispersions: Floats
    has_date_noise: bool
    is_least_squares: bool
    fitted: Floats
    u: Floats = field(default_factory=lambda: np.empty(0))
    noise: Floats = field(default_factory=lambda: np.empty(0))
    certificate: Certificate = _UNSOLVED

    @property
    def at_rows(self) -> Floats:
        return self.fitted[self.cells.of_rows]

    @property
    def dispersion(self) -> float:
        """That of the typical series."""
        return float(np.median(self.dispersions))

    @property
    def working_means(self) -> Floats:
        """The cells' working responses at the optimum."""
        return self.fitted + self.noise * self.u

    def model(self, k: int) -> kalman.Model:
        """That of a series at the optimum."""
        noise = self.noise[self.cells.spans[k]] + self.own_variances(k)
        return self.series[k].model()._replace(noise=noise)

    def own_variances(self, k: int) -> Floats:
        """Those of the effects that each date of a series has for itself."""
        each = self.series[k]
        return each.events[0] + self.has_date_noise * each.noise


def solved_states(states: States, seen: Observations, controls: Controls) -> States:
    """Minimise Σ w·loss/φ + ½·uᵀKu by Newton's method, with one pass of the smoother for a step.

    For the cells' scores s, and g = u − s, the optimality gap is at most ½·gᵀKg. For least squares
    it is also at most ½·Σ g²/W, which rounding spoils less.
    """
    cells, series, count = states.cells, states.series, len(states.series)
    dispersions = states.dispersions[cells.series_of_rows]
    centres = np.array([each.centre for each in series])[cells.series]
    models = [each.model() for each in series]
    own = np.concatenate(list(map(states.own_variances, range(count))))

    def expansion(fitted: Floats) -> tuple[float, Floats, Floats]:
        loss, scores, curvatures = seen.losses(seen.offset + fitted[cells.of_rows], dispersions)
        return loss, cells.sums(scores), cells.sums(curvatures)

    def solved(y: Floats, noise: Floats) -> Floats:
        def of_series(k: int) -> Floats:
            return kalman.solved(models[k]._replace(noise=noise[cells.spans[k]]), y[cells.spans[k]])

        return np.concatenate(controls.each(of_series, count))

    def times_prior(values: Floats) -> Floats:
        def of_series(k: int) -> Floats:
            found = kalman.states_of(models[k], values[cells.spans[k]])
            return np.asarray(np.einsum("ij,ij->i", found, series[k].rows))

        return np.concatenate(controls.each(of_series, count)) + own * values

    fitted, u, objective = states.fitted, 0 * states.fitted, np.inf
    _, scores, curvatures = expansion(fitted)
    for iteration in range(1, controls.max_iter + 1):
        y = fitted - centres + scores / curvatures
        next_u = solved(y, 1 / curvatures + own)
        next_fitted, last = centres + y - next_u / curvatures, objective
        is_far = not seen.family.is_quadratic and np.abs(next_fitted - fitted).max() > LONGEST_STEP
        if last == np.inf and is_far and iteration < controls.max_iter:
            # No objective is known yet, by which to shorten the step.
            fitted = np.clip(next_fitted, fitted - LONGEST_STEP, fitted + LONGEST_STEP)
            _, scores, curvatures = expansion(fitted)
            continue
        for _ in range(_MOST_HALVINGS):
            loss, scores, curvatures = expansion(next_fitted)
            objective = loss + next_u @ (next_fitted - centres) / 2
            if objective <= last * (1 + 1e-10):
                break
            next_fitted, next_u = (next_fitted + fitted) / 2, (next_u + u) / 2
        fitted, u, g = next_fitted, next_u, next_u - scores
        gap = float(abs(g @ (g / curvatures if seen.family.is_quadratic else times_prior(g)))) / 2
        certificate = certify(objective, gap, controls.tol, iteration, least_scale=1.0)
        controls.progress(f"solving the states: gap {gap:.1e}")
        if certificate.converged or objective >= last:
            break
    return replace(states, fitted=fitted, u=u, noise=1 / curvatures, certificate=certificate)


def solved_together(
    states: States, seen: Observations, regressors: Regressors | None, controls: Controls
) -> States:
    """With the regressors' coefficients at their optimum too. The two parts of the gap add up."""
    if not regressors:
        return solved_states(states, seen, controls)
    cells, inner = states.cells, controls._replace(tol=controls.tol / 2)
    dispersions, best = states.dispersions[cells.series_of_rows], None
    coefficients = regressors.coefficients
    for iteration in range(1, min(controls.max_iter, _MOST_JOINT_STEPS) + 1):
        given = seen.shifted(regressors.matrix @ regressors.coefficients)
        trial = solved_states(states, given, inner)
        objective = trial.certificate.objective + regressors.penalty
        if best and not objective <= best.objective * (1 + 1e-10):
            regressors.coefficients = (regressors.coefficients + coefficients) / 2
            continue
        _, scores, curvatures = given.losses(given.offset + trial.at_rows, dispersions)
        gap = (trial.certificate.gap or 0) + regressors.step(scores)[1]
        is_slow = best and gap > _SLOW * (best.gap or 0)
        best = certify(objective, gap, controls.tol, iteration, least_scale=1.0)
        states, coefficients = replace(trial, certificate=best), regressors.coefficients
        if best.converged:
            break
        if is_slow:
            models = list(map(states.model, range(len(states.series))))
            regressors.renew(
                regressors.gram(cells, models, scores, curvatures, True, controls.n_jobs)
            )
        regressors.coefficients = coefficients + regressors.step(scores)[0]
    regressors.coefficients = coefficients
    return states
