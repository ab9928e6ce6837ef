"""Minimising F(z) = Σ w·loss/φ + ½‖z‖² at a given smoothing, for the coefficients σ·z.

F − ½‖z‖² is convex, so ½‖∇F‖² bounds F − min F. That is the certificate's gap.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glasskern.gam.design.lanes import in_lanes
from glasskern.gam.design.matrix import Design
from glasskern.gam.solver.block import DenseBlock, Preconditioner, strongest
from glasskern.gam.solver.conjugate import conjugate_gradients
from glasskern.gam.solver.likelihood import Expansion
from glasskern.model.certificate import Certificate, certify
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

# Each step's residual is kept, for later ones to be made orthogonal to, so this bounds the memory.
MOST_INNER_STEPS = 80
# Until the loss is well described by its expansion, a finer solve is wasted.
_NEWTON_REDUCTION = 1e-4
# Armijo's rule: a step must gain this share of what its slope promises.
_SUFFICIENT_DECREASE = 1e-4
# Objectives closer than this share differ by rounding alone.
ROUNDING = 1e-12
# The final block also gives the bands, so it is larger and from more rows than those before.
_FINAL_SIZE, _FINAL_ROWS_PER_COEFFICIENT = 600, 20


@dataclass(frozen=True)
class Iterate:
    """A point of the search: the loss's expansion there, the prior deviations σ, and φ."""

    expansion: Expansion
    scales: Floats
    dispersion: float

    @property
    def design(self) -> Design:
        return self.expansion.likelihood.design

    @property
    def plain_effects(self) -> np.ndarray:
        """Those of the design's that the prior lets move."""
        return self.design.plain_effects & (self.scales > 0)

    def strengths(self, diagonal: Floats) -> Floats:
        """σ²·(BᵀWB)ᵢᵢ/φ: how far the rows outweigh the prior on each coefficient."""
        return self.scales**2 * diagonal / self.dispersion

    @cached_property
    def z(self) -> Floats:
        zeros = np.zeros(len(self.scales))
        return np.divide(self.expansion.coefficients, self.scales, zeros, where=self.scales > 0)

    @cached_property
    def objective(self) -> float:
        return float(self.expansion.loss / self.dispersion + self.z @ self.z / 2)

    @cached_property
    def gradient(self) -> Floats:
        return self.z - self.scales * self.expansion.descent / self.dispersion

    @property
    def gap(self) -> float:
        """½‖∇F‖², or F itself if that is less, as no loss is negative."""
        return min(float(self.gradient @ self.gradient / 2), self.objective)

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

    def at(self, z: Floats) -> "Iterate":
        with np.errstate(over="ignore", invalid="ignore"):
            return replace(self, expansion=self.expansion.likelihood.at(self.scales * z))

    def along(self, step: Floats) -> "Iterate":
        """The first of 1, ½, ¼, … of the step that lowers the objective; else itself."""
        slope = min(float(self.gradient @ step), 0)
        for length in 0.5 ** np.arange(30):
            trial = self.at(self.z + length * step)
            wanted = self.objective * (1 + ROUNDING) + _SUFFICIENT_DECREASE * length * slope
            if trial.objective <= wanted:
                return trial
        return self

    def final_block(self, required: np.ndarray | None = None) -> DenseBlock:
        """It holds plain effects however weak, so that one shrunk to 0 still gets its interval."""
        strengths, plain = self.strengths(self.expansion.diagonal), self.plain_effects
        required = plain if required is None else required | plain
        chosen = strongest(strengths, _FINAL_SIZE - int(plain.sum()), required)
        return DenseBlock.of(self.expansion, chosen, self.dispersion, _FINAL_ROWS_PER_COEFFICIENT)


def solve(
    current: Iterate, block: DenseBlock, tol: float, max_iter: int, progress: Progress
) -> tuple[Iterate, DenseBlock, Certificate]:
    """Newton steps to a gap of tol·objective. The block that is returned holds there."""
    is_quadratic = current.expansion.likelihood.family.is_quadratic
    precondition = Preconditioner(block, current.scales, current.dispersion)
    for iteration in range(1, max_iter + 1):
        step = conjugate_gradients(
            current.hessian_times,
            precondition,
            -current.gradient,
            MOST_INNER_STEPS,
            reduction=_NEWTON_REDUCTION ** (4 if is_quadratic else min(iteration, 3)),
            least_square=tol * current.objective,
        )
        last, current = current, current.along(step)
        progress(f"solving: gap {current.gap:.1e}")
        if not is_quadratic and block.has_moved(current.expansion.coefficients):
            block = current.final_block()
            precondition = Preconditioner(block, current.scales, current.dispersion)
        is_stuck = (
            current.objective >= last.objective * (1 - ROUNDING) and current.gap > last.gap / 2
        )
        if current.gap <= tol * current.objective or is_stuck:
            break
    return current, block, certify(current.objective, current.gap, tol, iteration)
