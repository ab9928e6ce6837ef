import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from references import dense_kernel_newton, kernel_objective, to_unit_box
from samples import numbers
from scipy.integrate import quad
from sklearn.exceptions import ConvergenceWarning

import glasskern as gk


def by_quadrature(x, z, width, r):
    """The mean over a neuron's column, sign and kink."""

    def neuron(b, u, v):
        return (u + b > 0) * (v + b > 0) * ((u + b) * (v + b) + 1) / (2 * r)

    sides = [(s * u, s * v) for u, v in zip(x, z, strict=True) for s in (-1, 1)]
    means = [
        quad(neuron, -r, r, side, points=np.clip(np.negative(side), -r, r))[0] for side in sides
    ]
    return 1 / width + np.mean(means)


@pytest.mark.parametrize("radius", [0.5, 2.0])
def test_the_kernel_is_its_defining_integral_inside_and_outside(radius):
    X, Z = np.random.default_rng(0).normal(size=(2, 8, 2)) * 1.5 * radius
    expected = [[by_quadrature(x, z, 50, radius) for z in Z] for x in X]
    assert_allclose(gk.expected_kernel(X, Z, width=50, radius=radius), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("alpha", "scale"), [(0.01, True), (0.01, False), (1.0, False), ("auto", True)]
)
def test_the_fit_equals_dense_newton(alpha, scale):
    X, _, _, y = numbers(300, 4)
    X[:, 2], X[:, 3] = np.round(X[:, 2]), np.exp(X[:, 3])
    weights = np.random.default_rng(1).uniform(0.5, 2, 300)
    new = np.random.default_rng(2).normal(size=(100, 4)) * 5
    model = gk.KernelLogisticClassifier(alpha=alpha, scale=scale).fit(X, y, weights)
    seen, probes = (to_unit_box(X), to_unit_box(new, X)) if scale else (X, new)
    K = gk.expected_kernel(seen, seen)
    a = dense_kernel_newton(K, y, weights, model.alpha_)
    assert_allclose(model.decision_function(X), K @ a, atol=1e-6)
    assert_allclose(model.decision_function(new), gk.expected_kernel(probes, seen) @ a, atol=1e-6)
    assert_allclose(model.dual_coef_ * model.alpha_, a * model.alpha_, atol=1e-6)
    best = kernel_objective(K, y, weights, model.alpha_, a)
    assert model.certificate_.objective == pytest.approx(best, rel=1e-10)


def test_the_gap_is_honest_when_stopped_early():
    X, _, _, y = numbers(300, 4)
    X, ones = to_unit_box(np.exp(X)), np.ones(300)
    K = gk.expected_kernel(X, X)
    with pytest.warns(ConvergenceWarning):
        early = gk.KernelLogisticClassifier(alpha=1e-3, max_iter=1).fit(X, y)
    reached = kernel_objective(K, y, ones, 1e-3, early.dual_coef_)
    distance = reached - kernel_objective(K, y, ones, 1e-3, dense_kernel_newton(K, y, ones, 1e-3))
    assert early.certificate_.objective == pytest.approx(reached)
    assert early.certificate_.gap >= distance > 1e-8


def test_automatic_alpha_is_near_the_peak_of_the_dense_marginal_likelihood():
    X, _, _, y = numbers(300)
    K, ones = gk.expected_kernel(to_unit_box(X), to_unit_box(X)), np.ones(300)

    def marginal_likelihood(alpha):
        a = dense_kernel_newton(K, y, ones, alpha)
        W = 1 / (2 + 2 * np.cosh(K @ a))
        volume = np.linalg.slogdet(np.eye(300) + W[:, None] * K / alpha)[1]
        return -kernel_objective(K, y, ones, alpha, a) - volume / 2

    alpha = gk.KernelLogisticClassifier().fit(X, y).alpha_
    assert marginal_likelihood(alpha) > max(map(marginal_likelihood, (alpha / 2, alpha * 2)))


def test_a_constant_column_has_no_effect():
    X, _, _, y = numbers()
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(c=5.0)
    model = gk.KernelLogisticClassifier().fit(frame, y)
    assert (model.explain(frame.assign(c=X[:, 2]))["c"] == 0).all()


def test_the_curves_freedom_is_the_dense_fits_without_the_intercepts():
    X, _, _, y = numbers(300)
    model = gk.KernelLogisticClassifier(alpha=5).fit(X, y)
    K = gk.expected_kernel(to_unit_box(X), to_unit_box(X))
    W = 1 / (2 + 2 * np.cosh(model.decision_function(X)))
    influence = np.linalg.solve(model.alpha_ * np.eye(300) + K * W, K * W)
    centred = influence - np.average(influence, axis=0, weights=W)
    assert model.summary()["degrees_of_freedom"].sum() == pytest.approx(centred.trace(), rel=0.02)
