"""NonNegativeRegressor."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from glasskern.additive import fit as additive
from glasskern.additive.terms.columns import Input
from glasskern.core.losses import Gaussian
from glasskern.estimators.base import Estimator
from glasskern.functions.kernel_form import MeanFeatures, SquaredForm
from glasskern.model.certificate import Certificate
from glasskern.model.record import Histogram, NonNegativeRecord
from glasskern.psd.conditional.kernel_search import choose_kernel
from glasskern.psd.conditional.ranks import ranks_of
from glasskern.psd.density.points import snapped
from glasskern.psd.settings import PSDArguments
from glasskern.psd.solver.features import Basis, Features
from glasskern.psd.solver.gaps import frobenius_gap
from glasskern.psd.solver.low_rank import solve
from glasskern.psd.solver.problem import Point, Problem
from glasskern.rows.batches import LocalTable, RawPart
from glasskern.rows.training import Training, evidence_scale
from glasskern.runtime.progress import Progress, silent
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.alignment import warn_if_reordered
from glasskern.tables.scales import warn_if_squeezed
from glasskern.tables.targets import numeric_target, row_weights, target_series

_L2_RATIO = 0.01
# With learned features, the clipped additive model is one feature, and nearly free of penalty.
_ROOT_BOOST = 100.0


class NonNegativeRegressor(RegressorMixin, PSDArguments, Estimator[NonNegativeRecord]):
    """Least squares with a prediction f(x) = φ(x)ᵀAφ(x), A ⪰ 0, that is never negative.

    It minimises ½·mean (f − y)² + α·tr A + (0.01·α/2)·‖A‖², with y in units of its root mean
    square. X must hold numbers without gaps. Noise may take y itself below zero.

    Args:
        features: "learned" from an additive model, or the paper's "gaussian" kernel.
        bandwidth: Of the Gaussian kernel, in standard deviations of each column.
        n_landmarks: The rows on which that kernel is centred; None for all.
        alpha: The trace penalty, against the mean loss.
        random_state: The seed for the landmarks and the held-out rows.
        tol: The gap to reach, relative to the objective.
        max_iter: The most steps.
        verbose: Whether to show a progress bar.
    """

    def __init__(
        self,
        *,
        features: str = "learned",
        bandwidth: float | str = "auto",
        n_landmarks: int | str | None = "auto",
        alpha: float | str = "auto",
        random_state: Any = 0,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        verbose: bool = False,
    ) -> None:
        self.features = features
        self.bandwidth = bandwidth
        self.n_landmarks = n_landmarks
        self.alpha = alpha
        self.random_state = random_state
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def predict(self, X: Any) -> Floats:
        """The fitted mean of each row, which is at least 0 at any input."""
        return self._fitted.function(self._encode(X, self._fitted.schema))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the target's variance that is explained."""
        found = self.predict(X)
        truth = numeric_target(target_series(y, len(found), self._name))
        weights = row_weights(sample_weight, len(found))
        warn_if_reordered(X, y, sample_weight)
        return float(r2_score(truth, found, sample_weight=weights))

    def _solve(self, training: Training, progress: Progress) -> NonNegativeRecord:
        X, weights, settings = training.X, training.weights, self._settings()
        unit = float(np.sqrt(np.average(training.y**2, weights=weights))) or 1.0
        y = snapped(training.y / unit)
        if self.features == "learned":
            basis = _learned_basis(training, unit, settings.alpha, progress)
        else:
            warn_if_squeezed([np.unique(x) for x in X.T], training.schema.names)

            def held_out_loss(phi: Floats, alpha: float, fit: Ints, held: Ints) -> float:
                factor, _ = _least_squares(
                    Features.of(phi[fit]), y[fit], weights[fit], alpha, 1e-2, 150
                )
                return float(
                    weights[held] @ (np.sum((phi[held] @ factor) ** 2, axis=1) - y[held]) ** 2
                )

            basis = choose_kernel(X, weights, settings, held_out_loss, progress)
        factor, certificate = _least_squares(
            basis.rows, y, weights, basis.alpha, self.tol, self.max_iter, progress
        )
        return NonNegativeRecord(
            **training.record_fields(),
            certificate=certificate,
            choices=basis.choices,
            function=SquaredForm(basis.function, basis.mixing @ factor * np.sqrt(unit)),
            histograms=tuple(Histogram.of(x, weights) for x in X.T),
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


def _learned_basis(
    training: Training, unit: float, alpha: float | None, progress: Progress
) -> Basis:
    X, weights = training.X, training.weights
    inputs = [Input(j) for j in range(X.shape[1])]
    table = LocalTable.of(RawPart(X, training.y, weights))
    fit = additive.fit_additive(table, inputs, [Gaussian()], additive.Settings(), progress)
    mean = fit.scores[0].function
    features = MeanFeatures(mean, ranks_of(mean(X), weights), unit)
    mixing = np.diag(np.r_[_ROOT_BOOST, np.ones(features.size - 1)])
    noise, n_rows = fit.dispersion / unit**2, weights.sum() * evidence_scale(weights)
    phi = Features(len(X), features.size, lambda rows: features(X[rows]) @ mixing)
    return Basis(features, mixing, phi, alpha or max(20 * noise / n_rows, 1e-7), {})


def _least_squares(
    phi: Features,
    y: Floats,
    weights: Floats,
    alpha: float,
    tol: float,
    max_iter: int,
    progress: Progress = silent,
) -> tuple[Floats, Certificate]:
    shares = weights / weights.sum()

    def loss(f: Floats) -> tuple[float, Floats]:
        residual = f[:, 0] - y
        return float(shares @ residual**2 / 2), (shares * residual)[:, None]

    problem = Problem(phi, loss, alpha * np.eye(phi.size)[None], _L2_RATIO * alpha)
    roots = phi.transposed_times((shares * np.sqrt(np.maximum(y, 0)))[:, None])
    start = np.linalg.solve(phi.gram(shares) + (alpha + 1e-4) * np.eye(phi.size), roots)
    point, certificate = solve(
        Point(problem, np.asarray(start, float).ravel()),
        frobenius_gap,
        tol,
        max_iter,
        progress,
        least_scale=1e-4,
    )
    return point.factors[0], certificate
