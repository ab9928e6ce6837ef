"""The PSD paper's density in one dimension: 80 draws from ½N(−1, 0.3²) + ½N(1, 0.3²).

python examples/psd_density_1d.py [--seeds 20] [--quick]   # writes psd_density_1d.png

The paper ranks the PSD model first (−0.91), then the exponential of a kernel model (−0.94), then
non-negative coefficients (−1.46). Here each model cross-validates its own bandwidth and penalty,
and non-negative coefficients lead by a little, with the other two tied. The truth is a sum of two
kernels of width 0.3, which is their best case. But they cannot draw a peak narrower than their
kernel: held to a bandwidth of 1 they score −1.47, while the other two stay above −1.
"""

import argparse
from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure
from psd_density_models import Models, log_normal, validated
from sklearn.model_selection import KFold

import glasskern as gk

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--seeds", type=int, default=20, help="how many samples to average over")
parser.add_argument("--quick", action="store_true", help="search only two settings")
args = parser.parse_args()
if args.seeds < 2:
    parser.error("a standard error needs 2 or more seeds")
bandwidths = (0.3, 0.7) if args.quick else (0.13, 0.2, 0.3, 0.45, 0.7, 1.0, 1.5)
penalties = (1e-2,) if args.quick else (1e-4, 1e-3, 1e-2, 1e-1, 1.0)


def draw(n, rng):
    return rng.choice([-1.0, 1.0], (n, 1)) + 0.3 * rng.normal(size=(n, 1))


def truth(X):
    return np.logaddexp(log_normal(X - 1, 0.09), log_normal(X + 1, 0.09)) - np.log(2)


# Nodes out to 6 deviations of the base measure, N(0, 25), and closest where the data are.
u, step = np.linspace(-3.4, 3.4, 400, retstep=True)
models = Models(25.0, 80, 2 * np.sinh(u)[:, None], np.log(2 * np.cosh(u) * step))

scores = defaultdict(list)
for seed in range(args.seeds):
    rng = np.random.default_rng(seed)
    X, X_test = draw(80, rng), draw(10_000, rng)
    splits = list(KFold(3).split(X))
    fitted = {"truth": truth}
    for name, fit in models.by_name().items():
        fitted[name] = fit(X, *validated(fit, X, splits, bandwidths, penalties))
    fitted["PSDDensity()"] = gk.PSDDensity().fit(X).score_samples
    for name, log_density in fitted.items():
        scores[name].append(log_density(X_test).mean())
    if seed == 0:
        drawn_rows, drawn = X, fitted


def with_error(values):
    return f"{np.mean(values):+.3f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.3f}"


# The models share their samples, so differences seed by seed are the sharper comparison.
print(f"Test log-likelihood over {args.seeds} seeds: mean ± standard error")
for name, values in scores.items():
    gain = with_error(np.subtract(values, scores["PSD model"]))
    print(f"{name:<26} {with_error(values)}  median {np.median(values):+.3f}  less PSD {gain}")

grid = np.linspace(-2.5, 2.5, 500)[:, None]
figure = Figure((9, 5), layout="constrained")
for axes, name in zip(
    figure.subplots(2, 2, sharex=True, sharey=True).flat, list(drawn)[1:], strict=True
):
    axes.fill_between(grid[:, 0], np.exp(truth(grid)), color="0.87", label="truth")
    axes.plot(grid, np.exp(drawn[name](grid)), label="fit")
    axes.plot(drawn_rows, np.full(80, -0.04), "|", color="0.3", label="rows")
    axes.set_title(f"{name}: {scores[name][0]:.3f}")
    axes.set(xlabel="x", ylabel="density")
    axes.label_outer()
figure.axes[0].legend(frameon=False, loc="upper center")
figure.suptitle(f"The first seed, with test log-likelihoods (truth: {scores['truth'][0]:.3f})")
figure.savefig("psd_density_1d.png", dpi=80)
