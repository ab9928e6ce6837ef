"""More than two classes: one softmax model, whose classes share a design."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter

import numpy as np
from scipy.special import log_softmax

from glasskern.gam.design.chunks import Chunk
from glasskern.gam.design.matrix import Layout
from glasskern.gam.solver.block import DenseBlock, Preconditioner
from glasskern.gam.solver.likelihood import BatchExpansion, Expansion, RowDerivatives
from glasskern.gam.solver.newton import Iterate
from glasskern.model.certificate import Certificate, certify
from glasskern.psd.solver.lbfgs import lbfgs
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

# Steps before the blocks are first computed anew. Later rounds are longer, as a new one loses the
# memory of L-BFGS.
_ROUND = 15


@dataclass(frozen=True)
class _Joint:
    """F = Σ w·log-loss/φ + ½‖z‖², with each class's z under that class's own prior."""

    classes: list[Iterate]

    @cached_property
    def z(self) -> Floats:
        return np.concatenate([each.z for each in self.classes])

    @cached_property
    def objective(self) -> float:
        first = self.classes[0]
        return float(first.expansion.loss / first.dispersion + self.z @ self.z / 2)

    @cached_property
    def gradient(self) -> Floats:
        return np.concatenate([each.gradient for each in self.classes])

    @property
    def gap(self) -> float:
        return min(float(self.gradient @ self.gradient / 2), self.objective)

    def moved(self, step: Floats) -> "_Joint":
        likelihoods = [each.expansion.likelihood for each in self.classes]
        zs = np.split(self.z + step, len(self.classes))
        coefficients = [each.scales * z for each, z in zip(self.classes, zs, strict=True)]
        tables = [each.tables(c) for each, c in zip(likelihoods, coefficients, strict=True)]
        expanded = likelihoods[0].rows.map(partial(_expanded, likelihoods[0].design.layout, tables))
        expanded = expanded.held()
        sums = expanded.total(_sums_of)
        classes = []
        for k, each in enumerate(self.classes):
            batches = expanded.map(itemgetter(k))
            expansion = Expansion(likelihoods[k], coefficients[k], sums[k], batches)
            classes.append(replace(each, expansion=expansion))
        return _Joint(classes)


def solve_softmax(
    classes: list[Iterate], tol: float, max_iter: int, progress: Progress
) -> tuple[list[Iterate], list[DenseBlock], Certificate]:
    """Start from each class against the rest, and keep the smoothing chosen there.

    Under uneven weights each class has its own φ. The joint loss has one, and the priors make up.
    """
    shared = float(np.mean([each.dispersion for each in classes]))
    classes = [
        replace(each, scales=each.scales * np.sqrt(shared / each.dispersion), dispersion=shared)
        for each in classes
    ]
    joint, iteration = _Joint(classes), 0
    joint = joint.moved(0 * joint.z)  # Each class's own loss gives way to the joint one.
    blocks = [each.final_block() for each in joint.classes]
    while True:
        steps = lbfgs(joint, _Joint.moved, _JointPreconditioner(joint.classes, blocks), memory=30)
        for _ in range(_ROUND + 4 * iteration):
            found, iteration = next(steps, None), iteration + 1
            joint = found or joint
            progress(f"solving: gap {joint.gap:.1e}")
            certificate = certify(joint.objective, joint.gap, tol, iteration)
            is_over = found is None or certificate.converged or iteration == max_iter
            if is_over:
                break
        blocks = [
            each.final_block() if block.has_moved(each.expansion.coefficients) else block
            for each, block in zip(joint.classes, blocks, strict=True)
        ]
        if is_over:
            return joint.classes, blocks, certificate


class _JointPreconditioner:
    """Each class's own Hessian; but a function added to all classes meets the prior alone."""

    def __init__(self, classes: list[Iterate], blocks: list[DenseBlock]) -> None:
        pairs = zip(classes, blocks, strict=True)
        self._own = [Preconditioner(block, each.scales, each.dispersion) for each, block in pairs]
        inverses = 1 / np.maximum([each.scales for each in classes], 1e-100)
        self._common = inverses / np.linalg.norm(inverses, axis=0)

    def __call__(self, gradient: Floats) -> Floats:
        by_class = gradient.reshape(self._common.shape)
        common = self._common_part(by_class)
        solved = np.array([own(g) for own, g in zip(self._own, by_class - common, strict=True)])
        return (solved - self._common_part(solved) + common).ravel()

    def _common_part(self, by_class: Floats) -> Floats:
        return self._common * np.sum(self._common * by_class, axis=0)


def _expanded(layout: Layout, tables: list[Floats], chunks: list[Chunk]) -> list[BatchExpansion]:
    """For each class, with the curvature along that class alone."""
    expansions = [BatchExpansion([], layout.zeros()) for _ in tables]
    for chunk in chunks:
        coarse, weights = layout.coarse(chunk), chunk.loss_weights
        logs = log_softmax([layout.read(chunk, coarse, cells) for cells in tables], axis=0)
        loss = -weights @ logs[chunk.y.astype(int), np.arange(len(chunk))]
        for k, (log, (derivatives, sums, _)) in enumerate(zip(logs, expansions, strict=True)):
            share = np.exp(log)
            residual = weights * ((chunk.y == k) - share)
            derivatives.append(RowDerivatives(residual, -weights * share * np.expm1(log)))
            layout.add(chunk, coarse, residual, sums)
            sums[-1] += loss
    return expansions


def _sums_of(expansions: list[BatchExpansion]) -> Floats:
    return np.array([each.sums for each in expansions])
