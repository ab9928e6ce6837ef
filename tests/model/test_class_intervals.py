"""Confidence intervals for the probabilities of several classes."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.datasets import load_iris

import glasskern as gk

ORDER = ["low", "mid", "rare", "high"]


def table(ordinal, n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.uniform(-2, 2, n), "g": rng.choice(list("abc"), n)})
    linear = (1.5 * np.sin(X["x"]) + (X["g"] == "a")).to_numpy()[:, None]
    if ordinal:
        truth = -np.diff(expit(linear - [-1, 1, 1.2]), prepend=1, append=0)
    else:
        truth = softmax(linear * [-1, 0, 0.5, 1] - [0, 0, 2, 0], axis=1)
    y = np.array(ORDER)[np.sum(rng.random((n, 1)) > truth.cumsum(axis=1)[:, :-1], axis=1)]
    return X, y, truth[:, np.argsort(ORDER)]


def fitted(ordinal, X, y):
    return gk.AdditiveClassifier(ordinal=ordinal and ORDER, interactions=0).fit(X, y)


@pytest.mark.parametrize("ordinal", [False, True])
def test_each_class_is_covered(ordinal):
    covered = []
    for seed in range(25):
        X, y, truth = table(ordinal, 700, seed)
        low, high = np.moveaxis(fitted(ordinal, X, y).confidence_interval(X), -1, 0)
        covered.append(np.mean((low <= truth) & (truth <= high), axis=0))
    assert_allclose(np.mean(covered, axis=0), 0.9, atol=0.08)


@pytest.mark.parametrize("ordinal", [False, True])
def test_intervals_hold_the_estimate_and_widen_beyond_the_data(ordinal, tmp_path):
    X, y, _ = table(ordinal, 700, 0)
    model = fitted(ordinal, X, y)
    rows = pd.DataFrame({"x": [0, 2, 50, -1e9, np.nan], "g": "a"})
    bounds, chances = model.confidence_interval(rows), model.predict_proba(rows)
    assert ((bounds[..., 0] <= chances) & (chances <= bounds[..., 1])).all()
    assert ((bounds >= 0) & (bounds <= 1)).all()
    widths = np.ptp(bounds, axis=-1)
    assert (widths[2] > widths[1]).all()
    assert (np.ptp(model.confidence_interval(rows, 0.5), axis=-1) < widths)[:2].all()
    gk.save(model, tmp_path / "model.json")
    assert_allclose(gk.load(tmp_path / "model.json").confidence_interval(rows), bounds)


def test_without_terms_ordered_classes_have_the_binomial_intervals():
    y = np.repeat([0, 1, 2, 4], [500, 900, 200, 400])
    X = pd.DataFrame({"constant": np.ones(len(y))})
    model = gk.AdditiveClassifier(ordinal=[0, 1, 2, 3, 4]).fit(X, y)
    shares = np.bincount(y) / len(y)
    reach = 1.645 * np.sqrt(shares * (1 - shares) / len(y))
    expected = np.column_stack([shares - reach, shares + reach])
    assert_allclose(model.confidence_interval(X[:1])[0], expected, atol=1e-3)


def test_an_edited_ordinal_model_has_none():
    X, y, _ = table(True, 300, 0)
    edited = gk.edit(fitted(True, X, y), "g", None, reason="barred")
    with pytest.raises(ValueError, match="was edited"):
        edited.confidence_interval(X)


def test_a_class_cannot_have_what_another_surely_has():
    X, y = load_iris(return_X_y=True)
    model = gk.AdditiveClassifier().fit(X, y)
    bounds = model.confidence_interval(X[y == 0])
    assert (bounds[:, 1:, 1] <= 1 - bounds[:, :1, 0] + 1e-12).all()
    # By its own log-odds, which are barely known, the farthest class would reach nearly 1.
    assert np.median(1 - bounds[:, 0, 0] - bounds[:, 2, 1]) < 1e-12
    assert np.median(bounds[:, 2, 1]) < 0.5
    assert_allclose(model.confidence_interval([[1e300] * 4])[0], [[0, 1]] * 3)


@pytest.mark.parametrize("n_classes", [3, 6, 8])
def test_sharply_ordered_classes_are_not_said_to_be_out_of_order(n_classes):
    for seed in range(8):
        x = np.random.default_rng(seed).uniform(0, n_classes, (500, 1))
        with warnings.catch_warnings(record=True, action="always") as told:
            gk.AdditiveClassifier(ordinal=True, max_knots=16).fit(x, x[:, 0].astype(int))
        assert not [each for each in told if "contradict" in str(each.message)]


def test_the_interval_of_two_ordered_classes_is_that_of_the_second_sorted_one():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1))
    y = np.where(X[:, 0] + 1 > rng.logistic(size=200), "high", "low")
    ordered, plain = (gk.AdditiveClassifier(ordinal=o).fit(X, y) for o in (["low", "high"], False))
    np.testing.assert_allclose(ordered.confidence_interval(X), plain.confidence_interval(X), 1e-4)
