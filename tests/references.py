"""Slow, obvious versions of what the library computes quickly."""

from functools import cached_property

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import expit


def hat_matrix(x, knots):
    return np.column_stack([np.interp(x, knots, unit) for unit in np.eye(len(knots))])


def node_matrix(axis, x):
    """Rows × nodes: each row's share in each node of the axis."""
    return np.maximum(1 - np.abs(axis.positions(x)[:, None] - np.arange(axis.size)), 0)


def dense_term(term, X):
    """A term's columns of B at any rows: all products of its margins' functions."""
    products = np.ones((len(X), 1))
    for margin in term.margins:
        values = node_matrix(margin.axis, np.ascontiguousarray(X[:, margin.effect.column]))
        values = values if margin.functions is None else values @ margin.functions
        products = (products[:, :, None] * values[:, None]).reshape(len(X), -1)
    return products


def dense_design(design, X):
    return np.hstack([dense_term(term, X) for term in design.terms])


class DenseProblem:
    """A solution's problem written out, in the solver's units. F is B in the coordinates z."""

    def __init__(self, solution, X):
        likelihood = solution.expansion.likelihood
        chunks = [chunk for batch in likelihood.rows.items for chunk in batch]
        self.y = np.concatenate([chunk.y for chunk in chunks])
        self.weights = np.concatenate([chunk.loss_weights for chunk in chunks])
        self.design, self.family, self.base = likelihood.design, likelihood.family, likelihood.base
        self.dispersion, self.scales = solution.dispersion, solution.scales
        self.B = dense_design(self.design, X)
        self.F = self.B * self.scales
        self.linear = self.base + self.B @ solution.expansion.coefficients
        value, residual, curvature = self.family(self.y, self.linear)
        self.loss = self.weights @ value
        self.residuals, self.curvatures = self.weights * residual, self.weights * curvature

    @cached_property
    def hessian(self):
        return self.B.T @ (self.B * self.curvatures[:, None])

    @cached_property
    def precision(self):
        whitened = self.hessian * np.outer(self.scales, self.scales) / self.dispersion
        return np.eye(len(whitened)) + whitened

    @cached_property
    def covariance(self):
        """Of z."""
        return np.linalg.inv(self.precision)

    def errors(self, loadings):
        """The posterior standard deviation of each entry of loadings·coefficients."""
        loadings = loadings * self.scales
        return np.sqrt(np.sum(loadings @ self.covariance * loadings, axis=1))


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
        return np.concatenate([[summary.typical, summary.missing], summary.shares, *shown])

    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(numbers(ours), numbers(theirs), rtol=1e-12, atol=1e-12)
