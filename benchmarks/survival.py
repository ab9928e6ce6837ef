"""AdditiveSurvival against the 21 learners of Burk and others on their 34 cohorts, and at scale.

python benchmarks/survival.py FOLDER     Harrell's C and the integrated Brier score
python benchmarks/survival.py --speed    fitting and validating a million rows of 20 columns

The study is arXiv:2406.04098, and its data are in slds-lmu/paper_2023_survival_benchmark on GitHub.
The project does not ship them. FOLDER holds a Parquet file for each cohort, with its columns and
`time`, `status` and `fold`: the test fold in the first repeat of their three-fold cross-validation.
It also holds peers.csv, with each `cohort` and `learner`'s `harrell_c` and `isbs` on those folds.
The scores here follow their definitions, which differ a little from those of `validate`.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from measuring import in_fresh_process, large_table, log_odds, peak_gigabytes

import glasskern as gk
from glasskern.metrics.concordance import concordance
from glasskern.metrics.follow_up import FollowUp

OUTCOME = ["time", "status"]


def lifetimes(duration, event):
    return FollowUp(np.column_stack([duration, event, np.zeros(len(event))]).astype(float))


def harrell_c(test, risks):
    """An event is not compared with a censoring at its own time, so that is moved before it."""
    ranks = test["time"].rank(method="dense") - 0.5 * ~test["status"]
    return concordance(lifetimes(ranks, test["status"]), risks)[0]


def isbs(train, test, predict_survival):
    """mlr3proba 0.7.4's `surv.brier`, with p_max = 0.8 and the training rows' censoring."""
    duration, event = test["time"].to_numpy(float)[:, None], test["status"].to_numpy()[:, None]
    times = np.unique(duration)
    is_thin = (duration >= times).mean(axis=0) < 0.2
    times = times[: is_thin.argmax() + 1] if is_thin.any() else times
    censoring = lifetimes(train["time"], ~train["status"]).incidence()
    at_exit, at_time = (1 - censoring.at(t) for t in (duration, times))
    at_exit[at_exit == 0], at_time[at_time == 0] = 0.001, 0.001
    survival = predict_survival(times)
    lasting = (1 - survival) ** 2 / at_time * (times >= train["time"].min())
    scores = np.where(duration > times, lasting, event * survival**2 / at_exit).mean(axis=0)
    return np.trapezoid(scores, times) / np.ptp(times)


def fold_scores(train, test):
    X, new = (rows.drop(columns=[*OUTCOME, "fold"]) for rows in (train, test))
    model = gk.AdditiveSurvival().fit(X, train[OUTCOME])
    return {
        "harrell_c": harrell_c(test, model.predict(new)),
        "isbs": isbs(train, test, lambda times: np.asarray(model.predict_survival(new, times))),
    }


def cohort_scores(path):
    table = pd.read_parquet(path)
    folds = [fold_scores(table[table["fold"] != k], table[table["fold"] == k]) for k in range(3)]
    return {"cohort": path.stem, "learner": "glasskern", **pd.DataFrame(folds).mean()}


def compare(folder):
    ours = pd.DataFrame(map(cohort_scores, sorted(folder.glob("*.parquet"))))
    table = pd.concat([ours, pd.read_csv(folder / "peers.csv")], ignore_index=True)
    table["rank by C"] = table.groupby("cohort")["harrell_c"].rank(ascending=False)
    table["rank by ISBS"] = table.groupby("cohort")["isbs"].rank()
    print(table[: len(ours)].drop(columns="learner").round(4).to_string(index=False))
    means = table.groupby("learner").mean(numeric_only=True)
    print(means.sort_values("rank by C").round(4).to_string())


def large_cohort(n, seed):
    X, _ = large_table(n, seed=seed)
    rng = np.random.default_rng(seed + 1)
    times, ends = (rng.exponential(size=n) / np.exp(log_odds(X))) ** 0.7, rng.exponential(2, n)
    return X, pd.DataFrame({"duration": np.minimum(times, ends), "event": times <= ends})


def fit_default_xgboost(X, y):
    signed = np.where(y["event"], 1, -1) * y["duration"]
    return xgboost.XGBRegressor(objective="survival:cox").fit(X, signed)


def fit_glasskern(X, y):
    return gk.AdditiveSurvival().fit(X, y)


def timed(fit):
    fit(*large_cohort(20_000, 2))  # Compiles.
    X, y = large_cohort(1_000_000, 0)
    start, cpu = time.perf_counter(), time.process_time()
    model = fit(X, y)
    seconds, cpu, peak = time.perf_counter() - start, time.process_time() - cpu, peak_gigabytes()
    X, y = large_cohort(100_000, 10)
    found = concordance(lifetimes(y["duration"], y["event"]), model.predict(X))[0]
    return f"{seconds:.1f} s, {cpu:.1f} s of CPU, peak {peak:.2f} GB, concordance {found:.4f}"


def timed_validation(times):
    model = fit_glasskern(*large_cohort(20_000, 2))
    gk.validate(model, *large_cohort(2000, 4))  # Compiles.
    X, y = large_cohort(1_000_000, 0)
    start, cpu = time.perf_counter(), time.process_time()
    gk.validate(model, X, y, times=times)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    return f"{seconds:.1f} s, {cpu:.1f} s of CPU, peak {peak_gigabytes():.2f} GB"


if __name__ == "__main__":
    if "--speed" in sys.argv:
        for fit in (fit_glasskern, fit_default_xgboost):
            print(fit.__name__, in_fresh_process(timed, fit))
        for times in (None, [0.5, 1, 2]):
            print("validate at", times, in_fresh_process(timed_validation, times))
    else:
        compare(Path(sys.argv[1]))
