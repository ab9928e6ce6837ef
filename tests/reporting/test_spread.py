import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from presented import constant_scores, held_out_scores, scored, scorer
from scipy.stats import norm
from sklearn.metrics import mean_pinball_loss

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.reporting.page.calculator import answers_of
from glasskern.reporting.sections.fans import fan_view

KIND = "$k^$<b>"
KERNEL = {"features": "gaussian", "bandwidth": 1, "n_landmarks": 6, "alpha": 0.01}
rng = np.random.default_rng(0)
X = pd.DataFrame({"flag": rng.integers(2, size=200), "x": rng.uniform(size=200)})
X[KIND] = rng.choice(["c", "a", "b"], 200)
y = (5 * X["x"] + (X[KIND] == "a") + (0.2 + X["x"]) * rng.normal(size=200)).rename("y")
weights = rng.integers(3, size=200)


@pytest.fixture(scope="module")
def models():
    shaped = gk.MultiQuantileRegressor(quantiles=[0.8], shapes={"x": "increasing"}, interactions=0)
    return {
        "quantiles": gk.MultiQuantileRegressor(quantiles=(0.9, 0.1), interactions=0).fit(X, y),
        "shaped": shaped.fit(X, y),
        "median": gk.MultiQuantileRegressor(quantiles=[0.5], **KERNEL).fit(X[["flag", "x"]], y),
        "variance": gk.HeteroscedasticRegressor(interactions=0).fit(X, y),
        "kernel": gk.HeteroscedasticRegressor(**KERNEL).fit(X[["x"]], y),
    }


@pytest.fixture(params=["quantiles", "shaped", "median", "variance", "kernel"])
def model(request, models):
    return models[request.param]


def test_a_saved_model_comes_back(model, tmp_path):
    gk.save(model, tmp_path / "model.json")
    loaded = gk.load(tmp_path / "model.json")
    assert loaded.get_params() == model.get_params()
    method = "predict_quantiles" if hasattr(model, "quantiles") else "predict_interval"
    assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))


def test_quantiles_are_scored_at_the_levels_asked_for(models):
    model = models["quantiles"]
    high, low = model.predict_quantiles(X).T
    pairs = ((high, 0.9), (low, 0.1))
    losses = [mean_pinball_loss(y, q, alpha=level, sample_weight=weights) for q, level in pairs]
    inside = np.average(y.between(low, high), weights=weights)
    expected = {"pinball loss": np.mean(losses), "coverage of the 80% interval": inside}
    assert held_out_scores(model, X, y, weights) == pytest.approx(expected)
    assert constant_scores(model, X, y, weights)["pinball loss"] > np.mean(losses)
    below = scorer(model).coverage(scored(model, X, y, weights))
    assert below[0.9] == pytest.approx(np.average(y <= high, weights=weights))


def test_a_variance_model_is_scored_beside_one_gaussian(models):
    model = models["variance"]
    inside = y.between(*model.predict_interval(X).T).mean()
    expected = {"log-likelihood": model.score(X, y), "coverage of the 90% interval": inside}
    assert held_out_scores(model, X, y) == pytest.approx(expected)
    challenger = norm.logpdf(y, *norm.fit(y)).mean()
    assert constant_scores(model, X, y)["log-likelihood"] == pytest.approx(challenger)
    assert constant_scores(model, X, 0 * y) == {}


def test_missing_values_change_no_score_of_the_constant(models):
    gappy = X.assign(x=X["x"].where(X.index > 2))
    for model in (models["variance"], models["quantiles"]):
        assert constant_scores(model, gappy, y) == constant_scores(model, X, y)


def test_a_fan_is_the_prediction_with_the_other_columns_typical(models):
    model = models["quantiles"]
    record, (flag, x, _) = fitted_record(model), fitted_record(model).summaries
    view = fan_view(record, 2)
    rows = pd.DataFrame({"flag": flag.typical, "x": x.typical, KIND: view.labels})
    _, lower, upper = view.lines
    assert_allclose(np.c_[upper, lower], model.predict_quantiles(rows))
    assert fan_view(record, 0).labels == ("0", "1")
    (axes,) = gk.plot(model, KIND).axes
    assert axes.get_xticklabels()[-1].get_text() == "a"


def test_the_plot_leads_with_the_column_that_matters(model):
    figure = gk.plot(model)
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    names = [axes.get_label() for axes in figure.axes]
    assert names[0] == "x"
    assert ("coverage" in names) == hasattr(model, "quantiles")
    assert ("What drives the spread" in names) == (model.features == "learned")


@pytest.mark.parametrize(
    ("name", "rows"), [("shaped", (X, y)), ("median", ()), ("kernel", ()), ("kernel", (X, y))]
)
def test_the_report_states_its_assumption(models, tmp_path, name, rows):
    gk.report(models[name], tmp_path / "report.html", *rows)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "assumes new rows like the old ones" in page
    assert ("Test rows" in page) == bool(rows)
    assert KIND not in page


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("quantiles", ["10% quantile", "Median y", "90% quantile"]),
        ("shaped", ["Median y", "80% quantile"]),
        ("variance", ["Expected y", "Standard deviation", "90% prediction interval, from", "to"]),
    ],
)
def test_the_calculator_gives_the_models_outputs(models, name, labels):
    record = fitted_record(models[name])
    answers = answers_of(record)
    assert [answer.label for answer in answers] == labels
    assert {answer.output for answer in answers} == set(record.outputs(record.encode(X)))
