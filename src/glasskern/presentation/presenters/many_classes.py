"""More than two classes: each has its own sum of the same terms, and its own line in a picture."""

from glasskern.evaluation.scored_rows import ScoredRows
from glasskern.presentation.calculator import Answer
from glasskern.presentation.comparisons import Outcome
from glasskern.presentation.presenters.base import Score
from glasskern.presentation.presenters.terms import ACCURACY, LOG_LOSS, ClassesPresenter
from glasskern.rows.batches import Batch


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

    def _start(self) -> str:
        count = len(self.record.classes)
        return f"Each of the {count} classes has a score: its own starting value, plus"

    def _meaning_of_sum(self) -> list[str]:
        return [
            "Each 0.69 by which one score exceeds another doubles the odds of that class against "
            "the other."
        ]
