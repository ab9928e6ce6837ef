"""From the X, y and weights that a user gives to batches of the rows that count."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from glasskern.rows.batches import Batch, Batches, LocalBatches
from glasskern.rows.cluster.batches import ClusterBatches
from glasskern.runtime.sums import Sums
from glasskern.runtime.warning import warn
from glasskern.tables.frames import Name, as_frame, is_dask, is_dask_frame
from glasskern.tables.targets import (
    part_weights,
    refuse_no_weight,
    reorderings,
    row_weights,
    target_series,
    warn_if_reordered,
)

ReadTarget = Callable[[Any, int, str], Any]
"""From y, the number of rows and the reader's name to a series, or to a frame of lifetimes."""


@dataclass(frozen=True)
class GivenRows:
    """Each batch holds a frame, a target or None, and at least one row. No weight is zero.

    In memory, `kept` marks these rows among all that were given. `storages` is the schema's first
    survey, if an earlier pass took it along. The `target` of lifetimes is the duration.
    """

    batches: Batches[Batch]
    names: list[Name]
    n_rows: int
    target: str | None
    kept: Any = None
    storages: Sums | None = None
    largest_weight: float = 1.0
    is_weighted: bool = False
    """Whether the rows that were given differ in weight."""
    dtypes: Any = ()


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
    weights = row_weights(sample_weight, len(frame))
    batch = _rows_that_count(reader, read, Batch(frame, y, weights))
    warn_if_reordered(X, y, sample_weight)
    target = _target_name(batch.y) if read else None
    return GivenRows(
        LocalBatches([batch]),
        list(frame.columns),
        len(batch),
        target,
        kept=weights > 0,
        largest_weight=float(weights.max()),
        is_weighted=bool(weights.min() < weights.max()),
        dtypes=frame.dtypes,
    )


def _refuse_empty(shape: tuple[int, int]) -> None:
    if 0 in shape:
        lack = "no rows" if shape[0] == 0 else "no columns to learn from"
        raise ValueError(f"The table has {lack}: its shape is {shape}.")


def _of_dask(X: Any, y: Any, sample_weight: Any, reader: str, read: ReadTarget | None) -> GivenRows:
    if y is not None:
        _check_partitions("y", y, X, is_table=read is not target_series)
    if sample_weight is not None:
        _check_partitions("sample_weight", sample_weight, X, is_table=False)
    batches = ClusterBatches.zipped(X, y, sample_weight).map(_partition)
    target = _target_name(read(getattr(y, "_meta", None), 0, reader)) if read else None
    names = list(as_frame(X._meta).columns)
    given, kept, least, largest, messages = zip(*batches.total(_survey), strict=True)
    _refuse_empty((sum(given), len(names)))
    for message in next(filter(None, messages), ()):
        warn(f"{message} This speaks of the first such partition.")
    if not any(kept):
        refuse_no_weight(sample_weight)
    counted = batches.where(kept).map(partial(_rows_that_count, reader, read))
    top = max(largest)
    return GivenRows(
        counted,
        names,
        sum(kept),
        target,
        largest_weight=top,
        is_weighted=min(least) < top,
        dtypes=X._meta.dtypes,
    )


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


def _check_partitions(argument: str, values: Any, X: Any, *, is_table: bool) -> None:
    is_series = is_dask(values) and values.ndim == 1 and hasattr(values, "to_frame")
    if not (is_dask_frame(values) if is_table else is_series):
        wanted = "frame of two or three columns" if is_table else "series"
        raise TypeError(
            f"X is a Dask frame, so {argument} must be a Dask {wanted}; "
            f"got {type(values).__name__}."
        )
    if values.npartitions != X.npartitions:
        raise ValueError(
            f"X has {X.npartitions:,} partitions, but {argument} has {values.npartitions:,}. "
            "Take both from one Dask frame."
        )


def _partition(given: tuple[Any, Any, Any]) -> Batch:
    for argument, values in zip(("y", "sample_weight"), given[1:], strict=True):
        if values is not None and len(values) != len(given[0]):
            raise ValueError(
                f"A partition of X has {len(given[0]):,} rows, but that of {argument} has "
                f"{len(values):,}. Take both from one Dask frame."
            )
    return Batch(*given)
