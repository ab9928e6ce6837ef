"""The paths for large tables against those for small ones."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import mixed, numbers

import glasskern as gk
from glasskern.additive.fit import Settings, fit_additive
from glasskern.additive.solver import passes
from glasskern.additive.solver.newton import Curvature, solve
from glasskern.additive.terms.columns import Input
from glasskern.families.binomial import Binomial
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.runtime.progress import silent


@pytest.fixture
def sketched(monkeypatch):
    monkeypatch.setattr(passes, "_MOST_WORK", 0)
    monkeypatch.setattr(passes, "_FEW_ROWS", 0)


def test_a_sketch_has_exact_own_blocks_and_leads_to_the_same_optimum(sketched):
    X, _, _, y = numbers(2000, 4)
    X[::7, 1] = np.nan
    table = LocalBatches.of(Batch(X, y * 1.0, np.ones(2000)))
    fit = fit_additive(
        table, [Input(j) for j in range(4)], [Binomial()], Settings([(0, 1), (3, 1)])
    )
    state, at = fit.states[0], fit.states[0].point.coefficients
    sketch, whole = state.likelihood.hessian(at), state.likelihood.whole_if_possible().hessian(at)
    assert type(sketch) is not type(whole)
    for found, expected in zip(sketch.own, whole.own, strict=True):
        assert_allclose(found, expected, atol=1e-8)
    zero = state.likelihood.at(0 * at)
    exact = replace(
        state,
        likelihood=state.likelihood.whole_if_possible(),
        curvature=Curvature(whole, at),
        point=zero,
    )
    assert fit.certificate.objective == pytest.approx(
        solve(exact, 1e-12, 200, silent)[1].objective, rel=1e-8
    )


@pytest.mark.parametrize(
    "arguments", [{}, {"shapes": {"income": "increasing"}, "interactions": [("income", "town")]}]
)
def test_a_sketch_gives_nearly_the_same_model_even_with_twin_columns(arguments, monkeypatch):
    X, y = mixed(3000)
    X = X.assign(twin=X["age"], region=X["town"] == "east", constant=1)
    expected = gk.AdditiveRegressor(**arguments).fit(X, y).predict(X)
    monkeypatch.setattr(passes, "_MOST_WORK", 0)
    monkeypatch.setattr(passes, "_FEW_ROWS", 0)
    assert np.std(gk.AdditiveRegressor(**arguments).fit(X, y).predict(X) - expected) < 0.01


def test_near_copies_of_a_column_get_no_pairs_from_a_sketch(sketched):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 1)) + 0.05 * rng.normal(size=(10_000, 12))
    y = np.sin(3 * X[:, 0]) + 0.3 * rng.normal(size=10_000)
    assert gk.AdditiveRegressor().fit(X, y).interactions_ == []


def test_three_classes_on_a_sketch(sketched):
    X, _, y, _ = numbers(1000)
    classes = np.digitize(y, [-0.5, 0.5])
    assert gk.AdditiveClassifier().fit(X, classes).score(X, classes) > 0.75


def test_more_knots_than_a_dense_solve_could_take():
    X, signal, y, _ = numbers(1500, 100)
    model = gk.AdditiveRegressor().fit(X[:1000], y[:1000])
    assert np.std(model.predict(X[1000:]) - signal[1000:]) < 0.2
