"""Passes that may find a fault in the rows, and then report it for the whole table."""

from collections import Counter
from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import Any

from glasskern.runtime.sums import Sums
from glasskern.tables.targets import RowError

# Label counts are the one summary that grows with the rows.
_MOST_LABELS = 1_000_000


@dataclass(frozen=True)
class _Outcome:
    n_rows: int
    value: Any = None
    error: Exception | None = None

    def result(self, *, has_many: bool) -> Any:
        if self.error is None:
            return self.value
        if has_many and not isinstance(self.error, RowError):
            self.error.add_note("This speaks only of the first partition that has a fault.")
        raise self.error

    def __add__(self, later: "_Outcome") -> "_Outcome":
        n_rows, first, second = self.n_rows + later.n_rows, self.error, later.error
        if first is None and second is None:
            return _bounded(n_rows, self.value + later.value)
        if isinstance(second, RowError):
            second = RowError(second.fault, second.count, second.first + self.n_rows)
            if isinstance(first, RowError) and first.fault == second.fault:
                first = RowError(first.fault, first.count + second.count, first.first)
        return _Outcome(n_rows, error=first or second)


def attempt(function: Callable[[Any], Any], part: Sized) -> _Outcome:
    """The result for one batch, or its fault. Either adds up with those of the others."""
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
