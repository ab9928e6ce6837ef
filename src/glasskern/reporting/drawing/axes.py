"""The axes of a panel: effects on any scale, and a column's values in the user's own terms."""

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis

from glasskern.describing import wording
from glasskern.describing.effect_scales import ADDED, RATIO, EffectScale
from glasskern.describing.timing import MONTHS, PLAIN, WEEKDAYS, Timing
from glasskern.model.features import MONTH_STARTS
from glasskern.model.summaries import Histogram
from glasskern.reporting.drawing.canvas import MUTED, NOTE, WEIGHT, PageCanvas, Range, Ruler, Span
from glasskern.reporting.drawing.readouts import FEW_KNOTS, knot_cells
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind
from glasskern.tables.dates import DAY, HOUR

WEIGHT_ROOM = 0.17
"""The share of a panel, beyond the range of effects, that shows the weight of the data."""

_FUTURE = "#fbf3e4"
_UNITS = ((DAY, "d"), (HOUR, "h"), (60, "min"), (1, "s"), (1e-3, "ms"))
_CLOCK_STEPS = (1, 5, 15, 30, 60, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200)
_CALENDAR = np.array(["0001-01-02", "9999-12-31"], dtype="datetime64[s]")
_RATIO_SERIES = ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))
# A shorter range than this may hold under three ticks of the finest series.
_SHORT_RATIO = 3
# Up to a half, the roundest first. Each stands for its complement too.
_PROBABILITIES = (0.5, *10.0 ** -np.arange(1, 7), 0.25, 0.05, 0.02, 0.005, 0.002, 5e-4, 2e-4)
_BINS = 32


def with_weight_room(effects: Range) -> Range:
    """The limits of a vertical axis, with room for the weight of the data at the bottom."""
    low, high = effects
    return low - (high - low) * WEIGHT_ROOM / (1 - WEIGHT_ROOM), high


def effects_upward(axes: Axes, effects: Range, is_ratio: bool, is_labelled: bool = True) -> None:
    axes.set_ylim(with_weight_room(effects))
    rule_effects(axes.yaxis, Ruler(effects, 7, "left" if is_labelled else None), is_ratio)
    axes.axhline(0, color=MUTED, linewidth=0.7, zorder=1)


def effects_across(axes: Axes, effects: Range, inches: float, is_ratio: bool = False) -> None:
    """Effects on the horizontal axis, with room for the weight of the data at the right."""
    low, high = effects
    axes.set_xlim(low, high + (high - low) * WEIGHT_ROOM / (1 - WEIGHT_ROOM))
    rule_effects(axes.xaxis, Ruler(effects, 4 if inches < 2.2 else 6, "bottom"), is_ratio)
    axes.axvline(0, color=MUTED, linewidth=0.7, zorder=1)


def rule_effects(axis: Axis, ruler: Ruler, is_ratio: bool) -> None:
    """Give an axis, which has its limits, ticks and a grid. The report writes those itself."""
    if isinstance(axis.figure, PageCanvas):
        axis.set_visible(False)
        axis.figure.rulers.append((ruler, Span.of(axis)))
        return
    axis.set_ticks(*effect_ticks(ruler, RATIO if is_ratio else ADDED))
    axis.grid(ruler.edge != "right")
    if ruler.edge is None:
        axis.set_tick_params(labelleft=False)


def effect_ticks(ruler: Ruler, scale: EffectScale) -> tuple[Floats, list[str]]:
    """The effects at which the scale has round values, and those in words.

    So ratios stand at their logs, and a half is as far from 1 as a double.
    """
    low, high = scale.values(ruler.effects)
    if scale.link == "log":
        ticks = _round_ratios(low, high, ruler.most)
    elif scale.link == "logit":
        ticks = _round_probabilities(ruler, scale)
    else:
        ticks = round_values(low, high, ruler.most)
    if scale.is_share:
        return scale.effects(ticks), [f"{wording.number(100 * tick, 10)}%" for tick in ticks]
    if np.abs(ticks).max(initial=0) < 10_000:  # They may be years.
        return scale.effects(ticks), [wording.number(tick, 10) for tick in ticks]
    return scale.effects(ticks), [_short(tick) for tick in ticks]


