"""Two classes: the effects add up to the log-odds of the second."""

from glasskern.metrics.metrics import AreaUnderRoc
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.reporting import wording
from glasskern.reporting.page.calculator import Answer
from glasskern.reporting.presenters.base import Score
from glasskern.reporting.presenters.terms import ACCURACY, LOG_LOSS, ClassesPresenter
from glasskern.reporting.views.effect_scales import EffectScale, Reading
from glasskern.rows.batches import Batch
from glasskern.validation.comparisons import Outcome

_AUC = Score(
    "AUC",
    AreaUnderRoc(),
    "The chance that a row of the class is ranked above one that is not. Higher is better.",
)


class TwoClassesPresenter(ClassesPresenter):
    takes_rival = True

    @property
    def title(self) -> str:
        return f"The probability that {self._target} is {self._class_name(1)}"

    @property
    def unit(self) -> str:
        return f"the log-odds that {self._target} is {self._class_name(1)}"

    @property
    def answers(self) -> list[Answer]:
        return [Answer("prediction", f"Probability of {self._class_name(1)}", is_probability=True)]

    def all_scores(self, rows: ScoredRows) -> list[Score]:
        return [LOG_LOSS, _AUC, ACCURACY] if rows.target_varies() else [LOG_LOSS, ACCURACY]

    def _scored_by(self, rows: ScoredRows) -> list[Score]:
        return self.all_scores(rows) if rows.batches.is_in_memory else [LOG_LOSS, ACCURACY]

    def outcomes(self, batch: Batch) -> list[Outcome]:
        return [self._class_outcome(batch, 1, self.record.outputs(batch.X)["prediction"])]

    def _scales(self) -> dict[Reading, EffectScale]:
        name = f"Probability of {wording.one_line(self._class_name(1), 20)}"
        odds = f"the odds that {self._target} is {self._class_name(1)}"
        return {
            "ratio": self._as_ratio("Odds ratio", odds),
            "outcome": self._as_outcome(EffectScale(name, "logit", is_share=True), self._outcome),
            "sum": self._added("Log-odds"),
        }

    @property
    def _outcome(self) -> str:
        return f"the probability that {self._target} is {self._class_name(1)}"

    def _meaning_of_sum(self) -> list[str]:
        return [
            f"The sum is {self.unit} rather than {self._class_name(0)}.",
            "A sum of zero is an even chance, and each 0.69 more doubles the odds.",
        ]
