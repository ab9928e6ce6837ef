"""What the heat map of a pair shows.

A triple is a few such maps, each with one of its columns held at one node.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, cast

import numpy as np

from glasskern.describing import wording
from glasskern.describing.timing import PLAIN, Timing, timing_of, training_span
from glasskern.functions.axes import Axis, NumberAxis, node_inputs
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.margins import node_labels
from glasskern.model.reading.term_errors import effect_errors
from glasskern.model.terms import Key
from glasskern.reporting.drawing.readouts import (
    MOST_ON_A_MAP,
    as_asked,
    place_labels,
    pooling,
    readout_values,
    round_places,
    step_labels,
)
from glasskern.reporting.terms.geography import map_aspect, map_axes
from glasskern.reporting.terms.views import (
    RUN_ON,
    end_of_last_bin,
    in_view,
    intervals_around,
    is_curve,
    node_label,
)
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.cells import Kind
from glasskern.tables.schema import Column

_CELLS = 64
_MOST_LEVELS, _MOST_BESIDE = 10, 4
# A cell with less than this many rows' weight near it has no data.
_FEWEST_ROWS = 0.5
# How far "near" reaches, as a share of a margin. On a map it is under a cell, to keep a coast.
_NEAR, _NEAR_ON_A_MAP = 0.04, 0.008
# A column of numbers is held at these quantiles. A missing value or a code may get one more map.
_HELD_AT = np.array([0.1, 0.5, 0.9])
_MOST_SLICES = 4


class StripReadouts(NamedTuple):
    """Where a strip is read off. `pooling` is readouts × nodes: a node's share at each."""

    values: Floats
    labels: list[str]
    pooling: Floats


@dataclass(frozen=True)
class Strip:
    """Cells along a margin, at encoded values: even steps between two `ends`, or labelled nodes.

    `nearness` is cells × nodes of the axis: how much a node's rows count as a cell's data.
    """

    points: Floats
    nearness: Floats
    readouts: StripReadouts
    ends: Floats | None = None
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Margin:
    """A column's values, and then any nodes that are set beside them."""

    title: str
    kind: Kind
    strips: tuple[Strip, ...]
    left_out: int
    timing: Timing = PLAIN


@dataclass(frozen=True)
class Patch:
    """The cells where two strips cross, as across × up.

    `at_readouts` is 4 × across × up: the effect, its interval's ends, and the share of the rows.
    """

    effects: Floats
    has_data: np.ndarray
    at_readouts: Floats


@dataclass(frozen=True)
class PairView:
    """Patches under the places of their strips. `remark` names any class and shape.

    For a triple, `held` says where its other column is, and `size` is the weighted sum of the
    squared effects over the rows there. A map of longitude and latitude has an `aspect`, its height
    over its width, and shows its columns' own effects too.
    """

    title: str
    remark: str
    across: Margin
    up: Margin
    patches: dict[tuple[int, int], Patch]
    held: str = ""
    size: float = 0.0
    is_ratio: bool = False
    aspect: float | None = None

    @property
    def largest(self) -> float:
        """The size of the largest effect where there is data."""
        return max(np.abs(p.effects[p.has_data]).max(initial=0) for p in self.patches.values())


