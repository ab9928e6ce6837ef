"""Choosing a density's features, learned or the paper's, and fitting it on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from glasskern.core.certificate import Certificate
from glasskern.core.progress import Progress
from glasskern.functions.gaussian_form import GaussianForm
from glasskern.functions.gaussians import Gaussians
from glasskern.psd.landmarks import choose_landmarks, whitening
from glasskern.psd.likelihood import Basis, fit_form, root_integrals, wide_gaussians, with_floor
from glasskern.psd.mixtures import Mixture, fit_mixture
from glasskern.psd.points import Points
from glasskern.psd.search import climb, splits
from glasskern.psd.settings import Settings
from glasskern.runtime.threads import map_in_order
from glasskern.runtime.values import Floats

_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
_NEIGHBOURS = 4
_MIXTURE_ROWS = 50_000
_ALPHA = 0.3
# The mixtures' mass, against at most 1 in all: it leaves about half to the fitted form.
_BASE = 0.4
_ROUGH = {"tol": 3e-3, "max_iter": 150}


@dataclass(frozen=True)
class DensityFit:
    form: GaussianForm
    certificate: Certificate
    choices: dict[str, float | None]


def fit_learned(points: Points, settings: Settings, progress: Progress) -> DensityFit:
    """Take the components of four mixtures of neighbouring sizes as features."""
    rng, points = settings.rng, points.unrounded(settings.rng)
    alpha = _ALPHA if settings.alpha is None else settings.alpha
    sizes = [k for k in _SIZES if k * (4 + 2 * points.Z.shape[1]) <= points.weights.sum()]
    if len(sizes) < 2:
        (single,) = _mixtures(points, [1], rng)
        form = with_floor(single.gaussians, np.zeros((1, 1)), np.ones(1), 0.0, points)
        loss = -_held_out_score(form, points) / points.weights.sum()
        return DensityFit(form, Certificate(loss, 0.0, True, 1), {"alpha": alpha})
    progress("choosing features")
    window, base = _choose_sizes(points, sizes, alpha, rng)
    some = points.rows(rng.permutation(len(points.Z))[:_MIXTURE_ROWS])
    basis = _mixture_basis(points, _mixtures(some, sorted({1, *window}), rng), window, base)
    form, certificate = fit_form(points, basis, alpha, settings.tol, settings.max_iter, progress)
    return DensityFit(form, certificate, {"alpha": alpha})


def fit_kernel(points: Points, settings: Settings, progress: Progress) -> DensityFit:
    """The paper's Gaussian kernel, with its bandwidth and α chosen on held-out rows."""
    rng, (n, size) = settings.rng, points.Z.shape
    least_widths = np.zeros(size)
    if settings.bandwidth is None:
        points, least_widths = points.unrounded(rng), 0.8 * points.steps
    folds = [
        (
            points.rows(fit),
            points.rows(held),
            choose_landmarks(points.Z[fit], settings.few_landmarks, rng),
        )
        for fit, held in (splits(n, rng, 5000) if n > 1 else [])
    ]

    def penalty(bandwidth: float, ratio: float) -> float:
        volume = np.prod(np.sqrt(np.pi) * np.maximum(bandwidth, least_widths))  # That of ∫k².
        return float(ratio * volume) if settings.alpha is None else settings.alpha

    def score(bandwidth: float, ratio: float) -> float:
        progress(f"trying bandwidth {bandwidth:.2g}")
        total, widths = 0.0, np.maximum(bandwidth, least_widths)
        for fit, held, landmarks in folds:
            basis = _kernel_basis(fit, landmarks, widths)
            form = fit_form(fit, basis, penalty(bandwidth, ratio), **_ROUGH)[0]  # type: ignore[arg-type]
            total += _held_out_score(form, held)
        return total

    usual = 2 * points.weights.sum() ** (-1 / (size + 4))
    bandwidths = (
        usual * 1.5 ** np.arange(-6, 7) if settings.bandwidth is None else [settings.bandwidth]
    )
    ratios = 6.0 ** np.arange(-5, 2) if settings.alpha is None else [0]
    bandwidth, ratio = climb(score, [list(bandwidths), list(ratios)])
    landmarks, alpha = (
        choose_landmarks(points.Z, settings.n_landmarks, rng),
        penalty(bandwidth, ratio),
    )
    basis = _kernel_basis(points, landmarks, np.maximum(bandwidth, least_widths))
    form, certificate = fit_form(points, basis, alpha, settings.tol, settings.max_iter, progress)
    choices = {"alpha": alpha, "bandwidth": bandwidth, "n_landmarks": len(landmarks)}
    return DensityFit(form, certificate, dict(choices))


