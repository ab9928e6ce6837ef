"""Which levels keep their effects, and when the user is told of the rest."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_classifier

import glasskern as gk
from glasskern.estimators.base import fitted_record


def labels(count, start=0):
    return [f"s{k:04}" for k in range(start, start + count)]


def stores(rows_of_each):
    return pd.DataFrame({"store": np.repeat(labels(len(rows_of_each)), rows_of_each)})


def noise(X):
    return np.random.default_rng(0).poisson(3, len(X))


def kept(model):
    return list(fitted_record(model).schema.columns[0].levels)


@pytest.mark.parametrize(
    "model",
    [
        gk.AdditiveRegressor(),
        gk.AdditiveClassifier(),
        gk.MultiQuantileRegressor(),
        gk.HeteroscedasticRegressor(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_501_equal_stores_keep_their_effects(model):
    rng = np.random.default_rng(0)
    X, effects = stores([10] * 501), np.repeat(rng.normal(size=501), 10)
    y = effects + rng.normal(0, 0.3, len(X))
    model.fit(X, y > 0 if is_classifier(model) else y)
    assert kept(model) == labels(501)
    assert np.corrcoef(model.predict(X).reshape(len(X), -1)[:, 0], effects)[0, 1] > 0.75


@pytest.mark.filterwarnings("ignore:.*about one row per level")
@pytest.mark.parametrize(
    "arguments",
    [
        {"family": "poisson", "exposure": "years"},
        {"family": "tweedie", "exposure": "years"},
        {"family": "poisson"},
        {"family": "negative_binomial"},
    ],
)
def test_33_zones_of_one_total_each_keep_their_levels(arguments):
    X = stores([1] * 33).assign(years=100_000.0)
    y = np.random.default_rng(0).poisson(X["years"] * np.linspace(0.05, 0.25, 33))
    model = gk.AdditiveRegressor(**arguments).fit(X, y)
    assert kept(model) == labels(33)
    assert np.corrcoef(model.predict(X), y)[0, 1] > 0.95


def test_frequency_weights_pool_as_repeated_rows_do():
    X, counts = stores([1] * 40), np.array([1] * 5 + [20] * 35)
    y = np.arange(40.0) % 7
    counted = gk.AdditiveRegressor(frequency_weights=True).fit(X, y, counts)
    repeated = gk.AdditiveRegressor().fit(stores(counts), np.repeat(y, counts))
    assert kept(counted) == kept(repeated) == labels(35, start=5)
    assert_allclose(counted.predict(X), repeated.predict(X), atol=1e-6)


def test_an_id_is_pooled_even_among_totals():
    X = stores([1] * 3000).assign(years=2.0)
    with pytest.warns(UserWarning, match="'store' looks like an ID"):
        model = gk.AdditiveRegressor(family="poisson", exposure="years").fit(X, noise(X))
    assert kept(model) == []


@pytest.mark.parametrize("by", ["weight", "tiny weight", "exposure", "duration"])
def test_levels_rank_by_information_and_not_by_rows(by):
    X = stores([4] * 100 + [2] * 500)
    size = np.where(X.index < 400, 1.0, 5.0)
    if "weight" in by:
        model = gk.AdditiveRegressor().fit(X, noise(X), size * (1e-60 if "tiny" in by else 1))
    else:
        X["time"] = size if by == "exposure" else pd.to_timedelta(size, "s")
        model = gk.AdditiveRegressor(family="poisson", exposure="time").fit(X, noise(X))
    assert kept(model) == labels(500, start=100)


@pytest.mark.parametrize(
    ("exposure", "value", "message"),
    [
        ("years", np.nan, "has a gap"),
        ("years", -1.0, "is negative"),
        ("years", "long", "plain numbers"),
        ("days", 1.0, "names column 'days'"),
        (np.ones(80), 1.0, "not its values"),
    ],
)
def test_a_faulty_exposure_is_still_refused(exposure, value, message):
    X = stores([2] * 40).assign(years=value)
    with pytest.raises(ValueError, match=message):
        gk.AdditiveRegressor(family="poisson", exposure=exposure).fit(X, noise(X))


def test_ties_past_the_cap_are_split_by_label():
    X = stores([2] * 1100 + [3] * 100).sample(frac=1, random_state=0)
    with pytest.warns(UserWarning, match=r"'store' can keep only 1,000 of its 1,200.*'s0900'"):
        model = gk.AdditiveRegressor().fit(X, noise(X))
    assert kept(model) == labels(900) + labels(100, start=1100)


@pytest.mark.parametrize(
    ("rows_of_each", "message"),
    [([1] * 33, "keeps 0 of its 33 .* 100%"), ([3] * 500 + [2] * 3000, "keeps 500 of .* 80%")],
)
def test_a_column_that_is_mostly_pooled_gets_a_warning(rows_of_each, message):
    X = stores(rows_of_each)
    with pytest.warns(UserWarning, match=f"'store' {message}"):
        gk.AdditiveRegressor(categorical=["store"]).fit(X, noise(X))


def test_a_long_tail_is_pooled_without_a_warning():
    X = stores([10] * 50 + [1] * 500)
    assert kept(gk.AdditiveRegressor().fit(X, noise(X))) == labels(50)
