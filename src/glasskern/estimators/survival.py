"""The time to an event, when some rows have not had it yet: a GAM for the log hazard."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from glasskern.estimators.arguments.columns import read_main_effects
from glasskern.estimators.arguments.named_terms import asked_interactions
from glasskern.estimators.fitting.hazards import (
    chosen_strata,
    fit_hazard,
    named_strata,
    possible_strata,
)
from glasskern.estimators.fitting.task import Task
from glasskern.estimators.shared.additive import Additive, has_intervals
from glasskern.estimators.shared.partitionwise import partitionwise
from glasskern.families.clock import choose_clock
from glasskern.families.hazard import Hazard
from glasskern.families.risk_sets import for_cause
from glasskern.functions.axes import Axis
from glasskern.gam.terms.baseline import Baseline
from glasskern.metrics import scores
from glasskern.model.certificate import combined
from glasskern.model.features import TIME, TimeFeature
from glasskern.model.heads.hazard import CompetingHead, HazardHead
from glasskern.model.operations import label_array
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.lifetimes import (
    at_time,
    cause_place,
    encoded_times,
    hazard_contrast,
    risks,
    survival,
)
from glasskern.model.reading.margins import SUFFIXES
from glasskern.model.reading.risk_errors import risk_bounds
from glasskern.model.record import PredictionRecord
from glasskern.rows.batches import Batch
from glasskern.rows.target_kinds import Lifetimes, TargetKind
from glasskern.rows.training import TrainingSet
from glasskern.runtime import values
from glasskern.runtime.arguments import check_flag, check_level
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats
from glasskern.tables.causes import place_among
from glasskern.tables.schema import Column, role_position


@dataclass(kw_only=True, eq=False, repr=False)
class AdditiveSurvival(Additive):
    """A GAM of the log hazard: a baseline in time, plus one curve per column and interactions.

    y has two columns, the duration and then whether it ended in the event, and a third for a late
    entry; or it is scikit-survival's structured array. Durations are numbers or time spans.
    Survival starts at 1 and never rises. The baseline is the term "(time)", and an effect that
    changes over time is a pair such as `("age", "(time)")`.

    It takes the arguments of `AdditiveClassifier` but `ordinal` and those for dates. Shapes are
    those of the log hazard, and hold at every time.

    Args:
        proportional: Whether to forbid effects that change over time, as Cox's model does.
        competing: Whether the event column holds causes, with 0 for censored. Each cause then gets
            a hazard of its own, which `predictor=` names. `predict`, `score` and `predict_survival`
            speak of any cause.
        strata: A column whose levels each get a baseline of their own. Without it, one column gets
            those if the data demand them, unless `proportional` or `interactions` is given.

    Attributes:
        horizon_: The time by which two thirds of the training events had happened.
        causes_: With `competing`, the causes.
        interactions_: The pairs and triples in the model.
    """

    proportional: bool = False
    competing: bool = False
    strata: Any = None
    # With few events or uneven weights, noise passed for weak pairs in simulation.
    _seeks_weak_pairs = False

    @partitionwise
    def predict(self, X: Any) -> Floats:
        """Each row's risk: its cumulative hazard at `horizon_`."""
        prediction: Floats = self._outputs(X)["prediction"]
        return prediction

    @partitionwise
    def predict_survival(self, X: Any, times: Any) -> Floats:
        """The probability of no event up to each time, as rows × times.

        It is 1 up to the training rows' first entry. Beyond their last event, the last hazard
        carries on.
        """
        asked = encoded_times(self._fitted, times)
        return survival(self._fitted, self._encode(X), asked, self.n_jobs)

    @partitionwise
    def predict_incidence(self, X: Any, times: Any, cause: Any) -> Floats:
        """The cumulative incidence of this cause by each time, as rows × times.

        That is the probability that it comes first, and by then. The causes' incidences and the
        survival add up to 1.
        """
        asked = encoded_times(self._fitted, times)
        place = place_among(self._fitted.causes, cause)
        return risks(self._fitted, self._encode(X), asked, place, self.n_jobs)

    @partitionwise
    def confidence_interval(
        self, X: Any, times: Any, level: float = 0.9, *, cause: Any = None
    ) -> Floats:
        """The confidence interval of the survival, or of a cause's incidence: rows × times × 2."""
        check_level("level", level)
        asked = encoded_times(self._fitted, times)
        place = cause_place(self._fitted, cause)
        return risk_bounds(self._fitted, self._encode(X), asked, place, level, self.n_jobs)

    @partitionwise
    def explain(self, X: Any, *, by: str = "term", at: Any = None, predictor: Any = "mean") -> Any:
        """Split each row's log hazard at `horizon_`, or at the time `at`, into its terms.

        `by="column"` splits it among the columns of X, with the baseline in "(intercept)".
        """
        index = X.index if isinstance(X, pd.DataFrame) else None
        record = at_time(self._fitted.part(predictor), at)
        return Effects.of(record).explanation(self._encode(X), index, by)

    def curve(
        self, term: Any, *, at: Any = None, level: float = 0.9, predictor: Any = "mean"
    ) -> Any:
        """List the effect of one term on the log hazard, as `AdditiveClassifier.curve` does.

        In the term "(time)" and in its pairs, `at` takes times from 0 on.
        """
        found = super().curve(term, at=at, level=level, predictor=predictor)
        effects = Effects.of(self._fitted.part(predictor))
        for column, suffix in zip(effects.columns(effects.find(term)), SUFFIXES, strict=False):
            if at is not None and column.name == TIME:
                _refuse_negative_times("at", column, found[f"value{suffix}"])
        return found

    def contrast(
        self,
        term: Any,
        base: Any,
        value: Any,
        *,
        level: float = 0.95,
        at: Any = None,
        predictor: Any = "mean",
    ) -> Any:
        """The log hazard ratio of `value` to `base`, and the ratio itself, with their intervals.

        It is that of `AdditiveClassifier.contrast`. An effect that changes is averaged over the
        times of the training events, or else read at the time `at`.
        """
        check_level("level", level)
        found = hazard_contrast(self._fitted.part(predictor), term, base, value, level, at)
        effects = Effects.of(self._fitted.part(predictor))
        for argument, given in (("base", base), ("value", value)):
            asked = effects.asked(argument, given, term)
            for column, cells in zip(asked.columns, asked.given, strict=True):
                if column.name == TIME:
                    _refuse_negative_times(argument, column, cells)
        return found

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's concordance: the share of comparable pairs whose riskier row fails first."""
        rows = self._given(X, y, sample_weight)
        return scores.concordance(self._fitted, rows, self._name, self.n_jobs)

    @property
    def _head(self) -> HazardHead:
        return cast(HazardHead, self._fitted.head)

    @classmethod
    def _accepts(cls, record: Any) -> bool:
        return record.kind in ("hazard", "competing") and has_intervals(record)

    def _adopt(self, record: PredictionRecord) -> Any:
        super()._adopt(record)
        horizon, is_span = self._head.horizon, self._head.target.is_span
        self.horizon_ = pd.Timedelta(seconds=horizon) if is_span else horizon
        if record.causes:
            self.causes_ = label_array(record.causes)
        return self

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_flag("proportional", self.proportional)
        check_flag("competing", self.competing)
        self._refuse_max_terms_beside("competing", self.competing)
        if np.ndim(self.strata):
            raise ValueError(
                "strata takes the name of one column of X. For several, join them in a new column."
            )

    def _target_kind(self) -> TargetKind:
        return Lifetimes(self.competing)

    def _solve(self, training: TrainingSet, progress: Progress) -> PredictionRecord:
        target, fields = training.lifetime_columns, training.record_fields()
        assert target is not None
        clock, axes = choose_clock(training.batches, target.duration), self._strata_axes(training)
        time = TimeFeature(clock.horizon, target.is_span)
        head = (CompetingHead if self.competing else HazardHead)(target, clock.horizon)

        def task_with(baseline: Callable[..., Baseline]) -> Task:
            own = partial(baseline, proportional=self.proportional)
            return self._task(training, baseline=(time.column, own))

        fits, is_given = [], bool(self._revision) or self.strata is not None
        for place, name in enumerate(head.predictors):
            lifetimes = partial(_of_cause, place if self.competing else None)
            batches, own = training.batches.map(lifetimes), clock
            if self.competing:
                own = choose_clock(batches, target.duration, clock.times)
            family = Hazard.on(own, chosen_strata(batches, own, axes, is_given))
            fit = fit_hazard(family, task_with, lifetimes, progress, name == head.predictors[-1])
            fits.append(fit._replace(predictor=values.replace(fit.predictor, name=name)))
        predictors, certificates, counts = zip(*fits, strict=True)
        return PredictionRecord(
            **fields,
            certificate=combined(certificates),
            predictors=predictors,
            head=values.replace(head, counts=counts),
            derived=(time,),
        )

    def _strata_axes(self, training: TrainingSet) -> dict[int, Axis]:
        """Of the columns that may get their own baselines."""
        if self._revision:
            pair = self._revision.record.strata
            return {pair.features[0]: pair.axes[0]} if pair else {}
        offset = role_position(training.schema, self.offset, "offset")
        roles = [] if offset is None else [offset]
        effects = read_main_effects(training.schema, self.shapes, roles)
        if self.strata is not None:
            return named_strata(training.schema, self.strata, effects)
        is_free = asked_interactions(self.interactions) == "auto" and not self.proportional
        return possible_strata(training, effects) if is_free else {}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags


def _of_cause(place: int | None, batch: Batch) -> Batch:
    return batch if place is None else replace(batch, y=for_cause(batch.y, place))


def _refuse_negative_times(argument: str, time: Column, cells: Any) -> None:
    """There is no hazard before the start, though the first step would give a number for it."""
    negative = cells[time.encode(cells) < 0]
    if len(negative):
        raise ValueError(
            f"The times in {argument} must be at least 0, but one is {negative.iloc[0]}."
        )
