"""What the additive estimators share: their arguments, and one fit of the terms."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from glasskern.estimators.arguments.calendar import Calendar
from glasskern.estimators.arguments.columns import read_inputs, requested_schema, with_values
from glasskern.estimators.arguments.named_terms import (
    asked_interactions,
    check_smoothing,
    read_interactions,
    read_term_smoothing,
)
from glasskern.estimators.fitting.cautions import warn_about, warn_of_absent_terms
from glasskern.estimators.fitting.revision import Revision
from glasskern.estimators.shared.sum_of_terms import SumOfTerms
from glasskern.families.base import Family
from glasskern.gam.fit import AdditiveFit, Settings, fit_additive
from glasskern.gam.inference.trend import carried_on
from glasskern.gam.terms.columns import Input
from glasskern.model.effects import Effects
from glasskern.model.heads.base import LINEAR
from glasskern.model.new_levels import with_new_levels
from glasskern.model.predictors import Predictor
from glasskern.model.record import PredictionRecord
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.given import GivenRows
from glasskern.rows.training import TrainingSet, table_in_parts
from glasskern.runtime.arguments import check_count, check_flag, check_n_jobs
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import replace
from glasskern.tables.pooling import RowMeaning
from glasskern.tables.roles import role_position
from glasskern.tables.schema import Column, Schema


class Task(NamedTuple):
    """What the solver is given, whatever the family, and the place of any offset."""

    batches: Batches[Batch]
    inputs: list[Input]
    settings: Settings
    offset: int | None
    features: Schema
    calendar: Calendar


class Additive(SumOfTerms):
    _takes_any_table = True
    _takes_dask = True
    _revision: Revision | None = None
    """Set on the copy that `edit` or `discretize` fits."""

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

    def _check_arguments(self) -> None:
        asked_interactions(self.interactions, self.max_order)
        check_smoothing(self.smoothing)
        check_count("max_knots", self.max_knots, least=2)
        check_flag("frequency_weights", self.frequency_weights)
        check_n_jobs(self.n_jobs)

    def _schema(self, given: GivenRows, mean_target: float) -> Schema:
        if self.n_jobs is not None and not given.batches.is_in_memory:
            raise ValueError(
                "n_jobs is for a table in memory. On Dask, the workers set the threads."
            )
        if self._revision:
            return self._revision.record.schema
        return requested_schema(
            table_in_parts(given),
            self._row_meaning(mean_target),
            categorical=self.categorical,
            special=self.special,
            shapes=self.shapes,
            interactions=asked_interactions(self.interactions, self.max_order),
            groups=self.groups,
            time=getattr(self, "time", None),
        )

    def _row_meaning(self, mean_target: float) -> RowMeaning:
        return RowMeaning(self.frequency_weights)

    def _calendar(self, training: TrainingSet, inputs: list[Input]) -> Calendar:
        return Calendar(inputs)

    def _task(
        self,
        training: TrainingSet,
        exposure: int | None = None,
        dispersion: float | None = None,
        stage: tuple[Column, Input] | None = None,
    ) -> Task:
        """The `stage` is one more feature, which `interactions` and `smoothing` may name."""
        schema = training.schema
        offset = role_position(schema, self.offset, "offset")
        roles = [j for j in (offset, exposure) if j is not None]
        inputs = read_inputs(schema, self.shapes, roles)
        calendar = self._calendar(training, inputs)
        schema, inputs = calendar.schema(schema), calendar.inputs
        if stage:
            schema, inputs = Schema((*schema.columns, stage[0])), [*inputs, stage[1]]
        asked = asked_interactions(self.interactions, self.max_order)
        interactions = read_interactions(asked, schema, inputs)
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
            tol=self.tol,
            max_iter=self.max_iter,
            dispersion=dispersion,
            max_order=self.max_order,
            term_smoothing=by_term,
            inference=True,
        )
        batches = training.with_roles(offset, exposure)
        if calendar.features:
            batches = batches.map(calendar.widened)
        inputs = with_values(inputs, training)
        if self._revision:
            batches, inputs, settings = self._revision.applied(batches, inputs, settings)
        return Task(batches, inputs, settings, offset, schema, calendar)

    def _fit_terms(
        self, training: TrainingSet, task: Task, families: list[Family], progress: Progress
    ) -> tuple[AdditiveFit, list[Predictor], dict[str, Any]]:
        """The fit, its predictors, and the record's fields but for those and the head."""
        fields = training.record_fields()
        fit = fit_additive(
            task.batches, task.inputs, families, task.settings, progress, is_last_use=True
        )
        warn_about(fit, task.features)
        warn_of_absent_terms(task.settings.term_smoothing, fit, task.features)
        predictors = [replace(each, offset=task.offset) for each in fit.predictors]
        time = task.calendar.time
        if time is not None and any(each.is_trend for each in task.inputs):
            predictors = [carried_on(each, time) for each in predictors]
        fields |= {"certificate": fit.certificate, "derived": task.calendar.features, "time": time}
        return fit, predictors, fields

    def _whole(self, record: PredictionRecord) -> PredictionRecord:
        record = self._revision.with_held_terms(record) if self._revision else record
        j = record.predictors[0].offset
        summary = None if j is None else record.summaries[j]
        predictors = with_new_levels(
            record.predictors,
            record.schema.columns,
            record.head.pooled,
            summary.typical if summary else 0.0,
        )
        return replace(record, predictors=predictors)

    def _adopt(self, record: PredictionRecord) -> Any:
        super()._adopt(record)
        effects = Effects.of(record)
        self.interactions_ = [
            tuple(column.name for column in effects.columns(key))
            for key in effects.keys
            if len(key) > 1
        ]
        return self


def has_bands(record: PredictionRecord) -> bool:
    """Whether the record has a covariance, as an additive fit does, or lost it by an edit."""
    return record.is_edited or record.predictor(LINEAR).covariance_root is not None
