"""Fitting a density: choose Gaussians on held-out rows, then the best PSD form in them.

The Gaussians are either learned, as the components of mixtures, or a kernel's bumps at landmarks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from glasskern.functions.gaussian.form import GaussianForm
from glasskern.functions.gaussian.gaussians import Gaussians
from glasskern.model.certificate import Certificate
from glasskern.psd.density.likelihood import (
    DensityBasis,
    fit_form,
    root_integrals,
    wide_gaussians,
    with_floor,
)
from glasskern.psd.density.mixtures import Mixture, StandardPoints, fit_mixture
from glasskern.psd.landmarks import landmark_count, landmark_rows, whitening
from glasskern.psd.search import climb, splits
from glasskern.psd.settings import PSDSettings
from glasskern.runtime.progress import Progress
from glasskern.runtime.threads import map_in_order
from glasskern.runtime.values import Floats

# The numbers of components that a mixture may have.
_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
# Tried while the largest size is the best, on tables small enough for a form in so many features.
_FURTHER_SIZES = (96, 128)
# So many mixtures of neighbouring sizes are averaged, which makes one window.
_NEIGHBOURS = 4
# The mixtures are fitted on at most so many rows. The convex step sees them all.
_MIXTURE_ROWS = 50_000
# The search for a kernel makes many fits, so it takes only a sample.
_SEARCHED_ROWS = 5000
# The trace penalty of a form that is added to the mixtures, and of one that stands alone.
_ALPHA, _ALPHA_ALONE = 0.3, 0.003
# The mixtures' mass, against at most 1 in all: it leaves about half to the fitted form.
_BASE = 0.4

DensityFit = tuple[GaussianForm, Certificate, dict[str, float | None]]
"""The last entry holds the automatic choices."""


class _Option(NamedTuple):
    """The sizes of the mixtures that give the features, their fixed mass, and the penalty."""

    sizes: list[int]
    base: float
    alpha: float


class _Fold(NamedTuple):
    """Rows to fit on, rows to score on, and the mixture of each size that the first have given."""

    fit: StandardPoints
    held: StandardPoints
    mixtures: dict[int, Mixture]


def fit_learned(points: StandardPoints, settings: PSDSettings, progress: Progress) -> DensityFit:
    """Take the components of four mixtures of neighbouring sizes as features."""
    rng, points = settings.rng, points.unrounded(settings.rng)
    if len(_affordable(_SIZES, points)) < 2:
        single = _mixtures(points, [1], rng)[1].gaussians
        form = with_floor(single, np.zeros((1, 1)), np.ones(1), 0.0, points)
        loss = -_score(form, points) / points.weights.sum()
        return form, Certificate(loss, 0.0, True, 1), {"alpha": settings.alpha or _ALPHA}
    progress("choosing features")
    option = _choose_option(points, settings.alpha, rng)
    some = points.rows(rng.permutation(len(points.Z))[:_MIXTURE_ROWS])
    basis = _mixture_basis(points, _mixtures(some, sorted({1, *option.sizes}), rng), option)
    fitted = fit_form(points, basis, option.alpha, settings.tol, settings.max_iter, progress)
    return *fitted, {"alpha": option.alpha}


def fit_on_landmarks(
    points: StandardPoints, settings: PSDSettings, progress: Progress
) -> DensityFit:
    """The paper's Gaussian kernel, with its bandwidth and α chosen on held-out rows."""
    rng, (n, size) = settings.rng, points.Z.shape
    n_landmarks = landmark_count(settings.n_landmarks, n)  # Refuses before the search.
    least_widths = np.zeros(size)
    if settings.bandwidth is None:
        points, least_widths = points.unrounded(rng), 0.8 * points.steps
    folds = []
    for fit, held in splits(n, rng, _SEARCHED_ROWS):
        some = fit[landmark_rows(points.Z[fit], settings.few_landmarks, rng)]
        folds.append((points.rows(fit), points.rows(held), points.Z[some]))

    def penalty(bandwidth: float, ratio: float) -> float:
        volume = np.prod(np.sqrt(np.pi) * np.maximum(bandwidth, least_widths))  # That of ∫k².
        return float(ratio * volume) if settings.alpha is None else settings.alpha

    def score(bandwidth: float, ratio: float) -> float:
        progress(f"trying bandwidth {bandwidth:.2g}")
        total, widths = 0.0, np.maximum(bandwidth, least_widths)
        for fit, held, landmarks in folds:
            basis = _kernel_basis(fit, landmarks, widths)
            total += _rough_score(fit, held, basis, penalty(bandwidth, ratio))
        return total

    usual = 2 * points.weights.sum() ** (-1 / (size + 4))
    bandwidths = [settings.bandwidth] if settings.bandwidth else [*usual * 1.5 ** np.arange(-6, 7)]
    ratios = [0.0] if settings.alpha else [*6.0 ** np.arange(-5, 2)]
    bandwidth, ratio = climb(score, [bandwidths, ratios])
    landmarks = points.Z[landmark_rows(points.Z, n_landmarks, rng)]
    alpha = penalty(bandwidth, ratio)
    basis = _kernel_basis(points, landmarks, np.maximum(bandwidth, least_widths))
    fitted = fit_form(points, basis, alpha, settings.tol, settings.max_iter, progress)
    return *fitted, {"alpha": alpha, "bandwidth": bandwidth, "n_landmarks": len(landmarks)}


