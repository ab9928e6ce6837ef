"""Preconditioned L-BFGS, for objectives that may be infinite and must be solved to rounding."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

import numpy as np
from scipy.linalg.lapack import dtrtrs

from glasskern.runtime.values import Floats

# Each trial at least halves the step, so after so many it is lost in rounding.
_MOST_TRIALS = 40


class Evaluated(Protocol):
    @property
    def z(self) -> Floats: ...

    @property
    def objective(self) -> float: ...

    @property
    def gradient(self) -> Floats: ...


Trial = TypeVar("Trial", bound=Evaluated)


def lbfgs(
    start: Trial,
    moved: Callable[[Trial, Floats], Trial],
    precondition: Callable[[Floats], Floats],
    *,
    memory: int,
    rescale: bool = False,
) -> Iterator[Trial]:
    """Yield the point after each step, until no step helps.

    `moved(point, step)` evaluates at point.z + step. `precondition` applies an approximate
    inverse Hessian; with `rescale`, one that is known only up to a factor.
    """
    current, factor = start, 1.0
    steps, changes = np.zeros((2, memory, len(start.z)))
    stored = 0
    while True:
        # The compact form of the two-loop recursion, with the newest pair last.
        S, Y = steps[memory - stored :], changes[memory - stored :]
        products = S @ Y.T
        shares = _solved(products, S @ current.gradient, False)
        direction = factor * precondition(shares @ Y - current.gradient)
        direction -= _solved(products, products.diagonal() * shares + Y @ direction, True) @ S
        found = _line_search(current, direction, moved)
        if found is None:
            return
        step, change = found.z - current.z, found.gradient - current.gradient
        if (product := float(step @ change)) > 0:
            steps[:-1], changes[:-1] = steps[1:], changes[1:]
            steps[-1], changes[-1], stored = step, change, min(stored + 1, memory)
            if rescale:
                factor = product / float(change @ precondition(change))
        current = found
        yield current


def _solved(matrix: Floats, vector: Floats, transposed: bool) -> Floats:
    """Solve with the matrix's upper triangle."""
    return dtrtrs(matrix, vector, trans=int(transposed))[0] if len(vector) else vector


def _line_search(
    current: Trial, direction: Floats, moved: Callable[[Trial, Floats], Trial]
) -> Trial | None:
    """Backtrack to a point that meets Armijo's rule. Return None if there is none."""
    slope, length = float(current.gradient @ direction), 1.0
    if not slope < 0:
        return None
    for _ in range(_MOST_TRIALS):
        with np.errstate(all="ignore"):  # A step out of the domain is shortened.
            trial = moved(current, length * direction)
            rise, new_slope = trial.objective - current.objective, float(trial.gradient @ direction)
        if not np.isfinite(rise + new_slope):
            length *= 0.2
            continue
        # Near the optimum the objective changes by less than its rounding, but slopes still tell.
        if abs(rise) > 1e-10 * abs(current.objective):
            if rise <= 1e-4 * length * slope:
                return trial
        elif new_slope <= -0.9 * slope:
            return trial if new_slope > slope * (1 - 1e-3) else None
        length *= max(0.1, slope / (slope - new_slope)) if new_slope > -slope else 0.5
    return None
