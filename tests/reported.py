"""A small model of every kind, with hostile names, and the rows to report it on."""

import warnings
from functools import cache

import numpy as np
import pandas as pd

import glasskern as gk

NUMBER, TEXT = "<img src=x onerror=alert(1)>", "</script>'\"$x$"
LONG = "branch_of_the_northern_region_number_{:02}_for_private_and_business_customers"
LEVELS = ["<b>bold</b>", "O'Brien", "東京"]
PAIRS = [(NUMBER, TEXT), (NUMBER, "age")]


@cache
def table():
    rng, n = np.random.default_rng(0), 800
    X = pd.DataFrame(
        {
            NUMBER: rng.normal(size=n),
            TEXT: rng.choice(LEVELS, n),
            "age": rng.integers(20, 60, n).astype(float),
            LONG.format(0): [LONG.format(k) for k in rng.integers(1, 20, n)],
        }
    )
    signal = X[NUMBER] * (1 + (X[TEXT] == "東京")) + (X["age"] - 40) / 15
    X.loc[::12, "age"] = np.nan
    return X, (signal + rng.normal(size=n)).rename("<i>y</i>")


def _rows(kind):
    X, y = table()
    numbers, grades = X[[NUMBER]].assign(age=X["age"].fillna(40)), np.digitize(y, [-1, 1])
    if kind in ("classes", "ordinal", "cuts"):
        return X, pd.Series(np.take(LEVELS, grades), name=y.name)
    if kind in ("two classes", "scorecard", "kernel"):
        labels = (y > 0).map({True: "<u>bad</u>", False: "<s>good</s>"})
        return numbers if kind == "kernel" else X, labels
    if kind == "survival":
        times = np.exp(-y / 2)
        return X, pd.DataFrame({y.name: np.minimum(times, 2), "<died>": times < 2})
    if kind == "competing":
        times, causes = np.exp(-y / 2), np.resize(LEVELS[:2], len(X))
        ends = {y.name: np.minimum(times, 2), "<why>": np.where(times < 2, causes, "0")}
        return X.iloc[:, :3], pd.DataFrame(ends)
    if kind == "forecast":
        when = pd.date_range("2021-01-01", periods=len(X), tz="Europe/Oslo")
        return X[[NUMBER]].assign(when=when), y + 3 * (when.day_of_week > 4)
    if kind == "series":
        when = pd.date_range("2021-10-01", periods=len(X) // 2).repeat(2)
        shops = np.resize(LEVELS[:2], len(X))
        sales = y + 100 * (shops == LEVELS[0]) + 3 * (when.day_of_week > 4)
        return X[[NUMBER]].assign(**{"when": when, TEXT: shops}), sales
    if kind == "shares":
        trials = np.resize([3, 5, 10], len(X))
        won = (trials / (1 + np.exp(-y / 2))).round()
        return X.drop(columns="age").assign(**{"<s>trials</s>": trials}), won
    return {
        "hurdle": (X.iloc[:, :2], np.exp(y / 3) * (y > -1)),
        "tariff": (X, np.exp(y / 3).round()),
        "counts": (X, np.exp(y / 3).round()),
        "quantiles": (X.iloc[:, :3], y),
        "variance": (X.iloc[:, :3], y),
        "non-negative": (numbers, y**2),
        "density": (numbers, None),
        "intensity": (numbers[[NUMBER]], None),
        "table density": (X, None),
    }.get(kind, (X, 1e6 + 1e4 * y))


KINDS = {
    "mean": gk.AdditiveRegressor(interactions=PAIRS),
    "counts": gk.AdditiveRegressor(family="poisson", interactions=[(NUMBER, TEXT, "age")]),
    "two classes": gk.AdditiveClassifier(interactions=PAIRS, shapes={"age": "increasing"}),
    "scorecard": gk.AdditiveClassifier(interactions=PAIRS[1:]),
    "classes": gk.AdditiveClassifier(interactions=PAIRS[:1]),
    "ordinal": gk.AdditiveClassifier(ordinal=LEVELS, interactions=PAIRS[:1]),
    "cuts": gk.AdditiveClassifier(
        ordinal=LEVELS, interactions=[("age", "(cut)"), (TEXT, "(cut)"), (NUMBER, TEXT, "(cut)")]
    ),
    "survival": gk.AdditiveSurvival(interactions=[PAIRS[0], ("age", "(time)")]),
    "competing": gk.AdditiveSurvival(competing=True, strata=TEXT, proportional=True),
    "forecast": gk.AdditiveRegressor(time="when", interactions=[(NUMBER, "when (week)")]),
    "series": gk.AdditiveRegressor(time="when", series=TEXT, holidays="DE", interactions=0),
    "shares": gk.AdditiveRegressor(
        family="binomial",
        exposure="<s>trials</s>",
        groups=[TEXT, LONG.format(0)],
        interactions=[(TEXT, NUMBER)],
    ),
    "hurdle": gk.AdditiveRegressor(
        family="gamma", hurdle=True, dispersion="varying", interactions=0
    ),
    "tariff": gk.AdditiveRegressor(family="poisson", interactions=0, max_terms=3),
    "premium": None,
    "kernel": gk.KernelLogisticClassifier(),
    "quantiles": gk.MultiQuantileRegressor(),
    "variance": gk.HeteroscedasticRegressor(),
    "non-negative": gk.NonNegativeRegressor(),
    "density": gk.PSDDensity(discrete=False),
    "intensity": gk.PSDIntensity(bounds={NUMBER: (-5, 5)}),
    "table density": gk.PSDDensity(),
}


@cache
def fitted(kind):
    """The model, and X and y of the rows that it was not fitted on."""
    if kind == "premium":
        frequency, X, y = fitted("tariff")
        severity = gk.AdditiveRegressor(family="gamma", interactions=0).fit(X[[NUMBER]], 1 + y)
        return gk.combine(frequency, severity, loading=1.1), X, y * (1 + y)
    X, y = _rows(kind)
    train, test = ([X[at], None if y is None else y[at]] for at in (slice(600), slice(600, None)))
    with warnings.catch_warnings(action="ignore"):
        model = KINDS[kind].fit(*train)
        if kind == "scorecard":
            steps = gk.discretize(model, *train)
            model = gk.edit(steps, TEXT, {LEVELS[0]: 0.0}, reason="<script>alert(1)</script>")
        if kind == "tariff":
            model = gk.refit(gk.discretize(model, *train, max_levels={TEXT: 2}), *train)
    return model, *test
