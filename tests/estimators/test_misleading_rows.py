"""A few rows, or a nested column, must not buy the model flexibility."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression

import glasskern as gk
from glasskern.rows.cluster.clients import local_client


def linear_rows(seed, n=2000):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4)), [f"r{i}" for i in range(n)], list("abcd"))
    return X, X @ [1, -1, 0.5, 0], rng.normal(size=n)


@pytest.fixture(scope="module", params=range(3))
def mistyped(request):
    X, signal, noise = linear_rows(request.param)
    return X, (signal + noise).mask(X.index == "r17", 1000)


@pytest.mark.parametrize("estimator", [gk.AdditiveRegressor, gk.HeteroscedasticRegressor])
def test_a_mistyped_target_is_named(estimator, mistyped):
    with pytest.warns(UserWarning, match="is 1000 in the row with index 'r17'"):
        estimator().fit(*mistyped)


@pytest.mark.filterwarnings("ignore:The target .* is 1000")
@pytest.mark.parametrize("estimator", [gk.AdditiveRegressor, gk.HeteroscedasticRegressor])
def test_a_mistyped_target_does_little_harm(estimator, mistyped):
    (X, y), (new, truth, _) = mistyped, linear_rows(100)
    model = estimator().fit(X, y)
    ours, plain = (
        np.sqrt(np.mean((each.predict(new) - truth) ** 2))
        for each in (model, LinearRegression().fit(X, y))
    )
    assert ours <= 2 * plain


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_wild_row_of_an_array_is_named_by_its_position(family):
    rng = np.random.default_rng(0)
    X, weights = rng.uniform(size=(20_000, 2)), np.arange(20_000) % 3
    y = rng.poisson(3 * np.exp(X[:, 0]))
    y[19_000] = 99_999
    with pytest.warns(UserWarning, match="is 99999 in the row with index 19000,"):
        gk.AdditiveRegressor(family=family).fit(X, y, weights)


def test_on_dask_a_wild_row_is_named_by_its_position_and_auto_chooses_alike():
    dd = pytest.importorskip("dask.dataframe")
    X, signal, noise = linear_rows(0)
    frame = X.assign(y=np.exp(signal / 2) + noise**2 / 10).reset_index(drop=True)
    with local_client(1):
        parts = dd.from_pandas(frame, 3)
        model = gk.AdditiveRegressor(family="auto", interactions=0)
        assert model.fit(parts[list("abcd")], parts["y"]).family_ == "tweedie"
        parts = dd.from_pandas(frame.assign(y=frame["y"].mask(frame.index == 1500, 1000)), 3)
        with pytest.warns(UserWarning, match="position 1,500"):
            gk.AdditiveRegressor(interactions=0).fit(parts[list("abcd")], parts["y"])


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("target", ["one event", "rare counts", "lognormal", "Pareto"])
def test_heavy_tails_and_rare_counts_get_no_warning(target, family):
    X, _, noise = linear_rows(0)
    rng = np.random.default_rng(1)
    y = {
        "one event": 1.0 * (X.index == "r17"),
        "rare counts": rng.poisson(0.003, len(X)) + 30 * (X.index == "r17"),
        "lognormal": np.exp(X["a"] + 1.5 * noise),
        "Pareto": rng.pareto(1.5, len(X)),
    }[target]
    model = gk.AdditiveRegressor(family=family, interactions=0).fit(X, y)
    assert model.certificate_.converged


@pytest.mark.parametrize("seed", range(2))
def test_the_cells_of_a_few_rows_with_a_gap_stay_near_0(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(28_000, 3)), columns=list("abc"))
    y = rng.uniform(size=len(X)) < expit(X["a"] * X["b"] + X["c"] - 1)
    X.loc[:45, "a"] = np.nan
    cells = gk.AdditiveClassifier().fit(X, y).curve(("a", "b"))
    cells = cells[(cells["kind"] == "missing") & (cells["weight"] < 10)]
    assert np.average(cells["effect"].abs(), weights=cells["weight"]) < 0.3


def test_a_postcode_pairs_with_its_own_state_only_if_named():
    rng = np.random.default_rng(0)
    code, x = rng.integers(120, size=8000), rng.normal(size=8000)
    X = pd.DataFrame({"postcode": code, "state": code // 15, "x": x})
    # One state's postcodes differ far more than the others', which a pair could stand for.
    effects = rng.normal(size=120) * np.where(np.arange(120) < 15, 5, 0.1)
    y = effects[code] + code // 15 + x + rng.normal(size=8000)
    model = gk.AdditiveRegressor(categorical=["postcode", "state"])
    assert ("postcode", "state") not in model.fit(X, y).interactions_
    model.set_params(interactions=[("postcode", "state")])
    assert model.fit(X, y).interactions_ == [("postcode", "state")]


@pytest.mark.parametrize("copies", [2, 5])
def test_copies_of_rows_are_not_memorised(copies):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 8))
    y = np.sin(X[:, 0]) + X[:, 1] + rng.normal(0, 0.5, len(X))
    rows = np.tile(np.arange(200), copies)
    once, copied = (gk.AdditiveRegressor().fit(X[k], y[k]) for k in (slice(200), rows))
    assert copied.score(X[200:], y[200:]) > once.score(X[200:], y[200:]) - 0.02
    assert copied.dispersion_ == pytest.approx(once.dispersion_, rel=0.15)


def test_rows_that_repeat_by_chance_are_evidence():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": rng.choice(list("abcde"), 500), "plan": rng.choice(list("xyz"), 500)})
    y = (X["town"] + X["plan"]).map(lambda cell: ord(cell[0]) * ord(cell[1]) % 7)
    assert gk.AdditiveRegressor().fit(X, y).score(X, y) > 0.999
