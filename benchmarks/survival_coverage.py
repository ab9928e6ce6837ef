"""How often `validate`'s 95% intervals for a survival model hold the truth, on 400 held-out rows.

python benchmarks/survival_coverage.py [REPEATS]

The truth is the same model's score on 300,000 rows that are neither censored nor late. Only
Harrell's C, which depends on who is watched when, takes it from rows like the held-out ones.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import glasskern as gk

TIMES = [0.3, 1.0]
CASES = ["plain", "competing", "late entry", "weights", "80 groups"]


def cohort(case, n, rng, is_complete=False):
    """X, y and weights. Over a quarter of the rows are censored before the last time."""
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
    frailty = 0.0
    if case == "80 groups":
        X["site"] = rng.integers(2**40) + np.arange(n) // 5
        X["a"], frailty = rng.normal(size=(2, n // 5)).repeat(5, axis=1) * [[1], [0.7]]
    own = rng.exponential(np.exp(0.5 - 0.8 * X["a"] - 0.4 * X["b"] - frailty))
    other = rng.exponential(2 * np.exp(0.5 * X["b"])) if case == "competing" else np.inf
    life, entry = np.minimum(own, other), np.zeros(n)
    if case == "late entry" and not is_complete:
        entry = rng.random(n) * (rng.random(n) < 0.6)
    end = np.inf if is_complete else entry + rng.exponential(2, n)
    event = (life <= end) * np.where(own < other, 1, 2)
    y = pd.DataFrame({"time": np.minimum(life, end), "event": event, "entry": entry})
    weights = rng.gamma(2, size=n) if case == "weights" else np.ones(n)
    return tuple(each[life > entry] for each in (X, y, weights))


def intervals(model, challenger, X, y, weights):
    cause = 1 if model.competing else None
    found = gk.validate(
        model, X, y, sample_weight=weights, times=TIMES, cause=cause, against=challenger
    )
    scores, decision = found.scores, found.decision.set_index(["threshold", "time"])
    paired = scores.filter(like="difference").loc[["AUC", "concordance", "Brier score"]]
    parts = [
        scores,
        paired.set_axis(["model", "lower", "upper"], axis=1).rename(
            "{}, difference".format, level=0
        ),
        decision.loc[[0.2, 0.4]].rename("net benefit at {}".format, level=0),
    ]
    return pd.concat(parts)[["model", "lower", "upper"]]


def coverage(case, repeats):
    rng = np.random.default_rng(0)
    arguments = {"competing": case == "competing", "groups": "site" if "groups" in case else None}
    X, y, _ = cohort(case, 500, rng)
    models = [gk.AdditiveSurvival(**arguments).fit(own, y) for own in (X, X.drop(columns="b"))]
    truth, watched = (
        intervals(*models, *cohort(case, 300_000, rng, is_complete))["model"]
        for is_complete in (True, False)
    )
    truth.update(watched[["concordance", "concordance, difference"]])
    held = []
    for _ in range(repeats):
        found = intervals(*models, *cohort(case, 400, rng)).reindex(truth.index)
        held.append(truth.between(found["lower"], found["upper"]))
    return 100 * pd.concat(held, axis=1).mean(axis=1)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=UserWarning)  # Every held-out site is new.
    repeats = int(sys.argv[1]) if sys.argv[1:] else 400
    print(pd.DataFrame({case: coverage(case, repeats) for case in CASES}).round(1).to_string())
