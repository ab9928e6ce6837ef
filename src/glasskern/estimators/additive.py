"""The default model: a GAM of one curve per column and a few pairs, smoothed by the evidence.

The classifier and the regressor share one fit, and differ in their family and their head.
"""

from functools import partial
from typing import Any, cast

import numpy as np
from msgspec.structs import replace
from scipy.special import ndtri
from sklearn.base import RegressorMixin

from glasskern.additive.fit import AdditiveFit, Settings, fit_additive
from glasskern.estimators.requests import read_inputs, read_interactions, shaped_schema, with_values
from glasskern.estimators.shared.cautions import warn_about
from glasskern.estimators.shared.partitionwise import partitionwise
from glasskern.estimators.shared.sum_of_terms import SumOfTerms, SumOfTermsClassifier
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
from glasskern.rows.batches import Batch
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


class _Additive(SumOfTerms):
    _takes_any_table = True
    _takes_dask = True

    def __init__(
        self,
        *,
        interactions: Any = "auto",
        categorical: Any = None,
        special: Any = None,
        shapes: Any = None,
        offset: Any = None,
        smoothing: float = 1.0,
        max_knots: int = 64,
        frequency_weights: bool = False,
        n_jobs: int | None = None,
        tol: float = 1e-8,
        max_iter: int = 200,
        verbose: bool = False,
    ) -> None:
        self.interactions = interactions
        self.categorical = categorical
        self.special = special
        self.shapes = shapes
        self.offset = offset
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
        if len(record.predictors) > 1:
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
        check_positive("smoothing", self.smoothing)
        check_count("max_knots", self.max_knots, least=2)
        check_flag("frequency_weights", self.frequency_weights)
        check_n_jobs(self.n_jobs)

    def _schema(self, given: GivenRows, mean_target: float) -> Schema:
        if self.n_jobs is not None and not given.batches.is_in_memory:
            raise ValueError(
                "n_jobs is for a table in memory. On Dask, the workers set the threads."
            )
        table, meaning = table_in_parts(given), self._row_meaning(mean_target)
        return shaped_schema(table, self.categorical, self.special, self.shapes, meaning)

    def _row_meaning(self, mean_target: float) -> RowMeaning:
        return RowMeaning(self.frequency_weights)

    def _fit_terms(
        self,
        training: TrainingSet,
        families: list[Family],
        head: MeanHead | LogitHead | SoftmaxHead,
        progress: Progress,
        dispersion: float | None = None,
    ) -> tuple[AdditiveFit, PredictionRecord]:
        schema = training.schema
        offset = role_position(schema, self.offset, "offset")
        roles = [j for j in (offset, head.exposure) if j is not None]
        inputs = with_values(read_inputs(schema, self.shapes, roles), training)
        settings = Settings(
            read_interactions(self.interactions, schema, inputs),
            self.smoothing,
            self.max_knots,
            self.frequency_weights,
            self.tol,
            self.max_iter,
            dispersion,
        )
        batches = training.with_roles(offset, head.exposure)
        fit = fit_additive(batches, inputs, families, settings, progress)
        warn_about(fit, schema)
        named = zip(fit.predictors, head.predictors, strict=True)
        return fit, PredictionRecord(
            **training.record_fields(),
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
        interactions: "auto", a number of pairs, or a list of column pairs.
        categorical: Columns of numbers to read as categories.
        special: Codes with effects of their own, as `{"income": [-999]}`.
        shapes: Maps a column to "increasing", "decreasing", "convex" or "concave", or to a tuple
            of two. The log-odds of `classes_[1]` then have that shape at every input.
        offset: A column of X that is added to the log-odds, and gets no term.
        smoothing: Times the automatic choice; more is smoother.
        max_knots: The most points at which a curve may bend.
        frequency_weights: Whether `sample_weight` counts rows. If not, its scale changes nothing.
        n_jobs: Threads; None for every core.
        tol: The gap to reach, relative to the objective.
        max_iter: The most steps on the final problem.
        verbose: Whether to show a progress bar.

    Attributes:
        interactions_: The pairs of columns in the model.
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
        return self._fit_terms(training, families, class_head(training.classes), progress)[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = True
        return tags


class AdditiveRegressor(RegressorMixin, _Additive):
    """The mean of y, or its log, as a sum of one curve per column and a few pairs.

    It takes the arguments of `AdditiveClassifier`, and these.

    Args:
        family: "gaussian"; or, with a log link, "poisson", "gamma", "tweedie" or
            "negative_binomial".
        power: The Tweedie variance is proportional to the mean to this power, from 1 to 2.
        exposure: A column of X over which y is a total. It gets no term, and `predict` gives
            exposure × rate.
        dispersion: "auto" to estimate `dispersion_`, or its value: 1 for a plain Poisson model.

    Attributes:
        interactions_: The pairs of columns in the model.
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
        categorical: Any = None,
        special: Any = None,
        shapes: Any = None,
        offset: Any = None,
        smoothing: float = 1.0,
        max_knots: int = 64,
        frequency_weights: bool = False,
        n_jobs: int | None = None,
        tol: float = 1e-8,
        max_iter: int = 200,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            interactions=interactions,
            categorical=categorical,
            special=special,
            shapes=shapes,
            offset=offset,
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

    @property
    def _family(self) -> Family:
        return family_named(self.family, self.power, self._given_dispersion)

    def _row_meaning(self, mean_target: float) -> RowMeaning:
        events = mean_target if self._family.is_count else None
        return RowMeaning(self.frequency_weights, events, self.exposure)

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("family", self.family, REGRESSION_FAMILIES)
        check_positive("power", self.power)
        check_positive("dispersion", self.dispersion, also=("auto",))
        if not self._family.takes_power and self.power != 1.5:
            raise ValueError(f'power is for family="tweedie", but family is {self.family!r}.')
        if not 1 <= self.power <= 2:
            raise ValueError(
                f"power must be from 1 to 2, where the fit is convex; got {self.power}."
            )

    def _solve(self, training: TrainingSet, progress: Progress) -> PredictionRecord:
        family, given, target = self._family, self._given_dispersion, training.target
        family.check_events(training.batches.total(partial(_count_events, family, target)), target)
        exposure = role_position(training.schema, self.exposure, "exposure")
        head = MeanHead(cast(Any, family.link), self.family, float(self.power), exposure)
        fit, record = self._fit_terms(training, [family], head, progress, given)
        return replace(record, choices={"dispersion": given or fit.dispersion})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = (
            self.family in REGRESSION_FAMILIES and family_named(self.family).link == "log"
        )
        return tags


def _count_events(family: Family, target: str | None, batch: Batch) -> int:
    family.check_target(batch.y, target)
    return int(np.count_nonzero(family.events(batch.y)))
