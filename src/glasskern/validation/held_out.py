"""The test rows of a report or a command: their validation, their source, and their fits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.record import Record
from glasskern.rows.batches import Batch
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints
from glasskern.runtime.words import counted
from glasskern.validation.challenger import is_model
from glasskern.validation.scorer import Scorer
from glasskern.validation.scorers import scorer_of
from glasskern.validation.validate import validation_of
from glasskern.validation.validation import Validation

# So many rows' curves are held at once.
_BLOCK_ROWS = 20_000


@dataclass(frozen=True)
class HeldOut:
    """If other fits than the model's predict the rows, `source` follows their count in a sentence.

    `challenger` says what any is, and `has_by` whether the columns to check by were asked for.
    """

    checks: Validation
    is_weighted: bool = False
    source: str | None = None
    challenger: str | None = None
    refits_challenger: bool = False
    has_by: bool = False

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, weights: Any = None, **asked: Any) -> "HeldOut":
        """Takes the arguments of `validation_of`."""
        checks = validation_of(model, X, y, weights, **asked)
        against, cv, source = asked.get("against"), asked.get("cv"), None
        if checks.folds and not isinstance(cv, Integral):
            source = f"by cross-validation in {counted(len(checks.folds.fits), 'split')}"
        elif checks.folds:
            is_grouped = checks.sample.groups is not None and getattr(model, "time", None) is None
            source = f"by {cv}-fold cross-validation" + " of whole groups" * is_grouped
        name = type(against).__name__ if is_model(against) else "set of predictions"
        return cls(
            checks,
            is_weighted=weights is not None,
            source=source,
            challenger=None if against is None else name,
            refits_challenger=cv is not None and is_model(against),
            has_by=asked.get("by") is not None,
        )

    @property
    def n_rows(self) -> int:
        """Each counts once, however many splits test it."""
        folds = self.checks.folds
        return len(np.unique(folds.places)) if folds else self.rows.n_rows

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


def blocks(places: Ints) -> list[Ints]:
    return [places[block] for block in row_blocks(len(places), _BLOCK_ROWS)]
