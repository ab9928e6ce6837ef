"""The events of several series, as what happened to each.

One series' break moves the mean of them all, so the fit has the others undo their share of it.
"""

from collections.abc import Iterator

import numpy as np

from glasskern.gam.series.readout import Readout
from glasskern.model.paths import KINDS, Event
from glasskern.runtime.values import Floats, Ints, replace

# A small break is dated only to within about so many steps.
_NEAR_STEPS = 3
# A move that is no event is measured over so many steps to each side: whole weeks, if of days.
_WINDOW = 14
# An event is still of all series if fewer than this share lack it. Else each has its own.
_FEW = 0.1
# A series undoes the event of all if less than this share is left, which noise may leave.
_UNDONE = 1 / 3


def net_events(common: Readout | None, own: Readout) -> list[Event]:
    """A series' own event includes any that all had then."""
    if not common:
        return list(own.events())
    shared, left, found = list(common.events()), list(own.events()), list[Event]()
    step, of_own, of_common = own.timeline.clock.step, _Moves(own), _Moves(common)
    for kind in KINDS:
        of_kind = sorted((e for e in left if e.kind == kind), key=lambda e: -abs(e.effect))
        moments, is_left = np.array([e.moment for e in of_kind]), np.ones(len(of_kind), bool)
        reach = _NEAR_STEPS * step * (kind == "break")
        leaders = [(None, e) for e in shared if e.kind == kind]
        for place, leader in (*leaders, *enumerate(of_kind)):
            if place is None or is_left[place]:
                near = np.flatnonzero(is_left & (np.abs(moments - leader.moment) <= reach))
                largest = {of_kind[k].series: k for k in near[::-1]}  # One of each series.
                is_left[list(largest.values())] = False
                found += _netted(leader, [of_kind[k] for k in largest.values()], of_own, of_common)
    return found


class _Moves:
    """How far the readings of each series moved at a date, whether or not that was an event."""

    def __init__(self, readout: Readout) -> None:
        order = np.argsort(readout.moments, kind="stable")
        self.moments, self.readings = readout.moments[order], readout.solved.working_means[order]
        self.series, self.codes = readout.cells.series[order], readout.cells.codes
        self.step = readout.timeline.clock.step

    def at(self, event: Event) -> tuple[Ints, Floats]:
        """The codes of the series that have readings on both sides, and their moves."""
        steps = np.array([-_WINDOW, 0, _WINDOW if event.kind == "break" else 1]) - 0.5
        start, middle, end = np.searchsorted(self.moments, event.moment + steps * self.step)
        moves = self._means(slice(middle, end)) - self._means(slice(start, middle))
        return self.codes[~np.isnan(moves)], moves[~np.isnan(moves)]

    def _means(self, cells: slice) -> Floats:
        counts = np.bincount(self.series[cells], minlength=len(self.codes))
        sums = np.bincount(self.series[cells], self.readings[cells], len(self.codes))
        return sums / np.where(counts, counts, np.nan)


def _netted(leader: Event, own: list[Event], of_own: _Moves, of_common: _Moves) -> Iterator[Event]:
    """The `own` events of one kind and date. The `leader` is that of all, or else their largest."""
    is_common = leader.series is None
    if len(own) + is_common == 1:
        yield leader
        return
    codes, measured = of_own.at(leader)
    is_quiet = ~np.isin(codes, np.array([each.series for each in own]))
    quiet = float(np.median(measured[is_quiet])) if is_quiet.any() else 0.0
    moves = np.r_[[each.effect for each in own], np.full(is_quiet.sum(), quiet)]
    usual, shift = float(np.median(moves)), leader.effect
    if not is_common:
        # Shared noise hid the mean's move. Most series are taken to have had none.
        middles = np.sort(moves)[[(len(moves) - 1) // 2, len(moves) // 2]]
        usual = float(middles[np.abs(middles + of_common.at(leader)[1].sum()).argmin()])
        kept = [each for each in own if not _is_about(each.effect, usual)]
        yield from own if kept == own else (replace(e, effect=e.effect - usual) for e in kept)
    elif np.mean(undoes := np.abs(moves + shift) < _UNDONE * abs(shift)) < _FEW:
        kept = [each for each in own if not _is_about(each.effect, usual)]
        if len(kept) < len(moves):
            yield replace(leader, effect=shift + usual)
        yield from (replace(each, effect=each.effect + shift) for each in kept)
    else:
        shift = -float(np.median(moves[undoes]))  # Free of any noise that the series share.
        every = *own, *(replace(leader, series=int(code)) for code in codes[is_quiet])
        for each, move, is_undone in zip(every, moves, undoes, strict=True):
            if not is_undone:
                yield replace(each, effect=float(move + shift))


def _is_about(effect: float, usual: float) -> bool:
    """Within a factor of two, since a small move is an event only where noise has enlarged it."""
    return abs(effect - usual) < max(abs(effect), abs(usual)) / 2
