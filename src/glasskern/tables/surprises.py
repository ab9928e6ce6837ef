"""Whether new rows lack a value, or have an unseen label, far more often than training's did."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.tables.frames import Name

# Fewer rows than this are odd rows, and no change in the table.
_LEAST_ROWS = 20
# A large table makes any difference significant, so the share must also rise by this much, and
# its odds by this factor.
_LEAST_RISE = 0.05
_LEAST_ODDS_RATIO = 3
# Chance must not set off the warning, even over many columns and batches.
_CHANCE = 1e-6


class UsualShares(NamedTuple):
    """The shares of missing values and of unseen labels in new rows that are like training's.

    They are worked out only once many rows have either, so ordinary predictions pay nothing.
    """

    missing: float
    unseen: float


def warn_of_missing(X: Floats, names: Iterable[Name], usual: Callable[[int], UsualShares]) -> None:
    if len(X) < _LEAST_ROWS:
        return
    counts = np.isnan(X).sum(axis=0, dtype=np.uint32).tolist()
    for j, (name, count) in enumerate(zip(names, counts, strict=True)):
        if are_many(count, len(X)) and is_far_above(count, len(X), share := usual(j).missing):
            warn(
                f"Column {name!r} has missing values in {share_of_rows(count, len(X))}, against "
                f"{share:.0%} in training. Check that it arrived whole."
            )


def are_many(count: int, n_rows: int) -> bool:
    return count >= max(_LEAST_ROWS, _LEAST_RISE * n_rows)


def is_far_above(count: int, n_rows: int, usual: float) -> bool:
    share = count / n_rows
    return bool(
        share >= usual + _LEAST_RISE
        and share * (1 - usual) >= _LEAST_ODDS_RATIO * usual * (1 - share)
        and bdtrc(count - 1, n_rows, usual) < _CHANCE
    )


def share_of_rows(count: int, n_rows: int) -> str:
    return f"{count / n_rows:.0%} of the rows ({count:,} of {n_rows:,})"
