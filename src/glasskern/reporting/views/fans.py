"""What the pictures of a quantile or variance model show, worked out without a plotting library."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.model.reading.effects import Effects
from glasskern.model.record import PredictionRecord
from glasskern.reporting import wording
from glasskern.reporting.dials import PLAIN, Dial, dial_of
from glasskern.reporting.views.periods import in_whole_periods, periods, usual_moments
from glasskern.reporting.views.slices import even_steps, rows_along, typical_row
from glasskern.reporting.views.terms import has_own_order, term_view
from glasskern.reporting.wording import level_name
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind

_MOST_LEVELS, _MOST_BANDS, _MOST_TERMS = 12, 4, 8


@dataclass(frozen=True)
class FanSource:
    """A model as its fans read it.

    `quantiles` takes encoded rows, and gives a line for each level, in rising order and with the
    level 0.5. The terms of `centre`, where it has any, say where each column's values lie.
    """

    record: PredictionRecord
    quantiles: Callable[[Floats], dict[float, Floats]]
    middle_name: str
    centre: Effects | None


@dataclass(frozen=True)
class Band:
    name: str
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class FanView:
    """The middle and the bands, widest first, at `x`; and the rows' share at each of `knots`.

    With `labels`, each x is a level. `left_out` counts those that are not shown. The lines say
    nothing of the `special` codes.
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
    has_own_order: bool
    dial: Dial = PLAIN
    special: tuple[float, ...] = ()

    @property
    def lines(self) -> Floats:
        return np.array([self.middle, *(end for b in self.bands for end in (b.lower, b.upper))])

    @property
    def importance(self) -> float:
        """The standard deviation of a line over the rows, as a root mean square over the lines."""
        lines = np.array([np.interp(self.knots, self.x, line) for line in self.lines])
        shares = self.shares / (self.shares.sum() or 1)
        return float(np.sqrt(np.mean((lines - (lines @ shares)[:, None]) ** 2 @ shares)))


@dataclass(frozen=True)
class Ranking:
    """A driver's leading terms, and their importances."""

    title: str
    measure: str
    terms: list[tuple[str, float]]


def fan_view(source: FanSource, position: int) -> FanView:
    column = source.record.schema.columns[position]
    x, knots, shares, labels = _places(source, position)
    left_out = len(labels[_MOST_LEVELS:])
    if labels:
        kept = np.sort(np.argsort(-shares, kind="stable")[:_MOST_LEVELS])
        x, knots, shares = x[kept], knots[kept], shares[kept]
        labels = tuple(labels[k] for k in kept)
    dial = dial_of(source.record, position)
    if dial.span and not labels:  # Even steps would beat against the cycles.
        moments = usual_moments(source.record, position)
        moments = moments[in_whole_periods(moments, dial)]
        groups = periods(moments, dial)
        found = source.quantiles(rows_along(source.record, position, moments))
        x, quantiles = groups.middles, {at: groups.means(line) for at, line in found.items()}
    else:
        quantiles = source.quantiles(rows_along(source.record, position, x))
    levels, lines = list(quantiles), list(quantiles.values())
    middle = levels.index(0.5)
    bands = tuple(
        Band(f"{level_name(levels[low])} to {level_name(levels[high])}", lines[low], lines[high])
        for low, high in _band_ends(middle, len(levels))
    )
    return FanView(
        title=wording.title(column.name),
        kind=column.kind,
        x=x,
        knots=knots,
        shares=shares,
        labels=labels,
        left_out=left_out,
        middle_name=source.middle_name,
        middle=lines[middle],
        bands=bands,
        has_own_order=has_own_order(column),
        dial=dial,
        special=column.special,
    )


def fan_views(source: FanSource) -> list[FanView]:
    """One for each column; first the one that moves its fan most where the rows lie."""
    views = [fan_view(source, j) for j in range(len(source.record.schema.columns))]
    return sorted(views, key=lambda view: view.importance, reverse=True)


def leading_terms(driver: Effects) -> list[tuple[str, float]]:
    return [
        (" & ".join(wording.title(c.name) for c in driver.columns(key)), driver.importance(key))
        for key in driver.by_importance()[:_MOST_TERMS]
    ]


def _places(source: FanSource, position: int) -> tuple[Floats, Floats, Floats, tuple[str, ...]]:
    """A view's `x`, `knots`, `shares` and `labels`."""
    centre, key = source.centre, (position,)
    if centre is None:  # The Gaussian kernel takes only numbers.
        x, shares = even_steps(source.record, position)
        return x, x, shares, ()
    if trace := term_view(centre, key).trace:
        return trace.x, trace.knots, trace.shares, ()
    frame, (axis,) = centre.curve(key), centre.profile(key).axes
    values = frame[frame["kind"] == "value"]
    shares = values["weight"].to_numpy() / frame["weight"].sum()
    if not shares.any():  # Only gaps, special codes or pooled levels were seen.
        x = typical_row(source.record)[[position]]
        return x, x, np.ones(1), ("any",)
    x = axis.knots if isinstance(axis, NumberAxis) else np.arange(len(values), dtype=float)
    seen = shares > 0
    return x[seen], x[seen], shares[seen], tuple(map(wording.cell, values["value"][seen]))


def _band_ends(middle: int, count: int) -> list[tuple[int, int]]:
    """Levels paired from the outside in. A side that runs out of them ends at the median."""
    depth = max(middle, count - 1 - middle)
    steps = np.linspace(0, depth, min(depth, _MOST_BANDS), endpoint=False).astype(int).tolist()
    return [(min(k, middle), max(count - 1 - k, middle)) for k in steps]
