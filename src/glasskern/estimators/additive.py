"""The default model: a GAM of one curve per column and a few pairs, smoothed by the evidence.

The classifier and the regressor share one fit, and differ in their family and their head.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from msgspec.structs import replace
from scipy.special import ndtri
from sklearn.base import RegressorMixin

from glasskern.additive.fit import AdditiveFit, Settings, fit_additive
from glasskern.additive.terms.columns import Input
from glasskern.estimators.requests import read_inputs, requested_schema, with_values
from glasskern.estimators.shared.cautions import warn_about, warn_of_absent_terms
from glasskern.estimators.shared.family_choice import ADDING, choose_family
from glasskern.estimators.shared.named_terms import (
    asked_interactions,
    check_smoothing,
    read_interactions,
    read_term_smoothing,
)
from glasskern.estimators.shared.partitionwise import partitionwise
from glasskern.estimators.shared.sum_of_terms import SumOfTerms, SumOfTermsClassifier
from glasskern.estimators.shared.wild_rows import warn_of_wild_row
from glasskern.evaluation import scores
from glasskern.families import REGRESSION_FAMILIES, family_named
from glasskern.families.base import Family
from glasskern.families.binomial import Binomial
from glasskern.model.computation import Computation
from glasskern.model.effects import Effects
from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.classes import LogitHead, SoftmaxHead, class_head
from glasskern.model.heads.mean import MeanHead
from glasskern.model.record import PredictionRecord
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.given import GivenRows
from glasskern.rows.training import TrainingSet, table_in_parts
from glasskern.runtime.arguments import (
    check_choice,
    check_count,
    check_flag,
    check_level,
    check_n_jobs,
    check_positive,
)
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats
from glasskern.tables.pooling import RowMeaning
from glasskern.tables.roles import role_position
from glasskern.tables.schema import Schema

_MOST_CLASSES = 100


class _Task(NamedTuple):
    """What the solver is given, whatever the family, and the place of any offset."""

    batches: Batches[Batch]
    inputs: list[Input]
    settings: Settings
    offset: int | None


class _Additive(SumOfTerms):
    _takes_any_table = True
    _takes_dask = True

    def __init__(
        self,
        *,
        interactions: Any = "auto",
        max_order: int = 2,
        categorical: Any = None,
        special: Any = None,
        shapes: Any = None,
        offset: Any = None,
        groups: Any = None,
        smoothing: float | Mapping[Any, float] = 1.0,
        max_knots: int = 64,
        frequency_weights: bool = False,
        n_jobs: int | None = None,
        tol: float = 1e-8,
        max_iter: int = 200,
        verbose: bool = False,
    ) -> None:
        self.interactions = interactions
        self.max_order = max_order
        self.categorical = categorical
        self.special = special
        self.shapes = shapes
        self.offset = offset
        self.groups = groups
        self.smoothing = smoothing
        self.max_knots = max_knots
        self.frequency_weights = frequency_weights
        self.n_jobs = n_jobs
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    @partitionwise
    def confidence_interval(self, X: Any, level: float = 0.9) -> Floats:
        """Bounds on each row's fitted mean or probability, not on its outcome: rows × 2."""
        check_level("level", level)
        record = self._fitted
        if not record.head.has_one_mean:
            raise ValueError(
                f"confidence_interval takes two classes; this model has {len(record.classes)}."
            )
        head, predictor = cast(MeanHead | LogitHead, record.head), record.predictor(LINEAR)

        def bounds(rows: Computation[Floats]) -> dict[int, Floats]:
            reach = ndtri((1 + level) / 2) * predictor.errors(rows.feature)
            return {
                side: head.mean_at(rows, rows.predictor(LINEAR) + side * reach) for side in (-1, 1)
            }

        return np.column_stack(list(record.compute(bounds, self._encode(X), self.n_jobs).values()))

    def _check_arguments(self) -> None:
        self._asked = asked_interactions(self.interactions, self.max_order)
        check_smoothing(self.smoothing)
        check_count("max_knots", self.max_knots, least=2)
        check_flag("frequency_weights", self.frequency_weights)
        check_n_jobs(self.n_jobs)

    def _schema(self, given: GivenRows, mean_target: float) -> Schema:
        if self.n_jobs is not None and not given.batches.is_in_memory:
            raise ValueError(
                "n_jobs is for a table in memory. On Dask, the workers set the threads."
            )
        return requested_schema(
            table_in_parts(given),
            self._row_meaning(mean_target),
            categorical=self.categorical,
            special=self.special,
            shapes=self.shapes,
            interactions=self._asked,
            groups=self.groups,
        )

    def _row_meaning(self, mean_target: float) -> RowMeaning:
        return RowMeaning(self.frequency_weights)

    def _task(
        self, training: TrainingSet, exposure: int | None = None, dispersion: float | None = None
    ) -> _Task:
        schema = training.schema
        offset = role_position(schema, self.offset, "offset")
        roles = [j for j in (offset, exposure) if j is not None]
        inputs = read_inputs(schema, self.shapes, roles)
        interactions = read_interactions(self._asked, schema, inputs)
        if isinstance(self.smoothing, Mapping):
            by_term = read_term_smoothing(
                self.smoothing, schema, inputs, interactions, self.max_order
            )
            smoothing = 1.0
        else:
            smoothing, by_term = self.smoothing, {}
        settings = Settings(
            interactions=interactions,
            smoothing=smoothing,
            max_knots=self.max_knots,
            frequency_weights=self.frequency_weights,
            tol=self.tol,
            max_iter=self.max_iter,
            dispersion=dispersion,
            max_order=self.max_order,
            term_smoothing=by_term,
            p_values=True,
        )
        batches = training.with_roles(offset, exposure)
        return _Task(batches, with_values(inputs, training), settings, offset)

    def _fit_terms(
        self,
        training: TrainingSet,
        task: _Task,
        families: list[Family],
        head: MeanHead | LogitHead | SoftmaxHead,
        progress: Progress,
    ) -> tuple[AdditiveFit, PredictionRecord]:
        batches, inputs, settings, offset = task
        fields = training.record_fields()
        fit = fit_additive(batches, inputs, families, settings, progress, is_last_use=True)
        warn_about(fit, training.schema)
        warn_of_absent_terms(settings.term_smoothing, fit, training.schema)
        named = zip(fit.predictors, head.predictors, strict=True)
        return fit, PredictionRecord(
            **fields,
            certificate=fit.certificate,
            predictors=tuple(replace(each, name=name, offset=offset) for each, name in named),
            head=head,
        )

    def _adopt(self, record: PredictionRecord) -> Any:
        super()._adopt(record)
        effects = Effects.of(record)
        self.interactions_ = [
            tuple(column.name for column in effects.columns(key))
            for key in effects.keys
            if len(key) > 1
        ]
        return self


