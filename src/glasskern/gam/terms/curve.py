"""A curve: the effect of a number, as straight lines between knots or as steps."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from glasskern.functions.axes import NumberAxis, beside
from glasskern.gam.terms import kernels
from glasskern.gam.terms.base import Covariate, MainEffect, Nodes, Prior, Shape
from glasskern.gam.terms.kernels import LINEAR, ROUGH, SPLINE, WHITE, Component, Kernels
from glasskern.gam.terms.knots import choose_knots, evenly_spaced, step_coordinates
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.schema import Column

# More than all the waves together, so that the line is a function of its own.
_LINE_FIRST = 10
_LINE_IN_X = Component("line in x")


@dataclass(frozen=True, kw_only=True)
class Smooth(MainEffect):
    """`most_knots` overrides the fit's limit. With `steps`, those are the knots."""

    most_knots: int | None = None
    steps: Floats | None = field(default=None, compare=False)
    varies_by_group = True

    @classmethod
    def for_column(cls, place: int, column: Column, shape: Shape) -> Self | None:
        return None if column.has_levels else cls(place, shape=shape, special=column.special)

    def nodes(self, max_knots: int) -> Nodes:
        values, special = self.values, np.array(self.special, float)
        assert values is not None
        if self.steps is not None:
            axis = NumberAxis(self._off_codes(self.steps), special, stepped=True)
            return Nodes(axis, step_coordinates(values, self.steps))
        if self.shape.bulk:
            values = ValueWeights.of(np.clip(values.values, *self.shape.bulk), values.weights)
        knots = choose_knots(values, 2 if self.shape.is_linear else self.most_knots or max_knots)
        return Nodes(NumberAxis(knots.values, special, self.shape.is_straight), knots.coordinates)

    def kernels(self, gram: Floats, coordinates: Floats | None) -> Kernels:
        """With Δ = |t − t′|: a line t·t′, a cubic spline Δ³, a random walk −Δ, and white noise.

        The spline is without its constant and its line.
        """
        assert coordinates is not None
        distance = np.abs(coordinates[:, None] - coordinates)
        flat = kernels.without_line(gram, coordinates)
        return {
            LINEAR: np.outer(coordinates, coordinates),
            SPLINE: flat @ distance**3 @ flat.T,
            ROUGH: -distance,
            WHITE: np.eye(len(gram)),
        }

    def ordering(self, found: Kernels, gram: Floats, coordinates: Floats | None) -> Floats:
        """The line first, and then ever quicker waves."""
        if LINEAR not in found or coordinates is None:
            return super().ordering(found, gram, coordinates)
        flat = kernels.without_line(gram, coordinates)
        return _LINE_FIRST * found[LINEAR] + flat @ kernels.mixture(found) @ flat.T

    def prior(self, covariate: Covariate) -> Prior:
        """A convex or concave curve also gets the line in x, since `LINEAR` is a line in t."""
        prior, n_knots = super().prior(covariate), covariate.n_ordinary
        if not self.shape.bend or n_knots < 3:
            return prior
        knots, size = covariate.axis.points[:n_knots], covariate.axis.size
        line = np.pad((knots - knots[0]) / np.ptp(knots), (0, size - n_knots))
        return covariate.with_function(prior, _LINE_IN_X, line, np.arange(size) < n_knots)

    def coarse_nodes(self, covariate: Covariate, most_knots: int) -> Ints:
        n_knots = covariate.n_ordinary
        if n_knots <= most_knots or self.steps is not None:
            return super().coarse_nodes(covariate, most_knots)
        assert covariate.coordinates is not None
        spacing = (covariate.coordinates + np.linspace(0, 1, n_knots)) / 2
        return np.r_[evenly_spaced(spacing, most_knots), n_knots : covariate.axis.size]

    def shaped_nodes(self, covariate: Covariate) -> tuple[Ints, Floats]:
        """A step without rows has no effect, and must not pin its neighbours to that."""
        nodes, values = super().shaped_nodes(covariate)
        is_kept = covariate.is_reached[nodes] | (self.steps is None)
        return (nodes[is_kept], values[is_kept]) if is_kept.any() else (nodes, values)

    def line(self, covariate: Covariate) -> Floats | None:
        """A step stands for the mean of its values."""
        knots = covariate.axis.points[: covariate.n_ordinary]
        if self.steps is None or self.values is None:
            return knots
        steps, weights = covariate.axis.locate(self.values.values)[0], self.values.weights
        totals = np.bincount(steps, weights, len(knots))
        sums = np.bincount(steps, weights * self.values.values, len(knots))
        return np.divide(sums, totals, knots, where=totals > 0)

    def in_steps(self, starts: Floats) -> Self:
        return replace(self, steps=starts)

    def _off_codes(self, starts: Floats) -> Floats:
        """A step that starts at a special code starts just above it, or it would read as that."""
        return np.array([beside(x, 1) if x in self.special else x for x in starts])
