"""The time and memory of a fit with 100,000 groups, with their own slopes and without.

python benchmarks/random_effects.py [ROWS] [GROUPS]

Each fit runs in a process of its own, after a small one has loaded the compiled loops.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd

import glasskern as gk

# For each fit: its arguments, and the standard deviation of the true slopes.
FITS = {
    "no groups": ({}, 0.0),
    "groups without slopes": ({"groups": "subject"}, 0.0),
    "groups with slopes": ({"groups": "subject"}, 0.5),
}


def visits(n_rows, n_groups, slopes):
    rng, subject = np.random.default_rng(0), np.arange(n_rows) % n_groups
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    X["days"], X["age"] = rng.uniform(0, 9, n_rows), rng.uniform(20, 80, n_groups)[subject]
    own = rng.normal(size=n_groups)[subject] + rng.normal(1, slopes, n_groups)[subject] * X["days"]
    mean = own + np.sin(2 * X["a"]) + X["b"] / 2 + X["age"] / 30
    return X.assign(subject=subject), mean + rng.normal(size=n_rows), mean


def measure(name, n_rows, n_groups):
    arguments, slopes = FITS[name]
    for size in ((2000, 200), (n_rows, n_groups)):
        X, y, mean = visits(*size, slopes)
        X = X if arguments else X.drop(columns="subject")
        start = time.process_time()
        model = gk.AdditiveRegressor(**arguments).fit(X, y)
        seconds = time.process_time() - start
    return {
        "CPU seconds": seconds,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        "error": np.sqrt(np.mean((model.predict(X) - mean) ** 2)),
        "deviations": model.summary()["standard_deviation"].dropna().round(3).to_dict(),
    }


if __name__ == "__main__":
    size = [*map(int, sys.argv[1:]), *[1_000_000, 100_000][len(sys.argv) - 1 :]]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        found = pd.DataFrame([pool.submit(measure, name, *size).result() for name in FITS], [*FITS])
    found["slopes take times"] = found["CPU seconds"].iloc[-1] / found["CPU seconds"]
    print(found.round(2).to_string())
