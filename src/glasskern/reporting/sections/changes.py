"""This model against the one before it: each term in both, and how far predictions move."""

from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from glasskern.describing import wording
from glasskern.reporting.drawing.canvas import EFFECT, MUTED, Box, PageCanvas
from glasskern.reporting.drawing.readouts import MOST_ON_A_CURVE, Readout, Readouts
from glasskern.reporting.sections.checks import blank_axes, page_picture
from glasskern.reporting.terms.cards import Picture
from glasskern.reporting.terms.views import in_view
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.cells import from_seconds
from glasskern.tables.schema import Column
from glasskern.validation.changes import TermMove, compare, term_moves

_KEY = ("Previous", MUTED), ("This model", EFFECT)
# As many as stand apart in a picture of the usual size.
_MOST_LEVELS, _MOST_POINTS = 14, 300
# The letters of a level that fit beside such a picture.
_LETTERS = 18


def change_section(previous: Any, model: Any, X: Any) -> dict[str, Any]:
    found = compare(previous, model, X)
    pictures = [
        (move.size, _term_picture(f"change-{k}", move))
        for k, move in enumerate(term_moves(previous._fitted, model._fitted, X))
        if move.is_comparable
    ]
    return {
        "found": found,
        "spread": _spread_picture(found.rows, found.measure),
        "terms": [picture for _, picture in sorted(pictures, key=lambda each: -each[0])],
    }


def _listing(labels: list[str], across: str) -> Any:
    """Axes with a line for each label, from the top down."""
    axes = PageCanvas(4.15, 3.5).axes_in(Box(1.5, 0.5, 2.45, 2.8))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.set_xlabel(across, color=MUTED)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(True)
    return axes


def _spread_picture(rows: Any, measure: str) -> Picture:
    axes = _listing(list(rows.index), "share of the rows")
    axes.barh(range(len(rows)), rows["share"], color=EFFECT)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    lines = enumerate(zip(rows.index, rows["share"], rows["count"], strict=True))
    readouts = [Readout([(share, k)], move, [f"{n:,}"]) for k, (move, share, n) in lines]
    title = f"Moves in the {measure}"
    return page_picture("change-rows", title, axes, Readouts(readouts, ["rows"], "y"), (), title)


def _term_picture(name: str, move: TermMove) -> Picture:
    """An interaction, or a term of several classes, has its new effects against its old ones."""
    remark = {"both": "", "old only": " (dropped)", "new only": " (new)"}[move.status]
    caption = wording.title(move.title) + remark
    was, now, column, x = move.was.ravel(), move.now.ravel(), move.column, move.values
    names = [words.lower() for words, _ in _KEY]

    def readout(points: Any, label: str, i: int) -> Readout:
        return Readout(points, label, [f"{was[i]:.3g}", f"{now[i]:.3g}"])

    if column is None:
        shown = _evenly(np.unique(was + 1j * now, return_index=True)[1], _MOST_POINTS)
        axes = blank_axes("previous effect", "this model's effect")
        ends = [min(was.min(), now.min()), max(was.max(), now.max())]
        axes.plot(ends, ends, color=MUTED, linewidth=0.8, linestyle="--")
        axes.plot(was[shown], now[shown], ".", color=EFFECT, markersize=4)
        read = [readout([(was[i], now[i])], "A row", i) for i in _evenly(shown, MOST_ON_A_CURVE)]
        return page_picture(name, caption, axes, Readouts(read, names, "both"), (), caption)
    firsts = np.unique(x, return_index=True)[1]
    is_apart = np.isnan(x[firsts]) | np.isin(x[firsts], column.special)
    if column.has_levels or is_apart.all():
        shown = firsts[np.sort(np.argsort(-np.abs(now - was)[firsts])[:_MOST_LEVELS])]
        labels = [_label(column, value) for value in x[shown]]
        axes = _listing(wording.told_apart(labels, _LETTERS), "effect")
        axes.plot(was[shown], range(len(shown)), "o", color=MUTED, fillstyle="none", markersize=8)
        axes.plot(now[shown], range(len(shown)), "o", color=EFFECT, markersize=5)
        read = [readout([(was[i], k), (now[i], k)], labels[k], i) for k, i in enumerate(shown)]
        caption += f": the {len(shown)} levels that moved most" * (len(shown) < len(firsts))
        return page_picture(name, caption, axes, Readouts(read, names, "y"), _KEY, caption)
    shown, axes = _evenly(firsts[~is_apart], _MOST_POINTS), blank_axes("", "effect")
    start, stop = in_view(x[shown], np.ones(len(shown))) if len(shown) > 2 else (0, len(shown))
    caption += "; without far outliers" * (stop - start < len(shown))
    shown = shown[start:stop]
    for effects, is_stepped, (_, colour), style in zip(
        (was, now), move.are_steps, _KEY, ("--", "-"), strict=True
    ):
        steps = "steps-post" if is_stepped else "default"
        axes.plot(x[shown], effects[shown], style, color=colour, drawstyle=steps)
    axes.locator_params(axis="x", nbins=5)
    if column.kind != "number":
        ticks = x[_evenly(shown, 2)]
        axes.set_xticks(ticks, [_label(column, tick) for tick in ticks])
        for text, side in zip(axes.get_xticklabels(), ("left", "right"), strict=False):
            text.set_horizontalalignment(side)  # type: ignore[arg-type]
    for i in firsts[is_apart]:
        caption += f"; {_label(column, x[i])} from {was[i]:.2f} to {now[i]:.2f}"
    read = [
        readout([(x[i], was[i]), (x[i], now[i])], _label(column, x[i]), i)
        for i in _evenly(shown, MOST_ON_A_CURVE)
    ]
    return page_picture(name, caption, axes, Readouts(read, names), _KEY, caption)


def _evenly(places: Ints, most: int) -> Ints:
    return places[np.linspace(0, len(places) - 1, min(most, len(places))).round().astype(int)]


def _label(column: Column, value: Floats) -> str:
    if np.isnan(value):
        return "(missing)"
    if column.has_levels:
        return [*column.levels, "(other)"][int(value)]
    return wording.cell(from_seconds(float(value), column.kind))
