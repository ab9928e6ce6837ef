"""How far a fit can be from its optimum."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Certificate:
    """The outcome of a fit's final convex problem, given the smoothing or features chosen for it.

    Attributes:
        objective: The value of the penalised loss at the fitted model.
        gap: A proven upper bound on `objective` minus the optimum. None if the problem is not
            convex.
        converged: Whether the gap is within `tol`, relative to the objective.
        iterations: The steps that the solver took on that problem.
    """

    objective: float
    gap: float | None
    converged: bool
    iterations: int


def certify(objective: float, gap: float, tol: float, iterations: int) -> Certificate:
    """Converged means gap ≤ tol·|objective|."""
    return Certificate(float(objective), float(gap), bool(gap <= tol * abs(objective)), iterations)
