"""Kaplan-Meier's curve, concordance and Brier scores, of lifetimes in memory.

`y` is rows × 3, and `families.risk_sets` says when a row is at risk. Weights count as rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from glasskern.families.risk_sets import is_at_risk, span_sums, survived_spans
from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.lifetimes import DURATION, ENTRY, EVENT
from glasskern.tables.targets import row_weights

# A product that is one half on paper may round to just above it.
_ROUNDING = 1e-12


class NoComparablePairError(ValueError):
    """The rows leave concordance undefined."""


@dataclass(frozen=True)
class KaplanMeier:
    """A step at each of the `times` of events. The interval has no width where the curve is 0."""

    times: Floats
    survival: Floats
    lower: Floats
    upper: Floats
    at_risk: Floats
    events: Floats

    @property
    def median(self) -> float | None:
        """The first time at which survival is at most one half, if there is one."""
        reached = self.times[self.survival <= 0.5 + _ROUNDING]
        return float(reached[0]) if len(reached) else None

    def at(self, times: Any) -> Floats:
        return self._steps(self.survival, times)

    def interval_at(self, times: Any) -> tuple[Floats, Floats]:
        return self._steps(self.lower, times), self._steps(self.upper, times)

    def _steps(self, values: Floats, times: Any) -> Floats:
        return np.append(1.0, values)[np.searchsorted(self.times, times, side="right")]


def kaplan_meier(y: Floats, weights: Any = None) -> KaplanMeier:
    """S = Π(1 − d/n), for d events among n at risk (Kaplan and Meier, 1958).

    The 95% confidence interval is S^exp(±z·√V / log S), with Greenwood's V = Σ d/(n·(n − d)). With
    late entry, the curve is that of rows which lasted until the first entry.
    """
    y, weights, _ = _counted(y, weights)
    happened = y[:, EVENT] == 1
    times, places = np.unique(y[happened, DURATION], return_inverse=True)
    events = np.bincount(places, weights[happened], len(times)).astype(float)
    spans = survived_spans(times, y)
    # Counting tells exactly when nobody is left, which a difference of weights would not.
    is_anyone_left = span_sums(*spans, np.ones(len(y)), len(times)) > 0
    left = np.maximum(span_sums(*spans, weights, len(times)), 0) * is_anyone_left
    at_risk = left + events
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        log_survival = -np.cumsum(np.log1p(events / left))
        error = np.sqrt(np.cumsum(events / at_risk / left))
        factor = np.exp(ndtri(0.975) * error / -log_survival)
    survival = np.exp(log_survival)
    factor[survival == 0] = 1
    return KaplanMeier(times, survival, survival**factor, survival ** (1 / factor), at_risk, events)


def concordance(y: Floats, risk: Any, weights: Any = None) -> float:
    """The share of comparable pairs in which the earlier event has the higher risk: Harrell's C.

    An event is comparable with each row that was then at risk and outlasted it. A pair weighs the
    product of its weights, and counts one half if its risks tie.
    """
    risk = np.asarray(risk, float)
    if np.isnan(risk).any():
        raise ValueError("risk has a missing value (NaN).")
    y, weights, kept = _counted(y, weights)
    weights = weights / weights.max()
    ranks = np.unique(risk[kept], return_inverse=True)[1]
    exits, entries = _ranked_times(y)
    events = np.flatnonzero(y[:, EVENT] == 1)
    events = events[np.argsort(-exits[events])]
    late = np.flatnonzero(y[:, ENTRY] > 0)
    # Backwards in time, a row joins those at risk at its exit, and leaves them at its entry.
    moments = np.concatenate([exits, entries[late]])
    order = np.argsort(-moments)
    rows = np.concatenate([np.arange(len(y)), late])[order]
    signs = np.where(order < len(y), 1, -1)
    n_changes = np.searchsorted(-moments[order], -exits[events])
    has_pairs = np.append(0, np.cumsum(signs))[n_changes] > 0
    if not has_pairs.any():
        raise NoComparablePairError(
            "Concordance needs a comparable pair: a row with an event, and another that was at "
            "risk then and outlasted it. These rows have none."
        )
    events, n_changes = events[has_pairs], n_changes[has_pairs]
    below, total = _weights_below(ranks[events], n_changes, ranks[rows], signs * weights[rows])
    return float(np.clip(weights[events] @ below / (weights[events] @ total), 0, 1))


def brier_scores(y: Floats, survival: Any, times: Any, weights: Any = None) -> Floats:
    """At each time t, the mean of (1{T > t} − S(t | x))², for `survival` of rows × times.

    Rows weigh the inverse of their chance of being watched. So the events at one time share the
    step of Kaplan-Meier's curve there, and the rows known to outlast t share its height at t.
    Without late entry, those are 1/G(T−) and 1/G(t−), where G is the chance of being uncensored
    (Graf and others, 1999). Entry and censoring must be independent of a row's columns and life.
    """
    times, survival = np.asarray(times, float), np.asarray(survival, float)
    y, weights, kept = _counted(y, weights)
    curve = kaplan_meier(y, weights)
    duration, entry, happened = y[:, DURATION], y[:, ENTRY], y[:, EVENT] == 1
    step_shares = np.append(1.0, curve.survival)[:-1] / curve.at_risk
    mass = np.zeros(len(y))
    mass[happened] = weights[happened] * step_shares[curve.times.searchsorted(duration[happened])]
    scores = np.empty(len(times))
    for k, (time, height) in enumerate(zip(times, curve.at(times), strict=True)):
        predicted, ended = survival[kept, k], happened & (duration <= time)
        scores[k] = mass[ended] @ predicted[ended] ** 2
        if height > 0:
            lasting = is_at_risk(y, time) & ~ended
            if not lasting.any():
                raise ValueError(
                    f"No row is at risk at the time {time:g}, so it has no Brier score. The rows "
                    f"were watched from {entry.min():g} to {duration.max():g}."
                )
            scores[k] += height * np.average(
                (1 - predicted[lasting]) ** 2, weights=weights[lasting]
            )
    return scores


def integrated_brier_score(y: Floats, survival: Any, times: Any, weights: Any = None) -> float:
    """The mean of the Brier score from the first time to the last."""
    times = np.asarray(times, float)
    if times.ndim != 1 or len(times) < 2 or not (np.diff(times) > 0).all():
        raise ValueError("An integrated Brier score needs at least two times, in rising order.")
    return mean_over_time(brier_scores(y, survival, times, weights), times)


def mean_over_time(scores: Floats, times: Floats) -> float:
    """(∫ score dt)/(the length of time), by the trapezoid rule."""
    return float(np.trapezoid(scores, times) / np.ptp(times))


def _counted(y: Floats, weights: Any) -> tuple[Floats, Floats, Any]:
    """The rows whose weight is not zero, their weights, and their mask."""
    weights = row_weights(weights, len(y))
    kept = weights > 0
    return y[kept], weights[kept], kept


def _ranked_times(y: Floats) -> tuple[Ints, Ints]:
    """Exits and entries as ranks, in which events come before all else at the same time."""
    ranks = np.unique(np.concatenate([y[:, DURATION], y[:, ENTRY]]), return_inverse=True)[1]
    return 2 * ranks[: len(y)] + (y[:, EVENT] == 0), 2 * ranks[len(y) :] + 1


@compiled
def _weights_below(
    asked: Ints, n_changes: Ints, ranks: Ints, changes: Floats
) -> tuple[Floats, Floats]:
    """For each rank asked, the weight below it and half that on it; and the weight of all ranks.

    Before the k-th is asked, the first `n_changes[k]` changes are added to a Fenwick tree.
    """
    size = ranks.max() + 1
    tree, on_rank = np.zeros(size + 1), np.zeros(size)
    below, totals = np.empty(len(asked)), np.empty(len(asked))
    done, total = 0, 0.0
    for k in range(len(asked)):
        while done < n_changes[k]:
            on_rank[ranks[done]] += changes[done]
            total += changes[done]
            node = ranks[done] + 1
            while node <= size:
                tree[node] += changes[done]
                node += node & -node
            done += 1
        below[k], totals[k] = on_rank[asked[k]] / 2, total
        node = asked[k]
        while node > 0:
            below[k] += tree[node]
            node -= node & -node
    return below, totals
