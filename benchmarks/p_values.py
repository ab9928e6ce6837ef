"""How often `summary()` gives a p-value under 0.05: to noise, and to a line of 4 standard errors.

python benchmarks/p_values.py [FITS] [PART OF A CASE'S NAME ...]
"""

import sys
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

import glasskern as gk

NOISE = ["number", "skewed", "correlated", "flag", "levels_6", "levels_50", "per_group"]


@dataclass(frozen=True)
class Case:
    """`per_group` rows share a random effect, or are exact `copies`."""

    target: str
    n: int
    base: float = 0.0
    per_group: int = 1
    copies: bool = False
    weights: bool = False
    group_effect: float = 1.0


CASES = {
    "Gaussian, 60 rows": Case("gaussian", 60),
    "Gaussian, 500": Case("gaussian", 500),
    "Gaussian, 5,000": Case("gaussian", 5000),
    "Gaussian, weights, 500": Case("gaussian", 500, weights=True),
    "Uneven noise, 500": Case("uneven", 500),
    "Logistic, 100": Case("logistic", 100),
    "Logistic, 1,000": Case("logistic", 1000),
    "Logistic, weights, 1,000": Case("logistic", 1000, weights=True),
    "Logistic, 2% events, 2,000": Case("logistic", 2000, -4.2),
    "Poisson, 500": Case("poisson", 500),
    "Poisson, 4% events, 1,000": Case("poisson", 1000, -3.5),
    "Three classes, 500": Case("classes", 500),
    "Gaussian, 20 groups of 20": Case("gaussian", 400, per_group=20),
    "Gaussian, 100 groups of 5": Case("gaussian", 500, per_group=5),
    "Logistic, 100 groups of 8": Case("logistic", 800, per_group=8),
    "Logistic, 100 idle groups of 8": Case("logistic", 800, per_group=8, group_effect=0),
    "Gaussian, 150 rows in 4 copies": Case("gaussian", 600, per_group=4, copies=True),
    "Logistic, 200 rows in 4 copies": Case("logistic", 800, per_group=4, copies=True),
}


def table(case, rng):
    """X, y and weights. `line` has an effect of four of its standard errors."""
    n, size = (case.n // case.per_group, 1) if case.copies else (case.n, case.per_group)
    group = np.arange(n) // size
    real, bent, line = rng.normal(size=(3, n))
    X = pd.DataFrame({"real": real, "bent": bent, "line": line, "number": rng.random(n)})
    X["skewed"] = rng.lognormal(size=n)
    X["correlated"] = 0.8 * real + 0.6 * rng.normal(size=n)
    X["flag"] = rng.random(n) < 0.1
    X["levels_6"] = rng.choice(list("abcdef"), n, p=[0.4, 0.3, 0.15, 0.1, 0.03, 0.02])
    if n >= 150:
        X["levels_50"] = rng.integers(50, size=n).astype(str)
    linear = case.base + 0.5 * real + 0.5 * np.sin(2 * bent)
    if size > 1:
        X["per_group"] = rng.normal(size=n)[group]
        linear += case.group_effect * rng.normal(size=n)[group]
    weights = rng.lognormal(0, 0.7, n) if case.weights else np.ones(n)
    information = {"logistic": expit(linear) * expit(-linear), "poisson": np.exp(linear)}
    information["classes"] = expit(linear - np.log(2)) * expit(np.log(2) - linear)
    deviations = np.exp(X["number"].to_numpy() * 2 - 1) if case.target == "uneven" else np.ones(n)
    own = weights * information.get(case.target, 1.0)
    # A group's effect takes up some of what its rows say.
    totals = np.bincount(group, own)[group] * case.group_effect**2 * (size > 1)
    kept = 1 - own / np.bincount(group, own)[group] * totals / (1 + totals)
    linear += 4 * np.sqrt(own @ (weights * deviations**2 * kept)) / (own @ kept) * line
    if case.target == "classes":
        y = np.argmax(np.c_[linear, np.zeros((n, 2))] + rng.gumbel(size=(n, 3)), axis=1)
    elif case.target == "logistic":
        y = 1 * (rng.random(n) < expit(linear))
    elif case.target == "poisson":
        y = rng.poisson(np.exp(linear))
    else:
        y = linear + deviations * rng.normal(size=n)
    if case.per_group > 1:
        X["group"] = group
    rows = np.repeat(np.arange(n), case.per_group if case.copies else 1)
    return X.iloc[rows], y[rows], weights[rows]


def p_values(case, seed):
    X, y, weights = table(case, np.random.default_rng([seed, list(CASES.values()).index(case)]))
    groups = "group" if "group" in X else None
    if case.target in ("logistic", "classes"):
        model = gk.AdditiveClassifier(groups=groups)
    else:
        family = "poisson" if case.target == "poisson" else "gaussian"
        model = gk.AdditiveRegressor(family=family, groups=groups)
    return model.fit(X, y, sample_weight=weights).summary()["p_value"]


def main(fits="200", *parts):
    warnings.simplefilter("ignore")
    shown = [*NOISE, "group", "line"]
    print("| Case | All noise |", " | ".join(shown), "|")
    for name, case in CASES.items():
        if parts and not any(part in name for part in parts):
            continue
        found = pd.DataFrame([p_values(case, seed) for seed in range(int(fits))])
        rates = 100 * (found < 0.05).mean()
        cells = [f"{rates[each]:.1f}" if each in rates else "" for each in shown]
        print(f"| {name} | {rates.filter(NOISE).mean():.1f} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
