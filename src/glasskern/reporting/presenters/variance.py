"""A Gaussian whose mean and standard deviation both depend on the row."""

from typing import cast

import numpy as np
from scipy.special import ndtri

from glasskern.metrics.constants import constant_gaussian
from glasskern.metrics.metrics import GaussianLogLikelihood
from glasskern.metrics.predictions import Predictions
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.heads.variance import VarianceHead
from glasskern.model.record import PredictionRecord
from glasskern.reporting.page.calculator import Answer
from glasskern.reporting.presenters.base import Score
from glasskern.reporting.presenters.spread import SpreadPresenter
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats
from glasskern.validation.comparisons import Outcome

# A Gaussian has every level, so the usual five stand in.
_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


class VariancePresenter(SpreadPresenter):
    has_outcomes = True

    def outcomes(self, batch: Batch) -> list[Outcome]:
        return [self._middle_outcome(Predictions(self.record, batch))]

    @property
    def _middle_name(self) -> str:  # type: ignore[override]
        """A calibration's median need not be the mean."""
        return "median" if self._calibration_rows else "mean"

    @property
    def answers(self) -> list[Answer]:
        low, high = self._band_in_deviations
        return [
            *super().answers,
            Answer("std", "Standard deviation"),
            Answer("prediction", f"{self._band_name} range, from", deviations=low),
            Answer("prediction", "to", deviations=high),
        ]

    @property
    def _band_in_deviations(self) -> tuple[float, float]:
        head = cast(VarianceHead, self.record.head)
        low, high = (head.quantile(np.zeros(1), np.ones(1), _LEVELS[k])[0] for k in (0, -1))
        return float(low), float(high)

    @property
    def _levels(self) -> list[float]:
        return list(_LEVELS)

    @staticmethod
    def _quantiles(predicted: Predictions) -> dict[float, Floats]:
        mean, std = predicted.outputs["prediction"], predicted.outputs["std"]
        head = cast(VarianceHead, cast(PredictionRecord, predicted.record).head)
        return {at: head.quantile(mean, std, at) for at in _LEVELS}

    def _scored_by(self, rows: ScoredRows) -> list[Score]:
        meaning = "How well the model expected each outcome. Higher is better."
        return [Score("log-likelihood", GaussianLogLikelihood(), meaning), *self._band_scores()]

    def _constant(self, rows: ScoredRows) -> PredictionRecord:
        return constant_gaussian(self.record, rows)

    def baseline_scores(self, rows: ScoredRows, scores: list[Score]) -> dict[str, float]:
        """Equal outcomes have no best Gaussian."""
        return super().baseline_scores(rows, scores) if rows.target_varies() else {}

    def _middle_outcome(self, predicted: Predictions) -> Outcome:
        batch, means = predicted.batch, predicted.outputs["prediction"]
        return Outcome(f"mean {self._target}", False, batch.y, means, batch.weights)

    def lead(self) -> list[str]:
        gives = (
            "For each row the model gives a mean and a standard deviation, which is always "
            "positive and finite."
        )
        if self._calibration_rows:
            low, high = self._band_in_deviations
            return [
                gives,
                f"By its calibration, about {self._band_name} of outcomes should fall between "
                f"{low:+.2f} and {high:+.2f} standard deviations from the mean.",
            ]
        return [
            gives,
            f"If outcomes follow a bell curve, about {self._band_name} should fall within "
            f"{ndtri(_LEVELS[-1]):.2f} standard deviations of the mean.",
        ]

    def _form_promises(self) -> list[str]:
        return ["The standard deviation is always positive and finite."]
