"""A cycle: a curve that wraps around, like mgcv's cyclic spline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.gam.terms.base import Covariate, MainEffect, Nodes
from glasskern.gam.terms.curve import Smooth
from glasskern.gam.terms.kernels import ROUGH, SPLINE, WHITE, Kernels
from glasskern.gam.terms.knots import choose_knots
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats, Ints

# A knot that equals a special code moves by this share of the period, which changes no effect.
_OFF_CODE = 1e-12
# Of a day: from 23:30, a day's effect turns into the next one's.
_LATEST_IN_DAY = 0.98
# For the prior, a day's two ends are this far apart, where two days are 1.
_WITHIN_DAY = 0.25


@dataclass(frozen=True, kw_only=True)
class Cycle(Smooth):
    """Its axis runs from 0 to the `period`. An end that is no knot of the data is tied."""

    period: float

    def nodes(self, max_knots: int) -> Nodes:
        assert self.values is not None
        special, period = np.array(self.special, float), self.period
        if self.steps is not None:
            knots = np.r_[self._off_codes(self.steps), period]
            axis = NumberAxis(knots, special, stepped=True, period=period)
            return Nodes(axis, np.linspace(0, 1, len(knots)), (len(self.steps),))
        wrapped = ValueWeights.of(self.values.values % period, self.values.weights)
        is_within = wrapped.values < period  # A tiny negative value rounds up to that.
        wrapped = ValueWeights(wrapped.values[is_within], wrapped.weights[is_within])
        own = self._own_knots(wrapped, self.most_knots or max_knots)
        knots = np.unique(np.r_[0, own, period])
        # A code may be a knot's number too, as where 0 is calm and 360 is north.
        moved = knots + np.isin(knots, special) * _OFF_CODE * period
        axis = NumberAxis(np.r_[moved[:-1], period], special, period=period)
        tied = np.flatnonzero(~np.isin(knots, own))
        return Nodes(axis, self._coordinates(knots), tuple(tied.tolist()))

    def kernels(self, gram: Floats, coordinates: Floats | None) -> Kernels:
        """A curve's without the line, for d = Δ·(1 − Δ): the spline −d², and the walk −d."""
        assert coordinates is not None
        distance = np.abs(coordinates[:, None] - coordinates)
        around = distance * (1 - distance)
        return {SPLINE: -(around**2), ROUGH: -around, WHITE: np.eye(len(gram))}

    def hats(self, covariate: Covariate, nodes: Ints, own: Ints) -> Floats:
        """A tied knot lies on the line from the last knot round to the first."""
        hats = super().hats(covariate, nodes, own)
        if n := int(np.count_nonzero(own < covariate.n_ordinary)):
            first, last = covariate.axis.points[own[[0, n - 1]]]
            share = first / (first + self.period - last)
            hats[np.isin(nodes, covariate.tied), 0] += 1 - share
            hats[np.isin(nodes, covariate.tied), n - 1] += share
        return hats

    def line(self, covariate: Covariate) -> None:
        return None

    def _own_knots(self, wrapped: ValueWeights, max_knots: int) -> Floats:
        own = wrapped.values
        if len(own) > max_knots:
            own = choose_knots(wrapped, max_knots).values
        # Two knots that all but meet across the seam could differ by a step.
        is_crowded = len(own) > 2 and own[0] + self.period - own[-1] < np.median(np.diff(own)) / 2
        return own[:-1] if is_crowded else own

    def _coordinates(self, knots: Floats) -> Floats:
        return knots / self.period


class LoneCycle(Cycle):
    """One that came only once. In a pair, it would take up whatever happened then."""

    def refusal(self, others: Sequence[MainEffect]) -> str | None:
        return "holds a cycle that came only once"


class Week(Cycle):
    """In days. The knots are each day's earliest and latest, so a weekend starts within an hour."""

    def _own_knots(self, wrapped: ValueWeights, max_knots: int) -> Floats:
        days = np.split(wrapped.values, np.flatnonzero(np.diff(np.floor(wrapped.values))) + 1)
        ends = [np.r_[day[:1], day[day % 1 <= _LATEST_IN_DAY][-1:]] for day in days]
        return np.unique(np.concatenate(ends))

    def _coordinates(self, knots: Floats) -> Floats:
        return (np.floor(knots) + _WITHIN_DAY * (knots % 1)) / self.period