def heat_maps(model: Effects, key: Key, output: int) -> list[PairView]:
    """One for a pair. Those of a triple have the same margins."""
    term, profile = model.term(key, output), model.profile(key, output)
    named = [f"class {wording.cell(model.labels[output])}"] if model.labels else []
    title, remark = wording.title(model.name(key)), ", ".join([*named, *profile.shape])
    on_earth = map_axes(model, key)
    near = _NEAR_ON_A_MAP if on_earth else _NEAR
    margins = [margin_of(model, key, k, near) for k in range(len(key))]
    held, slices = slices_of(model, key)
    # The labels of levels are easier to read one under the other, so they go up.
    order = sorted(set(range(len(key))) - set(held), key=lambda k: _label_room(margins[k])) + held
    order = on_earth or order
    across, up = (margins[k] for k in order[:2])
    aspect = (
        map_aspect(*(cast(Floats, m.strips[0].ends) for m in (across, up))) if on_earth else None
    )
    all_shares = profile.weights.transpose(order) / profile.weights.sum()

    def view(nodes: tuple[int, ...], words: str) -> PairView:
        shares = all_shares[(..., *nodes)]
        value = [node_inputs(profile.axes[k])[node] for k, node in zip(held, nodes, strict=True)]

        def on_mesh(function: Callable[..., Floats], x: Floats, y: Floats) -> Floats:
            mesh = np.meshgrid(x, y, *value, indexing="ij")
            return function(*(mesh[k].ravel() for k in np.argsort(order))).reshape(len(x), len(y))

        def whole(*values: Floats) -> tuple[Floats, Floats]:
            return together(model, key, output, dict(zip(term.features, values, strict=True)))

        def effect(*values: Floats) -> Floats:
            return whole(*values)[0] if aspect else term.function(*values)

        def errors(*values: Floats) -> Floats:
            if aspect:
                return whole(*values)[1]
            return effect_errors(model.predictors[output], key, values)

        patches = {}
        for (i, first), (j, second) in product(enumerate(across.strips), enumerate(up.strips)):
            rows_near = first.nearness @ shares @ second.nearness.T * model.record.n_rows
            at = first.readouts.values, second.readouts.values
            effects = on_mesh(effect, *at)
            pooled = first.readouts.pooling @ shares @ second.readouts.pooling.T
            intervals = intervals_around(effects, on_mesh(errors, *at))
            at_readouts = np.array([effects, *intervals, pooled])
            cells = on_mesh(effect, first.points, second.points)
            patches[i, j] = Patch(cells, rows_near >= _FEWEST_ROWS, at_readouts)
        inputs = (node_inputs(profile.axes[k]) for k in order[:2])
        size = float(np.sum(shares * on_mesh(term.function, *inputs) ** 2)) if value else 0.0
        return PairView(title, remark, across, up, patches, words, size, aspect=aspect)

    return [view(*each) for each in slices.items()]


def together(
    model: Effects, key: Key, output: int, values: dict[int, Floats]
) -> tuple[Floats, Floats]:
    """The sum of the terms that read only these columns, and a bound on its standard error.

    The errors are added, since sd(A + B) ≤ sd(A) + sd(B) whatever their correlation.
    """
    effects, errors = [], []
    # The baseline at each cut is no effect of a column.
    for part in (k for k in model.keys if {*k} <= {*key} and k != (model.record.cut,)):
        term = model.term(part, output)
        x = [values[j] for j in term.features]
        effects.append(term.function(*x))
        errors.append(effect_errors(model.predictors[output], part, x))
    return np.sum(effects, axis=0), np.sum(errors, axis=0)


def slices_of(model: Effects, key: Key) -> tuple[list[int], dict[tuple[int, ...], str]]:
    """The axes that are held, and each slice's nodes on them, in words. A pair is one slice."""
    if len(key) < 3:
        return [], {(): ""}
    profile = model.profile(key)
    # A triple loses least by holding its column with the fewest values; of equals, the last.
    k = min((2, 1, 0), key=lambda k: _n_values(profile.axes[k], profile.weights_along(k)))
    column, weights = model.columns(key)[k], profile.weights_along(k)
    timing = timing_of(model.record, model.term(key).features[k])
    name = wording.one_line(wording.title(column.name), 20)
    labels = held_labels(profile.axes[k], column, weights, timing)
    return [k], {(node,): f"where {name} is {label}" for node, label in labels.items()}


def levels_shown(model: Effects, key: Key) -> str:
    """Nothing, unless a triple's slices leave out some levels of the column that is held."""
    held, slices = slices_of(model, key)
    for k in held:
        column, count = model.columns(key)[k], np.count_nonzero(model.profile(key).weights_along(k))
        if column.has_levels and count > len(slices):
            return f"{len(slices)} of {count:,} levels of {wording.title(column.name)} shown"
    return ""


def _n_values(axis: Axis, weights: Floats) -> int:
    """Those with rows. All curves count alike, as the slices follow any of them."""
    is_smooth = isinstance(axis, NumberAxis) and is_curve(axis)
    count = int(np.count_nonzero(weights))
    return min(count, _MOST_SLICES + 1) if is_smooth else count


def held_labels(
    axis: Axis, column: Column, weights: Floats, timing: Timing = PLAIN
) -> dict[int, str]:
    """The nodes at which a column is held, each in words."""
    values, kinds = node_labels(axis, column)
    commonest = [int(node) for node in np.argsort(-weights, kind="stable") if weights[node] > 0]
    labels = {}
    if isinstance(axis, NumberAxis) and len(commonest) > _MOST_SLICES:
        held = _held_knots(weights[: len(axis.knots)])
        texts = wording.value_labels(axis.knots[held], column.kind)
        labels = dict(zip(held.tolist(), texts, strict=True))
        commonest = [node for node in commonest if kinds[node] != "value"]
    for node in commonest[: _MOST_SLICES - len(labels)]:
        labels[node] = node_label(values[node], kinds[node])
    if timing.cycle or timing.span:
        labels |= {k: timing.label(axis.points[k]) for k in labels if kinds[k] == "value"}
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


