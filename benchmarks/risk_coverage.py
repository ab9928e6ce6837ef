"""How often 95% intervals hold the truth, for a patient's risk and for an average effect.

python benchmarks/risk_coverage.py [TABLES [SCENARIO ...]]

Each scenario is a simulated cohort in which the sicker are treated more often. Patients are new
ones, from the same population. The true average effect is that over the table's own rows.
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

import glasskern as gk

TIMES, GRID, PATIENTS = [0.5, 1.5], np.linspace(0, 3, 601), 100


class Scenario(NamedTuple):
    """`outcome` is "survival", "competing", "strata", "changing", or a family."""

    outcome: str
    n_rows: int
    effect: float = -0.5


SCENARIOS = {
    "survival, 300": Scenario("survival", 300),
    "survival, 3,000": Scenario("survival", 3000),
    "no effect, 1,000": Scenario("survival", 1000, 0),
    "faint effect, 1,000": Scenario("survival", 1000, -0.15),
    "competing, 1,000": Scenario("competing", 1000),
    "strata, 1,000": Scenario("strata", 1000),
    "changing, 3,000": Scenario("changing", 3000),
    "classes, 500": Scenario("binomial", 500),
    "classes, 5,000": Scenario("binomial", 5000),
    "numbers, 300": Scenario("gaussian", 300),
    "counts, 500": Scenario("poisson", 500),
}


def patients(n, rng):
    X = pd.DataFrame(rng.normal(size=(n, 5)), columns=["age", "marker", "size", "noise", "more"])
    X["site"] = rng.choice(list("abc"), n)
    X["treated"] = rng.random(n) < expit(0.7 * X["age"] + 0.4 * X["size"])
    return X


def linear(X, effect):
    curves = 0.5 * X["age"] + 0.5 * np.sin(1.5 * X["marker"]) + 0.2 * X["size"]
    return (curves + 0.3 * (X["site"] == "a") + effect * X["treated"]).to_numpy()


def hazards(X, scenario):
    """Causes × rows × the steps of the grid."""
    t, ratios = (GRID[1:] + GRID[:-1]) / 2, np.exp(linear(X, scenario.effect))[:, None]
    first = 0.5 * np.sqrt(t) * ratios
    if scenario.outcome == "strata":
        first = np.where(X[["site"]] == "b", np.exp(-1.5 * t) * ratios, first)
    if scenario.outcome == "changing":
        first = first * np.exp(X[["treated"]].to_numpy() * (t - 1))
    other = 0.3 * np.exp(0.7 * X[["age"]].to_numpy()) * np.ones(len(t))
    return np.array([first, other * (scenario.outcome == "competing")]) * GRID[1]


def incidence(X, scenario):
    """Rows × the grid, of the first cause."""
    steps = hazards(X, scenario)
    survival = np.pad(
        np.exp(-steps.sum(axis=0).cumsum(axis=1)), ((0, 0), (1, 0)), "constant", constant_values=1
    )
    gains = -np.diff(survival) * steps[0] / steps.sum(axis=0)
    return np.pad(gains.cumsum(axis=1), ((0, 0), (1, 0)))


def lifetimes(X, scenario, rng):
    steps, n = hazards(X, scenario), len(X)
    places = np.sum(steps.cumsum(axis=2) < rng.exponential(size=(2, n, 1)), axis=2)
    times = np.vstack([rng.uniform(0.2, 3, n), (places + rng.random((2, n))) * GRID[1]])
    return np.column_stack([times.min(axis=0), times.argmin(axis=0)])


def holds(low, truth, high):
    return np.mean((low <= truth) & (truth <= high))


def of_survival(X, scenario, rng):
    cause = 1 if scenario.outcome == "competing" else None
    strata = "site" if scenario.outcome == "strata" else None
    model = gk.AdditiveSurvival(competing=bool(cause), strata=strata, n_jobs=1)
    model.fit(X, lifetimes(X, scenario, rng))
    new, at = patients(PATIENTS, rng), np.searchsorted(GRID, np.subtract(TIMES, 1e-9))
    risks = incidence(new, scenario)[:, at]
    low, high = np.moveaxis(model.confidence_interval(new, TIMES, 0.95, cause=cause), -1, 0)
    before, after = (incidence(X.assign(treated=t), scenario).mean(axis=0) for t in (False, True))
    gained = [np.trapezoid((before - after)[: k + 1], GRID[: k + 1]) for k in at]
    found = model.average_effect(X, "treated", False, True, times=TIMES, cause=cause)
    return {
        "a patient's risk": holds(low, risks if cause else 1 - risks, high),
        "average effect": holds(found["lower"], (after - before)[at], found["upper"]),
        "restricted mean": holds(found["rmst_lower"], gained, found["rmst_upper"]),
    }


def of_means(X, scenario, rng):
    family = scenario.outcome
    mean = {"binomial": expit, "poisson": np.exp}.get(family, lambda sums: sums)
    draw = {"binomial": lambda p: rng.random(len(p)) < p, "poisson": rng.poisson}
    y = draw.get(family, rng.normal)(mean(linear(X, scenario.effect)))
    model = gk.AdditiveClassifier() if family == "binomial" else gk.AdditiveRegressor(family=family)
    model.set_params(n_jobs=1).fit(X, y)
    before, after = (mean(linear(X.assign(treated=t), scenario.effect)) for t in (False, True))
    found, new = model.average_effect(X, "treated", False, True), patients(PATIENTS, rng)
    low, high = model.confidence_interval(new, 0.95).T
    return {
        "a patient's risk": holds(low, mean(linear(new, scenario.effect)), high),
        "average effect": holds(found["lower"], np.mean(after - before), found["upper"]),
    }


def coverage(scenario, seed):
    rng = np.random.default_rng(seed)
    has_means = scenario.outcome in ("binomial", "gaussian", "poisson")
    return (of_means if has_means else of_survival)(patients(scenario.n_rows, rng), scenario, rng)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    n_tables = int(sys.argv[1]) if sys.argv[1:] else 300
    for name, scenario in SCENARIOS.items():
        if not sys.argv[2:] or any(word in name for word in sys.argv[2:]):
            found = pd.DataFrame([coverage(scenario, seed) for seed in range(n_tables)]).mean()
            print(f"{name}:", ", ".join(f"{k} {v:.1%}" for k, v in found.items()), flush=True)
