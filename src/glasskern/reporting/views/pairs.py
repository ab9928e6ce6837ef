"""What the heat map of a pair shows, worked out without a plotting library.

A triple is a few such maps, each with one of its columns held at one node.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from glasskern.functions.axes import Axis, NumberAxis, node_inputs
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.margins import node_labels
from glasskern.model.reading.term_errors import effect_errors
from glasskern.model.terms import Key
from glasskern.reporting import wording
from glasskern.reporting.dials import PLAIN, Dial, dial_of
from glasskern.reporting.views import terms as views
from glasskern.reporting.views.stops import (
    as_asked,
    as_stops,
    place_labels,
    pooling,
    round_places,
    step_labels,
)
from glasskern.reporting.views.terms import BAND_REACH
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.cells import Kind
from glasskern.tables.schema import Column
from glasskern.validation.groups import value_labels

_CELLS = 64
# Along a side of numbers, so that the keyboard crosses a map in a few presses.
_MOST_STOPS = 14
_MOST_LEVELS, _MOST_BESIDE = 10, 4
# A cell with less than this many rows' weight near it has no data.
_FEWEST_ROWS = 0.5
# How far "near" reaches, as a share of a side.
_NEAR = 0.04
# A column of numbers is held at these quantiles. A gap or a code may get one more map.
_HELD_AT = np.array([0.1, 0.5, 0.9])
_MOST_SLICES = 4


class StripStops(NamedTuple):
    """Where a strip is read off. `pooling` is stops × nodes: the share of a node's rows at each."""

    values: Floats
    labels: list[str]
    pooling: Floats


@dataclass(frozen=True)
class Strip:
    """Cells along a side, at encoded values: even steps between two `ends`, or labelled nodes.

    `nearness` is cells × nodes of the axis: how much a node's rows count as a cell's data.
    """

    points: Floats
    nearness: Floats
    stops: StripStops
    ends: Floats | None = None
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class PairSide:
    """A column's values, and then any nodes that are set beside them."""

    title: str
    kind: Kind
    strips: tuple[Strip, ...]
    left_out: int
    dial: Dial = PLAIN


@dataclass(frozen=True)
class Patch:
    """The cells where two strips cross, as across × up.

    `at_stops` is 3 × across × up: the effect, half its band and the share of the rows at each stop.
    """

    effects: Floats
    has_data: np.ndarray
    at_stops: Floats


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
    sides = list(map(pair_side, profile.axes, columns, weights, dials))

    def reaches(*values: Floats) -> Floats:
        return BAND_REACH * effect_errors(model.predictors[output], key, values)

    if len(key) == 2:
        surface = _Surface(term.function, reaches, rows, model.record.n_rows)
        return [PairView(title, remark, *_patches(sides, surface))]

    # Slices lose least of the column with the fewest values. Of equals, the last is held.
    k = min((2, 1, 0), key=lambda k: _n_values(profile.axes[k], weights[k]))
    axis, maps = profile.axes[k], []
    del sides[k]
    mesh = np.meshgrid(
        *(node_inputs(a) for j, a in enumerate(profile.axes) if j != k), indexing="ij"
    )
    name = wording.one_line(wording.title(columns[k].name), 20)
    for node, label in held_labels(axis, columns[k], weights[k], dials[k]).items():
        words = f"where {name} is {label}"
        held = [
            partial(_held, each, k, node_inputs(axis)[node]) for each in (term.function, reaches)
        ]
        surface = _Surface(held[0], held[1], rows.take(node, k), model.record.n_rows)
        size = float(surface.rows.ravel() @ surface.effects(*map(np.ravel, mesh)) ** 2)
        maps.append(PairView(title, remark, *_patches(sides, surface), words, size))
    return maps


class _Surface(NamedTuple):
    """Functions of two columns. `rows` counts those at each pair of nodes, of `n_rows` in all."""

    effects: Callable[..., Floats]
    reaches: Callable[..., Floats]
    rows: Floats
    n_rows: int


def _patches(
    sides: list[PairSide], surface: _Surface
) -> tuple[PairSide, PairSide, dict[tuple[int, int], Patch]]:
    """The sides across and up, and their patches."""
    # The labels of levels are easier to read one under the other.
    is_turned = _label_room(sides[0]) > _label_room(sides[1])
    patches = {}
    for (i, first), (j, second) in product(*(enumerate(side.strips) for side in sides)):
        effects = _on_mesh(surface.effects, first.points, second.points)
        has_data = first.nearness @ surface.rows @ second.nearness.T >= _FEWEST_ROWS
        stops = first.stops.values, second.stops.values
        shares = first.stops.pooling @ surface.rows @ second.stops.pooling.T / surface.n_rows
        at_stops = np.array(
            [_on_mesh(surface.effects, *stops), _on_mesh(surface.reaches, *stops), shares]
        )
        if is_turned:
            patches[j, i] = Patch(effects.T, has_data.T, at_stops.mT)
        else:
            patches[i, j] = Patch(effects, has_data, at_stops)
    across, up = sides[::-1] if is_turned else sides
    return across, up, patches


def _on_mesh(function: Callable[..., Floats], first: Floats, second: Floats) -> Floats:
    mesh = np.meshgrid(first, second, indexing="ij")
    return function(*map(np.ravel, mesh)).reshape(mesh[0].shape)


def _held(function: Callable[..., Floats], k: int, value: float, *others: Floats) -> Floats:
    return function(*others[:k], np.full(len(others[0]), value), *others[k:])


