"""The Gaussian posterior of the coefficients at one Hessian and one choice of smoothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.lapack import dtrtri

from glasskern.additive.priors import Prior
from glasskern.runtime.values import Floats

# A direction with less than this ratio of data to prior hardly takes from other terms.
_WEAK = 0.02


@dataclass(frozen=True)
class Directions:
    """One term's coordinates z, in which its prior is the identity and its Hessian diag(λ).

    Its coefficients are `factor`·z, and z is `dual`ᵀ·coefficients. λ, `strength`, decreases.
    """

    factor: Floats
    dual: Floats
    strength: Floats

    @classmethod
    def of(cls, prior: Prior, thetas: Floats, hessian: Floats) -> "Directions":
        factor, dual = (prior.basis @ matrix for matrix in prior.factors(thetas))
        negated, rotation = np.linalg.eigh(-factor.T @ hessian @ factor)
        return cls(factor @ rotation, dual @ rotation, np.maximum(-negated, 0))

    @cached_property
    def n_strong(self) -> int:
        return int((self.strength > _WEAK).sum())

    @cached_property
    def scaled(self) -> Floats:
        """The factor, scaled so that the term alone would have the identity as its posterior."""
        return self.factor / np.sqrt(1 + self.strength)


class Posterior:
    """With coefficients L·z and the prior Σ = LLᵀ, z has the precision A = I + LᵀHL.

    Most directions are weak. Leaving out what ties them to other terms shrinks the dense part
    of A several times over. `solve` is thus close to A⁻¹, not equal: that changes the number of
    steps, but neither the optimum nor the gap, which need L alone.
    """

    def __init__(
        self,
        priors: Sequence[Prior],
        thetas: Sequence[Floats],
        blocks: Sequence[slice],
        hessian: Floats,
        dispersion: float,
    ) -> None:
        self.blocks, self.dispersion = blocks, dispersion
        self.terms = [
            Directions.of(prior, theta, hessian[block, block] / dispersion)
            for prior, theta, block in zip(priors, thetas, blocks, strict=True)
        ]
        self.spans = _consecutive([len(term.strength) for term in self.terms])
        self._strong_spans = _consecutive([term.n_strong for term in self.terms])
        strength = np.concatenate([term.strength for term in self.terms])
        self._is_strong = strength > _WEAK
        self._scale = 1 / np.sqrt(1 + strength)
        self._root = cholesky(self._coupling(hessian), check_finite=False, overwrite_a=True)

    def _coupling(self, hessian: Floats) -> Floats:
        """The upper triangle of A among the strong directions, scaled to a unit diagonal."""
        size = self._strong_spans[-1].stop
        strong = [term.scaled[:, : term.n_strong] for term in self.terms]
        half, coupling = np.zeros((size, len(hessian))), np.zeros((size, size), order="F")
        for factor, block, span in zip(strong, self.blocks, self._strong_spans, strict=True):
            coupling[: span.start, span] = half[: span.start, block] @ factor
            half[span, block.stop :] = factor.T @ hessian[block, block.stop :] / self.dispersion
        np.fill_diagonal(
            coupling, 1 + 1e-11
        )  # Duplicate columns can leave it singular to rounding.
        return coupling

    def whiten(self, coefficients: Floats) -> Floats:
        """z = L⁻¹·coefficients"""
        return np.concatenate([coefficients[b] @ term.dual for term, b in self._each(self.blocks)])

    def coefficients(self, z: Floats) -> Floats:
        """L·z"""
        return np.concatenate([term.factor @ z[span] for term, span in self._each(self.spans)])

    def whitened_pull(self, pull: Floats) -> Floats:
        """Lᵀ·pull"""
        return np.concatenate([pull[b] @ term.factor for term, b in self._each(self.blocks)])

    def solve(self, vector: Floats) -> Floats:
        """About A⁻¹·vector."""
        scaled = self._scale * vector
        if self._root.size:
            strong = self._is_strong
            scaled[strong] = cho_solve((self._root, False), scaled[strong], check_finite=False)
        return self._scale * scaled

    @cached_property
    def resolved(self) -> list[Floats]:
        """Each term's block of I − A⁻¹: how much of its prior the data resolve."""
        inverse = dtrtri(self._root)[0] if self._root.size else self._root
        blocks = []
        for term, span in self._each(self._strong_spans):
            block = np.diag(term.strength / (1 + term.strength))
            rows = inverse[span, span.start :] / np.sqrt(1 + term.strength[: term.n_strong, None])
            block[: len(rows), : len(rows)] = np.eye(len(rows)) - rows @ rows.T
            blocks.append(block)
        return blocks

    @cached_property
    def degrees_of_freedom(self) -> Floats:
        """Per block, the intercept first."""
        return np.array([max(block.trace(), 0.0) for block in self.resolved])

    def _each(self, slices: Sequence[slice]) -> "zip[tuple[Directions, slice]]":
        return zip(self.terms, slices, strict=True)


def _consecutive(lengths: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *lengths]).tolist())]
