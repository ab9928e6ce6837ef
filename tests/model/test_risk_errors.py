"""Intervals on survival, incidence and average effects, against classical and slow ones."""

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from numpy.testing import assert_allclose
from samples import causes_cohort, cohort
from scipy.special import expit

import glasskern as gk
from glasskern.model.reading.risk_errors import Course

UNSHRUNK = {"interactions": 0, "smoothing": 1e-4}


def widths(bounds):
    return np.diff(bounds, axis=-1)[..., 0]


@pytest.mark.parametrize("strata", [None, "b"])
@pytest.mark.parametrize("late", [False, True])
def test_without_effects_the_interval_is_greenwoods(late, strata):
    (X, y), times = cohort(2000, strength=0, late=late), [0.3, 0.6, 1, 1.6]
    X = X[["b"]] if strata else X[["b"]] * 0
    model = gk.AdditiveSurvival(strata=strata, **UNSHRUNK).fit(X, y)
    own = y[X["b"] == 0]
    curve = KaplanMeierFitter().fit(own["time"], own["event"], times, own.get("entry"))
    found = model.confidence_interval(X[X["b"] == 0][:1], times, 0.95)[0]
    assert_allclose(widths(found), widths(curve.confidence_interval_.to_numpy()), rtol=0.15)


def test_without_censoring_an_incidence_has_a_binomial_interval():
    X, y = causes_cohort(3000, ends=np.inf)
    y.loc[y["time"] > 2] = 2.0, 0
    X, times = X[["age"]] * 0, [0.2, 0.7, 1.9]
    model = gk.AdditiveSurvival(competing=True).fit(X, y)
    shares = model.predict_incidence(X[:1], times, 2)
    found = widths(model.confidence_interval(X[:1], times, 0.95, cause=2))
    assert_allclose(found, 2 * 1.96 * np.sqrt(shares * (1 - shares) / 3000), rtol=0.05)


@pytest.mark.parametrize("cause", [None, 1])
def test_slopes_are_the_outcomes_derivatives(cause):
    rng = np.random.default_rng(0)
    course = Course(np.arange(6.0), rng.exponential(0.3, (3, 5, 2)))
    worths = rng.random((5, 1))
    outcome, slopes = course.outcome(worths, cause)
    for cell in np.ndindex(3, 5):
        hazards = course.hazards.copy()
        hazards[cell] *= np.exp(1e-7)
        moved = Course(course.edges, hazards).outcome(worths, cause)[0]
        assert_allclose(slopes[cell], (moved - outcome) / 1e-7, atol=1e-6)


@pytest.mark.parametrize("cause", [None, 2])
def test_an_average_risk_and_its_restricted_mean_are_those_of_the_predictions(cause):
    X, y = causes_cohort(600)
    model = gk.AdditiveSurvival(competing=True, strata="site", interactions=[("age", "(time)")])
    model.fit(X, y)
    grid = np.linspace(0, 9, 1801)

    def risks(rows):
        if cause:
            return model.predict_incidence(rows, grid, cause).mean(axis=0)
        return 1 - model.predict_survival(rows, grid).mean(axis=0)

    before, after = (risks(X[:50].assign(site=site)) for site in "ab")
    found = model.average_effect(X[:50], "site", "a", "b", times=[1, 9], cause=cause)
    assert_allclose(found[["base", "value"]], np.c_[before, after][[200, 1800]])
    gains = [np.trapezoid((before - after)[: k + 1], grid[: k + 1]) for k in (200, 1800)]
    assert_allclose(found["rmst_difference"], gains, atol=1e-4)
    assert (np.diff(found[["rmst_lower", "rmst_difference", "rmst_upper"]]) >= 0).all()


@pytest.mark.parametrize("strata", [None, "b"])
def test_in_a_trial_the_risk_difference_has_the_interval_of_two_shares(strata):
    X, y = cohort(4000, ends=np.inf)
    pairs = {"interactions": 0 if strata else [("b", "(time)")]}
    model = gk.AdditiveSurvival(strata=strata, **UNSHRUNK | pairs).fit(X[["b"]], y)
    found = model.average_effect(X[["b"]], "b", 0, 1, times=0.7).iloc[0]
    for prefix, each in (("", y["time"] <= 0.7), ("rmst_", y["time"].clip(upper=0.7))):
        arms = each.astype(float).groupby(X["b"])
        error = np.hypot(*arms.sem())
        assert found[f"{prefix}difference"] == pytest.approx(np.diff(arms.mean())[0], abs=error)
        assert found[f"{prefix}upper"] - found[f"{prefix}lower"] == pytest.approx(
            3.92 * error, rel=0.1
        )


