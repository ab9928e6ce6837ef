"""How often a regression's checks speak on true models, and what they say of wrong ones.

python benchmarks/regression_checks.py [SEEDS]

Each seed fits 1,500 simulated rows, and checks the fit on 400 and on 3,000 others.
"""

import sys
import time
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from outcome_tables import (
    BINOMIAL,
    GAMMA,
    HUBER,
    HURDLE,
    NB,
    POISSON,
    VARYING,
    beta,
    counts,
    gamma,
    tweedie,
)
from scipy.special import expit

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.reporting.sections.residuals import residual_section
from glasskern.rows.given import given_rows
from glasskern.validation.family_advice import family_advice
from glasskern.validation.held_out import HeldOut

TRAINING, TESTS = slice(1500), (slice(1500, 1900), slice(1900, 4900))
TWEEDIE, ANY_POWER = {"family": "tweedie"}, {"power": "auto"}
# For each target: the true model, if there is one, and any wrong ones.
CASES = {
    "normal": ({}, []),
    "fanning": ({"family": "gaussian"} | VARYING, [{}]),
    "outliers": (HUBER, [{}]),
    "skewed": (None, [{}]),
    "Poisson": (POISSON, [{}]),
    "negative binomial": (NB, [{}, POISSON]),
    "extra zeros": (POISSON | HURDLE, [POISSON]),
    "gamma": (GAMMA, [{}]),
    "varying gamma": (GAMMA | VARYING, [GAMMA]),
    "gamma or zero": (GAMMA | HURDLE, [TWEEDIE]),
    "power 1.2": (TWEEDIE | ANY_POWER, [{}, TWEEDIE]),
    "power 1.8": (TWEEDIE | ANY_POWER, [TWEEDIE]),
    "shares": (BINOMIAL, [{}]),
}


def simulated(seed, n=4900):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.uniform(-2, 2, n), "b": rng.random(n)})
    X["c"] = rng.choice(list("pqrs"), n)
    eta = (0.7 * np.sin(X["a"]) + 0.4 * (X["c"] == "p")).to_numpy()
    mean, spread, noise = np.exp(eta + 0.5), np.exp(2.5 * X["b"] - 1.25), rng.normal(size=n)
    is_kept = rng.random(n) < expit(0.5 * X["a"] - X["b"] + 1)

    return X, {
        "normal": eta + noise,
        "fanning": eta + spread * noise,
        "outliers": eta + noise + 100 * (rng.random(n) < 0.02),
        "skewed": eta + rng.gamma(2, size=n) - 3,
        "Poisson": rng.poisson(mean),
        "negative binomial": counts(rng, 5 * mean, 0.5),
        "extra zeros": is_kept * rng.poisson(3 * mean),
        "gamma": gamma(rng, mean, 0.5),
        "varying gamma": gamma(rng, mean, spread / 2),
        "gamma or zero": is_kept * gamma(rng, mean, 0.25),
        "power 1.2": tweedie(rng, mean, 2, 1.2),
        "power 1.8": tweedie(rng, mean, 2, 1.8),
        "shares": beta(rng, 2 * eta, 8),
    }


def main(n_seeds):
    alarms, named, seconds = Counter(), {}, Counter()
    for X, targets in map(simulated, range(n_seeds)):
        for name, (true, wrong) in CASES.items():
            y = np.asarray(targets[name], float)
            for arguments in [true] * (true is not None) + wrong:
                start = time.process_time()
                model = gk.AdditiveRegressor(**arguments).fit(X[TRAINING], y[TRAINING])
                seconds["fit"] += time.process_time() - start
                record = fitted_record(model)
                for test in TESTS:
                    rows = ScoredRows.of(record, given_rows(X[test], y[test], None, "the model"))
                    start = time.process_time()
                    advice = family_advice(record, rows)
                    seconds[f"advice on {rows.n_rows:,} rows"] += time.process_time() - start
                    if arguments is true:
                        checks = residual_section(HeldOut.of(model, X[test], y[test]))["checks"]
                        alarms.update(["all", *(each.title for each in checks if each.is_off)])
                    if arguments is not true or advice:
                        key = f"{name}, {'TRUE ' * (arguments is true)}{arguments}"
                        named.setdefault(key, Counter())[advice and advice.call] += 1
                    alarms["advice"] += arguments is true and bool(advice)
    print("On true models:", dict(alarms))
    for key, calls in named.items():
        print(key, dict(calls))
    print("CPU seconds:", {name: round(each, 1) for name, each in seconds.items()})


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    main(int(sys.argv[1]) if sys.argv[1:] else 8)
