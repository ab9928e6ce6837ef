"""Coverage of prediction intervals and of simulated totals, in each kind of regression.

    python benchmarks/outcome_coverage.py [--rows 2000] [--seeds 10] [--totals 100]

Each seed fits one table and scores 4,000 new rows. `least` and `most` are over the quarters of the
column that drives any varying dispersion. `distance` is Kolmogorov's, of the randomised residuals
from the uniform law. A total is over 1,000 new rows, from a fit to 500.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from outcome_tables import CASES, simulate, tweedie
from scipy import stats

import glasskern as gk


def of_rows(name, n, seed):
    X, y = simulate(name, n + 4000, seed)
    model = gk.AdditiveRegressor(**CASES[name].arguments).fit(X[:n], y[:n])
    X, y = X[n:], y[n:]
    lower, upper = model.predict_interval(X).T
    below, up_to = model.cdf(X, y - 1e-9 * (y % 1 == 0)), model.cdf(X, y)
    centiles = below + np.random.default_rng(seed).random(len(y)) * (up_to - below)
    return pd.DataFrame({"covers": (lower <= y) & (y <= upper), "u": centiles, "b": X["b"] // 0.25})


def covers_total(name, seed):
    X, y = simulate(name, 1500, seed)
    model = gk.AdditiveRegressor(**CASES[name].arguments).fit(X[:500], y[:500])
    totals = model.sample(X[500:], 199, random_state=seed).sum(axis=0)
    lower, upper = np.sort(totals)[[9, -10]]
    return lower <= y[500:].sum() <= upper


def estimates(seeds):
    """How far Tweedie's power is off, and Huber's error with 2% of outliers over that without."""
    powers, ratios = [], {}
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.uniform(-2, 2, (20_000, 3)))
        truth = np.sin(2 * X[0]) + X[1] * X[2] / 2
        for power in (1.2, 1.5, 1.8):
            model = gk.AdditiveRegressor(family="tweedie", power="auto")
            model.fit(X[:2000], tweedie(rng, np.exp(truth[:2000]), 2, power))
            powers.append(abs(model.power_ - power))
        clean = truth + rng.normal(size=len(X))
        wild = clean + 50 * (rng.random(len(X)) < 0.02)
        for n in (500, 20_000):
            huber, plain = (
                gk.AdditiveRegressor(family=family).fit(X[:n], y[:n]).predict(X) - truth
                for family, y in (("huber", wild), ("gaussian", clean))
            )
            ratios.setdefault(n, []).append(np.linalg.norm(huber) / np.linalg.norm(plain))
    print(f"The power is off by {np.mean(powers):.3f} on average, and {max(powers):.3f} at most.")
    for n, found in ratios.items():
        print(
            f"Huber on {n:,} rows: {np.mean(found):.2f} times the error; {max(found):.2f} at most."
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("rows", 2000), ("seeds", 10), ("totals", 100)):
        parser.add_argument(f"--{name}", type=int, default=default)
    asked = parser.parse_args()
    warnings.filterwarnings("ignore", "The draws of .* have outliers")  # Huber's tables do.
    estimates(asked.seeds)
    print(f"{'':28}covers  least   most  distance  total")
    for name in CASES:
        rows = pd.concat(of_rows(name, asked.rows, seed) for seed in range(asked.seeds))
        quarters = rows.groupby("b")["covers"].mean()
        distance = stats.kstest(rows["u"], "uniform").statistic
        total = np.mean([covers_total(name, seed) for seed in range(asked.totals)])
        shown = rows["covers"].mean(), quarters.min(), quarters.max(), distance, total
        print(f"{name:28}" + "  ".join(f"{each:6.3f}" for each in shown), flush=True)


if __name__ == "__main__":
    main()
