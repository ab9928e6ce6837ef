"""Minimising F(z) = Σ w·loss/φ + ½‖z‖² at given variance components, for the coefficients σ·z.

This is mgcv's penalised IRLS, as a truncated Newton method: conjugate gradients find each step.
F − ½‖z‖² is convex, so ½‖∇F‖² bounds F − min F. That is the certificate's optimality gap.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from glasskern.gam.design.lanes import in_lanes
from glasskern.gam.design.matrix import Design
from glasskern.gam.solver.block import DenseBlock, Preconditioner, strongest
from glasskern.gam.solver.conjugate import Operator, conjugate_gradients
from glasskern.gam.solver.likelihood import Expansion
from glasskern.model.certificate import Certificate, certify
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

# Armijo's rule: a step must gain this share of what its slope promises.
_SUFFICIENT_DECREASE = 1e-4
# Objectives closer than this share differ by rounding alone.
ROUNDING = 1e-12
# Failed steps. One says little: the first are solved roughly, and Huber's Hessian is not exact.
_PATIENCE = 3
# The final block also gives the intervals, so it is larger and from more rows than those before.
_FINAL_SIZE, _FINAL_ROWS_PER_COEFFICIENT = 600, 20


class Point:
    """What the solver needs of the objective at one z, for one predictor or for several."""

    most_inner_steps: ClassVar[int] = 80
    """Conjugate gradients keep each step's residual, so this bounds the memory."""
    reduction: ClassVar[float] = 1e-4
    """Of the first step's squared residual. While the expansion is rough, less is wasted."""

    @property
    def predictors(self) -> list["Iterate"]:
        """Each with the whole loss, and with its derivatives in that predictor."""
        raise NotImplementedError

    @cached_property
    def z(self) -> Floats:
        raise NotImplementedError

    @cached_property
    def gradient(self) -> Floats:
        raise NotImplementedError

    def at(self, z: Floats) -> Self:
        raise NotImplementedError

    def hessian_times(self, vector: Floats) -> Floats:
        raise NotImplementedError

    def preconditioner(self, blocks: Sequence[DenseBlock]) -> Operator:
        raise NotImplementedError

    @cached_property
    def objective(self) -> float:
        first = self.predictors[0]
        return float(first.expansion.loss / first.dispersion + np.vdot(self.z, self.z) / 2)

    @property
    def gap(self) -> float:
        """½‖∇F‖², or F itself if that is less, as no loss is negative."""
        return min(float(np.vdot(self.gradient, self.gradient) / 2), self.objective)

    def along(self, step: Floats) -> Self:
        """The first of 1, ½, ¼, … of the step that lowers the objective; else itself."""
        slope = min(float(np.vdot(self.gradient, step)), 0)
        for length in 0.5 ** np.arange(30):
            trial = self.at(self.z + length * step)
            wanted = self.objective * (1 + ROUNDING) + _SUFFICIENT_DECREASE * length * slope
            if trial.objective <= wanted:
                return trial
        return self


@dataclass(frozen=True)
class Iterate(Point):
    """One predictor: the loss's expansion at its coefficients, their prior deviations σ, and φ."""

    expansion: Expansion
    scales: Floats
    dispersion: float

    @property
    def predictors(self) -> list["Iterate"]:
        return [self]

    @property
    def design(self) -> Design:
        return self.expansion.likelihood.design

    @property
    def parametric(self) -> np.ndarray:
        """Those of the design's that the prior lets move."""
        return self.design.parametric & (self.scales > 0)

    def strengths(self, diagonal: Floats) -> Floats:
        """σ²·(BᵀWB)ᵢᵢ/φ: how far the rows outweigh the prior on each coefficient."""
        return self.scales**2 * diagonal / self.dispersion

    @cached_property
    def z(self) -> Floats:
        zeros = np.zeros(len(self.scales))
        return np.divide(self.expansion.coefficients, self.scales, zeros, where=self.scales > 0)

    @cached_property
    def gradient(self) -> Floats:
        return self.z - self.scales * self.expansion.descent / self.dispersion

    @cached_property
    def lane_scales(self) -> Floats:
        return in_lanes(self.scales)

    def hessian_times(self, vector: Floats) -> Floats:
        """(I + σ·BᵀWB·σ/φ)·vector, with or without lanes."""
        scales = self.scales if vector.ndim == 1 else self.lane_scales
        image = self.expansion.hessian_times(scales * vector)
        image *= scales
        image /= self.dispersion
        image += vector
        return image

    def preconditioner(self, blocks: Sequence[DenseBlock]) -> Preconditioner:
        return Preconditioner(blocks[0], self.scales, self.dispersion)

    def at(self, z: Floats) -> Self:
        with np.errstate(over="ignore", invalid="ignore"):
            return replace(self, expansion=self.expansion.likelihood.at(self.scales * z))

    def with_noise(self, ratio: float) -> Self:
        """The same optimum with so many times the dispersion, since only σ²/φ matters to it."""
        return replace(
            self, scales=self.scales * np.sqrt(ratio), dispersion=ratio * self.dispersion
        )

    def final_block(self, required: np.ndarray | None = None) -> DenseBlock:
        """It holds parametric effects however weak, so that one shrunk to 0 gets its interval."""
        strengths, plain = self.strengths(self.expansion.diagonal), self.parametric
        required = plain if required is None else required | plain
        chosen = strongest(strengths, _FINAL_SIZE - int(plain.sum()), required)
        return DenseBlock.of(self.expansion, chosen, self.dispersion, _FINAL_ROWS_PER_COEFFICIENT)


class Solution(NamedTuple):
    """The optimum, with a dense block that holds there for each predictor."""

    predictors: list[Iterate]
    blocks: list[DenseBlock]
    certificate: Certificate


def solve(
    current: Point,
    tol: float,
    max_iter: int,
    progress: Progress,
    first_blocks: Sequence[DenseBlock] = (),
    steering: Operator | None = None,
) -> Solution:
    """Newton steps to an optimality gap of tol·objective.

    A block is made anew once η has moved from it. Until then, any `steering` preconditions instead.
    """
    is_quadratic = current.predictors[0].expansion.likelihood.family.is_quadratic
    blocks = list(first_blocks) or [each.final_block() for each in current.predictors]
    precondition = steering or current.preconditioner(blocks)
    failures = 0
    for iteration in range(1, max_iter + 1):
        step = conjugate_gradients(
            current.hessian_times,
            precondition,
            -current.gradient,
            current.most_inner_steps,
            reduction=current.reduction ** (4 if is_quadratic else min(iteration, 3)),
            least_square=tol * current.objective,
        )
        last, current = current, current.along(step)
        progress(f"solving: gap {current.gap:.1e}")
        for k, each in enumerate(current.predictors):
            if not is_quadratic and blocks[k].has_moved(each.expansion.coefficients):
                blocks[k] = each.final_block()
                precondition = current.preconditioner(blocks)
        if current.objective >= last.objective * (1 - ROUNDING) and current.gap > last.gap / 2:
            failures += 1
        if current.gap <= tol * current.objective or failures == (1 if is_quadratic else _PATIENCE):
            break
    certificate = certify(current.objective, current.gap, tol, iteration, least_scale=ROUNDING)
    return Solution(current.predictors, blocks, certificate)
