"""A Gaussian whose mean and standard deviation both depend on the row."""

from scipy.special import ndtri

from glasskern.evaluation.constants import constant_gaussian
from glasskern.evaluation.metrics import GaussianLogLikelihood
from glasskern.evaluation.predictions import Predictions
from glasskern.evaluation.scored_rows import ScoredRows
from glasskern.model.record import PredictionRecord
from glasskern.presentation.calculator import Answer
from glasskern.presentation.comparisons import Outcome
from glasskern.presentation.presenters.base import Score
from glasskern.presentation.presenters.spread import SpreadPresenter
from glasskern.runtime.values import Floats

# A Gaussian has every level, so the usual five stand in.
_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


class VariancePresenter(SpreadPresenter):
    _middle_name = "mean"

    @property
    def answers(self) -> list[Answer]:
        return [*super().answers, Answer("std", "Standard deviation")]

    @property
    def _levels(self) -> list[float]:
        return list(_LEVELS)

    @staticmethod
    def _quantiles(predicted: Predictions) -> dict[float, Floats]:
        mean, std = predicted.outputs["prediction"], predicted.outputs["std"]
        return {level: mean + std * ndtri(level) for level in _LEVELS}

    def _scored_by(self, rows: ScoredRows) -> list[Score]:
        meaning = "How well the model expected each outcome. Higher is better."
        return [Score("log-likelihood", GaussianLogLikelihood(), meaning), *self._band_scores()]

    def _constant(self, rows: ScoredRows) -> PredictionRecord:
        return constant_gaussian(self.record, rows)

    def _rival_scores(self, rows: ScoredRows, scores: list[Score]) -> dict[str, float]:
        """Equal outcomes have no best Gaussian."""
        return super()._rival_scores(rows, scores) if rows.target_varies() else {}

    def _middle_outcome(self, predicted: Predictions) -> Outcome:
        batch, means = predicted.batch, predicted.outputs["prediction"]
        return Outcome(f"mean {self._target}", False, batch.y, means, batch.weights)

    def _lead(self) -> list[str]:
        return [
            "For each row the model gives a mean and a standard deviation, which is always "
            "positive and finite.",
            f"If outcomes follow a bell curve, about {self._band_name} should fall within "
            f"{ndtri(_LEVELS[-1]):.2f} standard deviations of the mean.",
        ]

    def _form_promises(self) -> list[str]:
        return ["The standard deviation is always positive and finite."]
