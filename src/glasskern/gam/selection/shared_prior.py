"""Many weak pairs under one shared variance, where no one of them would earn a variance of its own.

The pair of columns i and j has the prior variance γ·aᵢ·aⱼ, for weights a that follow what each
column does in the model. One γ serves all, and is chosen by the marginal likelihood of all
candidates together, which is empirical Bayes. So a pair that is kept for its luck gets no variance
to match.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from glasskern.gam.smoothing.reml import Smoothing
from glasskern.gam.solver.block import DenseBlock, inverse_root, strongest
from glasskern.gam.terms.basis import TermBasis
from glasskern.gam.terms.kernels import SHARED
from glasskern.gam.terms.tensor_product import TensorProducts
from glasskern.runtime.values import Floats, Ints

# The rows can tell only the broad shape of a weak pair: it has few knots, and a smooth prior.
_KNOTS, _POWER = 8, 2.0
# A column without a curve may interact all the same. It has this share of the mean weight.
_LEAST_WEIGHT = 0.25
# The dense block: the coefficients of the candidates, and those of the model that could take their
# place. Its cost grows with the cube.
_NEW, _OLD, _ROWS_PER_COEFFICIENT = 500, 200, 10
# The totals of γ·λ that are tried: from barely visible to overwhelming.
_STRENGTHS = np.geomspace(0.3, 1e5, 60)
# The rows' own noise is itself an estimate, and is never taken for less than this of the model's.
_LEAST_NOISE = 0.1


class SharedPrior(NamedTuple):
    """The log marginal likelihood that it would add, at the best γ, its `variance`.

    `sizes` has the sum of squares that each candidate would then have over the rows.
    """

    gain: float
    variance: float
    sizes: Floats


def weak_pairs(
    state: Smoothing, products: TensorProducts, candidates: Ints, most: int
) -> list[TermBasis]:
    """The candidates with the largest aᵢ·aⱼ, which their loadings hold as shares."""
    design, expansion = state.design, state.expansion
    squares = np.zeros(len(products.covariates))
    of_terms = design.by_term(expansion.coefficients**2 * expansion.diagonal)
    for term, square in zip(design.terms[1:], of_terms[1:], strict=True):
        squares[list(term.places)] += square / len(term.places)
    weights = np.sqrt(squares) + _LEAST_WEIGHT * np.sqrt(squares).mean() + 1e-100
    shares = weights[candidates].prod(axis=1)
    likeliest = np.argsort(-(shares / shares.max()).astype(np.float32), kind="stable")[:most]
    shares = shares[likeliest] / shares[likeliest].sum()
    each = zip(candidates[likeliest].tolist(), shares, strict=True)
    return [weak_pair(products, pair, share) for pair, share in each]


def weak_pair(products: TensorProducts, places: Sequence[int], share: float = 1.0) -> TermBasis:
    basis = products.basis(places, _KNOTS, [_POWER])
    return replace(basis, components=(SHARED,), loadings=share * basis.loadings)


def weigh(state: Smoothing, candidates: Sequence[TermBasis]) -> SharedPrior:
    """For a state whose last terms are the candidates, with γ = 1 and no effect yet.

    In the loss's quadratic expansion, the model's own coefficients are integrated out. Along each
    eigenvector of the Hessian that is left, with the eigenvalue λ, the gradient u has the variance
    v from noise and γ·λ² from the prior. The gain is

        ½·Σ [u²/v − u²/(v + γ·λ²) − log(1 + γ·λ²/v)]
    """
    design, pooled, phi = state.design, state.iterate, state.dispersion
    starts = [block.start for block in design.coefficient_slices[-len(candidates) :]]
    strengths = pooled.strengths(state.expansion.diagonal)
    old = strongest(strengths[: starts[0]], _OLD)
    ranked = np.argsort(-strengths[starts[0] :].astype(np.float32), kind="stable")
    new = starts[0] + np.sort(ranked[:_NEW])
    chosen, k = np.r_[old, new], len(old)
    noise = state.noise if state.uses_wild_bootstrap else None
    block = DenseBlock.of(state.expansion, chosen, phi, _ROWS_PER_COEFFICIENT, noise)

    scales = pooled.scales[chosen]
    whitening = np.outer(scales, scales / phi)
    hessian = block.hessian * whitening
    root = inverse_root(hessian[:k, :k] + np.eye(k))
    taken_up = root @ (root.T @ hessian[:k, k:])
    left = hessian[k:, k:] - hessian[k:, :k] @ taken_up
    values, vectors = eigh(left, driver="evd", check_finite=False)
    values = np.maximum(values, 1e-12 * max(values[-1], 1e-100))
    directions = np.vstack([-taken_up @ vectors, vectors])
    variances = values
    if block.noise is not None:
        surplus = (block.noise - block.hessian) * whitening
        variances = values + np.einsum("ij,ij->j", directions, surplus @ directions)
        variances = np.maximum(variances, _LEAST_NOISE * values)

    # By predictor. With several, each has its own prior, under which its gradient is 0.
    gradients = np.array([each.gradient[chosen] for each in state.point.predictors])
    own = np.array([each.scales[chosen] for each in state.point.predictors])
    scores = (
        -(gradients * scales / np.maximum(own, 1e-300)) @ directions / np.sqrt(state.noise_ratios)
    )
    squares, n_free = np.sum(scores**2, axis=0), state.expansion.likelihood.n_free
    tried = _STRENGTHS[:, None] / values.sum()
    ratios = 1 + tried * values**2 / variances
    gains = np.sum(squares / variances * (1 - 1 / ratios) - n_free * np.log(ratios), axis=1) / 2

    variance = float(tried[gains.argmax(), 0])
    effects = (variance * scores / (1 + variance * values)) @ vectors.T
    owners = np.searchsorted(starts, new, side="right") - 1
    sizes = np.bincount(owners, np.sum(effects**2, axis=0) * left.diagonal(), len(starts))
    return SharedPrior(float(gains.max()), variance, sizes.astype(float))
