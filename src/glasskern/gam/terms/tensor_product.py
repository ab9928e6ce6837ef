"""A tensor product interaction of two or three columns, like mgcv's `ti` (Wood, 2006).

Its basis is all products of its margins' *modes*: the eigenfunctions, over the training rows, of a
prior for how a column might enter an interaction. With λ the product of their variances, the
term's variance components have powers of λ as their loadings.
"""

from collections.abc import Sequence
from functools import cache, reduce
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from glasskern.gam.terms import kernels
from glasskern.gam.terms.base import Covariate
from glasskern.gam.terms.basis import Margin, TermBasis
from glasskern.gam.terms.kernels import Component
from glasskern.runtime.values import Floats, Ints

# From smooth to nearly white.
POWERS = (1.3, 0.7, 0.3)
# Effects often multiply, so a column's own curve is a likely factor of its interactions.
_OWN_CURVE = 0.5
# For a convex or concave column, x itself is the one function that a pair can add freely.
_LINE_IN_X = 3
# Modes need a dense matrix over the levels. Of a larger category, only the commonest take part.
MOST_LEVELS = 200
# The products that a p-value speaks of.
_TESTED = 16
# In rows. Without it, the chance make-up of a few rows at a knot would put a kink in the curve.
_STIFFNESS = 300
# The ridge settles what the rows leave open, and centres the curves.
_RIDGE = 1e-3


class TensorProduct(TermBasis):
    def tested(self, n_waves: int) -> tuple[Ints, Floats]:
        own = np.argsort(-self.loadings[0].astype(np.float32), kind="stable")[:_TESTED]
        return own, self.loadings[0, own]

    def split_off(self, weights: Floats, tables: Floats) -> tuple[Floats, list[Floats], Floats]:
        """By least squares, as in a functional ANOVA.

        With a shaped column only the constant goes: the rest would bend its curve the wrong way.
        """
        axes = range(weights.ndim)
        constants = np.tensordot(weights, tables, weights.ndim) / weights.sum()
        tables = tables - constants
        if self.is_shaped:
            return constants, [np.zeros((size, len(constants))) for size in self.shape], tables

        def summed(values: Floats, *kept: int) -> Floats:
            return values.sum(axis=tuple(k for k in axes if k not in kept))

        totals, ends = [summed(weights, k) for k in axes], np.cumsum([0, *self.shape])
        gram = _STIFFNESS * block_diag(*map(_bending, self.margins))
        gram += np.diag(np.concatenate([(1 + _RIDGE) * each + (each == 0) for each in totals]))
        for j, k in permutations(axes, 2):
            joint = summed(weights, j, k)
            gram[ends[j] : ends[j + 1], ends[k] : ends[k + 1]] = joint if j < k else joint.T
        weighted = weights[..., None] * tables
        sums = np.vstack([summed(weighted, k) for k in axes])
        is_tied = [np.isin(each.nodes, each.covariate.tied) for each in self.margins]
        if any(map(np.any, is_tied)):
            hats = block_diag(*map(_untied_hats, self.margins, is_tied))
            solved = hats @ np.linalg.solve(hats.T @ gram @ hats, hats.T @ sums)
        else:
            solved = np.linalg.solve(gram, sums)
        curves = np.split(solved, ends[1:-1])
        is_reached = np.ones(1, bool)
        for k, margin in enumerate(self.margins):
            others = tuple(j for j in axes if j != k)
            tables = tables - np.expand_dims(curves[k], others)
            is_known = margin.effect.shared_weights(totals[k]) > 0
            is_known |= is_tied[k] & (not margin.covariate.has_levels)
            is_reached = is_reached & np.expand_dims(is_known[:, None], others)
        return constants, curves, tables * is_reached


class Modes(NamedTuple):
    margin: Margin
    variances: Floats

    def prior(self, power: float) -> Floats:
        """λ^power, as shares."""
        variances = self.variances**power
        return variances / variances.sum()


