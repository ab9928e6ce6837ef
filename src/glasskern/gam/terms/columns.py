"""What the solver knows of one column: its request, its axis, and where the rows lie on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from glasskern.functions.axes import Axis, LevelAxis, NumberAxis, beside
from glasskern.gam.terms.knots import (
    Knots,
    choose_knots,
    cycle_knots,
    evenly_spaced,
    step_knots,
)
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.summaries import column_values
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats, Ints, replace

# A knot that equals a special code moves by this share of the period, which changes no effect.
_OFF_CODE = 1e-12


@dataclass(frozen=True)
class Input:
    """A column of the encoded table that gets a term. It holds numbers unless it has levels.

    `slope` and `bend` are the signs that its shape asks of the first and second derivative. If it
    `is_linear`, it has only two knots. If it `is_group`, the rows of a level are not independent
    evidence. With a `bulk`, values outside that range get no knot, and are fitted as if at its
    nearer end. `values` spares a pass over the rows, if they are known.

    With `stages`, it is no column but the stage of a `StagedFamily`, on that axis. It comes last,
    and joins pairs only if effects `may_change` from stage to stage.

    With a `period` it wraps around, and if `by_day` it counts the days of a week. With a `block`,
    it is the time, whose curve is the trend: rows within so many seconds are not independent. The
    trend pairs only with a category that is no mere flag. `most_knots` overrides the fit's limit.

    With `steps`, its effects are constant from each of those knots to the next.
    """

    column: int
    n_levels: int | None = None
    special: tuple[float, ...] = ()
    slope: int = 0
    bend: int = 0
    is_linear: bool = False
    is_group: bool = False
    bulk: tuple[float, float] | None = None
    values: ValueWeights | None = field(default=None, compare=False)
    stages: NumberAxis | None = None
    may_change: bool = True
    period: float | None = None
    by_day: bool = False
    block: float | None = None
    is_flag: bool = False
    most_knots: int | None = None
    steps: Floats | None = field(default=None, compare=False)

    @property
    def is_trend(self) -> bool:
        return self.block is not None

    @property
    def is_stage(self) -> bool:
        return self.stages is not None

    @property
    def is_shaped(self) -> bool:
        """Whether its shape is a set of conditions on the coefficients."""
        return bool(self.slope or self.bend)

    @property
    def is_straight(self) -> bool:
        """Whether its terms go on straight beyond the data, where others go flat."""
        return bool(self.bend) or self.is_linear


def may_interact(inputs: Sequence[Input]) -> bool:
    """Far out along a straight column, a term would outgrow the shape of any other of its own.

    The stage joins no triple, and the trend only a category that may tell series apart.
    """
    has_series = any(each.n_levels and not (each.is_flag or each.is_shaped) for each in inputs)
    if any(each.is_trend for each in inputs) and (len(inputs) > 2 or not has_series):
        return False
    if any(each.is_stage and (len(inputs) > 2 or not each.may_change) for each in inputs):
        return False
    return not any(
        one.is_straight and other.is_shaped
        for one in inputs
        for other in inputs
        if other is not one
    )


@dataclass(frozen=True)
class PlacedColumn:
    """`places` are the knots' places for the prior, and `key` is that of `passes.keys`.

    For the hat basis B and the rows' weights w, `bands` holds BᵀwB at (s, s) and at (s, s + 1).
    `tied` are the knots that only close a cycle.
    """

    input: Input
    axis: Axis
    places: Floats | None
    bands: Floats
    key: int
    tied: tuple[int, ...] = ()

    @cached_property
    def weights(self) -> Floats:
        """The training weight at each node. A row between two knots is shared."""
        return self.bands.sum(axis=1) + np.r_[0, self.bands[:-1, 1]]

    @property
    def n_ordinary(self) -> int:
        """The number of first nodes that are knots, or levels with the pooled one."""
        return self.axis.size - 1 if self.places is None else len(self.places)

    @property
    def n_own_levels(self) -> int:
        """The number of a category's nodes before those of the pooled levels and of the gaps."""
        return self.n_ordinary - 1

    @cached_property
    def is_reached(self) -> np.ndarray:
        """For each node, whether the rows say anything of its effect."""
        is_reached = self.weights > 0
        is_reached[list(self.tied)] = is_reached[: self.n_ordinary].any()
        return is_reached

    def hats(self, nodes: Ints, own: Ints) -> Floats:
        """`nodes` × `own`: the function that is 1 at each of those, none of which is tied.

        A tied knot lies on the line from a cycle's last knot round to its first. Under a shape, a
        level without rows lies on the line between its neighbours, or beside the nearest.
        """
        hats = 1.0 * np.equal.outer(nodes, own)
        if self.tied and (n := int(np.count_nonzero(own < self.n_ordinary))):
            first, last = self.axis.points[own[[0, n - 1]]]
            share = first / (first + self.axis.points[self.n_ordinary - 1] - last)
            hats[np.isin(nodes, self.tied), 0] += 1 - share
            hats[np.isin(nodes, self.tied), n - 1] += share
        if self.places is None and self.input.is_shaped:
            levels = own[own < self.n_own_levels]
            is_empty = (nodes < self.n_own_levels) & ~self.is_reached[nodes]
            for k, unit in enumerate(np.eye(len(levels)) if is_empty.any() else ()):
                hats[is_empty, k] = np.interp(nodes[is_empty], levels, unit)
        return hats

    def gram(self, functions: Floats) -> Floats:
        """Σ w·f·g over the training rows, for functions given as nodes × functions."""
        beside = functions[:-1].T @ (self.bands[:-1, 1:] * functions[1:])
        return functions.T @ (self.bands[:, :1] * functions) + beside + beside.T

    def coarse_nodes(self, most_knots: int) -> Ints:
        """The nodes that a coarser axis keeps: fewer knots, and all the others."""
        is_stepped = self.input.is_stage or self.input.steps is not None
        if self.places is None or len(self.places) <= most_knots or is_stepped:
            return np.arange(self.axis.size)
        spacing = (self.places + np.linspace(0, 1, len(self.places))) / 2
        return np.r_[evenly_spaced(spacing, most_knots), len(self.places) : self.axis.size]

    def coarse_axis(self, nodes: Ints) -> Axis:
        if isinstance(self.axis, LevelAxis) or len(nodes) == self.axis.size:
            return self.axis
        knots = self.axis.knots[nodes[nodes < len(self.axis.knots)]]
        return replace(self.axis, knots=knots)


