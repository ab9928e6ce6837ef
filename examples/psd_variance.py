"""The PSD paper's variance experiment, beside a kernel model whose precision is unconstrained.

python examples/psd_variance.py   # writes psd_variance.png

The table and the picture's last row are over seeds 0, 1, 2, ...; the curves are of seed 0.
"""

import argparse
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import norm

import glasskern as gk

GRID = np.linspace(-0.5, 1.5, 801)
INSIDE = (GRID >= 0) & (GRID <= 1)


def truth(x):
    mean = 2 * (np.exp(-30 * (x - 0.25) ** 2) + np.sin(np.pi * x**2))
    return mean, np.exp(np.sin(2 * np.pi * x) / 2)


def sample(n, rng):
    x = rng.random(n)
    return x, rng.normal(*truth(x))


def kernel_features(x, width):
    """A constant, and features in which a ridge is the Gaussian kernel's own norm."""

    def kernel(at):
        return np.exp(-0.5 * ((at[:, None] - x) / width) ** 2)

    values, vectors = np.linalg.eigh(kernel(x))
    kept = values > 1e-6
    whiten = vectors[:, kept] / np.sqrt(values[kept])
    return lambda at: np.column_stack([np.ones(len(at)), kernel(at) @ whiten])


def newton(value, derivatives, w, ridge):
    """Minimise a convex function plus a ridge, halving any step that goes uphill."""
    for _ in range(100):
        gradient, hessian = derivatives(w)
        gradient = gradient + ridge * w
        step = np.linalg.solve(hessian + np.diag(ridge), gradient)
        if gradient @ step < 1e-8:
            break
        now = value(w) + ridge @ w**2 / 2
        while value(w - step) + ridge @ (w - step) ** 2 / 2 > now:
            step /= 2
        w = w - step
    return w


def tuned(fit, loss, x, y):
    """Refit at the width and penalty with the least five-fold held-out loss."""
    folds = [np.arange(len(x)) % 5 == k for k in range(5)]

    def held_out(setting):
        return sum(loss(fit(x[~f], y[~f], *setting)(x[f]), y[f]) for f in folds)

    settings = product([0.05, 0.1, 0.2, 0.4], [1e-1, 1e-2, 1e-3, 1e-4, 1e-5])
    return fit(x, y, *min(settings, key=held_out))


def fit_unconstrained(x, y, width, alpha):
    """The same likelihood with a linear precision q, which log q keeps positive at the rows."""
    features, z = kernel_features(x, width), (y - y.mean()) / y.std()
    phi = features(x)

    def value(w):
        eta, q = w.reshape(2, -1) @ phi.T
        return np.mean(q * (z - eta / q) ** 2 - np.log(q)) / 2 if q.min() > 0 else np.inf

    def derivatives(w):
        eta, q = w.reshape(2, -1) @ phi.T
        mean = eta / q
        gradient = np.r_[(mean - z) @ phi, (z**2 - mean**2 - 1 / q) @ phi / 2]
        first = np.hstack([phi, -mean[:, None] * phi]) / np.sqrt(q)[:, None]
        second = np.hstack([0 * phi, phi]) / q[:, None]
        return gradient / len(x), (first.T @ first + second.T @ second / 2) / len(x)

    constant = np.eye(phi.shape[1])[0]
    ridge = np.tile(np.where(constant, 1e-6, alpha), 2)
    w = newton(value, derivatives, np.r_[0 * constant, constant], ridge)

    def predict(at):
        eta, q = w.reshape(2, -1) @ features(at).T
        return y.mean() + y.std() * eta / q, y.var() / q

    return predict


def fit_glasskern(x, y, features):
    model = gk.HeteroscedasticRegressor(features=features).fit(x[:, None], y)

    def predict(at):
        mean, deviation = model.predict(at[:, None], return_std=True)
        return mean, deviation**2

    return predict


def log_loss(predicted, y):
    """A negative variance has no likelihood, so tuning avoids it where it can see it."""
    mean, variance = predicted
    return -norm.logpdf(y, mean, np.sqrt(variance)).mean() if variance.min() > 0 else np.inf


def seeds():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=10, help="how many samples to fit")
    return range(parser.parse_args().seeds)


def mark(axes, seed, faulty):
    """One line per sample, red where its fit is at fault."""
    axes.axhline(seed, color="0.85", lw=0.8, zorder=0)
    axes.fill_between(GRID, seed - 0.4, seed + 0.4, faulty, color="C3", alpha=0.4, lw=0)
    axes.set(xlabel="x")
    axes.label_outer()


MODELS = {
    "unconstrained kernel": partial(tuned, fit_unconstrained, log_loss),
    "PSD, Gaussian kernel": partial(fit_glasskern, features="gaussian"),
    "PSD, default": partial(fit_glasskern, features="learned"),
}


def main():
    figure = Figure((11, 6), layout="constrained")
    panels = figure.subplots(3, 3, sharex=True, sharey="row", height_ratios=(2, 1.3, 1))
    true_mean, true_deviation = truth(GRID[INSIDE])
    rows, best = [], []
    for seed in seeds():
        rng = np.random.default_rng(seed)
        (x, y), (new_x, new_y) = sample(80, rng), sample(5000, rng)
        best.append(norm.logpdf(new_y, *truth(new_x)).mean())
        for (name, fit), (top, bottom, strip) in zip(MODELS.items(), panels.T, strict=True):
            predict = fit(x, y)
            mean, variance = predict(GRID)
            bad = variance <= 0
            rows.append((name, -log_loss(predict(new_x), new_y), bad[INSIDE].any(), bad.any()))
            mark(strip, seed, bad)
            if seed:
                continue
            reach = norm.ppf(0.95) * np.sqrt(np.where(bad, np.nan, variance))
            top.scatter(x, y, s=8, color="0.55", label="rows")
            top.plot(GRID[INSIDE], true_mean, "k:", label="truth")
            top.plot(GRID, np.where(bad, np.nan, mean), label="fit")
            top.fill_between(GRID, mean - reach, mean + reach, alpha=0.2, lw=0, label="90% band")
            top.set(title=name)
            bottom.plot(GRID[INSIDE], true_deviation**-2, "k:")
            bottom.plot(GRID, 1 / variance)
            bottom.axhline(0, color="0.55", lw=0.8)
            for axes in (top, bottom):
                style = {"color": "C3", "alpha": 0.4, "lw": 0, "label": "negative variance"}
                axes.fill_between(GRID, 0, 1, bad, transform=axes.get_xaxis_transform(), **style)

    table = pd.DataFrame(rows, columns=["model", "score", "in [0, 1]", "in [-0.5, 1.5]"])
    groups = table.groupby("model", sort=False)
    print(f"Test log-likelihood, over {len(best)} fits (the truth: {np.mean(best):.3f})")
    print(groups["score"].agg(["median", "mean"]).round(3).rename_axis(None))
    print("\nFits with a negative variance")
    print(groups.sum().drop(columns="score").rename_axis(None))
    panels[0, 0].set(ylabel="y")
    panels[1, 0].set(ylabel="1/variance")
    panels[2, 0].set(ylabel="seed")
    handles = panels[0, 0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=5, frameon=False)
    figure.savefig("psd_variance.png", dpi=80)
    return table


if __name__ == "__main__":
    table = main()
