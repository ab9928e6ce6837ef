"""A rising map from normal scores to a column's ordinary numbers, and its inverse."""

from typing import Literal

import numpy as np

from glasskern.runtime.values import Floats, Value

# A number this near a multiple of the step is that multiple: in steps, and relative to its size.
_ROUNDING, _RELATIVE = 1e-9, 1e-14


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

    A place is the number itself or, with a `step`, the number of steps, which is then rounded. At
    t scores past an end e, a tail is at e ± u, for u = reach·(exp(t) − 1); or, with a limit at the
    distance D from e, at e ± u·D/(u + D). A flat stretch gives its place a mass.

    A tail never reaches its limit, so a number on a limit is read as that side's `stand_ins`.
    """

    scores: Floats
    places: Floats
    reaches: tuple[float, float]
    limits: tuple[float | None, float | None] = (None, None)
    step: float | None = None
    decimals: int = 0
    stand_ins: tuple[float | None, float | None] = (None, None)

    def _check(self) -> None:
        self._require(self.scores.shape == self.places.shape == (self.scores.size,), "bad sizes")
        self._require(self.scores.size > 1 and min(self.reaches) > 0, "a map needs two ends")
        self._require(min(np.diff(self.scores).min(), np.diff(self.places).min()) >= 0, "must rise")
        self._require(self.step is None or self.step > 0, "a step must be positive")
        low, high = self._support
        self._require(low <= self.places[0] and self.places[-1] <= high, "must keep to its limits")

    def numbers(self, z: Floats) -> Floats:
        places = np.interp(z, self.scores, self.places)
        for end, sign in (0, -1), (-1, 1):
            past = np.clip(sign * (z - self.scores[end]), 0, 50)
            if room := self._room(end):
                free = self.reaches[end] * np.expm1(past)
                places += sign * free / (1 + free / room)
        low, high = self._support
        if self.step is None:
            return np.clip(places, low, high)
        return self.rounded(self.step * np.clip(np.rint(places), low + 0.5, high - 0.5))

    def rounded(self, x: Floats) -> Floats:
        if self.step is None:
            return x
        with np.errstate(over="ignore"):
            return np.round(np.rint(x / self.step) * self.step, self.decimals) + 0.0  # No −0.

    def snapped(self, x: Floats) -> Floats:
        """Without the rounding error of a multiple of the step. Other numbers stay."""
        if self.step is None:
            return x
        steps = in_steps(x, self.step)
        return np.where(steps == np.rint(steps), self.rounded(x), x)

    def cells(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """The least and the largest score that give each number, and log dz/dx where they meet.

        Both are infinite for a number that the map never gives.
        """
        places, half = (x, 0.0) if self.step is None else (np.rint(in_steps(x, self.step)), 0.5)
        for limit, stand_in in zip(self.limits, self.stand_ins, strict=True):
            if stand_in is not None:
                places = np.where(places == limit, stand_in, places)
        low, high = self._score(places - half, "left"), self._score(places + half, "right")
        log_rates, is_point = np.zeros(len(x)), (low >= high) & np.isfinite(low)
        log_rates[is_point] = -np.log(self._slopes(places[is_point]))
        return low, np.maximum(low, high), log_rates

    def between(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The scores that give the numbers from `low` to `high`, both included."""
        if self.step is not None:
            low = np.ceil(in_steps(low, self.step)) - 0.5
            high = np.floor(in_steps(high, self.step)) + 0.5
        first, last = self._score(low, "left"), self._score(high, "right")
        return first, np.where(low < high if self.step else low <= high, last, first)

    @property
    def _support(self) -> tuple[float, float]:
        low, high = self.limits
        return -np.inf if low is None else low, np.inf if high is None else high

    def _room(self, end: int) -> float:
        """D, which is infinite without a limit."""
        return float(abs(self._support[end] - self.places[end]))

    def _freed(self, places: Floats, end: int) -> Floats:
        """u at places past that end, which is infinite from a limit on."""
        past, limit = np.abs(places - self.places[end]), self.limits[end]
        if limit is None:
            return past
        left = places - limit if end == 0 else limit - places
        return np.divide(
            past * self._room(end), left, out=np.full(len(past), np.inf), where=left > 0
        )

    def _score(self, places: Floats, side: Literal["left", "right"]) -> Floats:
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