def stage_column(stage: Input, weights: Floats) -> PlacedColumn:
    assert stage.stages is not None
    bands = np.column_stack([np.r_[weights, 0], np.zeros(len(weights) + 1)])
    return PlacedColumn(stage, stage.stages, np.linspace(0, 1, len(weights)), bands, key=1)


def choose_axes(
    rows: Batches[Batch], inputs: Sequence[Input], max_knots: int
) -> list[tuple[Axis, Knots | None]]:
    unknown = {e.column: e.special for e in inputs if e.n_levels is None and e.values is None}
    found = column_values(rows, unknown)
    return [
        _number_axis(each, each.values or found[each.column], each.most_knots or max_knots)
        if each.n_levels is None
        else (LevelAxis(each.n_levels), None)
        for each in inputs
    ]


def _number_axis(asked: Input, summary: ValueWeights, max_knots: int) -> tuple[Axis, Knots]:
    special = np.array(asked.special, float)
    if asked.steps is not None:
        knots = step_knots(summary, asked.steps, asked.period)
        values = _off_codes(knots.values, special, asked.period)
        return NumberAxis(values, special, stepped=True, period=asked.period), knots
    if asked.period:
        knots = cycle_knots(summary, max_knots, asked.period, asked.by_day)
        # A code may be a knot's number too, as where 0 is calm and 360 is north.
        values = knots.values + np.isin(knots.values, special) * _OFF_CODE * asked.period
        return NumberAxis(np.r_[values[:-1], asked.period], special, period=asked.period), knots
    if asked.bulk:
        summary = ValueWeights.of(np.clip(summary.values, *asked.bulk), summary.weights)
    knots = choose_knots(summary, 2 if asked.is_linear else max_knots)
    return NumberAxis(knots.values, special, asked.is_straight), knots


def _off_codes(knots: Floats, special: Floats, period: float | None) -> Floats:
    """A step that starts at a special code starts just above it, or its knot would read as that."""
    above = [beside(knot, 1) for knot in knots]
    return np.where(np.isin(knots, special) & (knots != period), above, knots)
