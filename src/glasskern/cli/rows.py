"""The rows that `fit` learns from or scores on."""

from typing import Any, NamedTuple

import pandas as pd

from glasskern.cli.target import Target
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.schema import Column
from glasskern.tables.targets import row_weights


class Rows(NamedTuple):
    """`y` is None without a target, and `weights` without --weight."""

    X: Any
    y: Any
    weights: Any

    def where(self, mask: Any) -> "Rows":
        return Rows(*(None if part is None else part[mask] for part in self))


def read_rows(X: Any, file: TableFile, goal: Target | None, weight: str | None) -> Rows:
    """Those of X, which is from `file`, that have a target and a weight above zero."""
    y = goal.read(file) if goal else None
    if y is not None and len(y) < len(X):
        X = X.loc[y.index]
    if weight is None:
        return Rows(X, y, None)
    name = file.find(weight, "--weight")
    cells = file.column(name, Column(name, "number")).loc[X.index].rename(name)
    weights = pd.Series(row_weights(cells, len(X)), X.index, name=name)
    return Rows(X, y, weights).where(weights > 0)
