"""The PSD solver against cvxpy, and how a default density scales with its rows.

python benchmarks/psd_speed.py
"""

import cvxpy as cp
import numpy as np
from measuring import best_time, in_fresh_process, peak_gigabytes

import glasskern as gk

ALPHA = 1e-3


def fit_density(n):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 5))
    X[:, 1] += X[:, 0] ** 2
    X[:, 2] = np.exp(X[:, 2] / 2) + 3 * (X[:, 3] > 0)
    seconds, model = best_time(lambda: gk.PSDDensity().fit(X), 1)
    return seconds, peak_gigabytes(), model.certificate_


def by_cvxpy(phi, loss):
    A = cp.Variable((phi.shape[1],) * 2, PSD=True)
    f = cp.sum(cp.multiply(phi @ A, phi), axis=1)
    penalty = ALPHA * (cp.trace(A) + 0.005 * cp.sum_squares(A))
    return cp.Problem(cp.Minimize(loss(f, A) + penalty)).solve(cp.CLARABEL)


def against_cvxpy(n=200, m=30):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 2))
    k = np.exp(-np.sum((X[:, None] - X[:m]) ** 2, axis=2) / (2 * 0.7**2))
    root = np.linalg.cholesky(k[:m])
    phi = np.linalg.solve(root, k.T).T
    W = np.pi * 0.7**2 * np.linalg.solve(root, np.linalg.solve(root, np.sqrt(k[:m])).T)
    y = np.maximum(np.sin(2 * X[:, 0]), 0) + 0.1 * rng.normal(size=n)
    problems = {
        "least squares": (
            lambda f: (np.mean((f - y) ** 2) / 2, (f - y) / n),
            None,
            lambda f, A: cp.sum_squares(f - y) / (2 * n),
        ),
        "density": (
            lambda f: (-np.mean(np.log(f)), -1 / (n * f)),
            W,
            lambda f, A: cp.trace(A @ W) - cp.sum(cp.log(f)) / n,
        ),
    }
    for name, (loss, linear, expression) in problems.items():
        ours, found = best_time(lambda f=loss, W=linear: gk.fit_psd(phi, f, alpha=ALPHA, linear=W))
        theirs, best = best_time(lambda e=expression: by_cvxpy(phi, e))
        apart = abs(found.certificate.objective - best)
        print(f"{name}: {ours:.3f} s, {theirs / ours:.0f}× as fast; {apart:.0e} apart")


if __name__ == "__main__":
    runs = {n: in_fresh_process(fit_density, n) for n in (100_000, 1_000_000)}
    for n, (seconds, gigabytes, certificate) in runs.items():
        print(f"{n:,} × 5: {seconds:.1f} s, peak {gigabytes:.2f} GB, {certificate}")
    print(f"ten times the rows cost {runs[1_000_000][0] / runs[100_000][0]:.1f}× the time")
    against_cvxpy()
