"""Terms side by side, on the scales that they share: as one figure, or as the report's cards."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from glasskern.describing import wording
from glasskern.describing.effect_scales import EffectScale
from glasskern.describing.sums import most_moved
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.effects import Effects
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
from glasskern.reporting.terms.heat_maps import draw_heat_map
from glasskern.reporting.terms.lines import baseline_view, change_view, pair_lines
from glasskern.reporting.terms.pairs import PairView, heat_maps
from glasskern.reporting.terms.panels import ROW, TICKS_BELOW, draw_panel, fits_side_by_side
from glasskern.reporting.terms.views import TermView, effect_range, table_lines, term_view

View = TermView | PairView

MAPS_PER_PAIR = 3
_HAZARD = EffectScale("Hazard", "log")
# In inches.
_CELL_WIDTH, _CELL_HEIGHT, _CLOSE_UP_WIDTH, _CARD_WIDTH = 3.7, 2.65, 7.0, 4.0


def views_of(model: Effects, key: Key, most_classes: int) -> list[View]:
    """A column has one view. A pair or a triple has maps for the classes that it moves most."""
    record = model.record
    reads_time = isinstance(record.head, HazardHead) and len(record.schema.columns) in key
    if len(key) == 1:
        return [baseline_view(model, key) if reads_time else term_view(model, key)]
    if reads_time and (view := change_view(model, key)):
        return [view]
    outputs = most_moved(model, key, most_classes)
    return [each for output in outputs for each in heat_maps(model, key, output)]


def strongest(views: Sequence[View]) -> View:
    """Of a triple's maps. Any other term has one view for a class."""
    return max(views, key=lambda view: getattr(view, "size", 0))


def shared_ranges(views: Sequence[View]) -> list[tuple[float, float]]:
    """One for all columns, one about zero for all maps, and its own for a baseline."""
    of_columns = effect_range([v for v in views if isinstance(v, TermView) and not v.is_baseline])
    sizes = [view.largest for view in views if isinstance(view, PairView)]
    if len(sizes) < len(views):  # Beside the curves, a negligible pair must look pale.
        sizes.append(0.05 * (of_columns[1] - of_columns[0]))
    largest = max(sizes) or 1

    def range_of(view: View) -> tuple[float, float]:
        if isinstance(view, PairView):
            return -largest, largest
        return effect_range([view]) if view.is_baseline else of_columns

    return list(map(range_of, views))


def grid(views: Sequence[View], caption: str, across: int | None = None) -> Canvas:
    if across is None:
        across = 2 if len(views) == 4 else max(min(len(views), 3), math.isqrt(len(views)))
    return _figure(views, caption, across, _CELL_WIDTH, _CELL_HEIGHT)


def close_up(view: View, caption: str) -> Canvas:
    height = TITLE + _height(view, _CLOSE_UP_WIDTH, 3.5, most_rows=40)
    return _figure([view], caption, 1, _CLOSE_UP_WIDTH, height)


def term_cards(
    model: Effects, scales: Scales, prefix: str = "term", most: int | None = None
) -> list[Card]:
    """The most important first. Their ids start with `prefix`.

    An "outcome" among `scales` suits whole effects of a column. Several classes have no such scale,
    since each probability depends on all their effects. They get pictures of their own for it.
    """
    keys, cards = model.by_importance()[:most], []
    groups = {key: views_of(model, key, MAPS_PER_PAIR if len(key) == 2 else 1) for key in keys}
    ranges = iter(shared_ranges([view for group in groups.values() for view in group]))
    # What an interaction adds is no outcome by itself, so it stays a ratio or a change.
    of_a_part: Scales = {**scales, "outcome": scales.get("ratio") or scales["sum"]}
    of_columns, of_lines, chances = dict(scales), scales, {}
    if model.labels and "outcome" in scales:
        del of_columns["outcome"]
        of_lines = of_a_part
        chances = {key: _as_probabilities(model, groups[key][0]) for key in keys if len(key) == 1}
    chances_range = effect_range(list(chances.values()))
    weight = "rows" if model.record.head.exposure is None else "exposure"
    picture = partial(term_picture, weight=weight)
    for key, group in groups.items():
        name, pictures = f"{prefix}-{model.keys.index(key)}", []
        if key in chances:
            own: Scales = {"outcome": scales["outcome"]}
            pictures.append(picture(f"{name}-p", chances[key], chances_range, own))
        for k, view in enumerate(group):
            own = of_a_part if isinstance(view, PairView) else of_columns
            pictures.append(picture(f"{name}-{k}", view, next(ranges), own))
        if len(key) == 2 and isinstance(group[0], PairView):
            lines = pair_lines(model, key, *most_moved(model, key, 1))
            pair = picture(f"{name}-lines", lines, effect_range([lines]), of_lines, has_table=False)
            pair.label = f"The effect of {group[0].title} together, as lines"
            along = f"both columns together, along {lines.title}"
            pair.caption = wording.phrases(along, lines.remark)
            pair.form = "lines"
            pictures.append(pair)
        columns = tuple(wording.title(column.name) for column in model.columns(key))
        remark = group[0].remark if len(key) == 1 else ", ".join(model.profile(key).shape)
        cards.append(Card(name, columns, pictures, model.importance(key), remark))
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
        return Picture(
            name,
            " ".join(filter(None, [label, view.remark, view.held])),
            canvas,
            caption=wording.phrases("" if view.held else "the part of the pair alone", view.remark),
            scales=scales,
            weight=weight,
            form="" if view.held else "map",
        )
    return Picture(
        name,
        label,
        canvas,
        key=list(zip(view.classes, CLASSES, strict=False)),
        scales=under_any_reading(_HAZARD) if view.is_baseline else scales,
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
        "Shading is a 90% band.": any(view.has_intervals for view in terms),
        "Grey cells have no training rows.": len(terms) < len(views),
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
        return max(least, 0.62 * width)
    rows = min(len(view.levels + view.beside), most_rows)
    if view.trace or fits_side_by_side(view, width):
        return least
    return max(least, rows * ROW * (1.5 if view.classes else 1) + TICKS_BELOW)
