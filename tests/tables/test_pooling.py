"""Which levels keep their effects, and when the user is told of the rest."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_classifier

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.tables import pooling


@pytest.fixture
def low_cap(monkeypatch):
    """The usual cap of 100,000 levels would need large tables."""
    monkeypatch.setattr(pooling, "MOST_LEVELS", 100)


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
def test_levels_rank_by_information_and_not_by_rows(by, low_cap):
    X = stores([4] * 100 + [2] * 100)
    size = np.where(X.index < 400, 1.0, 5.0)
    if "weight" in by:
        model = gk.AdditiveRegressor().fit(X, noise(X), size * (1e-60 if "tiny" in by else 1))
    else:
        X["time"] = size if by == "exposure" else pd.to_timedelta(size, "s")
        model = gk.AdditiveRegressor(family="poisson", exposure="time").fit(X, noise(X))
    assert kept(model) == labels(100, start=100)


@pytest.mark.parametrize(
    ("exposure", "value", "message"),
    [
        ("years", np.nan, "has a missing value"),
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


def test_ties_past_the_cap_are_split_by_label(monkeypatch):
    monkeypatch.setattr(pooling, "MOST_LEVELS", 1000)
    X = stores([2] * 1100 + [3] * 100).sample(frac=1, random_state=0)
    with pytest.warns(UserWarning, match=r"'store' can keep only 1,000 of its 1,200.*'s0900'"):
        model = gk.AdditiveRegressor().fit(X, noise(X))
    assert kept(model) == labels(900) + labels(100, start=1100)


@pytest.mark.parametrize(
    ("rows_of_each", "message"),
    [
        ([1] * 33, "keeps 0 of its 33 .* 100%"),
        ([2] * 20 + [1] * 60, "keeps 20 of .* 60%"),
        ([3] * 100 + [2] * 600, "keeps 100 of .* 80%"),
    ],
)
def test_a_column_that_is_mostly_pooled_gets_a_warning(rows_of_each, message, low_cap):
    X = stores(rows_of_each)
    with pytest.warns(UserWarning, match=f"'store' {message}"):
        gk.AdditiveRegressor(categorical=["store"]).fit(X, noise(X))


def test_thousands_of_levels_keep_their_effects_but_for_lone_ones(tmp_path):
    rng, rows = np.random.default_rng(0), [3] * 5000 + [1] * 500
    X, effects = stores(rows), np.repeat(np.r_[rng.normal(size=5000), np.full(500, 2)], rows)
    gk.save(gk.AdditiveRegressor().fit(X, rng.normal(effects, 0.3)), tmp_path / "model.json")
    model = gk.load(tmp_path / "model.json")
    assert kept(model) == labels(5000)
    assert np.corrcoef(model.predict(X), effects)[0, 1] > 0.98
    # The 500 pooled levels say nearly all that is known of a new one.
    assert model.predict(pd.DataFrame({"store": ["new"]})) == pytest.approx(1.9, abs=0.1)


@pytest.mark.parametrize("use", ["pair", "shape"])
def test_a_costly_category_keeps_fewer_levels(use, monkeypatch):
    monkeypatch.setattr(pooling, "_MOST_COSTLY_LEVELS", 40)
    X = stores([5] * 40 + [2] * 60).astype(pd.CategoricalDtype(labels(100), ordered=True))
    X = X.assign(other=X["store"], x=np.arange(len(X)) % 2)
    arguments = {"interactions": [("store", "x")]} if use == "pair" else {}
    arguments = arguments or {"shapes": {"store": "increasing"}}
    model = gk.AdditiveRegressor(**arguments).fit(X, noise(X))
    assert kept(model) == labels(40)
    assert len(fitted_record(model).schema.columns[1].levels) == 100


def test_a_long_tail_is_pooled_without_a_warning():
    X = stores([10] * 50 + [1] * 500)
    assert kept(gk.AdditiveRegressor().fit(X, noise(X))) == labels(50)


def counts_with_an_id(n, mean, seed):
    """Overdispersed counts: each row's rate is the mean times a gamma of variance 2."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"id": labels(n, start=seed * 10_000), "x": rng.normal(size=n)})
    return X, rng.poisson(mean * np.exp(0.3 * X["x"]) * rng.gamma(0.5, 2, n))