def round_values(low: float, high: float, most: int) -> Floats:
    ticks = np.asarray(ticker.MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high))
    return ticks[(low <= ticks) & (ticks <= high)]


def _round_ratios(low: float, high: float, most: int) -> Floats:
    """The finest round series that fits. Over a short range, even steps are about even in logs."""
    if high < _SHORT_RATIO * low:
        return round_values(low, high, most - 1)
    powers = np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
    for digits in _RATIO_SERIES:
        ticks = np.outer(10**powers, digits).ravel()
        ticks = ticks[(low <= ticks) & (ticks <= high)]
        if len(ticks) <= most:
            return ticks
    return ticks[np.log10(ticks).round() % np.ceil(len(ticks) / most) == 0]


def _round_probabilities(ruler: Ruler, scale: EffectScale) -> Floats:
    """The roundest that have room on an axis of log-odds. Over a short range, even steps."""
    low, high = ruler.effects
    candidates = np.array([each for p in _PROBABILITIES for each in (p, 1 - p)])
    places, kept = scale.effects(candidates), list[int]()
    for k in np.flatnonzero((low <= places) & (places <= high)):
        if (np.abs(places[kept] - places[k]) > (high - low) / (ruler.most + 1)).all():
            kept.append(int(k))
    if len(kept) >= 3:
        return np.sort(candidates[kept])
    least, most = scale.values(ruler.effects)
    even = round_values(least, most, ruler.most - 1)
    return even[(even > 0) & (even < 1)]


def _short(tick: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if size <= abs(tick) < 1000 * size:
            return wording.number(tick / size, 10) + suffix
    return wording.number(tick, 10 if abs(tick) < 1000 else 4)


def values_across(
    axes: Axes,
    knots: Floats,
    kind: Kind,
    inches: float,
    has_margin: bool = True,
    timing: Timing = PLAIN,
) -> None:
    """Span the knots. Coordinates are those that `coordinates` gives."""
    margin = has_margin * (0.05 if len(knots) > 6 else 0.12) * (knots[-1] - knots[0])
    if timing.period:
        margin = 0.04 * timing.period
    limits = np.array([knots[0] - margin, knots[-1] + margin])
    if kind == "date":
        limits = np.clip(limits, *_CALENDAR.astype(float))
    value_ticks(axes.xaxis, limits, kind, inches, whole=not (knots % 1).any(), timing=timing)
    if timing.note:
        axes.set_xlabel(timing.note, loc="left", labelpad=2, **NOTE)
    axes.set_xlim(*coordinates(limits, kind))


def value_ticks(
    axis: Axis,
    limits: Floats,
    kind: Kind,
    inches: float,
    whole: bool = False,
    timing: Timing = PLAIN,
) -> None:
    most = max(3, round(inches / 0.6))
    if timing.period and kind == "number":
        _cycle_ticks(axis, timing, timing.period, inches)
    elif timing.is_log:
        axis.set_ticks(*effect_ticks(Ruler((limits[0], limits[1]), most, None), RATIO))
    elif kind == "date":
        locator = dates.AutoDateLocator(tz=timing.clock, minticks=2, maxticks=max(6, most))
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=timing.clock))
    elif kind == "time":
        _clock_ticks(axis, limits, most)
    elif kind == "duration":
        _duration_ticks(axis, limits, most)
    else:
        if np.abs(limits).max() >= 10_000:  # Long labels need more room.
            most = max(3, round(inches / 0.8))
        axis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole))


def mark_future(axes: Axes, timing: Timing, words: str) -> None:
    """Tint what lies past the end of training, and name it."""
    (left, right), last = axes.get_xlim(), float(coordinates(np.array(timing.last), "date"))
    if last < right:
        axes.axvspan(max(last, left), right, color=_FUTURE, linewidth=0, zorder=0)
    if left <= last <= right:
        axes.axvline(last, color=MUTED, linewidth=0.8, linestyle="--", zorder=2)
    if right - last > 0.1 * (right - left):
        axes.text(0.995, 0.99, words, transform=axes.transAxes, ha="right", va="top", **NOTE)
    axes.set_xlim(left, right)


