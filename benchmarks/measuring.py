"""Timing and memory, and the large synthetic table."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from scipy.special import expit


def best_time(call, repeats=3):
    """The least wall time of a few calls, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_gigabytes():
    """The most memory that this process has held, libraries and input included."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def in_fresh_process(function, *arguments):
    """Run first in a script: on Linux a child starts from its parent's peak memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def large_table(n, d=20, seed=0):
    """Correlated normal columns, of which five bear on the log-odds."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    X *= 0.85
    X += 0.5 * rng.normal(size=(n, 1))
    return X, 1 * (rng.random(n) < expit(log_odds(X)))


def log_odds(X):
    x0, x1, x2, x3, x4 = X.T[:5]
    return np.sin(2 * x0) + np.abs(x1) - 0.8 + 0.8 * (x2 > 0.5) - 0.3 * x3**2 + 0.5 * x4


def mixed_table(n, seed=0):
    """The large table with two categories, gaps in two columns, and two true pairs."""
    rng = np.random.default_rng(seed + 1000)
    X, _ = large_table(n, seed=seed)
    region, plan = rng.integers(12, size=n), rng.integers(4, size=n)
    score = (
        log_odds(X)
        + 0.4 * np.sin(region)
        + 0.5 * X[:, 0] * X[:, 5]
        + 0.4 * (plan - 1.5) * np.tanh(X[:, 6])
    )
    frame = pd.DataFrame(X[:, :18]).add_prefix("x")
    for name in ("x1", "x7"):
        frame[name] = frame[name].mask(rng.random(n) < 0.1)
    frame["region"] = pd.Categorical.from_codes(region, list("abcdefghijkl"))
    frame["plan"] = pd.Categorical.from_codes(plan, list("wxyz"))
    return frame, 1 * (rng.random(n) < expit(score))


def many_levels_table(n, seed=0, levels=100_000):
    """Ten columns of the large table, and a category whose levels each shift the log-odds."""
    effects = np.random.default_rng(999).normal(0, 0.7, levels)  # The same for every seed.
    rng = np.random.default_rng(seed + 2000)
    X, _ = large_table(n, 10, seed)
    store = rng.integers(levels, size=n)
    frame = pd.DataFrame(X).add_prefix("x")
    frame["store"] = pd.Categorical.from_codes(store, [f"s{k}" for k in range(levels)])
    return frame, 1 * (rng.random(n) < expit(log_odds(X) + effects[store]))
