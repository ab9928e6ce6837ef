"""Minimising the penalised loss at fixed smoothing, with a proven gap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from glasskern.additive.solver.hessians import Hessian
from glasskern.additive.solver.lbfgs import lbfgs
from glasskern.additive.solver.passes import Likelihood, Visit
from glasskern.additive.solver.posterior import Posterior
from glasskern.additive.terms.priors import Prior
from glasskern.model.certificate import Certificate, certify
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

# The root mean square change in the scores past which a Hessian is computed anew.
_STALE = 0.1
_STALE_SKETCH = 0.25
# So many steps on a sketch mean that columns are tied beyond their probes.
_SLOW = 40


@dataclass(frozen=True)
class Curvature:
    """A Hessian, and the coefficients at which it was computed."""

    hessian: Hessian
    coefficients: Floats

    @property
    def total_weight(self) -> float:
        return float(self.hessian.own[0][0, 0])

    def refreshed(self, likelihood: Likelihood, coefficients: Floats) -> "Curvature":
        """Itself while it is close enough, since its pass is by far the dearest."""
        stale = _STALE_SKETCH if likelihood.is_sketched else _STALE
        moved = self.hessian.square(coefficients - self.coefficients)
        if likelihood.family.is_quadratic or moved <= stale**2 * self.total_weight:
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
    point: Visit

    def posterior(self, exact: bool = False) -> Posterior:
        hessian = self.curvature.hessian
        return Posterior(self.priors, self.thetas, hessian, self.dispersion, exact)

    @cached_property
    def freedoms(self) -> Floats:
        return self.posterior().degrees_of_freedom


@dataclass(frozen=True)
class Iterate:
    """A point as the objective F(z) = Σ w·loss / dispersion + ½‖z‖² sees it."""

    posterior: Posterior
    point: Visit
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

    def moved(current: Iterate, step: Floats) -> Iterate:
        coefficients = current.point.coefficients + current.posterior.coefficients(step)
        return Iterate(current.posterior, likelihood.at(coefficients), current.z + step)

    return lbfgs(start, moved, start.posterior.solve, memory=30)


def solve(
    state: State, tol: float, max_iter: int, progress: Progress
) -> tuple[Iterate, Certificate]:
    """Run to a gap of tol·objective."""
    curvature, posterior = state.curvature, state.posterior()
    current = Iterate(posterior, state.point, posterior.whiten(state.point.coefficients))
    steps = descend(state.likelihood, current)
    for iteration in range(1, max_iter + 1):
        found = next(steps, None)
        current = found or current
        progress(f"solving: gap {current.gap:.1e}")
        if found is None or current.gap <= tol * current.objective:
            break
        fresh = curvature.refreshed(state.likelihood, current.point.coefficients)
        if iteration == _SLOW and state.likelihood.is_sketched:
            state = replace(state, likelihood=state.likelihood.whole_if_possible())
            at = current.point.coefficients
            fresh = Curvature(state.likelihood.hessian(at), at)
        if fresh is not curvature:
            curvature, posterior = fresh, replace(state, curvature=fresh).posterior()
            current = Iterate(posterior, current.point, posterior.whiten(fresh.coefficients))
            steps = descend(state.likelihood, current)
    return current, certify(current.objective, current.gap, tol, iteration)
