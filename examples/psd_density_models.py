"""The PSD paper's three density models, for psd_density_1d.py and psd_density_10d.py to import.

Each is f(x)·ν(x), with ν a Gaussian base measure and f built on k = exp(−‖x − z‖²/2s²). A fit
takes rows, a bandwidth s and a penalty, and returns the log density as a function of rows.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

import glasskern as gk


def log_kernel(X, Z, bandwidth):
    return -cdist(X, Z, "sqeuclidean") / (2 * bandwidth**2)


def log_normal(X, variance):
    return -0.5 * np.sum(X**2 / variance + np.log(2 * np.pi * variance), axis=-1)


def whitener(Z, bandwidth):
    """R such that φ = Rᵀk is orthonormal in the kernel's space, less its null directions."""
    values, vectors = np.linalg.eigh(np.exp(log_kernel(Z, Z, bandwidth)))
    kept = values > 1e-8 * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])


@dataclass
class Models:
    """The models over ν = N(0, base_variance·I). The first rows serve as landmarks."""

    base_variance: float
    n_landmarks: int
    # The exponential model has no closed-form integral: ∫g ≈ Σ exp(log_weights)·g(nodes).
    nodes: np.ndarray
    log_weights: np.ndarray

    def by_name(self):
        return {
            "PSD model": self.psd,
            "exponential": self.exponential,
            "non-negative coefficients": self.nonnegative,
        }

    def log_base(self, X):
        return log_normal(X, self.base_variance)

    def log_mass(self, centres, variance):
        """log ∫ exp(−‖x − centre‖²/(2·variance)) dν."""
        volume = centres.shape[-1] / 2 * np.log(2 * np.pi * variance)
        return volume + log_normal(centres, variance + self.base_variance)

    def psd(self, X, bandwidth, penalty):
        """f = φᵀAφ, with A ⪰ 0 and ∫f dν = tr(AW) = 1."""
        Z = X[: self.n_landmarks]
        R = whitener(Z, bandwidth)
        # A product of two kernels is a narrower one at their midpoint.
        midpoints = (Z[:, None] + Z) / 2
        overlaps = log_kernel(Z, Z, bandwidth) / 2 + self.log_mass(midpoints, bandwidth**2 / 2)
        W = R.T @ np.exp(overlaps) @ R
        # At tr W = 1 a penalty has about the same strength at any bandwidth and dimension.
        R, W = R / np.sqrt(W.trace()), W / W.trace()

        def phi(X):
            return np.exp(log_kernel(X, Z, bandwidth)) @ R

        def loss(f):
            return -np.mean(np.log(f)), -1 / (len(f) * f)

        fit = gk.fit_psd(phi(X), loss, alpha=penalty, unit_integral=W, tol=1e-4)
        return lambda X: np.log(np.maximum(fit.predict(phi(X)), 1e-300)) + self.log_base(X)

    def exponential(self, X, bandwidth, penalty):
        """f = exp(wᵀφ) / ∫exp(wᵀφ) dν."""
        Z = X[: self.n_landmarks]
        R = whitener(Z, bandwidth)

        def phi(X):
            return np.exp(log_kernel(X, Z, bandwidth)) @ R

        at_nodes, observed = phi(self.nodes), phi(X).mean(axis=0)
        offset = self.log_weights + self.log_base(self.nodes)
        # A log density needs far larger coefficients than a density does. The factor puts the
        # best penalty inside the grid that the three models share.
        ridge = 1e-3 * penalty

        def objective(w):
            logs = at_nodes @ w + offset
            value = logsumexp(logs) - observed @ w + ridge * w @ w / 2
            return value, softmax(logs) @ at_nodes - observed + ridge * w

        def hessian(w):
            p = softmax(at_nodes @ w + offset)
            centred = (at_nodes - p @ at_nodes) * np.sqrt(p)[:, None]
            return centred.T @ centred + ridge * np.eye(len(w))

        start, options = np.zeros(R.shape[1]), {"gtol": 1e-6, "initial_trust_radius": 30}
        w = minimize(
            objective, start, jac=True, hess=hessian, method="trust-exact", options=options
        ).x
        log_total = logsumexp(at_nodes @ w + offset)
        return lambda X: phi(X) @ w - log_total + self.log_base(X)

    def nonnegative(self, X, bandwidth, penalty):
        """f = Σ aᵢkᵢ / ∫kᵢ dν, with a ≥ 0 and Σa = 1. It is cheap, so every row is a centre."""
        log_masses = self.log_mass(X, bandwidth**2)
        parts = softmax(log_kernel(X, X, bandwidth) - log_masses, axis=1)
        # In units of the even weight 1/n, so that a strong penalty gives a plain KDE.
        ridge = penalty * len(X)

        def objective(a):
            # Charging Σa and rescaling gives the solutions under Σa = 1, at other penalties.
            f = parts @ a + 1e-12
            value = a.sum() - np.mean(np.log(f)) + ridge * a @ a / 2
            return value, 1 - (1 / f) @ parts / len(f) + ridge * a

        start, bounds = np.full(len(X), 1 / len(X)), [(1e-12, None)] * len(X)
        a = minimize(objective, start, jac=True, bounds=bounds, tol=1e-7).x
        logs = np.log(a / a.sum()) - log_masses
        return lambda T: logsumexp(log_kernel(T, X, bandwidth) + logs, axis=1) + self.log_base(T)


def validated(fit, X, splits, bandwidths, penalties):
    """The bandwidth and penalty with the best log-likelihood on held-out rows."""

    def held_out(setting):
        return sum(fit(X[train], *setting)(X[held]).sum() for train, held in splits)

    return max(product(bandwidths, penalties), key=held_out)
