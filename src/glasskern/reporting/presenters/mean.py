"""A regression: its effects add up to the mean or, with a log link, multiply."""

from typing import Any, cast

from glasskern.families import family_of
from glasskern.metrics.constants import constant_rate
from glasskern.metrics.metrics import Deviance, ShareExplained
from glasskern.metrics.predictions import Predictions
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.heads import MeanHead
from glasskern.model.record import PredictionRecord
from glasskern.reporting import wording
from glasskern.reporting.presenters.base import RMSE, Baseline, Score, squared_error_scores
from glasskern.reporting.presenters.terms import TermsPresenter
from glasskern.reporting.views.effect_scales import EffectScale, Reading
from glasskern.rows.batches import Batch
from glasskern.validation.comparisons import Outcome

_DEVIANCE = Score(
    "deviance", Deviance(), "The family's mean deviance: its own measure of error. Lower is better."
)


class MeanPresenter(TermsPresenter):
    has_outcomes = takes_rival = True

    @property
    def unit(self) -> str:
        return f"the log of expected {self._rate}" if self._multiplies else self._rate

    @property
    def baseline(self) -> Baseline:
        offset, exposure = self._roles.get("offset"), self._roles.get("exposure")
        if exposure is not None:
            also = "" if offset is None else f", with its {offset} as an offset"
            return Baseline(in_words=f"their overall rate, times each row's {exposure}{also}")
        if offset is not None:
            return Baseline(in_words=f"the best constant, with each row's {offset} as an offset")
        return Baseline()

    def family_lines(self, is_chosen: bool) -> list[str]:
        head = cast(MeanHead, self.record.head)
        named = f"Family: {head.family}{', chosen' * is_chosen}"
        if family_of(self.record).is_quadratic:
            return [f"{named}, so effects are in the target's units"] if is_chosen else []
        return [
            f"{named}, so effects are on the {head.link} scale",
            f"Dispersion: {self.record.choices['dispersion']:.4g}",
        ]

    def _scored_by(self, rows: ScoredRows) -> list[Score]:
        constant = self._constant(rows)
        if family_of(self.record).is_quadratic and not self._roles:
            return squared_error_scores(constant, rows)
        # For equal outcomes, the constant's deviance is zero only to rounding.
        if not (rows.target_varies() and rows.score(constant, Deviance()) > 0):
            return [_DEVIANCE, RMSE]
        meaning = "The share of the deviance that is explained. Higher is better."
        return [_DEVIANCE, Score("D²", ShareExplained(Deviance(), constant), meaning), RMSE]

    def _constant(self, rows: ScoredRows) -> PredictionRecord:
        return constant_rate(self.record, rows)

    def outcomes(self, batch: Batch) -> list[Outcome]:
        predicted = Predictions(self.record, batch)
        means, exposure = predicted.outputs["prediction"], predicted.role("exposure")
        if exposure is None:
            return [Outcome(f"mean {self._target}", False, batch.y, means, batch.weights)]
        return [Outcome(self._rate, False, batch.y, means, batch.weights, exposure)]

    def _scales(self) -> dict[Reading, EffectScale]:
        link: Any = cast(MeanHead, self.record.head).link
        name = wording.one_line(self._rate, 28)
        outcome = self._as_outcome(EffectScale(f"Expected {name}", link), self._outcome)
        if not self._multiplies:
            return {"sum": self._added(f"Change in {name}"), "outcome": outcome}
        ratio = self._as_ratio("Ratio", self._outcome)
        return {"ratio": ratio, "outcome": outcome, "sum": self._added("Log of the ratio")}

    @property
    def _outcome(self) -> str:
        return f"the expected {self._rate}"

    @property
    def _summed(self) -> str:
        return self.unit if self._multiplies else self._outcome

    def _meaning_of_sum(self) -> list[str]:
        said = [f"The sum is its prediction of {self.unit}."]
        if self._multiplies:
            said = [
                f"The sum is {self.unit}, so effects multiply: 0.1 more adds about 10%, and 0.69 "
                "more doubles it.",
            ]
        if not (family := family_of(self.record)).is_quadratic:
            said.append(f"The family is {family.title}.")
        if "exposure" in self._roles:
            said.append(f"A row's prediction is that rate times its {self._roles['exposure']}.")
        return said

    def _output_promises(self) -> list[str]:
        said = ["The prediction is never negative."] if self._multiplies else []
        if "exposure" in self._roles:
            said.append(f"Twice the {self._roles['exposure']} gives twice the prediction.")
        return said

    @property
    def _multiplies(self) -> bool:
        return cast(MeanHead, self.record.head).link == "log"

    @property
    def _rate(self) -> str:
        exposure = self._roles.get("exposure")
        return self._target if exposure is None else f"{self._target} per unit of {exposure}"
