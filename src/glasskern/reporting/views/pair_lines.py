"""A pair read as a few lines: its two columns together, along one, at a few values of the other.

A heat map shows only what the pair adds. A line adds both columns' own effects to that, so lines
that are parallel mean no interaction, and their heights can be compared.
"""

import numpy as np

from glasskern.functions.axes import NumberAxis, node_inputs
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.term_errors import effect_errors
from glasskern.model.terms import Key
from glasskern.reporting import wording
from glasskern.reporting.dials import dial_of
from glasskern.reporting.views.pairs import PairSide, held_labels, pair_side
from glasskern.reporting.views.stops import place_labels, pooling, round_places
from glasskern.reporting.views.terms import BAND_REACH, Spot, TermView, Trace, has_own_order
from glasskern.runtime.values import Floats

# About a heat map's detail. Every knot of every pair would make a large page.
_MOST_POINTS = 48


def pair_lines(model: Effects, key: Key, output: int) -> TermView:
    profile, columns = model.profile(key, output), model.columns(key)
    features = model.term(key).features
    weights = [profile.weights_along(k) / profile.weights.sum() for k in (0, 1)]
    dials = [dial_of(model.record, j) for j in features]
    sides = list(map(pair_side, profile.axes, columns, weights, dials))
    along = max((0, 1), key=lambda k: (sides[k].strips[0].ends is not None, sum(weights[k] > 0)))
    other, side = 1 - along, sides[along]
    held = held_labels(profile.axes[other], columns[other], weights[other], dials[other])

    def lines_at(x: Floats) -> tuple[Floats, Floats]:
        at = np.meshgrid(node_inputs(profile.axes[other])[list(held)], x, indexing="ij")
        values = {features[other]: at[0].ravel(), features[along]: at[1].ravel()}
        effects, errors = _together(model, key, output, values)
        return effects.reshape(at[0].shape), BAND_REACH * errors.reshape(at[0].shape)

    first, last = side.strips[0], side.strips[-1]
    trace, levels = None, tuple[Spot, ...]()
    if last.ends is None:
        effects, reaches = lines_at(last.points)
        shares = last.stops.pooling @ weights[along]
        found = zip(last.labels, effects.T, reaches.T, shares, strict=True)
        levels = tuple(Spot(label, "value", *rest) for label, *rest in found)
    at_knots = tuple[Spot, ...]()
    if first.ends is not None:
        x, shares, is_stepped = _points(model, key, along, side, first.ends)
        shown = np.r_[x, first.ends[1]] if is_stepped else x
        effects, reaches = lines_at(shown)
        trace = Trace(shown, effects, reaches, x, shares, is_stepped)
        found = zip(
            place_labels(x, side.kind, side.dial), effects.T, reaches.T, shares, strict=False
        )
        at_knots = tuple(Spot(label, "value", *rest) for label, *rest in found)
    return TermView(
        title=side.title,
        kind=side.kind,
        trace=trace,
        levels=() if trace else levels,
        beside=levels if trace else (),
        remark=f"class {wording.cell(model.labels[output])}" if model.labels else "",
        classes=tuple(f"{sides[other].title} {label}" for label in held.values()),
        knots=tuple(trace.knots) if trace else (),
        at_knots=at_knots,
        has_own_order=has_own_order(columns[along]),
        left_out=side.left_out,
        has_own_key=True,
        dial=side.dial,
    )


def _together(
    model: Effects, key: Key, output: int, values: dict[int, Floats]
) -> tuple[Floats, Floats]:
    """The sum of the pair and its columns' own terms, and a bound on its standard error.

    The errors are added, since sd(A + B) ≤ sd(A) + sd(B) whatever their correlation.
    """
    effects, errors = [], []
    for part in (key, *((j,) for j in key if (j,) in model.keys)):
        term = model.term(part, output)
        x = [values[j] for j in term.features]
        effects.append(term.function(*x))
        errors.append(effect_errors(model.predictors[output], part, x))
    return np.sum(effects, axis=0), np.sum(errors, axis=0)


def _points(
    model: Effects, key: Key, along: int, side: PairSide, ends: Floats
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
    places = round_places(np.union1d(knots, ends), side.kind, side.dial, _MOST_POINTS)
    x = np.setdiff1d(places, axis.special)
    return x, pooling(knots, shares, x, side.dial) @ shares, False
