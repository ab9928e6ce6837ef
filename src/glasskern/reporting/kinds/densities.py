"""A density or an intensity: a curve over its histogram, contours, or a grid of both."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.contour import QuadContourSet
from scipy.interpolate import interpn
from scipy.ndimage import gaussian_filter
from scipy.special import xlogy

from glasskern.describing import wording
from glasskern.describing.models import density_heading
from glasskern.describing.timing import PLAIN
from glasskern.functions.warp import Warp
from glasskern.model.record import DensityRecord, Record
from glasskern.model.summaries import Histogram
from glasskern.reporting.drawing.axes import coordinates, value_ticks
from glasskern.reporting.drawing.canvas import (
    EFFECT,
    LETTER,
    MUTED,
    WEIGHT,
    Box,
    Canvas,
    PageCanvas,
    make_readable,
)
from glasskern.reporting.drawing.readouts import (
    MOST_ON_A_CURVE,
    MOST_ON_A_MAP,
    Readout,
    Readouts,
    cell_edges,
    of_rows,
    place_labels,
    round_places,
)
from glasskern.reporting.sections.typical_rows import histogram_of
from glasskern.reporting.terms.cards import Card, Gallery, Picture
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind
from glasskern.tables.dates import DAY
from glasskern.validation.densities import WORK_BUDGET, weighted_draws
from glasskern.validation.held_out import HeldOut

MOST_COLUMNS = 6
SHARES = (0.99, 0.9, 0.75, 0.5, 0.25)
"""Of the mass in view, within each contour."""

# Points along a dimension, for a curve and for a pair.
_ALONE, _IN_GRID, _ESTIMATED = (400, 120), (150, 48), (120, 48)
# Of a calendar, in one picture. More would fall between its points.
_MOST_CHANGES = 60
_MOST_DRAWN = 12
_SHADES = ("#e6f0f8", "#bcd7ec", "#86b6dc", "#4a8fc6", "#14568c")
# In inches.
_LEFT, _BELOW, _MARGIN, _SPACE, _BAR = 0.95, 0.68, 0.2, 0.22, 1.15


@dataclass(frozen=True)
class Dimension:
    """A column's interval. Heights are per `unit`, which is `size` of its encoded values.

    A `fine_calendar` changes too often there to be drawn, so its mean rate stands in.
    """

    title: str
    kind: Kind
    ends: Floats
    size: float
    unit: str
    fine_calendar: Warp | None


@dataclass(frozen=True)
class Marginal:
    """Heights on an even grid of one dimension or two. `bars` is a histogram: heights, edges."""

    dimensions: tuple[Dimension, ...]
    grids: list[Floats]
    heights: Floats
    noun: str
    bars: tuple[Floats, Floats] | None
    is_exact: bool

    @property
    def measure(self) -> str:
        """The unit of its heights."""
        return f"{self.noun} " + " and ".join(f"per {dim.unit}" for dim in self.dimensions)

    @property
    def levels(self) -> Floats:
        """The heights of the contours that hold `SHARES`, and then the peak."""
        heights = np.sort(self.heights.ravel())[::-1]
        mass = np.cumsum(heights)
        levels = np.unique(heights[np.searchsorted(mass, np.array(SHARES) * mass[-1])])
        return np.r_[levels, heights[0] * (1 + 1e-9) or 1.0]


class Marginals:
    """Exact where that is quick, and else a smoothed histogram of weighted draws."""

    def __init__(self, record: DensityRecord) -> None:
        self._record, self._density = record, record.density

    def of(self, columns: list[int]) -> dict[tuple[int, ...], Marginal]:
        """Of one or two columns; or else of each and of each pair. Keys are places among them."""
        places, is_grid = range(len(columns)), len(columns) > 2
        dimensions = [self._dimension(j) for j in columns]
        groups = [tuple(places)]
        if is_grid:
            groups = [*combinations(places, 1), *combinations(places, 2)]
        marginals = {}
        for group in groups:
            shown, own = [columns[k] for k in group], tuple(dimensions[k] for k in group)
            count = (_IN_GRID if is_grid else _ALONE)[len(group) - 1]
            is_exact = self._is_cheap(shown, count ** len(group) * len(groups))
            count = count if is_exact else _ESTIMATED[len(group) - 1]
            grids = [np.linspace(dim.ends[0], dim.ends[1], count) for dim in own]
            heights = self._exact(shown, own, grids) if is_exact else self._estimated(shown, grids)
            scale = (self._record.total or 1) * math.prod(dim.size for dim in own)
            noun = "probability" if self._record.total is None else "events"
            bars = self._bars(shown[0], scale) if len(group) == 1 else None
            marginals[group] = Marginal(own, grids, scale * heights, noun, bars, is_exact)
        return marginals

    def _dimension(self, j: int) -> Dimension:
        """An intensity's whole window is in view."""
        column, warp = self._record.schema.columns[j], self._warp(j)
        ends = np.array([end[j] for end in self._density.support])
        if self._record.total is None:
            histogram = histogram_of(self._record, j)
            low, high = histogram.edges[[0, -1]] if histogram else self._bulk(j)
            if warp:  # Far values, which it draws in, would squeeze the picture too.
                slopes = warp.slopes(warp.knots[:-1])
                near = np.flatnonzero(slopes > 0.1 * slopes.max())
                low, high = warp.knots[[near[0], near[-1] + 1]]
            margin = 0.1 * (high - low)
            ends = np.clip([low - margin, high + margin], *ends)
        if column.kind == "time":
            ends = np.clip(ends, 0, DAY)
        title = wording.title(column.name)
        size, unit = 1, f"unit of {wording.one_line(title, 20)}"
        if column.kind != "number":
            size, unit = wording.time_unit(np.ptp(ends))
        is_fine = warp and np.ptp(np.searchsorted(warp.knots, ends)) > _MOST_CHANGES
        return Dimension(title, column.kind, ends, size, unit, warp if is_fine else None)

    def _bars(self, j: int, scale: float) -> tuple[Floats, Floats] | None:
        # Where far values are left out of the picture, one bar would hold all that is in it.
        is_cut = self._record.total is None and self._warp(j)
        if is_cut or not (histogram := histogram_of(self._record, j)):
            return None
        # A bin that a bound cuts holds its rows in what is left of it.
        edges = np.clip(histogram.edges, *(end[j] for end in self._density.support))
        widths = np.diff(edges)
        return scale * histogram.shares / np.where(widths > 0, widths, np.inf), edges

    def _is_cheap(self, columns: list[int], n_points: int) -> bool:
        """Whether so many exact points of this marginal are. Hidden bounds never are."""
        density = self._density
        kept = [density.shown[j] for j in columns]
        hidden = [ends for j, ends in enumerate(density.bounds) if j not in kept]
        n_terms = len(density.form.means) ** 2 / 2
        is_open = all(ends == (None, None) for ends in hidden)
        return not hidden or (is_open and n_terms * n_points <= WORK_BUDGET)

    def _exact(
        self, columns: list[int], dimensions: Sequence[Dimension], grids: list[Floats]
    ) -> Floats:
        mesh = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1)
        logs = self._density.marginal(columns).log_density(mesh.reshape(-1, len(grids)))
        heights = np.exp(logs).reshape(mesh.shape[:-1])
        for k, (dim, x) in enumerate(zip(dimensions, grids, strict=True)):
            if calendar := dim.fine_calendar:
                mean_slope = np.ptp(calendar(x)) / np.ptp(x)
                heights *= mean_slope / calendar.slopes(mesh[..., k])
        return heights

    def _estimated(self, columns: list[int], grids: list[Floats]) -> Floats:
        """On even grids. Each point has the cell around it, and so half a cell at an end."""
        X, weights = self._draws
        edges = [cell_edges(x) for x in grids]
        masses = np.histogramdd(X[:, columns], edges, weights=weights)[0]
        sizes = np.prod(np.meshgrid(*map(np.diff, edges), indexing="ij"), axis=0)
        masses, sizes = (gaussian_filter(part, 1.2, mode="constant") for part in (masses, sizes))
        return masses / sizes

    def _bulk(self, j: int) -> Floats:
        """The ends of an interval that holds nearly all of a column's mass."""
        X, weights = self._draws
        order = np.argsort(X[:, j])
        return np.interp([0.002, 0.998], np.cumsum(weights[order]), X[order, j])

    def _warp(self, j: int) -> Warp | None:
        return self._density.warps[self._density.shown[j]] if self._density.warps else None

    @cached_property
    def _draws(self) -> tuple[Floats, Floats]:
        return weighted_draws(self._density)


