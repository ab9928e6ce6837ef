"""The PSD paper's density in ten dimensions: 1,000 draws from two Gaussians at ±2e₁.

python examples/psd_density_10d.py [--quick]   # writes psd_density_10d.png

Their deviation of 0.6, the base measure N(0, 5I) and the 100 landmarks are this example's choices.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from psd_density_models import Models, log_normal, validated

import glasskern as gk

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--quick", action="store_true", help="one setting, and fewer nodes")
quick = parser.parse_args().quick
bandwidths = (1.4,) if quick else (0.5, 0.6, 0.7, 0.85, 1.0, 1.4, 2.0, 2.8)
penalties = (1e-2,) if quick else (1e-4, 1e-3, 1e-2, 1e-1, 1.0)
n_nodes = 3000 if quick else 20_000
MODE, VARIANCE, BASE_VARIANCE = 2 * np.eye(10)[0], 0.36, 5.0
rng = np.random.default_rng(0)


def draw(n):
    return rng.choice([-1, 1], (n, 1)) * MODE + np.sqrt(VARIANCE) * rng.normal(size=(n, 10))


def truth(X):
    return np.logaddexp(log_normal(X - MODE, VARIANCE), log_normal(X + MODE, VARIANCE)) - np.log(2)


def importance_nodes(n, X):
    """Nodes and log weights for integrals: most near the data, the rest from the base measure."""
    near = 1.5 * X.var(axis=0)
    variances = np.where(rng.random((n, 1)) < 0.8, near, BASE_VARIANCE)
    nodes = np.sqrt(variances) * rng.normal(size=(n, 10))
    parts = np.log(0.8) + log_normal(nodes, near), np.log(0.2) + log_normal(nodes, BASE_VARIANCE)
    return nodes, -np.logaddexp(*parts) - np.log(n)


X, X_test = draw(1000), draw(10_000)
models = Models(BASE_VARIANCE, 100, *importance_nodes(n_nodes, X))
splits = [(slice(750), slice(750, None))]
fitted = {"truth": truth}
for name, fit in models.by_name().items():
    bandwidth, penalty = validated(fit, X, splits, bandwidths, penalties)
    print(f"{name}: bandwidth {bandwidth}, penalty {penalty}")
    fitted[name] = fit(X, bandwidth, penalty)
fitted["PSDDensity()"] = gk.PSDDensity().fit(X).score_samples

# Fresh nodes, so that the total checks the exponential model's estimate of its own integral.
batches = [importance_nodes(n_nodes, X) for _ in range(15)]
first = np.concatenate([nodes[:, 0] for nodes, _ in batches])
along, edges = np.linspace(-4.5, 4.5, 300), np.linspace(-4.5, 4.5, 46)
figure = Figure((11, 4), layout="constrained")
section, marginal = figure.subplots(1, 2)
print(f"\n{'':<26} test log-lik.  P(x₁ < −1)  P(|x₁| ≤ 1)  P(x₁ > 1)  total")
results = {}
for name, log_density in fitted.items():
    masses = np.concatenate([np.exp(log_density(n) + w) for n, w in batches]) / len(batches)
    left, middle, right = np.histogram(first, [-np.inf, -1, 1, np.inf], weights=masses)[0]
    score = log_density(X_test).mean()
    if name == "exponential":
        # The fit exploits the noise of its own nodes, and a total above 1 would flatter it.
        score -= np.log(masses.sum())
    results[name] = score, (left, middle, right)
    print(f"{name:<26} {score:13.3f} {left:11.2f} {middle:12.2f} {right:10.2f} {masses.sum():6.2f}")
    style = {"color": "0.8", "linewidth": 5} if name == "truth" else {}
    section.plot(along, np.exp(log_density(np.outer(along, MODE / 2))), label=name, **style)
    heights = np.histogram(first, edges, weights=masses)[0] / np.diff(edges)
    marginal.plot((edges[1:] + edges[:-1]) / 2, heights, **style)
section.set(title="Along the line through both modes", xlabel="x₁", ylabel="density")
marginal.set(title="The marginal of x₁, by Monte Carlo", xlabel="x₁")
figure.legend(loc="outside lower center", ncols=5, frameon=False)
figure.savefig("psd_density_10d.png", dpi=80)