def margin_of(model: Effects, key: Key, k: int, near: float = _NEAR) -> Margin:
    """Of a term's axis k."""
    profile, column, j = model.profile(key), model.columns(key)[k], model.term(key).features[k]
    axis, weights, timing = profile.axes[k], profile.weights_along(k), timing_of(model.record, j)
    values, kinds = node_labels(axis, column)
    seen = np.flatnonzero(weights > 0).tolist()
    strips, most = [], _MOST_LEVELS
    if isinstance(axis, NumberAxis) and is_curve(axis):
        start, stop = in_view(axis.knots, weights[: len(axis.knots)])
        ends = axis.knots[[0, -1] if timing.period else [start, stop - 1]]
        if timing.is_trend:
            ends = np.array(timing.span)
        elif axis.stepped and not timing.period and stop == len(axis.knots):
            highest = (training_span(model.record, j) or ends)[1]
            ends[1] = end_of_last_bin(ends[0], ends[1], highest)
        ends[1] += (axis.stepped and not timing.has_states) * RUN_ON * np.ptp(ends)
        centres = ends[0] + np.ptp(ends) * (np.arange(_CELLS) + 0.5) / _CELLS
        centres = _off_codes(centres, axis.special)
        apart = np.abs(centres[:, None] - axis.knots)
        if timing.period:
            apart = np.minimum(apart, timing.period - apart)
        squares = (apart / (near * np.ptp(ends))) ** 2
        nearness = np.zeros((_CELLS, axis.size))
        # The nearest knot counts in full, as it stands for all the rows up to the next.
        nearness[:, : len(axis.knots)] = np.exp((squares.min(axis=1)[:, None] - squares) / 2)
        if axis.stepped:
            nearness = np.eye(axis.size)[axis.locate(centres)[0]]
        readouts = _readouts_along(axis, weights, ends, column.kind, timing)
        strips, most = [Strip(centres, nearness, readouts, ends)], _MOST_BESIDE
        seen = [node for node in seen if kinds[node] != "value"]
    kept = sorted(sorted(seen, key=lambda node: -weights[node])[:most])
    if kept:
        own = 1.0 * np.equal.outer(kept, np.arange(axis.size))
        labels = tuple(node_label(values[node], kinds[node]) for node in kept)
        readouts = StripReadouts(axis.points[kept], list(labels), own)
        strips.append(Strip(axis.points[kept], own, readouts, labels=labels))
    title, left_out = wording.title(column.name), len(seen) - len(kept)
    return Margin(title, column.kind, tuple(strips), left_out, timing)


def _readouts_along(
    axis: NumberAxis, weights: Floats, ends: Floats, kind: Kind, timing: Timing
) -> StripReadouts:
    """The middle of each step, or else round values. The rows of far outliers count at none."""
    shown = np.flatnonzero((ends[0] <= axis.knots) & (axis.knots <= ends[1]))
    knots = axis.knots[shown]
    if axis.stepped:
        labels = step_labels(place_labels(as_asked(axis.knots), kind, timing), timing)
        edges, shown = np.r_[knots, ends[1]], shown[shown < len(labels)]
        middles = _off_codes((edges[1:] + edges[:-1]) / 2, axis.special)[: len(shown)]
        return StripReadouts(middles, [labels[k] for k in shown], np.eye(axis.size)[shown])
    places = round_places(np.union1d(knots, ends), kind, timing, MOST_ON_A_MAP)
    values = readout_values(places, timing, axis.special)
    shares = np.zeros((len(values), axis.size))
    if len(shown) and len(values):
        shares[:, shown] = pooling(knots, weights[shown], values, timing)
    return StripReadouts(values, place_labels(values, kind, timing), shares)


def _off_codes(x: Floats, special: Floats) -> Floats:
    """Just past any special code among them, which is no part of a curve or a surface."""
    return np.where(np.isin(x, special), np.nextafter(x, np.inf), x)


def _label_room(margin: Margin) -> int:
    return sum(len(label) for label in margin.strips[0].labels)
