"""A few far values in a convex or concave column, and the *bulk* of the rows without them.

Such a curve must reach a far value in a straight line, so one mistyped value can bend all of it.
The fit is then tried without knots at those values, and both fits are judged on the bulk.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.families.base import Family
from glasskern.families.staged import StagedFamily
from glasskern.functions.axes import NumberAxis
from glasskern.gam.terms.columns import PlacedColumn
from glasskern.gam.units import Units
from glasskern.model.computation import predictor_values
from glasskern.model.predictors import Predictor
from glasskern.rows.batches import Batch, Batches

Bulks = dict[int, tuple[float, float]]
"""The `bulk_range` of some columns, by their places in the table."""

# Of the rows, at one end. With more, the far values are a part of the data like any other.
_FEW_ROWS = 0.05


def bulk_range(column: PlacedColumn) -> tuple[float, float] | None:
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


def bulk_loss(
    batches: Batches[Batch],
    bulks: Bulks,
    units: Units,
    family: Family,
    predictor: Predictor,
    columns: Sequence[PlacedColumn],
) -> float:
    """The loss of the rows that hold no far value, in the solver's units.

    A fitted baseline moves into the family, and effects that change are left at their mean.
    """
    if isinstance(family, StagedFamily):
        stage = columns[-1]
        baseline = predictor.term((stage.input.column,)).function(stage.axis.points[:-1])
        family = replace(family, baseline=baseline)
        predictor = predictor.without_feature(stage.input.column)
    return batches.total(partial(_loss, bulks, units, family, predictor))


def _loss(bulks: Bulks, units: Units, family: Family, predictor: Predictor, batch: Batch) -> float:
    is_far = [(batch.X[:, j] < low) | (batch.X[:, j] > high) for j, (low, high) in bulks.items()]
    batch = units.convert(batch.rows(~np.any(is_far, axis=0)))
    linear = (
        predictor_values(predictor, np.asarray(batch.X), 1) - units.shift
    ) / units.effect_scale
    if batch.offset is not None:
        linear += batch.offset
    return float(batch.loss_weights @ family(batch.y, linear).value)
