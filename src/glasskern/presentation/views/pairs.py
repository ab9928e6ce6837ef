"""What the heat map of a pair shows, worked out without a plotting library."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from glasskern.functions.axes import Axis, NumberAxis
from glasskern.model.effects import Effects, slot_labels
from glasskern.model.terms import Key
from glasskern.presentation import wording
from glasskern.presentation.views import terms as views
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind
from glasskern.tables.schema import Column

_CELLS = 64
_MOST_LEVELS, _MOST_BESIDE = 10, 4
# A cell with less than this many rows' weight near it has no data.
_FEWEST_ROWS = 0.5
# How far "near" reaches, as a share of a side.
_NEAR = 0.04


@dataclass(frozen=True)
class Strip:
    """Cells along a side, at encoded values: even steps between two `ends`, or labelled slots.

    `nearness` is cells × slots of the axis: how much a slot's rows count as a cell's data.
    """

    points: Floats
    nearness: Floats
    ends: Floats | None = None
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class PairSide:
    """A column's values, and then any slots that are set beside them."""

    title: str
    kind: Kind
    strips: tuple[Strip, ...]
    left_out: int


@dataclass(frozen=True)
class Patch:
    """The cells where two strips cross, as across × up."""

    effects: Floats
    has_data: np.ndarray


@dataclass(frozen=True)
class PairView:
    """Patches under the places of their strips. `remark` names any class and shape."""

    title: str
    remark: str
    across: PairSide
    up: PairSide
    patches: dict[tuple[int, int], Patch]

    @property
    def largest(self) -> float:
        """The size of the largest effect where there is data."""
        return max(np.abs(p.effects[p.has_data]).max(initial=0) for p in self.patches.values())


def pair_view(model: Effects, key: Key, output: int) -> PairView:
    term, profile = model.term(key, output), model.profile(key, output)
    sides = [
        _side(axis, column, profile.weights.sum(axis=1 - k))
        for k, (axis, column) in enumerate(zip(profile.axes, model.columns(key), strict=True))
    ]
    rows = profile.weights * model.record.n_rows / profile.weights.sum()
    # The labels of levels are easier to read one under the other.
    is_turned = _label_room(sides[0]) > _label_room(sides[1])
    patches = {}
    for (i, first), (j, second) in product(*(enumerate(side.strips) for side in sides)):
        mesh = np.meshgrid(first.points, second.points, indexing="ij")
        effects = term.function(*(part.ravel() for part in mesh)).reshape(mesh[0].shape)
        has_data = first.nearness @ rows @ second.nearness.T >= _FEWEST_ROWS
        if is_turned:
            patches[j, i] = Patch(effects.T, has_data.T)
        else:
            patches[i, j] = Patch(effects, has_data)
    across, up = sides[::-1] if is_turned else sides
    named = [f"class {wording.cell(model.labels[output])}"] if model.labels else []
    title = wording.title(model.name(key))
    return PairView(title, ", ".join([*named, *profile.shape]), across, up, patches)


def _side(axis: Axis, column: Column, weights: Floats) -> PairSide:
    values, kinds = slot_labels(axis, column)
    labels = [views.spot_label(value, kind) for value, kind in zip(values, kinds, strict=True)]
    seen = np.flatnonzero(weights > 0).tolist()
    strips, most = [], _MOST_LEVELS
    if isinstance(axis, NumberAxis) and views.is_curve(axis):
        start, stop = views.in_view(axis.knots, weights[: len(axis.knots)])
        ends = axis.knots[[start, stop - 1]]
        centres = ends[0] + np.ptp(ends) * (np.arange(_CELLS) + 0.5) / _CELLS
        # A special code among the values is no part of the surface.
        centres = np.where(np.isin(centres, axis.special), np.nextafter(centres, np.inf), centres)
        squares = ((centres[:, None] - axis.knots) / (_NEAR * np.ptp(ends))) ** 2
        nearness = np.zeros((_CELLS, axis.size))
        # The nearest knot counts in full, as it stands for all the rows up to the next.
        nearness[:, : len(axis.knots)] = np.exp((squares.min(axis=1)[:, None] - squares) / 2)
        strips, most = [Strip(centres, nearness, ends)], _MOST_BESIDE
        seen = [slot for slot in seen if kinds[slot] != "value"]
    kept = sorted(sorted(seen, key=lambda slot: -weights[slot])[:most])
    if kept:
        own = 1.0 * np.equal.outer(kept, np.arange(axis.size))
        strips.append(Strip(axis.points[kept], own, labels=tuple(labels[slot] for slot in kept)))
    return PairSide(wording.title(column.name), column.kind, tuple(strips), len(seen) - len(kept))


def _label_room(side: PairSide) -> int:
    return sum(len(label) for label in side.strips[0].labels)
