"""From Dask's X, y and weights to partitions that hold the rows that count."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from glasskern.rows.cluster.checks import checked_total
from glasskern.rows.cluster.parts import Parts
from glasskern.rows.training import refuse_empty
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.tables.alignment import reorderings
from glasskern.tables.frames import as_frame, is_dask
from glasskern.tables.targets import part_weights, refuse_no_weight, target_series


@dataclass(frozen=True)
class Partition:
    frame: Any
    y: Any
    weights: Any

    def __len__(self) -> int:
        return len(self.frame)


@dataclass(frozen=True)
class Partitions:
    """`parts` hold a `Partition` each, with at least one row and no weight of zero."""

    parts: Parts
    names: list[Any]
    n_rows: int
    target: str

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, reader: str) -> "Partitions":
        if y is not None:
            _check_series("y", y, X)
        if sample_weight is not None:
            _check_series("sample_weight", sample_weight, X)
        target = target_series(None if y is None else y._meta, 0, reader).name
        names = list(as_frame(X._meta).columns)
        parts = Parts.zipped(X, y, sample_weight).map(_partition)
        given, kept, messages = zip(*checked_total(parts, _survey), strict=True)
        refuse_empty((sum(given), len(names)))
        for message in next(filter(None, messages), ()):
            warn(f"{message} This speaks of the first such partition.")
        if not any(kept):
            refuse_no_weight(sample_weight)
        parts = parts.where(kept).map(partial(_rows_that_count, reader))
        return cls(parts, names, sum(kept), target)


def _check_series(argument: str, values: Any, X: Any) -> None:
    if not is_dask(values) or values.ndim != 1 or not hasattr(values, "to_frame"):
        raise TypeError(
            f"X is a Dask frame, so {argument} must be a Dask series; got {type(values).__name__}."
        )
    if values.npartitions != X.npartitions:
        raise ValueError(
            f"X has {X.npartitions:,} partitions, but {argument} has {values.npartitions:,}. "
            "Take both from one Dask frame."
        )


def _partition(given: tuple[Any, Any, Any]) -> Partition:
    for argument, values in zip(("y", "sample_weight"), given[1:], strict=True):
        if values is not None and len(values) != len(given[0]):
            raise ValueError(
                f"A partition of X has {len(given[0]):,} rows, but that of {argument} has "
                f"{len(values):,}. Take both from one Dask frame."
            )
    return Partition(*given)


def _survey(part: Partition) -> list[tuple[int, int, list[str]]]:
    """The rows, those that count, and any warnings, which on a worker nobody would see."""
    kept = int(np.count_nonzero(part_weights(part.weights, len(part))))
    return [(len(part), kept, reorderings(part.frame, part.y, part.weights))]


def _rows_that_count(reader: str, part: Partition) -> Partition:
    frame, y = as_frame(part.frame), target_series(part.y, len(part), reader)
    weights: Floats = part_weights(part.weights, len(part))
    kept = weights > 0
    if kept.all():
        return Partition(frame, y, weights)
    return Partition(frame[kept], y[kept], weights[kept])
