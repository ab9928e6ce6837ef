"""The solvers' optima against cvxpy's, and their gaps against the true distance."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import DenseProblem
from samples import numbers
from scipy.special import softmax
from small_fits import CLASSES, FAMILIES, PAIRS, TRIPLE, small_fit

from glasskern.families.binomial import Binomial
from glasskern.families.gaussian import Gaussian
from glasskern.families.multinomial import Multinomial
from glasskern.families.negative_binomial import NegativeBinomial
from glasskern.families.poisson import Poisson
from glasskern.gam.fit import Settings, fit_additive
from glasskern.gam.solver.newton import solve
from glasskern.gam.terms.curve import Smooth
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.runtime.progress import silent

MONOTONE = ({"slope": 1}, {"slope": -1})


def symbolic_loss(family, y, f):
    """Each row's loss, up to a constant."""
    if isinstance(family, Gaussian):
        return cp.square(y - f) / 2
    if isinstance(family, Binomial):
        return cp.logistic(f) - cp.multiply(y, f)
    if isinstance(family, NegativeBinomial):
        return cp.multiply(
            y + 1 / family.overdispersion, cp.logistic(f + np.log(family.overdispersion))
        ) - cp.multiply(y, f)
    p = family.variance_power
    first = f if p == 2 else cp.exp((2 - p) * f) / (2 - p)
    return first + cp.multiply(y, -f if p == 1 else cp.exp((1 - p) * f) / (p - 1))


def optimum(solution, X, conditions=lambda design, coefficients: []):
    """The optimal objective by cvxpy, on the library's scale, and the linear predictor there."""
    dense = DenseProblem(solution, X)
    scales = np.r_[1, dense.scales[1:]]  # The wide intercept, rescaled for the conic solver's sake.
    z = cp.Variable(len(scales))
    f = dense.base + (dense.B * scales) @ z
    penalty = (cp.sum_squares(z[1:]) + cp.square(z[0]) / dense.scales[0] ** 2) / 2
    weights = dense.weights / dense.dispersion
    objective = weights @ symbolic_loss(dense.family, dense.y, f) + penalty
    problem = cp.Problem(cp.Minimize(objective), conditions(dense.design, cp.multiply(scales, z)))
    problem.solve(cp.CLARABEL)
    return weights @ dense.family(dense.y, f.value).value + penalty.value, f.value


def shape_conditions(design, coefficients):
    """At each step along a shaped column, the terms' worst steps over their other nodes add up."""
    conditions = []
    for curve in design.terms[1:3]:
        place, column = curve.places[0], curve.margins[0].covariate
        knots, asked = column.axis.knots, column.effect.shape
        slopes = np.diff(np.eye(len(knots), column.axis.size), axis=0) / np.diff(knots)[:, None]
        wanted = [(asked.slope, slopes), (asked.bend, np.diff(slopes, axis=0))]
        for steps in (sign * matrix for sign, matrix in wanted if sign):
            total = 0
            for term, block in zip(design.terms, design.coefficient_slices, strict=True):
                if place in term.places:
                    axis = term.places.index(place)
                    tables = np.stack([term.table(e) for e in np.eye(term.loadings.shape[1])], -1)
                    tables = np.moveaxis(tables, axis, 0)
                    tables = tables.reshape(len(tables), -1, tables.shape[-1])
                    along, worst = (
                        steps @ term.margins[axis].refined(np.eye(len(tables))),
                        cp.Variable(len(steps)),
                    )
                    conditions += [
                        along @ each @ coefficients[block] >= worst
                        for each in tables.swapaxes(0, 1)
                    ]
                    total += worst
            conditions.append(total >= 0)
    return conditions


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_the_fit_is_cvxpys_optimum(family):
    fit, X = small_fit(family)
    assert fit.certificate.converged
    objective, linear = optimum(fit.solutions[0], X)
    assert fit.certificate.objective == pytest.approx(objective, rel=1e-7)
    assert_allclose(DenseProblem(fit.solutions[0], X).linear, linear, atol=1e-3)


