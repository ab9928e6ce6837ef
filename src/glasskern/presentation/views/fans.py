"""What the pictures of a quantile or variance model show, worked out without a plotting library."""

from dataclasses import dataclass

import numpy as np

from glasskern.core.spread import QuantileRecord, SpreadRecord, VarianceRecord
from glasskern.functions.axes import NumberAxis
from glasskern.model import effects as reading
from glasskern.model.record import AdditiveRecord
from glasskern.presentation import wording
from glasskern.presentation.spread_scores import level_name, shown_levels, shown_quantiles
from glasskern.presentation.views.overview import by_importance
from glasskern.presentation.views.terms import term_view
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind

_POINTS, _MOST_LEVELS, _MOST_BANDS, _MOST_TERMS = 200, 12, 4, 8


@dataclass(frozen=True)
class Band:
    name: str
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class FanView:
    """The middle and the bands, widest first, at `x`; and the rows' share at each of `knots`.

    With `labels`, each x is a level. `left_out` counts those that are not shown.
    """

    title: str
    kind: Kind
    x: Floats
    knots: Floats
    shares: Floats
    labels: tuple[str, ...]
    left_out: int
    middle_name: str
    middle: Floats
    bands: tuple[Band, ...]

    @property
    def lines(self) -> Floats:
        return np.array([self.middle, *(end for b in self.bands for end in (b.lower, b.upper))])


@dataclass(frozen=True)
class Ranking:
    """A driver's leading terms, and their importances."""

    title: str
    measure: str
    terms: list[tuple[str, float]]


def fan_view(record: SpreadRecord, position: int) -> FanView:
    column = record.schema.columns[position]
    x, knots, shares, labels = _places(record, position)
    left_out = len(labels[_MOST_LEVELS:])
    if labels:
        kept = np.sort(np.argsort(-shares, kind="stable")[:_MOST_LEVELS])
        x, knots, shares = x[kept], knots[kept], shares[kept]
        labels = tuple(labels[k] for k in kept)
    rows = np.tile(record.typical, (len(x), 1))
    rows[:, position] = x
    levels, lines = shown_levels(record), shown_quantiles(record, rows).T
    middle = int(np.searchsorted(levels, 0.5))
    bands = tuple(
        Band(f"{level_name(levels[low])} to {level_name(levels[high])}", lines[low], lines[high])
        for low, high in _band_ends(middle, len(levels))
    )
    name = "mean" if isinstance(record, VarianceRecord) else "median"
    title = wording.title(column.name)
    return FanView(
        title, column.kind, x, knots, shares, labels, left_out, name, lines[middle], bands
    )


def fan_views(record: SpreadRecord) -> list[FanView]:
    """One for each column; first the one that moves its fan most where the rows lie."""
    views = [fan_view(record, position) for position in range(len(record.typical))]
    return sorted(views, key=_movement, reverse=True)


def training_coverage(record: SpreadRecord) -> dict[float, float]:
    """Empty for a variance model, which keeps none."""
    if not isinstance(record, QuantileRecord):
        return {}
    return dict(zip(record.fitted_levels, record.coverage.tolist(), strict=True))


def driver_ranks(record: SpreadRecord) -> list[Ranking]:
    if not (drivers := record.drivers()):
        return []
    target = wording.one_line(record.target or "y", 20)
    return [
        Ranking("What drives the centre", f"typical effect on {target}", _leading(drivers[0])),
        Ranking("What drives the spread", "typical effect on its log", _leading(drivers[1])),
    ]


def _leading(driver: AdditiveRecord) -> list[tuple[str, float]]:
    sizes, terms = reading.importances(driver), driver.scores[0].function.terms
    names = [wording.title(name) for name in driver.schema.names]
    return [
        (" & ".join(names[j] for j in terms[k].columns), float(sizes[k]))
        for k in by_importance(driver)[:_MOST_TERMS]
    ]


def _places(record: SpreadRecord, position: int) -> tuple[Floats, Floats, Floats, tuple[str, ...]]:
    """A view's `x`, `knots`, `shares` and `labels`."""
    column, histogram = record.schema.columns[position], record.histograms[position]
    if not (drivers := record.drivers()):
        assert histogram  # The Gaussian kernel takes only numbers.
        edges = histogram.edges
        x = np.linspace(edges[0], edges[-1], _POINTS)
        borders = np.r_[x[0], (x[1:] + x[:-1]) / 2, x[-1]]
        return x, x, np.diff(np.interp(borders, edges, np.cumsum(np.r_[0, histogram.shares]))), ()
    place = reading.term_position(drivers[0], column.name)
    if trace := term_view(drivers[0], place).trace:
        return trace.x, trace.knots, trace.shares, ()
    frame = reading.curve_frame(drivers[0], place)
    (axis,) = drivers[0].scores[0].profiles[place].axes
    values = frame[frame["kind"] == "value"]
    shares = values["weight"].to_numpy() / frame["weight"].sum()
    if not shares.any():  # Only gaps, special codes or pooled levels were seen.
        x = record.typical[[position]]
        return x, x, np.ones(1), ("any",)
    x = axis.knots if isinstance(axis, NumberAxis) else np.arange(len(values), dtype=float)
    seen = shares > 0
    return x[seen], x[seen], shares[seen], tuple(map(wording.cell, values["value"][seen]))


def _band_ends(middle: int, count: int) -> list[tuple[int, int]]:
    """Levels paired from the outside in. A side that runs out of them ends at the median."""
    depth = max(middle, count - 1 - middle)
    steps = np.linspace(0, depth, min(depth, _MOST_BANDS), endpoint=False).astype(int).tolist()
    return [(min(k, middle), max(count - 1 - k, middle)) for k in steps]


def _movement(view: FanView) -> float:
    lines = np.array([np.interp(view.knots, view.x, line) for line in view.lines])
    centres = lines @ view.shares / (view.shares.sum() or 1)
    return float(np.sum((lines - centres[:, None]) ** 2 @ view.shares))
