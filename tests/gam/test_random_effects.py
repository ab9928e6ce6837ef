"""Absorbed random effects, and what a model keeps of them, against the dense posterior."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import DenseProblem, dense_design

from glasskern.families.gaussian import Gaussian
from glasskern.families.poisson import Poisson
from glasskern.gam.fit import Settings, fit_additive
from glasskern.gam.inference import group_errors
from glasskern.gam.inference.clusters import Absorption
from glasskern.gam.solver import absorbed
from glasskern.gam.terms.curve import Smooth
from glasskern.gam.terms.factor import Factor
from glasskern.gam.terms.random_effect import RandomEffect
from glasskern.model.computation import predictor_values
from glasskern.model.reading.contrasts import differences
from glasskern.model.reading.predictor_draws import predictor_draws, predictor_variances
from glasskern.rows.batches import Batch, LocalBatches

DAYS, AGE, PUPIL, SCHOOL, RATER = range(5)
# The columns of groups, the slopes, and how near the variances of single rows must come.
LAYOUTS = {
    "one": ([PUPIL], [], 0.02),
    "slopes": ([PUPIL], [(PUPIL, DAYS)], 0.02),
    "nested": ([PUPIL, SCHOOL], [(PUPIL, DAYS), (SCHOOL, DAYS)], 0.02),
    "crossed": ([PUPIL, SCHOOL, RATER], [(PUPIL, DAYS)], 0.12),
}


def table(has_levels):
    rng = np.random.default_rng(0)
    pupil, days, rater = (
        rng.integers(48, size=500),
        rng.uniform(0, 3, 500),
        rng.integers(9, size=500),
    )
    X = np.column_stack([days, rng.normal(size=48)[pupil], pupil, pupil // 8, rater])
    signal = days / 3 + X[:, AGE] / 2 + rng.normal(0, 0.3, 48)[pupil] * days
    for j in has_levels:
        signal += rng.normal(0, 0.5, 48)[X[:, j].astype(int)]
    return X, signal, rng


@cache
def fitted(layout, family=Gaussian, kind=RandomEffect):
    groups, slopes, _ = LAYOUTS[layout]
    X, signal, rng = table(groups)
    y = rng.poisson(np.exp(signal)) if family is Poisson else signal + rng.normal(0, 0.4, 500)
    effects = [
        Smooth(DAYS),
        Smooth(AGE),
        *(kind(j, n_levels=int(X[:, j].max()) + 1) for j in groups),
    ]
    rows = LocalBatches.of(Batch(X, 1.0 * y, np.ones(500)))
    fit = fit_additive(rows, effects, family(), Settings(slopes, max_knots=8))
    return fit, X, DenseProblem(fit.solutions[0], X)


def exact_covariance(fit, dense):
    return fit.units.effect_scale**2 * dense.F @ dense.covariance @ dense.F.T


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("most_entries", [2e7, 0])
def test_absorbing_gives_the_schur_complement(layout, most_entries, monkeypatch):
    monkeypatch.setattr(absorbed, "_MOST_ENTRIES", most_entries)
    monkeypatch.setattr(absorbed, "_MOST_STEPS", 40 if most_entries else 200)
    fit, _, dense = fitted(layout)
    is_random = dense.design.is_random
    found = Absorption.of(fit.solutions[0], np.flatnonzero(~is_random))
    crossing = dense.hessian[np.ix_(is_random, ~is_random)] * dense.scales[is_random, None]
    taken = crossing.T @ np.linalg.solve(dense.precision[np.ix_(is_random, is_random)], crossing)
    expected = dense.hessian[np.ix_(~is_random, ~is_random)] - taken / dense.dispersion
    assert_allclose(found.hessian, expected, atol=1e-5)


@pytest.mark.parametrize("family", [Gaussian, Poisson])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_predictions_errors_and_left_out_rows_equal_the_dense_ones(layout, family):
    fit, X, dense = fitted(layout, family)
    (predictor,), units, tolerance = fit.predictors, fit.units, LAYOUTS[layout][2]
    expected = units.shift + units.effect_scale * dense.linear
    assert_allclose(predictor_values(predictor, X), expected, atol=1e-9)
    expected = exact_covariance(fit, dense).diagonal()
    assert_allclose(predictor.errors(X.T.__getitem__) ** 2, expected, rtol=tolerance + 0.02)
    assert_allclose(
        predictor_variances(predictor, X.T.__getitem__).within, expected, rtol=tolerance + 0.02
    )
    variances = dense.errors(dense.B) ** 2 / dense.dispersion
    steps = variances * dense.residuals / (1 - variances * dense.curvatures)
    found = (fit.left_out_predictors() - units.shift) / units.effect_scale
    assert_allclose(dense.linear - found, steps, rtol=3 * tolerance, atol=2e-3)


def totals(X):
    """Over all rows, over the old, over the late, over a school, a pupil and a rater."""
    some = X[:, AGE] > 0, X[:, DAYS] > 2, X[:, SCHOOL] == 1, X[:, PUPIL] == 3, X[:, RATER] == 0
    return np.array([np.ones(len(X)), *some])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_totals_of_draws_over_known_groups_have_the_dense_spread(layout):
    fit, X, dense = fitted(layout)
    labels = dict.fromkeys(range(5), np.zeros(len(X), np.uint64))
    draws = predictor_draws(fit.predictors[0], X.T.__getitem__, labels, 16_000, 0)
    expected = np.sqrt(np.diag(totals(X) @ exact_covariance(fit, dense) @ totals(X).T))
    assert_allclose((totals(X) @ draws).std(axis=1), expected, rtol=0.06)


def test_the_total_over_a_large_category_has_the_dense_spread():
    fit, X, dense = fitted("one", Gaussian, Factor)
    labels = {PUPIL: np.zeros(len(X), np.uint64)}
    draws = predictor_draws(fit.predictors[0], X.T.__getitem__, labels, 4000, 0)
    assert draws.sum(axis=0).std() == pytest.approx(
        exact_covariance(fit, dense).sum() ** 0.5, rel=0.1
    )


def test_a_known_groups_own_slope_has_about_the_dense_error():
    fit, _, dense = fitted("slopes")
    ends = np.array([[0.5, 0, 3], [2.5, 0, 3]])
    start, end = ({j: row[[j]] for j in (DAYS, PUPIL)} for row in ends)
    found = differences(fit.predictors[0], start, end, {})[2]
    expected = dense.errors(np.diff(dense_design(dense.design, ends), axis=0))
    assert found == pytest.approx(fit.units.effect_scale * expected, rel=0.05)


def test_only_the_strongest_links_of_crossed_groups_are_kept(monkeypatch):
    def n_entries(fit):
        return sum(len(t.group_errors.values) for t in fit.predictors[0].terms if t.group_errors)

    every = n_entries(fitted("crossed")[0])
    monkeypatch.setattr(group_errors, "_MOST_LINKS", 300)
    assert 300 < n_entries(fitted.__wrapped__("crossed")[0]) < every / 2
