"""A column's axis at its edges: limits, rounding errors, far values and damaged fields."""

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.functions.table.axis import ORDINARY
from glasskern.psd.table.axes import column_axis
from glasskern.tables.schema import Column


def axis_of(x, is_discrete=True, bounds=(None, None)):
    return column_axis(Column("x", "number"), x, np.ones(len(x)), bounds, is_discrete, False)


@pytest.mark.parametrize("least", [0.0, 0.01])
@pytest.mark.parametrize("is_bounded", [False, True])
def test_a_continuous_axis_has_no_mass_on_a_limit(least, is_bounded):
    x = np.r_[np.full(10, least), np.arange(1.0, 40)]
    axis = axis_of(x, False, (0.0, 39.0) if is_bounded else (None, None))
    cells = axis.cells(x)
    assert (cells.states == axis.size + ORDINARY).all()
    assert (cells.low == cells.high).all()
    assert (np.diff(axis.ordinary.numbers(np.linspace(-6, 6, 500))) > 0).all()


@pytest.mark.parametrize("bounds", [None, {0: (0, None)}])
def test_a_skewed_column_with_zeros_integrates_to_one(bounds):
    rng = np.random.RandomState(0)
    x = rng.lognormal(0, 2, 400) * (rng.rand(400) > 0.2)
    model = gk.PSDDensity(discrete=False, bounds=bounds).fit(x[:, None])
    assert fitted_record(model).kind == "table density"
    grid = np.geomspace(1e-14, 1e9, 20_000)
    grid = np.r_[-grid[::-1], grid]
    mass = np.trapezoid(np.exp(model.score_samples(grid[:, None])), grid)
    assert mass == pytest.approx(1, abs=5e-3)


@pytest.mark.parametrize(
    "spoil", [lambda k: (k / 10).astype("float32"), lambda k: k * 0.1, lambda k: (k + 1e10) / 100]
)
def test_rounding_errors_hide_no_value(spoil):
    k = np.r_[np.tile(np.arange(1.0, 31), 3), np.full(40, 7.0)]
    rows = pd.DataFrame({"x": spoil(k)})
    bounds = {"x": (float(rows.x.min()), float(rows.x.max()))}
    model = gk.PSDDensity(discrete=True, bounds=bounds).fit(rows)
    values = rows.drop_duplicates()
    masses = np.exp(model.score_samples(values))
    assert masses.sum() == pytest.approx(1, abs=1e-6)
    assert [model.probability({"x": float(x)}) for x in values.x] == pytest.approx(masses, abs=1e-6)
    assert np.isfinite(model.score_samples(model.sample(300, random_state=0))).all()


def test_two_spellings_of_a_decimal_are_one_value():
    k = np.r_[np.tile(np.arange(1.0, 31), 5), np.full(40, 3.0)]
    axis = axis_of(np.r_[k * 0.1, k / 10])
    assert axis.values.tolist() == [0.3]
    assert axis.cells(np.array([3 * 0.1, 0.3])).states.tolist() == [0, 0]


def test_the_largest_floats_raise_no_warning():
    cells = axis_of(np.arange(-20, 20) / 100).cells(np.array([1e308, -1e308]))
    assert not np.isnan(cells.log_rates).any()


def test_damaged_fields_are_refused():
    rows = np.random.RandomState(0).rand(30, 1)
    density = fitted_record(gk.PSDDensity(discrete=True).fit(rows)).density
    terms, (axis,) = density.terms, density.axes
    for damaged in (
        lambda: replace(density, terms=replace(terms, covariances=-terms.covariances)),
        lambda: replace(density, terms=replace(terms, shares=(2 * terms.shares[0],))),
        lambda: replace(axis, ordinary=None),
        lambda: replace(axis.ordinary, limits=(0.5, None)),
    ):
        with pytest.raises(ValueError, match="must"):
            damaged()
