"""A Gaussian regression whose variance depends on the row, as its mean does.

Its precision is a small constant plus a PSD form, so the variance is positive and finite
everywhere.
"""

from typing import Any, Self, cast

import numpy as np
from scipy.special import ndtr

from glasskern.estimators.fitting.wild_rows import without_wild_rows
from glasskern.estimators.shared.calibration import calibrated, encoded_rows, refuse_too_few
from glasskern.estimators.shared.spread import SpreadBase, warn_if_too_few
from glasskern.metrics import scores
from glasskern.model.heads.centiles import centiles_among
from glasskern.model.heads.variance import Residuals, VarianceHead
from glasskern.model.record import PredictionRecord
from glasskern.psd.conditional.losses import Variance
from glasskern.rows.training import TrainingSet
from glasskern.runtime.arguments import check_flag, check_level
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, replace

# Rows that the model predicts exactly must still leave the standard deviation positive.
_LEAST_SCALE = 1e-6

# The ends of the interval that `predict_interval` gives by default.
_USUAL_LEVELS = (0.05, 0.95)


class HeteroscedasticRegressor(SpreadBase):
    """A Gaussian whose mean and variance both depend on X. The variance is finite and positive.

    The precision is a PSD model and mean × precision a linear one, in which the likelihood is
    jointly convex.

    Args:
        features: "learned" from additive models, which take text, dates and missing values; or the
            paper's "gaussian" kernel, which takes numbers.
        bandwidth: Of the Gaussian kernel, in standard deviations of each column.
        n_landmarks: The rows on which that kernel is centred; None for all.
        alpha: The penalty, against the mean loss.
        interactions: For the learned mean: "auto", a number of pairs, or a list of pairs and
            triples of columns.
        categorical: Columns of numbers to read as categories.
        special: Codes with effects of their own, as `{"income": [-999]}`.
        groups: A column of X whose rows are not independent, such as a patient's visits. Each
            group gets a shrunk effect, and a new one an interval that is wider by their spread.
        time: The column of dates that orders the rows, as in `AdditiveRegressor`. Past the last
            date, intervals widen as its state grows less certain.
        series: The column, or the list, that tells series apart, as in `AdditiveRegressor`.
        cycles: Terms that wrap around, as in `AdditiveRegressor`.
        holidays: With `time`, a country's code or named dates, as in `AdditiveRegressor`.
        random_state: The seed for the Gaussian kernel's landmarks and held-out rows.
        tol: The optimality gap to reach, relative to the objective or to 1, whichever is larger.
        max_iter: The most steps.
        verbose: Whether to show a progress bar.
    """

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Each row's mean; with `return_std`, also the standard deviation of its outcome."""
        check_flag("return_std", return_std)
        mean, deviation = self._outputs(X).values()
        return (mean, deviation) if return_std else mean

    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """Bounds on each row's outcome, as rows × 2: a Gaussian's, or conformal if calibrated."""
        check_level("level", level)
        head, ends = self._head, ((1 - level) / 2, (1 + level) / 2)
        if head.calibration:
            refuse_too_few(len(head.calibration.scores), ends[0], f"An interval of level {level}")
        mean, deviation = self.predict(X, return_std=True)
        return np.column_stack([head.quantile(mean, deviation, end) for end in ends])

    def cdf(self, X: Any, y: Any) -> Floats:
        """Each row's P(Y ≤ y): a Gaussian's, or after `calibrate` by the residuals of its rows."""
        z, _ = self._standardised(X, y)
        calibration = self._head.calibration
        return centiles_among(z, calibration.scores) if calibration else np.asarray(ndtr(z))

    def calibrate(self, X: Any, y: Any) -> Self:
        """A new model whose intervals are conformal, by rows that this one was not fitted on.

        Its means are the same, and its standard deviations are scaled to suit those rows. It takes
        the place of any earlier calibration.
        """
        matrix, outcomes = encoded_rows(self, X, y)
        refuse_too_few(len(outcomes), _USUAL_LEVELS[0], "The default interval, of level 0.9,")
        mean, deviation = self._fitted.compute(self._head.uncalibrated, matrix).values()
        z = np.sort((outcomes - mean) / deviation)
        scale = max(float(np.hypot.reduce(z) / np.sqrt(len(z))), _LEAST_SCALE)
        head = replace(self._head, calibration=Residuals(scale, z / scale))
        return calibrated(self, head, len(z))

    def log_likelihood(self, X: Any, y: Any) -> Floats:
        """The log density of each row's y, in the units of y."""
        z, deviation = self._standardised(X, y)
        return -(z**2 + np.log(2 * np.pi)) / 2 - np.log(deviation)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean log-likelihood of the rows."""
        rows = self._given(X, y, sample_weight)
        return scores.gaussian_log_likelihood(self._fitted, rows, self._name)

    @property
    def _head(self) -> VarianceHead:
        return cast(VarianceHead, self._fitted.head)

    def _standardised(self, X: Any, y: Any) -> tuple[Floats, Floats]:
        """(y − mean)/std, and std."""
        matrix, outcomes = encoded_rows(self, X, y)
        mean, deviation = self._fitted.outputs(matrix).values()
        return (outcomes - mean) / deviation, deviation

    def _loss(
        self, z: Floats, weights: Floats, spread: Floats, n_rows: float, is_skewed: bool = False
    ) -> Variance:
        return Variance(z, weights / weights.sum())

    def _solve(self, training: TrainingSet, progress: Progress) -> PredictionRecord:
        warn_if_too_few(training, _USUAL_LEVELS)
        task = self._task(training)
        fit = self._fit_forms(training, task, progress)
        if fit.learned and not fit.learned.series:  # States have outliers of their own.
            tamed = without_wild_rows(fit.learned.plain_centre, training)
            if tamed is not training:
                fit = self._fit_forms(tamed, task.with_target(tamed.whole.y), progress)
        return PredictionRecord(**fit.fields, head=VarianceHead(fit.forms, fit.location))

    @classmethod
    def _accepts(cls, record: Any) -> bool:
        return bool(record.kind == "variance")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # A log-likelihood is not on the scale of R².
        return tags
