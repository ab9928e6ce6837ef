"""A pair's features: products of the leading functions of its two columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasskern.additive.terms.columns import ColumnBasis
from glasskern.additive.terms.design import Pair
from glasskern.additive.terms.loops import PROBES
from glasskern.additive.terms.priors import Prior
from glasskern.runtime.values import Floats

_MIX = {"linear": 1, "smooth": 0.5, "rough": 0.5, "white": 0.02, "category": 1, "missing": 1}
_OWN_CURVE = 1.0
_MOST_FUNCTIONS = 24
MOST_PRODUCTS = 256
_MOST_CELLS = 40_000


@dataclass(frozen=True)
class Modes:
    """A column's functions, slots × functions, orthonormal over the training rows.

    They lie on its coarse axis. `variances` is each one's share of the prior.
    """

    functions: Floats
    variances: Floats

    @property
    def probes(self) -> Floats:
        """The leading functions, filled up with zeros."""
        leading = np.zeros((len(self.functions), PROBES))
        leading[:, : len(self.variances)] = self.functions[:, :PROBES]
        return leading

    @property
    def probe_variances(self) -> Floats:
        return np.pad(self.variances, (0, PROBES))[:PROBES]


def modes_of(column: ColumnBasis, curves: Floats) -> Modes:
    """The eigenfunctions of a fixed mix of the column's parts, and of its fitted `curves`.

    Effects often multiply, so a column's own curve is a likely factor of its pairs.
    """
    gram, refinement = column.gram / column.gram.sum(), column.refinement
    if not column.parts:
        return Modes(np.zeros((len(gram), 0)), np.zeros(0))
    covariance = sum(_MIX.get(kind, 0) * part for kind, part in column.parts) + np.zeros_like(gram)
    own = curves.T @ curves
    covariance += _OWN_CURVE * np.vdot(covariance, gram) / 2 * own / (np.vdot(own, gram) + 1e-12)
    slots = column.coarse_slots[column.weights[column.coarse_slots] > 0]
    refinement = refinement[:, column.weights[column.coarse_slots] > 0]
    # A slight tilt orders levels of equal weight, which rounding would otherwise do.
    tilt = np.linspace(1, 0.99, len(slots))
    covariance = covariance[np.ix_(slots, slots)] * np.outer(tilt, tilt)
    centring = np.eye(len(slots)) - gram.sum(axis=0) @ refinement
    coarse_gram = refinement.T @ gram @ refinement
    root = np.linalg.cholesky(coarse_gram + 1e-12 * np.diag(coarse_gram.diagonal()))
    covariance = root.T @ centring @ covariance @ centring.T @ root
    if column.input.bend:
        covariance = _line_first(column, slots, root.T @ centring, covariance)
    variances, vectors = np.linalg.eigh(covariance)
    kept = np.flatnonzero(variances > 1e-7 * variances[-1])[::-1][:_MOST_FUNCTIONS]
    functions = refinement @ np.linalg.solve(root.T, vectors[:, kept])
    return Modes(functions, variances[kept] / variances[kept].sum())


def _line_first(
    column: ColumnBasis, slots: np.ndarray, whitening: Floats, covariance: Floats
) -> Floats:
    """Under a convex or concave shape, x itself is the one function that a pair can add freely."""
    line = (
        whitening @ np.pad(column.unit_knots, (0, column.axis.size - len(column.unit_knots)))[slots]
    )
    along = np.outer(line, line) / (line @ line or 1)
    rest = np.eye(len(line)) - along
    return covariance.trace() * along + rest @ covariance @ rest


class PairCatalogue:
    """Every pair that the columns allow. A pair's products come in order of prior variance."""

    def __init__(self, columns: Sequence[ColumnBasis], modes: Sequence[Modes]) -> None:
        self.columns, self.modes = columns, modes

    def allows(self, first: int, second: int) -> bool:
        """A pair goes on straight along a convex column, which would break the other's shape."""
        one, other = self.columns[first], self.columns[second]
        clash = (one.input.bend and other.input.is_shaped) or (
            other.input.bend and one.input.is_shaped
        )
        has_modes = len(self.modes[first].variances) and len(self.modes[second].variances)
        return bool(has_modes and not clash)

    def is_affordable(self, first: int, second: int) -> bool:
        return self.columns[first].axis.size * self.columns[second].axis.size <= _MOST_CELLS

    def pair(self, first: int, second: int, count: int) -> Pair:
        left, right = self.modes[first], self.modes[second]
        variances = np.outer(
            left.variances, right.variances * (1 - 1e-6 * np.arange(len(right.variances)))
        )
        order = np.argsort(-variances, axis=None)
        picks = np.column_stack(np.unravel_index(order, variances.shape))
        return Pair(first, second, left.functions, right.functions, picks).cut(count)

    def prior(self, pair: Pair) -> Prior:
        """Two parts: the product of the two columns' priors, and its root, which is rougher."""
        left, right = self.modes[pair.first].variances, self.modes[pair.second].variances
        variances = left[pair.picks[:, 0]] * right[pair.picks[:, 1]]
        rough = np.sqrt(variances) / np.sqrt(left).sum() / np.sqrt(right).sum()
        parts = np.array([np.diag(variances), np.diag(rough)])
        return Prior(np.eye(len(variances)), ("pair", "rough pair"), parts)
