"""`validate` against stored answers of R's pROC and glm, and of the dcurves package."""

import json

import numpy as np
import pytest
from roc_curves.table import ANSWERS, THRESHOLDS, risks
from scipy.special import logit

import glasskern as gk
from glasskern.runtime.values import replace
from glasskern.validation.validate import validation_of

STORED = json.loads(ANSWERS.read_text())


@pytest.fixture(scope="module")
def checks():
    rows = risks()
    X = rows[["ours"]].apply(logit)
    model = gk.AdditiveClassifier(shapes={"ours": "linear"}).fit(X, rows["y"])
    (fitted,) = model._fitted.predictors
    alone = replace(fitted.without_uncertainty(), intercept=0.0, terms=(), offset=0)
    model._adopt(replace(model._fitted, predictors=(alone,), training_predictions=None))
    return validation_of(model, X, rows["y"], against=rows["theirs"])


def test_the_auc_and_its_paired_difference_have_the_intervals_of_delong(checks):
    found = checks.scores.loc["AUC"]
    np.testing.assert_allclose(found[["lower", "model", "upper"]], STORED["auc"])
    ends = found[["difference_lower", "difference_upper"]]
    np.testing.assert_allclose(ends, STORED["difference"], atol=1e-9)


@pytest.mark.parametrize("name", ["slope", "intercept"])
def test_calibration_is_that_of_a_glm_with_the_sandwich(checks, name):
    found = checks.scorer.estimates(checks.sample.ours)[f"calibration {name}"]
    error = found.influences.std(ddof=1) / np.sqrt(len(found.influences))
    np.testing.assert_allclose([found.value, error], STORED[name], rtol=1e-4)


def test_the_calibration_curve_is_that_of_a_natural_spline(checks):
    found = checks.calibration_curve["observed"].iloc[[0, 10, 25, 49]]
    np.testing.assert_allclose(found, STORED["curve"], rtol=1e-5)


def test_net_benefit(checks):
    found = checks.decision.set_index("threshold").loc[THRESHOLDS]
    names = {"model": "ours", "against": "theirs", "treat_all": "all", "treat_none": "none"}
    for ours, theirs in names.items():
        np.testing.assert_allclose(found[ours], STORED["net benefit"][theirs])
