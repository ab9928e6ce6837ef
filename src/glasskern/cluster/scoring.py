"""A model's score on a Dask frame, from sums over its partitions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from glasskern.core.scoring import mean_deviance, null_model, null_sums
from glasskern.estimators.partitionwise import worker_copy
from glasskern.model.record import AdditiveRecord
from glasskern.rows.cluster.checks import checked_total
from glasskern.rows.cluster.partitions import Partition, Partitions
from glasskern.runtime.values import Floats
from glasskern.tables.targets import numeric_target


def accuracy(model: Any, rows: Partitions) -> float:
    right, weight = checked_total(rows.parts, partial(_right_weight, worker_copy(model)))
    return float(right / weight)


def explained_deviance(record: AdditiveRecord, rows: Partitions) -> float:
    """D², against the best constant for all the partitions."""
    null = null_model(record, checked_total(rows.parts, partial(_null_sums, record)))
    ours, theirs = checked_total(rows.parts, partial(_deviance_sums, (record, null)))
    return float(1 - ours / theirs if theirs > 0 else ours == 0)


def _right_weight(model: Any, part: Partition) -> Floats:
    return part.weights.sum() * np.array([model.score(part.frame, part.y, part.weights), 1])


def _null_sums(record: AdditiveRecord, part: Partition) -> Floats:
    return null_sums(record, record.schema.encode(part.frame), numeric_target(part.y), part.weights)


def _deviance_sums(records: Sequence[AdditiveRecord], part: Partition) -> Floats:
    X, y = records[0].schema.encode(part.frame), numeric_target(part.y)
    means = [mean_deviance(record, X, y, part.weights) for record in records]
    return part.weights.sum() * np.array(means)
