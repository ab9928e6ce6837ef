"""A report's test rows: their validation, where they came from, and the fits that predict them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from glasskern.estimators.base import fitted_record
from glasskern.metrics.follow_up import FollowUp
from glasskern.metrics.scored_rows import ScoredRows, check_lifetimes
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.record import Record
from glasskern.rows.batches import Batch
from glasskern.rows.given import given_rows
from glasskern.runtime.values import Floats
from glasskern.tables.cells import from_seconds
from glasskern.tables.lifetimes import DURATION, EVENT, lifetime_array, lifetime_frame
from glasskern.validation.challenger import is_model
from glasskern.validation.scorer import Scorer
from glasskern.validation.scorers import scorer_of
from glasskern.validation.validate import validation
from glasskern.validation.validation import Validation


@dataclass(frozen=True)
class HeldOut:
    """If other fits than the model's predict the rows, `source` follows their count in a sentence.

    `challenger` says what any is, and `has_by` whether the columns to check by were asked for.
    """

    checks: Validation
    is_weighted: bool = False
    source: str | None = None
    challenger: str | None = None
    has_by: bool = False

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, weights: Any = None, **asked: Any) -> "HeldOut":
        """Takes the arguments of `validation`."""
        if asked.get("times") is None:
            asked["times"] = default_times(model, X, y, weights)
        with warnings.catch_warnings():  # The page says these in their places.
            warnings.filterwarnings("ignore", "X has .* within the dates|The model takes the outc")
            checks = validation(model, X, y, weights, **asked)
        against, source = asked.get("against"), None
        if checks.folds:
            source = f"by {len(checks.folds.fits)}-fold cross-validation"
            is_grouped = checks.sample.groups is not None and isinstance(asked["cv"], int)
            source += " of whole groups" * (is_grouped and getattr(model, "time", None) is None)
        name = type(against).__name__ if is_model(against) else "set of predictions"
        challenger = None if against is None else name
        return cls(checks, weights is not None, source, challenger, asked.get("by") is not None)

    @property
    def scorer(self) -> Scorer[Any]:
        return self.checks.scorer

    @property
    def rows(self) -> ScoredRows:
        return self.checks.rows

    @property
    def batch(self) -> Batch | None:
        """None for rows on Dask, which only get what `validate` gives."""
        return self.checks.sample.ours.batch if self.rows.batches.is_in_memory else None

    @property
    def last_fit(self) -> tuple[Any, Batch | None]:
        """For what only one fit can show: its record, and its own test rows."""
        folds = self.checks.folds
        return folds.fits[-1] if folds else (self.scorer.record, self.batch)

    @property
    def coverage(self) -> dict[float, float]:
        """For each level of quantile that the model has, the share of outcomes at or below it."""
        folds = [(each.coverage(rows), rows.batches) for each, rows in self._scorers]
        if len(folds) == 1:
            return folds[0][0]
        weights = [batches.whole.weights.sum() for _, batches in folds]
        shares = np.average([list(own.values()) for own, _ in folds], 0, weights)
        return dict(zip(folds[0][0], shares.tolist(), strict=True))

    @property
    def n_outside(self) -> int:
        """The rows that lie past a density's bounds."""
        return sum(each.count_outside(rows) for each, rows in self._scorers)

    @property
    def _scorers(self) -> list[tuple[Scorer[Any], ScoredRows]]:
        fits = self.checks.folds.fits if self.checks.folds else []
        each = [(scorer_of(fit), ScoredRows.of_batch(rows)) for fit, rows in fits]
        return each or [(self.scorer, self.rows)]

    def predicted(
        self, predict: Callable[[Any, Batch], Floats], chosen: Any = slice(None)
    ) -> Floats:
        """For the `chosen` rows of `batch`, each by the fit that did not see it."""
        batch = self.checks.sample.ours.batch
        if (folds := self.checks.sample.ours.folds) is None:
            return predict(self.scorer.record, batch.rows(chosen))
        places, folds, found = np.arange(len(batch))[chosen], folds[chosen], []
        for k in np.unique(folds):
            (fit, X), own = self._fits[k], places[folds == k]
            found.append(predict(fit, replace(batch.rows(own), X=X[own])))
        return np.concatenate(found)[np.argsort(np.argsort(folds, kind="stable"))]

    @cached_property
    def _fits(self) -> list[tuple[Record, Floats]]:
        """With all the rows, as each encodes them."""
        assert self.checks.folds
        frame = self.checks.given.batches.whole.X.iloc[self.checks.folds.places]
        return [(fit, fit.schema.encode(frame)) for fit, _ in self.checks.folds.fits]


def default_times(model: Any, X: Any, y: Any, weights: Any) -> Any:
    """A survival model's horizon, unless no row is at risk then. Then it is their last event."""
    head = getattr(fitted_record(model), "head", None)
    if not isinstance(head, HazardHead):
        return None
    rows = given_rows(X, y, weights, type(model).__name__, read_target=lifetime_frame)
    check_lifetimes(rows, head.target)
    causes, time = head.target.causes, head.horizon
    lifetimes = np.concatenate(rows.batches.total(lambda batch: [lifetime_array(batch.y, causes)]))
    if time > lifetimes[:, DURATION].max() or not FollowUp(lifetimes).tells_of(time):
        time = max(lifetimes[lifetimes[:, EVENT] == lifetimes[:, EVENT].max(), DURATION])
    return [from_seconds(time, "duration" if head.target.is_span else "number")]
