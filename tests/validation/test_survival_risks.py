"""`validate` on survival models."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from lifelines import KaplanMeierFitter
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import glasskern as gk
from glasskern.metrics.follow_up import FollowUp
from glasskern.metrics.risks import Risks
from glasskern.validation.risks import _calibration
from glasskern.validation.validate import validation_of

TIMES = [1.0, 0.4]


def cohort(n, seed, *, effect=1.0, late=False):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=n), "site": rng.choice(["a", "b"], n)})
    own, other = rng.exponential(2 * np.exp(-effect * X["x"])), rng.exponential(3, n)
    life, entry = np.minimum(own, other), late * rng.uniform(0.2, 0.8, n) * (rng.random(n) < 0.7)
    entry = np.maximum(entry, 0.2 * late)
    end = entry + rng.exponential(2, n)
    cause = np.where(own < other, "relapse", "death")
    y = pd.DataFrame({"t": np.minimum(life, end), "cause": np.where(life <= end, cause, "0")})
    return X[life > entry], y.assign(entry=entry)[life > entry]


def any_cause(y):
    return y.assign(cause=y["cause"] != "0")


@pytest.fixture(scope="module")
def model():
    return gk.AdditiveSurvival(competing=True).fit(*cohort(3000, 0))


@pytest.fixture(scope="module")
def plain():
    X, y = cohort(1000, 0)
    return gk.AdditiveSurvival().fit(X, any_cause(y))


def test_without_censoring_the_scores_are_those_of_a_classifier(model):
    X, y = cohort(500, 1)
    X, y = X[y["cause"] != "0"], y[y["cause"] != "0"]
    with pytest.warns(UserWarning, match="never 0"):
        found = gk.validate(model, X, y, times=TIMES, cause="relapse")
    scores, risks = found.scores["model"], np.asarray(model.predict_incidence(X, TIMES, "relapse"))
    for time, risk in zip(TIMES, risks.T, strict=True):
        happened = (y["t"] <= time) & (y["cause"] == "relapse")
        line = LogisticRegression(C=1e12, tol=1e-10).fit(np.c_[np.log(risk / (1 - risk))], happened)
        expected = {
            "AUC": roc_auc_score(happened, risk),
            "Brier score": np.mean((happened - risk) ** 2),
            "observed/expected": happened.mean() / risk.mean(),
            "calibration slope": line.coef_.item(),
        }
        assert {name: scores[name, time] for name in expected} == pytest.approx(expected, 1e-5)
        assert found.scores["constant"]["Brier score", time] == pytest.approx(np.var(happened))
        decision = found.decision.set_index(["time", "threshold"]).loc[time, 0.2]
        gains = (happened - 0.2) / 0.8
        assert_allclose(
            decision[["model", "treat_all"]], [np.mean(gains * (risk >= 0.2)), gains.mean()]
        )
    assert scores["integrated Brier score", 1.0] == pytest.approx(scores["Brier score"].mean())


def test_the_default_is_any_cause_by_the_horizon(model):
    X, y = cohort(300, 1)
    scores = gk.validate(model, X, y).scores
    assert scores["model"]["concordance", model.horizon_] == pytest.approx(model.score(X, y))
    assert (scores["lower"] < scores["model"]).all()
    assert (scores["model"] < scores["upper"]).all()


def test_a_group_is_compared_with_its_own_kaplan_meier(plain):
    X, y = cohort(600, 2)
    y, weights = any_cause(y), np.arange(len(X)) % 3
    found = gk.validate(plain, X, y, times=1, by="site", sample_weight=weights)
    risk = 1 - np.ravel(plain.predict_survival(X, 1))
    for site, line in found.actual_expected.set_index("group").iterrows():
        own = (X["site"] == site) & (weights > 0)
        curve = KaplanMeierFitter().fit(y["t"][own], y["cause"][own], weights=weights[own])
        assert line["actual"] == pytest.approx(1 - curve.predict(1))
        assert line["expected"] == pytest.approx(np.average(risk[own], weights=weights[own]))
        alone = gk.validate(plain, X[own], y[own], times=1, sample_weight=weights[own]).scores
        within = found.subgroups.query("group == @site").set_index(["score", "time"])
        assert_frame_equal(within[list(alone)], alone)


@pytest.mark.parametrize("late", [False, True])
def test_a_good_model_is_found_calibrated(model, late):
    found = gk.validate(model, *cohort(20_000, 3, late=late), times=1, cause="relapse")
    assert found.scores["model"]["observed/expected", 1] == pytest.approx(1, abs=0.06)
    assert_allclose(found.calibration["actual"], found.calibration["expected"], atol=0.06)
    curve = found.calibration_curve
    assert_allclose(curve["observed"], curve["prediction"], atol=0.06)


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(
    "score",
    [
        Risks.observed_to_expected,
        lambda own: next(own.net_benefits([0.3])),
        lambda own: _calibration(own).estimates(None)["calibration slope"],
        lambda own: _calibration(own).estimates(None)["calibration intercept"],
    ],
)
def test_influences_tell_how_a_score_moves_with_the_weights(score, late):
    (X, y), rng = cohort(200, 4, late=late), np.random.default_rng(0)
    y = np.c_[y["t"], y["cause"] != "0", y["entry"], y["cause"] == "relapse"].astype(float)
    risk, weights = 1 / (1 + np.exp(1 - X["x"].to_numpy())), rng.gamma(3, size=len(y))
    step = 1e-4 * rng.normal(size=len(y))
    less, found, more = (
        score(Risks(risk, FollowUp(y, weights + k * step).status(1, 1))) for k in (-1, 0, 1)
    )
    expected = (more.value - less.value) / 2
    assert found.influences @ step / weights.sum() == pytest.approx(expected, rel=1e-4)


def test_a_challenger_is_a_model_or_its_risks(model):
    X, y = cohort(400, 5)
    blind = gk.AdditiveSurvival(competing=True).fit(X[["site"]], y)
    asked = {"times": TIMES, "cause": "relapse", "sample_weight": np.arange(len(X)) % 2}
    found = gk.validate(model, X, y, against=blind, **asked)
    given = gk.validate(model, X, y, against=blind.predict_incidence(X, TIMES, "relapse"), **asked)
    for name, frame in found.items():
        assert_frame_equal(frame, given[name])
    assert (found.scores.loc["AUC", "difference_lower"] > 0).all()
    alone = gk.validate(blind, X, y, **asked)
    assert_allclose(found.decision["against"], alone.decision["model"])


def test_cross_validation_finds_skill_but_none_in_noise():
    for effect in (0.0, 1.0):
        X, y = cohort(400, 6, effect=effect)
        found = gk.validate(gk.AdditiveSurvival(competing=True), X, y, cv=3, cause="relapse")
        ranks = found.scores.loc[["AUC", "concordance"]]
        assert ((ranks["lower"] > 0.5) == bool(effect)).all()
        assert (ranks["upper"] >= 0.5).all()


def test_time_spans_stay_spans(plain):
    X, y = cohort(300, 7)
    y = any_cause(y)[["t", "cause"]].assign(t=pd.to_timedelta(100 * y["t"], "D"))
    model = gk.AdditiveSurvival().fit(X, y)
    found = gk.validate(model, X, y, times="50 days")
    assert (
        set(found.decision["time"]) == {found.scores.loc["AUC"].index[0]} == {pd.Timedelta("50D")}
    )
    with pytest.raises(ValueError, match="same causes and kind of time"):
        gk.validate(model, X, y, against=plain)


def test_a_group_whose_follow_up_ends_early_has_no_score_then(plain):
    X, y = cohort(300, 8)
    y, is_cut = any_cause(y), (X["site"] == "a") & (y["t"] > 0.5)
    y.loc[is_cut, ["t", "cause"]] = 0.5, False
    found = gk.validate(plain, X, y, times=TIMES, by="site")
    assert found.subgroups.groupby("group")["time"].max().to_dict() == {"a": 0.4, "b": 1.0}
    assert found.actual_expected["actual"].isna().tolist() == [False, False, True, False]


def test_rows_on_dask_give_the_same(model):
    X, y = cohort(300, 9)
    frame = dd.from_pandas(X.join(y), npartitions=2)
    how = {"processes": False, "n_workers": 1, "threads_per_worker": 1}
    with Client(**how, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}):
        found = gk.validate(model, frame[list(X)], frame[list(y)], times=TIMES, cause="death")
    for name, expected in gk.validate(model, X, y, times=TIMES, cause="death").items():
        assert_frame_equal(found[name], expected)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"times": 99}, "No row is at risk at time 99.*followed from time 0 to"),
        ({"times": "1 day"}, "holds time spans"),
        ({"cause": "other"}, "must be one of the causes"),
        ({"times": TIMES, "against": np.zeros(50)}, "a risk at 2 times for each of 50 rows"),
        ({"against": np.full(50, 2.0)}, "risks from 0 to 1"),
        ({"against": np.full(50, np.nan)}, "none may be missing"),
        ({"against": LogisticRegression()}, "glasskern model of the same kind"),
    ],
)
def test_what_cannot_be_checked_is_refused(model, asked, message):
    with pytest.raises(ValueError, match=message):
        gk.validate(model, *cohort(50, 1), **asked)


def test_a_cause_needs_competing_risks(model, plain):
    X, y = cohort(50, 1)
    with pytest.raises(ValueError, match="competing=True"):
        gk.validate(plain, X, any_cause(y), cause="relapse")
    with pytest.raises(ValueError, match="same causes"):
        gk.validate(model, X, y, cause="relapse", against=plain)


def test_a_site_that_enters_late_is_not_blamed_for_what_came_before():
    rng, n = np.random.default_rng(0), 6000
    X = pd.DataFrame({"age": rng.normal(size=n), "site": rng.choice(["early", "late"], n)})
    times = rng.exponential(size=n) / np.exp(X["age"] / 2)
    y = pd.DataFrame({"exit": times.clip(upper=3), "died": times < 3, "entry": X["site"] == "late"})
    X, y = X[times > y["entry"]], y[times > y["entry"]].astype(float)
    model = gk.AdditiveSurvival(interactions=0).fit(X[["age"]], y)
    found = gk.validate(model, X, y, times=1.5, by="site")
    assert set(found.subgroups["group"]) == {"early"}
    assert found.actual_expected["ratio"].tolist() == pytest.approx([1, np.nan], 0.05, nan_ok=True)
    is_late = X["site"] == "late"
    alone = gk.validate(model, X[is_late], y[is_late], times=1.5).scores
    assert alone.loc["observed/expected", "model"].item() == pytest.approx(1, abs=0.1)


def test_on_short_follow_up_the_default_time_is_the_last_event(model):
    X, y = cohort(300, 1)
    end = model.horizon_ / 2
    y = y.assign(t=y["t"].clip(upper=end), cause=y["cause"].where(y["t"] < end, "0"))
    last = y["t"][y["cause"] != "0"].max()
    scores = gk.validate(model, X, y).scores
    assert_frame_equal(scores, gk.validate(model, X, y, times=last).scores)
    for asked in ({"times": model.horizon_}, {"against": np.full(len(X), 0.5)}):
        with pytest.raises(ValueError, match="No row is at risk"):
            gk.validate(model, X, y, **asked)


def test_a_fold_may_lack_the_cause_but_a_challenger_may_not(model):
    X, y = cohort(200, 1)
    y.loc[y["t"].sort_values().index[20], "cause"] = "rare"
    rare = gk.AdditiveSurvival(competing=True, interactions=0).fit(X, y)
    checks = validation_of(rare, X, y, cause="rare", cv=2)
    risks, folds = checks.sample.ours.known["risks"], checks.sample.ours.folds
    is_beside_it = folds == folds[y["cause"] == "rare"]
    assert not risks[is_beside_it].any()
    assert risks[~is_beside_it].all()
    assert np.isfinite(checks.scores.loc["Brier score", "model"]).all()
    with pytest.raises(ValueError, match="same causes"):
        gk.validate(rare, X, y, cause="rare", against=model)
