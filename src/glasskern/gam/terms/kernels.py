"""Variance components, and the algebra of their kernels: prior covariances among a term's nodes.

A term's prior covariance is Σₖ θₖ·Kₖ. A variance component θ is the inverse of what mgcv calls a
smoothing parameter, and its kernel K is the inverse of a penalty. But covariances add here, where
mgcv adds penalties. The line is shrunk too, as with its `select=TRUE`.
"""

from dataclasses import dataclass

import numpy as np

from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class Component:
    """One kind of variance component. The θ of one kind are drawn towards each other.

    Attributes:
        is_wiggly: Whether it is more than a GLM would have: a line, a level or a code.
        in_basis: Its kernel's weight in the mixture whose eigenfunctions are the basis.
        in_products: The same for the margin of a tensor product.
        start: The θ at which the search starts, if not at the usual one.
        start_rows: Otherwise it starts no stronger than so many rows can tell.
        is_fixed: Whether θ stays at its start.
        handicap: It must fit twice as well as chance does, or by so many degrees of freedom better.
    """

    name: str
    is_wiggly: bool = False
    in_basis: float = 1.0
    in_products: float = 1.0
    start: float | None = None
    start_rows: float = np.inf
    is_fixed: bool = False
    handicap: float = 0.0


Kernels = dict[Component, Floats]

LEVELS = Component("levels")
MISSING = Component("missing")
LINEAR = Component("linear", in_basis=0, in_products=0)
SPLINE = Component("spline", is_wiggly=True, in_products=0)
# Fine detail starts weak, or it would fill the dense block.
ROUGH = Component("rough", is_wiggly=True, in_basis=0.05, start_rows=300)
# A little of it gives every function some variance. But a jagged curve is hard to defend.
WHITE = Component(
    "white", is_wiggly=True, in_basis=1e-4, in_products=0.02, start_rows=30, handicap=20
)
# That of a weak pair. It is chosen for all of them at once, before any is kept.
SHARED = Component("shared", is_wiggly=True, is_fixed=True)


def mixture(found: Kernels) -> Floats:
    mixed: Floats = np.sum([each.in_basis * kernel for each, kernel in found.items()], axis=0)
    return mixed


def without_line(gram: Floats, coordinates: Floats) -> Floats:
    """The matrix that takes a function's best straight line in t out of it."""
    weights = gram.sum(axis=0)
    t = coordinates - np.average(coordinates, weights=weights)
    line = np.column_stack([np.ones(len(t)), t])
    least_squares = line.T @ gram / np.diag(line.T @ gram @ line)[:, None]
    return np.eye(len(t)) - line @ least_squares


def centred(covariance: Floats, weights: Floats) -> Floats:
    shares = weights / weights.sum()
    covariance = covariance - shares @ covariance
    return covariance - (covariance @ shares)[:, None]


def standardised(covariance: Floats, gram: Floats) -> Floats:
    """Centred over these rows. With `gram` as shares of all rows, of variance 1 over all."""
    covariance = centred(covariance, gram.sum(axis=0))
    return covariance / np.vdot(covariance, gram)


def eigenfunctions(covariance: Floats, gram: Floats) -> tuple[Floats, Floats]:
    """Of a centred covariance: variances in falling order, and functions as nodes × functions.

    The functions are orthonormal over the training rows, and each has a fixed sign.
    """
    root = np.linalg.cholesky(gram + 1e-12 * np.diag(gram.diagonal()))
    variances, vectors = np.linalg.eigh(root.T @ covariance @ root)
    variances, vectors = variances[:0:-1], vectors[:, :0:-1]  # The least is the constant's.
    irregular = np.cos(np.arange(len(vectors)) ** 2)  # No symmetry makes a vector orthogonal to it.
    vectors = vectors * np.where(irregular @ vectors < 0, -1, 1)
    return np.maximum(variances, 1e-14 * variances[0]), np.linalg.solve(root.T, vectors)


def tilted(covariance: Floats, weights: Floats) -> Floats:
    """A slight tilt orders levels of equal weight, which rounding would otherwise do."""
    tilt = np.linspace(1, 0.99, len(weights))
    return centred(covariance * np.outer(tilt, tilt), weights)
