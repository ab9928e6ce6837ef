"""The true classes of scored rows, as places among a model's classes."""

from typing import Any

import numpy as np
import pandas as pd

from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind, as_labels, label
from glasskern.tables.targets import Label, scored_labels

_UNKNOWN = -1


def known_classes(classes: tuple[Label, ...], y: Any) -> Floats:
    """Any other label is refused. Classes match as levels do, so 1, 1.0 and "1" are one class."""
    first = classes[0]
    kind: Kind = (
        "boolean" if isinstance(first, bool) else "text" if isinstance(first, str) else "code"
    )
    known = [label(value, kind) for value in classes]
    places, labels = as_labels(y, kind)
    for text in (labels[place] for place in np.unique(places)):
        if text is None:
            raise ValueError(f"The target {y.name!r} has a gap (NaN). Drop such rows.")
        if text not in known:
            raise ValueError(_mismatch(y.name, text, classes))
    return np.array([known.index(text) if text in known else np.nan for text in labels])[places]


def any_classes(classes: tuple[Label, ...], y: Any) -> Floats:
    """Any other label gets a place that no prediction equals, as a fold may lack a rare class.

    As in scikit-learn, text does not mix with numbers, and a fraction is no class.
    """
    places, labels = pd.factorize(scored_labels(y, len(y), "Scoring"))
    for value in labels.tolist():
        is_fraction = isinstance(value, float) and not value.is_integer()
        if is_fraction or isinstance(value, str) != isinstance(classes[0], str):
            raise ValueError(_mismatch(y.name, value, classes))
    place = {value: k for k, value in enumerate(classes)}
    return np.array([place.get(value, _UNKNOWN) for value in labels.tolist()], float)[places]


def _mismatch(target: str, value: object, classes: tuple[Label, ...]) -> str:
    return (
        f"The target {target!r} holds {value!r}, but the model's classes are "
        f"{' and '.join(map(repr, classes))}."
    )
