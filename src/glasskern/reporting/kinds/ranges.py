"""A quantile or variance model: its fans, its coverage, and what drives its centre and spread."""

from typing import Any

from glasskern.describing import wording
from glasskern.describing.effect_scales import RATIO, EffectScale
from glasskern.describing.models import calibration_rows, drivers
from glasskern.describing.sums import target_name
from glasskern.describing.timing import link_of
from glasskern.metrics.metrics import quantile_levels
from glasskern.model.heads import SortedQuantileHead
from glasskern.model.heads.base import LOG_SPREAD
from glasskern.model.heads.quantiles import LevelsHead
from glasskern.model.reading.effects import Effects
from glasskern.model.record import PredictionRecord
from glasskern.reporting.drawing.canvas import (
    EFFECT,
    LETTER,
    MARGIN,
    MUTED,
    TITLE,
    Box,
    Canvas,
    PageCanvas,
)
from glasskern.reporting.sections.checks import draw_coverage
from glasskern.reporting.sections.fans import (
    MIDDLE,
    SHADES,
    FanView,
    draw_fan,
    fan_range,
    fan_view,
    fan_views,
)
from glasskern.reporting.terms.cards import Card, Gallery, Picture, under_any_reading
from glasskern.reporting.terms.figures import term_cards
from glasskern.validation.held_out import HeldOut

_MOST_FANS, _MOST_CARDS, _MOST_RANKED = 40, 12, 8
# In inches.
_FAN, _COVERAGE, _HEIGHT, _ROW = 7.2, 3.6, 3.8, 0.24


def figure(record: PredictionRecord, term: Any) -> Canvas:
    if term is None:
        fan, coverage, parts = fan_views(record)[0], _training_coverage(record), _parts(record)
    else:
        fan, coverage, parts = fan_view(record, record.schema.position(term, "term")), {}, {}
    width, counts = _FAN + _COVERAGE * bool(coverage), [len(each.keys) for each in parts.values()]
    floor = max((_ROW * min(count, _MOST_RANKED) + TITLE + 0.5 for count in counts), default=0)
    canvas = Canvas(figsize=(width + MARGIN, floor + _HEIGHT + TITLE))

    def headed(cell: Box, title: str) -> Box:
        return canvas.heading(cell.inset(left=MARGIN, right=MARGIN / 2), title)

    title = wording.one_line(fan.title, 16 if len(fan.names) > 3 else 30)
    box = headed(Box(0, floor, _FAN, _HEIGHT + TITLE), title)
    tight = {"fontsize": 8, "handlelength": 1, "columnspacing": 1, "borderaxespad": 0.2}
    axes = draw_fan(canvas, box, fan, fan_range([fan]))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, frameon=False, **tight)
    if coverage:
        box = headed(Box(_FAN + 0.1, floor, _COVERAGE - 0.1, _HEIGHT + TITLE), "Coverage")
        draw_coverage(canvas, box, coverage, {})
    for place, (part, model) in enumerate(parts.items()):
        title = f"What drives the {part}"
        box = headed(Box(place * width / 2, 0, width / 2, floor - 0.1), title)
        on = "its log" if _multiplies(record, part) else wording.one_line(target_name(record), 20)
        _draw_ranking(canvas, box, model, title, f"typical effect on {on}")
    held = ", with the other columns at typical values" * (len(record.schema.columns) > 1)
    note = "Grey bars show where the training rows lie."
    canvas.caption(f"Predicted range of {target_name(record)}{held}", [note])
    return canvas


def facts(record: PredictionRecord, test: HeldOut | None) -> dict[str, Any]:
    galleries = [_fan_gallery(fan_views(record)[:_MOST_FANS])]
    change = EffectScale(f"Change in {wording.one_line(target_name(record), 28)}")
    scales = {
        "centre": RATIO if _multiplies(record, "centre") else change,
        "spread": EffectScale("Factor on the width", "log"),
    }
    for part, model in _parts(record).items():
        cards = term_cards(model, under_any_reading(scales[part]), part, _MOST_CARDS)
        galleries.append(Gallery(f"The {part}", cards))
    training, picture = _training_coverage(record), None
    tested = test.coverage if test else {}
    if training or tested:
        canvas = PageCanvas(4 + MARGIN, 3.2 + MARGIN)
        draw_coverage(canvas, Box(0, 0, 3.9, 3.2), training, tested)
        picture = Picture("coverage", "Coverage against level", canvas)
    levels = quantile_levels(record)
    return {
        "template": "kinds/spread.html",
        "galleries": galleries,
        "adjustment": " to its levels and shapes" * isinstance(record.head, SortedQuantileHead),
        "calibration_rows": calibration_rows(record),
        "centre_multiplies": _multiplies(record, "centre"),
        "levels": [(wording.level_name(at), training.get(at), tested.get(at)) for at in levels],
        "has_training_coverage": bool(training),
        "coverage": picture,
    }


def _parts(record: PredictionRecord) -> dict[str, Effects]:
    """The predictors behind learned features. A Gaussian kernel's have no terms."""
    centre = drivers(record)
    return {"centre": centre, "spread": Effects.of(record, LOG_SPREAD)} if centre else {}


def _multiplies(record: PredictionRecord, part: str) -> bool:
    return part == "spread" or link_of(record) == "log"


def _training_coverage(record: PredictionRecord) -> dict[float, float]:
    """None after a calibration, since it was measured before the levels moved."""
    if not isinstance(head := record.head, LevelsHead) or head.shifts:
        return {}
    return dict(zip(head.fitted_levels, head.coverage.tolist(), strict=True))


def _fan_gallery(views: list[FanView]) -> Gallery:
    heights, cards = fan_range(views), []
    key = list(zip(views[0].names, (MIDDLE, *SHADES), strict=False))
    for k, view in enumerate(views):
        canvas = PageCanvas(4 + MARGIN, 2.9 + MARGIN)
        draw_fan(canvas, Box(0, 0, 4, 2.9), view, heights)
        picture = Picture(f"fan-{k}-0", f"The range along {view.title}", canvas, key=key)
        cards.append(Card(f"fan-{k}", (view.title,), [picture], view.importance))
    return Gallery("Columns", cards)


def _draw_ranking(canvas: Canvas, box: Box, model: Effects, title: str, measure: str) -> None:
    keys, letters = model.by_importance()[:_MOST_RANKED], int(0.45 * box.width / LETTER)
    names = [wording.one_line(wording.title(model.name(key)), letters) for key in keys]
    sizes = list(map(model.importance, keys))
    left = LETTER * max(map(wording.display_width, names)) + 0.15
    axes = canvas.axes_in(box.inset(left=left, bottom=0.35), title)
    bars = axes.barh(range(len(sizes)), sizes, 0.6, color=EFFECT)
    labels = [wording.in_column(size, sizes[0]) for size in sizes]
    axes.bar_label(bars, labels, padding=3, color=MUTED, size=8)
    axes.set_yticks(range(len(names)), names)
    axes.set(xticks=[], xlim=(0, 1.25 * sizes[0] or 1), ylim=(len(sizes) - 0.4, -0.6))
    axes.set_xlabel(measure, color=MUTED, loc="left")
