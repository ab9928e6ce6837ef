"""How quantiles scale with their rows: time, memory, and the share of new rows below each level.

python benchmarks/quantile_scale.py
"""

import numpy as np
from measuring import best_time, in_fresh_process, peak_gigabytes

import glasskern as gk


def table(n, seed):
    """x·sin x with skewed noise that grows, and two more columns."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 10, (n, 3))
    x = X[:, 0]
    return X, x * np.sin(x) + X[:, 1] / 2 + (0.5 + x / 4) * rng.lognormal(0, 0.6, n)


def run(name, n):
    X, y = table(n, 0)
    getattr(gk, name)().fit(X[:2000], y[:2000])  # Compiles.
    seconds, model = best_time(lambda: getattr(gk, name)().fit(X, y), 1)
    line = f"{name}, {n:,} rows: {seconds:.1f} s, peak {peak_gigabytes():.2f} GB"
    if hasattr(model, "quantiles"):
        X, y = table(1_000_000, 1)
        below = np.mean(y[:, None] <= model.predict_quantiles(X), axis=0)
        line += f", shares off by at most {np.abs(below - model.quantiles).max():.4f}"
    return line


if __name__ == "__main__":
    for n in (100_000, 1_000_000):
        print(in_fresh_process(run, "HeteroscedasticRegressor", n), flush=True)
    for n in (100_000, 1_000_000, 3_000_000):
        print(in_fresh_process(run, "MultiQuantileRegressor", n), flush=True)
