"""Survival: the effects multiply a baseline hazard, which is a step function of time."""

from typing import Any, cast

import numpy as np

from glasskern.metrics.metrics import Concordance
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.metrics.survival import NoComparablePairError, mean_over_time
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.terms import Key
from glasskern.reporting import wording
from glasskern.reporting.page.calculator import Answer, SurvivalCurve, calculator
from glasskern.reporting.presenters.base import Baseline, Evidence, Presenter
from glasskern.reporting.presenters.terms import TermsPresenter
from glasskern.reporting.views.effect_scales import EffectScale, Reading
from glasskern.reporting.views.hazards import baseline_view, change_view
from glasskern.reporting.views.overview import View
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows
from glasskern.runtime.values import replace
from glasskern.tables.lifetimes import ENTRY, EVENT, lifetime_frame
from glasskern.validation.comparisons import Comparisons, Outcome
from glasskern.validation.lifetimes import Lifetimes, TimeScale, step_times

_CURVE_POINTS, _MOST_ANSWERS = 60, 3
_CONCORDANCE = (
    "Of two rows, the chance that the one whose event comes first has the higher predicted risk. "
    "Higher is better."
)


class HazardPresenter(TermsPresenter):
    template = "kinds/hazard.html"
    ratio = "hazard ratio"
    read_y = staticmethod(lifetime_frame)

    @property
    def title(self) -> str:
        return f"The time until {self._event}"

    @property
    def unit(self) -> str:
        return f"the log hazard at {self._when(self._head.horizon)}"

    @property
    def baseline(self) -> Baseline:
        return Baseline(
            "Kaplan-Meier", "their Kaplan-Meier curve, which is the same for each of them"
        )

    def calculator(self) -> dict[str, Any]:
        """The curve runs to the training rows' last event, through every step of the baseline."""
        head, steps = self._head, step_times(self.record)
        scale = TimeScale(0, float(steps[-1]), head.target.is_span)
        even = np.linspace(0, scale.end, _CURVE_POINTS)
        times = np.unique(np.r_[steps, even, scale.ticks]).tolist()
        answers = [
            Answer(head.heading(time), f"Survival to {self._when(time)}", is_probability=True)
            for time in scale.ticks[1 : 1 + _MOST_ANSWERS]
        ]
        record = replace(self.record, head=replace(head, times=tuple(times)))
        curve = SurvivalCurve(times, list(map(head.heading, times)), scale)
        return calculator(record, answers=answers, curve=curve)

    def facts(self, evidence: Evidence | None) -> dict[str, Any]:
        from glasskern.reporting.page import sections

        batch = evidence.batch if evidence else None
        given = Lifetimes(evidence.presenter.record, batch) if evidence and batch else None
        return super().facts(evidence) | {
            "survival": given and sections.survival(given, self._head.target.is_span),
            "has_entry": given and given.batch.y[:, ENTRY].any(),
            "has_changes": self._has_changes,
        }

    def scored(self, rows: GivenRows, reader: str = "the model") -> ScoredRows:
        return ScoredRows.of_lifetimes(self.record, rows, self._head.target, reader)

    def scores(self, rows: GivenRows) -> dict[str, float]:
        return {name: ours for name, ours, _, _ in self.score_lines(self.scored(rows))}

    def score_lines(self, rows: ScoredRows) -> list[tuple[str, float, float | None, str]]:
        """Concordance needs a comparable pair. The Brier score needs an event, and memory."""
        lines: list[tuple[str, float, float | None, str]] = []
        if not np.isnan(concordance := rows.score(self.record, _ConcordanceIfAny())):
            lines.append(("concordance", concordance, 0.5, _CONCORDANCE))
        if rows.batches.is_in_memory and (
            brier := Lifetimes(self.record, rows.batches.whole).brier
        ):
            first, last = map(self._when, brier.times[[0, -1]])
            meaning = (
                f"The squared error of the predicted survival, averaged from {first} to {last}. "
                "Lower is better."
            )
            ours, theirs = (mean_over_time(s, brier.times) for s in (brier.model, brier.baseline))
            lines.append(("integrated Brier score", ours, theirs, meaning))
        return lines

    def comparisons(self, batch: Batch, shown: Presenter[Any] | None = None) -> Comparisons:
        """Events, against the hazard that the rows ran up while they were watched."""
        expected = Lifetimes(self.record, batch).expected_events()
        events = Outcome("events per row", False, batch.y[:, EVENT], expected, batch.weights)
        return Comparisons([], self._by_terms(batch, [events], shown))

    def _scales(self) -> dict[Reading, EffectScale]:
        meaning = "Each picture shows what a value adds to the log hazard, against the average row."
        return {
            "ratio": self._as_ratio("Hazard ratio", self._outcome),
            "sum": EffectScale("Log hazard ratio", meaning=meaning),
        }

    @property
    def _outcome(self) -> str:
        return f"the hazard of {self._event}"

    @property
    def _summed(self) -> str:
        return f"the log of {self._outcome}"

    @property
    def _head(self) -> HazardHead:
        return cast(HazardHead, self.record.head)

    @property
    def _time(self) -> int:
        return len(self.record.schema.columns)

    @property
    def _event(self) -> str:
        name = wording.printable(self._head.target.event)
        return "the event" if name == "event" else f"the event “{name}”"

    @property
    def _has_changes(self) -> bool:
        return any(self._time in key and len(key) > 1 for key in self.effects.keys)

    @property
    def _ratios_of(self) -> str:
        return self._event

    def _views(self, key: Key, most_classes: int) -> list[View]:
        if key == (self._time,):
            return [baseline_view(self.effects, key)]
        if self._time in key and (view := change_view(self.effects, key)):
            return [view]
        return super()._views(key, most_classes)

    def _when(self, time: float) -> str:
        is_span = self._head.target.is_span
        elapsed = wording.elapsed(time, is_span)
        return elapsed if is_span else f"time {elapsed}"

    def _start(self) -> str:
        return "The model starts from a baseline that changes over time, and adds"

    def _meaning_of_sum(self) -> list[str]:
        return [
            "The sum is the log of the hazard: the rate of the event among rows that have not had "
            "it yet. So effects multiply, and a hazard ratio of 2 doubles that rate.",
            f"Time is counted as in the column “{self._target}”.",
        ]

    def _output_promises(self) -> list[str]:
        said = ["Survival starts at 1, never rises, and never falls below 0."]
        if not self._has_changes:
            said.append("The hazard ratio of any two rows is the same at every time.")
        return said

    def _shape_in_words(self, shape: tuple[str, ...]) -> str:
        return f"{super()._shape_in_words(shape)}, at every time"


class _ConcordanceIfAny(Concordance):
    def finish(self, sums: Any) -> float:
        try:
            return super().finish(sums)
        except NoComparablePairError:
            return np.nan
