"""Every PSD estimator at the limits: columns of extreme size, and too many landmarks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import numbers

import glasskern as gk
from glasskern.psd.conditional import kernel_search
from glasskern.psd.density import fit as density_fit

KERNEL = {"features": "gaussian", "n_landmarks": 10, "bandwidth": 1.0, "alpha": 0.01}
REGRESSORS = [gk.NonNegativeRegressor, gk.HeteroscedasticRegressor, gk.MultiQuantileRegressor]
each_estimator = pytest.mark.parametrize("estimator", [*REGRESSORS, gk.PSDDensity, gk.PSDIntensity])


def fitted(estimator, n_rows, unit=(1.0, 1.0), **arguments):
    X, _, y, _ = numbers(n_rows, 2)
    if estimator is gk.PSDIntensity:
        arguments["bounds"] = {j: (-6 * each, 6 * each) for j, each in enumerate(unit)}
    return estimator(**arguments).fit(X * unit, np.abs(y)), X * unit


@each_estimator
@pytest.mark.parametrize("arguments", [{}, KERNEL], ids=["learned", "gaussian"])
def test_a_column_of_extreme_size_gives_the_unscaled_fit(estimator, arguments):
    def answers(unit):
        model, X = fitted(estimator, 60, unit, **arguments)
        if estimator in REGRESSORS:
            return model.predict(X)
        return model.score(X) + np.log(unit).sum()

    assert_allclose(answers(np.array([1e-220, 1e200])), answers(np.ones(2)), atol=1e-6)


@each_estimator
@pytest.mark.parametrize("count", [5001, None])
def test_too_many_landmarks_are_refused_before_any_search(estimator, count, monkeypatch):
    for module in (density_fit, kernel_search):
        monkeypatch.setattr(module, "climb", lambda *_: pytest.fail("It searched."))
    with pytest.raises(ValueError, match=f"n_landmarks={count} gives 5,001 landmarks"):
        fitted(estimator, 5001, features="gaussian", n_landmarks=count)


@each_estimator
def test_more_landmarks_than_a_small_table_has_rows_are_its_rows(estimator):
    assert fitted(estimator, 30, **KERNEL | {"n_landmarks": 5001})[0].n_landmarks_ == 30