@pytest.mark.parametrize(
    ("family", "smoothing"),
    [(Binomial(), 300), (Binomial(), 1e-3), (Poisson(), 1e-2)],
)
def test_the_gap_is_honest_when_stopped_early(family, smoothing):
    best, X = small_fit(family, smoothing=smoothing, tol=1e-13)
    least = best.certificate.objective
    assert least == pytest.approx(optimum(best.solutions[0], X)[0], rel=1e-7)
    early = [
        small_fit(family, smoothing=smoothing, max_iter=k, tol=1e-13)[0].certificate
        for k in (1, 2, 3)
    ]
    assert early[0].objective - least > 1e-9
    assert not early[0].converged
    assert all(each.gap >= each.objective - least - 1e-12 for each in early)


@pytest.mark.parametrize("size", [1e-4, 1e-2, 1])
def test_the_gap_of_least_squares_is_honest_anywhere(size):
    """One Newton step solves it, so it cannot be stopped early."""
    (best,) = small_fit(Gaussian(), smoothing=3e3)[0].solutions
    moved = best.at(
        best.z
        + size * np.random.default_rng(0).normal(size=len(best.z)) * (np.arange(len(best.z)) > 0)
    )
    assert moved.gap >= moved.objective - best.objective > 0


@pytest.mark.parametrize(
    ("family", "shapes", "terms"),
    [
        (Gaussian(), MONOTONE, PAIRS),
        (Binomial(), MONOTONE, PAIRS),
        (Poisson(), MONOTONE, PAIRS),
        (Gaussian(), MONOTONE, TRIPLE),
        (Gaussian(), ({"bend": 1}, {}), PAIRS),
        (Poisson(), ({"bend": -1, "slope": 1}, {}), PAIRS),
        (Binomial(), ({}, {"bend": 1, "slope": -1}), TRIPLE),
    ],
)
def test_a_shaped_fit_is_cvxpys_optimum_with_an_honest_gap(family, shapes, terms):
    fit, X = small_fit(family, shapes, terms)
    objective, _ = optimum(fit.solutions[0], X, shape_conditions)
    assert fit.certificate.converged
    assert fit.certificate.objective == pytest.approx(objective, rel=1e-6)
    free = solve(fit.solutions[0], 1e-8, 200, silent).certificate
    assert objective > free.objective + 1  # So the shapes bind.
    for steps in (1, 4, 8):
        early = small_fit(family, shapes, terms, max_iter=steps)[0].certificate
        assert early.gap >= early.objective - objective > 0


def test_softmax_is_cvxpys_optimum_with_an_honest_gap():
    fit, X = small_fit(CLASSES)
    classes = [DenseProblem(each, X) for each in fit.solutions]
    zs, first = [cp.Variable(len(each.scales)) for each in classes], classes[0]
    f = cp.vstack([each.base + each.F @ z for each, z in zip(classes, zs, strict=True)])
    own = cp.sum(cp.multiply(np.eye(3)[:, first.y.astype(int)], f), axis=0)
    loss = first.weights @ (cp.log_sum_exp(f, axis=0) - own) / first.dispersion
    best = cp.Problem(cp.Minimize(loss + sum(map(cp.sum_squares, zs)) / 2)).solve(cp.CLARABEL)
    assert fit.certificate.converged
    assert fit.certificate.objective == pytest.approx(best, rel=1e-6)
    early = small_fit(CLASSES, max_iter=2)[0].certificate
    assert early.gap >= early.objective - best > 1e-4


def test_more_classes_than_lanes_reach_the_dense_optimum():
    X, signal, _, _ = numbers(400)
    y = 1.0 * np.digitize(signal, np.quantile(signal, np.arange(1, 10) / 10))
    rows, family = LocalBatches.of(Batch(X, y, np.ones(400))), Multinomial(tuple("abcdefghij"))
    fit = fit_additive(rows, [Smooth(0), Smooth(1)], family, Settings([(0, 1)], max_knots=5))
    classes = [DenseProblem(each, X) for each in fit.solutions]
    residuals = np.eye(10)[:, y.astype(int)] - softmax([each.linear for each in classes], axis=0)
    for dense, solution, own in zip(classes, fit.solutions, residuals, strict=True):
        assert_allclose(dense.F.T @ own, solution.z, atol=5e-3)
