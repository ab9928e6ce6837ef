"""More than two classes: one softmax model, whose classes share a design."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import log_softmax

from glasskern.additive.solver.lbfgs import lbfgs
from glasskern.additive.solver.newton import Curvature, Iterate, State
from glasskern.additive.solver.passes import Visit
from glasskern.additive.solver.posterior import Posterior
from glasskern.additive.terms.design import Chunk, Design
from glasskern.model.certificate import Certificate, certify
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

# Steps between new Hessians.
_ROUND = 15


@dataclass(frozen=True)
class _Joint:
    """F = Σ w·log-loss / dispersion + ½‖z‖², with each class's z under that class's own prior."""

    classes: list[Iterate]

    @cached_property
    def z(self) -> Floats:
        return np.concatenate([each.z for each in self.classes])

    @cached_property
    def objective(self) -> float:
        first = self.classes[0]
        return float(first.point.loss / first.posterior.dispersion + self.z @ self.z / 2)

    @cached_property
    def gradient(self) -> Floats:
        return np.concatenate([each.gradient for each in self.classes])

    @property
    def gap(self) -> float:
        return min(float(self.gradient @ self.gradient / 2), self.objective)


def solve_softmax(
    states: list[State], tol: float, max_iter: int, progress: Progress
) -> tuple[list[Iterate], Certificate]:
    """Start from each class against the rest, and keep the smoothing chosen there."""
    rows, design = states[0].likelihood.rows, states[0].likelihood.design

    def based(coefficients: list[Floats]) -> list[Floats]:
        return [s.likelihood.based(c) for s, c in zip(states, coefficients, strict=True)]

    def at(posteriors: list[Posterior], coefficients: list[Floats], zs: list[Floats]) -> _Joint:
        sums = rows.total(partial(_gradients, design, based(coefficients)))
        points = [
            Visit(c, float(row[-1]), row[:-1]) for c, row in zip(coefficients, sums, strict=True)
        ]
        return _Joint([Iterate(*each) for each in zip(posteriors, points, zs, strict=True)])

    def moved(joint: _Joint, step: Floats) -> _Joint:
        steps = list(zip(joint.classes, np.split(step, len(states)), strict=True))
        coefficients = [
            each.point.coefficients + each.posterior.coefficients(s) for each, s in steps
        ]
        return at(
            [each.posterior for each in joint.classes],
            coefficients,
            [each.z + s for each, s in steps],
        )

    coefficients, iteration = [state.point.coefficients for state in states], 0
    while True:
        posteriors = []
        for k, state in enumerate(states):
            hessian = state.likelihood.hessian_by(
                partial(_own_curvatures, design, based(coefficients), k)
            )
            posteriors.append(
                replace(state, curvature=Curvature(hessian, coefficients[k])).posterior()
            )
        joint = at(
            posteriors,
            coefficients,
            [p.whiten(c) for p, c in zip(posteriors, coefficients, strict=True)],
        )
        steps = lbfgs(joint, moved, _Preconditioner(posteriors, states[0]), memory=30)
        for _ in range(_ROUND + iteration):
            found, iteration = next(steps, None), iteration + 1
            joint = found or joint
            progress(f"solving: gap {joint.gap:.1e}")
            certificate = certify(joint.objective, joint.gap, tol, iteration)
            if found is None or certificate.converged or iteration == max_iter:
                return joint.classes, certificate
        coefficients = [each.point.coefficients for each in joint.classes]


class _Preconditioner:
    """Each class's own Hessian; but a function added to all classes meets the prior alone."""

    def __init__(self, posteriors: list[Posterior], state: State) -> None:
        self._posteriors = posteriors
        self._common = [
            np.linalg.qr(np.vstack([p.terms[j].dual.T @ prior.basis for p in posteriors]))[0]
            for j, prior in enumerate(state.priors)
        ]

    def __call__(self, gradient: Floats) -> Floats:
        by_class = gradient.reshape(len(self._posteriors), -1)
        common = self._common_part(by_class)
        solved = np.array(
            [p.solve(g) for p, g in zip(self._posteriors, by_class - common, strict=True)]
        )
        return (solved - self._common_part(solved) + common).ravel()

    def _common_part(self, by_class: Floats) -> Floats:
        part = np.empty_like(by_class)
        for basis, span in zip(self._common, self._posteriors[0].spans, strict=True):
            part[:, span] = (basis @ (by_class[:, span].ravel() @ basis)).reshape(len(part), -1)
        return part


def _log_probabilities(
    design: Design, coefficients: list[Floats], chunks: list[Chunk]
) -> list[Floats]:
    by_class = [design.scores(chunks, each) for each in coefficients]
    return [log_softmax(np.array(scores), axis=0) for scores in zip(*by_class, strict=True)]


def _gradients(design: Design, coefficients: list[Floats], chunks: list[Chunk]) -> Floats:
    """Per class, the gradient with its sign turned, and then the loss."""
    logs = list(zip(chunks, _log_probabilities(design, coefficients, chunks), strict=True))
    loss = -sum(c.weights @ log[c.y.astype(int), np.arange(len(c.y))] for c, log in logs)
    pulls = [
        design.sums(chunks, [c.weights * ((c.y == k) - np.exp(log[k])) for c, log in logs])
        for k in range(len(coefficients))
    ]
    return np.column_stack([pulls, np.full(len(pulls), loss)])


def _own_curvatures(
    design: Design, coefficients: list[Floats], k: int, chunks: list[Chunk]
) -> list[Floats]:
    logs = zip(chunks, _log_probabilities(design, coefficients, chunks), strict=True)
    return [-c.weights * np.exp(log[k]) * np.expm1(log[k]) for c, log in logs]
