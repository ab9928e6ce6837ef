"""What the picture of a density or an intensity shows, worked out without a plotting library."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import xlogy

from glasskern.model.record import DensityRecord, Record
from glasskern.reporting import wording
from glasskern.reporting.views.marginals import Marginals
from glasskern.reporting.views.slices import histogram_of
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind
from glasskern.tables.dates import DAY

MOST_COLUMNS = 6
SHARES = (0.99, 0.9, 0.75, 0.5, 0.25)
"""Of the mass in view, within each contour."""

# Points along a side, for a curve and for a pair.
_ALONE, _IN_GRID, _ESTIMATED = (400, 120), (150, 48), (120, 48)


@dataclass(frozen=True)
class Mass:
    """What the heights add up to: a `total` of probability, or of events.

    `heading` comes before the columns' names. Where it `fills_bounds`, all within them is in view.
    """

    total: float
    noun: str
    heading: str
    fills_bounds: bool


@dataclass(frozen=True)
class Side:
    """A column's stretch. Heights are per `unit`, which is `size` of its encoded values."""

    title: str
    kind: Kind
    ends: Floats
    size: float
    unit: str


@dataclass(frozen=True)
class Marginal:
    """Heights on an even grid over one side or two. `bars` has a histogram's heights and edges."""

    sides: tuple[Side, ...]
    grids: list[Floats]
    heights: Floats
    bars: tuple[Floats, Floats] | None
    is_exact: bool

    @property
    def dependence(self) -> float:
        """A pair's mutual information Σ p·log(p/(pᵢ·pⱼ)), over the cells of its grid."""
        p = self.heights / (self.heights.sum() or 1)
        first, second = p.sum(axis=0), p.sum(axis=1)
        return float(xlogy(p, p).sum() - xlogy(first, first).sum() - xlogy(second, second).sum())

    @property
    def levels(self) -> Floats:
        """The heights of the contours that hold `SHARES`, and then the peak."""
        heights = np.sort(self.heights.ravel())[::-1]
        mass = np.cumsum(heights)
        levels = np.unique(heights[np.searchsorted(mass, np.array(SHARES) * mass[-1])])
        return np.r_[levels, heights[0] * (1 + 1e-9) or 1.0]


@dataclass(frozen=True)
class DensityView:
    """One marginal, or those of each column and each pair, under their places among `sides`."""

    mass: Mass
    sides: tuple[Side, ...]
    marginals: dict[tuple[int, ...], Marginal]
    left_out: int
    is_averaged: bool

    @property
    def title(self) -> str:
        names = [side.title for side in self.sides]
        what = " and ".join(names) if len(names) <= 2 else "each column and each pair"
        rest = f" (the first {len(names)} of {len(names) + self.left_out})" if self.left_out else ""
        return f"{self.mass.heading} {what}{rest}"

    def measure(self, marginal: Marginal) -> str:
        """The unit of its heights."""
        per = " and ".join(f"per {side.unit}" for side in marginal.sides)
        return f"{self.mass.noun} {per}"

    @property
    def key(self) -> list[str]:
        lines, marginals = [], self.marginals.values()
        if any(marginal.bars for marginal in marginals):
            lines.append("Grey bars show where the training rows lie.")
        if len(self.sides) > 1:
            shares = ", ".join(f"{100 * share:.0f}" for share in SHARES[::-1])
            what = self.mass.noun
            lines.append(f"From dark to light, contours hold {shares}% of the {what} in view.")
        if not all(marginal.is_exact for marginal in marginals):
            lines.append("Estimated from random draws of the model, and lightly smoothed.")
        if self.is_averaged:
            lines.append("The rate is averaged over the hours and the days of the calendar.")
        return lines


def density_view(record: DensityRecord, mass: Mass, term: Any = None) -> DensityView:
    columns = chosen_columns(record, term)
    left_out, columns = len(columns[MOST_COLUMNS:]), columns[:MOST_COLUMNS]
    source, places = Marginals(record.density), range(len(columns))
    sides = tuple(_side(record, mass, source, j) for j in columns)
    is_grid = len(columns) > 2
    groups = [*combinations(places, 1), *combinations(places, 2)] if is_grid else [tuple(places)]
    marginals = {}
    for group in groups:
        shown, own = tuple(columns[j] for j in group), tuple(sides[j] for j in group)
        count = (_IN_GRID if is_grid else _ALONE)[len(group) - 1]
        is_exact = source.is_exact(shown, count ** len(group) * len(groups))
        count = count if is_exact else _ESTIMATED[len(group) - 1]
        grids = [np.linspace(side.ends[0], side.ends[1], count) for side in own]
        heights = (source.exact if is_exact else source.estimated)(shown, grids)
        scale = mass.total * np.prod([side.size for side in own])
        bars = None
        # Where far values are left out of the picture, one bar would hold all that is in it.
        is_cut = not mass.fills_bounds and source.warp(shown[0])
        if len(group) == 1 and not is_cut and (histogram := histogram_of(record, shown[0])):
            # A bin that a bound cuts holds its rows in what is left of it.
            edges = np.clip(histogram.edges, *(end[shown[0]] for end in record.density.support))
            widths = np.diff(edges)
            bars = scale * histogram.shares / np.where(widths > 0, widths, np.inf), edges
        marginals[group] = Marginal(own, grids, scale * heights, bars, is_exact)
    is_averaged = any(map(source.fine_calendar, columns, (side.ends for side in sides)))
    return DensityView(mass, sides, marginals, left_out, is_averaged)


def chosen_columns(record: Record, term: Any) -> list[int]:
    if term is None:
        return list(range(len(record.schema.columns)))
    names = term if isinstance(term, tuple | list) else [term]
    columns = [record.schema.position(name, "term") for name in names]
    if len(columns) not in (1, 2) or len(set(columns)) < len(columns):
        raise ValueError(f"term takes a column, or a pair of different columns; got {term!r}.")
    return columns


def _side(record: DensityRecord, mass: Mass, source: Marginals, j: int) -> Side:
    column = record.schema.columns[j]
    ends = np.array([end[j] for end in record.density.support])
    if not mass.fills_bounds:
        histogram = histogram_of(record, j)
        low, high = histogram.edges[[0, -1]] if histogram else source.bulk(j)
        if warp := source.warp(j):  # Far values, which it draws in, would squeeze the picture too.
            slopes = warp.slopes(warp.knots[:-1])
            near = np.flatnonzero(slopes > 0.1 * slopes.max())
            low, high = warp.knots[[near[0], near[-1] + 1]]
        margin = 0.1 * (high - low)
        ends = np.clip([low - margin, high + margin], *ends)
    if column.kind == "time":
        ends = np.clip(ends, 0, DAY)
    title = wording.title(column.name)
    if column.kind == "number":
        return Side(title, column.kind, ends, 1, f"unit of {wording.one_line(title, 20)}")
    size, unit = wording.time_unit(np.ptp(ends))
    return Side(title, column.kind, ends, size, unit)
