"""Targets and weights: checked, and turned into numbers. They match the rows of X by position."""

from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from glasskern.runtime.values import Floats, Ints
from glasskern.runtime.warning import warn
from glasskern.runtime.words import counted
from glasskern.tables.arrow import is_arrow_column
from glasskern.tables.cells import as_numbers, stored_kind
from glasskern.tables.frames import as_series, as_table
from glasskern.tables.levels import two_spellings

Label = bool | int | float | str

UNNAMED = "y"
"""The name of a target that has none."""

_SHOWN_LABELS = 3


class RowError(ValueError):
    """A fault in some rows. Its fields let those of a table's parts be added up.

    `fault` is the message before and after the words that count the rows.
    """

    def __init__(self, fault: tuple[str, str], count: int, first: int) -> None:
        super().__init__(fault, count, first)
        self.fault, self.count, self.first = fault, count, first

    def __str__(self) -> str:
        rows = f"{counted(self.count, 'row')}, first at position {self.first:,}"
        return f"{self.fault[0]} in {rows}.{self.fault[1]}"


def target_series(y: Any, n_rows: int, reader: str) -> Any:
    """Return y as a series with one cell per row; its name is that of y, or "y"."""
    require_target(y, reader)
    name = getattr(y, "name", None)
    if len(_shape(y)) != 1:
        table = as_table(y) if len(_shape(y)) == 2 else y
        name = next(iter(getattr(table, "columns", ())), None)
        y = column_or_1d(table, warn=True)
    series = as_series(y).rename(UNNAMED if name in (None, "") else str(name))
    check_target_length(len(series), n_rows)
    if isinstance(getattr(series.dtype, "categories", None), pd.IntervalIndex):
        return series.cat.rename_categories(str)  # The bins of pd.cut, as text.
    return series


def require_target(y: Any, reader: str) -> None:
    if y is None:
        raise ValueError(f"{reader} requires y to be passed, but the target y is None.")


def check_target_length(length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but the target has {length:,}.")


def scored_labels(y: Any, n_rows: int, reader: str) -> Any:
    """The true classes, in a form that scikit-learn's metrics take."""
    series = target_series(y, n_rows, reader)
    _refuse_missing(series.isna().to_numpy(), series.name)
    return series.astype(object).infer_objects().to_numpy()


def numeric_target(y: Any) -> Floats:
    _refuse_missing(y.isna().to_numpy(), y.name)
    values = as_numbers(y, "number", y.name)
    _refuse_missing(np.isnan(values), y.name)
    if np.isinf(values).any():
        raise ValueError(f"The target {y.name!r} contains infinity (inf).")
    return values


def class_labels(y: Any) -> tuple[Ints, tuple[Label, ...]]:
    """Return each row's place among the labels as they first occur, and those labels."""
    _refuse_missing(y.isna().to_numpy(), y.name)
    kind = stored_kind(y, y.name)
    if kind == "number" and (numeric_target(y) % 1).any():
        raise ValueError(
            f"Unknown label type: the target {y.name!r} is continuous, and a classifier needs "
            "classes. AdditiveRegressor predicts numbers."
        )
    places, distinct = y.factorize()
    labels = plain_labels(distinct)
    _refuse_missing(np.array([value == "" for value in labels])[places], y.name)
    return places, labels


def warn_of_class_spellings(labels: list[Any], name: str) -> None:
    if pair := two_spellings(label for label in labels if isinstance(label, str)):
        warn(
            f"The target {name!r} holds both {pair[0]!r} and {pair[1]!r}, which count as two "
            "classes. Spell them alike if they are one."
        )


def plain_labels(labels: Iterable[Any]) -> tuple[Label, ...]:
    return tuple(each.item() if isinstance(each, np.generic) else each for each in labels)


def row_weights(sample_weight: Any, n_rows: int) -> Floats:
    weights = part_weights(sample_weight, n_rows)
    if sample_weight is not None and not weights.any():
        refuse_no_weight(sample_weight)
    return weights


def part_weights(sample_weight: Any, n_rows: int) -> Floats:
    """The weights of some of a table's rows, which may all be zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    if _shape(sample_weight) != (n_rows,):
        raise ValueError(
            f"sample_weight needs one number for each of the {n_rows:,} rows, but its shape is "
            f"{_shape(sample_weight)}."
        )
    name = _weight_name(sample_weight)
    weights = as_numbers(as_series(sample_weight), "number", name)
    for fault, rows in (("missing or infinite", ~np.isfinite(weights)), ("negative", weights < 0)):
        refuse_rows(rows, f"The weight in {name!r} is {fault}")
    return weights


def refuse_no_weight(sample_weight: Any) -> NoReturn:
    name = _weight_name(sample_weight)
    raise ValueError(f"Every weight in {name!r} is zero, which leaves no rows.")


def _weight_name(sample_weight: Any) -> str:
    return getattr(sample_weight, "name", None) or "sample_weight"


def _shape(values: Any) -> tuple[int, ...]:
    if is_arrow_column(values):
        return (len(values),)
    return tuple(values.shape if hasattr(values, "shape") else np.asarray(values).shape)


def _refuse_missing(missing: Any, name: str) -> None:
    refuse_rows(missing, f"The target {name!r} has a missing value (NaN)", " Drop such rows.")


def refuse_rows(rows: Any, fault: str, advice: str = "") -> None:
    if rows.any():
        raise RowError((fault, advice), int(rows.sum()), int(rows.argmax()))


def warn_if_reordered(X: Any, y: Any = None, sample_weight: Any = None) -> None:
    for message in reorderings(X, y, sample_weight):
        warn(message)


def reorderings(X: Any, y: Any, sample_weight: Any) -> list[str]:
    """A message for each argument whose index has the labels of X's, in another order."""
    messages = []
    for argument, values in (("y", y), ("sample_weight", sample_weight)):
        if not (isinstance(X, pd.DataFrame) and isinstance(values, pd.Series | pd.DataFrame)):
            continue
        if (start := _first_moved(X.index, values.index)) is not None:
            ours, theirs = (e.index[start : start + _SHOWN_LABELS].tolist() for e in (X, values))
            messages.append(
                f"The index of {argument} has the same labels as the index of X, in another "
                f"order: from position {start:,}, X.index has {ours} and {argument}.index has "
                f"{theirs}. Rows are matched by position. To match them by label, give "
                f"{argument}.loc[X.index]; if the positions are right, {argument}.to_numpy()."
            )
    return messages


def _first_moved(ours: Any, theirs: Any) -> int | None:
    if len(ours) != len(theirs) or ours.equals(theirs):
        return None
    both = ours.to_flat_index().append(theirs.to_flat_index())
    first, second = np.split(both.factorize(use_na_sentinel=False)[0], 2)
    moved = first != second
    are_same_labels = np.array_equal(np.sort(first), np.sort(second))
    return int(moved.argmax()) if are_same_labels and moved.any() else None
