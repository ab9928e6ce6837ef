"""The kinds of target. Each is read, surveyed in one pass over the rows, and then encoded."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from glasskern.rows.batches import Batch
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats
from glasskern.tables.class_order import declared_order, in_order, listed_labels
from glasskern.tables.lifetimes import (
    LifetimeColumns,
    LifetimeSurvey,
    lifetime_array,
    lifetime_frame,
)
from glasskern.tables.targets import (
    Label,
    class_labels,
    class_places,
    numeric_target,
    sorted_classes,
    target_series,
)

# The largest sizes of a target. Floats end near 1e±308, and a weighted sum needs some room.
_LIMIT, _LIMIT_IF_SQUARED = 1e280, 1e140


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
                f"{', or drop any rows in which that stands for a gap' if largest > 1 else ''}."
            )
        return TargetFacts(mean=sum(parts))

    def encode(self, y: Any, facts: TargetFacts) -> Floats:
        return np.array(numeric_target(y))


class Classes(TargetKind):
    def survey(self, batch: Batch, n_rows: int) -> Counter[Any]:
        return Counter(class_labels(batch.y)[1])

    def facts(self, surveyed: Counter[Any], name: str, n_rows: int) -> TargetFacts:
        return TargetFacts(classes=sorted_classes(list(surveyed), name))

    def encode(self, y: Any, facts: TargetFacts) -> Floats:
        return class_places(*class_labels(y), facts.classes)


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
        return Sums(seen=super().survey(batch, n_rows), orders=Counter([declared_order(batch.y)]))

    def facts(self, surveyed: Sums, name: str, n_rows: int) -> TargetFacts:  # type: ignore[override]
        seen = super().facts(surveyed["seen"], name, n_rows).classes
        listed = listed_labels(self.ordinal)
        return TargetFacts(classes=in_order(seen, listed, list(surveyed["orders"]), name))


class Lifetimes(TargetKind):
    read = staticmethod(lifetime_frame)

    def survey(self, batch: Batch, n_rows: int) -> LifetimeSurvey:
        return LifetimeSurvey.of(batch.y, batch.X)

    def facts(self, surveyed: LifetimeSurvey, name: str, n_rows: int) -> TargetFacts:
        return TargetFacts(surveyed.n_events / n_rows, lifetime_columns=surveyed.for_fitting())

    def encode(self, y: Any, facts: TargetFacts) -> Floats:
        return lifetime_array(y)


NUMBERS, CLASSES, LIFETIMES = Numbers(), Classes(), Lifetimes()
