"""The rows that a command fits to or scores on, as an estimator's three arguments."""

from typing import Any, NamedTuple

import pandas as pd

from glasskern.cli.inputs.target import Target
from glasskern.rows.given import GivenRows, given_rows
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.schema import Column
from glasskern.tables.targets import row_weights


class Dataset(NamedTuple):
    """`y` is None without a target, and `weights` without --weight."""

    X: Any
    y: Any
    weights: Any

    def where(self, mask: Any) -> "Dataset":
        return Dataset(*(None if part is None else part[mask] for part in self))

    def for_scoring(self) -> GivenRows:
        return given_rows(*self, "Scoring", needs_target=self.y is not None)


def read_dataset(X: Any, file: TableFile, goal: Target | None, weight: str | None) -> Dataset:
    """Those of X, which is from `file`, that have a target and a weight above zero."""
    y = goal.read(file) if goal else None
    if y is not None and len(y) < len(X):
        X = X.loc[y.index]
    if weight is None:
        return Dataset(X, y, None)
    name = file.find(weight, "--weight")
    cells = file.column(name, Column(name, "number")).loc[X.index].rename(name)
    weights = pd.Series(row_weights(cells, len(X)), X.index, name=name)
    return Dataset(X, y, weights).where(weights > 0)
