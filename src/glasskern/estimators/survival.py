"""The time to an event, when some rows have not had it yet: a GAM for the log hazard."""

from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import pandas as pd

from glasskern.estimators.shared.additive import Additive, has_intervals
from glasskern.estimators.shared.partitionwise import partitionwise
from glasskern.families.clock import choose_clock
from glasskern.families.hazard import Hazard
from glasskern.gam.inference.baseline_hazard import in_real_time
from glasskern.gam.terms.baseline import Baseline
from glasskern.metrics import scores
from glasskern.model.features import TIME, TimeFeature
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.asked_values import AskedValues
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.lifetimes import at_time, hazard_contrast, survival
from glasskern.model.reading.margins import SUFFIXES
from glasskern.model.record import PredictionRecord
from glasskern.rows.target_kinds import LIFETIMES, TargetKind
from glasskern.rows.training import TrainingSet
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.arguments import check_flag, check_level
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats
from glasskern.tables.schema import Column
from glasskern.tables.spans import read_times


@dataclass(kw_only=True, eq=False, repr=False)
class AdditiveSurvival(Additive):
    """The log hazard as a baseline in time, plus one curve per column and interactions.

    y has two columns, the duration and then whether it ended in the event, and a third for a late
    entry; or it is scikit-survival's structured array. Durations are numbers or time spans.
    Survival starts at 1 and never rises. The baseline is the term "(time)", and an effect that
    changes over time is a pair such as `("age", "(time)")`.

    It takes the arguments of `AdditiveClassifier` but `ordinal` and those for dates. Shapes are
    those of the log hazard, and hold at every time.

    Args:
        proportional: Whether to forbid effects that change over time, as Cox's model does.

    Attributes:
        horizon_: The time by which two thirds of the training events had happened.
        interactions_: The pairs and triples in the model.
    """

    proportional: bool = False
    # With few events or uneven weights, noise passed for them in simulation.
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
        asked = read_times(times, self._head.target.is_span, "times")
        return survival(self._fitted, self._encode(X), asked, self.n_jobs)

    @partitionwise
    def explain(self, X: Any, *, at: Any = None, predictor: str = "mean") -> Any:
        """Split each row's log hazard at `horizon_`, or at the time `at`, into its terms."""
        index = X.index if isinstance(X, pd.DataFrame) else None
        record = at_time(self._fitted.part(predictor), at)
        return Effects.of(record).explanation(self._encode(X), index)

    def curve(
        self, term: Any, *, at: Any = None, level: float = 0.9, predictor: str = "mean"
    ) -> Any:
        """List the effect of one term on the log hazard, as `AdditiveClassifier.curve` does.

        In the term "(time)" and in its pairs, `at` takes times from 0 on.
        """
        found = super().curve(term, at=at, level=level, predictor=predictor)
        effects = Effects.of(self._fitted)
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
        predictor: str = "mean",
    ) -> Any:
        """The log hazard ratio of `value` to `base`, and the ratio itself, with their intervals.

        It is that of `AdditiveClassifier.contrast`. An effect that changes is averaged over the
        times of the training events, or else read at the time `at`.
        """
        check_level("level", level)
        found = hazard_contrast(self._fitted.part(predictor), term, base, value, level, at)
        effects = Effects.of(self._fitted)
        key = effects.find(term)
        for argument, given in (("base", base), ("value", value)):
            asked = AskedValues.of(argument, given, effects.columns(key), effects.order(key, term))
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
        return record.kind == "hazard" and has_intervals(record)

    def _adopt(self, record: PredictionRecord) -> Any:
        super()._adopt(record)
        horizon, is_span = self._head.horizon, self._head.target.is_span
        self.horizon_ = pd.Timedelta(seconds=horizon) if is_span else horizon
        return self

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_flag("proportional", self.proportional)

    def _target_kind(self) -> TargetKind:
        return LIFETIMES

    def _solve(self, training: TrainingSet, progress: Progress) -> PredictionRecord:
        target, place = training.lifetime_columns, len(training.schema.columns)
        assert target is not None
        clock = choose_clock(training.batches, target.duration)
        time = TimeFeature(clock.horizon, target.is_span)
        family = Hazard.on(clock)
        periods = ValueWeights(clock.axis(clock.intervals[:-1]).knots, family.shares)
        baseline = partial(Baseline, values=periods, proportional=self.proportional)
        task = self._task(training, baseline=(time.column, baseline))
        task = task._replace(batches=task.batches.map(family.with_histories))
        fit, (predictor,), fields = self._fit_terms(training, task, family, progress)
        fields["derived"] = (time,)
        return PredictionRecord(
            **fields,
            predictors=(in_real_time(predictor, place, cast(Hazard, fit.family).clock),),
            head=HazardHead(target, clock.horizon),
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags


def _refuse_negative_times(argument: str, time: Column, cells: Any) -> None:
    """There is no hazard before the start, though the first step would give a number for it."""
    negative = cells[time.encode(cells) < 0]
    if len(negative):
        raise ValueError(
            f"The times in {argument} must be at least 0, but one is {negative.iloc[0]}."
        )
