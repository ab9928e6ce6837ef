"""The simulated tables that both mgcv and glasskern fit, and the new rows that both predict.

NumPy promises that `RandomState` gives the same numbers in every release. They are rounded, so that
R reads the very same rows from text, and so that no machine's last digit matters.
"""

import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

N_ROWS, N_NEW_ROWS = 1000, 50
LEVELS = {"a": -0.5, "b": 0.0, "c": 0.5}
N_GROUPS = 60
# At which survival is compared.
TIMES = (0.4, 0.8, 1.2)


class Table(NamedTuple):
    X: pd.DataFrame
    y: pd.DataFrame
    new: pd.DataFrame

    @property
    def checksum(self):
        return zlib.crc32("".join(part.to_csv(lineterminator="\n") for part in self).encode())


def simulate(name, seed=0):
    rng = np.random.RandomState([seed, zlib.crc32(name.encode())])
    n = N_ROWS + N_NEW_ROWS
    X = pd.DataFrame({column: rng.uniform(size=n) for column in ("wave", "bend", "idle")})
    # Beyond the data glasskern's curves go flat, and mgcv's go on. So new rows stay inside.
    X.iloc[N_ROWS:] = 0.02 + 0.96 * X.iloc[N_ROWS:]
    X["level"] = rng.choice(list(LEVELS), n)
    if name in ("poisson", "negative_binomial"):
        X["years"] = rng.uniform(0.2, 3, n)
    if name == "random_effect":
        X["group"] = [f"g{k:02}" for k in rng.randint(N_GROUPS, size=n)]
    X = X.round(4)
    y = pd.DataFrame(_targets(name, X, rng)).round(4)
    return Table(X[:N_ROWS], y[:N_ROWS], X[N_ROWS:])


def _sum_of_terms(X):
    return np.sin(3 * np.pi * X["wave"]) + 2 * X["bend"] ** 2 - 0.9 + X["level"].map(LEVELS)


def _targets(name, X, rng):
    n, linear = len(X), _sum_of_terms(X).to_numpy()
    mean = 2 * np.exp(linear / 2)
    match name:
        case "gaussian":
            y = 50 + 10 * linear + rng.normal(0, 8, n)
        case "binomial":
            y = 1 * (rng.uniform(size=n) < expit(1.5 * linear - 0.5))
        case "poisson":
            y = rng.poisson(X["years"] * mean)
        case "gamma":
            y = rng.gamma(2.5, 10 * mean / 2.5)
        case "negative_binomial":
            y = rng.poisson(X["years"] * rng.gamma(2.5, 2 * mean / 2.5))
        case "tweedie":  # A Poisson number of exponential claims has the power 1.5. Here φ is 1.5.
            y = rng.gamma(rng.poisson(np.sqrt(mean) / 0.75), 0.75 * np.sqrt(mean))
        case "ordered":
            y = np.digitize(1.5 * linear + rng.logistic(size=n), [-1.5, 0, 2])
        case "multinomial":
            other = 1.5 * np.cos(2 * np.pi * X["bend"]) + 2 * X["wave"] - 1
            shares = softmax(np.column_stack([np.zeros(n), 1.5 * linear, other]), axis=1)
            y = np.sum(rng.uniform(size=(n, 1)) > shares.cumsum(axis=1), axis=1)
        case "cox":
            event, end = rng.weibull(1.5, n) * np.exp(-linear / 1.5), rng.uniform(0.2, 4, n)
            return {"y": np.minimum(event, end), "event": 1 * (event < end)}
        case "location_scale":
            y = linear + 0.6 * np.exp(0.6 * np.sin(2 * np.pi * X["bend"])) * rng.normal(size=n)
        case "random_effect":
            effects = rng.normal(0, 0.4, N_GROUPS)[X["group"].str[1:].astype(int)]
            y = linear + effects + rng.normal(0, 0.8, n)
        case "tensor_product":
            pair = np.sin(2 * np.pi * X["wave"]) * np.cos(2 * np.pi * X["bend"])
            y = linear + pair + rng.normal(0, 0.8, n)
    return {"y": np.asarray(y)}
