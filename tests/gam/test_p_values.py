"""The p-values of `summary()`. benchmarks/p_values.py measures their rates more closely."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import glasskern as gk
from glasskern.gam.inference import p_values
from glasskern.gam.inference.level_tests import agreement_tail
from glasskern.gam.inference.score_tests import weighted_chi2_tail


def table(seed, n=400):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["real", "a", "b"])
    X["few"], X["many"] = (np.char.mod("L%d", rng.integers(k, size=n)) for k in (4, 40))
    return X, X["real"] + rng.normal(size=n), rng


def p_values_of(model, X, y):
    return model.fit(X, y).summary()["p_value"].sort_index()


@pytest.mark.parametrize("statistic", [0.1, 3, 3.001, 10, 60, 1e4])
def test_equal_weights_give_the_tail_of_f(statistic):
    expected = stats.f.sf(statistic / 3, 3, 20)
    assert weighted_chi2_tail(statistic, np.ones(3), 20) == pytest.approx(expected, rel=0.05)


def test_the_agreement_of_levels_is_that_of_their_pairs_and_triples():
    rng = np.random.default_rng(0)
    r, a = rng.normal(0.3, 1, (9, 5)), rng.uniform(1, 2, 9)
    pairs, triples = (
        np.array([r[:, each].prod(axis=1) for each in combinations(range(5), k)]) for k in (2, 3)
    )
    variance, third = 4 * np.sum(a**2 * pairs**2), 48 * np.sum(a**3 * triples**2)
    expected = stats.pearson3.sf(2 * np.sum(a * pairs) / variance**0.5, third / variance**1.5)
    powers = np.array([np.sum(r**k, axis=1) for k in (1, 2, 4, 6)])
    assert agreement_tail(powers, a) == pytest.approx(expected)


def test_straight_lines_get_about_the_p_values_of_least_squares():
    X, y, _ = table(0, 2000)
    X = X[["a", "b", "real"]].assign(a=X["a"] + X["real"])
    y += 0.04 * X["b"]
    B = np.c_[X, np.ones(len(X))]
    slopes, squares = np.linalg.lstsq(B, y, rcond=None)[:2]
    t = slopes / np.sqrt(np.linalg.inv(B.T @ B).diagonal() * squares / (len(X) - 4))
    found = p_values_of(
        gk.AdditiveRegressor(shapes=dict.fromkeys(X, "linear"), interactions=0), X, y
    )
    assert_allclose(stats.norm.isf(found[:2] / 2), np.abs(t[:2]), rtol=0.06, atol=0.05)


def test_shaped_terms_and_chosen_pairs_have_none_and_named_pairs_have_one(tmp_path):
    X, y, _ = table(1)
    X, y = X.assign(same=1.0), y + X["a"] * X["b"]
    chosen = p_values_of(gk.AdditiveRegressor(shapes={"real": "increasing"}), X, y)
    assert "a & b" in chosen
    assert all(np.isnan(p) == (name == "real" or "&" in name) for name, p in chosen.items())
    model = gk.AdditiveRegressor(interactions=[("a", "b"), ("a", "few")])
    named = p_values_of(model, X, y)
    assert named["a & b"] < 1e-6 < 0.01 < named["a & few"]
    assert named["same"] == 1
    gk.save(model, tmp_path / "model.json")
    assert gk.load(tmp_path / "model.json").summary().equals(model.summary())


@pytest.mark.parametrize("groups", [None, "group"])
def test_levels_and_classes_are_found_in_any_order_of_the_rows(groups):
    X, y, rng = table(2, 900)
    y = np.digitize(y + 2 * (X["many"].str[1:].astype(int) % 2), [0, 2])
    X["group"] = np.char.mod("G%d", rng.integers(60, size=len(X)))
    model, order = gk.AdditiveClassifier(groups=groups, interactions=0), rng.permutation(len(X))
    found = p_values_of(model, X, y)
    assert found[["real", "many"]].max() < 1e-4 < found[["a", "b", "few", "group"]].min()
    assert_allclose(p_values_of(model, X.iloc[order], y[order]), found, rtol=1e-3, atol=1e-9)


def test_a_wide_table_is_tested_in_turns(monkeypatch):
    X, y, _ = table(3)
    together = p_values_of(gk.AdditiveRegressor(), X, y)
    monkeypatch.setattr(p_values, "_MOST_TESTED", 8)
    assert_allclose(p_values_of(gk.AdditiveRegressor(), X, y), together, atol=0.03)


def test_copies_of_rows_are_no_evidence_if_they_are_grouped():
    found = []
    for seed in range(12):
        X, y, _ = table(seed, 120)
        rows = np.repeat(X.index, 4)
        model = gk.AdditiveRegressor(groups="group", interactions=0)
        found.append(p_values_of(model, X.assign(group=X.index).loc[rows], y[rows]))
    found = pd.DataFrame(found)
    assert found["real"].max() < 1e-4
    noise = found[["a", "b", "few", "many"]].to_numpy()
    assert np.mean(noise < 0.05) < 0.13
    assert 0.35 < noise.mean() < 0.7
