"""Minimising the penalised loss at fixed smoothing, with a proven gap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glasskern.additive.passes import Likelihood, Point
from glasskern.additive.posterior import Posterior
from glasskern.additive.priors import Prior
from glasskern.core.certificate import Certificate, certify
from glasskern.core.progress import Progress
from glasskern.runtime.values import Floats

# The root mean square change in the scores past which a Hessian is computed anew.
_STALE = 0.1
_MEMORY = 30


@dataclass(frozen=True)
class Curvature:
    """A Hessian, and the coefficients at which it was computed."""

    hessian: Floats
    coefficients: Floats

    def refreshed(self, likelihood: Likelihood, coefficients: Floats) -> "Curvature":
        """Itself while it is close enough, since its pass is by far the dearest."""
        moved = coefficients - self.coefficients
        if likelihood.loss.is_quadratic or (
            moved @ self.hessian @ moved <= _STALE**2 * self.hessian[0, 0]
        ):
            return self
        return Curvature(likelihood.hessian(coefficients), coefficients)


@dataclass(frozen=True)
class State:
    """Where a fit stands: the problem, its smoothing, and the current coefficients."""

    likelihood: Likelihood
    priors: Sequence[Prior]
    thetas: Sequence[Floats]
    dispersion: float
    curvature: Curvature
    point: Point

    def posterior(self) -> Posterior:
        blocks, hessian = self.likelihood.design.blocks, self.curvature.hessian
        return Posterior(self.priors, self.thetas, blocks, hessian, self.dispersion)


@dataclass(frozen=True)
class Iterate:
    """A point as the objective F(z) = Σ w·loss / dispersion + ½‖z‖² sees it."""

    posterior: Posterior
    point: Point
    z: Floats

    @cached_property
    def objective(self) -> float:
        return float(self.point.loss / self.posterior.dispersion + self.z @ self.z / 2)

    @cached_property
    def gradient(self) -> Floats:
        return self.z - self.posterior.whitened_pull(self.point.pull) / self.posterior.dispersion

    @property
    def gap(self) -> float:
        """F − min F ≤ ½‖∇F‖², as F − ½‖z‖² is convex; and F − min F ≤ F, as no loss is negative."""
        return min(float(self.gradient @ self.gradient / 2), self.objective)


def descend(likelihood: Likelihood, start: Iterate) -> Iterator[Iterate]:
    """Newton steps on a stale Hessian, corrected by L-BFGS. Ends when no step lowers F."""
    current = start
    history: list[tuple[Floats, Floats]] = []
    while found := _line_search(likelihood, current, _direction(current, history)):
        step, change = found.z - current.z, found.gradient - current.gradient
        if step @ change > 0:
            history = [*history[-_MEMORY:], (step, change)]
        current = found
        yield current


def solve(
    state: State, tol: float, max_iter: int, progress: Progress
) -> tuple[Iterate, Certificate]:
    """Run to a gap of tol·objective."""
    curvature, posterior = state.curvature, state.posterior()
    current = Iterate(posterior, state.point, posterior.whiten(state.point.coefficients))
    steps = descend(state.likelihood, current)
    for iteration in range(1, max_iter + 1):  # noqa: B007
        found = next(steps, None)
        current = found or current
        progress(f"solving: gap {current.gap:.1e}")
        if found is None or current.gap <= tol * current.objective:
            break
        fresh = curvature.refreshed(state.likelihood, current.point.coefficients)
        if fresh is not curvature:
            curvature, posterior = fresh, replace(state, curvature=fresh).posterior()
            current = Iterate(posterior, current.point, posterior.whiten(fresh.coefficients))
            steps = descend(state.likelihood, current)
    return current, certify(current.objective, current.gap, tol, iteration)


def _direction(current: Iterate, history: list[tuple[Floats, Floats]]) -> Floats:
    direction, shares = -current.gradient, []
    for step, change in reversed(history):
        shares.append(step @ direction / (step @ change))
        direction = direction - shares[-1] * change
    direction = current.posterior.solve(direction)
    for (step, change), share in zip(history, reversed(shares), strict=True):
        direction = direction + (share - change @ direction / (step @ change)) * step
    return direction


def _line_search(likelihood: Likelihood, current: Iterate, direction: Floats) -> Iterate | None:
    slope = float(current.gradient @ direction)
    if not slope < 0:
        return None
    move, length = current.posterior.coefficients(direction), 1.0
    for _ in range(30):
        with np.errstate(over="ignore", invalid="ignore"):  # A step that overflows is shortened.
            point = likelihood.at(current.point.coefficients + length * move)
            trial = Iterate(current.posterior, point, current.z + length * direction)
            rise, new_slope = trial.objective - current.objective, float(trial.gradient @ direction)
        # Near the optimum F changes by less than its rounding, but its slope still tells.
        is_level = abs(rise) <= 1e-10 * current.objective
        if abs(new_slope) <= -0.9 * slope if is_level else rise <= 1e-4 * length * slope:
            return trial
        if is_level and new_slope < 0:
            return trial if trial.gap < current.gap else None
        length *= max(0.1, slope / (slope - new_slope)) if new_slope > -slope / 2 else 0.5
    return None
