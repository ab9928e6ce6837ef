"""A pair as a heat map, with its missing values and special codes in strips along the edges."""

import numpy as np
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgb
from matplotlib.image import BboxImage
from matplotlib.transforms import Bbox, TransformedBbox

from glasskern.describing import wording
from glasskern.reporting.drawing.axes import coordinates, rule_effects, value_ticks
from glasskern.reporting.drawing.canvas import (
    EFFECT,
    LETTER,
    MUTED,
    Box,
    Canvas,
    PageCanvas,
    Range,
    Ruler,
    Span,
    make_readable,
)
from glasskern.reporting.drawing.readouts import Readout, Readouts, of_rows
from glasskern.reporting.terms.pairs import Margin, PairView, Patch, Strip
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind

_COLOURS = LinearSegmentedColormap.from_list(
    "effect", ["#0d4572", EFFECT, "#9cc3e4", "#fdfdfc", "#f3ae98", "#c8402f", "#82191a"], N=255
)
# Cells fade to grey, since white is an effect of zero.
_NO_DATA, _FADE = np.array(to_rgb("#d3d6d9")), 0.85
# In inches.
_BELOW, _NAME, _KEY, _BAR, _SPACE, _ROW = 0.56, 0.22, 0.66, 0.09, 0.05, 0.17
# Labels that do not fit side by side are slanted: so many letters, which take these inches more.
_SLANTED_LETTERS, _SLANT = 14, 0.4


def draw_heat_map(canvas: Canvas, box: Box, view: PairView, effects: Range) -> None:
    """Cells are the pixels of small images, which keeps an SVG file small."""
    if view.held:
        box = box.inset(top=_NAME - _SPACE)
        words = wording.one_line(view.held, int(box.width / LETTER))
        canvas.write(box.x + box.width / 2, box.y + box.height + _SPACE, words, ha="center")
    most_letters = int(0.25 * box.width / LETTER)
    labels = [label for strip in view.up.strips for label in strip.labels]
    least = 6 if view.up.strips[0].ends is not None else 1
    letters = min(most_letters, max([least, *map(wording.display_width, labels)]))
    inner = box.inset(left=_NAME + letters * LETTER + 0.05, bottom=_BELOW, right=_KEY)
    is_slanted = _is_crowded(view.across.strips[0].labels, inner.width)
    inner = inner.inset(bottom=_SLANT * is_slanted)
    columns = _spans(view.across, inner.width, per_label=7 * LETTER)
    rows = _spans(view.up, inner.height, per_label=_ROW)
    if view.aspect:
        width = min(columns[0][1], rows[0][1] / view.aspect)
        spare = columns[0][1] - width, rows[0][1] - width * view.aspect
        columns, rows = _shortened(columns, spare[0]), _shortened(rows, spare[1])
        sides = [spare[0] / 2, spare[1] / 2] * 2  # So that the map stays in the middle.
        box, inner = box.inset(*sides), inner.inset(*sides)
    for (i, j), patch in view.patches.items():
        (x, width), (y, height) = columns[i], rows[j]
        across, up = view.across.strips[i], view.up.strips[j]
        label = view.title if (i, j) == (0, 0) else ""
        axes = canvas.axes_in(Box(inner.x + x, inner.y + y, width, height), label)
        _ticks(axes.xaxis, across, view.across, width, _SLANTED_LETTERS * is_slanted)
        for text in axes.get_xticklabels() if is_slanted else ():
            text.set(rotation=40, ha="right", rotation_mode="anchor")
        _ticks(axes.yaxis, up, view.up, 1.3 * height, letters)
        extent = (*_limits(across, view.across.kind), *_limits(up, view.up.kind))
        pixels = _pixels(patch, effects, 1 if view.aspect else _FADE)
        axes.imshow(pixels, extent=extent, origin="lower", aspect="auto", interpolation="none")
        axes.spines[:].set_visible(True)
        make_readable(axes, _readouts, view, i, j)
        axes.xaxis.set_visible(j == 0)
        axes.yaxis.set_visible(i == 0)
        for axis in (axes.xaxis, axes.yaxis):
            axis.get_offset_text().set_fontsize(7)
    middle = inner.x + inner.width / 2, inner.y + inner.height / 2
    canvas.write(middle[0], box.y + 0.16, _name(view.across, inner.width), ha="center", color=MUTED)
    name = _name(view.up, inner.height + _BELOW)
    canvas.write(box.x + 0.03, middle[1], name, rotation=90, va="center", color=MUTED)
    bar = Box(inner.x + inner.width + 2 * _SPACE, inner.y, _BAR, inner.height)
    _colour_bar(canvas, bar, effects, view.is_ratio)


