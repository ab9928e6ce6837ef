"""The SATURNN paper's two circles, and four of its models closing in as the width p grows.

python examples/saturnn_circles.py [--quick]   # writes saturnn_circles.png
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_circles
from sklearn.metrics import roc_auc_score

import glasskern as gk

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--quick", action="store_true", help="narrower networks, and a coarser picture")
widths, side = ((10, 200, 2000), 40) if parser.parse_args().quick else ((10, 2000, 100_000), 200)

X, y = make_circles(400, factor=0.5, noise=0.2, random_state=0)
X_test, y_test = make_circles(4000, factor=0.5, noise=0.2, random_state=1)
along = np.linspace(X[:, 0].min(), X[:, 0].max(), 400)
section = np.column_stack([along, np.zeros(400)])

aucs, disagreement = {}, {}
figure = Figure((12, 6), layout="constrained")
for width, (above, below) in zip(widths, figure.subplots(2, 3, sharey="row").T, strict=True):
    network = gk.SaturnnClassifier(width=width, tol=1e-4).fit(X, y)
    models = {
        "network": network,
        "linearised network": network.linearized(),
        "KLR": gk.KernelLogisticClassifier(kernel="tangent", width=width).fit(X, y),
        "EKLR": gk.KernelLogisticClassifier(width=width).fit(X, y),
    }
    grid = np.stack(np.meshgrid(*[np.linspace(-1.6, 1.6, side)] * 2), axis=-1)
    log_odds = {name: model.decision_function(X_test) for name, model in models.items()}
    above.scatter(*X.T, s=6, c=np.where(y, "0.2", "0.7"))
    for k, (name, model) in enumerate(models.items()):
        style = ("-", "--", "-", ":")[k]
        scores = model.decision_function(grid.reshape(-1, 2)).reshape(side, side)
        above.contour(*grid.transpose(2, 0, 1), scores, [0], colors=f"C{k}", linestyles=style)
        below.plot(along, model.decision_function(section), style, label=name)
        aucs[width, name] = roc_auc_score(y_test, log_odds[name])
        print(f"p = {width:>7,}  {name:<18}  test AUC {aucs[width, name]:.3f}")
    disagreement[width] = np.ptp(list(log_odds.values()), axis=0).mean()
    print(f"p = {width:>7,}  the four log-odds span {disagreement[width]:.2f} on average")
    above.set(title=f"p = {width:,}", aspect="equal")
    below.set(xlabel="x₁, at x₂ = 0", ylim=(-9, 9))
figure.axes[3].set_ylabel("log-odds of the inner circle")
figure.axes[5].legend(frameon=False)
figure.savefig("saturnn_circles.png", dpi=80)
