"""Random effects on real tables, against the stored answers of R's lme4."""

import json
from functools import cache

import numpy as np
import pytest
from lme4.tables import ANSWERS, CASES
from numpy.testing import assert_allclose
from scipy.special import logit, ndtr

MODELS = json.loads(ANSWERS.read_text())["models"]
ONE_ERROR = 2 * ndtr(1) - 1


@cache
def fitted(name):
    X, y = CASES[name].rows()
    return CASES[name].model().fit(X, y), X.iloc[MODELS[name]["rows"]]


def errors(name, rows):
    bounds = fitted(name)[0].confidence_interval(rows, ONE_ERROR)
    return np.ptp(logit(bounds) if CASES[name].is_binary else bounds, axis=1) / 2


@pytest.mark.parametrize("name", CASES)
def test_standard_deviations(name):
    """glmer maximises the likelihood, which gives 15 herds less spread than REML does."""
    model, answer = fitted(name)[0], MODELS[name]
    found = model.summary()["standard_deviation"].dropna().to_dict()
    assert found == pytest.approx(answer["deviations"], rel=0.1 if name == "binary" else 0.06)
    assert getattr(model, "dispersion_", 1) ** 0.5 == pytest.approx(answer["noise"], rel=0.06)


@pytest.mark.parametrize("name", CASES)
def test_predictions_for_known_groups(name):
    """The periods of cbpp are shrunk, as every category is."""
    model, rows = fitted(name)
    misses = (model.explain(rows).sum(axis=1) - MODELS[name]["linear"]) / errors(name, rows)
    assert np.abs(misses).max() < (0.7 if name == "binary" else 0.1)


@pytest.mark.parametrize("name", CASES)
def test_errors_for_new_groups(name):
    """They are wider by the variance of Student's t, which is 5/3 for Penicillin's six samples."""
    new = fitted(name)[1].assign(**dict.fromkeys(CASES[name].groups, -1))
    ratios = errors(name, new) / MODELS[name]["new_errors"]
    assert 1 < ratios.min() <= ratios.max() < (1.25 if name in ("crossed", "binary") else 1.12)


@pytest.mark.parametrize("name", ["slopes", "growth"])
def test_the_populations_slope_and_its_error(name):
    found = fitted(name)[0].contrast(CASES[name].number, 0, 1, level=ONE_ERROR).iloc[0]
    slope, error = MODELS[name]["fixed"][1], MODELS[name]["fixed_errors"][1]
    assert_allclose(found[["lower", "upper"]], [slope - error, slope + error], atol=0.03 * error)
    assert found["difference"] == pytest.approx(slope, abs=0.2 * error)