def mutual_information(table: Floats) -> float:
    """Σ p·log(p/(pᵢ·pⱼ)), for the shares p of a table's cells."""
    p = table / (table.sum() or 1)
    first, second = p.sum(axis=0), p.sum(axis=1)
    return float(xlogy(p, p).sum() - xlogy(first, first).sum() - xlogy(second, second).sum())


def chosen_columns(record: Record, term: Any) -> list[int]:
    if term is None:
        return list(range(len(record.schema.columns)))
    names = term if isinstance(term, tuple | list) else [term]
    columns = [record.schema.position(name, "term") for name in names]
    if len(columns) not in (1, 2) or len(set(columns)) < len(columns):
        raise ValueError(f"term takes a column, or a pair of different columns; got {term!r}.")
    return columns


def figure(record: DensityRecord, term: Any) -> Canvas:
    asked = chosen_columns(record, term)
    marginals, count = Marginals(record).of(asked[:MOST_COLUMNS]), len(asked[:MOST_COLUMNS])
    inches = max(1.6, 6 / count) * count
    width, height = {1: (6.0, 3.2), 2: (6.0, 4.2)}.get(count, (inches, inches))
    canvas = Canvas(figsize=(_LEFT + width + _MARGIN, _BELOW + height + _MARGIN / 2))
    box = Box(_LEFT, _BELOW, width, height)
    if count > 2:
        _grid(canvas, box, marginals, count)
        what = "each column and each pair"
    else:
        (marginal,) = marginals.values()
        _single(canvas, box, marginal)
        what = " and ".join(dim.title for dim in marginal.dimensions)
    rest = f" (the first {count} of {len(asked)})" if count < len(asked) else ""
    canvas.caption(f"{density_heading(record)} {what}{rest}", _notes(list(marginals.values())))
    return canvas


