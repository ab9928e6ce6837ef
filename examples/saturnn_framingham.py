"""The Framingham table of the SATURNN paper (Guyomard, Barbosa and Fillatre, ICML 2023).

    python examples/saturnn_framingham.py framingham.csv

The file is the 4,240-row teaching extract of the Framingham Heart Study, with the target
TenYearCHD. The other models need `pip install ".[bench]"`; MARS needs R with its package earth.
"""

import argparse
import shutil
import subprocess
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier
from pygam import LogisticGAM
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier

import glasskern as gk

PAPER = pd.DataFrame(
    {
        "paper train": [0.76, 0.75, 0.80, 0.77, 0.78, 0.85, 0.74, 0.84, 0.74, 0.74],
        "paper test": [0.70, 0.71, 0.69, 0.72, 0.70, 0.66, 0.72, 0.69, 0.73, 0.73],
        "paper seconds": [0.1, 0.1, 0.65, 7.8, 694, 483, 735, 591, 0.32, 0.35],
    },
    ["RF", "MARS", "GAM", "EBM", "NAM", "ReLU net", "SATURNN", "SATURNN∞", "KLR", "EKLR"],
)
MODELS = {
    "RF": lambda seed: RandomForestClassifier(random_state=seed),
    "GAM": lambda seed: LogisticGAM(),
    "EBM": lambda seed: ExplainableBoostingClassifier(interactions=0, n_jobs=1, random_state=seed),
    "ReLU net": lambda seed: MLPClassifier(random_state=seed),
    "SATURNN": lambda seed: gk.SaturnnClassifier(random_state=seed),
    "SATURNN∞": lambda seed: gk.SaturnnClassifier(max_distance=None, random_state=seed),
    "KLR": lambda seed: gk.KernelLogisticClassifier(kernel="tangent", random_state=seed),
    "EKLR": lambda seed: gk.KernelLogisticClassifier(),
    "Logistic regression": lambda seed: LogisticRegression(),
}
EARTH = """
library(earth)
rows <- read.csv("rows.csv")
train <- rows[rows$train == 1, names(rows) != "train"]
seconds <- system.time(fit <- earth(y ~ ., train, glm = list(family = binomial)))[["elapsed"]]
write(c(seconds, predict(fit, rows)), "scores.txt", 1)
"""


def balanced_split(table, seed):
    """All positives and as many negatives, scaled to [−1, 1], with a mask of 70% to train on."""
    rng = np.random.default_rng(seed)
    y = table["TenYearCHD"].to_numpy()
    negatives = rng.choice(np.flatnonzero(y == 0), y.sum(), replace=False)
    rows = rng.permutation(np.r_[np.flatnonzero(y == 1), negatives])
    X = table.drop(columns="TenYearCHD").to_numpy(float)[rows]
    X = 2 * (X - X.min(axis=0)) / np.ptp(X, axis=0) - 1
    return X, y[rows], np.arange(len(rows)) < 0.7 * len(rows)


def run_python(model, X, y, train):
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):  # Both free networks stop at their step limit.
        model.fit(X[train], y[train])
    seconds = time.perf_counter() - start
    return seconds, model.predict_proba(X).reshape(len(X), -1)[:, -1]


def run_mars(X, y, train):
    with TemporaryDirectory() as folder:
        pd.DataFrame(X).assign(y=y, train=1 * train).to_csv(Path(folder, "rows.csv"), index=False)
        subprocess.run(
            ["Rscript", "-"], input=EARTH.encode(), cwd=folder, check=True, capture_output=True
        )
        seconds, *scores = np.loadtxt(Path(folder, "scores.txt"))
    return seconds, np.array(scores)


def compare(table, splits):
    has_earth = shutil.which("Rscript") and not subprocess.call(
        ["Rscript", "-e", "library(earth)"], stderr=subprocess.DEVNULL
    )
    rows = []
    for seed in range(splits):
        X, y, train = balanced_split(table, seed)
        runs = {name: run_python(make(seed), X, y, train) for name, make in MODELS.items()}
        if has_earth:
            runs["MARS"] = run_mars(X, y, train)
        for name, (seconds, scores) in runs.items():
            rows.append((name, *(roc_auc_score(y[m], scores[m]) for m in (train, ~train)), seconds))
    results = pd.DataFrame(rows, columns=["method", "train", "test", "seconds"]).groupby("method")
    ours = results.agg(
        train=("train", "mean"),
        test=("test", "mean"),
        sd=("test", "std"),
        seconds=("seconds", "median"),
    )
    return ours.reindex([*PAPER.index, "Logistic regression"]).join(PAPER)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path)
    parser.add_argument("--splits", type=int, default=20)
    arguments = parser.parse_args()
    found = compare(pd.read_csv(arguments.path).dropna(), arguments.splits)
    print(found.to_string(float_format="{:.3f}".format, na_rep="-"))
    print("Not rerun:", ", ".join(found.index[found["test"].isna()]))
