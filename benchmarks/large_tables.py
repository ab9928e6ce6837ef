"""Test loss and CPU time of the default additive model, against a well-set LightGBM.

python benchmarks/large_tables.py FOLDER [TABLE...]

Each .parquet file in the folder is a table whose last column is the target: a boolean for two
classes, else a number. IDs are dropped, and codes are stored as text. The loss is log-loss or the
root mean squared error, on a fixed fifth of the rows. Both models run on one thread.

The project's figures come from these public tables of 5,000 to 50,000 rows, which it does not ship:

- UCI: Adult (adult), Bike Sharing by the hour (bike), MAGIC Gamma Telescope (magic), Default of
  Credit Card Clients (taiwan_credit), and Wine Quality, red and white (wine).
- OpenML: house sales in Miami (miami) and in King County (king_county), and two control tasks
  (kin8nm; elevators, with centred columns and a log target).
- StatLib: California housing (california). ELENA: Phoneme (phoneme). PMLB: 201_pol (pol).
- Kaggle: Amazon Employee Access (amazon).
- Elec2, without its date and day (electricity).
"""

import argparse
import math
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from measuring import mixed_table
from real_tables import as_categories, geometric_mean
from sklearn.metrics import log_loss, root_mean_squared_error
from threadpoolctl import threadpool_limits

import glasskern as gk

STRONG = {
    "num_leaves": 63,
    "learning_rate": 0.05,
    "subsample": 0.8,
    "subsample_freq": 1,
    "colsample_bytree": 0.8,
    "n_jobs": 1,
    "verbose": -1,
}
MOST_ROUNDS = 5000


def fit_lightgbm(X: pd.DataFrame, y: np.ndarray):
    """Stop early on the last 15% of the rows, then refit on all with 1.1 times the rounds."""
    settings = STRONG | {"objective": "binary" if y.dtype == bool else "regression"}
    cut = int(0.85 * len(X))
    trial = lightgbm.train(
        settings,
        lightgbm.Dataset(X.iloc[:cut], y[:cut]),
        MOST_ROUNDS,
        valid_sets=[lightgbm.Dataset(X.iloc[cut:], y[cut:])],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    rounds = math.ceil(1.1 * trial.best_iteration)
    return lightgbm.train(settings, lightgbm.Dataset(X, y), rounds).predict


def fit_glasskern(X: pd.DataFrame, y: np.ndarray):
    if y.dtype != bool:
        return gk.AdditiveRegressor(n_jobs=1).fit(X, y).predict
    model = gk.AdditiveClassifier(n_jobs=1).fit(X, y)
    return lambda rows: model.predict_proba(rows)[:, 1]


def loss_and_seconds(fit, X: pd.DataFrame, y: np.ndarray) -> tuple[float, float]:
    train, test = np.split(np.random.RandomState(0).permutation(len(X)), [int(0.8 * len(X))])
    start = time.process_time()
    predict = fit(X.iloc[train], y[train])
    seconds = time.process_time() - start
    loss = log_loss if y.dtype == bool else root_mean_squared_error
    return loss(y[test], predict(X.iloc[test])), seconds


def compile_loops() -> None:
    X, y = mixed_table(6000)
    for target in (y.astype(bool), y + X["x0"].to_numpy() * X["x5"].to_numpy()):
        fit_glasskern(X, target)


def compare(files: list[Path]) -> None:
    line = "{:16}{:>12}{:>12}{:>8}{:>13}{:>13}".format
    print(line("table", "glasskern", "LightGBM", "ratio", "glasskern s", "LightGBM s"))
    ratios, seconds = [], np.zeros(2)
    for file in files:
        table = pd.read_parquet(file)
        X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
        ours, our_seconds = loss_and_seconds(fit_glasskern, X, y)
        theirs, their_seconds = loss_and_seconds(fit_lightgbm, *as_categories(X), y)
        ratios.append(ours / theirs)
        seconds += our_seconds, their_seconds
        losses = f"{ours:.4g}", f"{theirs:.4g}", f"{ratios[-1]:.3f}"
        print(line(file.stem, *losses, f"{our_seconds:.1f}", f"{their_seconds:.1f}"), flush=True)
    print(f"Geometric mean of the loss ratios: {geometric_mean(ratios):.3f}")
    print(
        f"Ratio of total CPU time: {seconds[0] / seconds[1]:.1f} "
        f"({seconds[0]:.1f} s against {seconds[1]:.1f} s)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", help="names without .parquet; by default all")
    arguments = parser.parse_args()
    found = {file.stem: file for file in sorted(arguments.folder.glob("*.parquet"))}
    if not found or not found.keys() >= set(arguments.tables):
        parser.error(f"The tables in {arguments.folder} are: {', '.join(found) or 'none'}.")
    with threadpool_limits(1):
        compile_loops()
        compare([found[name] for name in arguments.tables or found])
