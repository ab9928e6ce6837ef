"""AdditiveClassifier and AdditiveRegressor."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.base import RegressorMixin, is_classifier

from glasskern.additive.cluster_rows import ClusterTable
from glasskern.additive.fit import AdditiveFit, Settings, fit_additive
from glasskern.cluster import scoring as cluster_scoring
from glasskern.cluster.training import ClusterTraining
from glasskern.core.losses import Logistic, Loss, loss_of
from glasskern.core.scoring import explained_deviance
from glasskern.estimators.additive_form import AdditiveForm, AdditiveFormClassifier
from glasskern.estimators.cautions import warn_about
from glasskern.estimators.partitionwise import partitionwise
from glasskern.estimators.requests import read_inputs, read_interactions, shaped_schema
from glasskern.model.record import AdditiveRecord
from glasskern.rows.batches import LocalTable, RawPart, Table
from glasskern.rows.cluster.partitions import Partitions
from glasskern.rows.roles import role_position, role_values
from glasskern.rows.training import Training, read_target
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
from glasskern.tables.alignment import warn_if_reordered
from glasskern.tables.frames import is_dask_frame
from glasskern.tables.inference import TableInParts
from glasskern.tables.pooling import RowMeaning
from glasskern.tables.schema import Schema
from glasskern.tables.targets import row_weights

_FAMILIES = ("gaussian", "poisson", "gamma", "tweedie", "negative_binomial")
_MOST_CLASSES = 100

AnyTraining = Training | ClusterTraining


class _Additive(AdditiveForm):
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
        if record.link == "softmax":
            raise ValueError(
                f"confidence_interval takes two classes; this model has {len(record.classes)}."
            )
        rows = self._rows(X)
        scores = record.score_rows(rows)
        reach = ndtri((1 + level) / 2) * record.scores[0].errors(rows)
        return np.column_stack([record.means(scores + side * reach, rows) for side in (-1, 1)])

    def _check_arguments(self) -> None:
        check_positive("smoothing", self.smoothing)
        check_count("max_knots", self.max_knots, least=2)
        check_flag("frequency_weights", self.frequency_weights)
        check_n_jobs(self.n_jobs)

    def _schema(self, frame: Any, weights: Floats) -> Schema:
        return self._schema_of_parts(TableInParts.whole(frame, weights))

    def _schema_of_parts(self, table: TableInParts) -> Schema:
        is_count = getattr(self, "family", None) in ("poisson", "negative_binomial")
        meaning = RowMeaning(self.frequency_weights, is_count, getattr(self, "exposure", None))
        return shaped_schema(table, self.categorical, self.special, self.shapes, meaning)

    def _training(self, X: Any, y: Any, sample_weight: Any) -> Any:
        if not is_dask_frame(X):
            return super()._training(X, y, sample_weight)
        if self.n_jobs is not None:
            raise ValueError(
                "n_jobs is for a table in memory. On Dask, the workers set the threads."
            )
        return ClusterTraining.of(
            Partitions.of(X, y, sample_weight, self._name),
            self._schema_of_parts,
            classify=is_classifier(self),
        )

    def _table(self, training: AnyTraining, offset: int | None, exposure: int | None) -> Table:
        if isinstance(training, Training):
            return LocalTable.of(_raw_part(offset, exposure, training), self.n_jobs)
        training.total(partial(_check_rows, offset, exposure))
        return ClusterTable(training.parts.map(partial(_raw_part, offset, exposure)))

    def _fit_terms(
        self,
        training: AnyTraining,
        losses: list[Loss],
        progress: Progress,
        exposure_name: Any = None,
        dispersion: float | None = None,
    ) -> tuple[AdditiveFit, dict[str, Any]]:
        """The fit, and the fields of its record that both estimators share."""
        schema = training.schema
        offset = role_position(schema, self.offset, "offset")
        exposure = role_position(schema, exposure_name, "exposure")
        inputs = read_inputs(schema, self.shapes, [j for j in (offset, exposure) if j is not None])
        interactions = read_interactions(self.interactions, schema, inputs)
        table = self._table(training, offset, exposure)
        settings = Settings(
            interactions,
            self.smoothing,
            self.max_knots,
            self.frequency_weights,
            self.tol,
            self.max_iter,
            dispersion,
        )
        fit = fit_additive(table, inputs, losses, settings, progress)
        warn_about(fit, schema)
        fields = {
            "certificate": fit.certificate,
            "scores": fit.scores,
            "offset": offset,
            "exposure": exposure,
        }
        return fit, training.record_fields() | fields

    def _adopt(self, record: AdditiveRecord) -> Any:
        super()._adopt(record)
        names, terms = record.schema.names, record.scores[0].function.terms
        self.interactions_ = [
            tuple(names[j] for j in t.columns) for t in terms if len(t.columns) == 2
        ]
        return self


class AdditiveClassifier(AdditiveFormClassifier, _Additive):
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

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy: the share of the rows whose likeliest class is the true one."""
        if is_dask_frame(X):
            return cluster_scoring.accuracy(self, Partitions.of(X, y, sample_weight, self._name))
        return float(super().score(X, y, sample_weight))

    def _solve(self, training: AnyTraining, progress: Progress) -> AdditiveRecord:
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
        losses: list[Loss] = [Logistic(k) for k in (range(n_classes) if n_classes > 2 else [1])]
        _, fields = self._fit_terms(training, losses, progress)
        return AdditiveRecord(**fields, link="softmax" if n_classes > 2 else "logit")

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
        rows = self._rows(X)
        return self._fitted.means(self._fitted.score_rows(rows, self.n_jobs), rows)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """D², the share of the family's deviance that is explained; R² for the Gaussian."""
        if is_dask_frame(X):
            partitions = Partitions.of(X, y, sample_weight, self._name)
            return cluster_scoring.explained_deviance(self._fitted, partitions)
        rows = self._rows(X)
        warn_if_reordered(X, y, sample_weight)
        values = read_target(y, np.ones(len(rows), bool), classify=False, reader=self._name)[0]
        return explained_deviance(self._fitted, rows, values, row_weights(sample_weight, len(rows)))

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("family", self.family, _FAMILIES)
        check_positive("power", self.power)
        check_positive("dispersion", self.dispersion, also=("auto",))
        if self.family != "tweedie" and self.power != 1.5:
            raise ValueError(f'power is for family="tweedie", but family is {self.family!r}.')
        if not 1 <= self.power <= 2:
            raise ValueError(
                f"power must be from 1 to 2, where the fit is convex; got {self.power}."
            )

    def _solve(self, training: AnyTraining, progress: Progress) -> AdditiveRecord:
        given = None if self.dispersion == "auto" else float(self.dispersion)
        loss = loss_of(self.family, self.power, given or 1.0)
        if loss.link == "log" and not training.total(partial(_count_positive, loss, self.family)):
            raise ValueError(f"The target {training.target!r} is 0 in every row, so it has no log.")
        fit, fields = self._fit_terms(training, [loss], progress, self.exposure, given)
        choices: dict[str, float | None] = {"dispersion": given or fit.dispersion}
        return AdditiveRecord(
            **fields, choices=choices, link=loss.link, family=self.family, power=float(self.power)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian"
        return tags


def _raw_part(offset: int | None, exposure: int | None, training: Training) -> RawPart:
    X, schema = training.X, training.schema
    roles = (
        role_values(X, schema, offset, "offset"),
        role_values(X, schema, exposure, "exposure", fitting=True),
    )
    # Copies, since a view of one column would keep all of X in memory.
    return RawPart(X, training.y, training.weights, *(v if v is None else v.copy() for v in roles))


def _check_rows(offset: int | None, exposure: int | None, training: Training) -> int:
    return len(_raw_part(offset, exposure, training).y)


def _count_positive(loss: Loss, family: str, training: Training) -> int:
    loss.check_target(training.y, training.target, family)
    return int(np.count_nonzero(training.y))
