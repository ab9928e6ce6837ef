"""The axes of a panel: the effect, and a column's values in the user's own terms."""

from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis

from glasskern.reporting import wording
from glasskern.reporting.dials import MONTH_STARTS, MONTHS, PLAIN, WEEKDAYS, Dial
from glasskern.reporting.drawing.canvas import MUTED, Ruler
from glasskern.reporting.drawing.rulers import round_values, rule_effects
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind
from glasskern.tables.dates import DAY, HOUR

Range = tuple[float, float]

BAND = 0.17
"""The share of a panel, beyond the range of effects, that shows the weight of the data."""

_FUTURE = "#fbf3e4"
_UNITS = ((DAY, "d"), (HOUR, "h"), (60, "min"), (1, "s"), (1e-3, "ms"))
_CLOCK_STEPS = (1, 5, 15, 30, 60, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200)
_CALENDAR = np.array(["0001-01-02", "9999-12-31"], dtype="datetime64[s]")


def effects_upward(axes: Axes, effects: Range, is_ratio: bool, is_labelled: bool = True) -> None:
    """Effects on the vertical axis, with the band at the bottom."""
    low, high = effects
    axes.set_ylim(low - (high - low) * BAND / (1 - BAND), high)
    rule_effects(axes.yaxis, Ruler(effects, 7, "left" if is_labelled else None), is_ratio)
    axes.axhline(0, color=MUTED, linewidth=0.7, zorder=1)


def effects_across(axes: Axes, effects: Range, inches: float, is_ratio: bool = False) -> None:
    """Effects on the horizontal axis, with the band at the right."""
    low, high = effects
    axes.set_xlim(low, high + (high - low) * BAND / (1 - BAND))
    rule_effects(axes.xaxis, Ruler(effects, 4 if inches < 2.2 else 6, "bottom"), is_ratio)
    axes.axvline(0, color=MUTED, linewidth=0.7, zorder=1)


def values_across(
    axes: Axes,
    knots: Floats,
    kind: Kind,
    inches: float,
    has_margin: bool = True,
    dial: Dial = PLAIN,
) -> None:
    """Span the knots. Coordinates are those that `coordinates` gives."""
    margin = has_margin * (0.05 if len(knots) > 6 else 0.12) * (knots[-1] - knots[0])
    if dial.period:
        margin = 0.04 * dial.period
    limits = np.array([knots[0] - margin, knots[-1] + margin])
    if kind == "date":
        limits = np.clip(limits, *_CALENDAR.astype(float))
    value_ticks(axes.xaxis, limits, kind, inches, whole=not (knots % 1).any(), dial=dial)
    if dial.note:
        axes.set_xlabel(dial.note, size=7.5, style="italic", color=MUTED, loc="left", labelpad=2)
    axes.set_xlim(*coordinates(limits, kind))


def value_ticks(
    axis: Axis, limits: Floats, kind: Kind, inches: float, whole: bool = False, dial: Dial = PLAIN
) -> None:
    most = max(3, round(inches / 0.6))
    if dial.period and kind == "number":
        _cycle_ticks(axis, dial, dial.period, inches)
    elif kind == "date":
        locator = dates.AutoDateLocator(tz=dial.clock, minticks=2, maxticks=max(6, most))
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=dial.clock))
    elif kind == "time":
        _clock_ticks(axis, limits, most)
    elif kind == "duration":
        _duration_ticks(axis, limits, most)
    else:
        if np.abs(limits).max() >= 10_000:  # Long labels need more room.
            most = max(3, round(inches / 0.8))
        axis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole))


def mark_future(axes: Axes, dial: Dial, words: str) -> None:
    """Tint what lies past the end of training, and name it."""
    (left, right), last = axes.get_xlim(), float(coordinates(np.array(dial.last), "date"))
    if last < right:
        axes.axvspan(max(last, left), right, color=_FUTURE, linewidth=0, zorder=0)
    if left <= last <= right:
        axes.axvline(last, color=MUTED, linewidth=0.8, linestyle="--", zorder=2)
    if right - last > 0.1 * (right - left):
        style: dict[str, Any] = {"size": 7.5, "style": "italic", "color": MUTED}
        axes.text(0.995, 0.99, words, transform=axes.transAxes, ha="right", va="top", **style)
    axes.set_xlim(left, right)


def coordinates(values: Floats, kind: Kind) -> Floats:
    """Dates become matplotlib's, so that a user can add dates of their own to the axes."""
    return values / DAY + dates.date2num(np.datetime64(0, "s")) if kind == "date" else values


def _cycle_ticks(axis: Axis, dial: Dial, period: float, inches: float) -> None:
    if dial.cycle == "day":
        hours = range(0, 25, 3 if inches > 4.5 else 6)
        axis.set_ticks(hours, [dial.label(hour) for hour in hours])
    elif dial.cycle == "week" and dial.is_daily:
        axis.set_ticks(range(8), [*WEEKDAYS, WEEKDAYS[0]], size=8)
    elif dial.cycle == "week":  # A name stands amid its day, between two marks.
        axis.set_ticks(np.arange(7) + 0.5, WEEKDAYS, size=8)
        axis.set_ticks(range(8), minor=True)
        axis.set_tick_params(which="major", length=0, pad=7)
        axis.set_tick_params(which="minor", length=3.5 * isinstance(axis, XAxis))
    elif dial.cycle == "year":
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
