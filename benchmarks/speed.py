"""The additive model's speed and memory on large tables, as ratios to peers in the same run.

    python benchmarks/speed.py [PART...]

The parts are fit, pairs, scaling, wide, levels, kernel, startup, bam and ebm; by default, all.
Times run from a table in memory to a fitted model, after compilation, with two threads for
everyone. bam needs R with its package mgcv.
"""

import subprocess
import sys
import tracemalloc
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from lightgbm import LGBMClassifier
from measuring import best_time, large_table, many_levels_table, mixed_table
from sklearn.metrics import log_loss

import glasskern as gk

MILLION = 1_000_000
TABLES = {
    "plain": large_table,
    "mixed": mixed_table,
    "wide": partial(large_table, d=300),
    "levels": many_levels_table,
}
MODELS = {
    "no pairs": lambda: gk.AdditiveClassifier(interactions=0, n_jobs=2),
    "default": lambda: gk.AdditiveClassifier(n_jobs=2),
    "one thread": lambda: gk.AdditiveClassifier(interactions=0, n_jobs=1),
    "EKLR": gk.KernelLogisticClassifier,
    "LightGBM": lambda: LGBMClassifier(n_jobs=2, verbose=-1),
}
BAM = """
library(mgcv)
read <- function(name) as.data.frame(matrix(readBin(name, "double", 21e6), ncol = 21, byrow = TRUE))
train <- read("train"); test <- read("test")
formula <- reformulate(sprintf("s(V%d, bs = 'cr')", 1:20), "V21")
seconds <- system.time(fit <- bam(formula, binomial, train, discrete = TRUE, nthreads = 2))
p <- predict(fit, test, type = "response")
cat(seconds[["elapsed"]], -mean(log(ifelse(test$V21 == 1, p, 1 - p))))
"""


@cache
def table(kind, n, seed):
    return TABLES[kind](n, seed=seed)


@cache
def fitted(name, kind="plain", n=MILLION):
    """Seconds, test log-loss and the model."""
    X, y = table(kind, n, 0)
    repeats = 1 if name == "EKLR" or kind == "wide" else 2
    if repeats == 1:
        MODELS[name]().fit(X[:20_000, :20], y[:20_000])  # Compiles.
    seconds, model = best_time(lambda: MODELS[name]().fit(X, y), repeats)
    X, y = table(kind, min(n, 200_000), 1)
    return seconds, log_loss(y, model.predict_proba(X)), model


def compare(title, ours, peer, theirs):
    print(
        f"{title}: {ours[0]:.2f} s against {peer}'s {theirs[0]:.2f} s, "
        f"{theirs[0] / ours[0]:.1f}× as fast; test loss {ours[1]:.5f} against {theirs[1]:.5f}",
        flush=True,
    )


def against_lightgbm(title, name, *where):
    compare(title, fitted(name, *where), "LightGBM", fitted("LightGBM", *where))


def fit():
    against_lightgbm("no pairs", "no pairs")
    against_lightgbm("default", "default")
    X, _ = table("plain", MILLION, 0)
    for rows, repeats in ((X, 2), (X[:1], 200)):
        ours, theirs = (
            best_time(lambda m=name, r=rows: fitted(m)[2].predict_proba(r), repeats)[0]
            for name in ("default", "LightGBM")
        )
        print(f"predicting {len(rows):,}: {ours:.2g} s, {theirs / ours:.1f}× as fast")


def pairs():
    against_lightgbm("default, table with pairs", "default", "mixed")


def scaling():
    seconds = fitted("no pairs")[0]
    print(f"two threads: {fitted('one thread')[0] / seconds:.2f}× one")
    print(f"10× the rows: {seconds / fitted('no pairs', 'plain', MILLION // 10)[0]:.1f}× the time")
    for kind in ("plain", "mixed"):
        X, y = table(kind, MILLION, 0)
        tracemalloc.start()
        MODELS["default"]().fit(X, y)
        size = X.nbytes if kind == "plain" else X.memory_usage().sum()
        print(f"extra memory, {kind}: {tracemalloc.get_traced_memory()[1] / size:.2f}× input")
        tracemalloc.stop()


def wide():
    against_lightgbm("100,000 × 300", "default", "wide", 100_000)


def levels():
    against_lightgbm("100,000 levels", "default", "levels")


def kernel():
    against_lightgbm("EKLR", "EKLR")


def startup():
    with TemporaryDirectory() as folder:
        X, y = mixed_table(2000)
        gk.save(gk.AdditiveClassifier().fit(X, y), Path(folder, "model.json"))
        X[:100].to_csv(Path(folder, "rows.csv"), index=False)

        def seconds(*arguments):
            command = [sys.executable, *arguments]
            return best_time(
                lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True), 4
            )[0]

        ours = seconds("-m", "glasskern", "predict", "model.json", "rows.csv")
        importing = seconds("-c", "import sklearn.linear_model")
        print(f"glasskern predict: {ours:.2f} s, {ours / importing:.2f}× the import")


def bam():
    with TemporaryDirectory() as folder:
        np.column_stack(table("plain", MILLION, 0)).tofile(Path(folder, "train"))
        np.column_stack(table("plain", 200_000, 1)).tofile(Path(folder, "test"))
        printed = subprocess.check_output(["Rscript", "-"], input=BAM.encode(), cwd=folder)
    compare("no pairs", fitted("no pairs"), "bam", list(map(float, printed.split())))


def ebm(n=20_000):
    from interpret.glassbox import ExplainableBoostingClassifier

    peer = ExplainableBoostingClassifier(interactions=0, n_jobs=2)
    seconds, _ = best_time(lambda: peer.fit(*table("plain", n, 0)), 1)
    X, y = table("plain", n, 1)
    compare(
        f"no pairs, {n:,} rows",
        fitted("no pairs", "plain", n),
        "EBM",
        (seconds, log_loss(y, peer.predict_proba(X))),
    )


if __name__ == "__main__":
    every = (fit, pairs, scaling, wide, levels, kernel, startup, bam, ebm)
    parts = {part.__name__: part for part in every}
    for name in sys.argv[1:] or parts:
        parts[name]()
