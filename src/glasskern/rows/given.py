"""From the X, y and weights that a user gives to batches of the rows that count."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from glasskern.rows.batches import Batch, Batches, LocalBatches
from glasskern.rows.cluster.partitions import partitions
from glasskern.runtime.sums import Sums
from glasskern.runtime.warning import warn
from glasskern.tables.alignment import reorderings
from glasskern.tables.frames import Name, as_frame, is_dask_frame
from glasskern.tables.targets import part_weights, refuse_no_weight, target_series

ReadTarget = Callable[[Any, int, str], Any]
"""From y, the number of rows and the reader's name to a series, or to a frame of lifetimes."""


@dataclass(frozen=True)
class GivenRows:
    """Each batch holds a frame, a target or None, and at least one row. No weight is zero.

    In memory, `kept` marks these rows among all that were given. `surveyed` has the results of
    surveys of X that an earlier pass took along. The `target` of lifetimes is the duration.
    """

    batches: Batches[Batch]
    names: list[Name]
    n_rows: int
    target: str | None
    kept: Any = None
    surveyed: Mapping[Any, Sums] = field(default_factory=dict)
    largest_weight: float = 1.0
    is_weighted: bool = False
    """Whether the rows that were given differ in weight."""


def given_rows(
    X: Any,
    y: Any,
    sample_weight: Any,
    reader: str,
    *,
    needs_target: bool = True,
    read_target: ReadTarget = target_series,
) -> GivenRows:
    """Check the rows, and drop those without weight. `reader` names the caller in messages."""
    y, read = (y, read_target) if needs_target else (None, None)
    if is_dask_frame(X):
        return _of_dask(X, y, sample_weight, reader, read)
    frame = as_frame(X)
    _refuse_empty(frame.shape)
    weights = part_weights(sample_weight, len(frame))
    if not weights.any():
        refuse_no_weight(sample_weight)
    batch = _rows_that_count(reader, read, Batch(frame, y, weights))
    for message in reorderings(X, y, sample_weight):
        warn(message)
    target = _target_name(batch.y) if read else None
    names, largest = list(frame.columns), float(weights.max())
    of_weights = largest, bool(weights.min() < largest)
    return GivenRows(LocalBatches([batch]), names, len(batch), target, weights > 0, {}, *of_weights)


def _refuse_empty(shape: tuple[int, int]) -> None:
    if 0 in shape:
        lack = "no rows" if shape[0] == 0 else "no columns to learn from"
        raise ValueError(f"The table has {lack}: its shape is {shape}.")


def _of_dask(X: Any, y: Any, sample_weight: Any, reader: str, read: ReadTarget | None) -> GivenRows:
    batches = partitions(X, y, sample_weight, y_is_table=read is not target_series)
    target = _target_name(read(getattr(y, "_meta", None), 0, reader)) if read else None
    names = list(as_frame(X._meta).columns)
    given, kept, least, largest, messages = zip(*batches.total(_survey), strict=True)
    _refuse_empty((sum(given), len(names)))
    for message in next(filter(None, messages), ()):
        warn(f"{message} This speaks of the first such partition.")
    if not any(kept):
        refuse_no_weight(sample_weight)
    counted = batches.where(kept).map(partial(_rows_that_count, reader, read))
    of_weights = max(largest), min(least) < max(largest)
    return GivenRows(counted, names, sum(kept), target, None, {}, *of_weights)


def _target_name(y: Any) -> str:
    return str(y.name if y.ndim == 1 else y.columns[0])


def _survey(batch: Batch) -> list[tuple[int, int, float, float, list[str]]]:
    """The rows, those that count, the weights' range, and warnings, which a worker cannot show."""
    weights = part_weights(batch.weights, len(batch))
    ends = float(weights.min(initial=np.inf)), float(weights.max(initial=0))
    messages = reorderings(batch.X, batch.y, batch.weights)
    return [(len(batch), int(np.count_nonzero(weights)), *ends, messages)]


def _rows_that_count(reader: str, read: ReadTarget | None, given: Batch) -> Batch:
    y = read(given.y, len(given), reader) if read else None
    batch = Batch(as_frame(given.X), y, part_weights(given.weights, len(given)))
    return batch if batch.weights.all() else batch.rows(batch.weights > 0)
