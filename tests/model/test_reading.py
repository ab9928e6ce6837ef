import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import mixed, numbers

import glasskern as gk


@pytest.fixture(scope="module", params=["additive", "expected", "tangent", "network", "linearized"])
def fitted(request):
    weights = np.random.default_rng(0).uniform(1, 5, 400)
    if request.param == "additive":
        X, y = mixed()
        X.index += 1000
        return gk.AdditiveClassifier().fit(X, y > 1.5, weights), X, weights
    X, _, _, classes = numbers()
    if request.param in ("expected", "tangent"):
        return (
            gk.KernelLogisticClassifier(kernel=request.param).fit(X, classes, weights),
            X,
            weights,
        )
    network = gk.SaturnnClassifier(width=500).fit(X, classes, weights)
    return network if request.param == "network" else network.linearized(), X, weights


def test_a_row_of_explain_sums_to_its_linear_predictor(fitted):
    model, X, _ = fitted
    terms = model.explain(X)
    assert terms.columns[0] == "(intercept)"
    assert list(terms.index) == list(getattr(X, "index", range(len(X))))
    assert_allclose(terms.sum(axis=1), model.decision_function(X), atol=1e-12)


def test_terms_have_mean_zero_and_their_spread_is_their_importance(fitted):
    model, X, weights = fitted
    terms, summary = model.explain(X).iloc[:, 1:], model.summary()
    assert_allclose(weights @ terms / weights.sum(), 0, atol=1e-10)
    spread = np.sqrt(weights @ terms[summary.index] ** 2 / weights.sum())
    assert_allclose(summary["importance"], spread)
    assert summary["importance"].is_monotonic_decreasing


def test_a_curve_holds_all_the_weight(fitted):
    model, X, weights = fitted
    for term in model.explain(X).columns[1:5]:
        assert model.curve(term)["weight"].sum() == pytest.approx(weights.sum())


def test_a_curve_lists_what_explain_gives():
    X, y = mixed()
    model = gk.AdditiveRegressor().fit(X, y)
    for name in X:
        curve = model.curve(name)
        probe = X.iloc[[0] * len(curve)].assign(**{name: curve["value"].to_numpy()})
        assert_allclose(model.explain(probe)[name], curve["effect"], atol=1e-12)
    assert list(model.curve("town")["kind"]) == ["value", "value", "value", "missing"]
    with pytest.raises(ValueError, match=r"'agee'.*'age'"):
        model.curve("agee")
