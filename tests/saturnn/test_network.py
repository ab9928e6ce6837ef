"""The network and its tangent kernel against the plain rows × neurons formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import dense_kernel_newton, kernel_objective, to_unit_box
from samples import numbers
from sklearn.exceptions import ConvergenceWarning

import glasskern as gk
from glasskern.runtime.progress import silent
from glasskern.saturnn.network import Network, train
from glasskern.saturnn.neurons import SortedColumn, Start
from glasskern.saturnn.scaling import Scale


def activations(X, start, biases):
    columns = np.concatenate([[j] * (s.stop - s.start) for j, s in enumerate(start.spans)])
    return start.signs * X[:, columns.astype(int)] + biases


def plain_psi(X, start, theta):
    beta, biases = np.split(theta[1:], 2)
    return (theta[0] + np.maximum(activations(X, start, biases), 0) @ beta) / np.sqrt(len(beta))


def plain_jacobian(X, start, theta):
    beta, biases = np.split(theta[1:], 2)
    a = activations(X, start, biases)
    return np.c_[np.ones(len(X)), np.maximum(a, 0), beta * (a > 0)] / np.sqrt(len(beta))


def small_network(width=40):
    X, _, _, y = numbers(80)
    X[:, 2] = np.round(X[:, 2])
    start = Start.draw(width, 3, 1.0, 0)
    network = Network([SortedColumn(x, Scale(-1, 1, 1)) for x in X.T], start)
    return network, start, X, y * 1.0


@pytest.mark.parametrize("width", [1, 40])
def test_passes_and_curves_equal_the_plain_formulas(width):
    network, start, X, _ = small_network(width)
    rng = np.random.default_rng(1)
    theta, per_row = network.origin + rng.normal(size=2 * width + 1), rng.normal(size=80)
    theta[-1] = 1.0  # Some rows lie exactly on this kink.
    psi = network.at(theta)
    assert_allclose(psi.at_rows(), plain_psi(X, start, theta), atol=1e-12)
    gradient = per_row @ plain_jacobian(X, start, theta)
    assert_allclose(network.gradient(psi, per_row), gradient, atol=1e-12)

    on_kinks = np.tile((-start.signs * start.biases)[:, None], 3)
    probes = np.vstack([X, X * 100, on_kinks])
    tangent = plain_jacobian(probes, start, network.origin) @ (theta - network.origin)
    for found, expected in [
        (psi, plain_psi(probes, start, theta)),
        (network.linearized(theta), plain_psi(probes, start, network.origin) + tangent),
    ]:
        curves = sum(curve(probes[:, j]) for j, (curve, _) in enumerate(found.curves()))
        assert_allclose(found.constant + curves, expected, atol=1e-10)


def test_the_gradient_equals_finite_differences():
    network, _, _, y = small_network()
    theta = network.origin
    differences = [
        y @ (network.at(theta + step).at_rows() - network.at(theta - step).at_rows()) / 2e-7
        for step in 1e-7 * np.eye(len(theta))
    ]
    assert_allclose(network.gradient(network.at(theta), y), differences, atol=1e-6)


@pytest.mark.parametrize("limit", [0.1, 3.0])
def test_the_ball_holds_however_few_the_steps(limit):
    network, _, _, y = small_network()
    fits = [train(network, y, np.ones(80), limit, 0, steps, silent) for steps in (1, 2, 5, 20, 100)]
    distances = [np.linalg.norm(theta - network.origin) for theta, _ in fits]
    losses = [certificate.objective for _, certificate in fits]
    assert max(distances) == pytest.approx(limit, rel=1e-12)
    assert (np.diff(losses) <= 0).all()
    assert losses[-1] < losses[0]


def test_the_tangent_kernel_is_the_product_of_gradients():
    network, start, X, _ = small_network()
    X = np.vstack([X, np.tile((-start.signs * start.biases)[:, None], 3)])
    J = plain_jacobian(X, start, network.origin)
    assert_allclose(gk.tangent_kernel(X, X[50:], width=40), J @ J[50:].T, atol=1e-12)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (1, 5)], ids=["inside", "outside"])
def test_the_tangent_kernel_nears_the_expected_one_as_one_over_root_p(low, high):
    rng = np.random.default_rng(0)
    X = rng.uniform(low, high, (10, 2)) * rng.choice([-1, 1], (10, 2))
    widths = [30, 300, 3000, 30_000]

    def error(width):
        drawn = [gk.tangent_kernel(X, X, width=width, random_state=seed) for seed in range(20)]
        return np.sqrt(np.mean((drawn - gk.expected_kernel(X, X, width=width)) ** 2))

    slope = np.polyfit(np.log(widths), np.log([error(width) for width in widths]), 1)[0]
    assert slope == pytest.approx(-0.5, abs=0.06)


def test_a_wider_network_is_nearer_its_linearisation():
    X, _, _, y = numbers(200)
    errors = []
    for width in (100, 3000, 100_000):
        model = gk.SaturnnClassifier(width=width, max_distance=5, tol=1e-3).fit(X, y)
        assert model.distance_ == pytest.approx(5)
        errors.append(
            np.abs(model.decision_function(X) - model.linearized().decision_function(X)).max()
        )
    assert errors[0] > 3 * errors[1] > 9 * errors[2] > 0


@pytest.mark.parametrize(("width", "scale"), [(2, True), (50, False), (5000, True)])
def test_tangent_regression_equals_dense_newton(width, scale):
    X, _, _, y = numbers(300, 4)
    new, ones = X[:50] * 4, np.ones(300)
    drawn = {"width": width, "random_state": 3}
    model = gk.KernelLogisticClassifier(kernel="tangent", scale=scale, **drawn).fit(X, y)
    seen, probes = (to_unit_box(X), to_unit_box(new, X)) if scale else (X, new)
    K = gk.tangent_kernel(seen, seen, **drawn)
    a = dense_kernel_newton(K, y, ones, model.alpha_)
    assert_allclose(model.decision_function(X), K @ a, atol=1e-6)
    assert_allclose(
        model.decision_function(new), gk.tangent_kernel(probes, seen, **drawn) @ a, atol=1e-6
    )
    best = kernel_objective(K, y, ones, model.alpha_, a)
    assert model.certificate_.objective == pytest.approx(best, rel=1e-10)


def test_the_network_starts_from_the_kernels_draw():
    _, start, X, y = small_network()
    model = gk.SaturnnClassifier(width=40, max_distance=1e-9, scale=False).fit(X, y)
    origin = np.r_[start.beta_0, start.beta, start.biases]
    assert_allclose(model.decision_function(X), plain_psi(X, start, origin), atol=1e-8)


def test_the_automatic_distance_is_the_norm_of_the_expected_kernel_fit():
    X, _, _, y = numbers(200)
    kernel = gk.KernelLogisticClassifier(width=1000).fit(X, y)
    network = gk.SaturnnClassifier(width=1000).fit(X, y)
    norm = np.sqrt(kernel.dual_coef_ @ kernel.decision_function(X))
    assert network.max_distance_ == pytest.approx(norm, rel=1e-4)
    assert network.certificate_.gap is None
    with pytest.warns(ConvergenceWarning):
        free = gk.SaturnnClassifier(width=1000, max_distance=None, max_iter=300).fit(X, y)
    assert free.distance_ > norm
    assert free.certificate_.objective < network.certificate_.objective


def test_a_network_and_its_linearisation_are_saved_and_drawn(tmp_path):
    X, _, _, y = numbers(100)
    network = gk.SaturnnClassifier(width=200).fit(X, y)
    for model in (network, network.linearized()):
        gk.save(model, tmp_path / "model.json")
        loaded = gk.load(tmp_path / "model.json")
        assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
        assert loaded.linearized().explain(X).equals(network.linearized().explain(X))
    gk.report(network, tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8").count("<svg") >= 3


@pytest.mark.parametrize("seed", range(3))
def test_the_network_starts_near_zero(seed):
    X, start = to_unit_box(numbers(80)[0]), Start.draw(10_000, 3, 1.0, seed)
    assert np.abs(plain_psi(X, start, np.r_[start.beta_0, start.beta, start.biases])).max() < 0.05
