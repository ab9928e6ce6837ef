"""Every kind of PSD problem against cvxpy."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import glasskern as gk
from glasskern.psd.solver.general import rays_of

N, M, ALPHA = 40, 6, 0.01
RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, N)
PHI = np.exp(-((X[:, None] - np.linspace(-1, 1, M)) ** 2) / 0.3)
Y = np.sin(4 * X) + 0.5 + 0.2 * RNG.normal(size=N)
W = PHI.T @ PHI / N
THREE = np.column_stack([Y, -Y, X])
ORDERED = np.array([[-1.0, 1, 0], [0, -1, 1]])
PYRAMID = np.array([[1.0, 0, 1], [-1, 0, 1], [0, 1, 1], [0, -1, 1]])


def squares(target):
    return (
        lambda f: (np.sum((f - target) ** 2) / (2 * N), (f - target) / N),
        lambda f: cp.sum_squares(f - target) / (2 * N),
    )


LIKELIHOOD = (lambda f: (-np.mean(np.log(f)), -1 / (N * f)), lambda f: -cp.sum(cp.log(f)) / N)
KINDS = {
    "least squares": (squares(Y), {}),
    "strong Frobenius": (squares(Y), {"l2_ratio": 10}),
    "trace alone": (squares(Y), {"l2_ratio": 0}),
    "zero is best": (squares(-np.abs(Y)), {}),
    "large units": (squares(Y * 1e3), {"l2_ratio": 1e-5}),
    "linear term": (LIKELIHOOD, {"linear": W}),
    "linear term, trace alone": (LIKELIHOOD, {"linear": W, "l2_ratio": 0}),
    "unit integral": (LIKELIHOOD, {"unit_integral": W}),
    "unit integral, trace alone": (LIKELIHOOD, {"unit_integral": W, "l2_ratio": 0}),
    "orthant": (squares(THREE), {"cone": np.eye(3), "linear": 0.1 * W}),
    "ordered outputs": (squares(THREE), {"cone": ORDERED}),
    "dependent rows": (squares(THREE), {"cone": PYRAMID}),
}


def by_cvxpy(loss, l2_ratio=0.01, linear=None, unit_integral=None, cone=None):
    rays = np.ones((1, 1)) if cone is None else rays_of(cone)
    matrices = [cp.Variable((M, M), PSD=True) for _ in rays.T]
    f = cp.vstack([cp.sum(cp.multiply(PHI @ A, PHI), axis=1) for A in matrices]).T @ rays.T
    objective = loss(f[:, 0] if cone is None else f)
    for A, ray in zip(matrices, rays.T, strict=True):
        objective += ALPHA * (cp.trace(A) + l2_ratio / 2 * cp.sum_squares(A))
        objective += 0 if linear is None else ray.sum() * cp.trace(A @ linear)
    constraints = [] if unit_integral is None else [cp.trace(matrices[0] @ unit_integral) == 1]
    return cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)


@pytest.mark.parametrize(("losses", "arguments"), KINDS.values(), ids=KINDS)
def test_the_objective_is_cvxpys_and_early_gaps_are_honest(losses, arguments):
    best = by_cvxpy(losses[1], **arguments)
    found = gk.fit_psd(PHI, losses[0], alpha=ALPHA, **arguments)
    assert found.certificate.objective == pytest.approx(best, rel=1e-6, abs=1e-7)
    for steps in (1, 3, 10):
        with pytest.warns(ConvergenceWarning):
            early = gk.fit_psd(PHI, losses[0], alpha=ALPHA, max_iter=steps, tol=1e-300, **arguments)
        assert early.certificate.gap >= early.certificate.objective - found.certificate.objective
    if "unit_integral" in arguments:
        assert np.vdot(found.factor, W @ found.factor) == pytest.approx(1, abs=1e-12)
    if "cone" in arguments:
        anywhere = np.random.default_rng(1).normal(size=(500, M)) * 100
        assert (found.predict(anywhere) @ arguments["cone"].T).min() >= -1e-9


def test_the_papers_dual_in_n_numbers_recovers_the_same_matrix():
    """Maximise −L*(a) − ‖[S]₊‖²/(2λ₂) with S = −Σ aᵢφᵢφᵢᵀ − λ₁I; then A = [S]₊/λ₂."""
    l2, a, above = ALPHA, cp.Variable(N), cp.Variable((M, M), symmetric=True)
    S = -PHI.T @ cp.diag(a) @ PHI - ALPHA * np.eye(M)
    value = -(a @ Y + N * cp.sum_squares(a) / 2) - cp.sum_squares(above) / (2 * l2)
    dual = cp.Problem(cp.Maximize(value), [above >> (S + S.T) / 2])
    dual.solve(cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11)
    values, vectors = np.linalg.eigh(S.value)
    found = gk.fit_psd(PHI, squares(Y)[0], alpha=ALPHA, l2_ratio=1, tol=1e-11)
    assert_allclose(
        found.factor @ found.factor.T, vectors * np.maximum(values, 0) @ vectors.T / l2, atol=1e-4
    )
    assert found.certificate.objective == pytest.approx(dual.value, rel=1e-7)


def test_the_rays_of_a_cone():
    assert_allclose(rays_of(ORDERED)[:, :2], np.linalg.pinv(ORDERED), atol=1e-12)
    corners = {tuple(np.round(2 * ray)) for ray in rays_of(PYRAMID).T}
    assert corners == {(x, y, 1) for x in (-1, 1) for y in (-1, 1)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"alpha": 0}, "alpha must be a positive"),
        ({"phi": PHI * np.nan}, "phi holds NaN"),
        ({"loss": lambda f: f.sum()}, "loss must return a pair"),
        ({"loss": lambda f: (f.sum(), 1.0)}, "gradient of shape"),
        ({"phi": PHI * 0, "loss": LIKELIHOOD[0]}, "not finite"),
        ({"linear": np.eye(2)}, "linear must be 6 × 6"),
        ({"unit_integral": -W}, "positive semi-definite"),
        ({"cone": [[1], [-1]]}, "only f = 0"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        gk.fit_psd(**{"phi": PHI, "loss": squares(Y)[0], "alpha": ALPHA} | arguments)
