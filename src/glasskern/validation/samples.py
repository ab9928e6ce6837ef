"""A seeded sample of the scored rows, and what their number is worth against chance."""

import math
import zlib
from functools import partial

import numpy as np

from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.reading.future import series_places
from glasskern.model.reading.outcomes import draws
from glasskern.model.record import PredictionRecord
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats

# They give a variance to within about 14%.
_DRAWS = 100


def uniforms(batch: Batch, purpose: int) -> Floats:
    """One for each row. The outcomes seed them, so that no two partitions share theirs."""
    seed = zlib.crc32(np.ascontiguousarray(batch.y, float).tobytes())
    return np.random.default_rng([seed, purpose]).random(len(batch))


def sampled_rows(rows: ScoredRows, most: int) -> Batch:
    """About so many of them, in their order; or all, if they are no more."""
    return rows.batches.map(partial(_drawn, most / rows.n_rows)).gathered()


def _drawn(share: float, batch: Batch) -> Batch:
    kept = batch.rows(uniforms(batch, purpose=1) < share)
    return Batch(np.asarray(kept.X), kept.y, kept.weights)


def count_fitted(record: PredictionRecord, X: Floats) -> int:
    """The rows that are no forecast, since their series' states were fitted up to a later date."""
    if not (record.has_states and record.timeline):
        return 0
    places = series_places(record, X)
    return int(np.sum((places >= 0) & (X[:, record.time] <= record.timeline.last_dates[places])))


def variance_inflation(record: PredictionRecord, batch: Batch, values: Floats) -> float:
    """How many times the variance of their mean is that of independent rows; at least 1.

    With a time or groups, it is read from the totals of √n runs of rows (batch means). Rows are in
    the order of their time, or else as given, since all new groups have one code.
    """
    if record.time is None and not any(column.is_group for column in record.schema.columns):
        return 1.0
    parts = batch.weights * (values - np.average(values, weights=batch.weights))
    if record.time is not None:
        parts = parts[np.argsort(batch.X[:, record.time], kind="stable")]
    totals = np.add.reduceat(parts, np.arange(0, len(parts), math.isqrt(len(parts))))
    return max(float(totals @ totals / (parts @ parts)), 1.0) if parts.any() else 1.0


def shared_error(record: PredictionRecord, batch: Batch) -> float:
    """The share of a row's variance by which the dates of a forecast stray together.

    It is read from the model's joint draws, since in the rows it would look like a bias.
    """
    if not record.has_states or record.is_edited:
        return 0.0
    labels = dict.fromkeys(range(len(record.features)), np.zeros(len(batch), np.uint64))
    drawn = draws(record, batch.X, labels, _DRAWS, 0, np.random.default_rng(0))
    drawn -= drawn.mean(axis=1, keepdims=True)
    parts = drawn * (batch.weights / np.maximum(drawn.std(axis=1), 1e-300))[:, None]
    inflation = np.sum(parts.sum(axis=0) ** 2) / max(np.sum(parts**2), 1e-300)
    return float(np.clip((inflation - 1) / len(np.unique(batch.X[:, record.time])), 0, 1))
