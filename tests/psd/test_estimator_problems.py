"""The problems that the estimators pose, against cvxpy."""

import warnings

import cvxpy as cp
import numpy as np
import pytest

import glasskern as gk

X = np.random.default_rng(0).normal(size=(60, 1))
X = (X - X.mean()) / X.std()
Y = np.maximum(np.sin(2 * X[:, 0]), 0) + 0.1 * np.random.default_rng(1).normal(size=60)
KERNEL = {"features": "gaussian", "bandwidth": 0.7, "n_landmarks": 6, "alpha": 0.02}


def psd_model(landmarks):
    """A, the features as a function of x, and f at the rows."""

    def kernel(x):
        return np.exp(-((x - landmarks.T) ** 2) / (2 * 0.7**2))

    def features(x):
        return np.linalg.solve(np.linalg.cholesky(kernel(landmarks)), kernel(x).T).T

    A = cp.Variable((6, 6), PSD=True)
    return A, features, cp.sum(cp.multiply(features(X) @ A, features(X)), axis=1)


def assert_solves(model, objective):
    best = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    assert model.set_params(tol=1e-8).fit(X, Y).certificate_.objective == pytest.approx(
        best, abs=1e-7
    )
    for steps in (1, 4):
        with warnings.catch_warnings(action="ignore"):
            early = model.set_params(max_iter=steps).fit(X, Y).certificate_
        assert early.gap >= early.objective - best > 1e-7


def test_non_negative_least_squares():
    model = gk.NonNegativeRegressor(**KERNEL).fit(X, Y)
    A, _, f = psd_model(model._record.head.forms.basis.landmarks)
    penalty = 0.02 * (cp.trace(A) + 0.005 * cp.sum_squares(A))
    assert_solves(model, cp.sum_squares(f - Y / np.sqrt(np.mean(Y**2))) / 120 + penalty)


@pytest.mark.parametrize(("estimator", "end"), [(gk.PSDDensity, None), (gk.PSDIntensity, 3.0)])
def test_likelihood(estimator, end):
    model = estimator(bounds=end and {0: (-end, end)}, **KERNEL).fit(X)
    A, features, f = psd_model(model._record.density.form.means[:6])
    nodes, weights = (each * (end or 9) for each in np.polynomial.legendre.leggauss(200))
    W = features(nodes[:, None]).T * weights @ features(nodes[:, None])
    assert_solves(model, -cp.sum(cp.log(f)) / 60 + cp.trace(A @ W) + 0.02 * cp.trace(A))
