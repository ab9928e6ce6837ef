"""Which levels of a category get effects of their own. The rest are pooled, and share one."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from glasskern.runtime.warning import warn
from glasskern.tables.frames import Name

# Up to this many levels, even one that is seen once keeps its own effect.
FEW_LEVELS = 32
# Each level is an unknown of the fit.
_MOST_LEVELS = 1000
# A count of so many events gives its rate to within a fifth.
_MANY_EVENTS = 25
# One row with so many times the average weight is as good as several.
_HEAVY_ROW = 2
# A long tail of rare labels is ordinary, and may well hold half of the rows.
_MOST_POOLED_SHARE = 2 / 3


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


def lone_levels(rows: Counter[str], information: Counter[str], meaning: RowMeaning) -> set[str]:
    """The levels whose one row is too little to learn an effect from."""
    lone = {level for level, count in rows.items() if count <= 1}
    if meaning.is_total and len(lone) <= _MOST_LEVELS:
        return set()
    heavy = _HEAVY_ROW * information.total() / rows.total()
    return {level for level in lone if information[level] < heavy}


def most_informative(name: Name, levels: list[str], information: Counter[str]) -> list[str]:
    """Those of `levels` that have the most information, Σ weight × exposure."""
    if len(levels) <= _MOST_LEVELS:
        return levels
    # Rounded, so that the order in which rows were added up breaks no tie.
    total = information.total()
    share = {level: float(np.float32(information[level] / total)) for level in levels}
    ranked = sorted(levels, key=lambda level: (-share[level], level))
    if share[ranked[_MOST_LEVELS]] == share[ranked[_MOST_LEVELS // 2]]:
        warn(
            f"Column {name!r} can keep only {_MOST_LEVELS:,} of its {len(information):,} levels. "
            f"Among levels of equal weight, those from {ranked[_MOST_LEVELS]!r} on, in sorted "
            "order, are pooled and share one effect. Group the levels, or drop the column if it is "
            "an ID."
        )
    return ranked[:_MOST_LEVELS]


def warn_if_much_is_pooled(name: Name, kept: list[str], information: Counter[str]) -> None:
    share = 1 - sum(information[level] for level in kept) / information.total()
    if share > _MOST_POOLED_SHARE:
        warn(
            f"Column {name!r} keeps {len(kept):,} of its {len(information):,} levels. The rest, "
            f"with {share:.0%} of the training weight, are pooled and share one effect. Group the "
            "levels, or drop the column if it is an ID."
        )
