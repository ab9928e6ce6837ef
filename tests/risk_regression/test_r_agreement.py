"""Scores of censored lifetimes equal R's, and so do their standard errors."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from risk_regression.cohorts import ANSWERS, THRESHOLDS, TIMES, cohort

from glasskern.metrics.follow_up import FollowUp
from glasskern.metrics.risks import Risks

STORED = json.loads(ANSWERS.read_text())["cohorts"]
FROM_THE_START = ["gbsg", "mgus2"]


def risks(name, column="risk", cause=1):
    t = cohort(name)
    y = np.c_[t["time"], t["cause"] > 0, t["entry"], t["cause"]].astype(float)
    rows = FollowUp(y, t["weight"])
    return [Risks(t[column].to_numpy(), rows.status(time, cause)) for time in TIMES[name]]


def check(name, score, estimates, rtol):
    weights = cohort(name)["weight"].to_numpy()
    errors = [np.linalg.norm(each.influences * weights) / weights.sum() for each in estimates]
    assert_allclose([each.value for each in estimates], STORED[name][score]["value"], 1e-8)
    assert_allclose(errors, STORED[name][score]["se"], rtol)


@pytest.mark.parametrize("name", TIMES)
def test_incidence_and_concordance_equal_survivals(name):
    check(name, "incidence", [each.observed() for each in risks(name)], 1e-8)
    check(name, "concordance", [risks(name, cause=None)[0].concordance()], 1e-8)


@pytest.mark.parametrize("name", FROM_THE_START)
@pytest.mark.parametrize(("score", "rtol"), [("brier", 1e-3), ("auc", 0.012)])
def test_scores_and_their_differences_equal_risk_regressions(name, score, rtol):
    """Variances differ by degrees of freedom: R takes one from all rows, and DeLong from each
    class, which is 1.1% of an error with the 47 earliest cases of mgus2."""
    ours, other = ([getattr(own, score)() for own in risks(name, c)] for c in ("risk", "other"))
    check(name, score, ours, rtol)
    check(name, f"{score}_difference", np.subtract(ours, other), rtol)


@pytest.mark.parametrize("name", FROM_THE_START)
def test_net_benefit_equals_that_from_cmprsk(name):
    found = [each.value for each in risks(name)[1].net_benefits(THRESHOLDS)]
    assert_allclose(found, STORED[name]["net_benefit"], 1e-8)


def test_net_benefit_equals_dcurves():
    found = [each.value for each in risks("gbsg")[0].net_benefits(THRESHOLDS)]
    assert_allclose(found, STORED["gbsg"]["dcurves"], 1e-8)
