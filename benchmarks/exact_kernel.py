"""Exact EKLR against a dense Newton solve, and its memory on a million rows.

python benchmarks/exact_kernel.py
"""

import numpy as np
from measuring import best_time, in_fresh_process, large_table, peak_gigabytes
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

import glasskern as gk


def dense_newton(K, y, alpha):
    """Newton's method with one Cholesky factor of the n × n system per step."""
    a = np.zeros(len(y))
    while True:
        p = expit(K @ a)
        root, excess = np.sqrt(p * (1 - p)), y - p - alpha * a
        system = root[:, None] * K * root
        system[np.diag_indices(len(y))] += alpha
        v = cho_solve(
            cho_factor(system.T, overwrite_a=True, check_finite=False), root * (K @ excess)
        )
        step = (excess - root * v) / alpha
        a += step
        if np.abs(K @ step).max() < 1e-5:
            return K @ a


def fit_a_million():
    X, y = large_table(1_000_000)
    seconds, model = best_time(lambda: gk.KernelLogisticClassifier().fit(X, y), 1)
    return seconds, peak_gigabytes(), model.certificate_


if __name__ == "__main__":
    seconds, gigabytes, certificate = in_fresh_process(fit_a_million)
    print(f"1,000,000 × 20: {seconds:.1f} s, peak {gigabytes:.2f} GB, {certificate}")

    X, y = large_table(5000, 15)
    X = 2 * (X - X.min(axis=0)) / np.ptp(X, axis=0) - 1
    alpha = gk.KernelLogisticClassifier().fit(X, y).alpha_
    ours, model = best_time(lambda: gk.KernelLogisticClassifier(alpha=alpha).fit(X, y))
    building, K = best_time(lambda: gk.expected_kernel(X, X), 1)
    solving, f = best_time(lambda: dense_newton(K, y, alpha), 2)
    print(
        f"5,000 × 15: {ours:.3f} s; dense {solving:.2f} s ({solving / ours:.0f}×), "
        f"{(building + solving) / ours:.0f}× with building the matrix; "
        f"largest difference {np.abs(model.decision_function(X) - f).max():.1e}"
    )
