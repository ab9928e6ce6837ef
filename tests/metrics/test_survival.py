"""Survival metrics against brute force and against lifelines."""

import numpy as np
import pytest
from lifelines import KaplanMeierFitter
from lifelines.utils import concordance_index

from glasskern.metrics.survival import (
    brier_scores,
    concordance,
    integrated_brier_score,
    kaplan_meier,
)


def cohort(seed, *, late, n=120):
    """With ties of every kind, durations of 0, rows censored at entry, and weights of 0."""
    rng = np.random.default_rng(seed)
    duration, event = rng.integers(0, 15, n), rng.random(n) < 0.6
    entry = rng.integers(0, duration + 1) * (rng.random(n) < 0.5) * late
    event &= (entry < duration) | (entry == 0)
    weights = rng.exponential(size=n) * (rng.random(n) < 0.9)
    return np.c_[duration, event, entry].astype(float), rng.integers(0, 9, n), weights


def outlasts(y, t):
    duration, event, entry = y.T
    return ((entry < t) | (entry == 0)) & ((duration > t) | ((duration == t) & (event == 0)))


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_against_brute_force(seed, late):
    y, risk, w = cohort(seed, late=late)
    happened = y[:, 1] == 1
    pairs = np.array([outlasts(y, t) for t in y[:, 0]]) * np.outer(w * happened, w)
    wins = (1 + np.sign(risk[:, None] - risk)) / 2
    assert concordance(y, risk, w) == pytest.approx(np.average(wins, weights=pairs))

    times = np.arange(14.0)
    survival = np.exp(-np.outer(risk, times) / 30)
    height, heights, mass, scores = 1.0, [], np.zeros(len(y)), []
    for t, predicted in zip(times, survival.T, strict=True):
        ending, lasting = w * happened * (y[:, 0] == t), w * outlasts(y, t)
        each = height / (ending.sum() + lasting.sum())
        mass += each * ending
        height = each * lasting.sum()
        heights.append(height)
        scores.append(mass @ predicted**2 + each * lasting @ (1 - predicted) ** 2)
    np.testing.assert_allclose(kaplan_meier(y, w).at(times), heights)
    np.testing.assert_allclose(brier_scores(y, survival, times, w), scores)
    mean = (sum(scores) - (scores[0] + scores[-1]) / 2) / 13
    assert integrated_brier_score(y, survival, times, w) == pytest.approx(mean)


@pytest.mark.parametrize("late", [False, True])
def test_kaplan_meier_equals_lifelines(late):
    y, _, w = cohort(0, late=late)
    kept = y[:, 0] > y[:, 2]
    y, w = y[kept], np.ceil(w[kept]) + 1
    theirs = KaplanMeierFitter().fit(*y.T[:2], entry=y[:, 2] if late else None, weights=w)
    ours = kaplan_meier(y, w)
    np.testing.assert_allclose(ours.survival, theirs.predict(ours.times))
    band = theirs.confidence_interval_.loc[ours.times]
    np.testing.assert_allclose(np.transpose(ours.interval_at(ours.times)), band)
    assert ours.median == theirs.median_survival_time_


def test_concordance_equals_lifelines():
    y, risk, _ = cohort(1, late=False, n=1000)
    assert concordance(y, risk) == pytest.approx(concordance_index(y[:, 0], -risk, y[:, 1]))


def test_brier_scores_have_grafs_weights():
    rng = np.random.default_rng(0)
    duration, event, times = rng.exponential(size=200), rng.random(200) < 0.6, [0.3, 1.0, 2.0]
    survival = rng.random((200, 3))
    uncensored = KaplanMeierFitter().fit(duration, ~event).predict
    ended = duration[:, None] <= times
    weights = np.zeros(200)
    weights[event] = 1 / uncensored(duration[event]).to_numpy()
    weights = np.where(ended, weights[:, None], 1 / uncensored(times).to_numpy())
    expected = np.mean(weights * (~ended - survival) ** 2, axis=0)
    y = np.c_[duration, event, np.zeros(200)]
    np.testing.assert_allclose(brier_scores(y, survival, times), expected)


def test_brier_scores_see_through_censoring_and_late_entry():
    rng, n, times = np.random.default_rng(0), 100_000, np.array([0.3, 1.0])
    rate = np.exp(rng.normal(size=n))
    life, survival = rng.exponential(1 / rate), np.exp(-np.outer(rate, times))
    entry = rng.random(n) * (rng.random(n) < 0.7)
    end = entry + rng.exponential(size=n)
    y, seen = np.c_[np.minimum(life, end), life <= end, entry], life > entry
    truth = np.mean(((life[:, None] > times) - survival) ** 2, axis=0)
    np.testing.assert_allclose(brier_scores(y[seen], survival[seen], times), truth, atol=0.004)


def test_curves_that_end_at_zero_or_never_fall():
    y = np.c_[np.arange(1.0, 11), np.ones(10), np.zeros(10)]
    curve = kaplan_meier(y, np.full(10, 0.1))
    assert curve.median == 5
    assert curve.survival[-1] == curve.lower[-1] == curve.upper[-1] == 0
    assert brier_scores(y, np.full((10, 1), 0.5), [99]) == pytest.approx(0.25)
    flat = kaplan_meier(y * [1, 0, 1])
    assert flat.median is None
    assert flat.at(5) == 1


def test_what_has_no_score_is_refused():
    apart = np.array([[1.0, 1, 0], [3, 0, 1]])
    for y in (apart, apart * [1, 0, 0], np.array([[1.0, 1, 0]] * 2)):
        with pytest.raises(ValueError, match="comparable pair"):
            concordance(y, [1, 2])
    with pytest.raises(ValueError, match="risk has a missing value"):
        concordance(apart, [1, np.nan])
    with pytest.raises(ValueError, match="No row is at risk at the time 4"):
        brier_scores(apart * [1, 1, 0], np.ones((2, 1)), [4])
    with pytest.raises(ValueError, match="rising order"):
        integrated_brier_score(apart, np.ones((2, 2)), [2, 1])