def test_time_spans_stay_time_spans():
    X, y = cohort(300)
    plain = gk.AdditiveSurvival(interactions=0).fit(X, y).average_effect(X, "b", 0, 1, times=1)
    model = gk.AdditiveSurvival(interactions=0).fit(
        X, y.assign(time=pd.to_timedelta(y["time"], "D"))
    )
    found = model.average_effect(X, "b", 0, 1, times="1 day").loc[pd.Timedelta(days=1)]
    assert found["rmst_lower"] / pd.Timedelta(days=1) == pytest.approx(
        plain["rmst_lower"].item(), rel=1e-3
    )


def treated(n=1500, n_levels=2):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(size=n), "arm": rng.integers(n_levels, size=n).astype(str)})
    X["clinic"] = rng.integers(30, size=n)
    sums = X["age"] + 0.7 * (X["arm"].astype(int) % 2) + np.sin(X["clinic"]) / 2
    return X, sums.to_numpy(), rng


@pytest.mark.parametrize("n_levels", [2, 50])
def test_where_effects_add_it_is_the_contrast(n_levels):
    X, sums, rng = treated(n_levels=n_levels)
    model = gk.AdditiveRegressor(interactions=0, groups="clinic", categorical="arm").fit(
        X, 1e9 * rng.normal(sums)
    )
    found = model.average_effect(X, "arm", "0", "1")
    assert_allclose(found.iloc[:, 2:], model.contrast("arm", "0", "1"), rtol=0.02)
    with pytest.warns(UserWarning, match="value is 6, which lies beyond"):
        found = model.average_effect(X, "age", -1, 6)
    assert_allclose(found.iloc[:, 2:], model.contrast("age", -1, 6), rtol=0.02)


@pytest.mark.parametrize("kind", ["classes", "counts", "hurdle"])
def test_with_one_column_it_has_the_interval_of_two_means(kind):
    X, sums, rng = treated(4000)
    y = rng.random(4000) < expit(sums)
    model = gk.AdditiveClassifier(**UNSHRUNK)
    if kind == "counts":
        model, y = (
            gk.AdditiveRegressor(family="poisson", **UNSHRUNK),
            rng.poisson(2 + (X["arm"] == "1")),
        )
    if kind == "hurdle":
        model, y = (
            gk.AdditiveRegressor(family="gamma", hurdle=True, **UNSHRUNK),
            y * rng.gamma(2, size=4000),
        )
    found = model.fit(X[["arm"]], y).average_effect(X[["arm"]], "arm", "0", "1").iloc[0]
    arms = pd.Series(y, dtype=float).groupby(X["arm"])
    assert_allclose(found[["base", "value"]], arms.mean(), rtol=1e-3)
    assert found["upper"] - found["lower"] == pytest.approx(3.92 * np.hypot(*arms.sem()), rel=0.05)


def test_what_has_no_answer_is_refused_or_unbounded():
    X, sums, _ = treated(200)
    model = gk.AdditiveClassifier(interactions=0).fit(X, sums > 0)
    for asked, named, message in [
        (("arm", "0", "7"), {}, "'7'"),
        (("arm", "0", ["0", "1"]), {}, "one value"),
        (("dose", 0, 1), {}, "'dose'"),
        (("age", 0, 1), {"times": 1}, "times is for a survival model"),
        (("age", 0, 1), {"cause": 1}, "competing=True"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.average_effect(X, *asked, **named)
    with pytest.raises(ValueError, match="takes two classes"):
        model.fit(X, np.digitize(sums, [0, 1])).average_effect(X, "age", 0, 1)
    X, y = cohort(200)
    edited = gk.edit(gk.AdditiveSurvival(interactions=0).fit(X, y), "c", None, reason="Barred")
    found = edited.average_effect(X, "b", 0, 1).iloc[0]
    assert list(found.index[found.isna()]) == ["lower", "upper", "rmst_lower", "rmst_upper"]
    with pytest.raises(ValueError, match="was edited"):
        edited.confidence_interval(X, 1)


def test_weights_count_in_the_means():
    (X, y), counts = cohort(300), np.arange(300) % 4
    for model, target in ((gk.AdditiveSurvival(), y), (gk.AdditiveClassifier(), y["event"])):
        found = model.fit(X, target).average_effect(X, "b", 0, 1, sample_weight=counts)
        assert_allclose(found, model.average_effect(X.loc[X.index.repeat(counts)], "b", 0, 1))
    with pytest.warns(UserWarning, match="fitted with weights"):
        model.fit(X, target, counts).average_effect(X, "b", 0, 1)
