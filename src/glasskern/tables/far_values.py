"""A warning for models that measure a column by its range or its standard deviation."""

from collections.abc import Sequence

from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.tables.frames import Name, quote_columns

# The middle 80% of the values are squeezed if they span less than this share of the range.
_SLIVER = 1e-3


def warn_if_squeezed(distinct: Sequence[Floats], names: Sequence[Name]) -> None:
    """`distinct` holds each column's values, or quantiles of them, in order."""
    squeezed = [name for name, values in zip(names, distinct, strict=True) if _is_squeezed(values)]
    if squeezed:
        warn(
            f"A few far values squeeze the rest of {quote_columns(squeezed)} into a sliver of the "
            "range, so the model can hardly tell those apart. Cap or transform the values."
        )


def _is_squeezed(values: Floats) -> bool:
    if len(values) < 4:
        return False
    spare = max(1, len(values) // 10)
    return bool(values[-1 - spare] - values[spare] < _SLIVER * (values[-1] - values[0]))
