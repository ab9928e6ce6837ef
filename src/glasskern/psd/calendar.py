"""When a column's moments occur: on which days, and at which times of day, by the local clock.

Moments come at a slowly changing rate, times a factor of the calendar. That factor is a regression
tree for Poisson counts, which splits on the weekday, the day of the month, the hour and the like.
Its integral is a clock that all but stands still when nothing happens. On that clock, business
days, office hours and month ends lie evenly, so a smooth density suits them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from glasskern.functions.warp import Warp
from glasskern.rows.weights import design_effect
from glasskern.runtime.values import Flags, Floats, Ints
from glasskern.tables.clocks import FIRST_LOCAL, LAST_LOCAL, local_times, moments_at
from glasskern.tables.dates import DAY, HOUR

_MINUTE, _YEAR = 60, 366 * DAY
# In nats, beyond the cost of naming a split. Chance passes this in a few columns of a hundred.
_LEAST_GAIN = 6
# A pattern must recur: its rows must be worth so many days. One burst is no calendar.
_LEAST_DAYS = 3.5
# Days differ in their rows, so even a pattern that all follow is worth only this share of them.
_MOST_DAYS = 0.6
# A leaf without rows gets so many, and this share of the mean rate: it is rare, but not impossible.
_SPARE_ROWS, _LEAST_RATE = 0.1, 1e-6
# However even the rows are, a full slot counts as no more than four draws.
_LEAST_CLUMP = 0.25
# They bound the time of the fit and the size of the model.
_MOST_LEAVES, _MOST_KNOTS = 32, 200_000


class _Feature(NamedTuple):
    """A level for each day, or for each cell of a day. A split takes any levels, or else an arc."""

    is_of_days: bool
    levels: Ints
    is_cyclic: bool = False


class _Split(NamedTuple):
    """It gains Σ rows·log(rows/due) over both sides, and costs log(the number of such splits)."""

    is_of_days: bool
    side: Flags
    gain: float = 0.0
    cost: float = 0.0


class _Leaf(NamedTuple):
    days: Flags
    cells: Flags


@dataclass(frozen=True)
class _Counts:
    """Each distinct moment's day, cell and rows. A cell of a day is due trend × width rows."""

    days: Ints
    cells: Ints
    rows: Floats
    trend: Floats
    widths: Floats

    def within(self, leaf: _Leaf) -> "_Counts":
        kept = leaf.days[self.days] & leaf.cells[self.cells]
        trend, widths = self.trend * leaf.days, self.widths * leaf.cells
        return _Counts(self.days[kept], self.cells[kept], self.rows[kept], trend, widths)

    @property
    def due(self) -> float:
        return float(self.trend.sum() * self.widths.sum())


