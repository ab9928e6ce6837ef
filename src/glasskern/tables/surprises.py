"""Whether new rows have far more gaps, or unseen labels, than training would lead one to expect."""

from collections.abc import Callable
from typing import NamedTuple

from scipy.special import bdtrc

# Fewer rows than this are odd rows, and no change in the table.
LEAST_ROWS = 20
# A large table makes any difference significant, so the share must also rise by this much, and
# its odds by this factor.
_LEAST_RISE = 0.05
_LEAST_ODDS_RATIO = 3
# Chance must not set off the warning, even over many columns and batches.
_CHANCE = 1e-6


class UsualShares(NamedTuple):
    """What to expect of one column in new rows that are like the training rows."""

    gaps: float
    unseen: float


LazyUsualShares = Callable[[], UsualShares]
"""Called only once many rows are in doubt, so that ordinary predictions pay nothing."""


def are_many(count: int, n_rows: int) -> bool:
    return count >= max(LEAST_ROWS, _LEAST_RISE * n_rows)


def is_far_above(count: int, n_rows: int, usual: float) -> bool:
    share = count / n_rows
    return bool(
        share >= usual + _LEAST_RISE
        and share * (1 - usual) >= _LEAST_ODDS_RATIO * usual * (1 - share)
        and bdtrc(count - 1, n_rows, usual) < _CHANCE
    )


def share_of_rows(count: int, n_rows: int) -> str:
    return f"{count / n_rows:.0%} of the rows ({count:,} of {n_rows:,})"