def _readouts(view: PairView, i: int, j: int) -> Readouts:
    """Those of one patch, line by line from the top."""

    def placed(margin: Margin, strip: Strip) -> list[tuple[float, str]]:
        places = np.arange(len(strip.labels), dtype=float)
        if strip.ends is not None:
            places = coordinates(strip.readouts.values, margin.kind)
        name = wording.one_line(margin.title, 20)
        return list(zip(places, (f"{name} {each}" for each in strip.readouts.labels), strict=True))

    columns, lines = placed(view.across, view.across.strips[i]), placed(view.up, view.up.strips[j])
    at_readouts, readouts = view.patches[i, j].at_readouts.T.tolist(), []
    for (y, up), found in reversed(list(zip(lines, at_readouts, strict=True))):
        for (x, across), (effect, *ends, share) in zip(columns, found, strict=True):
            readouts.append(Readout([(x, y)], f"{across}, {up}", [effect], [ends], of_rows(share)))
    return Readouts(readouts, along="both")


def _spans(margin: Margin, inches: float, per_label: float) -> list[tuple[float, float]]:
    """Each strip's start and length."""
    if len(margin.strips) == 1:
        return [(0, inches)]
    beside = min(per_label * len(margin.strips[1].labels), 0.45 * inches)
    return [(0, inches - beside - _SPACE), (inches - beside, beside)]


def _shortened(spans: list[tuple[float, float]], by: float) -> list[tuple[float, float]]:
    """The first strip loses so many inches, and any other moves up to it."""
    return [(0, spans[0][1] - by), *((start - by, length) for start, length in spans[1:])]


def _limits(strip: Strip, kind: Kind) -> Range:
    if strip.ends is None:
        return -0.5, len(strip.labels) - 0.5
    low, high = coordinates(strip.ends, kind)
    return low, high


def _ticks(axis: Axis, strip: Strip, margin: Margin, inches: float, letters: int = 0) -> None:
    """Without a number of `letters`, labels get those that fit side by side."""
    if strip.ends is not None:
        whole = not (strip.ends % 1).any()
        value_ticks(axis, strip.ends, margin.kind, inches, whole, margin.timing)
        return
    labels = wording.told_apart(strip.labels, letters or _letters_each(strip.labels, inches))
    axis.set_ticks(range(len(labels)), labels, size=8)


def _letters_each(labels: tuple[str, ...], inches: float) -> int:
    return max(2, int(inches / len(labels) / (0.85 * LETTER)))


def _is_crowded(labels: tuple[str, ...], inches: float) -> bool:
    wanted = min(max(map(wording.display_width, labels), default=0), _SLANTED_LETTERS)
    return wanted > 0 and _letters_each(labels, inches) < wanted


def _pixels(patch: Patch, effects: Range, fade: float) -> Floats:
    colours = _COLOURS(Normalize(*effects)(patch.effects.T))[..., :3]
    return np.where(patch.has_data.T[..., None], colours, colours + fade * (_NO_DATA - colours))


def _name(margin: Margin, inches: float) -> str:
    rest = f" ({margin.left_out:,} not shown)" if margin.left_out else ""
    return wording.one_line(margin.title, max(6, int(inches / LETTER) - len(rest))) + rest


def _colour_bar(canvas: Canvas, box: Box, effects: Range, is_ratio: bool) -> None:
    ramp, ruler = _COLOURS(np.linspace(0, 1, 63))[:, None], Ruler(effects, 6, "right")
    if isinstance(canvas, PageCanvas):  # Axes are slow to make, and the page writes the ticks.
        place = TransformedBbox(Bbox.from_bounds(*box), canvas.dpi_scale_trans)
        canvas.add_artist(BboxImage(place, origin="lower", data=ramp))
        canvas.rulers.append((ruler, Span(box, effects)))
        return
    axes = canvas.axes_in(box)
    axes.imshow(ramp, extent=(0, 1, *effects), origin="lower", aspect="auto", interpolation="none")
    axes.xaxis.set_visible(False)
    axes.yaxis.tick_right()
    rule_effects(axes.yaxis, ruler, is_ratio)
    axes.spines[:].set_visible(False)