def calendar_warp(moments: Floats, rows: Floats, zone: str | None, slot: int) -> Warp | None:
    """The clock of these distinct, increasing moments; or None if they follow no calendar.

    Each stands for the `slot` of so many seconds that it starts, or for an instant if that is 0. A
    slot is a part of a day, or whole days. The clock's mean rate is 1, and so is its rate from a
    year, or half the span, beyond the moments.
    """
    low, high = np.quantile(moments, [0.1, 0.9], method="nearest")
    # A placeholder, such as the year 9999, follows no calendar.
    reach = max(3 * (high - low), _YEAR)
    kept = (moments > max(low - reach, FIRST_LOCAL)) & (moments < min(high + reach, LAST_LOCAL))
    if kept.sum() < 2 * _LEAST_DAYS:
        return None
    local, length = local_times(moments[kept], zone), max(slot, DAY)
    phase = local[0] % slot if slot else 0.0
    local -= phase
    margin = max(np.ptp(local) / 2, _YEAR)
    first, last = max(local.min() - margin, FIRST_LOCAL), min(local.max() + margin, LAST_LOCAL)
    starts = length * np.arange(first // length, last // length + 1)
    edges = _cell_edges(slot)
    counts = _counts(
        local - starts[0], _independent_rows(local, rows[kept], slot), len(starts), edges
    )
    leaves = _leaves(counts, [*_day_features(starts, counts.days), *_time_features(edges)])
    return _clock(leaves, counts, starts + phase, edges, zone) if len(leaves) > 1 else None


def _cell_edges(slot: int) -> Floats:
    """A day's slots, or its minutes. A slot of seconds that starts a quarter-hour is a cell too."""
    if slot >= _MINUTE:
        return np.arange(0.0, max(slot, DAY) + 1, slot)
    return np.union1d(np.arange(0.0, DAY + 1, _MINUTE), np.arange(slot, DAY, 15 * _MINUTE))


def _independent_rows(times: Floats, rows: Floats, slot: int) -> Floats:
    """The rows over the size of a clump, since those that share a moment may have come together.

    A row's slot holds Σ r²/Σ r on average. What the next slot holds too is no clump.
    """
    rows = np.minimum(rows, np.quantile(rows, 0.98, method="lower"))  # One moment must not decide.
    rows = rows / design_effect(rows)
    beside = (rows[:-1] * rows[1:]) @ (np.diff(times) == slot) / rows.sum()
    return rows / max(1 - float(beside), _LEAST_CLUMP)


def _counts(elapsed: Floats, rows: Floats, n_days: int, edges: Floats) -> _Counts:
    """The trend is level within runs of days that have moments, and 0 outside them all."""
    days, cells = (elapsed // edges[-1]).astype(int), elapsed % edges[-1]
    seen, per_day = np.unique(days), np.bincount(days, rows, n_days)
    # A day of a burst must not set the level of the days around it.
    most = np.sort(per_day[seen])[-int(_LEAST_DAYS) - 1 :][0]
    rows, per_day = rows * np.minimum(most / per_day[days], 1), np.minimum(per_day, most)
    # Runs of a week or more leave the weekdays to the tree.
    n_runs = max(1, min(len(seen) // 7, round(2 * len(rows) ** (1 / 3))))
    trend, begin = np.zeros(n_days), seen[0]
    for run in np.array_split(seen, n_runs):
        trend[begin : run[-1] + 1] = per_day[begin : run[-1] + 1].mean()
        begin = run[-1] + 1
    widths = np.diff(edges) / edges[-1]
    return _Counts(days, np.searchsorted(edges, cells, "right") - 1, rows, trend, widths)


def _day_features(starts: Floats, seen: Ints) -> Iterator[_Feature]:
    days = (starts // DAY).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    firsts, ends = months.astype(days.dtype), (months + np.timedelta64(1, "M")).astype(days.dtype)
    since, until = (days - firsts).astype(int), (ends - days).astype(int)
    is_business = np.is_busday(days).astype(int)
    yield _Feature(True, is_business)
    yield _Feature(True, days.astype(int) % 7)
    # Over fewer cycles, a day of the month or a month of the year only names a date.
    if len(np.unique(months[seen])) > 3:
        yield _Feature(True, np.where(until == 1, 30, since))  # The last day is one level.
        yield _Feature(True, since, is_cyclic=True)
        yield _Feature(True, until, is_cyclic=True)
        yield _Feature(True, is_business * (np.busday_count(firsts, days) + 1))
        yield _Feature(True, is_business * np.busday_count(days, ends))
    if np.ptp(starts[seen]) > _YEAR:
        yield _Feature(True, months.astype(int) % 12)
    # Such as a fortnight, where summer time hides it from the slots.
    if (period := int(np.gcd.reduce(seen - seen[0]))) > 1:
        yield _Feature(True, (np.arange(len(days)) % period == seen[0] % period).astype(int))


def _time_features(edges: Floats) -> Iterator[_Feature]:
    """Coarser arcs are cheaper to name, so opening hours end at round times unless shown not to."""
    starts = edges[:-1].astype(int)
    if len(starts) > 1:
        for minutes in (60, 30, 15, 5):
            yield _Feature(False, starts // (minutes * _MINUTE), is_cyclic=True)
        for period in (DAY, HOUR, 15 * _MINUTE):
            yield _Feature(False, np.unique(starts % period, return_inverse=True)[1])


def _leaves(counts: _Counts, features: list[_Feature]) -> list[_Leaf]:
    growing = [_Leaf(np.ones(len(counts.trend), bool), np.ones(len(counts.widths), bool))]
    leaves, n_knots = list[_Leaf](), 0
    while growing and len(leaves) + len(growing) < _MOST_LEAVES:
        leaf = growing.pop(0)
        for one, other in _splits(leaf, counts.within(leaf), features):
            changes = int(np.diff(one.cells).sum() - np.diff(leaf.cells).sum())
            if n_knots + (added := max(changes, 0) * int(leaf.days.sum())) <= _MOST_KNOTS:
                growing += [one, other]
                n_knots += added
                break
        else:
            leaves.append(leaf)
    return leaves + growing


def _splits(leaf: _Leaf, counts: _Counts, features: list[_Feature]) -> Iterator[list[_Leaf]]:
    """Those that are worth making, the best first."""
    found = [_best_split(counts, each) for each in features]
    for split in sorted(found, key=lambda each: round(each.cost - each.gain, 6)):
        if split.gain > split.cost + _LEAST_GAIN and _holds_across_days(split, counts):
            yield [
                _Leaf(leaf.days & side, leaf.cells)
                if split.is_of_days
                else _Leaf(leaf.days, leaf.cells & side)
                for side in (split.side, ~split.side)
            ]


def _best_split(counts: _Counts, feature: _Feature) -> _Split:
    is_of_days, levels, is_cyclic = feature
    places, sizes = (counts.days, counts.trend) if is_of_days else (counts.cells, counts.widths)
    rows = np.bincount(levels[places], counts.rows, levels.max() + 1)
    due = np.bincount(levels, sizes) * rows.sum() / sizes.sum()
    order = np.flatnonzero(due)
    if (count := len(order)) < 2:
        return _Split(is_of_days, sizes > 0)
    if is_cyclic:  # An arc, or the rest of its circle, runs from one level to before another.
        begins, ends = np.triu_indices(count, 1)
        costs = np.full(len(ends), np.log(len(ends)))
    else:  # The best levels to part from the others are those of the highest rates.
        order = order[np.argsort(-(rows[order] / due[order]).round(9), kind="stable")]
        begins, ends = np.zeros(count - 1, int), np.arange(1, count)
        costs = gammaln(count + 1) - gammaln(ends + 1) - gammaln(count - ends + 1)
    gains = np.zeros(len(ends))
    rows_before, due_before = (np.r_[0, np.cumsum(each[order])] for each in (rows, due))
    inside = rows_before[ends] - rows_before[begins], due_before[ends] - due_before[begins]
    for own, expected in inside, (rows_before[-1] - inside[0], due_before[-1] - inside[1]):
        own = np.maximum(own, 0)
        gains += xlogy(own, own / np.maximum(expected, 1e-12))
    best = int((gains - costs).round(6).argmax())
    chosen = order[begins[best] : ends[best]]
    # Levels that the span of the rows does not hold go with the larger side.
    smaller = chosen if 2 * due[chosen].sum() < due.sum() else np.setdiff1d(order, chosen)
    return _Split(is_of_days, np.isin(levels, smaller), gains[best], costs[best])


def _holds_across_days(split: _Split, counts: _Counts) -> bool:
    """Events come in bursts, so whole days are the independent units.

    With each day's share r of the split's score statistic, (Σ r)²/Σ r² days must speak for it. And
    its gain must suffice over the dispersion that it leaves among the days.
    """
    per_day, side = np.bincount(counts.days, counts.rows, len(counts.trend)), split.side
    if split.is_of_days:
        due = counts.trend * per_day.sum() / counts.trend.sum()
        contrast = side - due @ side / due.sum()
        fitted = due * (np.bincount(side, per_day) / np.bincount(side, due))[side.astype(int)]
        scores, left = (per_day - due) * contrast, (per_day - fitted) * contrast
        variance = fitted @ contrast**2
    else:
        inside = np.bincount(counts.days, counts.rows * side[counts.cells], len(per_day))
        due_share, share = counts.widths @ side / counts.widths.sum(), inside.sum() / per_day.sum()
        scores, left = inside - per_day * due_share, inside - per_day * share
        variance = per_day.sum() * share * (1 - share)
    # A split that was picked from many needs more days, if the rows have them.
    needed = max(_LEAST_DAYS, min(_LEAST_DAYS + split.cost, _MOST_DAYS * np.count_nonzero(per_day)))
    recurs = scores.sum() ** 2 > needed * (scores @ scores)
    # A side without rows leaves neither residuals nor a variance.
    dispersion = left @ left / variance if variance > 1e-9 else 1.0
    return bool(recurs and split.gain > dispersion * (split.cost + _LEAST_GAIN))


def _clock(
    leaves: list[_Leaf], counts: _Counts, starts: Floats, edges: Floats, zone: str | None
) -> Warp:
    """Days that lie in the same leaves are of one kind, and share their rates."""
    own = [counts.within(leaf) for leaf in leaves]
    rates = [max((c.rows.sum() or _SPARE_ROWS) / c.due, _LEAST_RATE) for c in own]
    kinds, kind_of_day = np.unique([leaf.days for leaf in leaves], axis=1, return_inverse=True)
    profiles = (kinds.T * rates) @ np.array([leaf.cells for leaf in leaves])
    changes = [np.flatnonzero(np.diff(profile, prepend=0)) for profile in profiles]
    of_days = [changes[kind] for kind in kind_of_day]
    day, cell = np.repeat(np.arange(len(starts)), list(map(len, of_days))), np.concatenate(of_days)
    knots = np.r_[starts[0] - DAY, starts[day] + edges[cell], starts[-1] + edges[-1]]
    slopes = np.r_[1, profiles[kind_of_day[day], cell], 1]
    knots = moments_at(knots, zone)
    # The hour that a clock skips has no length.
    is_kept = np.r_[np.diff(knots) > 0, True]
    knots, slopes = knots[is_kept], slopes[is_kept]
    is_bend = np.diff(slopes, prepend=0) != 0
    knots, slopes = np.r_[knots[is_bend], knots[-1] + DAY], slopes[is_bend]
    # A step of less than a few bits would be lost in the sum.
    lengths = np.maximum(slopes * np.diff(knots), 8 * np.spacing(np.abs(knots).max()))
    return Warp(knots, knots[0] + np.r_[0, np.cumsum(lengths)])
