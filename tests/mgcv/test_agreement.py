"""A dozen models against mgcv's stored REML fits, and faults that the comparison must notice.

The priors differ, so the fits cannot be equal. mgcv's curve is a cubic spline. glasskern's has a
rough part too, and its variance components are drawn towards those of the other columns.
"""

import json
from functools import cache

import numpy as np
import pytest
from mgcv.comparison import ANSWERS, MODELS, agreement, fit
from mgcv.simulated import simulate
from scipy.stats import norm

MGCV = json.loads(ANSWERS.read_text())["models"]

# The lowest and highest value of each figure of `agreement`. A key is a measure, and then perhaps
# a subject and a model; the longest that matches holds. A midpoint is held as a distance is.
TOLERANCES = {
    # Half a standard error would take a 90% interval's coverage only to 86%.
    ("distance",): (0, 0.5),
    # A prediction's interval is about 8% wider, as no curve is ever shrunk to nothing. A variance
    # that is off by 2 would make it 0.76 or 1.53.
    ("width",): (0.93, 1.2),
    # A curve keeps some for its rough part. Smoothing that is off by 3 moves the wave's by about 2.
    ("extra freedom",): (-0.75, 1.75),
    # mgcv removes an idle curve, where the draw towards the other columns leaves it about 2.
    ("extra freedom", "idle"): (-0.75, 3),
    # mgcv leaves a factor's 2 unpenalised, and glasskern barely shrinks such clear effects.
    ("extra freedom", "level"): (-0.25, 0.01),
    # Of 50. Both have the same prior here. Half the groups' variance would take 6 away.
    ("extra freedom", "group"): (-3, 3),
    # Both are the same estimate, and differ in how they allow for the fit's degrees of freedom.
    ("ratio", "dispersion"): (0.96, 1.04),
    # Nearly all of it is the groups' standard deviation, which both estimate by REML.
    ("width", "new_group"): (0.93, 1.07),
    # Thresholds are not penalised, so the priors barely reach them.
    ("distance", "thresholds"): (0, 0.25),
    # mgcv smooths each class against the first, and glasskern gives every class its own curves.
    ("distance", "classes", "multinomial"): (0, 0.75),
    # So it has more degrees of freedom. tests/gam holds these widths to its own dense posterior.
    ("width", "classes", "multinomial"): (1, 1.55),
    # mgcv maximises one likelihood. glasskern weighs the mean's rows by 1/spread, not its square.
    ("distance", "prediction", "location_scale"): (0, 0.65),
    # glasskern's is for a new row, so it takes in the mean's error and is about 4% larger, which is
    # over half a standard error. It also comes from absolute residuals, and not from their squares.
    ("distance", "log_deviation"): (0, 1.25),
    # A pair's prior is much rougher than `ti`'s. So it has about 16 more degrees of freedom than
    # mgcv's 23, wider intervals, and an error of its own.
    ("extra freedom", "wave & bend"): (-2, 22),
    ("distance", "pair"): (0, 1.25),
    ("width", "pair"): (1, 1.55),
    ("distance", "prediction", "tensor_product"): (0, 0.9),
    ("width", "prediction", "tensor_product"): (0.93, 1.35),
}

table_of = cache(simulate)


@cache
def fitted(name):
    return fit(name, table_of(name))


def disagreements(name, model, **options):
    """The figures that lie outside their tolerance."""
    found = {}
    for key, figure in agreement(name, model, table_of(name), MGCV[name], **options).items():
        measure, subject = key
        rule = ("distance" if measure == "midpoint" else measure, subject, name)
        low, high = next(TOLERANCES[rule[:k]] for k in (3, 2, 1) if rule[:k] in TOLERANCES)
        if not np.all((low <= figure) & (figure <= high)):
            found[key] = figure
    return found


@pytest.mark.parametrize("name", MODELS)
def test_a_model_agrees_with_mgcv(name):
    assert table_of(name).checksum == MGCV[name]["checksum"], "mgcv saw other rows."
    assert not disagreements(name, fitted(name)), MGCV[name]["call"]


@pytest.mark.parametrize("smoothing", [1 / 30, 30])
@pytest.mark.parametrize("name", ["gaussian", "multinomial", "cox", "tensor_product"])
def test_wrong_smoothing_is_noticed(name, smoothing):
    found = disagreements(name, fit(name, table_of(name), smoothing=smoothing))
    assert "distance" in {measure for measure, _ in found}


@pytest.mark.parametrize("factor", [1 / 2, 2])
@pytest.mark.parametrize("name", ["gamma", "negative_binomial"])
def test_a_wrong_dispersion_is_noticed_in_the_fit_too(name, factor):
    model = fit(name, table_of(name), dispersion=factor * fitted(name).dispersion_)
    assert set(disagreements(name, model)) > {("ratio", "dispersion")}


@pytest.mark.parametrize("factor", [2**-0.5, 2**0.5])
@pytest.mark.parametrize("name", ["binomial", "poisson", "random_effect"])
def test_each_wrong_width_is_noticed(name, factor):
    level = 2 * norm.cdf(factor * norm.ppf(0.95)) - 1
    found = disagreements(name, fitted(name), level=level)
    assert set(found) == {("width", subject) for subject in MGCV[name]["estimates"]}


@pytest.mark.parametrize("name", ["poisson", "negative_binomial"])
def test_an_exposure_that_the_fit_dropped_is_noticed(name):
    table = table_of(name)
    even = table._replace(X=table.X.assign(years=table.X["years"].mean()))
    assert disagreements(name, fit(name, even))