def _n_values(axis: Axis, weights: Floats) -> int:
    """Those with rows. All curves count alike, as the slices follow any of them."""
    is_curve = isinstance(axis, NumberAxis) and views.is_curve(axis)
    count = int(np.count_nonzero(weights))
    return min(count, _MOST_SLICES + 1) if is_curve else count


def held_labels(axis: Axis, column: Column, weights: Floats, dial: Dial = PLAIN) -> dict[int, str]:
    """The nodes at which a column is held, each in words."""
    values, kinds = node_labels(axis, column)
    commonest = [int(node) for node in np.argsort(-weights, kind="stable") if weights[node] > 0]
    labels = {}
    if isinstance(axis, NumberAxis) and len(commonest) > _MOST_SLICES:
        held = _held_knots(weights[: len(axis.knots)])
        labels = dict(zip(held.tolist(), value_labels(axis.knots[held], column.kind), strict=True))
        commonest = [node for node in commonest if kinds[node] != "value"]
    for node in commonest[: _MOST_SLICES - len(labels)]:
        labels[node] = views.spot_label(values[node], kinds[node])
    if dial.cycle or dial.span:
        labels |= {node: dial.label(axis.points[node]) for node in labels if kinds[node] == "value"}
    nodes = sorted(labels)
    return dict(zip(nodes, wording.told_apart([labels[k] for k in nodes], 30), strict=True))


def _held_knots(weights: Floats) -> Ints:
    """Where one value holds all the quantiles, the median of the other values joins it."""
    below = np.cumsum(weights)
    held = np.unique(np.searchsorted(below, _HELD_AT * below[-1]))
    others = np.cumsum(np.where(np.arange(len(weights)) == held[0], 0, weights))
    if len(held) > 1 or not others[-1] > 0:
        return held
    return np.union1d(held, np.searchsorted(others, others[-1] / 2))


def pair_side(axis: Axis, column: Column, weights: Floats, dial: Dial) -> PairSide:
    values, kinds = node_labels(axis, column)
    seen = np.flatnonzero(weights > 0).tolist()
    strips, most = [], _MOST_LEVELS
    if isinstance(axis, NumberAxis) and views.is_curve(axis):
        start, stop = views.in_view(axis.knots, weights[: len(axis.knots)])
        ends = axis.knots[[0, -1] if dial.period else [start, stop - 1]]
        if dial.is_trend:
            ends = np.array(dial.span)
        ends[1] += axis.stepped * views.RUN_ON * np.ptp(ends)
        centres = ends[0] + np.ptp(ends) * (np.arange(_CELLS) + 0.5) / _CELLS
        centres = _off_codes(centres, axis.special)
        apart = np.abs(centres[:, None] - axis.knots)
        if dial.period:
            apart = np.minimum(apart, dial.period - apart)
        squares = (apart / (_NEAR * np.ptp(ends))) ** 2
        nearness = np.zeros((_CELLS, axis.size))
        # The nearest knot counts in full, as it stands for all the rows up to the next.
        nearness[:, : len(axis.knots)] = np.exp((squares.min(axis=1)[:, None] - squares) / 2)
        if axis.stepped:
            nearness = np.eye(axis.size)[axis.locate(centres)[0]]
        stops = _stops_along(axis, weights, ends, column.kind, dial)
        strips, most = [Strip(centres, nearness, stops, ends)], _MOST_BESIDE
        seen = [node for node in seen if kinds[node] != "value"]
    kept = sorted(sorted(seen, key=lambda node: -weights[node])[:most])
    if kept:
        own = 1.0 * np.equal.outer(kept, np.arange(axis.size))
        labels = tuple(views.spot_label(values[node], kinds[node]) for node in kept)
        stops = StripStops(axis.points[kept], list(labels), own)
        strips.append(Strip(axis.points[kept], own, stops, labels=labels))
    title, left_out = wording.title(column.name), len(seen) - len(kept)
    return PairSide(title, column.kind, tuple(strips), left_out, dial)


def _stops_along(
    axis: NumberAxis, weights: Floats, ends: Floats, kind: Kind, dial: Dial
) -> StripStops:
    """The middle of each step, or else round values. The rows of far outliers count at none."""
    shown = np.flatnonzero((ends[0] <= axis.knots) & (axis.knots <= ends[1]))
    knots = axis.knots[shown]
    if axis.stepped:
        labels = step_labels(place_labels(as_asked(axis.knots), kind, dial), dial)
        edges, shown = np.r_[knots, ends[1]], shown[shown < len(labels)]
        middles = _off_codes((edges[1:] + edges[:-1]) / 2, axis.special)[: len(shown)]
        return StripStops(middles, [labels[k] for k in shown], np.eye(axis.size)[shown])
    places = round_places(np.union1d(knots, ends), kind, dial, _MOST_STOPS)
    values = as_stops(places, dial, axis.special)
    shares = np.zeros((len(values), axis.size))
    if len(shown) and len(values):
        shares[:, shown] = pooling(knots, weights[shown], values, dial)
    return StripStops(values, place_labels(values, kind, dial), shares)


def _off_codes(x: Floats, special: Floats) -> Floats:
    """Just past any special code among them, which is no part of a curve or a surface."""
    return np.where(np.isin(x, special), np.nextafter(x, np.inf), x)


def _label_room(side: PairSide) -> int:
    return sum(len(label) for label in side.strips[0].labels)
