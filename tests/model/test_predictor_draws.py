"""Joint draws of a predictor: what rows share, and that no row depends on the others."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import busy
from scipy.stats import kstest

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.model.reading.predictor_draws import predictor_draws, predictor_variances


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    shop, town, x = rng.integers(50, size=1500), rng.integers(60, size=1500), rng.random(1500)
    own = rng.normal(size=50)[shop] + rng.normal(size=50)[shop] * x + rng.normal(size=60)[town]
    X = pd.DataFrame({"shop": shop, "town": town.astype(str), "x": x})
    settings = {"groups": "shop", "categorical": "town", "interactions": [("shop", "x")]}
    return gk.AdditiveRegressor(family="poisson", **settings).fit(X, rng.poisson(np.exp(own + x)))


def drawn(model, rows, n_draws=3000, seed=0, groups=None):
    record = fitted_record(model)
    feature, rows = record.encode(rows, "a test").T.__getitem__, pd.DataFrame(rows)
    labels = {
        j: pd.util.hash_array(np.array([*map(str, rows[c])], object)) for j, c in enumerate(rows)
    }
    if groups is not None:
        labels[0] = groups
    predictor = record.predictors[0]
    draws = predictor_draws(predictor, feature, labels, n_draws, seed)
    return draws, predictor_variances(predictor, feature)


def table(*rows):
    return pd.DataFrame(rows, columns=["shop", "town", "x"])


MIXED = table((1, "1", 0.2), (99, "1", 0.9), (np.nan, "2", 0.5), (2, "new", 0.5), (2, None, 3.0))
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_draws_are_normal_with_the_variances(model):
    draws, variances = drawn(model, MIXED, 20_000)
    assert (variances.beyond > 0).tolist() == [False] * 4 + [True]
    for standard in draws / np.sqrt(sum(variances))[:, None]:
        assert kstest(standard, "norm").pvalue > 0.001


def test_a_row_gets_the_same_draws_alone_and_others_from_another_seed(model):
    together = drawn(model, MIXED, 5)[0]
    assert_allclose([drawn(model, MIXED[k : k + 1], 5)[0][0] for k in range(5)], together)
    assert not np.isclose(drawn(model, MIXED, 5, seed=1)[0], together).any()


@pytest.mark.parametrize(
    ("one", "other", "is_shared"),
    [
        ((98, "1", 0.5), (98, "2", 0.6), True),
        ((98, "1", 0.5), (99, "1", 0.5), False),
        ((1, "new", 0.5), (2, "new", 0.6), True),
        ((1, "new", 0.5), (1, "other", 0.5), False),
        ((1, "1", 30.0), (2, "2", 50.0), True),
    ],
)
def test_what_rows_share(model, one, other, is_shared):
    correlation = np.corrcoef(drawn(model, table(one, other))[0])[0, 1]
    assert correlation > 0.7 if is_shared else correlation < 0.3


def test_rows_without_a_group_share_what_their_labels_say(model):
    rows = table((np.nan, "1", 0.5), (np.nan, "1", 0.6), (np.nan, "1", 0.6))
    draws = drawn(model, rows, groups=np.array([7, 7, 8], np.uint64))[0]
    assert np.corrcoef(draws)[0, 1] > 0.7
    assert np.corrcoef(draws)[0, 2] < 0.3


def test_a_new_level_varies_about_the_levels_mean_and_not_about_its_effect(model):
    rows = table((99, "1", 0.5), (1, "new", 0.5))
    within, known = (drawn(model, each, 1)[1].within for each in (rows, table((1, "1", 0.5))))
    spreads = model.summary()["standard_deviation"]["shop"], model.curve("town")["effect"].std()
    assert_allclose(np.sqrt(within - known), spreads, rtol=0.06)
    assert (np.log(model.confidence_interval(rows)) @ [-1, 1] / 3.29 > 1.03 * within**0.5).all()


def test_the_cells_of_busy_pairs_are_shared_by_near_rows():
    X, _, y = busy(1600)
    model = gk.AdditiveRegressor(interactions=[(0, 1), (1, 2), (2, 3)]).fit(X, y)
    draws, variances = drawn(model, np.vstack([X[:20], X[:20] + 1e-4]))
    assert_allclose(draws.var(axis=1), sum(variances), rtol=0.1)
    assert np.corrcoef(draws).diagonal(20).min() > 0.99