def coordinates(values: Floats, kind: Kind) -> Floats:
    """Dates become matplotlib's, so that a user can add dates of their own to the axes."""
    return values / DAY + dates.date2num(np.datetime64(0, "s")) if kind == "date" else values


def _cycle_ticks(axis: Axis, timing: Timing, period: float, inches: float) -> None:
    if timing.cycle == "day":
        hours = range(0, 25, 3 if inches > 4.5 else 6)
        axis.set_ticks(hours, [timing.label(hour) for hour in hours])
    elif timing.cycle == "week" and timing.is_daily and not timing.has_states:
        axis.set_ticks(range(8), [*WEEKDAYS, WEEKDAYS[0]], size=8)
    elif timing.cycle == "week":  # A name stands amid its day, between two marks.
        axis.set_ticks(np.arange(7) + 0.5, WEEKDAYS, size=8)
        axis.set_ticks(range(8), minor=True)
        axis.set_tick_params(which="major", length=0, pad=7)
        axis.set_tick_params(which="minor", length=3.5 * isinstance(axis, XAxis))
    elif timing.cycle == "month":
        days = [0, 4, 9, 14, 19, 24, 30] if inches > 3 else [0, 9, 19, 30]
        axis.set_ticks(days, [timing.label(day).removesuffix(" day") for day in days])
    elif timing.cycle == "year":
        step = 1 if inches > 4 else 2 if inches > 2 else 3
        axis.set_ticks(MONTH_STARTS[::step], MONTHS[::step])
    else:
        parts = next((n for n in (4, 6, 5, 7, 3) if period % n == 0), 4)
        ticks = np.linspace(0, period, parts + 1)
        axis.set_ticks(ticks, [wording.number(tick, 4) for tick in ticks])


def _clock_ticks(axis: Axis, limits: Floats, most: int) -> None:
    low, high = np.clip(limits, 0, DAY)
    step = next(step for step in _CLOCK_STEPS if high - low <= step * most)
    ticks = range(int(np.ceil(low / step)) * step, int(high) + 1, step)
    labels = [f"{t // HOUR:02}:{t // 60 % 60:02}" + f":{t % 60:02}" * (step < 60) for t in ticks]
    axis.set_ticks(ticks, labels)


def _duration_ticks(axis: Axis, limits: Floats, most: int) -> None:
    low, high = limits
    size, unit = next((pair for pair in _UNITS if high - low >= 3 * pair[0]), _UNITS[-1])
    ticks = round_values(low / size, high / size, most)
    axis.set_ticks(ticks * size, [f"{wording.number(tick, 10)} {unit}" for tick in ticks])


def draw_weights(
    axes: Axes, knots: Floats, kind: Kind, shares: Floats, timing: Timing = PLAIN
) -> None:
    if len(knots) <= FEW_KNOTS and not timing.is_trend:  # A trend has rows between its few knots.
        x, strip = coordinates(knots, kind), axes.get_xaxis_transform()
        axes.bar(x, weight_heights(shares), np.ptp(x) / 20, color=WEIGHT, transform=strip)
        return
    cells, shares = knot_cells(knots, shares, timing), shares.copy()
    if timing.period:  # Its two ends are one place.
        widths = np.ptp(cells, axis=0)[[0, -1]]
        shares[[0, -1]] = shares[[0, -1]].sum() * widths / widths.sum()
    with_voids = np.insert(shares, range(1, len(shares)), 0)  # Cells part at a point mass.
    draw_histogram(axes, Histogram(cells.T.ravel(), with_voids), kind)


def draw_histogram(axes: Axes, weights: Histogram, kind: Kind) -> None:
    """Knots crowd where the rows do, so their weights show a density only in equal bins."""
    edges = np.linspace(weights.edges[0], weights.edges[-1], _BINS + 1)
    heights, strip = weight_heights(weights.rebinned(edges)), axes.get_xaxis_transform()
    x = coordinates(edges, kind)
    axes.stairs(heights, x, fill=True, color=WEIGHT, linewidth=0, transform=strip)


def weight_heights(shares: Floats) -> Floats:
    return 0.9 * WEIGHT_ROOM * shares / (shares.max() or 1)
