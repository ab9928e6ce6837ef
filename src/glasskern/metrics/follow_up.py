"""What censored lifetimes tell of the risk by a time: Aalen and Johansen's estimate, row by row.

It gives each row whose outcome by t is known a mass. An event has its share of the survival just
before it, and the rows that outlast t share what is left. Without late entry these are the inverse
probabilities of censoring, 1/G(T−) and 1/G(t−). So any score of a yes or no, taken with the masses
as weights, is that score under censoring. Entry and censoring must be independent of a row's life,
and for a score of its columns too. With late entry, all is given survival to the first entry.

`y` is laid out by `tables.lifetimes`, and `families.risk_sets` says when a row is at risk. A cause
is a place counted from 1, and None is any. Tied events are taken one by one, which changes nothing.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.lifetimes import CAUSE, DURATION, ENTRY, EVENT
from glasskern.tables.targets import row_weights

# A product that is one half on paper may round to just above it.
_ROUNDING = 1e-12
# Of the risk by some time: how much of it may have passed before a group's first row enters.
_UNWATCHED = 0.05


@dataclass(frozen=True)
class Incidence:
    """The cumulative incidence F, which steps at the `times`. For any cause, 1 − Kaplan-Meier."""

    times: Floats
    risks: Floats
    errors: Floats

    @property
    def median(self) -> float | None:
        reached = self.times[self.risks >= 0.5 - _ROUNDING]
        return float(reached[0]) if len(reached) else None

    def at(self, times: Any) -> Floats:
        return self._steps(self.risks, times)

    def interval_at(self, times: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """Normal on the scale of log(−log(1 − F)). It has no width at 0 and at 1."""
        left, errors = np.maximum(1 - self.at(times), 0), self._steps(self.errors, times)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            factor = np.exp(ndtri(0.5 + level / 2) * errors / (-left * np.log(left)))
            factor = np.where((left > 0) & (left < 1), factor, 1)
            return 1 - left ** (1 / factor), 1 - left**factor

    def _steps(self, values: Floats, times: Any) -> Floats:
        return np.append(0.0, values)[np.searchsorted(self.times, times, side="right")]


class FollowUp:
    """The changes to the risk set, in the order of time: each row's exit, and any late entry.

    For each change, `rows` has its row, `signs` −1 if it is an entry, `at_risk` the weight n at
    risk just before it, and `survival` the S just before it. The last two have one more value.
    """

    def __init__(self, y: Floats, weights: Any = None) -> None:
        self.y, self.weights = y, row_weights(weights, len(y))
        kept = np.flatnonzero(self.weights)
        happened, late = y[kept, EVENT] == 1, kept[y[kept, ENTRY] > 0]
        # The sort is stable, so at one time events come first.
        rows = np.r_[kept[happened], kept[~happened], late]
        moments = np.r_[y[rows[: len(kept)], DURATION], y[late, ENTRY]]
        order = np.argsort(moments, kind="stable")
        self.rows, self.moments = rows[order], moments[order]
        self.signs, self.is_event = np.where(order < len(kept), 1, -1), order < happened.sum()
        self.changes = self.signs * self.weights[self.rows]
        # Counting tells exactly when nobody is left, which a difference of weights would not.
        self.at_risk = np.maximum(_sums_from(self.changes), 0) * (_sums_from(self.signs) > 0)
        self._inverses = 1 / np.where(self.at_risk > 0, self.at_risk, np.inf)
        shares = np.minimum(self.changes * self._inverses[:-1], 1)
        hazards = self.is_event * np.where(self.at_risk[1:] > 0, shares, 1)
        self.survival = np.append(1.0, np.cumprod(1 - hazards))
        self._masses = self.survival[:-1] * hazards

    def incidence(self, cause: int | None = None) -> Incidence:
        """Var F(t) = Σ (F(t) − Fⱼ − oⱼ·Sⱼ)²·wⱼ/(nⱼ·(nⱼ − wⱼ)), where weights count as rows.

        The sum is over the events j up to t, and oⱼ is 1 for those of the cause. For any cause it
        is Greenwood's formula.
        """
        events = np.flatnonzero(self.is_event)
        is_case = self._is_of(cause)[events]
        others = np.cumsum(self._masses[events] * ~is_case)
        survival = self.survival[events + 1]
        steps = self.changes[events] * self._inverses[events] * self._inverses[events + 1]
        # In terms of 1 − F, which keeps its digits in the tail.
        left, centres = survival + others, others + survival * ~is_case
        plain, first, second = (np.cumsum(steps * centres**power) for power in range(3))
        errors = np.sqrt(np.maximum(left**2 * plain - 2 * left * first + second, 0))
        is_last = np.diff(self.moments[events], append=np.inf) > 0
        risks = np.cumsum(self._masses[events] * is_case)
        risks[left == 0] = 1
        return Incidence(self.moments[events][is_last], risks[is_last], errors[is_last])

    def tells_of(self, time: float) -> bool:
        """Whether a row is at risk then, or none survives."""
        cut = self._cut(time)
        return bool(self.at_risk[cut] > 0 or self.survival[cut] == 0)

    def latest_entry(self, time: float) -> float:
        """A group whose rows all enter after this tells too little of the risk from the start."""
        risks = 1 - self.survival[1 : self._cut(time) + 1]
        if not risks[-1:].any():
            return time
        return float(self.moments[np.searchsorted(risks, _UNWATCHED * risks[-1], "right")])

    def status(self, time: float, cause: int | None = None) -> "Status":
        if not self.tells_of(time):
            raise ValueError(f"No row is at risk at the time {time:g}, so nothing is known of it.")
        return Status(self, time, cause)

    def _cut(self, time: float) -> int:
        """How many changes come before the time, with its own events."""
        first, stop = (np.searchsorted(self.moments, time, side) for side in ("left", "right"))
        return int(first + self.is_event[first:stop].sum())

    def _is_of(self, cause: int | None) -> np.ndarray:
        if cause is None:
            return self.is_event
        return self.is_event & (self.y[self.rows, CAUSE] == cause)


class Status:
    """By one time: each row's `outcome`, 1 for an event of the cause, and its `mass`."""

    def __init__(self, follow_up: FollowUp, time: float, cause: int | None) -> None:
        cut = follow_up._cut(time)
        self._is_early = follow_up.y[:, ENTRY] <= follow_up.latest_entry(time)
        self.follow_up, self.cause = follow_up, cause
        self._cut, self._is_case = cut, follow_up._is_of(cause)
        rows, weights = follow_up.rows, follow_up.weights
        self._is_lasting = np.bincount(rows[cut:], follow_up.signs[cut:], len(weights)) > 0
        share = follow_up.survival[cut] * follow_up._inverses[cut]
        ended = np.bincount(rows[:cut], follow_up._masses[:cut], len(weights))
        self.mass: Floats = ended + self._is_lasting * weights * share
        self.outcome = np.bincount(rows[:cut], self._is_case[:cut], len(weights)).astype(float)

    def mean(self, values: Floats) -> tuple[float, Floats]:
        value = float(self.mass @ values)
        return value, self.influence(self.mass * (values - value))

    def influence(self, on_masses: Floats) -> Floats:
        """∂θ/∂log wᵢ, from aᵢ = ∂θ/∂log mᵢ: the chain rule through the masses m.

        An event has mⱼ = wⱼ·Sⱼ/nⱼ, and it multiplies all later masses by nⱼ₊₁/nⱼ.
        """
        own, cut = self.follow_up, self._cut
        is_event, lasting = own.is_event[:cut], on_masses @ self._is_lasting
        later = _sums_from(on_masses[own.rows[:cut]] * is_event) + lasting
        by_at_risk = np.zeros(len(own.at_risk))
        by_at_risk[:cut] -= later[:-1] * is_event
        by_at_risk[1 : cut + 1] += later[1:] * is_event
        by_at_risk[cut] -= lasting
        by_change = np.cumsum(by_at_risk * own._inverses)[:-1]
        return on_masses + np.bincount(own.rows, own.changes * by_change, len(on_masses))

    def group_risks(self, groups: Any, n_groups: int) -> tuple[Floats, Floats]:
        """The incidence within each group, and each row's ∂F/∂log w for its own. Group −1 is none.

        It is NaN where a group's follow-up ends with a censoring before this time, or starts too
        late.
        """
        own = self.follow_up
        arguments = own.rows, own.changes, own.is_event, self._is_case, self._cut
        risks, influences = _group_risks(groups, n_groups, *arguments)
        if not self._is_early.all():
            risks[~np.isin(np.arange(n_groups), groups[self._is_early])] = np.nan
        return risks, influences


