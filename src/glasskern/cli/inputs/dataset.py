"""The rows that a command fits to or scores on, as an estimator's three arguments."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from glasskern.cli.inputs.target import Target
from glasskern.rows.given import GivenRows, given_rows
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.frames import is_dask
from glasskern.tables.lifetimes import EVENT, lifetime_frame
from glasskern.tables.schema import Column
from glasskern.tables.targets import row_weights, target_series


class Dataset(NamedTuple):
    """`y` is None without a target, and `weights` without --weight."""

    X: Any
    y: Any
    weights: Any

    @property
    def has_lifetimes(self) -> bool:
        return self.y is not None and self.y.ndim == 2

    @property
    def events(self) -> Any:
        """Of lifetimes: 1 where the event happened, and 0 where the row is censored."""
        return self.y[self.y.columns[EVENT]]

    @property
    def weighted_events(self) -> Any:
        return self.events if self.weights is None else self.events * self.weights

    def has_events(self) -> bool:
        """In a row that counts. It takes a pass on Dask."""
        found = self.weighted_events.any()
        return bool(found.compute() if is_dask(self.y) else found)

    def where(self, mask: Any) -> "Dataset":
        return Dataset(*(None if part is None else part[mask] for part in self))

    def chosen(self, name: Any, is_chosen: Callable[[Any], Any]) -> "Dataset":
        """The rows that a test of one column's cells chooses, in memory or on Dask."""
        by = self.X[name]

        def part(cells: Any) -> Any:
            if is_dask(cells):
                return cells.map_partitions(_chosen, by, is_chosen, meta=cells._meta)
            return _chosen(cells, by, is_chosen)

        return Dataset(*(None if cells is None else part(cells) for cells in self))

    def for_scoring(self) -> GivenRows:
        read = lifetime_frame if self.has_lifetimes else target_series
        return given_rows(*self, "Scoring", needs_target=self.y is not None, read_target=read)


def _chosen(cells: Any, by: Any, is_chosen: Callable[[Any], Any]) -> Any:
    return cells[is_chosen(by)]


def read_dataset(X: Any, file: TableFile, target: Target | None, weight: str | None) -> Dataset:
    """Those of X, which is from `file`, that have a target and a weight above zero."""
    y = target.read(file) if target else None
    if y is not None and len(y) < len(X):
        X = X.loc[y.index]
    if weight is None:
        return Dataset(X, y, None)
    name = file.find(weight, "--weight")
    cells = file.column(name, Column(name, "number")).loc[X.index].rename(name)
    weights = pd.Series(row_weights(cells, len(X)), X.index, name=name)
    return Dataset(X, y, weights).where(weights > 0)
