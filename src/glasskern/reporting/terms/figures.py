"""Terms side by side, on the scales that they share: as one figure, or as the report's cards."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from glasskern.describing import wording
from glasskern.describing.sums import most_moved
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.regression import is_binomial
from glasskern.model.terms import Key
from glasskern.reporting.drawing.canvas import (
    CLASSES,
    MARGIN,
    TITLE,
    Box,
    Canvas,
    PageCanvas,
    Range,
)
from glasskern.reporting.terms.cards import Card, Picture, Scales, under_any_reading
from glasskern.reporting.terms.dated import dated_view, is_dated
from glasskern.reporting.terms.heat_maps import draw_heat_map
from glasskern.reporting.terms.lines import (
    baseline_view,
    change_view,
    group_lines,
    joint_lines,
    strata_view,
)
from glasskern.reporting.terms.pairs import PairView, heat_maps, levels_shown
from glasskern.reporting.terms.panels import ROW, TICKS_BELOW, draw_panel, fits_side_by_side
from glasskern.reporting.terms.views import TermView, effect_range, table_lines, term_view

View = TermView | PairView

MAPS_PER_PAIR = 3
WHOLE_MAP = "both columns and their pair, on a scale of its own"
# A fit may have 150, and on the scale of the strongest, the maps of the rest are all but blank.
_LEADING_INTERACTIONS = 12
# In inches.
_CELL_WIDTH, _CELL_HEIGHT, _CLOSE_UP_WIDTH, _CARD_WIDTH = 3.7, 2.65, 7.0, 4.0


def weak_interactions(model: Effects) -> list[Key]:
    """Those that the figure of all terms leaves out, and that the report folds away."""
    return [key for key in model.by_importance() if len(key) > 1][_LEADING_INTERACTIONS:]


def series_sizes(model: Effects) -> list[Key]:
    """The terms whose pictures show how large each series is: its own, and that with the time."""
    record = model.record
    if not record.has_states or record.series is None:
        return []
    return [key for key in model.keys if {*key} - {record.time} == {record.series}]


def views_of(model: Effects, key: Key, most_classes: int) -> list[View]:
    """A column has one view. A pair or a triple has maps for the classes that it moves most."""
    record = model.record
    reads_time = isinstance(record.head, HazardHead) and len(record.schema.columns) in key
    if is_dated(model, key):
        return [dated_view(model, key)]
    if len(key) == 1:
        return [baseline_view(model, key) if reads_time else term_view(model, key)]
    if reads_time and record.strata is model.term(key):
        return [strata_view(model, key)]
    if reads_time and (view := change_view(model, key)):
        return [view]
    if key[1:] == (record.cut,):
        return [replace(joint_lines(model, key, 0)[""], title=wording.title(model.name(key)))]
    if model.columns(key)[0].is_group:
        return [group_lines(model, key, *most_moved(model, key, 1))]
    outputs = most_moved(model, key, most_classes)
    return [each for output in outputs for each in heat_maps(model, key, output)]


def strongest(views: Sequence[View]) -> View:
    """Of a triple's maps. Any other term has one view for a class."""
    return max(views, key=lambda view: getattr(view, "size", 0))


def shared_ranges(views: Sequence[View]) -> list[tuple[float, float]]:
    """One for all columns, one about zero for all heat maps; a baseline or a map has its own."""
    of_columns = effect_range([v for v in views if isinstance(v, TermView) and not v.is_baseline])
    sizes = [view.largest for view in views if isinstance(view, PairView) and not view.aspect]
    # Beside the curves, a negligible pair must look pale.
    if any(isinstance(view, TermView) for view in views):
        sizes.append(0.05 * (of_columns[1] - of_columns[0]))
    largest = max(sizes, default=0) or 1

    def range_of(view: View) -> tuple[float, float]:
        if isinstance(view, PairView):
            size = (view.aspect and view.largest) or largest
            return -size, size
        return effect_range([view]) if view.is_baseline else of_columns

    return list(map(range_of, views))


def grid(views: Sequence[View], caption: str, across: int | None = None) -> Canvas:
    if across is None:
        across = 2 if len(views) == 4 else max(min(len(views), 3), math.isqrt(len(views)))
    return _figure(views, caption, across, _CELL_WIDTH, _CELL_HEIGHT)


def close_up(views: Sequence[View], caption: str) -> Canvas:
    """Of one view, or of a triple's maps."""
    height = TITLE + _height(views[0], _CLOSE_UP_WIDTH, 3.5, most_rows=40)
    return _figure(views, caption, min(len(views), 2), _CLOSE_UP_WIDTH, height)


