"""Targets and weights match rows by position, whatever a pandas index says."""

from typing import Any

import numpy as np
import pandas as pd

from glasskern.runtime.warning import warn

_SHOWN_LABELS = 3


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
