"""What a record keeps of its predictions for the training rows, which drift is measured against."""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import TypeVar

import numpy as np

from glasskern.model.computation import Computation
from glasskern.model.heads.quantiles import LevelsHead
from glasskern.model.operations import ArrayOperations
from glasskern.model.record import PredictionRecord, Record
from glasskern.model.summaries import Bins, TrainingPredictions, without_last_bits
from glasskern.model.terms import Term
from glasskern.rows.batches import Batch, Batches, LocalBatches
from glasskern.rows.summaries import bin_weights, column_values
from glasskern.runtime.sums import Sums
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, replace

AnyRecord = TypeVar("AnyRecord", bound=Record)

# A sample of so many rows adds about 0.0002 to a PSI. A wide table's is smaller, to fit a client.
_SAMPLE_ROWS, _SAMPLE_CELLS = 50_000, 10_000_000
# Each term's effects are held for one block at a time.
_BLOCK_ROWS = 8192


def with_training_predictions(record: AnyRecord, batches: Batches[Batch] | None) -> AnyRecord:
    """With all that drift needs of its terms, from encoded rows; or, for None, marked unknown."""
    if not isinstance(record, PredictionRecord):
        return record
    known = None if batches is None else _training_predictions(record, batches)
    return replace(record, training_predictions=known)


def rows_to_keep(batches: Batches[Batch], n_rows: int, n_columns: int) -> Batches[Batch]:
    """Rows that outlast a fit: all in memory, or a sample, since a cluster drops its own."""
    if batches.is_in_memory:
        return batches
    share = min(_SAMPLE_ROWS, _SAMPLE_CELLS / n_columns) / n_rows
    return _as_one(batches.in_order().total(partial(_sample, share)))


def row_terms(record: PredictionRecord, predictor: str) -> list[tuple[Term, set[int]]]:
    """The terms that a row alone settles, each with the columns that it reads."""
    terms = record.predictor(predictor).terms
    read = [(term, list(map(record.sources_of, term.features))) for term in terms]
    return [(term, set[int]().union(*sources)) for term, sources in read if all(sources)]


def parts(record: PredictionRecord, X: Floats) -> Floats:
    """Outputs × parts × rows: each explained predictor's `row_terms`, or else the prediction."""
    head, rows = record.head, ArrayOperations(len(X))
    if not head.explained:
        if isinstance(head, LevelsHead):  # A later calibration must not look like drift.
            head = replace(head, shifts=())
        found = head.outputs(Computation(rows, list(X.T), record.predictors, record.derived))
        return np.array([[found["prediction"]]])
    kept = [
        replace(
            record.predictor(name),
            terms=tuple(term for term, _ in row_terms(record, name)),
            covariance_root=None,
        )
        for name in head.explained
    ]
    computation = Computation(rows, list(X.T), kept, record.derived)
    effects = np.array([computation.effects(name) for name in head.explained])
    return effects.reshape(len(kept), len(kept[0].terms), len(X))


def totals_and_sums(record: PredictionRecord, batch: Batch) -> tuple[Batch, Sums]:
    """Each row's total of the `parts`, as a batch with a column for each output; and two sums.

    Those are "parts", Σ w·part, and "size", Σ w, where w is the weight times any exposure.
    """
    totals, sums, exposure = [], [], record.head.exposure
    sizes = batch.weights if exposure is None else batch.weights * batch.X[:, exposure]
    for rows in row_blocks(len(batch), _BLOCK_ROWS) or [slice(0)]:
        found = parts(record, np.asarray(batch.X[rows]))
        totals.append(found.sum(axis=1).T)
        sums.append(found @ sizes[rows])
    rounded = without_last_bits(np.concatenate(totals))
    return Batch(rounded, None, batch.weights), Sums(parts=np.sum(sums, axis=0), size=sizes.sum())


def _training_predictions(
    record: PredictionRecord, batches: Batches[Batch]
) -> TrainingPredictions | None:
    both = batches.map(partial(_quiet_totals_and_sums, record)).held()
    sums = both.total(itemgetter(1))
    if not (sums["size"] > 0 and np.isfinite(sums["parts"]).all()):
        return None
    totals: Batches[Batch] = both.map(itemgetter(0))
    if isinstance(totals, LocalBatches):  # As one table, they are sorted at once.
        totals = _as_one(totals.items)
    values = column_values(totals, dict.fromkeys(range(len(sums["parts"])), ()))
    empty = tuple(Bins.for_numbers(each.values, each.weights, ()) for each in values.values())
    bins = tuple(map(Bins.filled, empty, totals.total(partial(bin_weights, empty)).values()))
    is_whole = totals.total(len) >= record.n_rows
    return TrainingPredictions(bins, sums["parts"] / sums["size"] if is_whole else None)


def _quiet_totals_and_sums(record: PredictionRecord, batch: Batch) -> tuple[Batch, Sums]:
    with np.errstate(over="ignore", invalid="ignore"):  # Such sums are marked unknown.
        return totals_and_sums(record, batch)


def _sample(share: float, batch: Batch) -> list[Batch]:
    chosen = np.random.default_rng(len(batch)).random(len(batch)) < share
    return [Batch(batch.X[chosen], None, batch.weights[chosen])]


def _as_one(batches: Sequence[Batch]) -> Batches[Batch]:
    X, weights = zip(*((each.X, each.weights) for each in batches), strict=True)
    return LocalBatches.of(Batch(np.concatenate(X), None, np.concatenate(weights)))
