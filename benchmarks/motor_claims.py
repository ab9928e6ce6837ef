"""Test deviance of the default Poisson model on French motor claims, against LightGBM's defaults.

python benchmarks/motor_claims.py FILE...

The Parquet files hold freMTPL2freq (Dutang and Charpentier, CASdatasets), which the project does
not ship, as cleaned and split by Wüthrich and Merz (2023). The column `split` is "test" for the
held-out rows. The loss is 100 times the mean Poisson deviance of a policy's `ClaimNb`.
"""

import sys
import time

import pandas as pd
from lightgbm import LGBMRegressor
from real_tables import as_categories
from sklearn.metrics import mean_poisson_deviance
from threadpoolctl import threadpool_limits

import glasskern as gk


def fit_glasskern(X, y):
    return gk.AdditiveRegressor(family="poisson", exposure="Exposure", n_jobs=1).fit(X, y).predict


def fit_lightgbm(X, y):
    model = LGBMRegressor(objective="poisson", n_jobs=1, verbose=-1)
    model.fit(X.drop(columns="Exposure"), y / X["Exposure"], sample_weight=X["Exposure"])
    return lambda rows: rows["Exposure"] * model.predict(rows.drop(columns="Exposure"))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    table = pd.concat(map(pd.read_parquet, sys.argv[1:]), ignore_index=True)
    is_test, y = table["split"] == "test", table["ClaimNb"]
    (X,) = as_categories(table.drop(columns=["ClaimNb", "ClaimTotal", "split"], errors="ignore"))
    with threadpool_limits(1):
        for name, fit in (("glasskern", fit_glasskern), ("LightGBM", fit_lightgbm)):
            fit(X[::20], y[::20])  # Compiles.
            start = time.process_time()
            predict = fit(X[~is_test], y[~is_test])
            seconds = time.process_time() - start
            deviance = 100 * mean_poisson_deviance(y[is_test], predict(X[is_test]))
            print(f"{name}: {deviance:.3f} in {seconds:.1f} s")
