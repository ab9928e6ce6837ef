"""More than two classes: each has its own sum of the same terms, and its own line in a picture."""

from glasskern.metrics.scored_rows import ScoredRows
from glasskern.reporting.page.calculator import Answer
from glasskern.reporting.presenters.base import Score
from glasskern.reporting.presenters.terms import ACCURACY, LOG_LOSS, ClassesPresenter
from glasskern.reporting.views.effect_scales import EffectScale, Reading
from glasskern.reporting.views.terms import MOST_CLASSES
from glasskern.rows.batches import Batch
from glasskern.validation.comparisons import Outcome


class ManyClassesPresenter(ClassesPresenter):
    @property
    def title(self) -> str:
        return f"The probability of each class of {self._target}"

    @property
    def unit(self) -> str:
        return f"the score of each class of {self._target}"

    @property
    def answers(self) -> list[Answer]:
        return [
            Answer(f"probability_{c}", f"Probability of {self._class_name(k)}", is_probability=True)
            for k, c in enumerate(self.record.classes)
        ]

    def _scored_by(self, rows: ScoredRows) -> list[Score]:
        return [LOG_LOSS, ACCURACY]

    def outcomes(self, batch: Batch) -> list[Outcome]:
        found = self.record.outputs(batch.X)
        return [self._class_outcome(batch, k, found[a.output]) for k, a in enumerate(self.answers)]

    def _scales(self) -> dict[Reading, EffectScale]:
        """Probabilities can be drawn only where every class has a line."""
        compared = (
            "Each class has a factor, and only their ratios count: where one class's factor is "
            "twice another's, its odds against that class are doubled. So a class loses ground "
            "when the others gain, even if its own band holds 1."
        )
        scales: dict[Reading, EffectScale] = {
            "ratio": EffectScale("Factor", "log", meaning=compared),
            "sum": self._added("Score"),
        }
        if len(self.record.classes) > MOST_CLASSES:
            return scales
        meaning = (
            "Each picture shows the probability of each class, for a row whose other terms are all "
            "at their average. Probabilities have no bands, and pairs stay as factors."
        )
        return {"outcome": EffectScale("Probability", is_share=True, meaning=meaning), **scales}

    def _start(self) -> str:
        count = len(self.record.classes)
        return f"Each of the {count} classes has a score: its own starting value, plus"

    def _meaning_of_sum(self) -> list[str]:
        return [
            "Each 0.69 by which one score exceeds another doubles the odds of that class against "
            "the other."
        ]
