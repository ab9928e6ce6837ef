"""A model's score on a Dask frame, from sums over its partitions."""

from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from glasskern.cluster.checks import checked_total
from glasskern.cluster.partitions import Partition, Partitions
from glasskern.core.losses import score_of
from glasskern.core.partitionwise import worker_copy
from glasskern.core.records import AdditiveRecord, Score
from glasskern.core.roles import role_values
from glasskern.core.scoring import deviances
from glasskern.functions.sums import TermSum
from glasskern.runtime.values import Floats
from glasskern.tables.targets import numeric_target


def accuracy(model: Any, rows: Partitions) -> float:
    right, weight = checked_total(rows.parts, partial(_right_weight, worker_copy(model)))
    return float(right / weight)


def explained_deviance(record: AdditiveRecord, rows: Partitions) -> float:
    """D², against the overall rate of all the partitions."""
    model, outcome, exposure = checked_total(rows.parts, partial(_deviance_sums, record))
    rate = outcome / exposure
    level = score_of(max(rate, 1e-300) if record.link == "log" else rate, record.link)
    constant = replace(record, scores=(Score(TermSum(level, ()), ()),), offset=None)
    null = checked_total(rows.parts, partial(_deviance_sums, constant))[0]
    return float(1 - model / null if null > 0 else model == 0)


def _right_weight(model: Any, part: Partition) -> Floats:
    return part.weights.sum() * np.array([model.score(part.frame, part.y, part.weights), 1])


def _deviance_sums(record: AdditiveRecord, part: Partition) -> Floats:
    X, y, weights = record.schema.encode(part.frame), numeric_target(part.y), part.weights
    deviance = weights.sum() * deviances(record, X, y, weights)[0]
    exposure = role_values(X, record.schema, record.exposure, "exposure")
    exposed = weights.sum() if exposure is None else weights @ exposure
    return np.array([deviance, weights @ y, exposed])
