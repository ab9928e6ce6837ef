"""What the additive estimators share: their arguments, and one fit of the terms."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from glasskern.estimators.arguments.calendar import Calendar
from glasskern.estimators.arguments.columns import read_main_effects, requested_schema, with_values
from glasskern.estimators.arguments.named_terms import (
    asked_interactions,
    check_max_order,
    check_smoothing,
    read_interactions,
    read_term_smoothing,
)
from glasskern.estimators.fitting.cautions import warn_about
from glasskern.estimators.fitting.few_terms import with_few_terms
from glasskern.estimators.fitting.revision import Revision
from glasskern.estimators.fitting.task import Task
from glasskern.estimators.shared.sum_of_terms import SumOfTerms
from glasskern.families.base import Family
from glasskern.gam.fit import AdditiveFit, Settings, fit_additive
from glasskern.gam.terms.base import MainEffect
from glasskern.metrics.overlap import with_concurvity
from glasskern.model.dropping import without_column
from glasskern.model.heads.mean import MeanHead
from glasskern.model.new_levels import with_new_levels
from glasskern.model.predictors import Predictor
from glasskern.model.reading.average_effects import average_effect
from glasskern.model.reading.effects import Effects
from glasskern.model.record import PredictionRecord
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.given import GivenRows
from glasskern.rows.training import TrainingSet
from glasskern.runtime.arguments import check_count, check_flag, check_level, check_n_jobs
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import replace
from glasskern.runtime.warning import warn
from glasskern.tables.pooling import RowMeaning
from glasskern.tables.schema import Column, Schema, role_position
from glasskern.tables.targets import row_weights


@dataclass(kw_only=True, eq=False, repr=False)
class Additive(SumOfTerms):
    _takes_any_table = True
    _takes_dask = True
    _revision: Revision | None = field(default=None, init=False)
    """Set on the copy that `edit`, `discretize` or `refit` fits."""

    interactions: Any = "auto"
    max_order: int = 3
    max_terms: int | None = None
    categorical: Any = None
    special: Any = None
    shapes: Any = None
    offset: Any = None
    groups: Any = None
    smoothing: float | Mapping[Any, float] = 1.0
    max_knots: int = 64
    frequency_weights: bool = False
    n_jobs: int | None = None
    tol: float = 1e-8
    max_iter: int = 200
    verbose: bool = False
    _seeks_weak_pairs = True

    def average_effect(
        self,
        X: Any,
        column: Any,
        base: Any,
        value: Any,
        *,
        times: Any = None,
        cause: Any = None,
        level: float = 0.95,
        sample_weight: Any = None,
    ) -> Any:
        """Compare the mean outcome over the rows of X, with one column set to each of two values.

        That is standardisation, or g-computation. Returns a frame of the means `base` and `value`,
        their `difference`, and its confidence interval from `lower` to `upper`. The outcome of two
        classes is the probability of `classes_[1]`, or with `ordinal` of the higher one; more
        classes are refused. The difference is causal only if the model's columns hold every common
        cause of the column and the outcome, and nothing that the column itself causes.

        Args:
            X: The rows to average over, in memory.
            column: The column of X to set.
            base: One value in the column's own type, or None for a missing one.
            value: Another, likewise.
            times: For a survival model, whose outcome is the risk by each time; by default
                `horizon_`. `rmst_difference`, `rmst_lower` and `rmst_upper` then give the change
                in the restricted mean: the time that is spent without the event until then.
            cause: Under competing risks, the cause whose incidence is the risk. None is any cause.
            level: That of the confidence intervals.
            sample_weight: The rows' weights in the means.
        """
        check_level("level", level)
        if self._fitted.is_weighted and sample_weight is None:
            warn("This model was fitted with weights, but without sample_weight rows count alike.")
        rows = self._encode(X)
        weights = row_weights(sample_weight, len(rows))
        return average_effect(
            self._fitted, rows, weights, column, base, value, times, cause, level, self.n_jobs
        )

    def _check_arguments(self) -> None:
        asked_interactions(self.interactions)
        check_max_order(self.max_order)
        check_smoothing(self.smoothing)
        check_count("max_terms", self.max_terms, also=(None,))
        check_count("max_knots", self.max_knots, least=2)
        check_flag("frequency_weights", self.frequency_weights)
        check_n_jobs(self.n_jobs)

    def _refuse_max_terms_beside(self, argument: str, is_given: bool) -> None:
        if is_given and self.max_terms is not None:
            raise ValueError(
                "max_terms chooses among the terms of one plain sum, so it can't go with "
                f"{argument}. Choose the columns by a model without that."
            )

    def _schema(self, given: GivenRows, mean_target: float) -> Schema:
        if self.n_jobs is not None and not given.batches.is_in_memory:
            raise ValueError(
                "n_jobs is for a table in memory. On Dask, the workers set the threads."
            )
        if self._revision:
            return self._revision.record.schema
        return requested_schema(given, self._row_meaning(mean_target), vars(self))

    def _row_meaning(self, mean_target: float) -> RowMeaning:
        return RowMeaning(self.frequency_weights)

    def _calendar(self, training: TrainingSet, main_effects: list[MainEffect]) -> Calendar:
        return Calendar(main_effects)

    def _task(
        self,
        training: TrainingSet,
        exposure: int | None = None,
        dispersion: float | None = None,
        baseline: tuple[Column, Callable[[int], MainEffect]] | None = None,
    ) -> Task:
        """The `baseline` is one more feature, which `interactions` and `smoothing` may name.

        Its term is made from its place.
        """
        schema = training.schema
        offset = role_position(schema, self.offset, "offset")
        roles = [j for j in (offset, exposure) if j is not None]
        main_effects = read_main_effects(schema, self.shapes, roles)
        calendar = self._calendar(training, main_effects)
        schema, main_effects = calendar.schema(schema), calendar.main_effects
        if baseline:
            if (name := baseline[0].name) in schema.names:
                own = str(name).strip("()")
                raise ValueError(
                    f"Column {name!r} has the name of the model's own {own}. Rename it."
                )
            main_effects = [*main_effects, baseline[1](len(schema.columns))]
            schema = Schema((*schema.columns, baseline[0]))
        asked = asked_interactions(self.interactions)
        interactions = read_interactions(asked, schema, main_effects)
        if isinstance(self.smoothing, Mapping):
            by_term = read_term_smoothing(
                self.smoothing, schema, main_effects, interactions, self.max_order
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
            seeks_weak_pairs=self._seeks_weak_pairs,
            term_smoothing=by_term,
            inference=True,
        )
        batches = training.with_roles(offset, exposure)
        if calendar.features:
            batches = batches.map(calendar.widened)
        main_effects = with_values(main_effects, training)
        if self._revision:
            batches, main_effects, settings = self._revision.applied(
                batches, main_effects, settings
            )
        return Task(batches, main_effects, settings, offset, schema, calendar)

    def _fit_terms(
        self,
        training: TrainingSet,
        task: Task,
        family: Family,
        progress: Progress,
        fitter: Callable[..., AdditiveFit] = fit_additive,
    ) -> tuple[AdditiveFit, list[Predictor], dict[str, Any]]:
        """The fit, its predictors, and the record's fields but for those and the head."""
        fields = task.record_fields(training)
        fit = fitter(
            task.batches, task.main_effects, family, task.settings, progress, is_last_use=True
        )
        warn_about(fit, task.settings, task.features)
        predictors = [replace(fit.predictors[0], offset=task.offset), *fit.predictors[1:]]
        return fit, predictors, fields | {"certificate": fit.certificate}

    def _fitted_record(
        self, training: TrainingSet, kept: Batches[Batch], progress: Progress
    ) -> PredictionRecord:
        record = super()._fitted_record(training, kept, progress)
        if self.max_terms is None or self._revision:
            return record
        progress("choosing terms")
        has_strata = getattr(self, "strata", None) is not None
        if not (few := with_few_terms(record, kept, self.max_terms, has_strata)):
            return record
        fitter = copy.copy(self)
        fitter._revision = Revision(few, lambda *_: {})
        if isinstance(record.head, MeanHead):
            fitter.set_params(family=record.head.family)
        record = fitter._fitted_record(training, kept, progress)
        # These rows chose the terms, so no test of them would hold.
        return replace(
            record, predictors=tuple(p.without_facts("p_value") for p in record.predictors)
        )

    def _with_summaries(self, record: PredictionRecord, kept: Batches[Batch]) -> PredictionRecord:
        record = with_concurvity(super()._with_summaries(record, kept), kept)
        if self.max_terms is not None and not self._revision:
            features = {k for key in record.predictors[0].keys for k in key}
            read = {*record.roles.values(), *(j for k in features for j in record.sources_of(k))}
            for j in sorted(set(range(len(record.schema.columns))) - read, reverse=True):
                record = without_column(record, j, is_barred=False)
        return record

    def _completed(self, record: PredictionRecord) -> PredictionRecord:
        record = self._revision.with_held_terms(record) if self._revision else record
        j = record.predictors[0].offset
        summary = None if j is None else record.summaries[j]
        found = dict[str, Predictor]()
        columns, is_hazard = record.features[: record.cut], record.kind in ("hazard", "competing")
        for names, pooled in record.head.poolings:
            own = [record.predictor(name) for name in names]
            offset = summary.typical if summary and own[0].offset is not None else 0.0
            completed = with_new_levels(own, columns, pooled, offset, is_hazard)
            found |= zip(names, completed, strict=True)
        return replace(record, predictors=tuple(found[each.name] for each in record.predictors))

    def _adopt(self, record: PredictionRecord) -> Any:
        super()._adopt(record)
        found = {
            key: tuple(column.name for column in effects.columns(key))
            for effects in map(Effects.of, record.predicting_parts.values())
            for key in effects.keys
            if len(key) > 1
        }
        self.interactions_ = list(found.values())
        return self


def has_intervals(record: PredictionRecord) -> bool:
    """Whether the record has a covariance, as an additive fit does, or lost it by an edit."""
    return record.is_edited or record.has_covariance