def _choose_sizes(
    points: Points, sizes: list[int], alpha: float, rng: np.random.RandomState
) -> tuple[list[int], float]:
    """The sizes whose averaged mixtures score best on held-out rows, and the mixtures' mass."""
    folds = [(points.rows(fit), points.rows(held)) for fit, held in splits(len(points.Z), rng)]
    fitted = [dict(zip(sizes, _mixtures(fit, sizes, rng), strict=True)) for fit, _ in folds]
    windows = [sizes[max(0, stop - _NEIGHBOURS) : stop] for stop in range(1, len(sizes) + 1)]
    scores = np.zeros(len(windows))
    for (_, held), mixtures in zip(folds, fitted, strict=True):
        logs = {size: mixture.log_density(held.Z) for size, mixture in mixtures.items()}
        averaged = [
            logsumexp([logs[k] for k in each], axis=0) - np.log(len(each)) for each in windows
        ]
        scores += np.array(averaged) @ held.weights
    best = int(np.argmax(scores))
    if not points.is_bounded:
        return windows[best], _BASE

    # Mixtures know no edges: they sag there, and spend components on them. The form does not.
    def score(option: tuple[list[int], float]) -> float:
        total = 0.0
        for (fit, held), mixtures in zip(folds, fitted, strict=True):
            chosen = [mixtures[size] for size in sorted({1, *option[0]})]
            basis = _mixture_basis(fit, chosen, *option)
            total += _held_out_score(fit_form(fit, basis, alpha, **_ROUGH)[0], held)  # type: ignore[arg-type]
        return total

    options = [(windows[k], 0.0) for k in sorted({0, best // 3, 2 * best // 3, best})]
    options.append((windows[best], _BASE))
    found = np.array(list(map_in_order(score, options)))
    # A simpler option is as good if it trails by less than chance would explain.
    return options[int(np.argmax(found >= found.max() - 2))]


def _mixtures(points: Points, sizes: Sequence[int], rng: np.random.RandomState) -> list[Mixture]:
    def fit(job: tuple[int, int]) -> Mixture:
        size, seeded = min(job[0], len(points.Z)), np.random.RandomState(job[1])
        return fit_mixture(points.Z, points.weights, size, points.least_variance, seeded)

    jobs = list(zip(sizes, rng.randint(2**31, size=len(sizes)), strict=True))
    return list(map_in_order(fit, jobs, None if len(points.Z) > 2000 else 1))


def _mixture_basis(
    points: Points, mixtures: list[Mixture], window: list[int], base: float
) -> Basis:
    """The first mixture is the overall Gaussian; those of the window's sizes come last."""
    groups = [mixture.gaussians for mixture in mixtures]
    if points.is_bounded:  # Wide features let the density stay level up to an edge.
        groups.insert(0, wide_gaussians(points.Z.shape[1]))
    gaussians = Gaussians.joined(groups)
    shares = np.concatenate([mixture.shares for mixture in mixtures[-len(window) :]])
    weights = np.pad(base / len(window) * shares, (len(gaussians) - len(shares), 0))
    integrals = root_integrals(gaussians, points.low, points.high)
    scales = 1 / np.sqrt(np.diag(integrals))
    return Basis(gaussians, np.diag(scales), integrals * np.outer(scales, scales), weights)


def _kernel_basis(points: Points, landmarks: Floats, widths: Floats) -> Basis:
    """k(x, z) = exp(−‖x − z‖²/2s²) is (πs²)^(d/4) times the root of N(x; z, s²/2)."""
    gaussians = Gaussians(landmarks, np.tile(np.diag(widths**2 / 2), (len(landmarks), 1, 1)))
    mixing = whitening(landmarks, widths) * np.prod(np.pi * widths**2) ** 0.25
    integrals = mixing.T @ root_integrals(gaussians, points.low, points.high) @ mixing
    return Basis(gaussians, mixing, integrals, np.zeros(len(landmarks)))


def _held_out_score(form: GaussianForm, held: Points) -> float:
    return float(held.weights @ form.log_values(form.gaussians.log_densities(held.Z)))
