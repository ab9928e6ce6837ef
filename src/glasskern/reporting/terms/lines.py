"""Interactions that are read as a few lines, and the baseline of a survival model."""

from dataclasses import replace
from itertools import pairwise
from typing import cast

import numpy as np

from glasskern.describing import wording
from glasskern.describing.effect_scales import EffectScale
from glasskern.describing.sums import MOST_CLASSES
from glasskern.describing.timing import PLAIN, timing_of
from glasskern.functions.axes import NumberAxis, beside, node_inputs
from glasskern.model.hazards import Steps
from glasskern.model.reading.contrasts import differences
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.margins import node_labels
from glasskern.model.terms import Key
from glasskern.reporting.drawing.readouts import place_labels, pooling, round_places
from glasskern.reporting.terms.pairs import Margin, held_labels, margin_of, slices_of, together
from glasskern.reporting.terms.views import (
    Estimate,
    TermView,
    Trace,
    estimates_of,
    has_own_order,
    intervals_around,
    is_curve,
    node_label,
    stepped_trace,
    term_view,
)
from glasskern.runtime.values import Floats, Ints

# About a heat map's detail. Every knot of every pair would make a large page.
_MOST_POINTS = 48
# More groups' lines would be a blot. Those that are named stand at these ranks of the slopes.
_MOST_GROUPS, _NAMED_RANKS = 60, {0.1: "low", 0.5: "middle", 0.9: "high"}
# Four pictures of lines fill a page.
_MOST_LEVELS = 4 * MOST_CLASSES


def joint_lines(model: Effects, key: Key, output: int) -> dict[str, TermView]:
    """A term's columns together, under the words of each of its heat maps.

    A heat map shows only what the term adds. A line adds to that every smaller term of the same
    columns, so lines that are parallel mean no interaction, and their heights can be compared.
    """
    (held, slices), axes = slices_of(model, key), model.profile(key).axes
    return {
        words: _lines(
            model,
            key,
            output,
            {k: node_inputs(axes[k])[n] for k, n in zip(held, nodes, strict=True)},
        )
        for nodes, words in slices.items()
    }


def lines_by(model: Effects, key: Key, output: int, k: int) -> tuple[list[TermView], int]:
    """A pair's columns together, with a line for each level of axis k; and the levels left out.

    A view has as many lines as there are colours. A number is held at a few values.
    """
    profile, column = model.profile(key), model.columns(key)[k]
    if not column.has_levels:
        return [_lines(model, key, output, {}, k)], 0
    weights, (values, kinds) = profile.weights_along(k), node_labels(profile.axes[k], column)
    seen = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist()
    named = [(node, node_label(values[node], kinds[node])) for node in sorted(seen[:_MOST_LEVELS])]
    each = (dict(named[i : i + MOST_CLASSES]) for i in range(0, len(named), MOST_CLASSES))
    return [_lines(model, key, output, {}, k, held) for held in each], len(seen) - len(named)


def _lines(
    model: Effects,
    key: Key,
    output: int,
    fixed: dict[int, float],
    by: int | None = None,
    held: dict[int, str] | None = None,
) -> TermView:
    """Along one of the two axes that are not `fixed`, at a few values of the other, or of `by`."""
    profile, columns = model.profile(key, output), model.columns(key)
    features = model.term(key).features
    weights = [profile.weights_along(k) / profile.weights.sum() for k in range(len(key))]
    timings = [timing_of(model.record, j) for j in features]
    margins = [margin_of(model, key, k) for k in range(len(key))]

    def detail(k: int) -> tuple[bool, int]:
        """A triple's curves have equally few knots, so those of a column's own term count."""
        own = (features[k],)
        seen = model.profile(own).weights if fixed and own in model.keys else weights[k]
        return margins[k].strips[0].ends is not None, int(np.count_nonzero(seen))

    along, other = sorted(set(range(len(key))) - set(fixed), key=detail, reverse=True)
    if by is not None:
        along, other = 1 - by, by
    held = held or held_labels(profile.axes[other], columns[other], weights[other], timings[other])
    prefix, remark = f"{margins[other].title} ", ""
    if by is not None:  # In a key, a long name would leave no room for the level.
        prefix, remark = "", f"by {margins[other].title}"
    if key[1:] == (model.record.cut,):  # A line for each cut, or for evenly spread ones of many.
        along, other, prefix, cuts = 0, 1, "", columns[1].levels
        places = np.linspace(0, len(cuts) - 1, MOST_CLASSES).round().astype(int)
        held = {k: wording.cell(cuts[k]) for k in places.tolist()}
    margin = margins[along]

    def lines_at(x: Floats) -> tuple[Floats, Floats]:
        at = np.meshgrid(node_inputs(profile.axes[other])[list(held)], x, indexing="ij")
        values = {features[k]: np.full(at[0].size, value) for k, value in fixed.items()}
        values |= {features[other]: at[0].ravel(), features[along]: at[1].ravel()}
        effects, errors = (a.reshape(at[0].shape) for a in together(model, key, output, values))
        return effects, intervals_around(effects, errors)

    first, last = margin.strips[0], margin.strips[-1]
    trace, levels, at_knots = None, tuple[Estimate, ...](), tuple[Estimate, ...]()
    if last.ends is None:
        levels = estimates_of(
            last.labels, *lines_at(last.points), last.readouts.pooling @ weights[along]
        )
    if first.ends is not None:
        x, shares, is_stepped = _points(model, key, along, margin, first.ends)
        shown = np.r_[x, first.ends[1]] if is_stepped else x
        trace = Trace(shown, *lines_at(shown), x, shares, is_stepped)
        labels = place_labels(x, margin.kind, margin.timing)
        at_knots = estimates_of(labels, trace.effects, trace.intervals, shares)
    return TermView(
        title=margin.title,
        kind=margin.kind,
        trace=trace,
        levels=() if trace else levels,
        beside=levels if trace else (),
        remark=wording.phrases(
            f"class {wording.cell(model.labels[output])}" if model.labels else "", remark
        ),
        classes=tuple(prefix + label for label in held.values()),
        knots=tuple(trace.knots) if trace else (),
        at_knots=at_knots,
        has_own_order=bool(fixed) or has_own_order(columns[along]),  # The same in each slice.
        left_out=margin.left_out,
        has_own_key=True,
        timing=margin.timing,
    )