def facts(record: DensityRecord, test: HeldOut | None) -> dict[str, Any]:
    source, places = Marginals(record), list(range(len(record.schema.columns)))
    alone = places if len(places) == 2 else places[MOST_COLUMNS:_MOST_DRAWN]
    groups = [places[:MOST_COLUMNS], *([j] for j in alone)]
    marginals = [each for group in groups for each in source.of(group).values()]
    cards: dict[str, list[Card]] = {"column": [], "pair": []}
    for marginal in marginals:
        names = tuple(dim.title for dim in marginal.dimensions)
        part = "column" if len(names) == 1 else "pair"
        name = f"{part}-{len(cards[part])}"
        label = f"{density_heading(record)} {' and '.join(names)}"
        dependence = mutual_information(marginal.heights) if part == "pair" else None
        picture = Picture(f"{name}-0", label, _bare(marginal))
        cards[part].append(Card(name, names, [picture], dependence))
    cards["pair"].sort(key=lambda card: -(card.importance or 0))
    return {
        "template": "kinds/density.html",
        "galleries": [Gallery("Columns", cards["column"]), Gallery("Pairs", cards["pair"])],
        "heading": density_heading(record),
        "key": _notes(marginals),
        "most_paired": MOST_COLUMNS,
        "n_outside": test and test.n_outside,
    }


def _notes(marginals: list[Marginal]) -> list[str]:
    shares = ", ".join(f"{100 * share:.0f}" for share in SHARES[::-1])
    contours = f"From dark to light, contours hold {shares}% of the {marginals[0].noun} in view."
    notes = []
    if any(each.bars for each in marginals):
        notes.append("Grey bars show where the training rows lie.")
    if any(len(each.dimensions) > 1 for each in marginals):
        notes.append(contours)
    if not all(each.is_exact for each in marginals):
        notes.append("Estimated from random draws of the model, and lightly smoothed.")
    if any(dim.fine_calendar for each in marginals for dim in each.dimensions):
        notes.append("The rate is averaged over the hours and the days of the calendar.")
    return notes


def _bare(marginal: Marginal) -> PageCanvas:
    """Contours need no key, as their heights can be read off."""
    canvas = PageCanvas(4.15, 2.6 if len(marginal.dimensions) == 1 else 3.3)
    box = Box(0, 0, *canvas.get_size_inches()).inset(0.85, 0.5, _MARGIN, _MARGIN)
    axes = _panel(canvas, box, marginal)
    if len(marginal.dimensions) == 1:
        _measured_curve(axes, marginal, wording.one_line(marginal.measure, 28))
    else:
        _contours(axes, marginal)
    make_readable(axes, _readouts, marginal)
    return canvas


