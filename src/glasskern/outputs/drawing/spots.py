"""Effects that stand alone: levels, gaps, special codes and outliers."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from glasskern.outputs import wording
from glasskern.outputs.drawing.canvas import ASIDE, EFFECT, MUTED, WEIGHT
from glasskern.outputs.drawing.scales import BAND, Range
from glasskern.outputs.views import Spot


def draw_columns(axes: Axes, spots: Sequence[Spot], effects: Range, whole: float) -> None:
    """Side by side, each over its share of the rows. A share of `whole` fills the band."""
    band = axes.get_xaxis_transform()
    for place, spot in enumerate(spots):
        shown = float(np.clip(spot.effect, *effects))
        marker = "o" if shown == spot.effect else "^" if spot.effect > shown else "v"
        axes.plot([place, place], [0, shown], color=_colour(spot), linewidth=2)
        axes.plot(place, shown, marker, color=_colour(spot), markersize=6, clip_on=False)
        share = wording.percent(spot.share)
        axes.text(place, 0.015, share, transform=band, ha="center", va="bottom", size=7.5)
    heights = [0.9 * BAND * spot.share / whole for spot in spots]
    axes.bar(range(len(spots)), heights, 0.6, color=WEIGHT, transform=band)
    axes.set_xticks(range(len(spots)), [label_of(spot) for spot in spots])
    axes.set_xlim(-0.5, len(spots) - 0.5)


def draw_rows(axes: Axes, spots: Sequence[Spot], letters: int) -> None:
    """One under the other, which leaves room for labels of so many letters."""
    places, whole = range(len(spots)), max(spot.share for spot in spots) or 1
    effects, colours = [spot.effect for spot in spots], [_colour(spot) for spot in spots]
    axes.hlines(places, 0, effects, colors=colours, linewidth=2)
    axes.scatter(effects, places, s=24, c=colours, zorder=3)
    widths = [-0.9 * BAND * spot.share / whole for spot in spots]
    axes.barh(places, widths, 0.6, left=1, color=WEIGHT, transform=axes.get_yaxis_transform())
    axes.set_yticks(places, [wording.one_line(spot.label, letters) for spot in spots], color=MUTED)
    axes.set_ylim(len(spots) - 0.4, -0.6)


def label_of(spot: Spot) -> str:
    """Only an outlier's label, which is ours, may take two lines."""
    return spot.label if spot.kind == "far" else wording.one_line(spot.label, 14)


def weightiest(spots: Sequence[Spot], most: int) -> list[Spot]:
    """Those that add most to the term's importance, in their given order."""
    ranks = sorted(spots, key=lambda spot: (-spot.share * spot.effect**2, -spot.share))
    kept = set(map(id, ranks[:most]))
    return [spot for spot in spots if id(spot) in kept]


def _colour(spot: Spot) -> str:
    return EFFECT if spot.kind in ("value", "far") else ASIDE
