"""Samples beside real rows: paired bars for a column, and heat maps side by side for a pair."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib import ticker
from matplotlib.colors import LinearSegmentedColormap

from glasskern.reporting import wording
from glasskern.reporting.drawing.canvas import (
    ASIDE,
    EFFECT,
    INK,
    LETTER,
    MUTED,
    Box,
    Canvas,
    PageCanvas,
    make_readable,
    styled,
)
from glasskern.reporting.views.samples import SAMPLES, SharesView
from glasskern.reporting.views.stops import Stop, Stops

# In inches.
_WIDTH, _ROW, _TITLE, _CAPTION, _MARGIN, _GAP, _LINE = 3.9, 0.2, 0.36, 0.75, 0.15, 0.12, 0.22
_MOST_LETTERS = 24  # Enough for a stretch between two dates.


def samples_figure(
    columns: Sequence[SharesView], pairs: Sequence[SharesView], caption: str
) -> Canvas:
    """Lines of columns, and then lines of pairs, which are twice as wide."""
    across = 4 if len(columns) > 6 else 2
    lines = [columns[k : k + across] for k in range(0, len(columns), across)]
    lines += [pairs[k : k + across // 2] for k in range(0, len(pairs), across // 2)]
    heights = [_TITLE + max(map(_height, line)) for line in lines]
    width, top = across * _WIDTH, sum(heights)
    with styled():
        canvas = Canvas(figsize=(width + _MARGIN, top + _CAPTION))
        caption = wording.one_line(caption, int(width / (1.2 * LETTER)))
        canvas.write(_MARGIN, top + 0.4, caption, size=12)
        for place, source in enumerate(columns[0].shares if columns else ()):
            canvas.write(_MARGIN + place, top + 0.12, f"● {source}", color=_colour(source))
        for line, height in zip(lines, heights, strict=True):
            top -= height
            for place, view in enumerate(line):
                inches = width if len(lines) == len(line) == 1 else _WIDTH * len(view.names)
                box = Box(place * inches, top, inches, height).inset(left=_MARGIN, right=_MARGIN)
                _heading(canvas, box, view)
                spare = height - _TITLE - _height(view)
                _draw(canvas, box.inset(top=_TITLE, bottom=spare), view)
    return canvas


def bare_shares(view: SharesView, peak: float | None = None) -> PageCanvas:
    """Narrow enough for a phone. A map is darkest at `peak`, so that two can be compared."""
    box = Box(0, 0, _WIDTH, _height(view))
    with styled():
        canvas = PageCanvas(box.width + _MARGIN, box.height + _GAP)
        _draw(canvas, box, view, peak)
    return canvas


def _colour(source: str) -> str:
    return EFFECT if source == SAMPLES else ASIDE


def _letters(labels: list[str]) -> int:
    return min(_MOST_LETTERS, max(map(wording.display_width, labels)))


def _short(labels: list[str]) -> list[str]:
    return wording.told_apart(labels, _MOST_LETTERS)


def _below(view: SharesView) -> float:
    """A pair's labels are slanted, and have the column's name beneath them."""
    return 0.35 if len(view.names) == 1 else 0.5 + 0.65 * LETTER * _letters(view.labels[0])


def _height(view: SharesView) -> float:
    if len(view.names) == 1:
        return _below(view) + _ROW * max(len(view.labels[0]), 3)
    return _below(view) + _LINE + 1.3 * _ROW * max(len(view.labels[1]), 4)


def _heading(canvas: Canvas, box: Box, view: SharesView) -> None:
    y, room = box.y + box.height - _TITLE + 0.1, box.width - LETTER * len(view.remark)
    title = wording.one_line(view.title, int(room / (1.35 * LETTER)))
    canvas.write(box.x, y, title, size=10, weight="bold")
    canvas.write(box.x + box.width, y, view.remark, ha="right", style="italic", color=MUTED)


def _draw(canvas: Canvas, box: Box, view: SharesView, peak: float | None = None) -> None:
    if len(view.names) == 1:
        _bars(canvas, box, view)
    else:
        _maps(canvas, box, view, peak or view.peak)


def _stops(view: SharesView) -> Stops:
    stops = []
    for cell in np.ndindex(*map(len, view.labels)):
        shares = [float(each[cell]) for each in view.shares.values()]
        labels = [own[k] for own, k in zip(view.labels, cell, strict=True)]
        label = ", ".join(map("{} {}".format, view.names, labels))
        points = [(share, cell[0]) for share in shares] if len(cell) == 1 else [(cell[0], cell[1])]
        stops.append(Stop(points, label, [f"{share:.1%}" for share in shares]))
    return Stops(stops, list(view.shares), "y" if len(view.names) == 1 else "both")


def _bars(canvas: Canvas, box: Box, view: SharesView) -> None:
    (labels,), count = view.labels, len(view.shares)
    axes = canvas.axes_in(box.inset(left=LETTER * _letters(labels) + _GAP, bottom=_below(view)))
    axes.set_label(view.title)
    places, thickness = np.arange(len(labels)), 0.76 / count
    for k, (source, shares) in enumerate(view.shares.items()):
        y = places + (k - (count - 1) / 2) * thickness
        axes.barh(y, shares, thickness, color=_colour(source), label=source)
    axes.set_yticks(places, _short(labels), size=8)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    axes.grid(axis="x")
    make_readable(axes, partial(_stops, view))


def _maps(canvas: Canvas, box: Box, view: SharesView, peak: float) -> None:
    """On one scale, with the percentage in each cell that rounds to 1 or more."""
    across, up = view.labels
    left = max(_LINE + LETTER * _letters(up), 0.7 * LETTER * _letters(across[:1])) + _GAP
    inner = box.inset(left=left, bottom=_below(view), top=_LINE)
    step = (inner.width + _GAP) / len(view.shares)
    for k, (source, shares) in enumerate(view.shares.items()):
        axes = canvas.axes_in(Box(inner.x + k * step, inner.y, step - _GAP, inner.height))
        axes.set_label(view.title)
        axes.set_title(f"{source}, %", size=9, color=_colour(source), pad=4)
        shades = LinearSegmentedColormap.from_list(source, ["white", _colour(source)])
        axes.imshow(
            shares.T, shades, vmin=0, vmax=peak, origin="lower", aspect="auto", interpolation="none"
        )
        for x, y in np.argwhere(shares > 0.005):
            colour = "white" if shares[x, y] > 0.7 * peak else INK
            axes.text(
                x, y, f"{100 * shares[x, y]:.0f}", ha="center", va="center", size=7, color=colour
            )
        axes.set_xticks(
            range(len(across)),
            _short(across),
            size=8,
            rotation=40,
            ha="right",
            rotation_mode="anchor",
        )
        axes.set_yticks(range(len(up)), _short(up), size=8)
        axes.tick_params(labelleft=k == 0)
        axes.spines[:].set_visible(True)
        make_readable(axes, partial(_stops, view))
    name = wording.one_line(view.names[0], int(inner.width / LETTER))
    canvas.write(inner.x + inner.width / 2, box.y + 0.16, name, ha="center", color=MUTED)
    name = wording.one_line(view.names[1], int((inner.height + 2 * _LINE) / LETTER))
    canvas.write(
        box.x + 0.03, inner.y + inner.height / 2, name, rotation=90, va="center", color=MUTED
    )
