"""The look of every figure, and the figure that keeps it."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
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

from glasskern.describing import wording
from glasskern.reporting.drawing.readouts import Readouts

INK, MUTED, RULE = "#1c2733", "#5b6875", "#e6eaee"
EFFECT, ASIDE, WEIGHT = "#1769aa", "#c2610c", "#c3ccd5"
CLASSES = (EFFECT, "#d9730d", "#1b9e77", "#b8327d", "#6f54b5", "#8c6d31", "#45b4e0", "#444444")
NOTE: dict[str, Any] = {"size": 7.5, "style": "italic", "color": MUTED}

LETTER = 0.075
"""The width of a letter of a tick label, in inches."""

MARGIN, TITLE = 0.15, 0.36
"""In inches: the room around a picture, and that for its heading."""

Edge = Literal["left", "right", "bottom"]
Range = tuple[float, float]
Legend = Sequence[tuple[str, str]]
"""The words and the colour of each entry."""

_CAPTION, _LINE = 0.42, 0.2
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

    def axes_in(self, box: Box, label: str = "") -> Axes:
        inches = np.tile(self.get_size_inches(), 2)
        return self.add_axes(tuple(np.array(box) / inches), label=label)

    def write(self, x: float, y: float, text: str, **style: Any) -> None:
        width, height = self.get_size_inches()
        self.text(x / width, y / height, text, **style)

    def heading(self, box: Box, title: str, remark: str = "") -> Box:
        """Write it at the top of the box, and return the room that is left."""
        y = box.y + box.height - TITLE + 0.1
        room = box.width - LETTER * wording.display_width(remark)
        title = wording.one_line(title, int(room / (1.3 * LETTER)))
        self.write(box.x, y, title, size=10, weight="bold")
        if remark:
            self.write(box.x + box.width, y, remark, ha="right", style="italic", color=MUTED)
        return box.inset(top=TITLE)

    def caption(self, text: str, notes: Sequence[str] = (), legend: Legend = ()) -> None:
        """Put it above all that the figure holds, with its notes and then its legend beneath."""
        width, line, x, placed = self.get_figwidth() - MARGIN, 0, 0.0, []
        entries = [*((note, MUTED) for note in notes), *((f"● {s}", c) for s, c in legend)]
        for k, (words, colour) in enumerate(entries):
            length = LETTER * wording.display_width(words) * (0.92 if k < len(notes) else 1.1) + 0.2
            if x and (x + length > width - MARGIN or k == len(notes)):
                line, x = line + 1, 0.0
            placed.append((line, x, words, colour))
            x += length
        top = self.grow(_LINE * (line + 1) + _CAPTION) + _LINE * (line + 1)
        self.write(MARGIN, top + 0.1, wording.one_line(text, int(width / (1.2 * LETTER))), size=12)
        for line, x, words, colour in placed:
            self.write(MARGIN + x, top - 0.1 - line * _LINE, words, color=colour)

    def grow(self, inches: float) -> float:
        """Add room at the top, and return where it starts. What the figure holds keeps its size."""
        floor = self.get_figheight()
        shrink = floor / (floor + inches)
        for axes in self.axes:
            x, y, width, height = axes.get_position(original=True).bounds
            axes.set_position((x, y * shrink, width, height * shrink))
        for text in self.texts:
            text.set_y(text.get_position()[1] * shrink)
        self.set_figheight(floor + inches)
        return floor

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
    """A picture for the report, which labels its own effects and lets a reader read values off.

    At about four inches wide, its labels can be read on a phone.
    """

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height))
        self.rulers: list[tuple[Ruler, Span]] = []
        self.readable: list[tuple[Axes, Readouts]] = []

    def axes_in(self, box: Box, label: str = "") -> Axes:
        axes = super().axes_in(box, label)
        # Matplotlib would measure every tick label to place these. Most pictures have neither.
        axes.xaxis.set_label_coords(0.5, -_BELOW_TICKS / box.height)
        axes.yaxis.set_label_coords((_FROM_LEFT - box.x) / box.width, 0.5)
        return axes


def make_readable(axes: Axes, readouts: Callable[..., Readouts], *arguments: Any) -> None:
    """Say what a reader of the report can read off these axes. A plain figure never asks."""
    if isinstance(axes.figure, PageCanvas):
        axes.figure.readable.append((axes, readouts(*arguments)))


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
