"""Write the saved models that every later version must open, each with rows and its answers.

A file that exists is left alone: it stands for those that users hold.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import glasskern as gk

METHODS = (
    "predict",
    "predict_proba",
    "predict_quantiles",
    "predict_interval",
    "confidence_interval",
    "score_samples",
)


def answers(model, X):
    """What each method that the model has says of these rows."""
    names = [name for name in METHODS if hasattr(model, name)]
    if isinstance(model, gk.AdditiveRegressor):
        names.remove("predict_quantiles")  # It takes the levels.
        if {"edit", "combine"} & {change["action"] for change in model.history_}:
            names.remove("predict_interval")
    needs_times = isinstance(model, gk.AdditiveSurvival)
    if len(getattr(model, "classes_", ())) > 2 or model.certificate_ is None or needs_times:
        names = [name for name in names if name != "confidence_interval"]
    return {name: np.asarray(getattr(model, name)(X)).tolist() for name in names}


def further_answers(model, X):
    """What only the files from version 3 on record."""
    found = {}
    if hasattr(model, "feature_importances_") and not getattr(model, "competing", False):
        found["by_column"] = model.explain(X, by="column")
    if isinstance(model, gk.AdditiveSurvival):
        found["survival"] = model.predict_survival(X, [0.5, 1])
        found["survival_interval"] = model.confidence_interval(X, [0.5, 1])
        for cause in model.causes_ if model.competing else ():
            found[f"incidence_{cause}"] = model.predict_incidence(X, [0.5, 1], cause)
    if isinstance(model, gk.AdditiveRegressor) and model.time:
        found["forecast"] = model.forecast(3)[["prediction", "lower", "upper"]]
    return {name: np.asarray(values).tolist() for name, values in found.items()}


def table(rng, n):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(30 * rng.integers(0, 12, n), "D")
    return pd.DataFrame(
        {
            "age": rng.uniform(20, 70, n).round(),
            "size": rng.normal(size=n).round(1),
            "income": rng.choice([20, 30, 40, 60, -999, np.nan], n),
            "region": rng.choice(["north", "süd", "東", None], n),
            "opened": days,
            "years": rng.uniform(0.5, 2, n).round(2),
        }
    )


def cases(seed=0, n=150):
    """By name, an unfitted model and the data for it."""
    rng = np.random.default_rng(seed)
    X = table(rng, n)
    signal = (X["age"] - 45) / 20 + X["size"] * np.where(X["region"] == "north", 1, -0.5)
    signal += 1.0 * (X["income"] == -999) + 0.5 * (X["opened"] > "2024-06")
    y = (signal + rng.normal(0, 0.3, n) * X["age"] / 45).rename("outcome")
    counts = rng.poisson(X["years"] * np.exp(signal / 2))
    late = (y > 0).map({True: "late", False: "early"})
    grade = pd.qcut(y, 3, labels=["a", "b", "c"]).astype(str)
    two, mixed = X[["age", "size"]], X[["age", "income", "region"]]
    special, rising = {"income": [-999]}, {"age": "increasing"}
    rich = {"special": special, "interactions": [("size", "region")], "max_knots": 6}
    kernel = {"features": "gaussian", "n_landmarks": 8, "bandwidth": 1.0, "alpha": 0.01}
    shapes = {"age": ("increasing", "concave")}
    return {
        "additive_binary": (gk.AdditiveClassifier(shapes=rising, offset="years", **rich), X, late),
        "additive_classes": (gk.AdditiveClassifier(**rich), X.drop(columns="years"), grade),
        "additive_counts": (
            gk.AdditiveRegressor(family="poisson", exposure="years", shapes=shapes, **rich),
            X,
            counts,
        ),
        "additive_ordinal": (gk.AdditiveClassifier(ordinal=list("cbza"), **rich), X, grade),
        "survival": (
            gk.AdditiveSurvival(**rich | {"interactions": [("age", "(time)")]}),
            X,
            pd.DataFrame({"time": np.exp(-y).clip(upper=2), "died": np.exp(-y) < 2}),
        ),
        "forecast": (
            gk.MultiQuantileRegressor(quantiles=(0.1, 0.9), time="opened", cycles={"size": 3}),
            X[["opened", "size", "region"]],
            y.clip(lower=0),
        ),
        "eklr": (gk.KernelLogisticClassifier(), two, late),
        "saturnn": (gk.SaturnnClassifier(width=30, max_distance=3, tol=1e-4), two, late),
        "nonnegative": (gk.NonNegativeRegressor(), two, y.abs()),
        "nonnegative_kernel": (gk.NonNegativeRegressor(**kernel), two, y.abs()),
        "heteroscedastic": (gk.HeteroscedasticRegressor(special=special), mixed, y),
        "quantiles": (gk.MultiQuantileRegressor(quantiles=(0.9, 0.1), shapes=rising), mixed, y),
        "quantiles_kernel": (gk.MultiQuantileRegressor(quantiles=(0.1, 0.9), **kernel), two, y),
        "density": (gk.PSDDensity(bounds={"age": (0, np.inf)}), two, None),
        "table_density": (gk.PSDDensity(), X.drop(columns="years"), None),
        "intensity": (
            gk.PSDIntensity(bounds={"opened": ("2023-12-01", "2025-01-01")}, **kernel),
            X[["opened"]],
            None,
        ),
    }


def further_cases():
    """The kinds that version 3 added."""
    rng = np.random.default_rng(0)
    (_, X, y), (*_, counts) = cases()["quantiles"], cases()["additive_counts"]
    X, few = cases()["additive_counts"][1], {"interactions": 0, "max_knots": 6}
    two, ends = X[["age", "region"]], cases()["survival"][2]
    causes = ends.assign(died=np.where(ends["died"], rng.choice(["ill", "hurt"], len(X)), "0"))
    days = pd.DataFrame({"opened": pd.date_range("2024-01-01", periods=70)})
    shops = days.merge(pd.DataFrame({"region": ["north", "süd"]}), how="cross")
    sales = rng.poisson(20 + 9 * (shops["opened"].dt.day_of_week > 4) + 20 * (shops.index > 90))
    regressors = {
        "binomial": ({"family": "binomial"}, two, rng.binomial(9, 1 / (1 + np.exp(-y))) / 9),
        "huber": ({"family": "huber"}, two, y),
        "tweedie": ({"family": "tweedie", "power": "auto"}, two, rng.gamma(counts)),
        "dispersion": ({"dispersion": "varying"}, two, y),
        "hurdle": ({"family": "poisson", "hurdle": True}, two, counts),
        "few_terms": ({"max_terms": 2}, X.drop(columns="opened"), y),
        "slopes": (
            {"groups": ["region", "income"], "interactions": [("region", "size")]},
            X[["size", "region", "income"]],
            y,
        ),
    }
    series = {"time": "opened", "series": "region", "holidays": {"fair": ["2024-02-14"]}}
    cuts = few | {"ordinal": list("cba"), "interactions": [("age", "(cut)")]}
    return {
        **{k: (gk.AdditiveRegressor(**few | own), *rows) for k, (own, *rows) in regressors.items()},
        "series": (gk.AdditiveRegressor(**series), shops, sales),
        "cuts": (gk.AdditiveClassifier(**cuts), two, cases()["additive_ordinal"][2]),
        "competing": (gk.AdditiveSurvival(competing=True, **few), two, causes),
        "strata": (gk.AdditiveSurvival(strata="region", **few), two, ends),
    }


def fitted():
    """By name, a fitted model and its columns: each of the cases, and some that were revised."""
    for name, (model, X, y) in (cases() | further_cases()).items():
        yield name, model.fit(X, y), X.columns
    model, X, y = cases()["additive_counts"]
    model.set_params(shapes={"age": "increasing"})
    steps = gk.discretize(model.fit(X, y), X, y, max_bands=4)
    yield "revised", gk.edit(steps, "region", {"north": 0.25}, reason="A cap."), X.columns
    merged, is_later = gk.discretize(model, X, y, max_bands=4, max_levels=2), X["income"] != -999
    yield "refitted", gk.refit(merged, X[is_later], y[is_later]), X.columns
    sizes = gk.AdditiveRegressor(family="gamma", max_knots=6).fit(X[["age"]], X["years"])
    yield "premium", gk.combine(merged, sizes, loading=1.1), X.columns


def new_rows():
    rows = table(np.random.default_rng(1), 12)
    rows.loc[:1, "age"] = 5, 120
    rows.loc[:1, "region"] = "unseen", None
    rows.loc[:1, "income"] = -999, np.nan
    rows["opened"] = rows["opened"].clip(upper=pd.Timestamp("2024-10-01"))
    return rows


if __name__ == "__main__":
    from glasskern.storage.model_file import VERSION

    folder = Path(__file__).parent / f"version_{VERSION}"
    folder.mkdir(exist_ok=True)
    for name, model, columns in fitted():
        if not (path := folder / f"{name}.model.json").exists():
            gk.save(model, path)
            rows = new_rows()[columns]
            expected = {"rows": json.loads(rows.to_json(orient="records", date_format="iso"))}
            expected["answers"] = answers(model, rows) | further_answers(model, rows)
            (folder / f"{name}.answers.json").write_text(json.dumps(expected) + "\n")
