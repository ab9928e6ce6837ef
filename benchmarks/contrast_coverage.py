"""How often 95% contrasts cover the truth, in simulated tables with noise columns.

Usage: python benchmarks/contrast_coverage.py [FITS]

Each fit has a binary treatment, a line, a wave, a small and a large category, and a true pair. The
first two, and the small category, are z unpenalised standard errors in size.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import glasskern as gk

# For each family: the intercept, and about the information that one row holds.
FAMILIES = {"gaussian": (0.0, 1.0), "logistic": (0.0, 0.19), "poisson": (0.5, 1.9)}
SIZES = (3, 5, 8)
N_STORES, ROWS_PER_GROUP = 40, 5


def simulated(rng, family, n, z, has_groups):
    """A table, its target, and the true contrasts as (name, column, base, value, difference)."""
    intercept, information = FAMILIES[family]
    unit = 1 / np.sqrt(n * information)
    X = pd.DataFrame(rng.normal(size=(n, 6)), columns=["line", "a", "b", "n1", "n2", "n3"])
    X["wave"] = rng.uniform(-2, 2, n)
    X["treated"], X["coin"] = rng.random((2, n)) < 0.5
    X["dye"], X["plan"] = rng.choice(list("pqrs"), (2, n))
    store, stores = rng.integers(N_STORES, size=n), rng.normal(0, 0.4, N_STORES)
    X["store"] = [f"s{k}" for k in store]
    linear, treatment = np.full(n, intercept), 2 * z * unit
    if has_groups:  # The treatment is given to whole groups, so it is known less well.
        group, spread = np.arange(n) // ROWS_PER_GROUP, 0.4
        X["group"], X["treated"] = group, X["treated"].to_numpy()[group]
        linear += rng.normal(0, spread, n)[group]
        treatment *= np.sqrt(1 + ROWS_PER_GROUP * information * spread**2)
    slope, plan, height = z * unit, np.sqrt(8) * z * unit, 2 * z * unit
    linear += treatment * (X["treated"] - 0.5) + slope * X["line"] + stores[store]
    linear += height * np.sin(2 * X["wave"]) + plan * X["plan"].map(
        {"p": -0.5, "q": 0.5, "r": 0, "s": 0}
    )
    linear += np.tanh(X["a"]) * (height + 12 * unit * np.tanh(X["b"]))
    if family == "gaussian":
        y = linear + rng.normal(size=n)
    else:
        y = rng.poisson(np.exp(linear)) if family == "poisson" else rng.random(n) < expit(linear)
    paired = 2 * np.tanh(1) * (height + 12 * unit * np.tanh(X["b"]).mean())
    truths = [
        ("binary", "treated", False, True, treatment),
        ("line", "line", -1, 1, 2 * slope),
        ("small category", "plan", "p", "q", plan),
        ("in a pair", "a", -1, 1, paired),
    ]
    for low, high in ((-0.8, 0.8), (0, 0.5), (-1.5, 1)):
        truths.append(("wave", "wave", low, high, height * (np.sin(2 * high) - np.sin(2 * low))))
    for k in np.flatnonzero(np.isin(np.arange(N_STORES), store))[1:6]:
        truths.append(("large category", "store", "s0", f"s{k}", stores[k] - stores[0]))
    return X, y, truths


def one_fit(seed):
    family, z = list(FAMILIES)[seed % 3], SIZES[seed // 3 % 3]
    n, has_groups = (500, 1200, 3000)[seed // 9 % 3], seed % 4 == 3
    X, y, truths = simulated(np.random.default_rng(seed), family, n, z, has_groups)
    groups = "group" if has_groups else None
    if family == "logistic":
        model = gk.AdditiveClassifier(groups=groups).fit(X, y)
    else:
        model = gk.AdditiveRegressor(family=family, groups=groups).fit(X, y)
    for name, column, base, value, truth in truths:
        found = model.contrast(column, base, value).iloc[0]
        covers = found["lower"] <= truth <= found["upper"]
        yield name, family, z, n, has_groups, covers


def main(n_fits):
    warnings.simplefilter("ignore")
    rows = [row for seed in range(n_fits) for row in one_fit(seed)]
    found = pd.DataFrame(rows, columns=["contrast", "family", "z", "rows", "groups", "covers"])
    tables = {
        by: found.pivot_table("covers", "contrast", by) for by in ("z", "family", "rows", "groups")
    }
    tables["all"] = found.groupby("contrast")[["covers"]].mean()
    print((100 * pd.concat(tables, axis=1)).round(1).to_string())


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 324)