def _choose_option(
    points: StandardPoints, alpha: float | None, rng: np.random.RandomState
) -> _Option:
    """Take the sizes whose averaged mixtures score best on held-out rows."""
    folds = [_Fold(points.rows(a), points.rows(b), {}) for a, b in splits(len(points.Z), rng)]
    further = _affordable(_FURTHER_SIZES, points) if len(points.Z) <= _MIXTURE_ROWS else []
    rounds = [_affordable(_SIZES, points), *([size] for size in further)]
    for more in rounds:
        for fold in folds:
            fold.mixtures.update(_mixtures(fold.fit, more, rng))
        sizes = list(folds[0].mixtures)
        windows = [sizes[: k + 1][-_NEIGHBOURS:] for k in range(len(sizes))]
        best = int(np.argmax(sum(_window_scores(fold, windows) for fold in folds)))
        if best < len(sizes) - 1:
            break
    usual = _Option(windows[best], _BASE, alpha or _ALPHA)
    if not points.is_bounded:
        return usual

    def score(option: _Option) -> float:
        return sum(
            _rough_score(fit, held, _mixture_basis(fit, mixtures, option), option.alpha)
            for fit, held, mixtures in folds
        )

    # Mixtures sag at an edge, and spend components on it. A lightly penalised form does not.
    places = sorted({0, best // 3, 2 * best // 3, best})
    options = [*(_Option(windows[k], 0.0, alpha or _ALPHA_ALONE) for k in places), usual]
    found = np.array(list(map_in_order(score, options)))
    # A simpler option is as good if it trails by less than chance would explain.
    return options[int(np.argmax(found >= found.max() - 2))]


def _affordable(sizes: Sequence[int], points: StandardPoints) -> list[int]:
    """The sizes that leave each component a few rows for every column."""
    return [k for k in sizes if k * (4 + 2 * points.Z.shape[1]) <= points.weights.sum()]


def _window_scores(fold: _Fold, windows: list[list[int]]) -> Floats:
    """The held-out log-likelihood of the average of each window's mixtures."""
    logs = {size: mixture.log_density(fold.held.Z) for size, mixture in fold.mixtures.items()}
    averaged = [logsumexp([logs[k] for k in each], axis=0) - np.log(len(each)) for each in windows]
    return np.array(averaged) @ fold.held.weights


def _mixtures(
    points: StandardPoints, sizes: list[int], rng: np.random.RandomState
) -> dict[int, Mixture]:
    jobs = list(zip(sizes, rng.randint(2**31, size=len(sizes)), strict=True))
    threads = None if len(points.Z) > 2000 else 1  # On few rows, they only wait for each other.
    fitted = map_in_order(lambda job: fit_mixture(points, *job), jobs, threads)
    return dict(zip(sizes, fitted, strict=True))


def _mixture_basis(
    points: StandardPoints, mixtures: dict[int, Mixture], option: _Option
) -> DensityBasis:
    """The overall Gaussian is always a feature. The mixtures of the option's sizes come last."""
    groups = [mixtures[size].gaussians for size in sorted({1, *option.sizes})]
    if points.is_bounded:
        groups.insert(0, _edge_gaussians(points))
    gaussians = Gaussians.joined(groups)
    shares = np.concatenate([mixtures[size].shares for size in option.sizes])
    weights = np.pad(option.base / len(option.sizes) * shares, (len(gaussians) - len(shares), 0))
    integrals = root_integrals(gaussians, points.low, points.high)
    scales = 1 / np.sqrt(np.diag(integrals))
    return DensityBasis(gaussians, np.diag(scales), integrals * np.outer(scales, scales), weights)


def _edge_gaussians(points: StandardPoints) -> Gaussians:
    """Wide Gaussians, and one on each near bound, let the density stay level or rise to an edge."""
    unit = np.eye(points.Z.shape[1])
    near = [
        unit[j] * end[j]
        for end in (points.low, points.high)
        for j in np.flatnonzero(np.abs(end) < 4)
    ]
    on_edges = Gaussians(np.reshape(near, (-1, len(unit))), np.tile(2 * unit, (len(near), 1, 1)))
    return Gaussians.joined([wide_gaussians(len(unit)), on_edges])


def _kernel_basis(points: StandardPoints, landmarks: Floats, widths: Floats) -> DensityBasis:
    """k(x, z) = exp(−‖x − z‖²/2s²) is (πs²)^(d/4) times the root of N(x; z, s²/2)."""
    gaussians = Gaussians(landmarks, np.tile(np.diag(widths**2 / 2), (len(landmarks), 1, 1)))
    mixing = whitening(landmarks, widths) * np.prod(np.pi * widths**2) ** 0.25
    integrals = mixing.T @ root_integrals(gaussians, points.low, points.high) @ mixing
    return DensityBasis(gaussians, mixing, integrals, np.zeros(len(landmarks)))


def _rough_score(
    fit: StandardPoints, held: StandardPoints, basis: DensityBasis, alpha: float
) -> float:
    return _score(fit_form(fit, basis, alpha, tol=5e-4, max_iter=200)[0], held)


def _score(form: GaussianForm, points: StandardPoints) -> float:
    return float(points.weights @ form.log_values(form.gaussians.log_densities(points.Z)))
