"""Whether some lifetimes were watched in a way that can check a risk by a fixed time."""

import numpy as np
from scipy.special import ndtri

from glasskern.metrics.concordance import NoComparablePairError, concordance
from glasskern.metrics.follow_up import FollowUp
from glasskern.runtime.values import Floats
from glasskern.tables.lifetimes import DURATION, ENTRY, EVENT

# Of the time, or of the rows: a share that is too large to pass over.
_NOTABLE = 0.1
# The concordance of risks with censoring: how far from ½ it may lie, and the level of its test.
_HARMLESS, _FALSE_ALARMS = 0.1, 1e-4
# So many rows show any such concordance.
_MOST_ROWS = 50_000


def first_watched(entries: Floats, weights: Floats, time: float) -> float:
    """The first entry; or if few are at risk for long, that by which ∛n of the n rows are."""
    share, first = len(entries) ** (-2 / 3), entries.min()
    watched = np.quantile(entries, share, weights=weights, method="inverted_cdf")
    return float(watched if first + _NOTABLE * (time - first) < watched < time else first)


def watched_from(y: Floats, start: float) -> Floats:
    """No row enters before then, and one that had ended is never at risk."""
    if not start > y[:, ENTRY].min():
        return y
    found = y.copy()
    found[y[:, DURATION] <= start] = 0
    found[:, [DURATION, ENTRY]] = np.maximum(found[:, [DURATION, ENTRY]], start)
    return found


def are_periods(y: Floats) -> bool:
    """Whether many rows enter late, and each just as another ends."""
    entries, counts = np.unique(y[y[:, ENTRY] > 0, ENTRY], return_counts=True)
    if counts.sum() < _NOTABLE * len(y):
        return False
    exits = np.sort(y[:, DURATION])
    ending = np.searchsorted(exits, entries, "right") - np.searchsorted(exits, entries)
    return bool((counts <= ending).all())


def censoring_follows(y: Floats, weights: Floats, risks: Floats, time: float) -> bool:
    """Whether the risks clearly tell which rows are censored before then."""
    every = slice(None, None, -(-len(y) // _MOST_ROWS))
    censoring = y[every, : ENTRY + 1].copy()
    censoring[:, EVENT] = (censoring[:, EVENT] == 0) & (censoring[:, DURATION] < time)
    if censoring[:, EVENT].mean() < _NOTABLE:
        return False
    try:
        found, influences = concordance(FollowUp(censoring, weights[every]), risks[every])
    except NoComparablePairError:
        return False
    return bool(
        abs(found - 0.5) > max(_HARMLESS, -ndtri(_FALSE_ALARMS) * np.linalg.norm(influences))
    )
