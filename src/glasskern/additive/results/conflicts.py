"""Where a shape and the rows disagree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasskern.additive.terms.columns import ColumnBasis
from glasskern.additive.terms.design import Design
from glasskern.functions.axes import NumberAxis
from glasskern.runtime.values import Floats

# In log-likelihood: four standard errors on one condition.
CLEAR_COST = 8.0
# Of a curve's variance. With many rows, even a harmless wiggle costs much.
_MUCH_OF_THE_CURVE = 0.25
# Of the rows, at one end. With more, the far values are a part of the data like any other.
_FEW_ROWS = 0.05


@dataclass(frozen=True)
class Conflict:
    """What a column's shape costs in the objective, and the share of its curve that it changes."""

    cost: float
    share: float

    @property
    def is_clear(self) -> bool:
        return self.cost > CLEAR_COST and self.share > _MUCH_OF_THE_CURVE


def conflicts_of(
    design: Design, columns: Sequence[ColumnBasis], free: Floats, shaped: Floats, forces: Floats
) -> dict[int, Conflict]:
    """By column of the table, from the coefficients without and with the shapes.

    `forces` are the binding conditions, each times its multiplier. For a quadratic loss the shapes
    cost ½·λᵀC·(shaped − free), which splits by the column whose curve a condition reads.
    """
    change, found = shaped - free, {}
    for column, block in zip(columns, design.blocks[1:], strict=False):
        if column.input.is_shaped:
            own = forces[forces[:, block].any(axis=1)]
            changed, whole = (c[block] @ column.gram @ c[block] for c in (change, free))
            cost = float(np.sum(own @ change) / 2)
            found[column.input.column] = Conflict(cost, float(changed / whole) if whole else 0.0)
    return found


def bulk_range(column: ColumnBasis) -> tuple[float, float] | None:
    """The range without a few far values, or None if there are none.

    They lie beyond a gap between knots that is wider than the middle 80% of the knots.
    """
    assert isinstance(column.axis, NumberAxis)
    knots = column.axis.knots
    if len(knots) < 3:
        return None
    weights = column.weights[: len(knots)]
    below = np.cumsum(weights)[:-1] / weights.sum()
    few = max(_FEW_ROWS, 1.01 / weights.sum())
    is_wide = np.diff(knots) > np.ptp(np.quantile(knots, [0.1, 0.9], method="nearest"))
    first = 1 + np.flatnonzero(is_wide & (below <= few)).max(initial=-1)
    last = np.flatnonzero(is_wide & (below >= 1 - few)).min(initial=len(knots) - 1)
    if not 0 < last - first < len(knots) - 1:
        return None
    return float(knots[first]), float(knots[last])
