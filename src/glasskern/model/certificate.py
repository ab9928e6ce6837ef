"""How far a fit can be from its optimum."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Certificate:
    """The outcome of a fit's final convex problem, given the smoothing or features chosen for it.

    Attributes:
        objective: The value of the penalised loss at the fitted model.
        gap: The duality gap, a proven upper bound on `objective` minus the optimum. None if the
            problem is not convex.
        converged: Whether the gap is within `tol`, relative to the objective.
        iterations: The steps that the solver took on that problem.
    """

    objective: float
    gap: float | None
    converged: bool
    iterations: int


def shortfall(certificate: Certificate, fitter: str, max_iter: int) -> str:
    """The warning for a fit that did not converge."""
    gap = "" if certificate.gap is None else f", at most {certificate.gap:.3g} from the optimum"
    advice = "max_iter or tol" if certificate.iterations >= max_iter else "tol"
    return (
        f"{fitter} stopped short after {certificate.iterations} steps, with an objective of "
        f"{certificate.objective:.6g}{gap}. Raise {advice}."
    )


def certify(
    objective: float, gap: float, tol: float, iterations: int, least_scale: float = 0.0
) -> Certificate:
    """Converged means gap ≤ tol·max(|objective|, least_scale).

    An objective that can pass through zero, such as a log-likelihood, needs that least scale.
    """
    converged = bool(gap <= tol * max(abs(objective), least_scale) < math.inf)
    return Certificate(float(objective), float(gap), converged, iterations)


def combined(parts: Sequence[Certificate]) -> Certificate:
    """The certificate of the sum of several convex problems."""
    return Certificate(
        sum(part.objective for part in parts),
        sum(part.gap or 0.0 for part in parts),
        all(part.converged for part in parts),
        max(part.iterations for part in parts),
    )
