"""fit_psd with a loss of your own: a non-negative signal, seen through heavy-tailed noise.

python examples/psd_own_loss.py   # writes psd_own_loss.png
"""

import numpy as np
from matplotlib.figure import Figure

import glasskern as gk


def signal(x):
    return 2 * np.maximum(np.sin(3 * np.pi * x), 0) ** 2 * (1.2 - x)


rng = np.random.default_rng(0)
x = rng.random(300)
y = signal(x) + 0.15 * rng.standard_t(1.5, 300)

# Any features will do. Whitened by the kernel matrix, tr A is the paper's penalty.
landmarks = np.linspace(0, 1, 15)


def kernel(x):
    return np.exp(-0.5 * ((x[:, None] - landmarks) / 0.1) ** 2)


def phi(x):
    return np.linalg.solve(np.linalg.cholesky(kernel(landmarks)), kernel(x).T).T


# A loss takes f at the rows and returns its value and gradient. The gap is a proof only if the
# loss is smooth and convex.
def squared(f):
    return np.mean((f - y) ** 2) / 2, (f - y) / len(y)


def pseudo_huber(f, width=0.2):
    root = np.hypot(1, (f - y) / width)
    return width**2 * np.mean(root - 1), (f - y) / root / len(y)


grid = np.linspace(0, 1, 500)
figure = Figure((9, 4), layout="constrained")
axes = figure.subplots()
low, high = -1.0, 3.0
axes.scatter(x, np.clip(y, low, high), s=8, color="0.65", label="rows (clipped to the frame)")
axes.plot(grid, signal(grid), "k:", label="truth", zorder=3)
results = {}
for name, loss in {"squared": squared, "pseudo-Huber": pseudo_huber}.items():
    solution = gk.fit_psd(phi(x), loss, alpha=1e-4)
    f = solution.predict(phi(grid))
    error = np.sqrt(np.mean((f - signal(grid)) ** 2))
    gap = solution.certificate.gap
    results[name] = {"error": error, "least": f.min(), "gap": gap}
    print(f"{name:<12}  RMSE to the truth {error:.3f}  least f {f.min():.1e}  gap {gap:.1e}")
    axes.plot(grid, f, label=f"{name} loss")
axes.set(xlabel="x", ylabel="y", ylim=(low - 0.05, high + 0.05))
figure.legend(loc="outside upper center", ncols=4, frameon=False)
figure.savefig("psd_own_loss.png", dpi=80)
