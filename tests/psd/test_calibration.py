"""Conformal calibration of quantiles and variance, and the history that it leaves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import glasskern as gk
from glasskern.model.heads.bounds import Bounds
from glasskern.model.heads.conformal import ceiling_score, floor_score, level_shift, rows_needed

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def rows(n, seed, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 2))
    return X, np.exp(X[:, 0] + noise * rng.normal(size=n))


@pytest.fixture(scope="module")
def models():
    """Fitted on rows with too little noise, so that their bands are far too narrow."""
    unfitted = {
        "free": gk.MultiQuantileRegressor(),
        "shaped": gk.MultiQuantileRegressor(shapes={0: "increasing"}),
        "variance": gk.HeteroscedasticRegressor(),
    }
    return {name: model.fit(*rows(300, 0, 0.3)) for name, model in unfitted.items()}


def bands(model, X):
    """The 90% band and the 50% one."""
    if isinstance(model, gk.HeteroscedasticRegressor):
        return [model.predict_interval(X, level).T for level in (0.9, 0.5)]
    found = model.predict_quantiles(X).T
    return [found[[0, 4]], found[[1, 3]]]


@pytest.mark.parametrize("outcomes", ["smooth", "piled", "tied"])
@pytest.mark.parametrize("name", ["free", "shaped", "variance"])
def test_each_row_left_out_in_turn_is_covered_often_enough(models, name, outcomes):
    """This is the conformal bound itself, with no error of simulation."""
    X, y = rows(40, 1)
    if outcomes == "piled":
        y = np.maximum(y - 1, 0)
    elif outcomes == "tied":
        X, y = np.zeros_like(X), np.ceil(y.clip(max=3)) / 10
    covered = []
    for out in np.eye(40, dtype=bool):
        found = bands(models[name].calibrate(X[~out], y[~out]), X[out])
        covered.append([low[0] <= y[out][0] <= high[0] for low, high in found])
    assert (np.sum(covered, axis=0) >= [36, 20]).all()
    if outcomes == "smooth" and name == "variance":
        assert_array_equal(np.sum(covered, axis=0), [36, 20])


@pytest.mark.parametrize("name", ["free", "shaped", "variance"])
def test_bands_and_cdf_suit_new_rows(models, name):
    model, (X, y) = models[name].calibrate(*rows(3000, 1)), rows(5000, 2)
    for (low, high), level in zip(bands(model, X), (0.9, 0.5), strict=True):
        assert np.mean((low <= y) & (y <= high)) == pytest.approx(level, abs=0.03)
        assert np.median(model.cdf(X, high) - model.cdf(X, low)) == pytest.approx(level, abs=1e-3)
    assert stats.kstest(model.cdf(X, y), "uniform").statistic < 0.06


def test_order_shapes_and_bounds_survive(models):
    line = np.column_stack([np.linspace(-3, 3, 200), np.zeros(200)])
    for seed in range(10):
        for name in ("free", "shaped"):
            found = models[name].calibrate(*rows(19, seed, seed / 4)).predict_quantiles(line)
            assert found.min() > 0
            assert np.diff(found).min() >= 0
        assert np.diff(found, axis=0).min() >= -1e-12


def test_a_level_deep_in_a_pile_stays_there():
    y = np.r_[np.zeros(80), np.arange(1.0, 21)]
    shifts = [level_shift(y, np.full(100, -1.0), np.ones(100), at, Bounds(0.0)) for at in LEVELS]
    assert shifts == pytest.approx([0, 0, 0, 0, 17])


def test_ranks_are_those_of_exact_arithmetic():
    for percent in range(1, 100):
        level, least = 1 - (100 - percent) / 100, -(-100 // min(percent, 100 - percent)) - 1
        assert rows_needed(level) == least
        for n in (least, 99, 250):
            scores = np.arange(1.0, n + 1)
            assert floor_score(scores, level) == (n + 1) * percent // 100
            assert ceiling_score(scores, level) == -(-(n + 1) * percent // 100)


def test_too_few_rows_and_outcomes_out_of_bounds_are_refused(models):
    for model in models.values():
        with pytest.raises(ValueError, match=r"at least 19 rows .* given 18"):
            model.calibrate(*rows(18, 1))
    X, y = rows(198, 1)
    with pytest.raises(ValueError, match=r"level 0.99 needs at least 199 rows"):
        models["variance"].calibrate(X, y).predict_interval(X, 0.99)
    with pytest.raises(ValueError, match="outside the bounds"):
        models["free"].calibrate(X, y - 1)


@pytest.mark.parametrize("name", ["free", "shaped", "variance"])
def test_a_calibration_is_a_new_model_with_a_history(models, name, tmp_path):
    model, (X, y) = models[name], rows(100, 1)
    before = bands(model, X)
    twice = model.calibrate(*rows(50, 2)).calibrate(X, y)
    assert_array_equal(bands(model, X), before)
    assert model.history_ == []
    assert_allclose(bands(twice, X), bands(model.calibrate(X, y), X))

    gk.save(twice, tmp_path / "model.json")
    loaded = gk.load(tmp_path / "model.json")
    assert loaded.history_ == [{"action": "calibrate", "rows": n} for n in (50, 100)]
    assert_array_equal(bands(loaded, X), bands(twice, X))
    assert_array_equal(loaded.cdf(X, y), twice.cdf(X, y))
    assert loaded.fit(X, y).history_ == []


@pytest.mark.parametrize("name", ["free", "variance"])
def test_the_report_tells_of_bounds_and_calibration(models, name, tmp_path):
    gk.report(models[name].calibrate(*rows(50, 1)), tmp_path / "report.html", *rows(50, 2))
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "calibrated on 50 rows" in page
    assert "The prediction intervals were calibrated on 50 rows." in page
    assert ("No quantile is below 0." in page) == (name == "free")
