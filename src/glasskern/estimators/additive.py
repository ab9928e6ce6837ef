"""The default model: a GAM of one curve per column and interactions, smoothed by REML.

The classifier and the regressor share one fit, and differ in their family and their head.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np
from sklearn.base import RegressorMixin

from glasskern.estimators.arguments.calendar import Calendar
from glasskern.estimators.arguments.dates import read_date_arguments
from glasskern.estimators.arguments.states import clock_of, pools_series
from glasskern.estimators.fitting.cautions import warn_about
from glasskern.estimators.fitting.class_order import warn_if_out_of_order
from glasskern.estimators.fitting.family_choice import ADDING, family_name
from glasskern.estimators.fitting.ordinal import Cuts, fit_ordered
from glasskern.estimators.fitting.series import fit_regression_in_time
from glasskern.estimators.fitting.task import Task
from glasskern.estimators.fitting.wild_rows import warn_of_wild_readings, warn_of_wild_rows
from glasskern.estimators.shared.additive import Additive, has_intervals
from glasskern.estimators.shared.forecasts import Forecasts, beside_dates
from glasskern.estimators.shared.outcomes import OutcomeDistribution
from glasskern.estimators.shared.partitionwise import partitionwise
from glasskern.estimators.shared.sum_of_terms import SumOfTermsClassifier
from glasskern.families import REGRESSION_FAMILIES, family_named
from glasskern.families.base import Family
from glasskern.families.binomial import Binomial, Shares
from glasskern.families.multinomial import Multinomial
from glasskern.gam.regression.fit import Regression, fit_regression
from glasskern.gam.regression.sample import Tallies, TrainingRows
from glasskern.gam.regression.stages import Problem
from glasskern.gam.series.clock import Clock
from glasskern.gam.series.fit import fit_series
from glasskern.gam.terms.base import MainEffect
from glasskern.gam.terms.baseline import Baseline
from glasskern.metrics import scores
from glasskern.model.heads.classes import OrdinalHead, SequentialHead, class_head
from glasskern.model.heads.mean import MeanHead
from glasskern.model.new_levels import across_hurdle
from glasskern.model.predictors import Predictor
from glasskern.model.reading.confidence import confidence_bounds
from glasskern.model.reading.future import future_rows
from glasskern.model.record import PredictionRecord
from glasskern.rows.batches import Batch
from glasskern.rows.target_kinds import KnownClasses, Numbers, OrderedClasses, TargetKind
from glasskern.rows.training import TrainingSet
from glasskern.runtime.arguments import (
    check_choice,
    check_count,
    check_flag,
    check_level,
    check_positive,
)
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, replace
from glasskern.tables.pooling import RowMeaning
from glasskern.tables.schema import role_position

# Each class costs a sum of terms, and a target with more is most likely a number.
_MOST_CLASSES = 100


@dataclass(kw_only=True, eq=False, repr=False)
class _OfOneOutcome(Additive):
    """What the classifier and the regressor have, and a survival model has not."""

    time: Any = None
    series: Any = None
    cycles: Any = None
    holidays: Any = None

    @partitionwise
    def confidence_interval(self, X: Any, level: float = 0.9) -> Floats:
        """The confidence interval of each row's fitted mean, not of its outcome, as rows × 2.

        For two classes, it is that of the probability of `classes_[1]`. With more, the result is
        rows × `classes_` × 2.
        """
        check_level("level", level)
        bounds = confidence_bounds(self._fitted, self._encode(X), level, self.n_jobs)
        if hasattr(self, "order_"):
            bounds = bounds[:, np.argsort(self.order_)]
        return bounds[:, 1] if len(self._fitted.classes) == 2 else bounds

    def _check_arguments(self) -> None:
        super()._check_arguments()
        self._refuse_max_terms_beside("time", self.time is not None)

    def _calendar(self, training: TrainingSet, main_effects: list[MainEffect]) -> Calendar:
        revised = self._revision.record if self._revision else None
        has_states = self._has_states(training)
        return read_date_arguments(
            self, training, main_effects, self.max_knots, has_states=has_states, revised=revised
        )

    def _has_states(self, training: TrainingSet) -> bool:
        """Whether its series get a state. If not, their trend is a slow curve."""
        raise NotImplementedError

    def _clock(self, training: TrainingSet, task: Task) -> Clock | None:
        """None if no states are to be fitted."""
        if self._revision and not self._revision.refits_states:
            return None
        return clock_of(task.calendar, training.schema, self._pools_series(task))

    def _pools_series(self, task: Task) -> bool:
        if self._revision:
            record = self._revision.record
            return all(len(key) == 1 for key in record.state_keys & {*record.predictors[0].keys})
        return pools_series(
            task.calendar, self.series, task.settings.interactions, task.main_effects
        )


@dataclass(kw_only=True, eq=False, repr=False)
class AdditiveClassifier(SumOfTermsClassifier, _OfOneOutcome):
    """A generalised additive model (GAM) of classes: one curve per column, plus interactions.

    Their sum is the log-odds, or for more than two classes the input of a softmax. The smoothness
    is chosen by REML. X may hold numbers, text, booleans, dates and missing values. Nothing is
    random.

    Args:
        ordinal: True, or the labels from the lowest to the highest, for classes with an order.
            One sum of terms is then the log-odds of a higher class at every cut between two, and
            takes shapes. True needs numbers or an ordered category. List the labels for
            scikit-learn's tools, some of which recode them.
        proportional: With `ordinal`, whether to forbid effects that differ between the cuts. Such
            an effect is a pair, as `("age", "(cut)")`. A model with one reads the cuts outward from
            a middle one, and its `explain` sums to the log-odds of a class above that.
        interactions: "auto", a number of pairs, or a list of pairs and triples of columns. Each is
            a tensor product interaction.
        max_order: 2 keeps "auto" to pairs. Beside a number or a list, it is not used.
        max_terms: At most so many terms, chosen by what they add together. An interaction needs
            its columns' own terms, which count too. New rows may lack a column that none reads.
        categorical: Columns of numbers to read as categories.
        special: Codes with effects of their own, as `{"income": [-999]}`.
        shapes: Maps a column to "increasing", "decreasing", "linear", "convex" or "concave", or
            to a tuple of two. The log-odds of `classes_[1]`, or with `ordinal` of a higher class,
            then have that shape at every input.
        offset: A column of X that is added to the log-odds, and gets no term.
        groups: A column of X, or a list, whose rows are not independent, such as a patient's
            visits. Each group gets a random effect, as in a mixed model, and may pair with a number
            to get a random slope. A new group gets their mean outcome.
        time: The column of dates that orders the rows. Its curve becomes a level that moves, with
            the seasons that its span and step allow, such as `"when (week)"`, and disturbances that
            pass. With more than two classes, it is a slow trend with fixed cycles.
        series: A column of X, or a list, of any type, that tells series apart. Without it, the
            fewest categories that make repeated dates distinct are taken, if any do.
        cycles: Terms that wrap around, as `{"wind": 360, "when": ("week", "year")}`: a number's
            period, or some of a date's "day", "week", "month" and "year", by its own time zone.
        holidays: With `time`, a country's code, as "DE" or "US-CA" for a region; or a mapping from
            names to dates, past and future. Each holiday, and each day near it, gets a shrunk
            effect in `"when (holiday)"` or `"when (near holiday)"`.
        smoothing: Times the automatic choice; more is smoother. Or a factor for some terms, as
            `{"age": 10, ("age", "sex"): 3}`.
        max_knots: The most points at which a curve may bend.
        frequency_weights: Whether `sample_weight` counts rows. If not, its scale changes nothing.
        n_jobs: Threads; None for every core it may use.
        tol: The optimality gap to reach, relative to the objective.
        max_iter: The most steps on the final problem.
        verbose: Whether to show a progress bar.

    Attributes:
        interactions_: The pairs and triples of columns in the model.
        events_: With `time`, a frame of the outliers, breaks and shocks, with their dates.
        order_: Of ordered classes, the labels from the lowest to the highest. `classes_` is sorted.
        thresholds_: Of more than two ordered classes with proportional odds, one after each but the
            last. The log-odds of a class above the k-th are the sum of `explain` less
            `thresholds_[k]`.
        middle_cut_: In their place if effects differ between the cuts, the two classes beside the
            cut at which `explain`, `reasons` and `contrast` read the model.
    """

    ordinal: Any = False
    proportional: bool = False

    def forecast(self, steps: int, X: Any = None) -> Any:
        """A frame of the series, the dates, and the `prediction` for the next steps.

        That is the class, as `predict` gives it, and each class's probability follows. `steps` and
        `X` are as in the regressor's `forecast`.
        """
        check_count("steps", steps)
        rows = future_rows(self._fitted, steps, X)
        if len(self.classes_) > 2:
            return beside_dates(self._fitted, rows, self._outputs(rows))
        each = zip(self.classes_, self.predict_proba(rows).T, strict=True)
        outputs = {"prediction": self.predict(rows), **{f"probability_{c}": p for c, p in each}}
        return beside_dates(self._fitted, rows, outputs)

    @classmethod
    def _accepts(cls, record: Any) -> bool:
        return record.kind == "softmax" or (
            record.kind in ("logit", "ordinal", "sequential") and has_intervals(record)
        )

    def _adopt(self, record: PredictionRecord) -> Any:
        super()._adopt(record)
        if self._is_ordinal:
            self.order_, self.classes_ = self.classes_, np.sort(self.classes_)
        if isinstance(record.head, OrdinalHead):
            self.thresholds_ = record.head.cuts
        if isinstance(head := record.head, SequentialHead):
            self.middle_cut_ = tuple(head.classes[k] for k in head.seen[head.middle :][:2])
        return self

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_flag("proportional", self.proportional)
        if self.proportional and not self._is_ordinal:
            raise ValueError("proportional is for classes with an order, and needs ordinal.")

    def _target_kind(self) -> TargetKind:
        if self._is_ordinal:
            return OrderedClasses(self.ordinal)
        if self._revision:
            return KnownClasses(self._revision.record.classes)
        return super()._target_kind()

    @property
    def _is_ordinal(self) -> bool:
        return self.ordinal is not False and self.ordinal is not np.False_

    def _solve(self, training: TrainingSet, progress: Progress) -> PredictionRecord:
        n_classes = len(training.classes)
        if n_classes > _MOST_CLASSES:
            raise ValueError(
                f"The target {training.target!r} has {n_classes:,} classes, and the most is "
                f"{_MOST_CLASSES}. AdditiveRegressor predicts numbers."
            )
        if n_classes > 2 and self._is_ordinal:
            return self._solve_ordered(training, progress)
        for name in ("shapes", "offset"):
            if n_classes > 2 and getattr(self, name) not in (None, {}):
                raise ValueError(
                    f"{name} speaks of the log-odds of one class against one other, but the target "
                    f"{training.target!r} has {n_classes} classes. Fit one class against the "
                    "rest, or give ordinal if they have an order."
                )
        head = class_head(training.classes)
        likelihood = Multinomial(head.predictors) if n_classes > 2 else Binomial()
        task = self._task(training)
        if clock := self._clock(training, task):
            asked = task.main_effects, Shares(), task.settings, clock, progress
            found = fit_series(task.batches.gathered(), *asked, least=1.0, n_jobs=self.n_jobs)
            if found.pilot:
                warn_about(found.pilot, task.settings, task.features)
            fields = task.record_fields(training)
            fields |= {"certificate": found.certificate, "events": found.events}
            predictors = [replace(found.predictor, offset=task.offset)]
        else:
            _, predictors, fields = self._fit_terms(training, task, likelihood, progress)
        return PredictionRecord(**fields, predictors=tuple(predictors), head=head)

    def _has_states(self, training: TrainingSet) -> bool:
        return len(training.classes) == 2

    def _solve_ordered(self, training: TrainingSet, progress: Progress) -> PredictionRecord:
        revised = self._revision.record.head if self._revision else None
        earlier = revised if isinstance(revised, SequentialHead) else None
        cuts = Cuts.of(training, earlier)
        baseline = partial(Baseline, proportional=self.proportional, joins_triples=True)
        task = self._task(training, baseline=(cuts.feature.column, baseline))
        # A revision keeps only the record's terms, among which thresholds are not.
        columns = [each for each in task.main_effects if not each.varies_by_period]
        cut, batches = len(task.features.columns) - 1, task.batches.map(cuts.among_seen)
        task = task._replace(batches=batches, main_effects=[*columns, baseline(cut)])
        family = cuts.family(task, is_sequential=bool(earlier))
        fit, (fitted,), fields = self._fit_terms(training, task, family, progress, fit_ordered)
        warn_if_out_of_order(fit, [training.classes[k] for k in cuts.seen], training.target)
        return cuts.record(fit.family, fitted, cut, fields)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class AdditiveRegressor(RegressorMixin, Forecasts, OutcomeDistribution, _OfOneOutcome):
    """A generalised additive model (GAM) of a number: one curve per column, plus interactions.

    Their sum gives the mean of y, through a link. The model also gives the outcome's whole
    distribution. It takes the arguments of `AdditiveClassifier` but those for ordered classes, and
    these.

    Args:
        family: "gaussian", or "huber" for a centre that outliers do not move; with a log link,
            "poisson", "gamma", "tweedie" or "negative_binomial"; or with the logit, "binomial".
            "auto" takes effects that add or that multiply, whichever suit the rows better.
            None is "auto" with `time`, and "gaussian" without it or where "auto" would refuse.
        power: The Tweedie variance is proportional to the mean to this power, from 1 to 2. "auto"
            estimates it.
        exposure: A column of X over which y is a total; for "binomial", the trials, without which y
            is a share. It gets no term, and `predict` gives exposure × rate.
        dispersion: "auto" to estimate `dispersion_`, or its value: 1 for a plain Poisson or
            binomial model. With "varying", its log is a second sum of terms.
        hurdle: Whether one sum of terms gives the log-odds that y is 0, and another its size if
            not. It needs a log link. `predict` is still the mean, and a monotone shape binds both.

    Attributes:
        interactions_: The pairs and triples of columns that move the prediction.
        events_: With `time`, a frame of the outliers, breaks and shocks, with their dates.
        family_: The family that was fitted.
        power_: Of the Tweedie family, the power that was given or estimated.
        dispersion_: The variance of y over that of its family, at an exposure of 1, or at the mean
            number of trials. For the negative binomial, the a in the variance μ + aμ². If it
            varies, its geometric mean.
    """

    family: str | None = None
    power: float | str = 1.5
    exposure: Any = None
    dispersion: float | str = "auto"
    hurdle: bool = False

    @partitionwise
    def predict(self, X: Any) -> Floats:
        """The fitted mean of each row: with an exposure, the total over it."""
        prediction: Floats = self._outputs(X)["prediction"]
        return prediction

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """D², the share of the family's deviance that is explained; R² for the Gaussian."""
        rows = self._given(X, y, sample_weight)
        return scores.explained_deviance(self._fitted, rows, self._name, self.n_jobs)

    @classmethod
    def _accepts(cls, record: Any) -> bool:
        if record.kind not in ("mean", "hurdle") or record.head.family not in REGRESSION_FAMILIES:
            return False
        return record.is_combined or (bool(record.head.outcome) and has_intervals(record))

    @property
    def _given_dispersion(self) -> float | None:
        return None if isinstance(self.dispersion, str) else float(self.dispersion)

    def _adopt(self, record: PredictionRecord) -> Any:
        super()._adopt(record)
        head = cast(MeanHead, record.head)
        self.family_ = head.family
        if family_named(head.family).takes_power:
            self.power_ = head.power
        return self

    @property
    def _first_family(self) -> Family:
        """The one asked for. Until "auto" has chosen, the table is read as for the Gaussian."""
        return family_named(ADDING if self.family in (None, "auto") else self.family)

    def _has_states(self, training: TrainingSet) -> bool:
        return not (self.hurdle or self.dispersion == "varying")

    def _target_kind(self) -> TargetKind:
        return Numbers(is_squared=not self._first_family.is_scale_free)

    def _row_meaning(self, mean_target: float) -> RowMeaning:
        events = mean_target if self._first_family.is_count else None
        return RowMeaning(self.frequency_weights, events, self.exposure)

    def _check_arguments(self) -> None:
        super()._check_arguments()
        if self.family is not None:
            check_choice("family", self.family, (*REGRESSION_FAMILIES, "auto"))
        check_positive("power", self.power, also=("auto",))
        check_positive("dispersion", self.dispersion, also=("auto", "varying"))
        check_flag("hurdle", self.hurdle)
        self._refuse_max_terms_beside("hurdle", self.hurdle)
        self._refuse_max_terms_beside('dispersion="varying"', self.dispersion == "varying")
        if not self._first_family.takes_power and self.power != 1.5:
            raise ValueError(f'power is for family="tweedie", but family is {self.family!r}.')
        if not isinstance(self.power, str) and not 1 <= self.power <= 2:
            raise ValueError(
                f"power must be from 1 to 2, where the fit is convex; got {self.power}."
            )
        if self.hurdle and self._first_family.link != "log":
            raise ValueError(
                f"hurdle needs a family of sizes above 0, but family is {self.family!r}. Give "
                '"gamma" for costs, and "poisson" or "negative_binomial" for counts.'
            )
        if self.family == "huber" and self._given_dispersion:
            raise ValueError(
                'family="huber" finds the scale of its own residuals. Leave dispersion out, or '
                'give "varying".'
            )

    def _solve(self, training: TrainingSet, progress: Progress) -> PredictionRecord:
        given, target = self._given_dispersion, training.target
        exposure = role_position(training.schema, self.exposure, "exposure")
        task = self._task(training, exposure, given)
        clock = self._clock(training, task)
        whole = task.batches.gathered() if clock else None
        name = family_name(self.family, task, whole, clock, progress)
        power = None if isinstance(self.power, str) else float(self.power)
        checked = family_named(name, power or 1.5)
        if self.hurdle and checked.variance_function[1] == 2:  # Its zeros are for the hurdle.
            checked = family_named("tweedie")
        checked.check_events(task.batches.total(partial(_count_events, checked, target)), target)
        rows = TrainingRows(task.batches)
        problem = Problem(rows, task.main_effects, task.settings, given, progress)
        if self.hurdle:
            _check_hurdle(task, rows.tallies, target)
        if name == "binomial":
            _refuse_shares_of_trials(rows.tallies, target, self.exposure)
        fields = task.record_fields(training)
        is_varying = self.dispersion == "varying"
        asked = Regression(name, power, exposure, task.offset, is_varying, bool(self.hurdle))
        if clock and whole:
            found, head = fit_regression_in_time(whole, problem, asked, clock, self.n_jobs)
            predictors: tuple[Predictor, ...] = (found.predictor,)
            certificate = found.certificate
            fits, fields["events"] = [found.pilot] if found.pilot else [], found.events
            if head.link == "log":
                warn_of_wild_readings(found.predictor, whole, training)
        else:
            predictors, head, certificate, fits = fit_regression(problem, asked)
        for fit in fits:
            warn_about(fit, task.settings, task.features)
        if not (clock or self.hurdle or head.link == "logit" or name == "huber"):
            warn_of_wild_rows(fits[0], training)
        assert head.outcome
        return PredictionRecord(
            **fields,
            certificate=certificate,
            predictors=(replace(predictors[0], offset=task.offset), *predictors[1:]),
            head=head,
            choices={"dispersion": head.outcome.dispersion},
        )

    def _completed(self, record: PredictionRecord) -> PredictionRecord:
        record = super()._completed(record)
        return replace(record, predictors=across_hurdle(record)) if self.hurdle else record

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = (
            self.family in REGRESSION_FAMILIES and family_named(self.family).link != "identity"
        )
        return tags


def _check_hurdle(task: Task, tallies: Tallies, target: str | None) -> None:
    if not tallies.zeros:
        raise ValueError(f"The target {target!r} is never 0, so it has no hurdle. Leave that out.")
    for each in task.main_effects:
        if each.shape.bend:
            raise ValueError(
                f"Column {task.features.names[each.column]!r} cannot be {each.shape.words[-1]} "
                "with a hurdle, as the product of its two parts would not be. It can be monotone."
            )


def _refuse_shares_of_trials(tallies: Tallies, target: str | None, exposure: Any) -> None:
    """R's glm takes those, but here they would be read as fractions of one success."""
    are_shares = tallies.fractions and not tallies.over_one
    if are_shares and tallies.mean_exposure > 1 + 1e-9 and not tallies.fractional_exposures:
        raise ValueError(
            f"The target {target!r} holds shares, but beside an exposure it counts successes. "
            f"Multiply it by {exposure!r}, and round that."
        )


def _count_events(family: Family, target: str | None, batch: Batch) -> int:
    family.check_target(batch.y / batch.exposures, target)
    return int(np.count_nonzero(family.events(batch.y)))
