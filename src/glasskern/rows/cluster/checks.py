"""Passes that may find a fault in the rows, and then report it for the whole table."""

from collections import Counter
from collections.abc import Callable, Sized
from dataclasses import dataclass
from functools import partial
from typing import Any

from glasskern.rows.cluster.parts import Parts
from glasskern.runtime.sums import Sums
from glasskern.tables.targets import RowError

# Label counts are the one summary that grows with the rows.
_MOST_LABELS = 1_000_000


def checked_total(parts: Parts, function: Callable[[Any], Any]) -> Any:
    """Like `parts.total`, but of several errors the first is raised, whichever worker is faster.

    A part's length is its number of rows.
    """
    outcome = parts.total(partial(_attempt, function))
    if outcome.error is None:
        return outcome.value
    if not isinstance(outcome.error, RowError) and len(parts.sources) > 1:
        outcome.error.add_note("This speaks only of the first partition that has a fault.")
    raise outcome.error


@dataclass(frozen=True)
class _Outcome:
    n_rows: int
    value: Any = None
    error: Exception | None = None

    def __add__(self, later: "_Outcome") -> "_Outcome":
        n_rows, first, second = self.n_rows + later.n_rows, self.error, later.error
        if first is None and second is None:
            return _bounded(n_rows, self.value + later.value)
        if isinstance(second, RowError):
            second = RowError(second.fault, second.count, second.first + self.n_rows)
            if isinstance(first, RowError) and first.fault == second.fault:
                first = RowError(first.fault, first.count + second.count, first.first)
        return _Outcome(n_rows, error=first or second)


def _attempt(function: Callable[[Any], Any], part: Sized) -> _Outcome:
    try:
        return _bounded(len(part), function(part))
    except (ValueError, TypeError) as error:
        return _Outcome(len(part), error=error)


def _bounded(n_rows: int, value: Any) -> _Outcome:
    for name, each in value.items() if isinstance(value, Sums) else ():
        if isinstance(each, Counter) and len(each) > _MOST_LABELS:
            message = (
                f"Column {name!r} has over {_MOST_LABELS:,} labels, too many to count on a "
                "cluster. Drop it if it is an ID."
            )
            return _Outcome(n_rows, error=ValueError(message))
    return _Outcome(n_rows, value)
