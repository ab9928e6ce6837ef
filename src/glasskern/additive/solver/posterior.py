"""The Gaussian posterior of the coefficients at one Hessian and one choice of smoothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.lapack import dtrtri

from glasskern.additive.solver.hessians import Hessian, SketchedHessian, WholeHessian
from glasskern.additive.terms.priors import Prior
from glasskern.runtime.values import Floats

# A direction with less than this ratio of data to prior hardly takes from other terms.
_WEAK = 0.02


@dataclass(frozen=True)
class Directions:
    """One term's coordinates z, in which its prior is the identity.

    Its coefficients are `factor`·z, and z is `dual`ᵀ·coefficients. On its own, the term's z would
    have the posterior covariance root·rootᵀ. Only the first `n_tied` columns of `root` are tied
    to other terms.
    """

    factor: Floats
    dual: Floats
    root: Floats
    n_tied: int

    @classmethod
    def by_strength(
        cls, prior: Prior, thetas: Floats, hessian: Floats, weak: float
    ) -> "Directions":
        factor, dual = (prior.basis @ matrix for matrix in prior.factors(thetas))
        negated, rotation = np.linalg.eigh(-factor.T @ hessian @ factor)
        strength = np.maximum(-negated, 0)
        return cls(
            factor @ rotation,
            dual @ rotation,
            np.diag((1 + strength) ** -0.5),
            int((strength > weak).sum()),
        )

    @classmethod
    def by_probes(
        cls, prior: Prior, thetas: Floats, hessian: Floats, loadings: Floats
    ) -> "Directions":
        factor, dual = (prior.basis @ matrix for matrix in prior.factors(thetas))
        precision = factor.T @ hessian @ factor
        if not precision.size:
            return cls(factor, dual, precision, 0)
        precision.flat[:: len(precision) + 1] += 1 + 1e-14 * precision.trace()
        root = dtrtri(cholesky(precision, check_finite=False))[0]
        rotation = np.linalg.qr(loadings.T.dot(factor).dot(root).T, "complete")[0]
        return cls(factor, dual, root @ rotation, min(len(root), loadings.shape[1]))

    @cached_property
    def scaled(self) -> Floats:
        """Coefficients of directions that, on their own, would have the identity as posterior."""
        return self.factor @ self.root

    @property
    def tied(self) -> Floats:
        return self.scaled[:, : self.n_tied]


class Posterior:
    """With coefficients L·z and the prior Σ = LLᵀ, z has the precision A = I + LᵀHL.

    Most directions are weak, or outside a sketch's probes. Leaving out what ties them to other
    terms shrinks the dense part of A many times over. `solve` is thus close to A⁻¹, not equal:
    that changes the number of steps, but neither the optimum nor the gap, which need L alone.
    With `exact`, weak directions keep their ties.
    """

    def __init__(
        self,
        priors: Sequence[Prior],
        thetas: Sequence[Floats],
        hessian: Hessian,
        dispersion: float,
        exact: bool = False,
    ) -> None:
        self.blocks, self.dispersion = hessian.blocks, dispersion
        each = list(zip(priors, thetas, [own / dispersion for own in hessian.own], strict=True))
        if isinstance(hessian, WholeHessian):
            self.terms = [Directions.by_strength(*term, -1.0 if exact else _WEAK) for term in each]
        else:
            self.terms = [
                Directions.by_probes(*term, u)
                for term, u in zip(each, hessian.loadings, strict=True)
            ]
        self.spans = _consecutive([len(term.root) for term in self.terms])
        self.tied_spans = _consecutive([term.n_tied for term in self.terms])
        self._is_tied = np.concatenate([np.arange(len(t.root)) < t.n_tied for t in self.terms])
        ties = (
            self._whole_ties(hessian)
            if isinstance(hessian, WholeHessian)
            else self._sketched_ties(hessian)
        )
        # The upper triangle of A among the tied directions. Twin columns leave it near singular.
        self.coupling = ties / dispersion
        np.fill_diagonal(self.coupling, 1 + 1e-11)
        self._root = cholesky(self.coupling, check_finite=False)

    def _whole_ties(self, hessian: WholeHessian) -> Floats:
        size, matrix = self.tied_spans[-1].stop, hessian.matrix
        half, ties = np.zeros((size, len(matrix))), np.zeros((size, size), order="F")
        for term, block, span in zip(self.terms, self.blocks, self.tied_spans, strict=True):
            ties[: span.start, span] = half[: span.start, block] @ term.tied
            half[span, block.stop :] = term.tied.T @ matrix[block, block.stop :]
        return ties

    def _sketched_ties(self, hessian: SketchedHessian) -> Floats:
        size = self.tied_spans[-1].stop
        half, ties = np.zeros((size, len(hessian.gram))), np.zeros((size, size), order="F")
        for term, loadings, picks, span in zip(
            self.terms, hessian.loadings, hessian.picks, self.tied_spans, strict=True
        ):
            on_probes = term.tied.T @ loadings
            ties[: span.start, span] = half[: span.start, picks] @ on_probes.T
            half[span] = on_probes @ hessian.gram[picks]
        return ties * (1 - 1e-7)  # Room for the rounding of the projections.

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
        return self.root_solve(self.root_solve(vector, transposed=True))

    def root_solve(self, columns: Floats, transposed: bool = False) -> Floats:
        """R⁻¹·columns or R⁻ᵀ·columns, where A = RᵀR."""
        spans, tied = list(self._each(self.spans)), self._is_tied
        solved = (
            np.concatenate([t.root.T @ columns[s] for t, s in spans])
            if transposed
            else columns.copy()
        )
        solved[tied] = solve_triangular(
            self._root, solved[tied], int(transposed), check_finite=False
        )
        return solved if transposed else np.concatenate([t.root @ solved[s] for t, s in spans])

    def root_times(self, z: Floats) -> Floats:
        """R·z"""
        product: Floats = np.concatenate(
            [np.linalg.solve(t.root, z[s]) for t, s in self._each(self.spans)]
        )
        product[self._is_tied] = self._root @ product[self._is_tied]
        return product

    def variances(self, maps: Mapping[int, Floats]) -> Floats:
        """The variance of each row of Σₖ maps[k]·(the coefficients of block k)."""
        alone, tied = np.zeros(1), np.zeros(1)
        for k, matrix in maps.items():
            loadings, count = matrix @ self.terms[k].scaled, self.terms[k].n_tied
            alone = alone + np.sum(loadings[:, count:] ** 2, axis=1)
            tied = tied + loadings[:, :count] @ self._inverse_root[self.tied_spans[k]]
        return np.add(alone, np.sum(np.square(tied), axis=1))

    def row_variances(self, loadings: Floats) -> Floats:
        """The variance of each row's score, given its loadings on all terms' scaled directions."""
        tied, alone = loadings[:, self._is_tied] @ self._inverse_root, loadings[:, ~self._is_tied]
        return np.einsum("ij,ij->i", tied, tied) + np.einsum("ij,ij->i", alone, alone)

    @cached_property
    def _inverse_root(self) -> Floats:
        return dtrtri(self._root)[0]

    @cached_property
    def resolved(self) -> list[Floats]:
        """Each term's block of I − A⁻¹: how much of its prior the data resolve."""
        blocks = []
        for term, span in self._each(self.tied_spans):
            rows = self._inverse_root[span, span.start :]
            tied, alone = term.root[:, : term.n_tied], term.root[:, term.n_tied :]
            blocks.append(np.eye(len(tied)) - tied @ (rows @ rows.T) @ tied.T - alone @ alone.T)
        return blocks

    @cached_property
    def degrees_of_freedom(self) -> Floats:
        """Per block, the intercept first."""
        return np.array([max(block.trace(), 0.0) for block in self.resolved])

    def _each(self, slices: Sequence[slice]) -> "zip[tuple[Directions, slice]]":
        return zip(self.terms, slices, strict=True)


def _consecutive(lengths: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *lengths]).tolist())]
