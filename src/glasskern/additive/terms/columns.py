"""What the solver knows of one column: its request, its axis, and where the rows lie on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from glasskern.additive.terms.knots import choose_knots, evenly_spaced
from glasskern.additive.terms.priors import PriorParts, column_parts
from glasskern.functions.axes import Axis, LevelAxis, NumberAxis
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.summaries import column_values
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats, Ints

_COARSE_KNOTS = 24


@dataclass(frozen=True)
class Input:
    """A column of the encoded table that gets a term. It holds numbers unless it has levels.

    `slope` and `bend` are the signs that its shape asks of the first and second derivative.
    With a `bulk`, values outside that range get no knot, and are fitted as if at its nearer end.
    `values` spares a pass over the rows, if they are known.
    """

    column: int
    n_levels: int | None = None
    special: tuple[float, ...] = ()
    slope: int = 0
    bend: int = 0
    bulk: tuple[float, float] | None = None
    values: ValueWeights | None = field(default=None, compare=False)

    @property
    def is_shaped(self) -> bool:
        return bool(self.slope or self.bend)


@dataclass(frozen=True)
class ColumnBasis:
    """`places` are the knots' places for the prior, and `gram` is BᵀwB."""

    input: Input
    axis: Axis
    places: Floats | None
    gram: Floats

    @cached_property
    def weights(self) -> Floats:
        return self.gram.sum(axis=0)

    @cached_property
    def parts(self) -> PriorParts:
        if isinstance(self.axis, LevelAxis):
            return column_parts(self.gram, self.axis.size - 1, None, None)
        line = self.unit_knots if self.input.bend else None
        return column_parts(self.gram, len(self.axis.knots), self.places, line)

    @cached_property
    def unit_knots(self) -> Floats:
        """The knots, moved and scaled to [0, 1]."""
        knots = self.axis.knots if isinstance(self.axis, NumberAxis) else np.zeros(1)
        return (knots - knots[0]) / (np.ptp(knots) or 1)

    @cached_property
    def coarse_slots(self) -> Ints:
        """The slots that a pair's surface keeps: fewer knots, and all the others."""
        if self.places is None or len(self.places) <= _COARSE_KNOTS:
            return np.arange(self.axis.size)
        spacing = (self.places + np.linspace(0, 1, len(self.places))) / 2
        return np.r_[evenly_spaced(spacing, _COARSE_KNOTS), len(self.places) : self.axis.size]

    @cached_property
    def coarse_axis(self) -> Axis:
        if isinstance(self.axis, LevelAxis):
            return self.axis
        knots = self.axis.knots[self.coarse_slots[self.coarse_slots < len(self.axis.knots)]]
        return NumberAxis(knots, self.axis.special, self.axis.straight)

    @cached_property
    def refinement(self) -> Floats:
        """Slots × coarse slots: a function on the coarse axis, as one on the fine axis."""
        refinement = np.eye(self.axis.size)[:, self.coarse_slots]
        if isinstance(self.axis, NumberAxis) and isinstance(self.coarse_axis, NumberAxis):
            fine, coarse = self.axis.knots, self.coarse_axis.knots
            for k, unit in enumerate(np.eye(len(coarse))):
                refinement[: len(fine), k] = np.interp(fine, coarse, unit)
        return refinement


def choose_axes(
    rows: Batches[Batch], inputs: Sequence[Input], max_knots: int
) -> list[tuple[Axis, Floats | None]]:
    """Each input's axis, and its knots' places."""
    unknown = {e.column: e.special for e in inputs if e.n_levels is None and e.values is None}
    found = column_values(rows, unknown)
    axes: list[tuple[Axis, Floats | None]] = []
    for each in inputs:
        if each.n_levels is None:
            summary = each.values or found[each.column]
            if each.bulk:
                summary = ValueWeights.of(np.clip(summary.values, *each.bulk), summary.weights)
            knots = choose_knots(summary, max_knots)
            axes.append(
                (
                    NumberAxis(knots.values, np.array(each.special, float), bool(each.bend)),
                    knots.places,
                )
            )
        else:
            axes.append((LevelAxis(each.n_levels), None))
    return axes
