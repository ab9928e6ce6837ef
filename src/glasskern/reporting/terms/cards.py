"""What the report is laid out from: pictures, on cards, in galleries.

A card is one term, column or pair. The list of terms has a line for each, and the comparison of
actual with expected by the same columns stands on it. Every kind of model fills the same cards, so
all get the same search, links and readouts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass, field
from typing import Any, Literal, get_args

import numpy as np
from matplotlib.axes import Axes

from glasskern.describing.effect_scales import EffectScale, Reading
from glasskern.reporting.drawing.canvas import Legend, PageCanvas
from glasskern.reporting.drawing.readouts import Readout, WholeCurve
from glasskern.reporting.drawing.svg import inline_svg, shares_of_canvas
from glasskern.reporting.terms.views import Estimate, TermView
from glasskern.validation.comparisons import Comparison

Scales = Mapping[Reading, EffectScale]
"""The scale of a picture under each reading. Under one that is missing, the picture is hidden."""

_READINGS: tuple[Reading, ...] = get_args(Reading)


@dataclass
class Picture:
    """`label` is for those who cannot see it, and `key` has the name and colour of each line.

    With `scales` it shows effects, and any `table` has their view and its lines. `weight` says
    what its shares are of. An interaction's `form` is "map" or "lines".
    """

    id: str
    label: str
    canvas: InitVar[PageCanvas]
    caption: str = ""
    key: Legend = ()
    scales: Scales = field(default_factory=dict)
    weight: str = "rows"
    table: tuple[TermView, list[Estimate]] | None = None
    form: Literal["", "map", "lines"] = ""

    def __post_init__(self, canvas: PageCanvas) -> None:
        # A figure is large, and a hundred of them would keep the garbage collector busy.
        self.svg = inline_svg(canvas, self.id, self.distinct_scales)
        self.readout = self._readout(canvas)

    @property
    def classes(self) -> str:
        return reading_classes(list(self.scales)) if self.scales else ""

    @property
    def distinct_scales(self) -> list[tuple[str, EffectScale]]:
        """Each once, with the CSS classes that show it."""
        readings: dict[EffectScale, list[Reading]] = {}
        for reading, scale in self.scales.items():
            readings.setdefault(scale, []).append(reading)
        return [(reading_classes(own), scale) for scale, own in readings.items()]

    def _readout(self, canvas: PageCanvas) -> dict[str, Any]:
        """What readouts.js reads. Places are in percent of the picture, from its top left."""
        readouts = []
        for axes, own in canvas.readable:
            points = [point for readout in own.readouts for point in readout.points]
            x, y = shares_of_canvas(axes, np.reshape(points, (-1, 2)))
            places = iter(np.round(100 * np.column_stack([x, y]), 1).tolist())
            readouts += [
                _plain(readout, [next(places) for _ in readout.points]) for readout in own.readouts
            ]
        first = canvas.readable[0][1]
        scales = {reading: scale.plain for reading, scale in self.scales.items()}
        key = () if first.names else self.key  # Lines of effects are named by the key.
        return {
            "entries": readouts,
            "along": first.along,
            "names": list(first.names) or [name for name, _ in key],
            "colours": [colour for _, colour in key],
            "scales": scales,
            "weight": self.weight,
            "curve": first.curve and _plain_curve(first.curve, canvas.readable[0][0]),
        }


@dataclass(frozen=True)
class Card:
    """`remark` is a few words beside its title, such as a shape. A weak one `is_folded` away.

    `contrasts` set each level against a base.
    """

    id: str
    columns: tuple[str, ...]
    pictures: list[Picture]
    importance: float | None = None
    remark: str = ""
    is_folded: bool = False
    comparisons: list[Comparison] = field(default_factory=list)
    contrasts: dict[str, Any] | None = None

    @property
    def title(self) -> str:
        return " & ".join(self.columns)

    @property
    def is_baseline(self) -> bool:
        """A baseline hazard is the same for all rows, so it drives no difference between them."""
        return any(picture.table and picture.table[0].is_baseline for picture in self.pictures)


@dataclass(frozen=True)
class Gallery:
    """Cards whose importances, if they have any, are in one unit. The largest comes first."""

    name: str
    cards: list[Card]

    @property
    def largest(self) -> float:
        return max((card.importance or 0 for card in self.cards), default=0) or 1


def under_any_reading(scale: EffectScale) -> Scales:
    return dict.fromkeys(_READINGS, scale)


def reading_classes(readings: Sequence[Reading]) -> str:
    """The CSS classes of what is shown only under these readings."""
    if len(readings) == len(_READINGS):
        return ""
    return " ".join(["scaled", *(f"as-{reading}" for reading in readings)])


def _brief(value: float | str, digits: int = 6) -> float | str | None:
    """JSON has no NaN. Six digits are more than any readout of an effect shows."""
    if isinstance(value, str):
        return value
    return float(f"{value:.{digits}g}") if abs(value) < np.inf else None


def _plain_curve(curve: WholeCurve, axes: Axes) -> dict[str, Any]:
    """Its `frame` has, for x and for y, the two limits and their places in the picture."""
    curve, limits = curve.thinned(), np.array([axes.get_xlim(), axes.get_ylim()])
    places = 100 * np.array(shares_of_canvas(axes, limits.T))
    return {
        "x": curve.x.tolist(),
        "lines": [[_brief(y, max(5, curve.digits + 1)) for y in line] for line in curve.lines],
        "special": list(curve.special),
        "isLog": curve.is_log,
        "digits": curve.digits,
        "frame": np.hstack([limits, places.round(1)]).tolist(),
    }


def _plain(readout: Readout, places: list[list[float]]) -> list[Any]:
    intervals = [
        [*map(_brief, ends)] if np.isfinite(ends).all() else None for ends in readout.intervals
    ]
    return [places, readout.label, [*map(_brief, readout.values)], intervals, readout.rows]
