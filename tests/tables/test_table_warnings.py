"""Tables that can be read, but are likely not what the user meant."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier

import glasskern as gk


def loans(n, seed=0):
    rng = np.random.default_rng(seed)
    term = np.where(rng.permutation(n) < n / 4, "60 months", "36 months")
    income = np.where(rng.permutation(n) < n / 10, np.nan, rng.normal(size=n))
    X = pd.DataFrame({"term": term, "income": income})
    return X, (term == "60 months") + rng.normal(size=n)


@pytest.mark.parametrize("other", ["OSLO", "Oslo ", "Oslo\N{NO-BREAK SPACE}"])
def test_two_spellings_in_training(other):
    X, y = pd.DataFrame({"town": ["Oslo", other, "Bergen"] * 9}), [1, 2, 3] * 9
    with pytest.warns(UserWarning, match="'town' holds both .*'Oslo'"):
        gk.AdditiveRegressor().fit(X, y)
    assert len(gk.AdditiveRegressor(categorical=["town"]).fit(X, y).curve("town")) == 3


@pytest.mark.parametrize(
    "estimator",
    [
        gk.AdditiveRegressor,
        gk.AdditiveClassifier,
        gk.MultiQuantileRegressor,
        gk.HeteroscedasticRegressor,
    ],
)
def test_many_unseen_labels_or_missing_values(estimator):
    (X, y), (new, _) = loans(400), loans(1000, seed=1)
    model = estimator().fit(X, y > 0 if is_classifier(estimator()) else y)
    respelt = new.replace({"60 months": "60m"})
    with pytest.warns(UserWarning, match=r"'term' has unseen labels, such as '60m', in 25%"):
        model.predict(respelt)
    for name, usual in (("term", 0), ("income", 10)):
        with pytest.warns(
            UserWarning, match=f"'{name}' has missing values in 100%.*against {usual}%"
        ):
            model.predict(new.assign(**{name: None}))
    odd = pd.DataFrame({"term": ["60m"], "income": [np.nan]})
    assert model.predict(pd.concat([new, odd]))[-1] == pytest.approx(model.predict(odd)[0])


@pytest.mark.parametrize("rows_per_level", [1.5, 3, 10])
def test_rare_labels_are_no_surprise_where_training_had_them(rows_per_level):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.integers(0, int(1000 / rows_per_level), 6000)})
    model = gk.AdditiveRegressor(categorical=["shop"]).fit(X[:1000], rng.normal(size=1000))
    assert np.isfinite(model.predict(X[1000:])).all()
    with pytest.warns(UserWarning, match=r"'shop' has unseen.* in 100%"):
        model.predict(X + 10_000)


@pytest.fixture(scope="module")
def shuffled():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(0, 10, 80)})
    return X.sort_values("x"), 2 * X["x"] + rng.normal(size=80), pd.Series(rng.uniform(1, 2, 80))


@pytest.mark.parametrize(
    "model",
    [
        gk.AdditiveRegressor(),
        gk.AdditiveClassifier(),
        gk.KernelLogisticClassifier(),
        gk.SaturnnClassifier(width=50, random_state=0),
        gk.NonNegativeRegressor(),
        gk.MultiQuantileRegressor(),
        gk.HeteroscedasticRegressor(),
        gk.PSDDensity(),
        gk.PSDIntensity(bounds={"x": (0, 10)}),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_index_in_another_order(model, shuffled):
    X, y, weights = shuffled
    y = y > 10 if is_classifier(model) else y
    plain = {"y": y.to_numpy(), "sample_weight": weights.to_numpy()}
    expected = model.fit(X, **plain).score(X, **plain)
    has_target = model.__sklearn_tags__().target_tags.required
    for name, series in [("sample_weight", weights), ("y", y)][: 1 + has_target]:
        given, message = plain | {name: series}, rf"X\.index has .* {name}\.index has \[0, 1, 2\]"
        with pytest.warns(UserWarning, match=message):
            fitted = clone(model).fit(X, **given)
        with pytest.warns(UserWarning, match=message):
            assert fitted.score(X, **given) == pytest.approx(expected)


def test_a_report_on_an_index_in_another_order(shuffled, tmp_path):
    X, y, _ = shuffled
    model = gk.AdditiveRegressor().fit(X, y.loc[X.index])
    with pytest.warns(UserWarning, match="index of y has the same labels"):
        gk.report(model, tmp_path / "report.html", X, y)


@pytest.mark.parametrize(
    "index",
    [
        lambda own: own,
        lambda own: own.astype("Int64"),
        lambda own: own + 1,
        lambda own: own.astype(str),
        lambda own: pd.date_range("2024-01-01", periods=len(own)),
        lambda own: pd.MultiIndex.from_arrays([own, own]),
    ],
)
def test_an_equal_or_unrelated_index_is_no_surprise(index, shuffled):
    X = shuffled[0]
    y = pd.Series(2 * X["x"].to_numpy(), index(X.index))
    assert_allclose(gk.AdditiveRegressor().fit(X, y).predict(X), y, atol=0.01)


def test_two_spellings_of_a_class():
    y = pd.Series(["yes", "Yes", "no"] * 9, name="paid")
    with pytest.warns(UserWarning, match="target 'paid' holds both 'Yes' and 'yes'"):
        gk.AdditiveClassifier().fit(np.arange(27.0)[:, None], y)
