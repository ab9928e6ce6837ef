"""PSD forms, the functions φ(x) in which they are forms, and the head that is one form alone.

A PSD form is ‖Uᵀφ‖² for a factor U, which no rounding can make negative (Marteau-Ferey, Bach and
Rudi, 2020).
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from glasskern.functions.curves import Curve
from glasskern.functions.warp import Warps
from glasskern.model.computation import Computation
from glasskern.model.heads.base import Head, Layout
from glasskern.model.operations import Operations, V
from glasskern.runtime.values import Floats, Value

HARMONICS = 6
_IDENTITY = Curve(np.zeros(1), np.array([[0.0, 1], [0, 1]]))


class WaveBasis(Value, frozen=True, tag="waves"):
    """φ is 1, and for each predictor cos(jπu)/j for j = 1…6, where u is its rank.

    `ranks` give the share of the training rows that lie below a predictor's value. With a
    `root_unit`, √(max(η, 0)/root_unit) of the first predictor η comes before all those.
    """

    predictors: tuple[str, ...]
    ranks: tuple[Curve, ...]
    root_unit: float | None = None

    def _check(self) -> None:
        self._require(len(self.predictors) == len(self.ranks) > 0, "each predictor needs ranks")
        self._require(self.root_unit is None or self.root_unit > 0, "the unit must be positive")

    @property
    def size(self) -> int:
        return (self.root_unit is not None) + 1 + HARMONICS * len(self.ranks)

    def functions(self, ops: Operations[V], predictors: Sequence[V]) -> list[V]:
        """φ, from the values of its predictors."""
        phi = [ops.total(1.0, [])]
        if self.root_unit is not None:
            clipped = ops.maximum([predictors[0], ops.total(0.0, [])])
            phi.insert(0, ops.sqrt(clipped / self.root_unit))
        for ranks, values in zip(self.ranks, predictors, strict=True):
            rank = ops.curve(ranks, values)
            phi += [ops.cos(rank * (np.pi * j)) / j for j in range(1, HARMONICS + 1)]
        return phi

    def times(self, rows: Computation[V], matrix: Floats) -> list[V]:
        """φᵀ·matrix"""
        values = [rows.predictor(name) for name in self.predictors]
        return rows.ops.combine(self.functions(rows.ops, values), matrix)


class KernelBasis(Value, frozen=True, tag="gaussian"):
    """φ is the Gaussian kernel of the columns at each landmark, after a 1 if it `has_constant`.

    The columns first go through any `warps`.
    """

    landmarks: Floats
    widths: Floats
    has_constant: bool = False
    warps: Warps = ()

    def _check(self) -> None:
        fits = self.landmarks.ndim == 2 and self.widths.shape == self.landmarks.shape[1:]
        self._require(fits and (self.widths > 0).all(), "each column needs a positive width")
        self._require(len(self.warps) in (0, len(self.widths)), "sizes must agree")

    @property
    def predictors(self) -> tuple[str, ...]:
        return ()

    @property
    def size(self) -> int:
        return self.has_constant + len(self.landmarks)

    def times(self, rows: Computation[V], matrix: Floats) -> list[V]:
        """φᵀ·matrix"""
        own = matrix[int(self.has_constant) :]
        columns = list(rows.columns)
        for j, warp in enumerate(self.warps):
            if warp:
                columns[j] = rows.ops.curve(warp.before(_IDENTITY), columns[j])
        sums = rows.ops.kernel(columns, self.landmarks, self.widths, own)
        if not self.has_constant:
            return sums
        return [each + float(constant) for each, constant in zip(sums, matrix[0], strict=True)]


Basis = WaveBasis | KernelBasis


class Forms(Value, frozen=True):
    """One PSD form for each of `factors`, and optionally the linear form φᵀ·linear."""

    basis: Basis
    factors: tuple[Floats, ...]
    linear: Floats | None = None

    def _check(self) -> None:
        size = self.basis.size
        fits = all(factor.ndim == 2 and len(factor) == size for factor in self.factors)
        fits &= self.linear is None or self.linear.shape == (size,)
        self._require(fits, "the forms must suit the basis")

    def suits(self, layout: Layout) -> bool:
        return isinstance(self.basis, WaveBasis) or len(self.basis.widths) == layout.n_columns

    def values(self, rows: Computation[V]) -> list[V]:
        """The PSD forms in their order, and then any linear one."""
        linear = [] if self.linear is None else [self.linear]
        products = iter(self.basis.times(rows, np.column_stack([*self.factors, *linear])))
        squares = [
            rows.ops.total(0.0, [each * each for each in islice(products, factor.shape[1])])
            for factor in self.factors
        ]
        return [*squares, *products]


class SquareHead(Head, frozen=True, tag="square"):
    """A regression that is never negative: the prediction is one PSD form."""

    forms: Forms

    explained = ()

    def _check(self) -> None:
        fits = len(self.forms.factors) == 1 and self.forms.linear is None
        self._require(fits, "there must be one PSD form, and no other")

    @property
    def predictors(self) -> tuple[str, ...]:
        return self.forms.basis.predictors

    def suits(self, layout: Layout) -> bool:
        return self.forms.suits(layout)

    def outputs(self, rows: Computation[V]) -> dict[str, V]:
        return {"prediction": self.forms.values(rows)[0]}
