"""The base of every estimator: check the arguments, call a solver, keep one frozen record."""

from functools import partial
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from glasskern.core.usual import usual_shares
from glasskern.model.certificate import shortfall
from glasskern.model.record import Record, Score
from glasskern.rows.training import Training, read_target, refuse_gaps, weighted_rows
from glasskern.runtime.arguments import check_count, check_flag, check_positive
from glasskern.runtime.progress import Progress, progress_bar
from glasskern.runtime.threads import single_threaded_blas
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.tables.alignment import warn_if_reordered
from glasskern.tables.inference import numbers_only_schema
from glasskern.tables.schema import Schema

RecordType = TypeVar("RecordType", bound=Record)


class Estimator(BaseEstimator, Generic[RecordType]):
    """A subclass writes `_check_arguments` and `_solve`; and `_schema`, if it takes any table."""

    _takes_any_table: ClassVar[bool] = False
    """Whether X may hold text and gaps."""
    _takes_dask: ClassVar[bool] = False
    """Whether X may be a Dask frame."""

    tol: float
    max_iter: int
    verbose: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the table X. Weights multiply the rows' losses; a row of weight 0 is no row."""
        check_positive("tol", self.tol)
        check_count("max_iter", self.max_iter)
        check_flag("verbose", self.verbose)
        self._check_arguments()
        training = self._training(X, y, sample_weight)
        with single_threaded_blas(), progress_bar(self._name, self.verbose) as progress:
            record = self._solve(training, progress)
        if not np.isfinite(record.certificate.objective):
            raise ValueError(
                f"{self._name} could not fit these rows, as its loss left the range of a float. "
                "Look for mistyped values of extreme size in the target, the weights and X."
            )
        self._adopt(record)
        if not record.certificate.converged:
            message = shortfall(record.certificate, self._name, self.max_iter)
            warn(message, ConvergenceWarning)
        return self

    def _check_arguments(self) -> None:
        raise NotImplementedError

    def _solve(self, training: Training, progress: Progress) -> RecordType:
        raise NotImplementedError

    def _schema(self, frame: Any, weights: Floats) -> Schema:
        return numbers_only_schema(frame, self._name)

    def _training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        frame, weights, kept = weighted_rows(X, sample_weight)
        tags = self.__sklearn_tags__()
        values, target, classes = np.empty(0), None, ()  # type: Floats, str | None, tuple
        if tags.target_tags.required:
            classify = is_classifier(self)
            values, target, classes = read_target(y, kept, classify=classify, reader=self._name)
            warn_if_reordered(X, y)
        if len(classes) > 2 and not tags.classifier_tags.multi_class:
            raise ValueError(
                f"Only binary classification is supported. The target {target!r} has "
                f"{len(classes)} classes, and {self._name} takes two."
            )
        schema = self._schema(frame, weights)
        return Training(schema, self._encode(frame, schema), values, weights, kept, target, classes)

    def _encode(self, X: Any, schema: Schema, fitted: Score | None = None) -> Floats:
        """With a `fitted` score, warn of rows that are far from those that it was fitted on."""
        usual = None
        if fitted is not None and self._takes_any_table:
            usual = partial(usual_shares, self._fitted, fitted)
        matrix = schema.encode(X, self._name, usual)
        if not self._takes_any_table:
            refuse_gaps(matrix, schema, self._name)
        return matrix

    def _adopt(self, record: RecordType) -> Self:
        """Become the fitted model that the record describes, be it new or read from a file."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._record = record
        self.certificate_ = record.certificate
        self.n_iter_ = record.certificate.iterations
        self.n_features_in_ = len(record.schema.columns)
        if all(isinstance(name, str) for name in record.schema.names):
            self.feature_names_in_ = np.array(record.schema.names, dtype=object)
        if record.classes:
            is_text = isinstance(record.classes[0], str)
            self.classes_ = np.array(record.classes, dtype=object if is_text else None)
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