def _sums_from(values: Any) -> Floats:
    """From each place to the end, and then 0. Adding from the end keeps the last few exact."""
    return np.append(np.cumsum(values[::-1])[::-1], 0)


@compiled
def _group_risks(
    groups: Ints, n_groups: int, rows: Ints, changes: Floats, is_event: Any, is_case: Any, cut: int
) -> tuple[Floats, Floats]:
    """Backwards from the cut, an event of outcome o adds h·(o − F) to F, for the hazard h = w/n.

    Forwards, that step times the survival so far is the event's own influence. The rows then at
    risk take it back between them.
    """
    places, influences = groups[rows], np.zeros(len(groups))
    at_risk, counts = np.zeros(n_groups), np.zeros(n_groups)
    for j in range(cut, len(rows)):
        g = places[j]
        if g >= 0:
            counts[g] += np.sign(changes[j])
            at_risk[g] += changes[j]
    risks, hazards, steps = np.where(counts > 0, 0.0, np.nan), np.empty(cut), np.empty(cut)
    for j in range(cut - 1, -1, -1):
        g = places[j]
        if g >= 0:
            if not counts[g]:
                at_risk[g] = 0
                if is_event[j]:  # None survives it, so what is unknown later does not matter.
                    risks[g] = is_case[j]
            counts[g] += np.sign(changes[j])
            at_risk[g] += changes[j]
            hazards[j] = changes[j] / at_risk[g] if is_event[j] else 0
            steps[j] = hazards[j] * (is_case[j] - risks[g])
            risks[g] += steps[j]
    survival, owed = np.ones(n_groups), np.zeros(n_groups)
    for j in range(len(rows)):
        g = places[j]
        if g >= 0:
            if j < cut and is_event[j] and survival[g]:
                influences[rows[j]] += survival[g] * steps[j]
                owed[g] += survival[g] * steps[j] * hazards[j] / changes[j]
                survival[g] *= 1 - hazards[j]
            influences[rows[j]] -= changes[j] * owed[g]
    return risks, influences
