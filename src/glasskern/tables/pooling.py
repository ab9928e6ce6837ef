"""Which levels of a category get effects of their own. The rest are pooled, and share one."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from glasskern.runtime.warning import warn
from glasskern.tables.frames import Name

# Up to this many levels, even one that is seen once keeps its own effect.
FEW_LEVELS = 32
# Each level is an unknown of the fit, and a few numbers in the model file.
MOST_LEVELS = 100_000
# A level costs far more in an interaction, where it is a row of a table, or under a shape.
_MOST_COSTLY_LEVELS = 1000
# More levels of one row than this are an ID, even where rows are totals.
_MOST_LONE_TOTALS = 1000
# A count of so many events gives its rate to within a fifth.
_MANY_EVENTS = 25
# One row with so many times the average weight is as good as several.
_HEAVY_ROW = 2
# A long tail of rare labels is ordinary, and may well hold up to half of the rows.
_MOST_POOLED_SHARE = 1 / 2


@dataclass(frozen=True)
class RowMeaning:
    """What one row of a table stands for. `mean_count` is that of a target that counts events."""

    frequency_weights: bool = False
    mean_count: float | None = None
    exposure: Any = None

    @property
    def is_total(self) -> bool:
        """Whether a single row may say much about its level, as a zone's yearly claims do."""
        if self.mean_count is None:
            return self.exposure is not None
        return self.mean_count >= _MANY_EVENTS


@dataclass(frozen=True)
class LevelUse:
    """The columns that a shape or a named interaction makes `costly`, and those of the `groups`.

    `shaped` names those with a shape, and `series` those that tell series apart.
    """

    costly: frozenset[Name] = frozenset()
    groups: frozenset[Name] = frozenset()
    shaped: frozenset[Name] = frozenset()
    series: frozenset[Name] = frozenset()

    def pools_lone_levels(self, name: Name) -> bool:
        """A pooled level would leave its place in the order that a shape follows."""
        return name not in self.groups | self.shaped | self.series

    def most_levels(self, name: Name) -> int:
        is_costly = name in self.costly - self.groups - self.series
        return _MOST_COSTLY_LEVELS if is_costly else MOST_LEVELS


def lone_levels(rows: Counter[str], information: Counter[str], meaning: RowMeaning) -> set[str]:
    """The levels whose one row is too little to learn an effect from."""
    if len(rows) <= FEW_LEVELS:
        return set()
    lone = {level for level, count in rows.items() if count <= 1}
    if meaning.is_total and len(lone) <= _MOST_LONE_TOTALS:
        return set()
    heavy = _HEAVY_ROW * information.total() / rows.total()
    return {level for level in lone if information[level] < heavy}


def most_informative(
    name: Name, levels: list[str], information: Counter[str], most: int
) -> list[str]:
    """Those of the sorted `levels` that have the most information, Σ weight × exposure."""
    if len(levels) <= most:
        return levels
    # Rounded, so that the order in which rows were added up breaks no tie.
    shares = (np.array([information[level] for level in levels]) / information.total()).astype("f4")
    ranked = np.argsort(-shares, kind="stable")
    if shares[ranked[most]] == shares[ranked[most // 2]]:
        warn(
            f"Column {name!r} can keep only {most:,} of its {len(information):,} levels. "
            f"Among levels of equal weight, those from {levels[ranked[most]]!r} on, in sorted "
            "order, are pooled and share one effect. Group the levels, or drop the column if it is "
            "an ID."
        )
    return [levels[k] for k in np.sort(ranked[:most])]


def warn_if_much_is_pooled(name: Name, kept: list[str], information: Counter[str]) -> None:
    if len(kept) == len(information):
        return
    share = 1 - sum(information[level] for level in kept) / information.total()
    if share > _MOST_POOLED_SHARE:
        warn(
            f"Column {name!r} keeps {len(kept):,} of its {len(information):,} levels. The rest, "
            f"with {share:.0%} of the training weight, are pooled and share one effect. Group the "
            "levels, or drop the column if it is an ID."
        )
