"""The order of a target's classes: listed by the user, declared by its type, or that of numbers."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from glasskern.runtime import words
from glasskern.runtime.warning import warn
from glasskern.tables.targets import UNNAMED, Label

Order = tuple[Label, ...]


def listed_labels(ordinal: Any) -> Order | None:
    """The classes that the argument `ordinal` lists, or None if it is True or False."""
    if isinstance(ordinal, bool | np.bool_):
        return None
    is_list = isinstance(ordinal, Iterable) and not isinstance(ordinal, str | Set | Mapping)
    labels = _plain(ordinal) if is_list else ()
    is_text = [isinstance(label, str) for label in labels]
    are_numbers = all(isinstance(label, int | float) and label % 1 == 0 for label in labels)
    if len(labels) < 2 or not (all(is_text) or are_numbers):
        raise ValueError(
            "ordinal must be True, False, or a list of the classes from the lowest to the highest, "
            f"all text or all whole numbers; got {ordinal!r}."
        )
    if len(set(labels)) < len(labels):
        raise ValueError(f"ordinal lists a class twice: {list(labels)!r}.")
    return labels


def declared_order(y: Any) -> Order | None:
    """The classes of a target that is an ordered category, or else None."""
    return _plain(y.cat.categories) if getattr(y.dtype, "ordered", False) else None


def in_order(
    seen: Order, listed: Order | None, declared: Sequence[Order | None], name: str
) -> Order:
    """`seen` is sorted. `declared` has the different orders that a table's parts declare."""
    if listed is None and len(declared) > 1:
        raise ValueError(
            f"The partitions of the target {name!r} declare different classes or orders. "
            "List the classes in ordinal."
        )
    order = listed or declared[0]
    if order is None and isinstance(seen[0], str):
        raise ValueError(
            f"The target {name!r} is plain text, whose order ordinal=True cannot know. List its "
            f"classes from the lowest to the highest in ordinal, or store it as an ordered "
            f"category. In no order, they are {words.listed(list(map(repr, seen)))}."
        )
    if order is None:
        return seen
    if unlisted := [label for label in seen if label not in order]:
        if name == UNNAMED and _are_codes(seen, len(order)):
            places = tuple(map(sorted(order).index, order))
            if places == (1, 0):  # Of more classes, the fit tells whether the data agree.
                warn(
                    f"The target holds 0 and 1, and not the labels {list(order)}. They are read as "
                    f"scikit-learn's tools code them, so 0 is {order[1]!r}. If that is not what "
                    "you meant, give the labels themselves."
                )
            return places
        raise ValueError(
            f"The target {name!r} holds {unlisted[0]!r}, which ordinal does not list: "
            f"{list(order)}."
        )
    return order


def _are_codes(seen: Order, n_classes: int) -> bool:
    """Whether these are places among the sorted labels, as scikit-learn's tools recode them.

    Those tools pass a bare array, where a user's own codes are seldom unnamed. Without the last
    place, they might be places among fewer labels than are listed.
    """
    are_places = all(type(label) is int and 0 <= label < n_classes for label in seen)
    return are_places and seen[-1] == n_classes - 1


def _plain(labels: Iterable[Any]) -> Order:
    return tuple(each.item() if isinstance(each, np.generic) else each for each in labels)
