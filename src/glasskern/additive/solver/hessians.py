"""The loss's Hessian H = BᵀWB, whole or sketched. Either only steers steps and smoothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasskern.runtime.values import Floats, Ints


@dataclass(frozen=True)
class WholeHessian:
    matrix: Floats
    blocks: Sequence[slice]

    @property
    def own(self) -> list[Floats]:
        """Each term's block, the intercept's first."""
        return [self.matrix[block, block] for block in self.blocks]

    def square(self, step: Floats) -> float:
        """stepᵀ·H·step"""
        return float(step @ self.matrix @ step)


@dataclass(frozen=True)
class SketchedHessian:
    """Each term's own block is exact. Terms are tied only through a few functions each.

    Columns depend on each other mostly through their smoothest functions, the probes. `gram` is
    ZᵀWZ for all probes Z, of which term j has `picks[j]`. Projecting j onto them gives its block
    with k as loadings[j]·gram[picks[j], picks[k]]·loadings[k]ᵀ, which keeps the whole definite.
    """

    own: list[Floats]
    blocks: Sequence[slice]
    loadings: list[Floats]
    picks: list[Ints]
    gram: Floats

    @classmethod
    def of(
        cls,
        own: list[Floats],
        blocks: Sequence[slice],
        probes: list[Floats],
        picks: list[Ints],
        gram: Floats,
    ) -> "SketchedHessian":
        """`probes` holds each term's probes as coefficients of its own."""
        loadings = [
            block @ each @ np.linalg.pinv(gram[np.ix_(chosen, chosen)], 1e-10, hermitian=True)
            for block, each, chosen in zip(own, probes, picks, strict=True)
        ]
        return cls(own, blocks, loadings, picks, gram)

    def square(self, step: Floats) -> float:
        """About stepᵀ·H·step: without the ties."""
        return float(
            sum(step[b] @ own @ step[b] for own, b in zip(self.own, self.blocks, strict=True))
        )


Hessian = WholeHessian | SketchedHessian
