"""The chosen variance components, against a dense, direct maximum of the marginal likelihood.

The update draws components of one kind together, and judges fits by the rows' own noise. So it
stops a little short of the maximum, but far nearer than a wrong smoothing does.
"""

import numpy as np
import pytest
from references import DenseProblem
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from small_fits import drawn, small_fit

from glasskern.families.binomial import Binomial
from glasskern.families.gamma import Gamma
from glasskern.families.gaussian import Gaussian
from glasskern.families.poisson import Poisson
from glasskern.gam.fit import Settings, fit_additive
from glasskern.gam.smoothing import reml
from glasskern.gam.terms.curve import Smooth
from glasskern.gam.terms.factor import Factor
from glasskern.gam.terms.random_effect import RandomEffect
from glasskern.rows.batches import Batch, LocalBatches


class Laplace:
    """At the prior deviations σ: −loss/φ − ½‖z‖² − ½·log det A, at the mode z."""

    def __init__(self, dense, scales):
        F, z = dense.B * scales, np.zeros(len(scales))
        weights = dense.weights / dense.dispersion
        for _ in range(50):
            value, residual, curvature = dense.family(dense.y, dense.base + F @ z)
            root = cho_factor(np.eye(len(z)) + F.T @ (F * (weights * curvature)[:, None]))
            step = cho_solve(root, F.T @ (weights * residual) - z)
            if np.abs(step).max() < 1e-7:
                break
            z += step / max(np.abs(F @ step).max() / 2, 1)
        self.value = -weights @ value - z @ z / 2 - np.log(root[0].diagonal()).sum()
        self.edfs = 1 - cho_solve(root, np.eye(len(z))).diagonal()
        self.z, self.linear = z, F @ z


def maximum(dense):
    """By quasi-Newton steps from equal components. The slope leaves out how W moves with θ."""
    loadings, intercept = dense.design.loadings.toarray(), dense.scales[0] ** 2 / 1e6

    def at(logs):
        variances = np.r_[intercept, np.exp(logs)]
        priors = variances @ loadings
        found = Laplace(dense, np.sqrt(priors))
        slopes = variances * (loadings @ ((found.z**2 - found.edfs) / np.maximum(priors, 1e-300)))
        return found, slopes[1:] / 2

    def negated(logs):
        found, slopes = at(logs)
        return -found.value, -slopes

    start = np.full(len(loadings) - 1, -4.0)
    best = minimize(negated, start, jac=True, bounds=[(-16, 4)] * len(start), tol=1e-5)
    return at(best.x)[0]


@pytest.mark.parametrize(
    ("family", "kind", "pairs"),
    [
        (Gaussian(), Factor, 0),
        (Binomial(), Factor, 0),
        (Poisson(), Factor, 0),
        (Gamma(), Factor, 0),
        (Gaussian(), Factor, [(0, 1)]),
        (Gaussian(), RandomEffect, 0),
        (Binomial(), RandomEffect, 0),
    ],
)
def test_the_smoothing_is_near_the_maximum_of_the_marginal_likelihood(family, kind, pairs):
    rng, n = np.random.default_rng(0), 800
    X = np.column_stack([rng.uniform(-2, 2, (n, 2)), rng.integers(25, size=n)])
    signal = np.sin(2 * X[:, 0]) + X[:, 1] / 2 + rng.normal(0, 0.5, 25)[X[:, 2].astype(int)]
    signal += bool(pairs) * np.sin(X[:, 0]) * X[:, 1] / 2
    rows = LocalBatches.of(Batch(X, drawn(family, signal, rng), np.ones(n)))
    effects = [Smooth(0), Smooth(1), kind(2, n_levels=25)]
    fit = fit_additive(rows, effects, family, Settings(pairs, max_knots=10 if pairs else 20))
    dense = DenseProblem(fit.solutions[0], X)
    best, ours = maximum(dense), Laplace(dense, dense.scales)
    assert -0.05 < best.value - ours.value < 2
    error = np.sqrt(np.mean(dense.errors(dense.B) ** 2))
    assert np.std(ours.linear - best.linear) < error / 3
    # The second curve is a line, on which the maximum follows noise and the update does not.
    found, expected = (dense.design.by_term(each.edfs)[[1, 3]] for each in (ours, best))
    assert found == pytest.approx(expected, abs=0.5)
    for factor in (0.4, 2.5):
        wrong = Laplace(dense, np.r_[dense.scales[0], factor * dense.scales[1:]])
        assert best.value - wrong.value > 10


@pytest.mark.parametrize("family", [Gaussian(), Binomial()], ids=repr)
def test_the_short_cuts_of_a_tall_table_give_the_same_smoothing(family, monkeypatch):
    plain, X = small_fit(family, n=3000, max_knots=20)
    monkeypatch.setattr(reml, "_TALL", 0)
    tall, _ = small_fit(family, n=3000, max_knots=20)
    dense, other = (DenseProblem(each.solutions[0], X) for each in (plain, tall))
    assert 0 < np.std(dense.linear - other.linear) < np.mean(dense.errors(dense.B)) / 5
