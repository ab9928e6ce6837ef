"""The base of every estimator: check the arguments, call a solver, keep one frozen record."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from glasskern.describing.html import summary_html
from glasskern.estimators.fitting.stray_dates import without_stray_dates
from glasskern.metrics.reference import rows_to_keep, with_training_predictions
from glasskern.model.certificate import shortfall
from glasskern.model.new_rows import refuse_missing_values
from glasskern.model.operations import label_array
from glasskern.model.reading.events import events_frame
from glasskern.model.record import Record
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.given import GivenRows, given_rows
from glasskern.rows.inference import numbers_only_schema
from glasskern.rows.target_kinds import CLASSES, NUMBERS, TargetKind
from glasskern.rows.training import TrainingSet
from glasskern.runtime.arguments import check_count, check_flag, check_positive
from glasskern.runtime.progress import Progress, progress_bar
from glasskern.runtime.threads import single_threaded_blas
from glasskern.runtime.values import Floats, replace
from glasskern.runtime.warning import warn
from glasskern.tables.frames import as_frame, is_dask_frame
from glasskern.tables.schema import Schema
from glasskern.tables.targets import Label

RecordType = TypeVar("RecordType", bound=Record)


class Estimator(BaseEstimator, Generic[RecordType]):
    """A subclass writes `_check_arguments`, `_solve` and `_accepts`.

    If it takes text and missing values, it also writes `_schema`.
    """

    _takes_any_table: ClassVar[bool] = False
    """Whether X may hold text and missing values."""
    _takes_dask: ClassVar[bool] = False
    """Whether X may be a Dask frame. Such a fit never needs X as one matrix."""

    tol: float
    max_iter: int
    verbose: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the table X. Weights multiply the rows' losses; a row of weight 0 is no row."""
        check_positive("tol", self.tol)
        check_count("max_iter", self.max_iter)
        check_flag("verbose", self.verbose)
        fitter = self._with_listed_arguments()
        fitter._check_arguments()
        training = fitter._training(fitter._given(X, y, sample_weight))
        kept = rows_to_keep(training.batches, training.n_rows, len(training.schema.columns))
        with single_threaded_blas(), progress_bar(self._name, self.verbose) as progress:
            record = fitter._fitted_record(training, kept, progress)
        certificate = record.certificate
        assert certificate
        if not np.isfinite(certificate.objective):
            raise ValueError(
                f"{self._name} could not fit these rows, as its loss left the range of a float. "
                "Look for mistyped values of extreme size in the target, the weights and X."
            )
        with single_threaded_blas():
            record = fitter._with_summaries(record, kept)
        self._adopt(record)
        if not certificate.converged:
            message = shortfall(certificate, self._name, self.max_iter)
            warn(message, ConvergenceWarning)
        return self

    def _with_listed_arguments(self) -> Self:
        """A copy for one fit, since an iterator can be read only once."""
        fitter = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, Iterator):
                setattr(fitter, name, list(value))
        return fitter

    def _fitted_record(
        self, training: TrainingSet, kept: Batches[Batch], progress: Progress
    ) -> RecordType:
        """The rows that are `kept` outlast a fit."""
        return self._completed(self._solve(training, progress))

    def _with_summaries(self, record: RecordType, kept: Batches[Batch]) -> RecordType:
        return with_training_predictions(record, kept)

    def _completed(self, record: RecordType) -> RecordType:
        """With any part of the model that the solver did not fit."""
        return record

    def _check_arguments(self) -> None:
        raise NotImplementedError

    def _solve(self, training: TrainingSet, progress: Progress) -> RecordType:
        raise NotImplementedError

    @classmethod
    def _accepts(cls, record: Any) -> bool:
        """Whether this class could have fitted the record, which comes from a file."""
        raise NotImplementedError

    def _schema(self, given: GivenRows, mean_target: float) -> Schema:
        return numbers_only_schema(given.batches.whole.X, self._name)

    def _target_kind(self) -> TargetKind:
        return CLASSES if is_classifier(self) else NUMBERS

    def _given(self, X: Any, y: Any, sample_weight: Any) -> GivenRows:
        if is_dask_frame(X) and not self._takes_dask:
            as_frame(X)  # Refuses it, and names the estimators that take one.
        needs_target = self.__sklearn_tags__().target_tags.required
        return given_rows(
            X,
            y,
            sample_weight,
            self._name,
            needs_target=needs_target,
            read_target=self._target_kind().read,
        )

    def _training(self, given: GivenRows) -> TrainingSet:
        encoded = partial(
            TrainingSet.of,
            choose_schema=self._schema,
            kind=self._target_kind(),
            n_jobs=self._n_jobs,
            shares_columns=self._takes_dask,
        )
        training = encoded(given)
        time, series = getattr(self, "time", None), getattr(self, "series", None)
        if usual := without_stray_dates(given, training, time, series):
            training = encoded(usual)
        if len(training.classes) > 2 and not self.__sklearn_tags__().classifier_tags.multi_class:
            raise ValueError(
                f"Only binary classification is supported. The target {training.target!r} has "
                f"{len(training.classes)} classes, and {self._name} takes two."
            )
        if not self._takes_any_table:
            refuse_missing_values(training.whole.X, training.schema, self._name)
        if given.target is None:
            return training
        return training.with_copies(getattr(self, "frequency_weights", False))

    def _encode(self, X: Any) -> Floats:
        return self._fitted.encode(X, self._name)

    def _outputs(self, X: Any) -> dict[str, Any]:
        """By the names that the command and the exports use."""
        record: Any = self._fitted
        outputs: dict[str, Any] = record.outputs(self._encode(X), self._n_jobs)
        return outputs

    def _adopt(self, record: RecordType) -> Self:
        """Become the fitted model that the record describes, be it new or read from a file."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._record = record
        self.certificate_ = record.certificate
        self.history_ = [change.as_dict() for change in record.history]
        self.n_iter_ = record.certificate.iterations if record.certificate else 0
        names = record.schema.offered_names
        self.n_features_in_ = len(names)
        if all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        if (model := record.as_prediction()) and model.time is not None:
            self.events_ = events_frame(model)
        if record.classes:
            self.classes_ = label_array(record.classes)
        for name, value in (record.choices | record.arrays).items():
            setattr(self, f"{name}_", value)
        return self

    @property
    def _fitted(self) -> RecordType:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._record

    @property
    def _name(self) -> str:
        return type(self).__name__

    @property
    def _n_jobs(self) -> int | None:
        return getattr(self, "n_jobs", None)

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """A notebook shows a fitted model's summary, in place of scikit-learn's diagram."""
        diagram: Callable[[], str] = super()._repr_html_  # Absent if the user asked for text.
        if not self.__sklearn_is_fitted__():
            return diagram
        return partial(summary_html, self._record, self._name)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        html = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self), **html}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_record")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = self._takes_any_table
        return tags


def fitted_record(model: object) -> Record:
    """The record of a fitted glasskern estimator: all that the outputs may read."""
    if not isinstance(model, Estimator):
        raise TypeError(f"Expected a fitted glasskern estimator, but got {type(model).__name__}.")
    record: Record = model._fitted
    return record


def outputs_of(model: Estimator[Any], X: Any) -> dict[str, Any]:
    """The columns that `glasskern predict` writes."""
    return model._outputs(X)


def with_classes(model: Estimator[Any], classes: tuple[Label, ...]) -> Any:
    """The fitted classifier, with these labels in place of its own."""
    record = model._fitted
    return model._adopt(replace(record, head=replace(record.head, classes=classes)))
