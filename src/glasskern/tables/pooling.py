"""Which levels of a category get effects of their own. The rest are pooled, and share one."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from glasskern.runtime.warning import warn
from glasskern.tables.frames import Name

# Up to this many levels, even one that is seen once keeps its own effect.
FEW_LEVELS = 32
# Each level is an unknown of the fit. Ties with the last of the first number are kept too, up to
# the second.
_RANKED_LEVELS = 500
_MOST_LEVELS = 1000
# Totals by zone or branch have a row for each. More levels of one row than this are IDs.
_MOST_TOTALS = 1000
# A long tail of rare labels is ordinary, and may well hold half of the rows.
_MOST_POOLED_SHARE = 2 / 3


@dataclass(frozen=True)
class RowMeaning:
    """What one row of a table stands for."""

    frequency_weights: bool = False
    is_count: bool = False
    exposure: Any = None

    @property
    def is_total(self) -> bool:
        return self.is_count or self.exposure is not None


def lone_levels(rows: Counter[str], meaning: RowMeaning) -> set[str]:
    """The levels whose one row is too little to learn an effect from."""
    lone = {level for level, count in rows.items() if count <= 1}
    are_totals = meaning.is_total and len(lone) <= _MOST_TOTALS
    return set() if are_totals or len(rows) <= FEW_LEVELS else lone


def most_informative(name: Name, levels: list[str], information: Counter[str]) -> list[str]:
    """Those of `levels` that have the most information, Σ weight × exposure."""
    if len(levels) <= _RANKED_LEVELS:
        return levels
    # Rounded, so that the order in which rows were added up breaks no tie.
    total = information.total()
    share = {level: float(np.float32(information[level] / total)) for level in levels}
    ranked = sorted(levels, key=lambda level: (-share[level], level))
    kept = [level for level in ranked if share[level] >= share[ranked[_RANKED_LEVELS - 1]]]
    if len(kept) > _MOST_LEVELS:
        warn(
            f"Column {name!r} can keep only {_MOST_LEVELS:,} of its {len(information):,} levels. "
            f"Among levels of equal weight, those from {kept[_MOST_LEVELS]!r} on, in sorted order, "
            "are pooled and share one effect. Group the levels, or drop the column if it is an ID."
        )
    return kept[:_MOST_LEVELS]


def warn_if_much_is_pooled(name: Name, kept: list[str], information: Counter[str]) -> None:
    share = 1 - sum(information[level] for level in kept) / information.total()
    if share > _MOST_POOLED_SHARE:
        warn(
            f"Column {name!r} keeps {len(kept):,} of its {len(information):,} levels. The rest, "
            f"with {share:.0%} of the training weight, are pooled and share one effect. Group the "
            "levels, or drop the column if it is an ID."
        )
