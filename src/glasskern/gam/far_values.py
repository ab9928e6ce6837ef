"""A few far values in a convex or concave column, and the *bulk* of the rows without them.

Such a curve must reach a far value in a straight line, so one mistyped value can bend all of it.
The fit is then tried without knots at those values, and both fits are judged on the bulk.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.functions.axes import Axis, NumberAxis
from glasskern.gam.design.chunks import Chunk
from glasskern.gam.design.placing import placed
from glasskern.gam.solver.likelihood import Expansion
from glasskern.gam.terms.base import Covariate
from glasskern.gam.units import Units
from glasskern.rows.batches import Batch, Batches

Bulks = dict[int, tuple[float, float]]
"""The `bulk_range` of some columns, by their places in the table."""

# Of the rows, at one end. With more, the far values are a part of the data like any other.
_FEW_ROWS = 0.05


def bulk_range(covariate: Covariate) -> tuple[float, float] | None:
    """The range without a few far values, or None if there are none.

    They lie beyond an interval between knots that is wider than the middle 80% of the knots.
    """
    assert isinstance(covariate.axis, NumberAxis)
    knots = covariate.axis.knots
    if len(knots) < 3:
        return None
    weights = covariate.weights[: len(knots)]
    below = np.cumsum(weights)[:-1] / weights.sum()
    few = max(_FEW_ROWS, 1.01 / weights.sum())  # One row is always few.
    is_wide = np.diff(knots) > np.ptp(np.quantile(knots, [0.1, 0.9], method="nearest"))
    first = 1 + np.flatnonzero(is_wide & (below <= few)).max(initial=-1)
    last = np.flatnonzero(is_wide & (below >= 1 - few)).min(initial=len(knots) - 1)
    if not 0 < last - first < len(knots) - 1:
        return None
    return float(knots[first]), float(knots[last])


def bulk_loss(
    batches: Batches[Batch],
    bulks: Bulks,
    units: Units,
    covariates: Sequence[Covariate],
    fitted: Expansion,
) -> float:
    """The loss of the rows that hold no far value, in the solver's units."""
    axes = {c.effect.column: c.axis for c in covariates if not c.effect.varies_by_period}
    rows = batches.map(partial(_placed_bulk, bulks, axes, units))
    return replace(fitted.likelihood, rows=rows).at(fitted.coefficients).loss


def _placed_bulk(bulks: Bulks, axes: dict[int, Axis], units: Units, batch: Batch) -> list[Chunk]:
    is_far = [(batch.X[:, j] < low) | (batch.X[:, j] > high) for j, (low, high) in bulks.items()]
    bulk = replace(batch, weights=batch.weights * ~np.any(is_far, axis=0))
    return placed(axes, units, len(batch), bulk)
