"""Round ticks for an axis of effects, on any scale that effects can be read on."""

import numpy as np
from matplotlib import ticker
from matplotlib.axis import Axis

from glasskern.reporting import wording
from glasskern.reporting.drawing.canvas import PageCanvas, Ruler, Span
from glasskern.reporting.views.effect_scales import ADDED, RATIO, EffectScale
from glasskern.runtime.values import Floats

_RATIO_SERIES = ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))
# A shorter range than this may hold under three ticks of the finest series.
_SHORT_RATIO = 3
# Up to a half, the roundest first. Each stands for its complement too.
_PROBABILITIES = (
    0.5,
    0.1,
    0.01,
    1e-3,
    1e-4,
    1e-5,
    1e-6,
    0.25,
    0.05,
    0.02,
    0.005,
    0.002,
    5e-4,
    2e-4,
)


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