@pytest.mark.parametrize("columns", [["id"], ["id", "x"]])
def test_an_id_does_not_memorise_small_counts(columns):
    (X, y), (new, outcomes) = counts_with_an_id(800, 2, 0), counts_with_an_id(20_000, 2, 1)
    with pytest.warns(UserWarning, match="'id' looks like an ID"):
        model = gk.AdditiveRegressor(family="poisson").fit(X[columns], y)
    assert model.predict(new[columns]).sum() == pytest.approx(outcomes.sum(), rel=0.15)


def test_an_id_beside_other_columns_gets_a_warning_with_large_counts_too():
    with pytest.warns(UserWarning, match="'id' has about one row per level"):
        gk.AdditiveRegressor(family="poisson").fit(*counts_with_an_id(120, 200, 0))


def test_a_level_of_one_heavy_row_keeps_its_effect():
    X, weights = stores([1] * 2 + [10] * 40), np.r_[100, 100, np.ones(400)]
    rng = np.random.default_rng(0)
    y = np.r_[3, -3, np.repeat(rng.normal(size=40), 10) + rng.normal(0, 0.3, 400)]
    model = gk.AdditiveRegressor().fit(X, y, weights)
    assert kept(model) == labels(42)
    # As evidence, each is one row, so it is still shrunk. Pooled, both would get 0.
    assert (model.predict(X[:2]) / y[:2] > 0.6).all()


def test_weights_that_barely_differ_pool_no_store():
    rng = np.random.default_rng(0)
    X, effects = stores([5] * 800), np.repeat(rng.normal(size=800), 5)
    y, weights = effects + rng.normal(0, 0.3, len(X)), rng.uniform(0.99, 1.01, len(X))
    model = gk.AdditiveRegressor().fit(X, y, weights)
    assert kept(model) == labels(800)
    assert np.corrcoef(model.predict(X), effects)[0, 1] > 0.98


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("by", ["weight", "exposure"])
@pytest.mark.parametrize("cells", [np.arange(1000.0), ["a", "b"] * 500], ids=["numbers", "text"])
def test_training_rows_are_no_surprise_where_the_missing_values_weigh_little(by, cells):
    X = pd.DataFrame({"x": cells})
    X.loc[:399, "x"] = None
    size = np.where(X["x"].isna(), 0.01, 1)
    y = np.random.default_rng(0).poisson(30 * size)
    if by == "weight":
        model = gk.AdditiveRegressor().fit(X, y, size)
    else:
        X["years"] = size
        model = gk.AdditiveRegressor(family="poisson", exposure="years").fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.05)
    with pytest.warns(UserWarning, match="'x' has missing values"):
        model.predict(X[:400])


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma", "tweedie"])
def test_a_huge_dispersion_gives_a_flat_model(family):
    X = stores([10] * 40).assign(x=np.linspace(0, 1, 400))
    y = 1 + np.random.default_rng(0).poisson(np.exp(3 * X["x"]))
    predicted = gk.AdditiveRegressor(family=family, dispersion=1e12).fit(X, y).predict(X)
    assert_allclose(predicted, y.mean(), rtol=0.01)


def test_placeholders_in_a_fiftieth_of_the_rows_cost_a_concave_curve_little():
    rng = np.random.default_rng(0)
    x = rng.uniform(18, 80, 800)
    signal = 2 * np.log(x)
    y = rng.normal(signal, 0.5)
    X = pd.DataFrame({"age": np.r_[np.full(16, -99_999), x[16:]]})
    with pytest.warns(UserWarning, match="'age' has a few values far outside"):
        model = gk.AdditiveRegressor(shapes={"age": "concave"}).fit(X, y)
    # A curve that reached the placeholders would be flat, and explain none of the signal.
    assert model.score(X[16:], signal[16:]) > 0.98