def group_lines(model: Effects, key: Key, output: int) -> TermView:
    """A random slope: the groups' whole effects along the number, at even ranks of their slopes."""
    term, groups, margin = model.term(key, output), model.columns(key)[0], margin_of(model, key, 1)
    j, along = term.features
    ends = cast(NumberAxis, term.axes[1]).knots[[0, -1]]
    ends = ends if margin.strips[0].ends is None else margin.strips[0].ends
    x, shares, is_stepped = _points(model, key, 1, margin, ends)
    shown = np.r_[x, ends[1]] if is_stepped else x
    seen = np.flatnonzero(model.profile(key).weights_along(0)[:-2])
    ends_of = ([seen.astype(float), np.full(len(seen), at)] for at in x[[0, len(x) * 2 // 3]])
    low, high = (term.function(*cells) for cells in ends_of)
    ranked = seen[np.argsort(high - low, kind="stable")]

    def at_ranks(ranks: Floats) -> tuple[Ints, Floats]:
        nodes = ranked[(ranks * len(ranked)).astype(int)]
        at = dict(zip((j, along), np.meshgrid(1.0 * nodes, shown, indexing="ij"), strict=True))
        parts = (model.term(k, output) for k in model.keys if {*k} <= {*key})
        effects = sum(each.function(*(at[k].ravel() for k in each.features)) for each in parts)
        return nodes, np.reshape(effects, (len(nodes), -1))

    count = min(len(seen), _MOST_GROUPS)
    nodes, effects = at_ranks(np.array([*_NAMED_RANKS]))
    crowd = at_ranks((np.arange(count) + 0.5) / count)[1]
    trace = Trace(shown, effects, intervals_around(effects, np.nan), x, shares, is_stepped, crowd)
    names = zip(nodes, _NAMED_RANKS.values(), strict=True)
    which = f"all {count}" if count == len(seen) else f"{count} of {len(seen):,}"
    of_class = f"class {wording.cell(model.labels[output])}" if model.labels else ""
    labels = place_labels(x, margin.kind, margin.timing)
    return TermView(
        title=wording.title(model.name(key)),
        kind=margin.kind,
        trace=trace,
        levels=(),
        beside=(),
        remark=wording.phrases(f"{which} groups", of_class),
        classes=tuple(f"{wording.cell(groups.levels[k])} ({rank} slope)" for k, rank in names),
        knots=tuple(x),
        at_knots=estimates_of(labels, effects, trace.intervals, shares),
        has_own_key=True,
        timing=margin.timing,
    )


def baseline_view(model: Effects, key: Key) -> TermView:
    """exp(intercept + term) per unit of time: the hazard of a row whose other effects are 0."""
    view = term_view(model, key)
    size, unit = 1, "time unit"
    if view.kind == "duration":
        size, unit = wording.time_unit(view.knots[-1])
    level = model.predictors[0].intercept + np.log(size)
    estimates = tuple(
        replace(each, effects=each.effects + level, intervals=each.intervals + level)
        for each in view.at_knots
    )
    return replace(
        view,
        trace=stepped_trace(np.array(view.knots), estimates),
        at_knots=estimates,
        beside=(),
        remark=f"hazard per {unit}",
        own_scale=EffectScale("Hazard", "log"),
        count_events=True,
    )


def strata_view(model: Effects, key: Key) -> TermView:
    """Each stratum's cumulative hazard, with its own effect, for a row whose others are 0.

    The hazards themselves are spikes where events cluster. The strata with most events are named.
    """
    steps, profile = Steps.of(model.predictors[0]), model.profile(key)
    (column, when), axis, events = model.columns(key), profile.axes[0], profile.weights_along(0)
    x = round_places(steps.knots, when.kind, PLAIN, _MOST_POINTS)
    hazards, own = steps.integrals(x), model.term(key).features[:1]
    if own in model.keys:
        hazards *= np.exp(model.term(own).function(node_inputs(axis)))[:, None]
    # A level without rows is still given a trace of an event.
    rows = model.profile(own).weights if column.has_levels and own in model.keys else events
    seen = [node for node in np.argsort(-events, kind="stable") if rows[node] > 0]
    named, rest = sorted(seen[:MOST_CLASSES]), seen[MOST_CLASSES:]
    shares = profile.weights_along(1)[: len(steps.knots)] / events.sum()
    shares = pooling(steps.knots, shares, x, PLAIN) @ shares
    intervals, (values, kinds) = intervals_around(hazards[named], np.nan), node_labels(axis, column)
    return TermView(
        title=wording.title(model.name(key)),
        kind=when.kind,
        trace=Trace(x, hazards[named], intervals, x, shares, crowd=hazards[rest] if rest else None),
        levels=(),
        beside=(),
        remark="cumulative hazard",
        classes=tuple(node_label(values[node], kinds[node]) for node in named),
        knots=tuple(x),
        at_knots=estimates_of(place_labels(x, when.kind, PLAIN), hazards[named], intervals, shares),
        own_scale=EffectScale("Cumulative hazard"),
        has_own_key=True,
        count_events=True,
    )


def change_view(model: Effects, key: Key) -> TermView | None:
    """The log hazard ratio of a few values to a typical one, in each interval of time.

    It is the contrast, so the column's own term is in it. None if the column has only one value.
    """
    (j, time), profile = model.term(key).features, model.profile(key)
    (axis, clock), (column, when) = profile.axes, model.columns(key)
    weights, starts = profile.weights_along(0), cast(NumberAxis, clock).knots
    labels = held_labels(axis, column, weights)
    base = max(labels, key=lambda node: weights[node])
    if isinstance(axis, NumberAxis) and is_curve(axis):
        below = np.cumsum(weights[: len(axis.knots)])
        base = min(labels, key=lambda node: abs(node - np.searchsorted(below, below[-1] / 2)))
    if not (others := [node for node in labels if node != base]):
        return None

    settings = {node: {j: np.full(len(starts), node_inputs(axis)[node])} for node in labels}
    found = [
        differences(model.predictors[0], settings[base], settings[node], {time: starts})
        for node in others
    ]
    effects, centres, errors = np.swapaxes(found, 0, 1)
    # As in `contrast`, the interval need not be centred on the effect, but always holds it.
    lower, upper = intervals_around(centres, errors)
    intervals = np.array([np.minimum(lower, effects), np.maximum(upper, effects)])
    shares = profile.weights_along(1)[: len(starts)] / profile.weights.sum()
    own = term_view(model, (time,))
    named = dict(zip(own.knots, (estimate.label for estimate in own.at_knots), strict=True))
    estimates = estimates_of((named[start] for start in starts), effects, intervals, shares)
    return TermView(
        title=wording.title(model.name(key)),
        kind=when.kind,
        trace=stepped_trace(starts, estimates, own.knots[-1]),
        levels=(),
        beside=(),
        classes=tuple(f"{labels[node]} vs {labels[base]}" for node in others),
        knots=tuple(starts),
        at_knots=estimates,
        has_own_key=True,
        count_events=True,
    )


def _points(
    model: Effects, key: Key, along: int, margin: Margin, ends: Floats
) -> tuple[Floats, Floats, bool]:
    """Where the lines are worked out, the share of the rows at each, and whether they are steps."""
    j = model.term(key).features[along]
    profile, k = (model.profile((j,)), 0) if (j,) in model.keys else (model.profile(key), along)
    axis = profile.axes[k]
    assert isinstance(axis, NumberAxis)
    is_shown = (ends[0] <= axis.knots) & (axis.knots <= ends[1])
    knots = axis.knots[is_shown]
    shares = profile.weights_along(k)[: len(is_shown)][is_shown] / profile.weights.sum()
    if axis.stepped:
        return knots, shares, True
    places = round_places(np.union1d(knots, ends), margin.kind, margin.timing, _MOST_POINTS)
    jumps = [x for low, high in pairwise(knots) if high <= beside(low, 1) for x in (low, high)]
    x = np.setdiff1d(np.r_[places, jumps], axis.special)
    return x, pooling(knots, shares, x, margin.timing) @ shares, False
