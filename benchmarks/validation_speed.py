"""`validate` on a million rows of 20 columns, beside a prediction and scikit-learn's bare scores.

python benchmarks/validation_speed.py
"""

import time

import numpy as np
from measuring import best_time, in_fresh_process, large_table, log_odds, peak_gigabytes
from sklearn import metrics
from sklearn.calibration import calibration_curve

import glasskern as gk


def of_classes(model, X, y):
    risks = model.predict_proba(X)[:, 1]
    scores = metrics.log_loss, metrics.roc_auc_score, calibration_curve
    return [score(y, risks) for score in scores], metrics.accuracy_score(y, risks > 0.5)


def of_means(model, X, y):
    means = model.predict(X)
    return metrics.root_mean_squared_error(y, means), metrics.r2_score(y, means)


def seconds(function, *arguments):
    """Of the processor, over all threads, which other programs move little; and of the clock."""
    start = time.process_time()
    wall = best_time(lambda: function(*arguments), 1)[0]
    return time.process_time() - start, wall


def run(family):
    (X, y), rng = large_table(1_020_000), np.random.default_rng(1)
    model, peer = gk.AdditiveClassifier(), of_classes
    if family != "classes":
        model, peer, means = gk.AdditiveRegressor(family=family), of_means, np.exp(log_odds(X) / 2)
        y = {
            "gaussian": rng.normal(np.log(means)),
            "poisson": rng.poisson(means),
            "negative_binomial": rng.poisson(rng.gamma(2, means / 2)),
            "gamma": rng.gamma(2, means / 2),
            "tweedie": rng.gamma(2 * rng.poisson(means)),
        }[family]
    model.fit(X[:20_000], y[:20_000])
    X, y = X[20_000:], y[20_000:]
    gk.validate(model, X[:2000], y[:2000])  # Compiles.
    (ours, wall), peak = seconds(gk.validate, model, X, y), peak_gigabytes()
    ratio = ours / seconds(peer, model, X, y)[0]
    return f"{family}: {ours:.1f} s of processor, {wall:.1f} s, {peak:.2f} GB, ratio {ratio:.0f}"


if __name__ == "__main__":
    for family in ("classes", "gaussian", "poisson", "negative_binomial", "gamma", "tweedie"):
        print(in_fresh_process(run, family), flush=True)
