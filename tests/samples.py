"""Small seeded tables."""

import numpy as np
import pandas as pd
from scipy.special import expit

SPECIAL_CODES = {"income": [-999, -1]}


def numbers(n=400, d=3, seed=0):
    """X, a smooth additive signal, a noisy target, and classes drawn from the signal."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    signal = np.sin(2 * X[:, 0]) + X[:, 1 % d]
    return X, signal, signal + 0.3 * rng.normal(size=n), 1 * (rng.random(n) < expit(2 * signal))


def busy(n=3000, seed=0):
    """X, a signal whose pairs have more detail than the dense block holds, and a target."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 4))
    a, b, c, d = X.T
    signal = a + np.sin(3 * a * b) + np.cos(3 * b + 2 * c**2) + np.abs(c - d) + (c * d > 0.5) / 2
    return X, signal, signal + 0.3 * rng.normal(size=n)


def mixed(n=400, seed=0):
    """Numbers, text, booleans and gaps, with a numeric target."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n).astype(float),
            "town": rng.choice(["north", "south", "east"], n).astype(object),
            "income": np.round(rng.lognormal(size=n), 2),
            "member": rng.random(n) < 0.4,
        }
    )
    y = np.sin(X["age"] / 10) + (X["town"] == "east") + np.log1p(X["income"]) + X["member"]
    X.loc[rng.random(n) < 0.1, "age"] = np.nan
    X.loc[rng.random(n) < 0.1, "town"] = None
    return X, (y + 0.3 * rng.normal(size=n)).to_numpy()


def summarised_table(n=20_000):
    """Every sort of column that a summary tells apart, and weights that depend on the gaps."""
    rng = np.random.default_rng(0)
    X, _ = mixed(n)
    X["income"] = np.where(X.index % 9 < 2, np.where(X.index % 9, -1, -999), X["income"])
    X["shop"] = np.where(X.index < 60, [f"lone {k}" for k in X.index], X["town"].fillna("web"))
    X = X.assign(height=rng.normal(170, 10, n), constant=7.0, empty=np.nan)
    return X, rng.uniform(0.5, 1.5, n) * np.where(X["age"].isna(), 0.1, 1)


def cohort(n, seed=0, strength=1, shape=1.5, late=False, ends=2):
    """Weibull lifetimes with proportional hazards. Late entry depends on a column."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.integers(0, 2, n), "c": 3 * rng.random(n)})
    times = (rng.exponential(size=n) / np.exp(strength * X @ [0.7, -0.5, 0.3])) ** (1 / shape)
    censored = ends * rng.exponential(size=n)
    y = pd.DataFrame({"time": np.minimum(times, censored), "event": times <= censored})
    if not late:
        return X, y
    y["entry"] = rng.uniform(0, 0.5, n) * (1 + X["b"])
    return X[y["entry"] < y["time"]], y[y["entry"] < y["time"]]


def causes_cohort(n, seed=0, ends=3):
    """Two competing causes. The first has another baseline at the site "b"."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.normal(size=n), "site": rng.choice(["a", "b"], n)})
    first, second = rng.exponential(size=(2, n)) / np.exp(np.outer([0.7, -0.3], X["age"]) - 0.5)
    times = [ends * rng.random(n), first ** np.where(X["site"] == "a", 0.6, 1.3), 1.5 * second]
    return X, pd.DataFrame({"time": np.min(times, axis=0), "cause": np.argmin(times, axis=0)})
