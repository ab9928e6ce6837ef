"""From a Dask frame with its target and weights to one batch per partition."""

from typing import Any

from glasskern.rows.batches import Batch
from glasskern.rows.cluster.batches import ClusterBatches
from glasskern.tables.frames import is_dask, is_dask_frame


def partitions(
    X: Any, y: Any = None, sample_weight: Any = None, *, y_is_table: bool = False
) -> ClusterBatches[Batch]:
    """The batches hold what Dask gives, unchecked but for its length."""
    for argument, values in (("y", y), ("sample_weight", sample_weight)):
        if values is not None:
            _check(argument, values, X, is_table=y_is_table and argument == "y")
    return ClusterBatches.zipped(X, y, sample_weight).map(_partition)


def _check(argument: str, values: Any, X: Any, *, is_table: bool) -> None:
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
