"""Cross-validation: each fold is predicted by a model that was made without it, by the same steps.

The model of all the rows only says how they are read and scored: its columns, classes and family.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from glasskern.editing.replay import first_columns, recorded_steps, replayed
from glasskern.estimators.base import Estimator, fitted_record
from glasskern.metrics.estimates import Clusters
from glasskern.model.record import Record
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.rows.given import GivenRows
from glasskern.runtime.arguments import check_count
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Ints
from glasskern.tables.frames import is_dask_frame
from glasskern.validation.challenger import (
    ChallengedBatch,
    challenger_numbers,
    check_model,
    columns_read,
    like_record,
    takes_numbers,
)
from glasskern.validation.dependence import cluster_labels, group_keys
from glasskern.validation.folds import Fold, Rows, Splits, fit_twin
from glasskern.validation.parts import Part, Reading
from glasskern.validation.validation import OutOfFold, Validation


def whole_fit(model: Any, X: Any, y: Any, weights: Any, cv: Any, progress: Progress) -> Any:
    """A fitted model, or else its twin of all the rows. An intensity must expect just so many."""
    if isinstance(cv, Integral | str) or not hasattr(cv, "split"):
        check_count("cv, unless it is a scikit-learn splitter,", cv, least=2)
    if is_dask_frame(X):
        raise TypeError("cv takes rows in memory, but X is a Dask frame. Hold out a part instead.")
    is_fitted = not isinstance(model, Estimator) or model.__sklearn_is_fitted__()
    if not is_fitted or fitted_record(model).kind == "intensity":
        progress("all rows")
        X = first_columns(fitted_record(model), X) if is_fitted else X
        return _quiet(clone(model)).fit(X, y, sample_weight=weights)
    record = fitted_record(model)
    recorded_steps(record)  # Refuses a history that cannot be repeated.
    record.refuse_unweighted(weights)
    return model


def cross_validated(
    model: Any,
    reading: Reading,
    given: GivenRows,
    X: Any,
    cv: Any,
    against: Any,
    level: float,
    progress: Progress,
) -> Validation:
    """`against` is a model to fit on each fold too, or None. Another library's gets X as it is."""
    whole = given.batches.whole
    record, batch = reading.scorer.record, reading.encoded(whole)
    rows = Rows(whole.X, whole.y, pd.Series(whole.weights, whole.X.index))
    splits = Splits.of(record, batch, rows, 1 if hasattr(cv, "split") else cv)
    challenger = None
    if against is not None:
        challenger = _Challenger(against, reading, rows, splits, X, np.flatnonzero(given.kept))
    pairs = splits.by(cv, X, given.kept) if hasattr(cv, "split") else splits.into(cv)
    parts, fits = [], []
    for k, (train, test) in enumerate(pairs):
        progress(fold := f"fold {k + 1} of {len(pairs)}")
        tested, theirs = Batch(*rows.take(test)[:2], whole.weights[test]), None
        if isinstance(whole, ChallengedBatch):
            tested = ChallengedBatch(**vars(tested), against=whole.against[test])
        with _speaking_of(fold):
            fit = fitted_record(_fitted_alike(model, rows, splits, train, test))
            if challenger:
                tested, theirs = challenger.on_fold(tested, train, test)
            parts.append(reading.part(tested, theirs, fit))
            fits.append((fit, replace(parts[-1].ours.batch, X=fit.encode(tested.X))))
    places = np.concatenate([test for _, test in pairs])
    folds = np.repeat(np.arange(len(pairs)), [len(test) for _, test in pairs])
    order = np.argsort(places, kind="stable")
    part, places = Part.joined(parts).rows(order), places[order]
    ours = replace(part.ours, folds=folds[order])
    part = part._replace(ours=ours, theirs=part.theirs and replace(part.theirs, folds=ours.folds))
    seen = np.unique(places)
    labels = cluster_labels(record, batch.rows(seen), group_keys(record, whole.X.iloc[seen]))
    clusters = Clusters.of(batch.rows(seen), labels).repeated(np.searchsorted(seen, places))
    found = OutOfFold(fits, places, clusters)
    return Validation(reading, given, LocalBatches([part]), level, found)


@dataclass(frozen=True)
class _Challenger:
    """A model to fit on each fold. `kept` are the places of the `rows` in X, as it was given."""

    model: Any
    reading: Reading
    rows: Rows
    splits: Splits
    X: Any
    kept: Ints

    def __post_init__(self) -> None:
        if takes_numbers(scorer := self.reading.scorer):
            check_model(scorer.record, self.model)
        else:
            like_record(scorer, self.model, self.reading.reader)

    def on_fold(self, tested: Batch, train: Ints, test: Ints) -> tuple[Batch, Record | None]:
        """The test rows with its means or probabilities; or else as they are, with its fit."""
        scorer = self.reading.scorer
        if isinstance(self.model, Estimator):
            twin, X = _fitted_alike(self.model, self.rows, self.splits, train, test), tested.X
            if not takes_numbers(scorer):
                return tested, fitted_record(twin)
        else:
            table = columns_read(self.X, self.model)
            trained, X = (_safe_indexing(table, self.kept[own]) for own in (train, test))
            twin = _other_fitted(self.model, trained, self.rows.take(train))
        numbers = challenger_numbers(scorer.record, X, twin)
        return ChallengedBatch(tested.X, tested.y, tested.weights, against=numbers), None


def _fitted_alike(model: Any, rows: Rows, splits: Splits, train: Ints, test: Ints) -> Any:
    """A calibration gets about the share of the training rows that it had, from a fifth to half."""
    record = fitted_record(model)
    rows, aside = rows._replace(X=first_columns(record, rows.X)), None
    if record.history and (last := record.history[-1]).action == "calibrate":
        n_parts = int(np.clip(round(1 + record.n_rows / float(last.details["rows"] or 1)), 2, 5))
        train, aside = (train[own] for own in splits.rows(train).into(n_parts)[-1])
    twin = fit_twin(model, Fold(rows.take(train), rows.take(test)), partial(_replayed, record))[0]
    return twin if aside is None else twin.calibrate(*rows.take(aside)[:2])


def _replayed(record: Record, twin: Any, rows: Rows) -> Any:
    return replayed(record, _quiet(twin), *rows)


def _quiet(model: Any) -> Any:
    """One bar speaks for all the fits."""
    return model.set_params(verbose=False)


def _other_fitted(model: Any, X: Any, rows: Rows) -> Any:
    if not hasattr(model, "get_params"):
        raise ValueError(
            f"against is a {type(model).__name__}, which can't be fitted again. Give a "
            "scikit-learn estimator, or predictions that were made without these rows."
        )
    prefix = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
    weights = (
        {f"{prefix}sample_weight": rows.weights.to_numpy()} if (rows.weights != 1).any() else {}
    )
    return clone(model).fit(X, rows.y, **weights)


@contextmanager
def _speaking_of(fold: str) -> Iterator[None]:
    """Warnings about the table have been given once, of all its rows."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("default", ConvergenceWarning)
        try:
            yield
        except ValueError as error:
            raise ValueError(f"cv could not fit or predict {fold}. {error}") from error
