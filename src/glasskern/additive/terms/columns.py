"""What the solver knows of one column: its request, its axis, and where the rows lie on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from glasskern.additive.terms.knots import choose_knots, evenly_spaced
from glasskern.functions.axes import Axis, LevelAxis, NumberAxis
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.summaries import column_values
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats, Ints


@dataclass(frozen=True)
class Input:
    """A column of the encoded table that gets a term. It holds numbers unless it has levels.

    `slope` and `bend` are the signs that its shape asks of the first and second derivative. If it
    `is_linear`, it has only two knots. If it `is_group`, the rows of a level are not independent
    evidence. With a `bulk`, values outside that range get no knot, and are fitted as if at its
    nearer end. `values` spares a pass over the rows, if they are known.

    With `stages`, it is no column but the stage of a `StagedFamily`, on that axis. It comes last,
    and joins pairs only if effects `may_change` from stage to stage.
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

    The stage joins no triple.
    """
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
    """`places` are the knots' places for the prior, and `key` is that of `terms.keys`.

    For the hat basis B and the rows' weights w, `bands` holds BᵀwB at (s, s) and at (s, s + 1).
    """

    input: Input
    axis: Axis
    places: Floats | None
    bands: Floats
    key: int

    @cached_property
    def weights(self) -> Floats:
        return self.bands.sum(axis=1) + np.r_[0, self.bands[:-1, 1]]

    @property
    def n_ordinary(self) -> int:
        """The first slots, which are knots, or levels with the pooled one."""
        return self.axis.size - 1 if self.places is None else len(self.places)

    def gram(self, functions: Floats) -> Floats:
        """Σ w·f·g over the training rows, for functions given as slots × functions."""
        beside = functions[:-1].T @ (self.bands[:-1, 1:] * functions[1:])
        return functions.T @ (self.bands[:, :1] * functions) + beside + beside.T

    def coarse_slots(self, most_knots: int) -> Ints:
        """The slots that a coarser axis keeps: fewer knots, and all the others."""
        if self.places is None or len(self.places) <= most_knots or self.input.is_stage:
            return np.arange(self.axis.size)
        spacing = (self.places + np.linspace(0, 1, len(self.places))) / 2
        return np.r_[evenly_spaced(spacing, most_knots), len(self.places) : self.axis.size]

    def coarse_axis(self, slots: Ints) -> Axis:
        if isinstance(self.axis, LevelAxis) or len(slots) == self.axis.size:
            return self.axis
        knots = self.axis.knots[slots[slots < len(self.axis.knots)]]
        return NumberAxis(knots, self.axis.special, self.axis.straight)


def stage_column(stage: Input, weights: Floats) -> PlacedColumn:
    assert stage.stages is not None
    bands = np.column_stack([np.r_[weights, 0], np.zeros(len(weights) + 1)])
    return PlacedColumn(stage, stage.stages, np.linspace(0, 1, len(weights)), bands, key=1)


def choose_axes(
    rows: Batches[Batch], inputs: Sequence[Input], max_knots: int
) -> list[tuple[Axis, Floats | None]]:
    """Each input's axis, and its knots' places."""
    unknown = {e.column: e.special for e in inputs if e.n_levels is None and e.values is None}
    found = column_values(rows, unknown)
    axes: list[tuple[Axis, Floats | None]] = []
    for each in inputs:
        if each.n_levels is not None:
            axes.append((LevelAxis(each.n_levels), None))
            continue
        summary = each.values or found[each.column]
        if each.bulk:
            summary = ValueWeights.of(np.clip(summary.values, *each.bulk), summary.weights)
        knots = choose_knots(summary, 2 if each.is_linear else max_knots)
        special = np.array(each.special, float)
        axes.append((NumberAxis(knots.values, special, each.is_straight), knots.places))
    return axes
