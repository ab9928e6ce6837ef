"""The look of every figure, and the figure that keeps it."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, Literal, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from glasskern.reporting.views.stops import Stops

INK, MUTED, RULE = "#1c2733", "#5b6875", "#e6eaee"
EFFECT, ASIDE, WEIGHT = "#1769aa", "#c2610c", "#c3ccd5"
CLASSES = (EFFECT, "#d9730d", "#1b9e77", "#b8327d", "#6f54b5", "#8c6d31", "#45b4e0", "#444444")

LETTER = 0.075
"""The width of a letter of a tick label, in inches."""

Edge = Literal["left", "right", "bottom"]

# In inches: where the name of an axis stands, from the axes and from the picture's left edge.
_BELOW_TICKS, _FROM_LEFT = 0.25, 0.18
_is_styled = ContextVar("is_styled", default=False)
_STYLE = {
    "axes.titley": 1.0,  # Or matplotlib measures every tick label to place a title.
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,  # A user's "$x$" is text.
    "axes.edgecolor": WEIGHT,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.formatter.limits": (-4, 6),
    "grid.color": RULE,
    "xtick.color": WEIGHT,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.major.size": 0,
}
_CJK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Hiragino Sans",
    "PingFang SC",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
    "WenQuanYi Zen Hei",
)


class Box(NamedTuple):
    """A rectangle, in inches from the figure's lower left corner."""

    x: float
    y: float
    width: float
    height: float

    def inset(self, left: float = 0, bottom: float = 0, right: float = 0, top: float = 0) -> "Box":
        width, height = self.width - left - right, self.height - bottom - top
        return Box(self.x + left, self.y + bottom, width, height)


class Canvas(Figure):
    """Laid out in inches, since a layout engine takes seconds on a grid of terms."""

    def axes_in(self, box: Box) -> Axes:
        width, height = self.get_size_inches()
        return self.add_axes(
            (box.x / width, box.y / height, box.width / width, box.height / height)
        )

    def write(self, x: float, y: float, text: str, **style: Any) -> None:
        width, height = self.get_size_inches()
        self.text(x / width, y / height, text, **style)

    # Ticks are made and text is measured only when the user draws, so the style must hold then.
    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def get_tightbbox(self, *args: Any, **kwargs: Any) -> Any:
        with styled():
            return super().get_tightbbox(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        """A notebook has no other way to show a figure until pyplot has been imported."""
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


class Ruler(NamedTuple):
    """About `most` ticks over a range of `effects`, labelled at that `edge`, if any."""

    effects: tuple[float, float]
    most: int
    edge: Edge | None


class Span(NamedTuple):
    """Where an axis lies: its box, and the values at its two ends."""

    box: Box
    limits: tuple[float, float]

    @classmethod
    def of(cls, axis: Axis) -> "Span":
        axes: Any = axis.axes
        inches = np.tile(axes.figure.get_size_inches(), 2)
        low, high = axis.get_view_interval()
        return cls(Box(*inches * axes.get_position(original=True).bounds), (low, high))


class PageCanvas(Canvas):
    """A picture for the report, which labels its own effects and lets a reader read values off."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height))
        self.rulers: list[tuple[Ruler, Span]] = []
        self.readable: list[tuple[Axes, Stops]] = []

    def axes_in(self, box: Box) -> Axes:
        axes = super().axes_in(box)
        # Matplotlib would measure every tick label to place these. Most pictures have neither.
        axes.xaxis.set_label_coords(0.5, -_BELOW_TICKS / box.height)
        axes.yaxis.set_label_coords((_FROM_LEFT - box.x) / box.width, 0.5)
        return axes


def make_readable(axes: Axes, stops: Callable[[], Stops]) -> None:
    """Say what a reader of the report can read off these axes. A plain figure never asks."""
    if isinstance(axes.figure, PageCanvas):
        axes.figure.readable.append((axes, stops()))


@contextmanager
def styled(of_files: dict[str, Any] | None = None) -> Iterator[None]:
    """Our style in place of the user's, which by default still decides how a file is written.

    Entering it is slow, so within itself it does nothing.
    """
    if _is_styled.get():
        yield
        return
    if of_files is None:
        settings, formats = matplotlib.rcParams, ("svg.", "pdf.", "ps.", "pgf.")
        of_files = {key: settings[key] for key in settings if key.startswith(formats)}
    style: Any = ["default", of_files, _STYLE, {"font.family": _fonts()}]
    with matplotlib.style.context(style), warnings.catch_warnings():
        # A letter that no installed font has is drawn as a box, which says as much.
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not")
        token = _is_styled.set(True)
        try:
            yield
        finally:
            _is_styled.reset(token)


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed)]
