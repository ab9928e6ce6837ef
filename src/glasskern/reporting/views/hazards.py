"""The terms of a survival model that read its time: the baseline, and effects that change."""

from dataclasses import replace
from typing import cast

import numpy as np

from glasskern.functions.axes import NumberAxis, node_inputs
from glasskern.model.reading.contrasts import differences
from glasskern.model.reading.effects import Effects
from glasskern.model.terms import Key
from glasskern.reporting import wording
from glasskern.reporting.views.pairs import held_labels
from glasskern.reporting.views.terms import (
    BAND_REACH,
    Spot,
    TermView,
    is_curve,
    stepped_trace,
    term_view,
)


def baseline_view(model: Effects, key: Key) -> TermView:
    """exp(intercept + term) per unit of time: the hazard of a row whose other effects are 0."""
    view = term_view(model, key)
    size, unit = 1, "time unit"
    if view.kind == "duration":
        size, unit = wording.time_unit(view.knots[-1])
    level = model.predictors[0].intercept + np.log(size)
    spots = tuple(replace(spot, effects=spot.effects + level) for spot in view.at_knots)
    return replace(
        view,
        trace=stepped_trace(np.array(view.knots), spots),
        at_knots=spots,
        beside=(),
        remark=f"hazard per {unit}",
        is_baseline=True,
        count_events=True,
    )


def change_view(model: Effects, key: Key) -> TermView | None:
    """The log hazard ratio of a few values to a typical one, in each stretch of time.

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
    effects, centres, errors = np.transpose(found, (1, 2, 0))
    # As in `contrast`, the interval need not be centred on the effect, but always holds it.
    lower = np.minimum(centres - BAND_REACH * errors, effects)
    upper = np.maximum(centres + BAND_REACH * errors, effects)
    reaches, leans = (upper - lower) / 2, (upper + lower) / 2 - effects
    shares = profile.weights_along(1)[: len(starts)] / profile.weights.sum()
    own = term_view(model, (time,))
    named = dict(zip(own.knots, (spot.label for spot in own.at_knots), strict=True))
    spots = tuple(
        Spot(named[start], "value", *line)
        for start, *line in zip(starts, effects, reaches, shares, leans, strict=True)
    )
    return TermView(
        title=wording.title(model.name(key)),
        kind=when.kind,
        trace=stepped_trace(starts, spots, own.knots[-1]),
        levels=(),
        beside=(),
        classes=tuple(f"{labels[node]} vs {labels[base]}" for node in others),
        knots=tuple(starts),
        at_knots=spots,
        has_own_key=True,
        count_events=True,
    )
