"""Slow, obvious versions of what the library computes quickly."""

from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.special import expit


def hat_matrix(x, knots):
    return np.column_stack([np.interp(x, knots, unit) for unit in np.eye(len(knots))])


def dense_design(likelihood):
    """The matrix B, with y and the weights, one unit vector at a time."""
    design = likelihood.design
    chunks = [chunk for batch in likelihood.rows.items for chunk in batch]
    plain = [replace(chunk, offset=None) for chunk in chunks]
    B = np.column_stack([np.concatenate(design.scores(plain, e)) for e in np.eye(design.size)])
    return B, np.concatenate([c.y for c in chunks]), np.concatenate([c.weights for c in chunks])


def prior_covariance(state):
    blocks = [
        prior.basis @ np.tensordot(theta, prior.parts, 1) @ prior.basis.T
        for prior, theta in zip(state.priors, state.thetas, strict=True)
    ]
    return block_diag(*blocks)


def prior_factor(state):
    """Any L with LLᵀ = Σ."""
    covariance, factors = prior_covariance(state), []
    for block in state.likelihood.design.blocks:
        variances, vectors = np.linalg.eigh(covariance[block, block])
        kept = variances > 1e-13 * variances.max()
        factors.append(vectors[:, kept] * np.sqrt(variances[kept]))
    return block_diag(*factors)


def kernel_objective(K, y, weights, alpha, a):
    f = K @ a
    return weights @ (np.logaddexp(0, f) - y * f) + alpha * a @ f / 2


def dense_kernel_newton(K, y, weights, alpha):
    a = np.zeros(len(y))
    for _ in range(100):
        p = expit(K @ a)
        system = (weights * p * (1 - p))[:, None] * K + alpha * np.eye(len(y))
        step = np.linalg.solve(system, weights * (y - p) - alpha * a)
        a += step
        if np.abs(K @ step).max() < 1e-10:
            return a
    raise AssertionError("the dense solve did not converge")


def to_unit_box(X, like=None):
    like = X if like is None else like
    return 2 * (X - like.min(axis=0)) / np.ptp(like, axis=0) - 1


def assert_same_summaries(found, expected):
    def numbers(summary):
        bins = summary.histogram
        shown = [bins.edges, bins.shares] if bins else []
        return np.concatenate([[summary.typical, summary.gaps], summary.shares, *shown])

    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(numbers(ours), numbers(theirs), rtol=1e-12, atol=1e-12)
