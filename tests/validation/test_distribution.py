"""The checks of a regression's whole distribution, and the pages of models with several sums."""

import html
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from outcome_tables import counts, gamma, tweedie
from presented import compared
from scipy import stats
from scipy.special import expit
from sklearn.metrics import mean_poisson_deviance

import glasskern as gk
from glasskern.describing.models import describe
from glasskern.estimators.base import fitted_record
from glasskern.rows.batches import Batch
from glasskern.validation import rootogram
from glasskern.validation.comparisons import worst_misses
from glasskern.validation.residuals import Residuals, along, overall, row_worth

pytestmark = pytest.mark.filterwarnings("ignore:The target .* far from")

TRUE = {
    "normal": {},
    "fanning": {"family": "gaussian", "dispersion": "varying"},
    "outliers": {"family": "huber"},
    "counts": {"family": "negative_binomial"},
    "extra zeros": {"family": "poisson", "hurdle": True, "exposure": "e"},
    "costs": {"family": "gamma"},
    "claims": {"family": "tweedie", "power": 1.2},
    "successes": {"family": "binomial", "exposure": "e"},
}


def table(kind, seed=1, n=1500):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.uniform(-2, 2, n), "b": rng.random(n)}, 7 * np.arange(n))
    eta, trials, noise = np.sin(X["a"].to_numpy()), rng.integers(1, 9, n), rng.normal(size=n)
    mean = np.exp(eta)
    y = {
        "normal": eta + noise,
        "fanning": eta + noise * np.exp(2 * X["b"]),
        "outliers": eta + noise + 100 * (rng.random(n) < 0.03),
        "skewed": eta + rng.exponential(size=n) - 3,
        "counts": counts(rng, 8 * mean, 0.5),
        "extra zeros": (rng.random(n) < expit(2 * X["b"])) * rng.poisson(2 * mean * trials),
        "costs": gamma(rng, mean, 0.5),
        "claims": tweedie(rng, mean, 1.25, 1.2),
        "successes": rng.binomial(trials, expit(2 + 2 * eta)),
    }[kind]
    X = X.assign(e=trials) if "exposure" in TRUE.get(kind, ()) else X
    return X, pd.Series(np.asarray(y, float), X.index, name="y")


@cache
def fitted(kind, **arguments):
    model = gk.AdditiveRegressor(interactions=0, max_knots=8, **arguments)
    return model.fit(*table(kind, seed=0))


def true_model(kind):
    return fitted(kind, **TRUE[kind])


