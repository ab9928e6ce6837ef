"""Whole figures of a quantile or variance model: its fan, its coverage and its drivers."""

from collections.abc import Mapping, Sequence
from functools import partial

from matplotlib.ticker import PercentFormatter

from glasskern.reporting import wording
from glasskern.reporting.drawing.canvas import (
    ASIDE,
    EFFECT,
    LETTER,
    MUTED,
    Box,
    Canvas,
    PageCanvas,
    make_readable,
    styled,
)
from glasskern.reporting.drawing.fans import draw_fan, fan_range
from glasskern.reporting.drawing.scales import Range
from glasskern.reporting.views.fans import FanView, Ranking
from glasskern.reporting.views.stops import Stop, Stops

Coverage = Mapping[float, float]

# In inches.
_FAN, _SIDE, _HEIGHT, _MARGIN, _TITLE, _ROW = 7.2, 3.6, 3.8, 0.15, 0.36, 0.24


def spread_figure(
    caption: str, fan: FanView, coverage: Coverage | None = None, ranks: Sequence[Ranking] = ()
) -> Canvas:
    width = _FAN + _SIDE * bool(coverage)
    floor = max((_ROW * len(rank.terms) + _TITLE + 0.5 for rank in ranks), default=0)
    top = floor + _HEIGHT + _TITLE
    with styled():
        canvas = Canvas(figsize=(width + _MARGIN, top + 0.62))
        caption = wording.one_line(caption, int(width / (1.2 * LETTER)))
        canvas.write(_MARGIN, top + 0.3, caption, size=12)
        canvas.write(
            _MARGIN, top + 0.08, "Grey bars show where the training rows lie.", color=MUTED
        )
        box = _headed(
            canvas,
            Box(0, floor, _FAN, top - floor),
            wording.one_line(fan.title, 16 if len(fan.bands) > 2 else 30),
        )
        axes = draw_fan(canvas, box, fan, fan_range([fan]))
        axes.legend(
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=5,
            frameon=False,
            fontsize=8,
            handlelength=1,
            columnspacing=1,
            borderaxespad=0.2,
        )
        if coverage:
            box = _headed(canvas, Box(_FAN + 0.1, floor, _SIDE - 0.1, top - floor), "Coverage")
            _draw_coverage(canvas, box, coverage, {})
        for place, rank in enumerate(ranks):
            box = _headed(canvas, Box(place * width / 2, 0, width / 2, floor - 0.1), rank.title)
            _draw_ranking(canvas, box, rank)
    return canvas


def bare_fan(view: FanView, heights: Range) -> PageCanvas:
    with styled():
        canvas = PageCanvas(4 + _MARGIN, 2.9 + _MARGIN)
        draw_fan(canvas, Box(0, 0, 4, 2.9), view, heights)
    return canvas


def bare_coverage(training: Coverage, held_out: Coverage) -> PageCanvas:
    with styled():
        canvas = PageCanvas(4 + _MARGIN, 3.2 + _MARGIN)
        _draw_coverage(canvas, Box(0, 0, 3.9, 3.2), training, held_out)
    return canvas


def _headed(canvas: Canvas, cell: Box, title: str) -> Box:
    y = cell.y + cell.height - _TITLE + 0.1
    canvas.write(cell.x + _MARGIN, y, title, size=10, weight="bold")
    return cell.inset(left=_MARGIN, top=_TITLE, right=_MARGIN / 2)


def _draw_coverage(canvas: Canvas, box: Box, training: Coverage, held_out: Coverage) -> None:
    axes = canvas.axes_in(box.inset(left=0.65, bottom=0.48))
    axes.set_label("coverage")
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle="--", label="as promised")
    kinds = ((training, "training rows", "o", EFFECT), (held_out, "test rows", "D", ASIDE))
    for shares, name, marker, colour in kinds:
        if shares:
            axes.plot(list(shares), list(shares.values()), marker, color=colour, ms=5, label=name)
    for axis, name in ((axes.xaxis, "level"), (axes.yaxis, "outcomes at or below it")):
        axis.set_ticks([0, 0.25, 0.5, 0.75, 1])
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
        axis.set_label_text(name, color=MUTED)
    axes.grid(True)
    axes.legend(loc="lower right", edgecolor="none", framealpha=1, fontsize=8)
    make_readable(axes, partial(_coverage_stops, {kind[1]: kind[0] for kind in kinds if kind[0]}))


def _coverage_stops(sources: dict[str, Coverage]) -> Stops:
    stops = []
    for level in next(iter(sources.values())):
        shares = [each[level] for each in sources.values()]
        label, values = f"The {wording.level_name(level)} quantile", [f"{s:.1%}" for s in shares]
        stops.append(Stop([(level, share) for share in shares], label, values))
    return Stops(stops, [f"{name} at or below it" for name in sources])


def _draw_ranking(canvas: Canvas, box: Box, rank: Ranking) -> None:
    names = [wording.one_line(name, int(0.45 * box.width / LETTER)) for name, _ in rank.terms]
    sizes = [size for _, size in rank.terms]
    left = LETTER * max(map(wording.display_width, names)) + 0.15
    axes = canvas.axes_in(box.inset(left=left, bottom=0.35))
    axes.set_label(rank.title)
    bars = axes.barh(range(len(sizes)), sizes, 0.6, color=EFFECT)
    labels = [wording.in_column(size, sizes[0]) for size in sizes]
    axes.bar_label(bars, labels, padding=3, color=MUTED, size=8)
    axes.set_yticks(range(len(names)), names)
    axes.set(xticks=[], xlim=(0, 1.25 * sizes[0] or 1), ylim=(len(sizes) - 0.4, -0.6))
    axes.set_xlabel(rank.measure, color=MUTED, loc="left")
