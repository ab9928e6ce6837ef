"""The Gaussian posterior of the coefficients at one Hessian and one choice of smoothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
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
    def scaled(self) -> Floats:
        """The factor, scaled so that the term alone would have the identity as its posterior."""
        return self.factor / np.sqrt(1 + self.strength)


class Posterior:
    """With coefficients L·z and the prior Σ = LLᵀ, z has the precision A = I + LᵀHL.

    Most directions are weak. Leaving out what ties them to other terms shrinks the dense part
    of A several times over. `solve` is thus close to A⁻¹, not equal: that changes the number of
    steps, but neither the optimum nor the gap, which need L alone. With `exact`, all are kept.
    """

    def __init__(
        self,
        priors: Sequence[Prior],
        thetas: Sequence[Floats],
        blocks: Sequence[slice],
        hessian: Floats,
        dispersion: float,
        exact: bool = False,
    ) -> None:
        self.blocks, self.dispersion = blocks, dispersion
        self.terms = [
            Directions.of(prior, theta, hessian[block, block] / dispersion)
            for prior, theta, block in zip(priors, thetas, blocks, strict=True)
        ]
        self.spans = _consecutive([len(term.strength) for term in self.terms])
        weak = -1.0 if exact else _WEAK
        self._n_strong = [int((term.strength > weak).sum()) for term in self.terms]
        self.strong_spans = _consecutive(self._n_strong)
        strength = np.concatenate([term.strength for term in self.terms])
        self._is_strong = strength > weak
        self._scale = 1 / np.sqrt(1 + strength)
        self.coupling = self._coupling(hessian)
        self._root = cholesky(self.coupling, check_finite=False)

    def _coupling(self, hessian: Floats) -> Floats:
        """The upper triangle of A among the strong directions, scaled to a unit diagonal."""
        size = self.strong_spans[-1].stop
        strong = [term.scaled[:, :n] for term, n in zip(self.terms, self._n_strong, strict=True)]
        half, coupling = np.zeros((size, len(hessian))), np.zeros((size, size), order="F")
        for factor, block, span in zip(strong, self.blocks, self.strong_spans, strict=True):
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
        """Lᵀ·pull, for one vector or for each row of a matrix."""
        parts = [pull[..., block] @ term.factor for term, block in self._each(self.blocks)]
        return np.concatenate(parts, axis=-1)

    def solve(self, vector: Floats) -> Floats:
        """About A⁻¹·vector."""
        scaled = self._scale * vector
        if self._root.size:
            strong = self._is_strong
            scaled[strong] = cho_solve((self._root, False), scaled[strong], check_finite=False)
        return self._scale * scaled

    def root_solve(self, columns: Floats, transposed: bool = False) -> Floats:
        """R⁻¹·columns or R⁻ᵀ·columns, where A = RᵀR."""
        scale, strong = self._scale[:, None], self._is_strong
        solved = columns * scale if transposed else columns.copy()
        solved[strong] = solve_triangular(
            self._root, solved[strong], int(transposed), check_finite=False
        )
        return solved if transposed else solved * scale

    def root_times(self, z: Floats) -> Floats:
        """R·z"""
        product = z / self._scale
        product[self._is_strong] = self._root @ product[self._is_strong]
        return product

    def variances(self, maps: Mapping[int, Floats]) -> Floats:
        """The variance of each row of Σₖ maps[k]·(the coefficients of block k)."""
        alone, tied = np.zeros(1), np.zeros(1)
        for k, matrix in maps.items():
            loadings, count = matrix @ self.terms[k].scaled, self._n_strong[k]
            alone = alone + np.sum(loadings[:, count:] ** 2, axis=1)
            tied = tied + loadings[:, :count] @ self._inverse_root[self.strong_spans[k]]
        return np.add(alone, np.sum(np.square(tied), axis=1))

    def row_variances(self, loadings: Floats) -> Floats:
        """The variance of each row's score, given its loadings on all terms' scaled directions."""
        tied, alone = (
            loadings[:, self._is_strong] @ self._inverse_root,
            loadings[:, ~self._is_strong],
        )
        return np.einsum("ij,ij->i", tied, tied) + np.einsum("ij,ij->i", alone, alone)

    @cached_property
    def _inverse_root(self) -> Floats:
        return dtrtri(self._root)[0] if self._root.size else self._root

    @cached_property
    def resolved(self) -> list[Floats]:
        """Each term's block of I − A⁻¹: how much of its prior the data resolve."""
        blocks = []
        for term, span in self._each(self.strong_spans):
            block = np.diag(term.strength / (1 + term.strength))
            rows = self._inverse_root[span, span.start :]
            rows = rows / np.sqrt(1 + term.strength[: len(rows), None])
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
