"""A rising map from normal scores to a column's ordinary numbers, and its inverse."""

from typing import Literal

import numpy as np

from glasskern.functions.warp import Warp
from glasskern.runtime.values import Floats, Value

# A number this near a multiple of the step is that multiple: in steps, and relative to its size.
_ROUNDING, _RELATIVE = 1e-9, 1e-14
# Of a calendar's rate at the average row. No missing value is filled with a time that has less.
_CLOSED = 0.1


def in_steps(x: Floats, step: float) -> Floats:
    """x/step, which is whole if only rounding, in single or double precision, says otherwise."""
    with np.errstate(over="ignore", invalid="ignore"):  # An infinite number stays so.
        steps = x / step
        whole = np.rint(steps)
        is_near = np.abs(steps - whole) <= _ROUNDING + _RELATIVE * np.abs(steps)
        is_single = (step % 1 != 0) & ((whole * step).astype(np.float32) == x)
    return np.where(is_near | is_single, whole, steps)


class ScoreMap(Value, frozen=True):
    """Straight lines through (`scores`, `places`), with a tail at each end.

    A place is the number itself or, with a `step`, the number of steps from `origin`, which is
    then rounded. At t scores past an end e, a tail is at e ± u, for u = reach·(exp(t) − 1); or,
    with a limit at the distance D from e, at e ± u·D/(u + D). A flat piece gives its place a mass.

    A tail never reaches its limit, so a number on a limit is read as that end's `stand_ins`.

    Dates may have a `calendar`, which takes a place to its time on a clock that all but stops
    when no rows come. `places` and `reaches` are then on that clock, and the limits are not.
    """

    scores: Floats
    places: Floats
    reaches: tuple[float, float]
    limits: tuple[float | None, float | None] = (None, None)
    step: float | None = None
    decimals: int = 0
    stand_ins: tuple[float | None, float | None] = (None, None)
    origin: float = 0.0
    calendar: Warp | None = None

    def _check(self) -> None:
        self._require(self.scores.shape == self.places.shape == (self.scores.size,), "bad sizes")
        self._require(self.scores.size > 1 and min(self.reaches) > 0, "a map needs two ends")
        self._require(min(np.diff(self.scores).min(), np.diff(self.places).min()) >= 0, "must rise")
        self._require(self.step is None or self.step > 0, "a step must be positive")
        low, high = self._clocked(np.array(self._support))
        self._require(low <= self.places[0] and self.places[-1] <= high, "must keep to its limits")

    def numbers(self, z: Floats) -> Floats:
        places = np.interp(z, self.scores, self.places)
        for end, sign in (0, -1), (-1, 1):
            past = np.clip(sign * (z - self.scores[end]), 0, 50)
            if room := self._room(end):
                free = self.reaches[end] * np.expm1(past)
                places += sign * free / (1 + free / room)
        if self.calendar:
            places = self.calendar.inverse(places)
        low, high = self._support
        if self.step is None:
            return np.clip(places, low, high)
        return self._at_step(np.clip(np.rint(places), low + 0.5, high - 0.5))

    def rounded(self, x: Floats) -> Floats:
        return x if self.step is None else self._at_step(self._places(x))

    def nearest(self, x: Floats) -> Floats:
        """Rounded, and moved out of any time at which the calendar has next to no rows."""
        if not self.calendar:
            return self.rounded(x)
        slopes, half = self.calendar.slopes(self.calendar.knots[:-1]), 0.5 * bool(self.step)
        is_open = slopes > _CLOSED * np.average(slopes, weights=np.diff(self.calendar.images))
        is_open[[0, -1]] = True
        knots, places = np.r_[-np.inf, self.calendar.knots[1:-1], np.inf], self._places(x)
        # An interval does not hold its end, which an instant must miss by more than rounding.
        low, high = knots[:-1][is_open] + half, knots[1:][is_open] - (half or 1e-3)
        k = np.searchsorted(high, places)
        before, after = high[np.maximum(k - 1, 0)], np.maximum(places, low[k])
        places = np.where(np.abs(before - places) < after - places, before, after)
        places = np.clip(places, self._support[0] + half, self._support[1] - half)
        return places if self.step is None else self._at_step(places)

    def snapped(self, x: Floats) -> Floats:
        """Without the rounding error of a multiple of the step. Other numbers stay."""
        if self.step is None:
            return x
        steps = self._places(x)
        return np.where(steps == np.rint(steps), self.rounded(x), x)

    def cells(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """The least and the largest score that give each number, and log dz/dx where they meet.

        Both are infinite for a number that the map never gives.
        """
        places, half = (x, 0.0) if self.step is None else (np.rint(self._places(x)), 0.5)
        for limit, stand_in in zip(self.limits, self.stand_ins, strict=True):
            if stand_in is not None:
                places = np.where(places == limit, stand_in, places)
        low, high = self._score(places - half, "left"), self._score(places + half, "right")
        log_rates, is_point = np.zeros(len(x)), (low >= high) & np.isfinite(low)
        log_rates[is_point] = -np.log(self._slopes(self._clocked(places[is_point])))
        if self.calendar:
            log_rates[is_point] += np.log(self.calendar.slopes(places[is_point]))
        return low, np.maximum(low, high), log_rates

    def between(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The scores that give the numbers from `low` to `high`, both included."""
        if self.step is not None:
            low = np.ceil(self._places(low)) - 0.5
            high = np.floor(self._places(high)) + 0.5
        first, last = self._score(low, "left"), self._score(high, "right")
        return first, np.where(low < high if self.step else low <= high, last, first)

    @property
    def _support(self) -> tuple[float, float]:
        low, high = self.limits
        return -np.inf if low is None else low, np.inf if high is None else high

    def _places(self, x: Floats) -> Floats:
        return x if self.step is None else in_steps(x - self.origin, self.step)

    def _at_step(self, places: Floats) -> Floats:
        assert self.step
        with np.errstate(over="ignore"):  # Adding the origin also turns −0 into 0.
            return np.round(np.rint(places) * self.step, self.decimals) + self.origin

    def _clocked(self, places: Floats) -> Floats:
        return self.calendar(places) if self.calendar else places

    def _limit(self, end: int) -> float:
        return float(self._clocked(np.array(self._support))[end])

    def _room(self, end: int) -> float:
        """D, which is infinite without a limit."""
        return float(abs(self._limit(end) - self.places[end]))

    def _freed(self, places: Floats, end: int) -> Floats:
        """u at places past that end, which is infinite from a limit on."""
        past, limit = np.abs(places - self.places[end]), self._limit(end)
        if np.isinf(limit):
            return past
        left = places - limit if end == 0 else limit - places
        return np.divide(
            past * self._room(end), left, out=np.full(len(past), np.inf), where=left > 0
        )

    def _score(self, places: Floats, side: Literal["left", "right"]) -> Floats:
        places = self._clocked(places)
        after = np.searchsorted(self.places, places, side)
        k = np.clip(after, 1, len(self.places) - 1)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # Tails replace those.
            share = (places - self.places[k - 1]) / (self.places[k] - self.places[k - 1])
            z = (1 - share) * self.scores[k - 1] + share * self.scores[k]
            for end, sign, beyond in (0, -1, after == 0), (-1, 1, after == len(self.places)):
                past = np.log1p(self._freed(places[beyond], end) / self.reaches[end])
                z[beyond] = self.scores[end] + sign * past
        found: Floats = z
        return found

    def _slopes(self, places: Floats) -> Floats:
        k = np.clip(np.searchsorted(self.places, places, "right"), 1, len(self.places) - 1)
        slopes = np.diff(self.places)[k - 1] / np.maximum(np.diff(self.scores)[k - 1], 1e-300)
        for end, sign in (0, -1), (-1, 1):
            beyond = sign * (places - self.places[end]) > 0
            free = self._freed(places[beyond], end)
            squeeze = 1 + free / self._room(end)
            slopes[beyond] = (self.reaches[end] + free) / squeeze / squeeze
        return slopes