class TensorProducts:
    """All that the covariates allow. `curves` has each one's effects, as predictors × nodes."""

    def __init__(self, covariates: Sequence[Covariate], curves: Sequence[Floats]) -> None:
        self.covariates = covariates
        self._modes = cache(lambda j, knots: _modes(j, covariates[j], curves[j], knots))

    def modes(self, place: int, knots: int) -> Modes:
        """On at most so many knots. Terms that ask alike share one `Margin`."""
        covariate = self.covariates[place]
        return self._modes(place, 0 if covariate.has_levels else min(knots, covariate.n_ordinary))

    def varies(self, place: int) -> bool:
        return len(self.covariates[place].free) > 1

    def basis(
        self,
        places: Sequence[int],
        knots: int,
        powers: Sequence[float] = POWERS,
        most_products: int | None = None,
    ) -> TensorProduct:
        """With at most so many knots on a margin; and if asked, only the likeliest products."""
        modes = [self.modes(j, knots) for j in places]
        loadings = np.array(
            [reduce(np.multiply.outer, [m.prior(p) for m in modes]).ravel() for p in powers]
        )
        if most_products and most_products < loadings.shape[1]:
            # Near ties fall together, so that the order of the columns decides nothing.
            loadings *= loadings[0] > np.sort(loadings[0])[-most_products - 1] * (1 + 1e-6)
        components = (Component(f"λ^{p} of {len(places)}", is_wiggly=True) for p in powers)
        return TensorProduct(tuple(each.margin for each in modes), tuple(components), loadings)


def _modes(place: int, covariate: Covariate, curves: Floats, knots: int) -> Modes:
    effect = covariate.effect
    margin = Margin(place, covariate, effect.coarse_nodes(covariate, knots), None)
    weights = effect.shared_weights(covariate.weights)[margin.nodes]
    weights[np.isin(margin.nodes, covariate.tied)] = 0
    most = MOST_LEVELS if covariate.has_levels else len(weights)
    used = np.sort(np.argsort(-weights.astype(np.float32), kind="stable")[:most])
    nodes = np.intersect1d(margin.nodes[used], covariate.free)
    hats = effect.hats(covariate, margin.nodes, nodes)
    gram = covariate.gram(margin.refined(hats)) / covariate.weights.sum()
    shares = gram.sum(axis=0)

    # A missing value or a code may differ from the rest as much as two values do, however rare.
    n = int(np.count_nonzero(nodes < covariate.n_ordinary))
    covariance: Floats = np.diag((np.arange(len(nodes)) >= n).astype(float))
    if n > 1:
        found = covariate.kernels(nodes[:n], gram[:n, :n] / shares[:n].sum())
        covariance[:n, :n] = sum(each.in_products * kernel for each, kernel in found.items())
    own = kernels.centred(curves[:, nodes].T @ curves[:, nodes], shares)
    covariance += _OWN_CURVE * own / (np.vdot(own, gram) + 1e-12)
    if effect.shape.bend and n > 2:
        line = margin.axis.points[:n] - margin.axis.points[0]
        line = np.outer(line / line[-1], line / line[-1])
        line = kernels.standardised(line, gram[:n, :n] / shares[:n].sum())
        covariance[:n, :n] += _LINE_IN_X * line
    variances, functions = kernels.eigenfunctions(kernels.tilted(covariance, shares), gram)
    return Modes(Margin(place, covariate, margin.nodes, hats @ functions), variances)


def _untied_hats(margin: Margin, is_tied: np.ndarray) -> Floats:
    """What moves to a cycle must wrap around too."""
    return margin.effect.hats(margin.covariate, margin.nodes, margin.nodes[~is_tied])


def _bending(margin: Margin) -> Floats:
    """The sum of squared second differences over the knots, as a matrix."""
    n_knots = len(getattr(margin.axis, "knots", ()))
    bends = np.diff(np.eye(n_knots, len(margin.nodes)), 2, axis=0)
    return bends.T @ bends
