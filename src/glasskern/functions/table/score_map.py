"""A rising map from normal scores to a column's ordinary numbers, and its inverse."""

from typing import Literal

import numpy as np

from glasskern.runtime.values import Floats, Value

# A limit that is this near a multiple of the step is that multiple.
_ROUNDING = 1e-9


class ScoreMap(Value, frozen=True):
    """Straight lines through (`scores`, `places`), with a tail at each end.

    A place is the number itself or, with a `step`, the number of steps, which is then rounded. At
    t scores past an end e, a tail is at e ± reach·(exp(t) − 1); or, if that side has a limit, its
    distance from the limit is exp(−t) of e's. A flat stretch gives its place a mass.
    """

    scores: Floats
    places: Floats
    reaches: tuple[float, float]
    limits: tuple[float | None, float | None] = (None, None)
    step: float | None = None
    decimals: int = 0

    def _check(self) -> None:
        self._require(self.scores.shape == self.places.shape == (self.scores.size,), "bad sizes")
        self._require(self.scores.size > 1 and min(self.reaches) > 0, "a map needs two ends")
        self._require(min(np.diff(self.scores).min(), np.diff(self.places).min()) >= 0, "must rise")
        self._require(self.step is None or self.step > 0, "a step must be positive")

    def numbers(self, z: Floats) -> Floats:
        places = np.interp(z, self.scores, self.places)
        for end, sign in (0, -1), (-1, 1):
            past = np.clip(sign * (z - self.scores[end]), 0, 50)
            if (limit := self.limits[end]) is None:
                places += sign * self.reaches[end] * np.expm1(past)
            else:
                places -= (limit - self.places[end]) * np.expm1(-past)
        low, high = self._support
        if self.step is None:
            return np.clip(places, low, high)
        return self.rounded(self.step * np.clip(np.rint(places), low + 0.5, high - 0.5))

    def rounded(self, x: Floats) -> Floats:
        if self.step is None:
            return x
        return np.round(np.rint(x / self.step) * self.step, self.decimals) + 0.0  # No −0.

    def cells(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """The least and the largest score that give each number, and log dz/dx where they meet.

        Both are infinite for a number that the map never gives.
        """
        places, half = (x, 0.0) if self.step is None else (np.rint(x / self.step), 0.5)
        low, high = self._score(places - half, "left"), self._score(places + half, "right")
        log_rates, is_point = np.zeros(len(x)), (low >= high) & np.isfinite(low)
        log_rates[is_point] = -np.log(self._slopes(places[is_point]))
        return low, np.maximum(low, high), log_rates

    def between(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The scores that give the numbers from `low` to `high`, both included."""
        if self.step is not None:
            low = np.ceil(low / self.step - _ROUNDING) - 0.5
            high = np.floor(high / self.step + _ROUNDING) + 0.5
        first, last = self._score(low, "left"), self._score(high, "right")
        return first, np.where(low < high if self.step else low <= high, last, first)

    @property
    def _support(self) -> tuple[float, float]:
        low, high = self.limits
        return -np.inf if low is None else low, np.inf if high is None else high

    def _score(self, places: Floats, side: Literal["left", "right"]) -> Floats:
        after = np.searchsorted(self.places, places, side)
        k = np.clip(after, 1, len(self.places) - 1)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # Tails replace those.
            share = (places - self.places[k - 1]) / (self.places[k] - self.places[k - 1])
            z = (1 - share) * self.scores[k - 1] + share * self.scores[k]
            for end, sign, beyond in (0, -1, after == 0), (-1, 1, after == len(self.places)):
                x, edge = places[beyond], self.places[end]
                if (limit := self.limits[end]) is None:
                    past = np.log1p(sign * (x - edge) / self.reaches[end])
                else:
                    left = (limit - x) / (limit - edge)
                    past = np.where(sign * (limit - x) > 0, -np.log(left), np.inf)
                z[beyond] = self.scores[end] + sign * past
        found: Floats = z
        return found

    def _slopes(self, places: Floats) -> Floats:
        k = np.clip(np.searchsorted(self.places, places, "right"), 1, len(self.places) - 1)
        slopes = np.diff(self.places)[k - 1] / np.maximum(np.diff(self.scores)[k - 1], 1e-300)
        for end, sign in (0, -1), (-1, 1):
            past, limit = sign * (places - self.places[end]), self.limits[end]
            tail = self.reaches[end] + past if limit is None else sign * (limit - places)
            slopes = np.where(past > 0, tail, slopes)
        return slopes
