"""Scores of censored lifetimes, against brute force and against lifelines."""

import numpy as np
import pytest
from lifelines import KaplanMeierFitter
from lifelines.utils import concordance_index
from numpy.testing import assert_allclose

from glasskern.metrics.concordance import concordance, of_cause
from glasskern.metrics.follow_up import FollowUp


def cohort(seed, *, late, n=120):
    """With two causes, ties of every kind, durations of 0, censoring at entry and weights of 0."""
    rng = np.random.default_rng(seed)
    duration, event = rng.integers(0, 15, n), rng.random(n) < 0.6
    entry = rng.integers(0, duration + 1) * (rng.random(n) < 0.5) * late
    event &= (entry < duration) | (entry == 0)
    weights = rng.exponential(size=n) * (rng.random(n) < 0.9)
    y = np.c_[duration, event, entry, event * rng.integers(1, 3, n)]
    return y.astype(float), rng.integers(0, 9, n), weights


def risk_by(rows, time, cause):
    status = rows.status(time, cause)
    return status.mean(status.outcome)


def outlasts(y, t):
    duration, event, entry = y.T[:3]
    return ((entry < t) | (entry == 0)) & ((duration > t) | ((duration == t) & (event == 0)))


@pytest.mark.parametrize("cause", [None, 1])
@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_against_brute_force(seed, late, cause):
    y, risk, w = cohort(seed, late=late)
    happened, rows = y[:, 1] == 1, FollowUp(y, w)
    is_case = happened if cause is None else y[:, 3] == cause
    is_rid = [happened & ~is_case & (y[:, 0] <= t) for t in y[:, 0]]
    pairs = (np.array([outlasts(y, t) for t in y[:, 0]]) | is_rid) * np.outer(w * is_case, w)
    wins = (1 + np.sign(risk[:, None] - risk)) / 2
    found, _ = concordance(FollowUp(of_cause(y, cause), w), risk)
    assert found == pytest.approx(np.average(wins, weights=pairs))

    height, mass = 1.0, np.zeros(len(y))
    for t in range(14):
        ending, lasting = w * happened * (y[:, 0] == t), w * outlasts(y, t)
        each = height / (ending.sum() + lasting.sum())
        mass += each * ending
        height, status = each * lasting.sum(), rows.status(t, cause)
        assert_allclose(status.mass, mass + each * lasting, atol=1e-14)
        assert_allclose(status.outcome, is_case * (mass > 0))
        assert rows.incidence(cause).at(t) == pytest.approx(mass @ is_case)


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(
    "score",
    [
        lambda rows, risk: risk_by(rows, 7, 1),
        lambda rows, risk: rows.status(9.5).mean(np.sin(risk)),
        concordance,
    ],
)
def test_an_influence_is_the_slope_by_the_log_weight(score, late):
    y, risk, w = cohort(0, late=late, n=60)
    slopes = [
        np.diff([score(FollowUp(y, w * np.exp(h * row)), risk)[0] for h in (-1e-5, 1e-5)]) / 2e-5
        for row in np.eye(len(y))
    ]
    assert_allclose(score(FollowUp(y, w), risk)[1], np.ravel(slopes), atol=1e-8)


@pytest.mark.parametrize("cause", [None, 2])
def test_the_curves_error_is_that_of_the_influences(cause):
    """With late entry the two agree only in the limit."""
    rows = FollowUp(cohort(3, late=False)[0])
    curve = rows.incidence(cause)
    errors = [np.linalg.norm(risk_by(rows, t, cause)[1]) for t in curve.times]
    assert_allclose(curve.errors, errors, atol=1e-12)


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("time", [0, 6, 12.5])
def test_risks_of_groups_are_those_of_their_own_rows(time, late):
    y, risk, w = cohort(2, late=late)
    y[risk == 8, :3:2] /= 2  # So this group's follow-up ends early.
    risks, influences = FollowUp(y, w).status(time, 1).group_risks(risk - 1, 8)
    assert not influences[risk == 0].any()
    for k, found in enumerate(risks, 1):
        rows = FollowUp(y[risk == k], w[risk == k])
        if rows.tells_of(time):
            expected = risk_by(rows, time, 1)
            assert_allclose(np.r_[found, influences[risk == k]], np.r_[expected], atol=1e-12)
        else:
            assert np.isnan(found)


@pytest.mark.parametrize("late", [False, True])
def test_kaplan_meier_equals_lifelines(late):
    y, _, w = cohort(0, late=late)
    kept = y[:, 0] > y[:, 2]
    y, w = y[kept], np.ceil(w[kept]) + 1
    theirs = KaplanMeierFitter().fit(*y.T[:2], entry=y[:, 2] if late else None, weights=w)
    ours = FollowUp(y, w).incidence()
    assert_allclose(1 - ours.risks, theirs.predict(ours.times))
    band = theirs.confidence_interval_.loc[ours.times]
    assert_allclose(1 - np.transpose(ours.interval_at(ours.times)[::-1]), band)
    assert ours.median == theirs.median_survival_time_


def test_concordance_equals_lifelines():
    y, risk, _ = cohort(1, late=False, n=1000)
    expected = concordance_index(y[:, 0], -risk, y[:, 1])
    assert concordance(FollowUp(y), risk)[0] == pytest.approx(expected)


def test_masses_see_through_censoring_and_late_entry():
    rng, n = np.random.default_rng(0), 100_000
    rate = np.exp(rng.normal(size=n))
    life, entry = rng.exponential(1 / rate), rng.random(n) * (rng.random(n) < 0.7)
    end = entry + rng.exponential(size=n)
    y, seen = np.c_[np.minimum(life, end), life <= end, entry], life > entry
    for time in (0.3, 1.0):
        status, risk = FollowUp(y[seen]).status(time), -np.expm1(-rate * time)
        truth = np.mean(((life <= time) - risk) ** 2)
        assert status.mass @ (status.outcome - risk[seen]) ** 2 == pytest.approx(truth, abs=0.004)


def test_curves_that_end_at_one_or_never_rise():
    y = np.c_[np.arange(1.0, 11), np.ones(10), np.zeros(10)]
    rows = FollowUp(y, np.full(10, 0.1))
    assert rows.incidence().median == 5
    assert (rows.incidence().at(10), *rows.incidence().interval_at(10)) == (1, 1, 1)
    assert_allclose(rows.status(99).mass, 0.1)
    flat = FollowUp(y * [1, 0, 1]).incidence()
    assert flat.median is None
    assert flat.at(5) == 0


def test_what_has_no_score_is_refused():
    apart = np.array([[1.0, 1, 0], [3, 0, 1]])
    for y in (apart, apart * [1, 0, 0], np.array([[1.0, 1, 0]] * 2)):
        with pytest.raises(ValueError, match="comparable pair"):
            concordance(FollowUp(y), [1, 2])
    with pytest.raises(ValueError, match="risk has a missing value"):
        concordance(FollowUp(apart), [1, np.nan])
    with pytest.raises(ValueError, match="No row is at risk at the time 4"):
        FollowUp(apart * [1, 1, 0]).status(4)
