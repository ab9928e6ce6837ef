"""The basis of a pair or a triple: all products of its columns' modes.

A column's modes are the eigenfunctions, over the training rows, of a prior for how it might enter
an interaction. With λ the product of their variances, the parts of the term are powers of λ.
"""

from collections.abc import Sequence
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from glasskern.gam.terms import kernels
from glasskern.gam.terms.bases import Side, TermBasis
from glasskern.gam.terms.columns import PlacedColumn
from glasskern.runtime.values import Floats

# From smooth to nearly white.
POWERS = {"smooth": 1.3, "rough": 0.7, "fine": 0.3}
# The prior whose eigenfunctions are the modes. A little white gives every mode some variance.
_MIX = {"rough": 1, "white": 0.02, "category": 1}
# Effects often multiply, so a column's own curve is a likely factor of its interactions.
_OWN_CURVE = 0.5
# Modes need a dense matrix over the levels. Of a larger category, only the commonest take part.
MOST_LEVELS = 200
# A mode whose square passes this somewhere lives on a few rows.
_LOCAL = 30


class Modes(NamedTuple):
    """`spread` is 1 for a mode that reaches many rows, and less for one that lives on a few."""

    side: Side
    variances: Floats
    spread: Floats

    def prior(self, power: float) -> Floats:
        """λ^power, as shares. A low power must not let a handful of rows have a large effect."""
        variances = self.variances**power * self.spread ** max(1 - power, 0)
        return variances / variances.sum()


class Catalogue:
    """Every interaction that the columns allow.

    `curves` holds each column's fitted effects, as outputs × nodes.
    """

    def __init__(self, columns: Sequence[PlacedColumn], curves: Sequence[Floats]) -> None:
        self.columns = columns
        self._modes = cache(
            lambda place, knots: _modes(place, columns[place], curves[place], knots)
        )

    def modes(self, place: int, knots: int) -> Modes:
        """On at most so many knots. Terms that ask alike share one `Side`."""
        places = self.columns[place].places
        return self._modes(place, 0 if places is None else min(knots, len(places)))

    def varies(self, place: int) -> bool:
        column = self.columns[place]
        return bool(np.count_nonzero(np.delete(column.weights, list(column.tied))) > 1)

    def basis(
        self,
        places: Sequence[int],
        knots: int,
        powers: dict[str, float] = POWERS,
        most_products: int | None = None,
    ) -> TermBasis:
        """With at most so many knots on a side; and if asked, only the likeliest products."""
        modes = [self.modes(j, knots) for j in places]
        parts = np.array(
            [
                reduce(np.multiply.outer, [m.prior(p) for m in modes]).ravel()
                for p in powers.values()
            ]
        )
        if most_products and most_products < parts.shape[1]:
            # Near ties fall together, so that the order of the columns decides nothing.
            parts *= parts[0] > np.sort(parts[0])[-most_products - 1] * (1 + 1e-6)
        kinds = tuple(f"{kind} {len(places)}" for kind in powers)
        return TermBasis(tuple(each.side for each in modes), kinds, parts)


def _modes(place: int, column: PlacedColumn, curves: Floats, knots: int) -> Modes:
    side = Side(place, column, column.coarse_nodes(knots), None)
    weights = column.weights[side.nodes]
    most = MOST_LEVELS if column.places is None else len(weights)
    used = np.sort(np.argsort(-weights.astype(np.float32), kind="stable")[:most])
    used = used[(weights[used] > 0) & ~np.isin(side.nodes[used], column.tied)]
    hats = column.hats(side.nodes, side.nodes[used])
    gram = column.gram(side.refined(hats)) / column.weights.sum()
    shares, nodes = gram.sum(axis=0), side.nodes[used]

    # A gap or a code may differ from the rest by about as much as two values do, however rare.
    n = int(np.count_nonzero(nodes < column.n_ordinary))
    covariance: Floats = np.diag((np.arange(len(used)) >= n).astype(float))
    if n > 1:
        places = None if column.places is None else column.places[nodes[:n]]
        found = kernels.ordinary_kernels(gram[:n, :n] / shares[:n].sum(), places, bool(column.tied))
        covariance[:n, :n] = sum(_MIX.get(kind, 0) * kernel for kind, kernel in found.items())
    own = kernels.centred(curves[:, nodes].T @ curves[:, nodes], shares)
    covariance += _OWN_CURVE * own / (np.vdot(own, gram) + 1e-12)
    if column.input.bend and n > 2:  # x itself is the one function that a pair can add freely.
        line = side.axis.points[:n] - side.axis.points[0]
        line = np.outer(line / line[-1], line / line[-1])
        covariance[:n, :n] += 3 * kernels.standardised(line, gram[:n, :n] / shares[:n].sum())
    variances, functions = kernels.eigenfunctions(kernels.tilted(covariance, shares), gram)
    spread = np.minimum(1, _LOCAL / np.max(functions**2, axis=0))
    return Modes(Side(place, column, side.nodes, hats @ functions), variances, spread)
