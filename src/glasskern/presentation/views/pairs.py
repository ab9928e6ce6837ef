"""What the heat map of a pair shows, worked out without a plotting library.

A triple is a few such maps, each with one of its columns held at one slot.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from glasskern.functions.axes import Axis, NumberAxis
from glasskern.model.effects import Effects, slot_labels
from glasskern.model.terms import Key
from glasskern.presentation import wording
from glasskern.presentation.dials import PLAIN, Dial, dial_of
from glasskern.presentation.groups import value_labels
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
# A column of numbers is held at these quantiles. A gap or a code may get one more map.
_HELD_AT = np.array([0.1, 0.5, 0.9])
_MOST_SLICES = 4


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
    dial: Dial = PLAIN


@dataclass(frozen=True)
class Patch:
    """The cells where two strips cross, as across × up."""

    effects: Floats
    has_data: np.ndarray


@dataclass(frozen=True)
class PairView:
    """Patches under the places of their strips. `remark` names any class and shape.

    For a triple, `held` says where its other column is, and `size` is the sum of the squared
    effects over the rows there.
    """

    title: str
    remark: str
    across: PairSide
    up: PairSide
    patches: dict[tuple[int, int], Patch]
    held: str = ""
    size: float = 0.0
    is_ratio: bool = False

    @property
    def largest(self) -> float:
        """The size of the largest effect where there is data."""
        return max(np.abs(p.effects[p.has_data]).max(initial=0) for p in self.patches.values())


def heat_maps(model: Effects, key: Key, output: int) -> list[PairView]:
    """One for a pair. Those of a triple have the same sides."""
    term, profile = model.term(key, output), model.profile(key, output)
    columns, weights = model.columns(key), list(map(profile.weights_along, range(len(key))))
    rows = profile.weights * model.record.n_rows / profile.weights.sum()
    named = [f"class {wording.cell(model.labels[output])}"] if model.labels else []
    title, remark = wording.title(model.name(key)), ", ".join([*named, *profile.shape])
    dials = [dial_of(model.record, j) for j in term.features]
    sides = list(map(_side, profile.axes, columns, weights, dials))
    if len(key) == 2:
        return [PairView(title, remark, *_surface(sides, term.function, rows))]

    # Slices lose least of the column with the fewest values. Of equals, the last is held.
    k = min((2, 1, 0), key=lambda k: _n_values(profile.axes[k], weights[k]))
    axis, maps = profile.axes[k], []
    del sides[k]
    mesh = np.meshgrid(*(a.points for j, a in enumerate(profile.axes) if j != k), indexing="ij")
    name = wording.one_line(wording.title(columns[k].name), 20)
    for slot, label in telling_slots(axis, columns[k], weights[k]).items():
        if (dials[k].cycle or dials[k].span) and np.isfinite(axis.points[slot]):
            label = dials[k].label(axis.points[slot])
        words = f"where {name} is {label}"
        function, near = partial(_held, term.function, k, axis.points[slot]), rows.take(slot, k)
        size = float(near.ravel() @ function(*map(np.ravel, mesh)) ** 2)
        maps.append(PairView(title, remark, *_surface(sides, function, near), words, size))
    return maps


def _surface(
    sides: list[PairSide], function: Callable[..., Floats], rows: Floats
) -> tuple[PairSide, PairSide, dict[tuple[int, int], Patch]]:
    """The sides across and up, and their patches. `rows` counts those at each pair of slots."""
    # The labels of levels are easier to read one under the other.
    is_turned = _label_room(sides[0]) > _label_room(sides[1])
    patches = {}
    for (i, first), (j, second) in product(*(enumerate(side.strips) for side in sides)):
        mesh = np.meshgrid(first.points, second.points, indexing="ij")
        effects = function(*(part.ravel() for part in mesh)).reshape(mesh[0].shape)
        has_data = first.nearness @ rows @ second.nearness.T >= _FEWEST_ROWS
        if is_turned:
            patches[j, i] = Patch(effects.T, has_data.T)
        else:
            patches[i, j] = Patch(effects, has_data)
    across, up = sides[::-1] if is_turned else sides
    return across, up, patches


def _held(function: Callable[..., Floats], k: int, value: float, *others: Floats) -> Floats:
    return function(*others[:k], np.full(len(others[0]), value), *others[k:])


def _n_values(axis: Axis, weights: Floats) -> int:
    """Those with rows. All curves count alike, as the slices follow any of them."""
    is_curve = isinstance(axis, NumberAxis) and views.is_curve(axis)
    count = int(np.count_nonzero(weights))
    return min(count, _MOST_SLICES + 1) if is_curve else count


def telling_slots(axis: Axis, column: Column, weights: Floats) -> dict[int, str]:
    """The slots at which a column is held, each in words."""
    values, kinds = slot_labels(axis, column)
    commonest = [int(slot) for slot in np.argsort(-weights, kind="stable") if weights[slot] > 0]
    labels = {}
    if isinstance(axis, NumberAxis) and len(commonest) > _MOST_SLICES:
        below = np.cumsum(weights[: len(axis.knots)])
        slots = np.unique(np.searchsorted(below, _HELD_AT * below[-1]))
        labels = dict(
            zip(slots.tolist(), value_labels(axis.knots[slots], column.kind), strict=True)
        )
        commonest = [slot for slot in commonest if kinds[slot] != "value"]
    for slot in commonest[: _MOST_SLICES - len(labels)]:
        labels[slot] = views.spot_label(values[slot], kinds[slot])
    return dict(sorted(labels.items()))


def _side(axis: Axis, column: Column, weights: Floats, dial: Dial) -> PairSide:
    values, kinds = slot_labels(axis, column)
    seen = np.flatnonzero(weights > 0).tolist()
    strips, most = [], _MOST_LEVELS
    if isinstance(axis, NumberAxis) and views.is_curve(axis):
        start, stop = views.in_view(axis.knots, weights[: len(axis.knots)])
        ends = axis.knots[[0, -1] if dial.period else [start, stop - 1]]
        if dial.is_trend:
            ends = np.array(dial.span)
        ends[1] += axis.stepped * views.RUN_ON * np.ptp(ends)
        centres = ends[0] + np.ptp(ends) * (np.arange(_CELLS) + 0.5) / _CELLS
        # A special code among the values is no part of the surface.
        centres = np.where(np.isin(centres, axis.special), np.nextafter(centres, np.inf), centres)
        apart = np.abs(centres[:, None] - axis.knots)
        if dial.period:
            apart = np.minimum(apart, dial.period - apart)
        squares = (apart / (_NEAR * np.ptp(ends))) ** 2
        nearness = np.zeros((_CELLS, axis.size))
        # The nearest knot counts in full, as it stands for all the rows up to the next.
        nearness[:, : len(axis.knots)] = np.exp((squares.min(axis=1)[:, None] - squares) / 2)
        if axis.stepped:
            nearness = np.eye(axis.size)[axis.locate(centres)[0]]
        strips, most = [Strip(centres, nearness, ends)], _MOST_BESIDE
        seen = [slot for slot in seen if kinds[slot] != "value"]
    kept = sorted(sorted(seen, key=lambda slot: -weights[slot])[:most])
    if kept:
        own = 1.0 * np.equal.outer(kept, np.arange(axis.size))
        labels = tuple(views.spot_label(values[slot], kinds[slot]) for slot in kept)
        strips.append(Strip(axis.points[kept], own, labels=labels))
    title, left_out = wording.title(column.name), len(seen) - len(kept)
    return PairSide(title, column.kind, tuple(strips), left_out, dial)


def _label_room(side: PairSide) -> int:
    return sum(len(label) for label in side.strips[0].labels)
