"""Targets and weights: checked, and turned into numbers."""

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
        return series.cat.rename_categories(str)  # The bands of pd.cut, as text.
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
    _refuse_gaps(series.isna().to_numpy(), series.name)
    return series.astype(object).infer_objects().to_numpy()


def numeric_target(y: Any) -> Floats:
    _refuse_gaps(y.isna().to_numpy(), y.name)
    values = as_numbers(y, "number", y.name)
    _refuse_gaps(np.isnan(values), y.name)
    if np.isinf(values).any():
        raise ValueError(f"The target {y.name!r} contains infinity (inf).")
    return values


def class_labels(y: Any) -> tuple[Ints, list[Any]]:
    """Return each row's place among the labels as they first occur, and those labels."""
    _refuse_gaps(y.isna().to_numpy(), y.name)
    kind = stored_kind(y, y.name)
    if kind == "number" and (numeric_target(y) % 1).any():
        raise ValueError(
            f"Unknown label type: the target {y.name!r} is continuous, and a classifier needs "
            "classes. AdditiveRegressor predicts numbers."
        )
    places, distinct = y.factorize()
    labels = [value.item() if isinstance(value, np.generic) else value for value in distinct]
    _refuse_gaps(np.array([value == "" for value in labels])[places], y.name)
    return places, labels


def sorted_classes(labels: list[Any], name: str) -> tuple[Label, ...]:
    are_text = all(isinstance(value, str) for value in labels)
    are_numbers = all(isinstance(value, int | float) for value in labels)
    if not labels or not (are_text or are_numbers):
        raise ValueError(
            f"Unknown label type: the classes in {name!r} must be all text, or all whole numbers "
            f"or booleans, but they include {labels[:4]!r}."
        )
    if len(labels) < 2:
        raise ValueError(
            f"The target {name!r} has only one class, {labels[0]!r}; a classifier needs two."
        )
    warn_of_class_spellings(labels, name)
    return tuple(sorted(labels))


def warn_of_class_spellings(labels: list[Any], name: str) -> None:
    if pair := two_spellings(label for label in labels if isinstance(label, str)):
        warn(
            f"The target {name!r} holds both {pair[0]!r} and {pair[1]!r}, which count as two "
            "classes. Spell them alike if they are one."
        )


def class_places(places: Ints, labels: list[Any], classes: tuple[Label, ...]) -> Floats:
    """From a result of `class_labels` to each row's place in `classes`."""
    place = {label: k for k, label in enumerate(classes)}
    return np.array([place[label] for label in labels], float)[places]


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
    for fault, rows in (("a gap or infinity", ~np.isfinite(weights)), ("negative", weights < 0)):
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


def _refuse_gaps(gaps: Any, name: str) -> None:
    refuse_rows(gaps, f"The target {name!r} has a gap (NaN)", " Drop such rows.")


def refuse_rows(rows: Any, fault: str, advice: str = "") -> None:
    if rows.any():
        raise RowError((fault, advice), int(rows.sum()), int(rows.argmax()))
