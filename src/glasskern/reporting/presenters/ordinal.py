"""Ordered classes: one sum of terms, which multiplies the odds of a higher class at every cut."""

from typing import Any, cast

import numpy as np

from glasskern.metrics.constants import constant_shares
from glasskern.metrics.metrics import RankedProbabilityScore
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.heads.classes import OrdinalHead, class_head
from glasskern.model.record import PredictionRecord
from glasskern.reporting import wording
from glasskern.reporting.presenters.base import Baseline, Evidence, Presenter, Score
from glasskern.reporting.presenters.many_classes import ManyClassesPresenter
from glasskern.reporting.presenters.terms import ACCURACY, LOG_LOSS, TermsPresenter
from glasskern.reporting.views.effect_scales import EffectScale, Reading
from glasskern.reporting.views.terms import MOST_CLASSES
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats
from glasskern.validation.comparisons import Comparisons, Outcome

_RANKED = Score(
    "ranked probability score",
    RankedProbabilityScore(),
    "The squared error of the probability of being above each class, so that a near miss costs "
    "less than a far one. Lower is better.",
)


class OrdinalPresenter(ManyClassesPresenter):
    template = "kinds/ordinal.html"
    ratio = "odds ratio"

    @property
    def unit(self) -> str:
        return f"the score: less a threshold, the log-odds of a higher {self._target}"

    @property
    def baseline(self) -> Baseline:
        return Baseline("Shares", "the classes' shares among them")

    def comparisons(self, batch: Batch, shown: Presenter[Any] | None = None) -> Comparisons:
        """Calibration is shown at each threshold, or at evenly spread ones of very many."""
        probabilities, cuts = self._probabilities(batch), self._head.seen[:-1]
        places = np.unique(np.linspace(0, len(cuts) - 1, MOST_CLASSES).round().astype(int))
        calibration = []
        for k in (cuts[place] for place in places):
            name, above = f"share above {self._class_name(k)}", probabilities[k + 1 :].sum(axis=0)
            calibration.append(Outcome(name, True, batch.y > k, above, batch.weights).calibration())
        return Comparisons(calibration, self._by_terms(batch, self.outcomes(batch), shown))

    def facts(self, evidence: Evidence | None) -> dict[str, Any]:
        head, names = self._head, list(map(self._class_name, range(len(self.record.classes))))
        named = [names[k] for k in head.seen]
        return super().facts(evidence) | {
            "thresholds": list(zip(named, named[1:], head.thresholds.tolist(), strict=False)),
            "unseen": [name for k, name in enumerate(names) if k not in head.seen],
        }

    @property
    def _head(self) -> OrdinalHead:
        return cast(OrdinalHead, self.record.head)

    @property
    def _ratios_of(self) -> str:
        return f"a higher {self._target}"

    def _scales(self) -> dict[Reading, EffectScale]:
        """The probability is that of passing the threshold nearest to the average row."""
        head = self._head
        k = int(np.abs(head.thresholds - self.effects.predictors[0].intercept).argmin())
        below = self._class_name(head.seen[k])
        name = f"Probability above {wording.one_line(below, 20)}"
        passing = EffectScale(name, "logit", -float(head.thresholds[k]), is_share=True)
        outcome = f"the probability that {self._target} is above {below}"
        return {
            "ratio": self._as_ratio("Odds ratio", f"the odds of a higher {self._target}"),
            "outcome": self._as_outcome(passing, outcome),
            "sum": self._added("Log-odds"),
        }

    @property
    def _outcome(self) -> str:
        return f"the probability that {self._target} is above any given class"

    @property
    def _summed(self) -> str:
        return f"the log-odds of a higher {self._target}"

    def _scored_by(self, rows: ScoredRows) -> list[Score]:
        return [LOG_LOSS, ACCURACY, _RANKED]

    def _constant(self, rows: ScoredRows) -> PredictionRecord:
        """The classes' shares, which need no order."""
        return constant_shares(self.record, rows, class_head(self.record.classes))

    def _probabilities(self, batch: Batch) -> Floats:
        """Classes × rows."""
        found = self.record.outputs(batch.X)
        return np.array([found[answer.output] for answer in self.answers])

    def outcomes(self, batch: Batch) -> list[Outcome]:
        ranks = np.arange(1, len(self.record.classes) + 1)
        name = f"mean rank of the class, from 1 to {ranks[-1]}"
        expected = ranks @ self._probabilities(batch)
        return [Outcome(name, False, batch.y + 1, expected, batch.weights)]

    def _start(self) -> str:
        return TermsPresenter._start(self)

    def _meaning_of_sum(self) -> list[str]:
        return [
            "The sum is a score that all the classes share. Less a threshold, it is the log-odds "
            "of a class above that threshold, so each 0.69 more doubles those odds."
        ]

    def _output_promises(self) -> list[str]:
        return [
            *super()._output_promises(),
            "A higher score never lowers the probability of being above any class.",
        ]
