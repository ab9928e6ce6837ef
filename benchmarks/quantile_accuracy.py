"""Pinball loss, coverage and log-likelihood on real tables, against three peers.

python benchmarks/quantile_accuracy.py
"""

import warnings

import lightgbm
import numpy as np
import pandas as pd
from measuring import best_time
from ngboost import NGBRegressor
from quantile_forest import RandomForestQuantileRegressor
from real_tables import ADDITIVE, Table, as_categories, geometric_mean
from scipy.stats import norm

import glasskern as gk

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
TABLES = (
    *(table for table in ADDITIVE if not table.is_classification),
    Table("AER", "CPS1988", "wage", max_rows=8000),
    Table("ggplot2", "diamonds", "price", max_rows=8000),
    Table("MASS", "mcycle", "accel", max_rows=8000),
)


def pinball(y, quantiles):
    excess = y[:, None] - quantiles
    return np.mean(np.maximum(LEVELS * excess, (LEVELS - 1) * excess))


def by_lightgbm(X, y, X_test):
    """One model per level, stopped early on the last 15% of the rows; then sorted."""
    (X, X_test), cut, found = as_categories(X, X_test), int(0.85 * len(y)), []
    for level in LEVELS:
        settings = {"objective": "quantile", "alpha": level, "learning_rate": 0.05, "verbose": -1}
        train = lightgbm.Dataset(X[:cut], y[:cut])
        model = lightgbm.train(
            settings | {"num_threads": 1},
            train,
            2000,
            [train.create_valid(X[cut:], y[cut:])],
            callbacks=[lightgbm.early_stopping(50, verbose=False)],
        )
        found.append(model.predict(X_test))
    return np.sort(np.column_stack(found), axis=1)


def by_ngboost(X, y, X_test):
    """The mean and standard deviation of a normal, fitted to the standardised target."""
    z, cut = (y - y.mean()) / y.std(), int(0.85 * len(y))
    model = NGBRegressor(n_estimators=2000, learning_rate=0.03, verbose=False, random_state=0)
    model.fit(X[:cut], z[:cut], X[cut:], z[cut:], early_stopping_rounds=50)
    found = model.pred_dist(X_test, max_iter=model.best_val_loss_itr + 1)
    return y.mean() + y.std() * found.loc, y.std() * found.scale


def compare(table):
    X, y, X_test, y_test = table.split()
    dense, dense_test = np.split(pd.get_dummies(pd.concat([X, X_test])).to_numpy(float), [len(X)])
    seconds, model = best_time(lambda: gk.MultiQuantileRegressor().fit(X, y), 1)
    normal_seconds, normal = best_time(lambda: gk.HeteroscedasticRegressor().fit(X, y), 1)
    ngboost_seconds, (mean, sd) = best_time(lambda: by_ngboost(dense, y, dense_test), 1)
    forest = RandomForestQuantileRegressor(
        200, min_samples_leaf=5, max_features=0.5, max_samples_leaf=None, random_state=0
    )
    ours = model.predict_quantiles(X_test)
    loss = pinball(y_test, ours)
    return {
        "pinball": loss,
        "to LightGBM": loss / pinball(y_test, by_lightgbm(X, y, X_test)),
        "to forest": loss / pinball(y_test, forest.fit(dense, y).predict(dense_test, list(LEVELS))),
        "to NGBoost": loss / pinball(y_test, norm.ppf(LEVELS, mean[:, None], sd[:, None])),
        "coverage": np.mean((ours[:, 0] <= y_test) & (y_test <= ours[:, -1])),
        "NLL": -normal.score(X_test, y_test),
        "NGBoost NLL": -norm.logpdf(y_test, mean, sd).mean(),
        "quantiles s": seconds,
        "variance s": normal_seconds,
        "NGBoost s": ngboost_seconds,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    gk.MultiQuantileRegressor().fit(*TABLES[1].split()[:2])  # Compiles.
    frame = pd.DataFrame({table.name: compare(table) for table in TABLES}).T
    print(frame.to_string(float_format="{:.4g}".format))
    print(frame.filter(regex="^to ").apply(geometric_mean).round(3).to_dict())
    print(frame.filter(regex=" s$").sum().round(1).to_dict())
