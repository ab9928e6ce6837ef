"""Least squares for a mean that is never negative but, unlike one with a log link, may be 0.

The prediction is one PSD form.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from glasskern.estimators.base import Estimator
from glasskern.estimators.fitting.wild_rows import warn_of_wild_rows
from glasskern.families.gaussian import Gaussian
from glasskern.gam.fit import Settings, fit_additive
from glasskern.gam.terms.curve import Smooth
from glasskern.metrics import scores
from glasskern.model.certificate import Certificate
from glasskern.model.computation import predictor_values
from glasskern.model.heads.base import CENTRE
from glasskern.model.heads.forms import Forms, SquareHead, WaveBasis
from glasskern.model.predictors import Predictor
from glasskern.model.record import PredictionRecord
from glasskern.psd.conditional.basis import PRIOR_ROWS, ChosenBasis, ranks_of, waves_at
from glasskern.psd.conditional.kernel_search import choose_kernel
from glasskern.psd.settings import PSDArguments
from glasskern.psd.solver.features import BasisMatrix
from glasskern.psd.solver.low_rank import solve
from glasskern.psd.solver.problem import Point, Problem, frobenius_gap
from glasskern.psd.standard_units import centre_and_scale, snapped
from glasskern.rows.training import TrainingSet
from glasskern.rows.weights import effective_rows
from glasskern.runtime.progress import Progress, silent
from glasskern.runtime.values import Floats, Ints, replace

# The Frobenius penalty over the trace penalty. Any positive share keeps the duality gap finite.
_L2_RATIO = 0.01
# With learned features, the clipped additive model is one feature, and nearly free of penalty.
_ROOT_BOOST = 100.0
# An exact fit would else have no penalty, and no finite duality gap.
_LEAST_ALPHA = 1e-7


@dataclass(kw_only=True, eq=False, repr=False)
class NonNegativeRegressor(RegressorMixin, PSDArguments, Estimator[PredictionRecord]):
    """Least squares with a prediction f(x) = φ(x)ᵀAφ(x), A ⪰ 0, that is never negative.

    It minimises ½·mean (f − y)² + α·tr A + (0.01·α/2)·‖A‖², with y in units of its root mean
    square. With learned features, y is first rid of what their additive model's penalty shrank
    away. X must hold numbers without missing values. Noise may take y itself below zero.

    Args:
        features: "learned" from an additive model, or the paper's "gaussian" kernel.
        bandwidth: Of the Gaussian kernel, in standard deviations of each column.
        n_landmarks: The rows on which that kernel is centred; None for all.
        alpha: The trace penalty, against the mean loss.
        random_state: The seed for the landmarks and the held-out rows.
        tol: The optimality gap to reach, relative to the objective.
        max_iter: The most steps.
        verbose: Whether to show a progress bar.
    """

    features: str = "learned"
    bandwidth: float | str = "auto"
    n_landmarks: int | str | None = "auto"
    alpha: float | str = "auto"
    random_state: Any = 0
    tol: float = 1e-6
    max_iter: int = 10_000
    verbose: bool = False

    def predict(self, X: Any) -> Floats:
        """The fitted mean of each row, which is at least 0 at any input."""
        prediction: Floats = self._outputs(X)["prediction"]
        return prediction

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the target's variance that is explained."""
        return scores.explained_variance(self._fitted, self._given(X, y, sample_weight), self._name)

    @classmethod
    def _accepts(cls, record: Any) -> bool:
        return bool(record.kind == "square")

    def _solve(self, training: TrainingSet, progress: Progress) -> PredictionRecord:
        X, weights, settings = training.whole.X, training.whole.weights, self._settings()
        unit = float(np.sqrt(np.average(training.whole.y**2, weights=weights))) or 1.0
        y, centre = snapped(training.whole.y / unit), None
        if self.features == "learned":
            centre, fitted, basis = _additive_basis(training, unit, settings.alpha, progress)
            y = snapped(y - _shrinkage(y, fitted / unit, weights))
        else:

            def held_out_loss(phi: Floats, alpha: float, fit: Ints, held: Ints) -> float:
                factor, _ = _least_squares(
                    BasisMatrix.of(phi[fit]), y[fit], weights[fit], alpha, tol=1e-2, max_iter=150
                )
                predicted = np.sum((phi[held] @ factor) ** 2, axis=1)
                return float(weights[held] @ (predicted - y[held]) ** 2)

            basis = choose_kernel(X, y, weights, settings, held_out_loss, progress)
        factor, certificate = _least_squares(
            basis.rows, y, weights, basis.alpha, self.tol, self.max_iter, progress
        )
        return PredictionRecord(
            **training.record_fields(),
            certificate=certificate,
            choices=basis.choices,
            takes_missing=False,
            predictors=() if centre is None else (centre,),
            head=SquareHead(Forms(basis.function, (basis.mixing @ factor * np.sqrt(unit),))),
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


def _additive_basis(
    training: TrainingSet, unit: float, alpha: float | None, progress: Progress
) -> tuple[Predictor, Floats, ChosenBasis]:
    """An additive model, its values at the rows, and the features that are made of it."""
    rows = training.whole
    main_effects = [Smooth(j, values=values) for j, values in training.values.items()]
    fit = fit_additive(training.batches, main_effects, Gaussian(), Settings(), progress)
    warn_of_wild_rows(fit, training)
    centre = replace(fit.predictors[0].without_profiles(), name=CENTRE)
    fitted = predictor_values(centre, rows.X)
    basis = WaveBasis((CENTRE,), (ranks_of(fitted, rows.weights),), unit)
    # The other features only bend the centre, so they may move f about as far as that varies.
    variation = centre_and_scale(fitted[:, None], rows.weights)[1].item() / unit
    mixing = np.diag(np.r_[_ROOT_BOOST, np.full(basis.size - 1, np.clip(variation, 1e-6, 1))])
    n_rows = effective_rows(rows.weights, rows.copies)
    alpha = alpha or max(PRIOR_ROWS * fit.dispersion / unit**2 / n_rows, _LEAST_ALPHA)
    matrix = BasisMatrix(len(rows), basis.size, lambda at: waves_at(basis, [fitted], at) @ mixing)
    return centre, fitted, ChosenBasis(basis, mixing, matrix, alpha, {})


def _shrinkage(y: Floats, fitted: Floats, weights: Floats) -> Floats:
    """The least-squares line of the residuals on the fitted values, through their mean.

    Only the additive model's penalty gives it a slope. Left in y, it would lead the form to
    stretch that model until the noise which the penalty kept out was back.
    """
    centred = fitted - centre_and_scale(fitted[:, None], weights)[0]
    squares = weights @ centred**2
    return centred * (weights @ (centred * (y - fitted)) / squares if squares else 0.0)


def _least_squares(
    phi: BasisMatrix,
    y: Floats,
    weights: Floats,
    alpha: float,
    tol: float,
    max_iter: int,
    progress: Progress = silent,
) -> tuple[Floats, Certificate]:
    """The factor of the best form. The start is the ridge regression of √y."""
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
