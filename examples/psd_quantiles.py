"""The PSD paper's quantile experiment, beside one unconstrained kernel model per level.

python examples/psd_quantiles.py   # writes psd_quantiles.png

The levels and the 100 rows are as in the paper; the rows are drawn as in psd_variance.py. The table
and the picture's last row are over seeds 0, 1, 2, ...; the curves are of seed 0.
"""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from psd_variance import GRID, INSIDE, kernel_features, mark, newton, sample, seeds, truth, tuned
from scipy.special import ndtr, ndtri

import glasskern as gk

LEVELS = np.array([0.25, 0.5, 0.75])
SMOOTHING = 0.15  # As glasskern's at this size, so that the losses are the same.


def true_quantiles(x):
    mean, deviation = truth(x)
    return mean[:, None] + np.outer(deviation, ndtri(LEVELS))


def pinball(quantiles, y):
    residuals = y[:, None] - quantiles
    return np.mean(residuals * (LEVELS - (residuals < 0)))


def fit_level(phi, z, level, ridge):
    def parts(w):
        e = (z - phi @ w) / SMOOTHING
        return e, level - ndtr(-e), np.exp(-(e**2) / 2) / np.sqrt(2 * np.pi)

    def value(w):
        e, pulls, bumps = parts(w)
        return SMOOTHING * np.mean(e * pulls + bumps)

    def derivatives(w):
        _, pulls, bumps = parts(w)
        return -pulls @ phi / len(z), (phi.T * bumps) @ phi / (SMOOTHING * len(z))

    return newton(value, derivatives, np.zeros(len(ridge)), ridge)


def fit_unconstrained(x, y, width, alpha):
    features, z = kernel_features(x, width), (y - y.mean()) / y.std()
    phi = features(x)
    ridge = np.r_[1e-6, np.full(phi.shape[1] - 1, alpha)]
    w = np.column_stack([fit_level(phi, z, level, ridge) for level in LEVELS])
    return lambda at: y.mean() + y.std() * features(at) @ w


def fit_glasskern(x, y, features):
    model = gk.MultiQuantileRegressor(quantiles=LEVELS, features=features).fit(x[:, None], y)
    return lambda at: model.predict_quantiles(at[:, None])


MODELS = {
    "unconstrained kernel": partial(tuned, fit_unconstrained, pinball),
    "PSD, Gaussian kernel": partial(fit_glasskern, features="gaussian"),
    "PSD, default": partial(fit_glasskern, features="learned"),
}

figure = Figure((11, 6), layout="constrained")
panels = figure.subplots(3, 3, sharex=True, sharey="row", height_ratios=(2.5, 1, 1))
expected, rows, best = true_quantiles(GRID[INSIDE]), [], []
for seed in seeds():
    rng = np.random.default_rng(seed)
    (x, y), (new_x, new_y) = sample(100, rng), sample(5000, rng)
    best.append(pinball(true_quantiles(new_x), new_y))
    for (name, fit), (top, bottom, strip) in zip(MODELS.items(), panels.T, strict=True):
        predict = fit(x, y)
        quantiles = predict(GRID)
        spacing = np.diff(quantiles).min(axis=1)
        crossed = spacing < 0
        rows.append((name, pinball(predict(new_x), new_y), crossed[INSIDE].any(), crossed.any()))
        mark(strip, seed, crossed)
        if seed:
            continue
        top.scatter(x, y, s=8, color="0.65", label="rows")
        top.plot(GRID[INSIDE], expected, "k:", lw=1)[0].set_label("truth")
        top.plot(GRID, quantiles, label=[f"{level:.0%}" for level in LEVELS])
        top.set(title=name)
        bottom.plot(GRID[INSIDE], np.diff(expected).min(axis=1), "k:", lw=1)
        bottom.plot(GRID, spacing, color="0.2")
        bottom.axhline(0, color="0.55", lw=0.8)
        for axes in (top, bottom):
            style = {"color": "C3", "alpha": 0.4, "lw": 0, "label": "levels cross"}
            axes.fill_between(GRID, 0, 1, crossed, transform=axes.get_xaxis_transform(), **style)

table = pd.DataFrame(rows, columns=["model", "loss", "in [0, 1]", "in [-0.5, 1.5]"])
groups = table.groupby("model", sort=False)
print(f"Test pinball loss, mean of {len(best)} fits (the truth: {np.mean(best):.3f})")
print(groups["loss"].mean().round(3).to_string(header=False))
print("\nFits whose levels cross")
print(groups.sum().drop(columns="loss").rename_axis(None))
panels[0, 0].set(ylabel="y")
panels[1, 0].set(ylabel="least gap")
panels[2, 0].set(ylabel="seed")
handles = panels[0, 0].get_legend_handles_labels()
figure.legend(*handles, loc="outside upper center", ncols=6, frameon=False)
figure.savefig("psd_quantiles.png", dpi=80)
