"""The confidence intervals of `validate`, and the frames that each kind of model gets."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from scipy.special import expit
from sklearn.base import clone

import glasskern as gk
from glasskern.metrics.estimates import SHARE, Clusters, Estimate
from glasskern.validation import scorers
from glasskern.validation import validation as module
from glasskern.validation.validate import validation_of


def table(n=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n), "e": rng.uniform(1, 2, n)})
    outcomes = {
        "classes": rng.random(n) < expit(X["a"] + X["b"]),
        "three": np.digitize(X["a"] + rng.normal(size=n), [-0.5, 0.5]),
        "gaussian": X["a"] + X["b"] + rng.normal(size=n),
        "poisson": rng.poisson(X["e"] * np.exp(X["a"] / 2)),
        "gamma": rng.gamma(2, np.exp(X["a"] / 2)),
    }
    return X, pd.DataFrame(outcomes)


def additive(kind, **settings):
    if kind in ("classes", "three"):
        return gk.AdditiveClassifier(interactions=0, **settings)
    exposure = "e" if kind == "poisson" else None
    return gk.AdditiveRegressor(family=kind, exposure=exposure, interactions=0, **settings)


def widths(scores):
    return scores["upper"] - scores["lower"]


@pytest.mark.parametrize("kind", ["classes", "three", "gaussian", "poisson", "gamma"])
def test_an_influence_is_the_derivative_in_the_weight(kind):
    X, Y = table()
    model, weights = additive(kind).fit(X, Y[kind]), 1.0 + np.arange(len(X)) % 3

    def estimates(change):
        changed = weights + change * (X.index == 7)
        checks = validation_of(model, X, Y[kind], changed)
        return checks.scorer.estimates(checks.sample.ours)

    before, after = estimates(0), estimates(1e-3)
    for name, own in before.items():
        slope = (after[name].value - own.value) / 1e-3 * weights.sum()
        # The AUC's have a factor for small samples, and a gamma fit's use Fisher's information.
        slack = 0.1 if kind == "gamma" and "calibration" in name else 0.01
        assert own.influences[7] == pytest.approx(slope, rel=slack), name


def test_intervals_cover_skewed_means_and_rare_shares():
    rng, held = np.random.default_rng(0), []
    for _ in range(1000):
        weights = rng.lognormal(0, 0.5, 200)
        clusters, is_rare = Clusters(weights), 1.0 * (rng.random(200) < 0.05)
        skewed = clusters.interval(Estimate.of_mean(rng.normal(size=200) ** 2, weights), 0.95)
        share = clusters.interval(Estimate.of_mean(is_rare, weights, SHARE), 0.95)
        held.append([skewed[0] < 1, skewed[1] > 1, share[0] < 0.05 < share[1]])
    below, above, share = np.mean(held, axis=0)
    assert 0.96 < min(below, above) <= max(below, above) < 0.99
    assert 0.92 < share < 0.98


@pytest.mark.parametrize("kind", ["classes", "poisson"])
def test_weights_count_rows_only_as_frequencies(kind):
    X, Y = table()
    y, counts = Y[kind], 1 + np.arange(len(X)) % 3
    model = additive(kind, frequency_weights=True).fit(X, y)
    repeated = gk.validate(model, X.loc[X.index.repeat(counts)], y.repeat(counts))
    counted = gk.validate(model, X, y, sample_weight=counts)
    for name in {"scores", "calibration_curve", "decision"} & counted.keys():
        pd.testing.assert_frame_equal(counted[name], repeated[name])
    model.set_params(frequency_weights=False)
    light, heavy = (gk.validate(model, X, y, sample_weight=k * counts).scores for k in (1, 1000))
    pd.testing.assert_frame_equal(light, heavy)
    assert (widths(light) > 1.2 * widths(counted.scores)).all()


def test_copies_and_rows_of_one_group_are_one_observation():
    X, Y = table()
    X, y = X.assign(person=X.index // 3), Y["gaussian"]
    new = X.assign(person=X.index + 1000)
    for model, jitter in ((additive("gaussian"), 0), (additive("gaussian", groups="person"), 1e-9)):
        model.fit(X if jitter else X[["a", "b"]], y)
        more = y.repeat(4) + jitter * np.arange(4 * len(y))
        found = gk.validate(model, new.loc[new.index.repeat(4)], more).scores
        pd.testing.assert_frame_equal(found, gk.validate(model, new, y).scores, atol=1e-5)


def test_errors_that_last_over_dates_widen_the_interval():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=500)})
    y = np.random.default_rng(0).normal(size=500)
    model = gk.AdditiveRegressor(time="day", family="gaussian").fit(days[:100], y[:100])
    lasting, passing = (
        widths(gk.validate(model, days[100:], each).scores)["calibration intercept"]
        for each in (y[100:120].repeat(20), np.tile(y[100:120], 20) + y[100:] / 10)
    )
    assert lasting > 4 * passing


def test_a_subgroup_scores_as_its_rows_alone_however_few():
    X, Y = table()
    y = Y["classes"]
    model, other = (additive("classes").fit(X[names], y) for names in (["a", "b"], ["a"]))
    X["site"] = np.where(X.index < 2, "pair", np.where(y & (X.index < 40), "cases", "rest"))
    X.loc[2, "site"] = None
    found = gk.validate(model, X, y, by=["site", "e"], against=other, level=0.9).subgroups
    sites = found[found["column"] == "site"].set_index(["group", "score"])
    rest = X["site"] == "rest"
    alone = gk.validate(model, X[rest], y[rest], against=other, level=0.9).scores
    pd.testing.assert_frame_equal(sites.loc["rest", list(alone)], alone)
    assert list(sites.loc["cases"].index) == ["log-loss", "accuracy"]
    assert sites.loc["missing", "lower"].isna().all()
    assert found.query("column == 'e' and score == 'accuracy'")["rows"].sum() == len(X)


def test_a_calibration_slope_and_curve_show_predictions_that_are_too_bold():
    X, Y = table(3000)
    model = additive("poisson").fit(X, Y["poisson"])
    rates = 2 * np.sqrt(model.predict(X) / X["e"])
    found = gk.validate(model, X, np.random.default_rng(1).poisson(rates * X["e"]))
    assert found.scores.loc["calibration slope", "model"] == pytest.approx(0.5, abs=0.04)
    curve = found.calibration_curve
    assert (2 * np.sqrt(curve["prediction"])).between(curve["lower"], curve["upper"]).mean() > 0.9
    assert (curve["upper"] / curve["lower"]).max() < 1.3


MEANS = {"scores", "calibration", "calibration_curve", "actual_expected", "lift"}
KINDS = {
    "quantiles": (gk.MultiQuantileRegressor(), "gaussian", {"scores"}),
    "variance": (gk.HeteroscedasticRegressor(), "gaussian", MEANS),
    "nonnegative": (gk.NonNegativeRegressor(), "gamma", MEANS),
    "kernel": (gk.KernelLogisticClassifier(), "classes", MEANS | {"decision"}),
    "three": (additive("three"), "three", MEANS),
    "ordinal": (additive("three", ordinal=True), "three", MEANS),
    "density": (gk.PSDDensity(), None, {"scores"}),
    "table density": (gk.PSDDensity(), None, {"scores"}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_validated_and_ties_with_itself(kind):
    (model, target, frames), (X, Y) = KINDS[kind], table(120)
    X = X[["a"]].assign(**{"c": Y["classes"].astype(str)} if kind == "table density" else {})
    y = Y.get(target)
    model = clone(model).fit(X, y)
    for cv in (None, 2):
        found = gk.validate(model, X.assign(side=X["a"] > 0), y, against=model, by="side", cv=cv)
        assert found.keys() == frames | {"subgroups"}
        scores = found.scores
        assert ((scores["lower"] < scores["model"]) & (scores["model"] <= scores["upper"])).all()
        np.testing.assert_allclose(scores["difference"], 0, atol=1e-9)


@pytest.mark.filterwarnings("ignore:bounds gives no window")
def test_an_intensity_is_scored_on_all_its_events(intensity, events):
    scores = gk.validate(intensity, events, None).scores.iloc[0]
    assert scores["model"] == pytest.approx(intensity.score(events))
    found = gk.validate(intensity, events, None, cv=2).scores.iloc[0]
    assert scores["lower"] < found["model"] < scores["model"]
    with pytest.raises(ValueError, match="by is not for it"):
        gk.validate(intensity, events, None, by=0)
    with pytest.raises(ValueError, match="An intensity takes none"):
        gk.validate(intensity, events, None, against=intensity)


@pytest.mark.parametrize("given", [{"times": [1]}, {"cause": 1}, {"level": 95}])
def test_an_argument_without_a_use_is_refused(given):
    X, Y = table(40)
    model = additive("gaussian").fit(X, Y["gaussian"])
    with pytest.raises(ValueError, match=f"^{next(iter(given))} "):
        gk.validate(model, X, Y["gaussian"], **given)


def test_a_very_large_table_is_sampled_where_sums_do_not_serve(monkeypatch):
    X, Y = table(4000)
    y = Y["gaussian"]
    model, other = (additive("gaussian").fit(X[names], y) for names in (["a", "b"], ["a"]))
    whole = gk.validate(model, X, y, against=other).scores
    monkeypatch.setattr(module, "_MOST_SENT", 2000)
    frame = dd.from_pandas(X.assign(y=y), 3)
    with Client(processes=False, n_workers=1, dashboard_address=None):
        found = gk.validate(model, frame, frame["y"], against=other)
    assert len(found.residuals) == pytest.approx(1000, abs=100)
    summed, exact = ["RMSE", "R²", "log score"], ["model", "against", "difference", "constant"]
    pd.testing.assert_frame_equal(found.scores.loc[summed, exact], whole.loc[summed, exact])
    np.testing.assert_allclose(widths(found.scores)[summed], widths(whole)[summed], rtol=0.2)

    monkeypatch.setattr(scorers, "_MOST_LAWS", 1000)
    found = gk.validate(model, X, y)
    assert len(found.residuals) == pytest.approx(1000, abs=100)
    assert widths(found.scores)["log score"] == pytest.approx(2 * widths(whole)["log score"], 0.2)
