"""The two fits of a hurdle model: whether y is 0, on all the rows, and its size, on the others.

Neither need be proportional to an exposure: twice the time at risk makes a claim likelier, but
hardly larger. So each predictor gets a straight line in the log of the exposure.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.gam.regression.sample import TrainingRows
from glasskern.gam.regression.stages import Problem
from glasskern.gam.terms.base import MainEffect, Shape
from glasskern.gam.terms.curve import Smooth
from glasskern.model.predictors import Predictor
from glasskern.rows.batches import Batch, Batches
from glasskern.runtime import values

_LINE = Shape(is_linear=True)


@dataclass(frozen=True, kw_only=True)
class _RoleLine(Smooth):
    """A straight line in the offset, or in the log of the exposure."""

    def refusal(self, others: Sequence[MainEffect]) -> str | None:
        return "holds the exposure or the offset, which joins no interaction"

    def may_explain_spread(self, n_rows: int) -> bool:
        return False


@dataclass(frozen=True)
class Part:
    """One side of a hurdle. The `exposure` column's line is shrunk towards the slope `usual`."""

    exposure: int | None
    usual: float

    def of_zeros(self, problem: Problem, offset: int | None) -> Problem:
        """A mean that rises has ever fewer zeros. The size's `offset` gets a line here."""
        effects = [
            replace(each, shape=replace(each.shape, slope=-each.shape.slope))
            for each in problem.effects
        ]
        effects += [] if offset is None else [_RoleLine(offset, shape=_LINE)]
        problem = replace(problem.with_loss_dispersion(None), effects=effects, dispersion=None)
        return self._with_rows(problem, problem.rows.batches.map(_as_zeros))

    def of_sizes(self, problem: Problem) -> Problem:
        """With knots of their own, since those of all the rows may have no size nearby."""
        batches = problem.rows.batches.map(_without_zeros)
        batches = batches.where(batches.in_order().total(_lengths)).held()
        return self._with_rows(problem.with_own_knots, batches)

    def split(self, predictor: Predictor) -> tuple[Predictor, float]:
        """The fitted predictor at an exposure of 1, and its slope in the log of the exposure."""
        if self.exposure is None:
            return predictor, 0.0
        at_one, at_e = predictor.term((self.exposure,)).function(np.array([0.0, 1.0]))
        rest = predictor.without_feature(self.exposure)
        intercept = float(predictor.intercept + at_one)
        return values.replace(rest, intercept=intercept), float(self.usual + at_e - at_one)

    def _with_rows(self, problem: Problem, batches: Batches[Batch]) -> Problem:
        if self.exposure is None:
            return replace(problem, rows=TrainingRows(batches))
        batches = batches.map(partial(_with_log_exposure, self.exposure, self.usual))
        effects = [*problem.effects, _RoleLine(self.exposure, shape=_LINE)]
        return replace(problem, rows=TrainingRows(batches), effects=effects)


def _as_zeros(batch: Batch) -> Batch:
    return replace(batch, y=1.0 * (batch.y == 0), offset=None)


def _without_zeros(batch: Batch) -> Batch:
    return batch.rows(np.flatnonzero(batch.y))


def _lengths(batch: Batch) -> list[int]:
    return [len(batch)]


def _with_log_exposure(j: int, slope: float, batch: Batch) -> Batch:
    X = np.array(batch.X, order="F")
    X[:, j] = np.log(X[:, j])
    offset = slope * X[:, j] + (0 if batch.offset is None else batch.offset)
    return replace(batch, X=X, offset=offset, exposure=None)
