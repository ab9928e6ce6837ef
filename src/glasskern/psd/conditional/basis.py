"""The features that a PSD regressor settles on: waves in its predictors' ranks, or a kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from glasskern.model.heads.bases import Basis, WaveBasis
from glasskern.model.operations import ArrayOperations
from glasskern.psd.solver.features import BasisMatrix
from glasskern.runtime.values import Floats

PRIOR_ROWS = 20
"""The automatic penalty on waves weighs as much as this many rows."""


@dataclass(frozen=True)
class ChosenBasis:
    """A regressor's features φ(x) = mixingᵀ·function(x), their rows, and the penalty for them."""

    function: Basis
    mixing: Floats
    rows: BasisMatrix
    alpha: float
    other_choices: dict[str, float]

    @property
    def choices(self) -> dict[str, float | None]:
        return {"alpha": self.alpha, **self.other_choices}

    def scaled(self, factors: Floats) -> "ChosenBasis":
        """With each feature times its factor, which divides its penalty by the square of that."""
        rows = self.rows
        matrix = BasisMatrix(
            rows.n_rows,
            rows.size,
            lambda some: rows.rows(np.arange(some.start, some.stop)) * factors,
        )
        return replace(self, mixing=self.mixing * factors, rows=matrix)


def waves_at(basis: WaveBasis, fitted: Sequence[Floats], rows: slice) -> Floats:
    """Some rows × the basis's functions, from the values of its predictors at all rows."""
    values = [each[rows] for each in fitted]
    return np.column_stack(basis.functions(ArrayOperations(len(values[0])), values))
