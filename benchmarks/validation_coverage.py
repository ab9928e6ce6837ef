"""How often the 95% intervals of `validate` hold the truth, on held-out rows and with `cv`.

python benchmarks/validation_coverage.py [--draws 1000] [--cv] [CASE ...]

The truth is the score on 200,000 further rows: of the one fitted model, or with `--cv`, of the
model that each draw's own rows give.
"""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

import glasskern as gk
from glasskern.validation.validate import validation_of

GROUP_ROWS, COPIES = 10, 3


class Case(NamedTuple):
    family: str
    n_rows: int = 400
    shift: float = 0.0
    signal: float = 1.0
    has: str = ""

    def rows(self, n, rng):
        count = n // COPIES if self.has == "copies" else n
        X = pd.DataFrame(rng.normal(size=(count, 3)), columns=list("abc"))
        linear = self.shift + self.signal * (np.sin(1.5 * X["a"]) + 0.7 * X["b"])
        if self.has == "groups":
            X["group"] = rng.integers(2**40) + (places := np.arange(n) // GROUP_ROWS)
            linear += 0.7 * rng.normal(size=n)[places]
        weights = rng.lognormal(0, 0.7, n) if self.has == "weights" else None
        y = {
            "classes": lambda: rng.random(count) < expit(linear),
            "three classes": lambda: np.digitize(linear + rng.logistic(size=count), [-1, 1]),
            "gaussian": lambda: linear + rng.normal(size=count),
            "quantiles": lambda: linear + rng.normal(size=count),
            "poisson": lambda: rng.poisson(np.exp(linear / 2)),
            "gamma": lambda: rng.gamma(2, np.exp(linear / 2) / 2),
        }[self.family]()
        if self.has == "time":
            X["day"] = pd.Timestamp("2000") + pd.to_timedelta(np.arange(n), "h")
            y += lfilter([0.8], [1, -0.6], rng.normal(size=n))
        kept = np.arange(count).repeat(n // count)
        return X.iloc[kept], np.asarray(y)[kept], weights

    def model(self):
        roles = {"groups": {"groups": "group"}, "time": {"time": "day"}}.get(self.has, {})
        if self.family == "quantiles":
            return gk.MultiQuantileRegressor()
        if "classes" in self.family:
            return gk.AdditiveClassifier(interactions=0, **roles)
        return gk.AdditiveRegressor(family=self.family, interactions=0, **roles)


CASES = {
    "classes": Case("classes"),
    "rare": Case("classes", shift=-3.4),
    "weighted": Case("classes", has="weights"),
    "grouped": Case("classes", has="groups"),
    "copied": Case("classes", 600, has="copies"),
    "three": Case("three classes"),
    "gaussian": Case("gaussian", 200),
    "gaussian-weighted": Case("gaussian", has="weights"),
    "gaussian-grouped": Case("gaussian", has="groups"),
    "gaussian-time": Case("gaussian", has="time"),
    "poisson": Case("poisson", shift=-2),
    "gamma": Case("gamma"),
    "quantiles": Case("quantiles"),
    "noise": Case("classes", signal=0),
}


def lines(checks):
    """The scores and their differences, and some net benefits; each with its interval."""
    scores, names = checks.scores, ["model", "lower", "upper"]
    if (decision := checks.decision) is not None:
        chosen = decision.set_index("threshold").loc[[0.1, 0.3]]
        scores = pd.concat([scores, chosen.rename(index="net benefit at {}".format)])
    if "against" not in scores:
        return scores[names]
    paired = scores[["difference", "difference_lower", "difference_upper"]].set_axis(names, axis=1)
    return pd.concat([scores[names], paired.rename(index="difference in {}".format)]).dropna()


def held_out(case, n_draws, rng):
    X, y, weights = case.rows(3000, rng)
    if case.has == "time":  # Before the states start, the errors have one mean at every date.
        X["day"] += pd.Timedelta(days=10_000)
    model = case.model().fit(X, y, weights)
    against = case.model().fit(X.drop(columns="a"), y, weights)

    def found(n):
        return lines(validation_of(model, *case.rows(n, rng), against=against))

    truth = found(200_000)["model"]
    if case.has == "time":  # The law changes with the date, so its scores have no one truth.
        truth = truth.drop(["log score", "coverage of the 90% interval"])
    return [(found(case.n_rows), truth) for _ in range(n_draws)]


def cross_validated(case, n_draws, rng):
    many, found = case.rows(20_000, rng), []
    for _ in range(n_draws):
        rows = case.rows(case.n_rows, rng)
        model = case.model().fit(*rows)
        truth = validation_of(model, *many).scores["model"]
        found.append((validation_of(model, *rows, cv=5).scores, truth))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--cv", action="store_true")
    asked = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for name in asked.cases:
        run = cross_validated if asked.cv else held_out
        draws = run(CASES[name], asked.draws, np.random.default_rng(0))
        both = pd.concat([own.assign(truth=truth) for own, truth in draws]).dropna(subset="truth")
        is_held = both["truth"].between(both["lower"], both["upper"])
        shares = is_held.groupby(level=0, sort=False).mean()
        print(f"{name}:", ", ".join(f"{k} {100 * v:.1f}" for k, v in shares.items()), flush=True)