def _has_bands(record: PredictionRecord) -> bool:
    return record.predictor(LINEAR).covariance_root is not None and not record.derived


class AdditiveClassifier(SumOfTermsClassifier, _Additive):
    """Log-odds as a sum of one curve per column and a few pairs; a softmax for more classes.

    X may hold numbers, text, booleans, dates and gaps. Nothing is random.

    Args:
        interactions: "auto", a number of pairs, or a list of pairs and triples of columns.
        max_order: 3 lets "auto" find terms of three columns too.
        categorical: Columns of numbers to read as categories.
        special: Codes with effects of their own, as `{"income": [-999]}`.
        shapes: Maps a column to "increasing", "decreasing", "linear", "convex" or "concave", or
            to a tuple of two. The log-odds of `classes_[1]` then have that shape at every input.
        offset: A column of X that is added to the log-odds, and gets no term.
        groups: A column of X whose rows are not independent, such as a patient's visits. Each
            group gets a shrunk effect, and a new group gets 0.
        smoothing: Times the automatic choice; more is smoother. Or a factor for some terms, as
            `{"age": 10, ("age", "sex"): 3}`.
        max_knots: The most points at which a curve may bend.
        frequency_weights: Whether `sample_weight` counts rows. If not, its scale changes nothing.
        n_jobs: Threads; None for every core.
        tol: The gap to reach, relative to the objective.
        max_iter: The most steps on the final problem.
        verbose: Whether to show a progress bar.

    Attributes:
        interactions_: The pairs and triples of columns in the model.
    """

    @classmethod
    def _accepts(cls, record: Any) -> bool:
        return record.kind == "softmax" or (record.kind == "logit" and _has_bands(record))

    def _solve(self, training: TrainingSet, progress: Progress) -> PredictionRecord:
        n_classes = len(training.classes)
        if n_classes > _MOST_CLASSES:
            raise ValueError(
                f"The target {training.target!r} has {n_classes:,} classes, and the most is "
                f"{_MOST_CLASSES}. AdditiveRegressor predicts numbers."
            )
        for name in ("shapes", "offset"):
            if n_classes > 2 and getattr(self, name) not in (None, {}):
                raise ValueError(
                    f"{name} speaks of the log-odds of one class against one other, but the target "
                    f"{training.target!r} has {n_classes} classes. Fit one class against the rest."
                )
        positives = range(n_classes) if n_classes > 2 else [1]
        families: list[Family] = [Binomial(k) for k in positives]
        head = class_head(training.classes)
        return self._fit_terms(training, self._task(training), families, head, progress)[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = True
        return tags


class AdditiveRegressor(RegressorMixin, _Additive):
    """The mean of y, or its log, as a sum of one curve per column and a few pairs.

    It takes the arguments of `AdditiveClassifier`, and these.

    Args:
        family: "gaussian"; or, with a log link, "poisson", "gamma", "tweedie" or
            "negative_binomial". "auto" takes effects that add or that multiply, whichever predict
            left-out rows better.
        power: The Tweedie variance is proportional to the mean to this power, from 1 to 2.
        exposure: A column of X over which y is a total. It gets no term, and `predict` gives
            exposure × rate.
        dispersion: "auto" to estimate `dispersion_`, or its value: 1 for a plain Poisson model.

    Attributes:
        interactions_: The pairs and triples of columns in the model.
        family_: The family that was fitted.
        dispersion_: The variance of y over that of its family, at an exposure of 1. For the
            negative binomial, the a in the variance μ + aμ².
    """

    def __init__(
        self,
        *,
        family: str = "gaussian",
        power: float = 1.5,
        exposure: Any = None,
        dispersion: float | str = "auto",
        interactions: Any = "auto",
        max_order: int = 2,
        categorical: Any = None,
        special: Any = None,
        shapes: Any = None,
        offset: Any = None,
        groups: Any = None,
        smoothing: float | Mapping[Any, float] = 1.0,
        max_knots: int = 64,
        frequency_weights: bool = False,
        n_jobs: int | None = None,
        tol: float = 1e-8,
        max_iter: int = 200,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            interactions=interactions,
            max_order=max_order,
            categorical=categorical,
            special=special,
            shapes=shapes,
            offset=offset,
            groups=groups,
            smoothing=smoothing,
            max_knots=max_knots,
            frequency_weights=frequency_weights,
            n_jobs=n_jobs,
            tol=tol,
            max_iter=max_iter,
            verbose=verbose,
        )
        self.family = family
        self.power = power
        self.exposure = exposure
        self.dispersion = dispersion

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
        if record.kind != "mean" or record.head.family not in REGRESSION_FAMILIES:
            return False
        return _has_bands(record)

    @property
    def _given_dispersion(self) -> float | None:
        return None if self.dispersion == "auto" else float(self.dispersion)

    def _adopt(self, record: PredictionRecord) -> Any:
        super()._adopt(record)
        self.family_ = cast(MeanHead, record.head).family
        return self

    @property
    def _first_family(self) -> Family:
        """The one asked for. Until "auto" has chosen, the table is read as for the Gaussian."""
        return family_named(ADDING if self.family == "auto" else self.family, self.power)

    def _row_meaning(self, mean_target: float) -> RowMeaning:
        events = mean_target if self._first_family.is_count else None
        return RowMeaning(self.frequency_weights, events, self.exposure)

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("family", self.family, (*REGRESSION_FAMILIES, "auto"))
        check_positive("power", self.power)
        check_positive("dispersion", self.dispersion, also=("auto",))
        if not self._first_family.takes_power and self.power != 1.5:
            raise ValueError(f'power is for family="tweedie", but family is {self.family!r}.')
        if not 1 <= self.power <= 2:
            raise ValueError(
                f"power must be from 1 to 2, where the fit is convex; got {self.power}."
            )

    def _solve(self, training: TrainingSet, progress: Progress) -> PredictionRecord:
        name, given, target = self.family, self._given_dispersion, training.target
        exposure = role_position(training.schema, self.exposure, "exposure")
        task = self._task(training, exposure, given)
        if name == "auto":
            _refuse_what_needs_a_link(task, training.schema)
            name = choose_family(task.batches, task.inputs, task.settings, progress)
        family = family_named(name, self.power, given)
        family.check_events(training.batches.total(partial(_count_events, family, target)), target)
        head = MeanHead(cast(Any, family.link), name, float(self.power), exposure)
        fit, record = self._fit_terms(training, task, [family], head, progress)
        warn_of_wild_row(fit, training)
        return replace(record, choices={"dispersion": given or fit.dispersion})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = (
            self.family in REGRESSION_FAMILIES and family_named(self.family).link == "log"
        )
        return tags


def _refuse_what_needs_a_link(task: _Task, schema: Schema) -> None:
    """An exposure and a monotone shape mean the same under both links. These do not."""
    needs = {
        "offset is added to the mean under one, and to its log under the other": (
            task.offset is not None
        ),
        "dispersion has other units under each": task.settings.dispersion is not None,
    }
    for each in task.inputs:
        column = schema.names[each.column]
        cause = f"the shape of column {column!r} is that of the mean under one, and of its log"
        needs[f"{cause} under the other"] = each.is_straight
    for cause, applies in needs.items():
        if applies:
            raise ValueError(
                f'family="auto" chooses between "gaussian" and a log link, but {cause}. '
                "Name the family."
            )


def _count_events(family: Family, target: str | None, batch: Batch) -> int:
    family.check_target(batch.y, target)
    return int(np.count_nonzero(family.events(batch.y)))
