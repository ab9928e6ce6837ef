"""`validate` with `cv`: the folds, the steps that each repeats, and no skill on noise."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, LeaveOneOut, RepeatedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import glasskern as gk
from glasskern.estimators.base import with_classes
from glasskern.storage.model_file import _checksum
from glasskern.validation.validate import validation_of

FOLDS = KFold(3, shuffle=True, random_state=0)


def table(n=240, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(0, 10, (n, 3)), columns=list("abc"))
    X["town"] = rng.choice(["Ely", "Rye", "Wem"], n)
    return X, np.sin(X["a"] / 2) + X["b"] / 5 + rng.normal(0, 0.5, n)


def folds_of(checks):
    return checks.sample.ours.folds


def revised(X, y):
    model = gk.AdditiveRegressor(interactions=0).fit(X, y)
    model = gk.edit(gk.discretize(model, X, y, edges={"b": [3, 6]}), "c", None, reason="Barred.")
    return gk.edit(model, "town", {"Ely": 0.25}, reason="Agreed.", X=X, y=y)


def test_each_fold_repeats_the_steps_of_a_model_from_a_file(tmp_path):
    X, y = table()
    gk.save(revised(X, y), path := tmp_path / "m.json")
    found = gk.validate(gk.load(path), X.assign(other=y), y, cv=FOLDS)
    for train, test in FOLDS.split(X):
        expected = revised(X.iloc[train], y.iloc[train]).predict(X.iloc[test])
        np.testing.assert_allclose(found.residuals["prediction"].iloc[test], expected)
    assert found.rootogram["expected"].sum() == pytest.approx(len(y))
    with pytest.raises(ValueError, match="'c'"):
        gk.validate(gk.load(path), X.drop(columns="c"), y, cv=3)

    document = json.loads(path.read_text("utf-8"))
    for change in document["model"]["record"]["history"]:
        del change["arguments"]
    path.write_text(json.dumps(document | {"checksum": _checksum(document["model"])}))
    with pytest.raises(ValueError, match="what discretize was given is not on record"):
        gk.validate(gk.load(path), X, y, cv=3)


def test_an_edit_keeps_its_direction_and_skips_a_level_that_a_fold_lacks():
    X, y = table()
    X.loc[:1, "town"] = "Hay"
    model = with_classes(gk.AdditiveClassifier(interactions=0).fit(X, y > 1), ("yes", "no"))
    model = gk.edit(model, "town", {"Ely": 30.0, "Hay": 0.0}, reason="Agreed.")
    checks = validation_of(model, X, np.where(y > 1, "no", "yes"), cv=KFold(2))
    assert (checks.sample.ours.log_odds[X["town"] == "Ely"] @ [-1, 1]).min() > 15


def test_an_unfitted_model_and_a_challenger_score_as_by_scikit_learn():
    X, y = table()
    X, y, steps = X[["a", "b"]].to_numpy(), np.digitize(y, [0.7, 1.6]), []
    ours = gk.AdditiveClassifier(interactions=0)
    theirs = make_pipeline(StandardScaler(), LogisticRegression())
    scores = validation_of(ours, X, y, against=theirs, cv=FOLDS, progress=steps.append).scores
    for name, model in {"model": ours, "against": theirs}.items():
        expected = log_loss(y, cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba"))
        assert scores.loc["log-loss", name] == pytest.approx(expected)
    assert steps == ["all rows", "fold 1 of 3", "fold 2 of 3", "fold 3 of 3"]
    assert not hasattr(ours, "classes_")


def test_a_challenger_is_fitted_with_the_weights():
    X, y = table()
    X, weights = X[["a", "b"]], np.arange(len(y)) % 3
    model = gk.AdditiveRegressor(interactions=0).fit(X, y, weights)
    found = gk.validate(model, X, y, against=LinearRegression(), sample_weight=weights, cv=FOLDS)
    theirs = cross_val_predict(
        LinearRegression(), X, y, cv=FOLDS, params={"sample_weight": weights}
    )
    expected = np.average((y - theirs) ** 2, weights=weights)
    assert found.scores.loc["RMSE", "against"] ** 2 == pytest.approx(expected)
    assert found.residuals.index.equals(X.index[weights > 0])
    with pytest.raises(ValueError, match="fitted with weights"):
        gk.validate(model, X, y, cv=3)


@pytest.mark.parametrize("kind", ["copies", "groups", "bins and edits"])
def test_noise_shows_no_skill(kind):
    """A deep tree would recall each row or group that it had seen."""
    areas = []
    for seed in range(4):
        X, rng = table(80, seed)[0][["a", "b"]], np.random.default_rng(seed)
        y, model = pd.Series(rng.random(80) < 0.4), gk.AdditiveClassifier(interactions=0)
        if kind == "bins and edits":
            model = gk.discretize(model.set_params(smoothing=0.01).fit(X, y), X, y)
            model = gk.edit(model, "b", None, reason="Barred.", X=X, y=y)
        else:
            X, y = X.loc[X.index.repeat(4)], y.repeat(4)
        if kind == "groups":
            X = (X + rng.normal(0, 0.01, X.shape)).assign(person=X.index)
            model.set_params(groups="person")
        scores = gk.validate(
            model, X, y, against=DecisionTreeClassifier(random_state=0), cv=3
        ).scores
        areas.append(scores.loc["AUC", ["model", "against"]])
        assert scores.loc["log-loss", "upper"] > scores.loc["log-loss", "constant"]
    np.testing.assert_allclose(np.mean(areas, axis=0), 0.5, atol=0.09)


@pytest.mark.parametrize("is_stepped", [False, True])
def test_no_outcome_of_a_fold_moves_its_own_predictions(is_stepped):
    """However slight a leak were, other outcomes in the fold would show it."""
    X, rng = table(120, 0)[0][["a", "b"]], np.random.default_rng(0)
    y, found = (X["a"] - X["a"].mean()) / X["a"].std() + rng.normal(size=120) > 0, []
    for outcomes in (y, y ^ (np.arange(120) < 40)):
        model = gk.AdditiveClassifier(interactions=0).fit(X, outcomes)
        if is_stepped:
            model = gk.discretize(model, X, outcomes)
            model = gk.edit(model, "b", None, reason="Barred.", X=X, y=outcomes)
        tree = DecisionTreeClassifier(random_state=0)
        part = validation_of(model, X, outcomes, against=tree, cv=KFold(3)).sample
        found.append(np.hstack([side.known["log_odds"] for side in part[:2]]))
    np.testing.assert_array_equal(found[0][:40], found[1][:40])
    assert not np.allclose(found[0][40:, :2], found[1][40:, :2])


def test_levels_of_the_folds_are_not_ranked():
    """A fold with many cases is predicted from few. Pooled, the AUC would be far below a half."""
    X, y = pd.DataFrame({"a": np.zeros(90)}), np.arange(90) % 30 < np.repeat([5, 15, 25], 30)
    scores = gk.validate(gk.AdditiveClassifier(), X, y, cv=KFold(3)).scores
    assert scores.loc["AUC", "model"] == 0.5
    assert "calibration slope" not in scores.index
    X, y = table(8)[0][["a"]], np.arange(8) % 2
    assert "AUC" not in gk.validate(gk.AdditiveClassifier(), X, y, cv=LeaveOneOut()).scores.index


def test_folds_share_out_rare_classes_and_part_rows_that_are_equal_by_chance():
    X, y = table()
    X, y = X[["town"]], np.arange(len(y)) < 8
    folds = folds_of(validation_of(gk.AdditiveClassifier(), X, y, cv=4))
    assert np.bincount(folds[y]).tolist() == [2] * 4
    assert np.bincount(folds).tolist() == [60] * 4


def test_a_model_with_a_time_predicts_only_later_dates():
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60)})
    y = np.random.default_rng(0).normal(size=60).cumsum()
    model = gk.AdditiveRegressor(time="day", family="gaussian")
    found = gk.validate(model, days, y, cv=2).residuals["prediction"]
    assert found.index.tolist() == list(range(30, 60))
    np.testing.assert_allclose(found[15:], clone(model).fit(days[:45], y[:45]).predict(days[45:]))
    with pytest.warns(UserWarning, match="dates that are not before"):
        gk.validate(model, days, y, cv=KFold(2))


def test_repeats_are_no_more_rows():
    X, y = table()
    model = gk.AdditiveRegressor(interactions=0).fit(X[["b"]], y)
    once, twice = (
        gk.validate(model, X, y, cv=RepeatedKFold(n_splits=3, n_repeats=n, random_state=0)).scores
        for n in (1, 2)
    )
    widths = (each.loc["RMSE", "upper"] - each.loc["RMSE", "lower"] for each in (once, twice))
    assert next(widths) == pytest.approx(next(widths), rel=0.05)


def test_a_calibration_is_repeated_on_rows_that_the_fold_was_not_fitted_on():
    X, y = table(300)
    X = X[["a"]]
    model = gk.HeteroscedasticRegressor().fit(X[:200], y[:200]).calibrate(X[200:], y[200:])
    for record, batch in validation_of(model, X, y, cv=2).folds.fits:
        assert (record.n_rows, record.history[-1].details["rows"], len(batch)) == (100, 50, 150)


def test_what_cannot_be_cross_validated_is_refused():
    X, y = table(40)
    model = gk.AdditiveRegressor(groups="town", interactions=0).fit(X, y)
    for cv, message in ((1, "at least 2"), ("5", "splitter"), (True, "splitter"), (4, "X has 3")):
        with pytest.raises(ValueError, match=message):
            gk.validate(model, X, y, cv=cv)
    with pytest.warns(UserWarning, match="parts a group"):
        gk.validate(model, X, y, cv=KFold(2))


@pytest.mark.parametrize("order", [["low", "high"], [True, False]])
def test_each_fold_keeps_the_order_of_two_listed_classes(order):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1))
    y = np.take(order, 2 * X[:, 0] > rng.logistic(size=200))
    model = gk.AdditiveClassifier(ordinal=order, shapes={0: "increasing"})
    plain = gk.AdditiveClassifier(shapes={0: "decreasing"})  # The lower class sorts last.
    expected = log_loss(y, cross_val_predict(plain, X, y, cv=FOLDS, method="predict_proba"))
    found = gk.validate(model, X, y, cv=FOLDS).scores.loc["log-loss", "model"]
    assert found == pytest.approx(expected, rel=1e-4)
