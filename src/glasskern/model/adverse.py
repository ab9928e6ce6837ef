"""Which way a model's predictor runs against a row, for its reasons and its points."""

from collections.abc import Sequence

import numpy as np

from glasskern.model.record import PredictionRecord
from glasskern.tables.targets import Label


def adverse_sign(record: PredictionRecord, adverse: object) -> int:
    """1 if the `adverse` outcome gets likelier as the predictor rises, and −1 if as it falls.

    A model without classes counts upwards. The class may be given as text, as a command has it.
    """
    classes = record.classes
    if not classes:
        if adverse is not None:
            raise ValueError(
                "adverse names a class, and this model has none. A higher prediction "
                "always counts as adverse, so leave it out."
            )
        return 1
    if len(record.head.predictors) > 1:
        raise ValueError(
            f"This model has {len(classes)} classes without an order, so an effect has no one "
            "adverse direction. Fit AdditiveClassifier to whether a row is of the adverse class."
        )
    if adverse is None:
        raise ValueError(
            f"adverse must name the class that counts against a row: {classes[0]!r} or "
            f"{classes[-1]!r}."
        )
    place = _place(adverse, classes)
    if 0 < place < len(classes) - 1:
        raise ValueError(
            f"adverse must be the lowest or the highest of the ordered classes, {classes[0]!r} or "
            f"{classes[-1]!r}; got {adverse!r}."
        )
    return 1 if place else -1


def _place(adverse: object, classes: Sequence[Label]) -> int:
    if np.isscalar(adverse):
        for matches in (_is_equal, _is_spelled):
            for place, label in enumerate(classes):
                if matches(adverse, label):
                    return place
    raise ValueError(f"adverse must be one of the classes {list(classes)}; got {adverse!r}.")


def _is_equal(given: object, label: Label) -> bool:
    return bool(given == label)


def _is_spelled(given: object, label: Label) -> bool:
    """Whether it is the text of a number or a truth value, such as "1" for 1.0 or "true"."""
    if not isinstance(given, str) or isinstance(label, str):
        return False
    if given.casefold() == str(label).casefold():
        return True
    try:
        return float(given) == label
    except ValueError:
        return False
