"""Effects that stand alone: levels, gaps, special codes and outliers."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from glasskern.reporting import wording
from glasskern.reporting.drawing.canvas import ASIDE, CLASSES, EFFECT, WEIGHT, make_readable
from glasskern.reporting.drawing.scales import BAND, Range
from glasskern.reporting.views.stops import Stop, Stops, of_rows
from glasskern.reporting.views.terms import Spot


def draw_columns(axes: Axes, spots: Sequence[Spot], effects: Range, whole: float) -> None:
    """Side by side, each over its share of the rows. A share of `whole` fills the band."""
    band = axes.get_xaxis_transform()
    for place, spot in enumerate(spots):
        for at, effect, reach, colour in _marks(spot, place):
            shown = float(np.clip(effect, *effects))
            marker = "o" if shown == effect else "^" if effect > shown else "v"
            span, style = _stroke(effect, reach, effects, len(spot.effects))
            axes.plot([at, at], span, color=colour, **style)
            axes.plot(at, shown, marker, color=colour, markersize=_size(spot), clip_on=False)
        share = wording.percent(spot.share)
        axes.text(place, 0.015, share, transform=band, ha="center", va="bottom", size=7.5)
    heights = [0.9 * BAND * spot.share / whole for spot in spots]
    axes.bar(range(len(spots)), heights, 0.6, color=WEIGHT, transform=band)
    axes.set_xticks(range(len(spots)), [label_of(spot) for spot in spots])
    axes.set_xlim(-0.5, len(spots) - 0.5)
    make_readable(axes, partial(_stops, spots, "x"))


def draw_rows(axes: Axes, spots: Sequence[Spot], effects: Range, letters: int) -> None:
    """One under the other, which leaves room for labels of so many letters."""
    places, whole = range(len(spots)), max(spot.share for spot in spots) or 1
    for place, spot in enumerate(spots):
        for at, effect, reach, colour in _marks(spot, place):
            span, style = _stroke(effect, reach, effects, len(spot.effects))
            axes.plot(span, [at, at], color=colour, **style)
            axes.plot(effect, at, "o", color=colour, markersize=_size(spot) - 1, zorder=3)
    widths = [-0.9 * BAND * spot.share / whole for spot in spots]
    axes.barh(places, widths, 0.6, left=1, color=WEIGHT, transform=axes.get_yaxis_transform())
    axes.set_yticks(places, wording.told_apart([spot.label for spot in spots], letters))
    axes.set_ylim(len(spots) - 0.4, -0.6)
    make_readable(axes, partial(_stops, spots, "y"))


def label_of(spot: Spot) -> str:
    """Only an outlier's label, which is ours, may take two lines."""
    return spot.label if spot.kind == "far" else wording.one_line(spot.label, 14)


def weightiest(spots: Sequence[Spot], most: int) -> list[Spot]:
    """Those that add most to the term's importance, in their given order."""
    ranks = sorted(spots, key=lambda spot: (-spot.share * np.sum(spot.effects**2), -spot.share))
    kept = set(map(id, ranks[:most]))
    return [spot for spot in spots if id(spot) in kept]


def _stops(spots: Sequence[Spot], along: Literal["x", "y"]) -> Stops:
    stops = []
    for place, spot in enumerate(spots):
        marks = _marks(spot, place)
        points = [(at, effect) if along == "x" else (effect, at) for at, effect, _, _ in marks]
        label, rows = spot.label.replace("\n", " "), of_rows(spot.share)
        if spot.kind == "far":  # Its effect is that of the farthest value alone.
            label, rows = label.split(" to ", 1)[1] + ", the farthest value", ""
        stops.append(Stop(points, label, spot.effects.tolist(), spot.bands.tolist(), rows))
    return Stops(stops, along=along)


def _marks(spot: Spot, place: int) -> list[tuple[float, float, float, str]]:
    """The position, effect, reach and colour of each line's mark."""
    count = len(spot.effects)
    places = place + 0.6 * (np.arange(count) - (count - 1) / 2) / count
    colours = CLASSES if count > 1 else [EFFECT if spot.kind in ("value", "far") else ASIDE]
    return list(zip(places, spot.effects, spot.reaches, colours, strict=False))


def _stroke(effect: float, reach: float, effects: Range, count: int) -> tuple[Any, dict[str, Any]]:
    """The band around a mark or, if it has none, a stem from zero."""
    if np.isnan(reach):
        return np.clip([0, effect], *effects), {"linewidth": 2}
    style = {"linewidth": 7 if count == 1 else 3, "alpha": 0.28, "solid_capstyle": "butt"}
    return np.clip([effect - reach, effect + reach], *effects), style


def _size(spot: Spot) -> float:
    return 6 if len(spot.effects) == 1 else 4.5
