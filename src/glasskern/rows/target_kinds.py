"""The kinds of target. Each is read, surveyed in one pass over the rows, and then encoded."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from glasskern.rows.batches import Batch
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.runtime.words import listed
from glasskern.tables.lifetimes import (
    LifetimeColumns,
    LifetimeSurvey,
    lifetime_array,
    lifetime_frame,
)
from glasskern.tables.targets import (
    UNNAMED,
    Label,
    class_labels,
    numeric_target,
    plain_labels,
    target_series,
    warn_of_class_spellings,
)

# The largest sizes of a target. Floats end near 1e±308, and a weighted sum needs some room.
_LIMIT, _LIMIT_IF_SQUARED = 1e280, 1e140

Order = tuple[Label, ...]


@dataclass(frozen=True)
class TargetFacts:
    """What all the rows tell of a target. The `mean` of lifetimes is the share of events."""

    mean: float = 0.0
    classes: tuple[Label, ...] = ()
    lifetime_columns: LifetimeColumns | None = None


class TargetKind(ABC):
    read = staticmethod(target_series)
    """The `read_target` of `given_rows`."""

    @abstractmethod
    def survey(self, batch: Batch, n_rows: int) -> Any:
        """Adds up over the batches, which have `n_rows` in all."""

    @abstractmethod
    def facts(self, surveyed: Any, name: str, n_rows: int) -> TargetFacts:
        """Refuses a target that cannot be fitted."""

    @abstractmethod
    def encode(self, y: Any, facts: TargetFacts) -> Floats:
        """A new array, since a view of one column would keep a whole partition in memory."""


@dataclass(frozen=True)
class Numbers(TargetKind):
    """A fit that never squares y in its own units takes a wider range of sizes."""

    is_squared: bool = True

    def survey(self, batch: Batch, n_rows: int) -> list[tuple[float, float]]:
        """The batch's part of the mean, and its largest size."""
        y = numeric_target(batch.y)
        return [(float(np.sum(y / n_rows)), float(np.abs(y).max()))]

    def facts(self, surveyed: list[tuple[float, float]], name: str, n_rows: int) -> TargetFacts:
        parts, sizes = zip(*surveyed, strict=True)
        largest, limit = max(sizes), _LIMIT_IF_SQUARED if self.is_squared else _LIMIT
        if largest and not 1 / limit <= largest <= limit:
            raise ValueError(
                f"The target {name!r} reaches a size of {largest:.3g}, which is too "
                f"{'large' if largest > 1 else 'small'} to compute with. Change its unit"
                f"{', or drop any rows in which that means missing' if largest > 1 else ''}."
            )
        return TargetFacts(mean=sum(parts))

    def encode(self, y: Any, facts: TargetFacts) -> Floats:
        return np.array(numeric_target(y))


class Classes(TargetKind):
    def survey(self, batch: Batch, n_rows: int) -> Counter[Any]:
        return Counter(class_labels(batch.y)[1])

    def facts(self, surveyed: Counter[Any], name: str, n_rows: int) -> TargetFacts:
        labels = list(surveyed)
        are_text = all(isinstance(value, str) for value in labels)
        are_numbers = all(isinstance(value, int | float) for value in labels)
        if not labels or not (are_text or are_numbers):
            raise ValueError(
                f"Unknown label type: the classes in {name!r} must be all text, or all whole "
                f"numbers or booleans, but they include {labels[:4]!r}."
            )
        if len(labels) < 2:
            raise ValueError(
                f"The target {name!r} has only one class, {labels[0]!r}; a classifier needs two."
            )
        warn_of_class_spellings(labels, name)
        return TargetFacts(classes=tuple(sorted(labels)))

    def encode(self, y: Any, facts: TargetFacts) -> Floats:
        places, labels = class_labels(y)
        place = {label: k for k, label in enumerate(facts.classes)}
        return np.array([place[label] for label in labels], float)[places]


@dataclass(frozen=True)
class KnownClasses(Classes):
    """Those of an earlier fit, in its order: `fit --positive` may have reversed the sorted one."""

    known: tuple[Label, ...]

    def facts(self, surveyed: Counter[Any], name: str, n_rows: int) -> TargetFacts:
        seen = super().facts(surveyed, name, n_rows).classes
        if set(seen) != set(self.known):
            raise ValueError(
                f"The target {name!r} has the classes {list(seen)!r}, but the model's are "
                f"{list(self.known)!r}."
            )
        return TargetFacts(classes=self.known)


@dataclass(frozen=True)
class OrderedClasses(Classes):
    """In the order that the argument `ordinal` lists; or if True, in that of the target itself."""

    ordinal: Any

    def survey(self, batch: Batch, n_rows: int) -> Sums:  # type: ignore[override]
        is_ordered = getattr(batch.y.dtype, "ordered", False)
        declared = plain_labels(batch.y.cat.categories) if is_ordered else None
        return Sums(seen=super().survey(batch, n_rows), orders=Counter([declared]))

    def facts(self, surveyed: Sums, name: str, n_rows: int) -> TargetFacts:  # type: ignore[override]
        seen = super().facts(surveyed["seen"], name, n_rows).classes
        asked = _listed_labels(self.ordinal)
        return TargetFacts(classes=_in_order(seen, asked, list(surveyed["orders"]), name))


@dataclass(frozen=True)
class Lifetimes(TargetKind):
    are_competing: bool = False
    read = staticmethod(lifetime_frame)

    def survey(self, batch: Batch, n_rows: int) -> LifetimeSurvey:
        of = LifetimeSurvey.of_causes if self.are_competing else LifetimeSurvey.of
        return of(batch.y, batch.X)

    def facts(self, surveyed: LifetimeSurvey, name: str, n_rows: int) -> TargetFacts:
        return TargetFacts(surveyed.n_events / n_rows, lifetime_columns=surveyed.for_fitting())

    def encode(self, y: Any, facts: TargetFacts) -> Floats:
        assert facts.lifetime_columns
        return lifetime_array(y, facts.lifetime_columns.causes)


NUMBERS, CLASSES = Numbers(), Classes()


def _listed_labels(ordinal: Any) -> Order | None:
    """The classes that the argument `ordinal` lists, or None if it is True or False."""
    if isinstance(ordinal, bool | np.bool_):
        return None
    is_list = isinstance(ordinal, Iterable) and not isinstance(ordinal, str | Set | Mapping)
    labels = plain_labels(ordinal) if is_list else ()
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


def _in_order(
    seen: Order, asked: Order | None, declared: Sequence[Order | None], name: str
) -> Order:
    """The classes as `ordinal` `asked`, as the target's type declares, or in the order of numbers.

    `seen` is sorted. `declared` has the different orders that a table's parts declare.
    """
    if asked is None and len(declared) > 1:
        raise ValueError(
            f"The partitions of the target {name!r} declare different classes or orders. "
            "List the classes in ordinal."
        )
    order = asked or declared[0]
    if order is None and isinstance(seen[0], str):
        raise ValueError(
            f"The target {name!r} is plain text, whose order ordinal=True cannot know. List its "
            f"classes from the lowest to the highest in ordinal, or store it as an ordered "
            f"category. In no order, they are {listed(list(map(repr, seen)))}."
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
