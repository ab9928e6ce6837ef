"""The same table gives the same model, whether its smoothing has a closed form or is simulated."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import busy, mixed

import glasskern as gk
from glasskern.gam.design import repeats
from glasskern.gam.smoothing import reml
from glasskern.rows import batches


def small_table():
    X, y = mixed(400)
    return X, y + (X["town"] == "north").to_numpy() * X["income"].clip(upper=3).to_numpy()


def busy_table():
    X, _, y = busy(3000)
    X = pd.DataFrame(X, columns=list("abcd")).assign(town=mixed(3000)[0]["town"])
    return X, y + (X["town"] == "north").to_numpy() * X["a"].to_numpy()


class Case:
    """A table and its model, to which others are held."""

    def __init__(self, table, kind):
        self.X, y = table()
        self.kind, self.arguments = kind, {}
        self.y = y
        if kind == "classes":
            self.y = y > np.median(y)
        elif kind == "counts":
            self.y = np.random.default_rng(0).poisson(20 * np.exp(y / 3))
        with mock.patch.object(reml, "simulate", wraps=reml.simulate) as simulate:
            self.model = self.fit(self.X, self.y)
        self.is_simulated = simulate.called

    def fit(self, X, y, weights=None, **arguments):
        if self.kind == "classes":
            return gk.AdditiveClassifier(**arguments).fit(X, y, weights)
        family = "poisson" if self.kind == "counts" else "gaussian"
        return gk.AdditiveRegressor(family=family, **arguments).fit(X, y, weights)


def assert_same(model, X, other, other_X=None, unit=1):
    other_X = X if other_X is None else other_X
    assert set(map(frozenset, other.interactions_)) == set(map(frozenset, model.interactions_))
    expected = model.confidence_interval(X)
    assert_allclose(other.confidence_interval(other_X) / unit, expected, atol=1e-6 * expected.std())


@pytest.fixture(
    scope="module",
    params=[(t, k) for t in (small_table, busy_table) for k in ("amounts", "counts", "classes")],
    ids=lambda param: f"{param[0].__name__}-{param[1]}",
)
def case(request):
    case = Case(*request.param)
    if case.kind != "classes":  # Classes hold too little evidence for that much detail.
        assert case.is_simulated == (request.param[0] is busy_table)
    return case


def test_rows_in_another_order(case):
    order = np.random.default_rng(0).permutation(len(case.y))
    assert_same(case.model, case.X, case.fit(case.X.iloc[order], case.y[order]))


def test_columns_in_another_order(case):
    turned = case.X.iloc[:, ::-1]
    assert_same(case.model, case.X, case.fit(turned, case.y), turned)


def test_more_batches_on_more_threads(case, monkeypatch):
    monkeypatch.setattr(batches, "_LEAST_ROWS", 100)
    assert_same(case.model, case.X, case.fit(case.X, case.y, n_jobs=3))


def test_other_units(case):
    first, second = case.X.select_dtypes(float).columns[:2]
    moved = case.X.assign(**{first: case.X[first] * 1e-6, second: case.X[second] * 1e9 + 1e11})
    unit = 1e7 if case.kind == "amounts" else 1
    other = case.fit(moved, case.y * unit, np.full(len(moved), 0.01))
    assert_same(case.model, case.X, other, moved, unit)


def test_the_mirrored_target_gets_the_mirrored_model(case):
    if case.kind == "counts":
        pytest.skip("Counts have no mirror image.")
    mirrored = case.fit(case.X, ~case.y if case.kind == "classes" else -case.y)
    assert mirrored.interactions_ == case.model.interactions_
    assert_allclose(mirrored.explain(case.X), -case.model.explain(case.X), atol=1e-6)


@pytest.mark.parametrize("buckets", [repeats._MOST_BUCKETS, 2**10], ids=["short", "as if tall"])
def test_a_frequency_of_two_is_the_row_given_twice(case, buckets, monkeypatch):
    monkeypatch.setattr(repeats, "_MOST_BUCKETS", buckets)
    counts = np.random.default_rng(0).choice([1, 1, 1, 2], len(case.y))
    rows = np.repeat(np.arange(len(counts)), counts)
    repeated = case.fit(case.X.iloc[rows], case.y[rows])
    assert_same(repeated, case.X, case.fit(case.X, case.y, counts, frequency_weights=True))
