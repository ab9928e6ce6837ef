"""A seeded sample of the scored rows, and what their number is worth against chance."""

import math
import zlib
from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.record import PredictionRecord
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats


def uniforms(batch: Batch, purpose: int) -> Floats:
    """One for each row. The outcomes seed them, so that no two partitions share theirs."""
    seed = zlib.crc32(np.ascontiguousarray(batch.y, float).tobytes())
    return np.random.default_rng([seed, purpose]).random(len(batch))


def sampled_rows(rows: ScoredRows, most: int) -> Batch:
    """About so many of them, in their order; or all, if they are no more."""
    parts = rows.batches.in_order().total(partial(_drawn, most / rows.n_rows))
    return Batch(*map(np.concatenate, zip(*parts, strict=True)))


def _drawn(share: float, batch: Batch) -> list[tuple[Floats, Floats, Floats]]:
    kept = replace(batch, offset=None).rows(uniforms(batch, purpose=1) < share)
    return [(np.asarray(kept.X), kept.y, kept.weights)]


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