def term_cards(
    model: Effects, scales: Scales, prefix: str = "term", most: int | None = None
) -> list[Card]:
    """The most important first. Their ids start with `prefix`.

    An "outcome" among `scales` suits whole effects of a column. Several classes have no such scale,
    since each probability depends on all their effects. They get pictures of their own for it.
    """
    keys, cards = model.by_importance()[:most], []
    groups = {key: views_of(model, key, MAPS_PER_PAIR if len(key) == 2 else 1) for key in keys}
    weak = weak_interactions(model)
    # Series may differ a hundredfold in size, beside which a season or a holiday would look flat.
    sizes = series_sizes(model)
    shares = {key: "sizes" if key in sizes else "weak" if key in weak else "rest" for key in keys}
    ranges = {
        share: iter(shared_ranges([v for k in keys if shares[k] == share for v in groups[k]]))
        for share in set(shares.values())
    }
    # What an interaction adds is no outcome by itself, so it stays a ratio or a change.
    of_a_part: Scales = {**scales, "outcome": scales.get("ratio") or scales["sum"]}
    of_columns, of_lines, chances = dict(scales), scales, {}
    if model.labels and "outcome" in scales:
        del of_columns["outcome"]
        of_lines = of_a_part
        chances = {key: _as_probabilities(model, groups[key][0]) for key in keys if len(key) == 1}
    chances_range = effect_range(list(chances.values()))
    weight = "rows"
    if model.record.head.exposure is not None:
        weight = "trials" if is_binomial(model.record) else "exposure"
    picture = partial(term_picture, weight=weight)
    for key, group in groups.items():
        name, pictures = f"{prefix}-{model.keys.index(key)}", []
        if key in chances:
            own: Scales = {"outcome": scales["outcome"]}
            pictures.append(picture(f"{name}-p", chances[key], chances_range, own))
        for k, view in enumerate(group):
            own = of_a_part if isinstance(view, PairView) else of_columns
            pictures.append(picture(f"{name}-{k}", view, next(ranges[shares[key]]), own))
        if isinstance(group[0], PairView):
            slices = joint_lines(model, key, *most_moved(model, key, 1))
            effects = effect_range(list(slices.values()))
            for k, (held, lines) in enumerate(slices.items()):
                joint = picture(f"{name}-lines-{k}", lines, effects, of_lines, has_table=False)
                joint.label = wording.phrases(
                    f"The effect of {group[0].title} together, as lines", held
                )
                together = (
                    f"{'all three' if held else 'both'} columns together, along {lines.title}"
                )
                joint.caption, joint.form = wording.phrases(together, held, lines.remark), "lines"
                pictures.append(joint)
        columns = tuple(wording.title(column.name) for column in model.columns(key))
        is_baseline = isinstance(group[0], TermView) and group[0].is_baseline
        remark = wording.phrases(*model.profile(key).shape, levels_shown(model, key))
        if len(key) == 1 or model.columns(key)[0].is_group or is_dated(model, key) or is_baseline:
            remark = group[0].remark
        cards.append(Card(name, columns, pictures, model.importance(key), remark, key in weak))
    return cards


def term_picture(
    name: str,
    view: View,
    effects: Range,
    scales: Scales,
    weight: str = "rows",
    has_table: bool = True,
) -> Picture:
    box = Box(0, 0, _CARD_WIDTH, _height(view, _CARD_WIDTH, 2.4, most_rows=20))
    canvas = PageCanvas(box.width + MARGIN, box.height + MARGIN)
    label = f"The effect of {view.title}"
    _draw(canvas, box, view, effects)
    if isinstance(view, PairView):
        alone = f"the part of the {'triple' if view.held else 'pair'} alone"
        return Picture(
            name,
            " ".join(filter(None, [label, view.remark, view.held])),
            canvas,
            caption=wording.phrases(WHOLE_MAP if view.aspect else alone, view.remark),
            scales=scales,
            weight=weight,
            form="map",
        )
    return Picture(
        name,
        label,
        canvas,
        key=list(zip(view.classes, CLASSES, strict=False)),
        scales=under_any_reading(view.own_scale) if view.own_scale else scales,
        weight="events" if view.count_events else weight,
        table=(view, table_lines(view)) if has_table else None,
    )


def _as_probabilities(model: Effects, view: Any) -> TermView:
    """softmax(intercepts + effects), for a view with a line for every class; without intervals."""
    intercepts = np.array([predictor.intercept for predictor in model.predictors])

    def of_part(part: Any) -> Any:
        chances = softmax(intercepts + part.effects.T, axis=-1).T
        return replace(part, effects=chances, intervals=np.nan * part.intervals)

    levels, beside, at_knots = (
        tuple(map(of_part, each)) for each in (view.levels, view.beside, view.at_knots)
    )
    trace = view.trace and of_part(view.trace)
    return replace(view, trace=trace, levels=levels, beside=beside, at_knots=at_knots)


def _figure(
    views: Sequence[View], caption: str, across: int, width: float, height: float
) -> Canvas:
    top = math.ceil(len(views) / across) * height + MARGIN / 2
    canvas = Canvas(figsize=(across * width + MARGIN, top))
    for place, (view, effects) in enumerate(zip(views, shared_ranges(views), strict=True)):
        row, column = divmod(place, across)
        cell = Box(column * width, top - (row + 1) * height, width, height)
        cell = cell.inset(left=MARGIN, right=MARGIN / 2)
        box = canvas.heading(cell, view.title, wording.one_line(view.remark, 22))
        _draw(canvas, box, view, effects)
    terms = [view for view in views if isinstance(view, TermView)]
    notes = {
        "Grey bars show where the training data lie.": bool(terms),
        "Shading is a 90% confidence interval.": any(view.has_intervals for view in terms),
        "Grey cells have no training rows.": len(terms) < len(views),
        f"The map shows {WHOLE_MAP}.": any(getattr(view, "aspect", None) for view in views),
    }
    classes = next((view.classes for view in terms if not view.has_own_key), ())
    legend = list(zip(wording.told_apart(classes, 24), CLASSES, strict=False))
    canvas.caption(caption, [text for text, applies in notes.items() if applies], legend)
    return canvas


def _draw(canvas: Canvas, box: Box, view: View, effects: Range) -> None:
    if isinstance(view, PairView):
        draw_heat_map(canvas, box, view, effects)
    else:
        draw_panel(canvas, box, view, effects)


def _height(view: View, width: float, least: float, most_rows: int) -> float:
    """A list of levels makes its panel taller, up to a point."""
    if isinstance(view, PairView):
        return max(least, float(np.clip(view.aspect or 0, 0.62, 0.85)) * width)
    rows = min(len(view.levels + view.beside), most_rows)
    if view.trace or fits_side_by_side(view, width):
        return least
    return max(least, rows * ROW * (1.5 if view.classes else 1) + TICKS_BELOW)