def text_of(model, tmp_path, *rows):
    gk.report(model, tmp_path / "page.html", *rows)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    ids = re.findall(r'<(?:section|article|details) id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", page)).split())


@pytest.mark.parametrize("kind", TRUE)
def test_a_true_model_has_normal_residuals_and_gets_no_advice(kind):
    model, (X, y) = true_model(kind), table(kind)
    weights = np.arange(len(y)) % 3
    found, kept = gk.validate(model, X, y, sample_weight=weights), weights > 0
    assert found.advice is None
    assert found.residuals.index.equals(X.index[kept])
    np.testing.assert_allclose(found.residuals["prediction"], model.predict(X)[kept])
    assert stats.kstest(found.residuals["residual"], "norm").statistic < 0.06
    places = stats.norm.cdf(found.residuals["residual"])
    assert (places <= model.cdf(X, y)[kept] + 1e-9).all()
    assert (places >= model.cdf(X, y - 1e-12)[kept] - 1e-9).all()
    low, high = model.predict_interval(X).T
    covered = np.average((low <= y) & (y <= high), weights=weights)
    assert found.scores.loc["coverage of the 90% interval", "model"] == pytest.approx(covered)
    again = gk.validate(model, X, y, sample_weight=weights)
    pd.testing.assert_frame_equal(again.residuals, found.residuals)


def test_the_log_score_and_the_rootogram_equal_plain_sums():
    model, (X, y) = true_model("successes"), table("successes")
    weights = 1.0 + np.arange(len(y)) % 3
    found = gk.validate(model, X, y, sample_weight=weights)
    logs = np.log(model.cdf(X, y) - model.cdf(X, y - 1))
    assert found.scores.loc["log score", "model"] == pytest.approx(logs @ weights / weights.sum())
    bins = found.rootogram.set_index("group")
    for k in range(9):
        expected = weights @ (model.cdf(X, k) - model.cdf(X, k - 1))
        plain = [(y == k).sum(), weights @ (y == k), expected]
        np.testing.assert_allclose(bins.loc[str(k)], plain)
    assert len(bins) == 9


def test_a_sampled_rootogram_counts_every_row_and_keeps_the_zeros_apart(monkeypatch):
    model, (X, y) = true_model("claims"), table("claims")
    whole = gk.validate(model, X, y).rootogram
    assert whole.loc[0].tolist()[:2] == ["0", (y == 0).sum()]
    monkeypatch.setattr(rootogram, "_MOST_ROWS", 500)
    sampled = gk.validate(model, X, y).rootogram
    assert sampled.loc[0, "rows"] == whole.loc[0, "rows"]
    assert sampled["rows"].sum() == len(y)
    assert 0 < abs(sampled.loc[0, "expected"] / whole.loc[0, "expected"] - 1) < 0.08


@pytest.mark.parametrize(
    ("kind", "wrong", "right"),
    [
        ("fanning", {}, TRUE["fanning"]),
        ("outliers", {}, TRUE["outliers"]),
        ("costs", {}, TRUE["costs"]),
        ("counts", {}, TRUE["counts"]),
        ("counts", {"family": "poisson"}, TRUE["counts"]),
        ("claims", {"family": "tweedie"}, {"family": "tweedie", "power": "auto"}),
        ("successes", {"family": "poisson", "exposure": "e"}, {"family": "binomial"}),
        (
            "extra zeros",
            {"family": "poisson", "exposure": "e"},
            {"family": "negative_binomial", "hurdle": True},
        ),
        ("skewed", {}, {}),
    ],
)
def test_a_wrong_family_is_told_the_right_one(kind, wrong, right):
    advice = gk.validate(fitted(kind, **wrong), *table(kind)).advice
    assert advice.arguments == right
    assert advice.gain > 0.01
    assert advice.estimator == ("AdditiveRegressor" if right else "MultiQuantileRegressor")


def test_neither_one_mistyped_row_nor_a_drifted_level_changes_the_family():
    X, y = table("normal")
    for changed in (y.mask(y.index == 0, 1e6), y + 0.5, 1.3 * y):
        assert gk.validate(true_model("normal"), X, changed).advice is None


def test_impossible_outcomes_are_counted_and_change_no_advice(tmp_path):
    model, (X, y) = fitted("costs", family="tweedie", power=1.9), table("costs")
    y.iloc[:2] = 0
    with pytest.warns(UserWarning, match="outcome of 2 rows for impossible"):
        found = gk.validate(model, X, y)
    assert found.scores.loc["log score", "model"] == -np.inf
    assert np.isfinite(found.residuals).all(axis=None)
    assert found.advice is None
    text = text_of(model, tmp_path, X, y)
    assert "log score −∞" in text
    assert "The model takes the outcome of 2 rows for impossible" in text
    fanning = y ** np.exp(X["b"] - 0.5)
    with pytest.warns(UserWarning, match="impossible"):
        advice = gk.validate(model, X, fanning).advice
    without = gk.validate(model, X.iloc[2:], fanning.iloc[2:]).advice
    assert advice.arguments["dispersion"] == without.arguments["dispersion"] == "varying"
    assert advice.gain == pytest.approx(without.gain, abs=0.02)


@pytest.mark.filterwarnings("ignore:The model takes the outcome of")
@pytest.mark.parametrize("kind", ["normal", "claims", "extra zeros"])
def test_one_row_or_equal_outcomes_can_be_checked(kind):
    X, y = table(kind, n=50)
    for rows in ((X[:1], y[:1]), (X, 0 * y)):
        found = gk.validate(true_model(kind), *rows)
        assert np.isfinite(found.residuals).all(axis=None)
        assert found.rootogram["expected"].sum() == pytest.approx(len(rows[0]))


@pytest.mark.parametrize("unit", [0.5, 1])
def test_rounded_outcomes_are_counted_as_the_law_would_round(unit):
    X, y = table("normal", n=20_000)
    bins = gk.validate(true_model("normal"), X, unit * (y / unit).round()).rootogram
    assert (bins["actual"] - bins["expected"]).abs().max() < 0.015 * len(y)


def alarms(values, worth=1.0):
    ones = np.ones(len(values))
    found = Residuals(ones, values, ones)
    running = along(np.arange(len(values), dtype=float), found, worth)
    return overall(found, worth).sides.any(), any(own.sides.any() for _, own in running)


def test_envelopes_hold_chance_and_a_negligible_misfit_but_no_more():
    rng = np.random.default_rng(0)
    assert np.mean([alarms(rng.normal(size=n)) for n in (5, 50, 1000) * 70], axis=0).max() < 0.03
    huge = rng.normal(size=200_000)
    assert alarms(1.03 * huge + 0.02) == (False, False)
    assert alarms(1.2 * huge) == (True, True)
    assert alarms(huge * np.linspace(0.85, 1.15, len(huge))) == (False, True)


def test_rows_of_one_group_are_worth_fewer():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(900), "id": np.arange(900) // 30})
    values = rng.normal(size=30)[X["id"]] + rng.normal(size=900)
    record = fitted_record(gk.AdditiveRegressor(groups="id", interactions=0).fit(X, values))
    batch = Batch(record.encode(X), values, np.ones(900))
    assert (
        row_worth(record, batch, values)
        < 0.15
        < 0.3
        < row_worth(record, batch, rng.permutation(values))
    )


def test_outliers_are_no_miss_of_a_huber_fit_but_a_group_that_is_far_off_is():
    model = gk.AdditiveRegressor(family="huber", interactions=0).fit(*table("outliers", 0, 20_000))
    X, y = table("outliers", n=4000)
    found = gk.validate(model, X, y).calibration
    assert (found["actual"] - found["expected"]).abs().max() < 0.3
    others = (compared(model, *table("outliers", seed, 4000)).terms for seed in range(1, 21))
    assert sum(any(m.is_beyond_chance for m in worst_misses(each).worst) for each in others) <= 3
    worst = worst_misses(compared(model, X, y + 50 * (X["b"] > 0.9)).terms).worst[0]
    assert worst.is_beyond_chance
    assert worst.comparison.title == "b"
    assert "need not be the mean" in " ".join(describe(fitted_record(model)).lead)


@pytest.mark.parametrize("kind", ["extra zeros", "successes", "fanning", "outliers"])
def test_a_model_scores_as_its_own_challenger(kind):
    model, (X, y) = true_model(kind), table(kind, n=300)
    scores = gk.validate(model, X, y, against=model).scores
    scores = scores.drop(["log score", "coverage of the 90% interval"])
    np.testing.assert_allclose(scores["against"], scores["model"])
    assert gk.drift(model, X).loc["(prediction)", "psi"] < 0.15
    if kind == "extra zeros":
        plain = mean_poisson_deviance(y, model.predict(X))
        assert scores.loc["deviance", "model"] == pytest.approx(plain)
    if kind == "successes":
        with pytest.raises(ValueError, match="0 to the trials"):
            gk.validate(model, X, y, against=X["e"] + 1)
        assert "never below 0, nor above e." in " ".join(describe(fitted_record(model)).promises)


def test_a_hurdle_shows_both_its_parts(tmp_path):
    model = true_model("extra zeros")
    text = text_of(model, tmp_path, *table("extra zeros"))
    for words in ("The size of y, if not 0", "The chance that y is 0", "with the others held"):
        assert words in text
        assert words in model._repr_html_()
    assert "gives twice the prediction" not in text
    assert "need not be proportional to e" in text
    assert text.count("No misfit shows.") == 3
    assert "would clearly fit better" not in text
    for predictor, leading in (("mean", "a"), ("zero", "b")):
        assert gk.plot(model, predictor=predictor).axes[0].get_label() == leading
    with pytest.raises(ValueError, match="predictor must be 'mean' or 'zero'"):
        gk.plot(model, predictor="dispersion")


def test_the_report_names_a_misfit_and_then_shows_the_dispersion(tmp_path):
    text = text_of(fitted("fanning"), tmp_path, *table("fanning"))
    assert 'AdditiveRegressor(family="gaussian", dispersion="varying")' in text
    assert "changes with “b”" in text
    assert "the lowest outcomes lie further out" in text
    text = text_of(true_model("fanning"), tmp_path, *table("fanning"))
    assert "The dispersion of y" in text
    assert "fitted in turns" in text
    assert "Misfit." not in text


@pytest.mark.parametrize("family", [{"family": "tweedie"}, {"family": "gamma", "hurdle": True}])
def test_a_level_without_claims_is_marked_only_beyond_chance(family):
    """One row in ten has a claim, so 10 rows have none a third of the time, and 300 never."""
    rng = np.random.default_rng(0)

    def policies(n_rare, n=2000):
        X = pd.DataFrame({"car": ["luxury"] * n_rare + ["small"] * n})
        return X, rng.gamma(2 * rng.poisson(0.1, len(X)), np.where(X["car"] == "small", 1, 30))

    model = gk.AdditiveRegressor(**family).fit(*policies(2000))
    for n_rare, is_marked in ((10, False), (300, True)):
        X, y = policies(n_rare)
        (cars,) = compared(model, X, y * (X["car"] == "small")).terms
        assert (cars.lines[0].label, cars.lines[0].is_marked) == ("luxury", is_marked)
