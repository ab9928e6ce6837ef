"""Several quantiles, which never cross."""

from typing import cast

import numpy as np

from glasskern.metrics.constants import constant_quantiles
from glasskern.metrics.metrics import Coverage, PinballLoss
from glasskern.metrics.predictions import Predictions
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.heads.quantiles import LevelsHead
from glasskern.model.record import PredictionRecord
from glasskern.reporting.page.calculator import Answer
from glasskern.reporting.presenters.base import Score
from glasskern.reporting.presenters.spread import SpreadPresenter
from glasskern.reporting.wording import level_name, number
from glasskern.runtime.values import Floats
from glasskern.validation.comparisons import Outcome


class QuantilePresenter(SpreadPresenter):
    _middle_name = "median"
    _never_cross = "The quantiles never cross, at any input."

    @property
    def answers(self) -> list[Answer]:
        return [
            Answer("prediction", f"Median {self._target}")
            if level == 0.5
            else Answer(f"q{level}", f"{level_name(level)} quantile")
            for level in self._levels
        ]

    @property
    def _head(self) -> LevelsHead:
        return cast(LevelsHead, self.record.head)

    @property
    def _levels(self) -> list[float]:
        return self._head.fitted_levels

    @staticmethod
    def _quantiles(predicted: Predictions) -> dict[float, Floats]:
        return predicted.quantiles

    @property
    def _training_coverage(self) -> dict[float, float]:
        if self._head.shifts:  # It was measured before the levels moved.
            return {}
        return dict(zip(self._levels, self._head.coverage.tolist(), strict=True))

    def _scored_by(self, rows: ScoredRows) -> list[Score]:
        meaning = "The quantiles' error, averaged over the levels. Lower is better."
        return [
            Score("pinball loss", PinballLoss(self._head.levels), meaning),
            *self._band_scores(),
        ]

    def _constant(self, rows: ScoredRows) -> PredictionRecord:
        return constant_quantiles(self.record, rows)

    def _middle_outcome(self, predicted: Predictions) -> Outcome:
        below, weights = (
            Coverage(self._quantiles, 0.5).row_values(predicted),
            predicted.batch.weights,
        )
        return Outcome("share up to the median", True, below, np.full(len(below), 0.5), weights)

    def lead(self) -> list[str]:
        if not self._band_mass:
            return [
                "For each row the model gives the median: about half of the outcomes should fall "
                "below it."
            ]
        lowest, *_, highest = map(level_name, self._levels)
        return [
            f"For each row the model gives {len(self._levels)} quantiles: values that the outcome "
            "should stay below a stated share of the time.",
            f"About {self._band_name} of outcomes should fall between the {lowest} and the "
            f"{highest} quantile.",
            self._never_cross,
        ]

    def _form_promises(self) -> list[str]:
        ends = {"below": self._head.bounds.low, "above": self._head.bounds.high}
        return [
            "A higher quantile is never below a lower one.",
            *(
                f"No quantile is {side} {number(end, 10)}."
                for side, end in ends.items()
                if end is not None
            ),
        ]


class ShapedQuantilePresenter(QuantilePresenter):
    _adjustment = " to its levels and shapes"
    _never_cross = (
        "The quantiles never cross, at any input, and each keeps the shapes that were asked for."
    )

    def _form_promises(self) -> list[str]:
        shapes = "Every quantile keeps the shapes that are listed under Settings."
        if any(column.ordered for column in self.record.schema.columns):
            shapes += " Levels that training pooled or never saw stand apart."
        return [*super()._form_promises(), shapes]
