"""Several `groups`, and groups with slopes and curves of their own."""

import engines
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.model.reading.effects import Effects
from glasskern.reporting.terms.figures import views_of
from glasskern.validation.folds import Rows, hold_out

SLOPE = ("subject", "days")


def visits(seed=0, n_subjects=60, n_visits=8, slopes=0.5, starts=1.0):
    """The rows, their true means, and a generator. Subjects differ by `starts` on day 0."""
    rng, subject = np.random.default_rng(seed), np.repeat(np.arange(n_subjects), n_visits)
    X = pd.DataFrame({"days": np.tile(1.0 * np.arange(n_visits), n_subjects), "subject": subject})
    start, slope = rng.normal([0, 1], [starts, slopes], (n_subjects, 2))[subject].T
    return X, start + slope * X["days"].to_numpy(), rng


def error(model, X, mean):
    return np.sqrt(np.mean((model.predict(X) - mean) ** 2))


@pytest.fixture(scope="module")
def study():
    X, mean, rng = visits()
    X = X.assign(dose=rng.normal(size=len(X)), site=X["subject"] // 6)
    y = mean + X["dose"] + rng.normal(size=10)[X["site"]] + rng.normal(size=len(X))
    return gk.AdditiveRegressor(groups=["site", "subject"]).fit(X, y), X, y


@pytest.mark.parametrize(("starts", "most"), [(0, 0.34), (1, 0.43)])
def test_slopes_are_found_and_beat_a_line_for_each_subject(starts, most):
    """If all start equal, the intercepts are known from the slopes: a line each errs by 0.45."""
    X, mean, rng = visits(0, 200, 10, starts=starts)
    model = gk.AdditiveRegressor(groups="subject").fit(X, mean + rng.normal(size=len(X)))
    assert model.interactions_ == [SLOPE]
    assert error(model, X, mean) < most
    expected = {"subject": np.hypot(starts, 0.5 * 4.5), "subject & days": 0.5, "days": np.nan}
    found = model.summary()["standard_deviation"].to_dict()
    assert found == pytest.approx(expected, rel=0.1, nan_ok=True)
    new = pd.DataFrame({"days": [0, 9], "subject": -1})
    assert (model.explain(new)["subject"] == 0).all()
    reach = np.ptp(model.confidence_interval(new), axis=1) / 2 / 1.645
    assert_allclose(reach, np.hypot(starts, [0, 4.5]), rtol=0.1, atol=0.25)


NOISES = {
    "normal": lambda X, rng: rng.normal(size=len(X)),
    "heavy tails": lambda X, rng: rng.standard_t(2, len(X)),
    "growing": lambda X, rng: rng.normal(0, 0.2 + X["days"]),
    "noisy subjects": lambda X, rng: rng.normal(0, np.exp(rng.normal(size=60))[X["subject"]]),
    "a pair": lambda X, rng: rng.normal(X["treated"] * X["days"]),
}


@pytest.mark.parametrize("noise", NOISES)
def test_no_slopes_are_found_where_there_are_none(noise):
    for seed in range(4):
        X, mean, rng = visits(seed, slopes=0)
        X["treated"] = X["subject"] % 2
        model = gk.AdditiveRegressor(groups="subject").fit(X, mean + NOISES[noise](X, rng))
        assert model.interactions_ == [("days", "treated")] * (noise == "a pair")


def test_slopes_become_curves_where_the_groups_bend():
    X, mean, rng = visits(0, 30, 30, slopes=0.1)
    mean += rng.normal(size=30)[X["subject"]] * np.sin(X["days"].to_numpy() / 4)
    model = gk.AdditiveRegressor(groups="subject").fit(X, mean + rng.normal(0, 0.5, len(X)))
    assert error(model, X, mean) < 0.25


def test_a_mistyped_number_costs_no_slopes():
    X, mean, rng = visits()
    typed = X.assign(days=X["days"].mask(X.index == 7, 999_999))
    model = gk.AdditiveRegressor(groups="subject").fit(typed, mean + rng.normal(size=len(X)))
    assert error(model, X, mean) < 0.55


@pytest.mark.parametrize("owner", ["subject", "site"])
def test_slopes_go_to_the_grouping_that_has_them(owner):
    X, mean, rng = visits(slopes=0)
    X["site"] = X["subject"] // 6
    y = mean + rng.normal(0, 0.5, 60)[X[owner]] * X["days"] + rng.normal(size=len(X))
    model = gk.AdditiveRegressor(groups=["site", "subject"]).fit(X, y)
    assert model.interactions_ == [(owner, "days")]


def test_p_values_allow_for_slopes_and_for_every_grouping():
    found = []
    for seed in range(25):
        X, mean, rng = visits(seed, 36, 5)
        site, item = X["subject"] // 3, rng.integers(12, size=len(X))
        X = X.assign(site=site, item=item, of_site=rng.normal(size=12)[site])
        X["of_item"] = rng.normal(size=12)[item]
        y = mean - X["days"] + rng.normal(0, 2, 12)[site] + rng.normal(rng.normal(size=12)[item])
        model = gk.AdditiveRegressor(groups=["site", "subject", "item"], interactions=[SLOPE])
        found.append(model.fit(X, y).summary()["p_value"])
    shares = (pd.DataFrame(found) < 0.1).mean()
    assert shares[["days", "of_site", "of_item"]].max() <= 0.2
    assert shares[["subject", "item", "site", "subject & days"]].min() > 0.7


@pytest.mark.parametrize("link", ["log", "logit"])
def test_a_new_group_gets_the_mean_outcome_on_each_day(link):
    X, mean, rng = visits(0, 300, 10, slopes=0.2, starts=0.3)
    linear = mean - X["days"].to_numpy()
    if link == "log":
        y = rng.poisson(np.exp(linear + 1))
        model = gk.AdditiveRegressor(family="poisson", groups="subject").fit(X, y)
        found = model.predict(X.assign(subject=-1))
    else:
        y = rng.random(len(X)) < expit(2 * linear - 1.5)
        model = gk.AdditiveClassifier(groups="subject").fit(X, y)
        found = model.predict_proba(X.assign(subject=-1))[:, 1]
    assert model.interactions_ == [SLOPE]
    means = pd.DataFrame({"found": found, "y": y}).groupby(X["days"] // 2).mean()
    assert means["y"].iloc[-1] > 1.5 * means["y"].iloc[0]  # Though the middle group's is flat.
    assert_allclose(means["found"], means["y"], rtol=0.12)


def test_small_groups_of_classes_get_their_spread_and_intervals_that_cover():
    deviations, covered = [], []
    for seed in range(6):
        rng, subject = np.random.default_rng(seed), np.arange(2000) // 4
        X = pd.DataFrame({"subject": subject, "x": rng.normal(size=2000)})
        y = rng.random(2000) < expit(X["x"] / 2 - 1 + rng.normal(0, 1.5, 500)[subject])
        model = gk.AdditiveClassifier(groups="subject", interactions=0).fit(X, y)
        deviations.append(model.summary()["standard_deviation"]["subject"])
        chances = expit(X["x"] / 2 - 1 + rng.normal(0, 1.5, 2000))
        covered.append(chances.between(*model.confidence_interval(X.assign(subject=-1)).T).mean())
    assert np.mean(deviations) == pytest.approx(1.5, rel=0.08)
    assert 0.87 < np.mean(covered) < 0.93


@pytest.mark.parametrize("kind", [gk.AdditiveRegressor, gk.MultiQuantileRegressor])
def test_a_new_groups_prediction_interval_covers_early_and_late(kind):
    X, mean, rng = visits(0, 150)
    model = kind(groups="subject").fit(X, mean + rng.normal(size=len(X)))
    X, mean, rng = visits(1, 1000)
    bounds = model.predict_quantiles(
        X.assign(subject=-1), *[[0.05, 0.95]] * (kind is gk.AdditiveRegressor)
    )
    y = pd.Series(mean + rng.normal(size=len(X)))
    assert_allclose(
        y.between(bounds[:, 0], bounds[:, -1]).groupby(X["days"]).mean(), 0.9, atol=0.05
    )


def test_slopes_are_saved_explained_and_exported(study, tmp_path):
    model, X, _ = study
    rows = pd.concat([X[:9], X[:9].assign(subject=-1), X[:2].assign(days=[np.nan, 20])])
    rows = rows.reset_index(drop=True)
    gk.save(model, tmp_path / "model.json")
    loaded, expected = gk.load(tmp_path / "model.json"), model.predict(rows)
    assert loaded.interactions_ == [SLOPE]
    assert_allclose(loaded.explain(rows).sum(axis=1), expected)
    assert (loaded.confidence_interval(rows) == model.confidence_interval(rows)).all()
    assert loaded.summary().equals(model.summary())
    for exported in engines.by_sql("sqlite", model, rows), engines.by_onnx(model, rows):
        engines.assert_equal(exported, {"prediction": expected})


def test_slopes_become_steps_and_can_be_dropped(study):
    model, X, y = study
    stepped = gk.discretize(model, X, y, edges={"days": [2, 4, 6]})
    slopes = stepped.explain(X)["subject & days"]
    assert (slopes.groupby([X["subject"], X["days"] // 2]).nunique() == 1).all()
    assert np.corrcoef(slopes, model.explain(X)["subject & days"])[0, 1] > 0.9
    assert stepped.summary()["standard_deviation"]["subject & days"] == pytest.approx(0.5, rel=0.2)
    assert gk.edit(model, SLOPE, None, reason="simpler", X=X, y=y).interactions_ == []


def test_the_picture_has_the_groups_own_lines(study):
    model, X, _ = study
    effects = Effects.of(fitted_record(model))
    (view,) = views_of(effects, effects.find(SLOPE), 1)
    last = model.explain(X[X["days"] == 7])[["days", "subject", "subject & days"]].sum(axis=1)
    assert_allclose(np.sort(view.trace.crowd[:, -1]), np.sort(last))
    assert (np.diff(np.ptp(view.trace.effects, axis=1)) > 0).all()


def test_whole_sites_are_held_out_unless_they_are_too_few(study):
    model, X, y = study
    fold = hold_out(model, Rows(X, y))
    assert (fold.n_groups, set(fold.train.X["site"]) & set(fold.test.X["site"])) == (2, set())
    fold = hold_out(model, Rows(X, y), n_folds=12)
    assert (fold.n_groups, fold.test.X["subject"].nunique(), len(fold.test.X)) == (5, 5, 40)


@pytest.mark.parametrize("kind", [gk.AdditiveRegressor, gk.MultiQuantileRegressor])
def test_a_shape_holds_for_every_group(kind):
    X, mean, rng = visits(slopes=1.5)
    y, arguments = mean + rng.normal(size=len(X)), {"shapes": {"days": "increasing"}}
    model = kind(groups="subject", **arguments).fit(X, y)
    assert (np.diff(model.predict(X).reshape(60, 8)) >= 0).all()
    with pytest.raises(ValueError, match="could break that column's shape"):
        model.set_params(interactions=[SLOPE]).fit(X, y)


def test_hazards_and_classes_have_slopes_too():
    X, mean, rng = visits(0, 40, 30, slopes=0.15)
    linear = mean - X["days"].to_numpy()
    lifetimes = pd.DataFrame({"time": rng.exponential(np.exp(-linear)), "event": True})
    grades = pd.qcut(linear + rng.logistic(size=len(X)), 3, labels=False)
    ordered = gk.AdditiveClassifier(ordinal=True, proportional=True)
    for model, y in (gk.AdditiveSurvival(), lifetimes), (ordered, grades):
        summary = model.set_params(groups="subject").fit(X, y).summary()
        assert summary["standard_deviation"]["subject & days"] == pytest.approx(0.15, rel=0.3)
    assert gk.AdditiveClassifier(groups="subject").fit(X, grades).interactions_ == [SLOPE]