def _readouts(marginal: Marginal) -> Readouts:
    """At round values, between which the heights of the grid are joined by straight lines."""
    dimensions, is_curve = marginal.dimensions, len(marginal.dimensions) == 1
    most = MOST_ON_A_CURVE if is_curve else MOST_ON_A_MAP
    places = [
        round_places(np.linspace(dim.ends[0], dim.ends[1], 2 * most), dim.kind, PLAIN, most)
        for dim in dimensions
    ]
    named = [
        [f"{dim.title} {label}" for label in place_labels(own, dim.kind, PLAIN)]
        for dim, own in zip(dimensions, places, strict=True)
    ]
    mesh = np.stack(np.meshgrid(*places, indexing="ij"), axis=-1)
    heights = interpn(marginal.grids, marginal.heights, mesh, bounds_error=False, fill_value=None)
    shares = np.full(len(places[0]), np.nan)
    if marginal.bars:
        bars, edges = marginal.bars
        masses = np.nan_to_num(bars * np.diff(edges))
        shares = Histogram(edges, masses / masses.sum()).rebinned(cell_edges(places[0]))
    readouts = []
    for cell in np.ndindex(heights.shape):
        at = [coordinates(x, dim.kind) for x, dim in zip(mesh[cell], dimensions, strict=True)]
        point = float(at[0]), float(heights[cell] if is_curve else at[1])
        label = ", ".join(own[k] for own, k in zip(named, cell, strict=True))
        rows = of_rows(shares[cell[0]]) if marginal.bars else ""
        readouts.append(Readout([point], label, [wording.number(heights[cell])], rows=rows))
    return Readouts(readouts, [marginal.measure], "x" if is_curve else "both")


def _measured_curve(axes: Axes, marginal: Marginal, measure: str) -> None:
    _curve(axes, marginal)
    axes.set_ylabel(measure, color=MUTED)
    axes.yaxis.set_major_formatter(lambda height, _: wording.number(height))
    axes.grid(axis="y")


def _single(canvas: Canvas, box: Box, marginal: Marginal) -> None:
    if len(marginal.dimensions) == 1:
        _measured_curve(_panel(canvas, box, marginal), marginal, marginal.measure)
        return
    axes = _panel(canvas, box.inset(right=_BAR), marginal)
    legend = canvas.axes_in(box.inset(left=box.width - _BAR + _SPACE, right=_BAR - _SPACE - 0.14))
    bar = canvas.colorbar(_contours(axes, marginal), cax=legend)
    bar.set_ticks(list(marginal.levels), labels=[wording.number(h) for h in marginal.levels])
    bar.set_label(marginal.measure, color=MUTED, size=8)


def _grid(canvas: Canvas, box: Box, marginals: dict[tuple[int, ...], Marginal], count: int) -> None:
    step = (box.width + _SPACE) / count
    for places, marginal in marginals.items():
        column, row = places[0], places[-1]
        cell = Box(box.x + column * step, box.y + (count - 1 - row) * step, step, step)
        axes = _panel(canvas, cell.inset(right=_SPACE, top=_SPACE), marginal)
        if row == column:
            _curve(axes, marginal)
            axes.set_yticks([])
        else:
            _contours(axes, marginal)
        if row < count - 1:
            axes.tick_params(labelbottom=False)
            axes.xaxis.offsetText.set_visible(False)
            axes.set_xlabel("")
        if column > 0:
            axes.tick_params(labelleft=False)
            axes.yaxis.offsetText.set_visible(False)
            axes.set_ylabel("")
        elif row == 0:
            axes.set_ylabel(_name(marginal.dimensions[0], step - _SPACE), weight="bold")


def _panel(canvas: Canvas, box: Box, marginal: Marginal) -> Axes:
    axes = canvas.axes_in(box, " & ".join(dim.title for dim in marginal.dimensions))
    directions = (("x", axes.xaxis, box.width), ("y", axes.yaxis, box.height))
    for dim, (letter, axis, inches) in zip(marginal.dimensions, directions, strict=False):
        value_ticks(axis, dim.ends, dim.kind, inches)
        axes.set(**{f"{letter}lim": coordinates(dim.ends, dim.kind)})
        axis.set_label_text(_name(dim, inches), weight="bold")
    return axes


def _name(dim: Dimension, inches: float) -> str:
    return wording.one_line(dim.title, int(inches / (1.15 * LETTER)))


def _curve(axes: Axes, marginal: Marginal) -> None:
    kind, peak = marginal.dimensions[0].kind, marginal.heights.max()
    if marginal.bars:
        heights, edges = marginal.bars
        axes.stairs(heights, coordinates(edges, kind), fill=True, color=WEIGHT, linewidth=0)
        peak = max(peak, min(heights.max(), 3 * peak))  # One tall bar must not flatten the curve.
    x = coordinates(marginal.grids[0], kind)
    axes.plot(x, marginal.heights, color=EFFECT, linewidth=2)
    axes.set_ylim(0, 1.06 * peak or 1)


def _contours(axes: Axes, marginal: Marginal) -> QuadContourSet:
    x, y = map(coordinates, marginal.grids, [dim.kind for dim in marginal.dimensions])
    levels = marginal.levels
    axes.spines[:].set_visible(True)
    axes.tick_params(axis="y", length=3.5, color=WEIGHT)
    heights = np.transpose(marginal.heights)
    return axes.contourf(x, y, heights, levels, colors=_SHADES[1 - len(levels) :])
