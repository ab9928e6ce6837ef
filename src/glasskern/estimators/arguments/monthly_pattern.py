"""Whether a target clearly depends on the day of the month, which that of most series does not."""

from functools import partial

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import fdtrc

from glasskern.model.features import PERIODS, CalendarFeature, local_days, values_at
from glasskern.rows.batches import Batch, Batches
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.dates import DAY, MINUTE

_P_VALUE = 1e-3
# In standard deviations. One wild day cannot then pass for a pattern.
_CLIP = 3
# Of the target's size. Smaller residuals are rounding.
_ROUNDING = 1e-9


def shows_monthly_pattern(batches: Batches[Batch], month: CalendarFeature, days: Ints) -> bool:
    """An analysis of variance of the daily means, over these local `days`, which hold every row.

    Each day of the year is one observation, so that no yearly holiday counts more than once.
    """
    weights, sums = batches.total(partial(_daily_sums, month, days))
    residuals = _innovations(sums / weights, days)
    places = values_at(CalendarFeature("", 0, "month"), DAY * days.astype(float)).astype(int)
    months = days.astype("M8[D]").astype("M8[M]").astype(int) % 12
    cells, owners, sizes = np.unique(12 * places + months, return_inverse=True, return_counts=True)
    values = np.bincount(owners, residuals) / np.sqrt(sizes)
    values -= np.median(values)
    # The median absolute deviation is 0 where most days are alike.
    spread = 1.4826 * np.median(np.abs(values)) or np.abs(values).mean()
    if spread <= _ROUNDING * np.abs(sums / weights).max():
        return False
    values = np.clip(values / spread, -_CLIP, _CLIP)
    groups, members, counts = np.unique(cells // 12, return_inverse=True, return_counts=True)
    fitted = (np.bincount(members, values) / counts)[members]
    between, within = len(groups) - 1, len(values) - len(groups)
    if min(between, within) < 1:
        return False
    ratio = np.var(fitted) / between / (np.var(values - fitted) / within + _ROUNDING)
    return bool(fdtrc(between, within, ratio) < _P_VALUE)


def _innovations(means: Floats, days: Ints) -> Floats:
    """Less the level, the weekday, and what the day before foretells, so about independent."""
    left = means - median_filter(means, PERIODS["month"], mode="nearest")
    for weekday in np.unique(days % 7):
        left[days % 7 == weekday] -= np.median(left[days % 7 == weekday])
    tame = np.clip(left, *np.quantile(left, [0.05, 0.95]))
    tame /= np.abs(tame).max() or 1.0
    carried = tame[1:] @ tame[:-1] / (tame @ tame or 1.0)
    return left - carried * np.r_[0, left[:-1]]


def _daily_sums(month: CalendarFeature, days: Ints, batch: Batch) -> Floats:
    # By the minute, as `days` were found. An old zone's offset may have odd seconds.
    own = local_days(batch.X[:, month.source] // MINUTE * MINUTE, month.offsets)
    is_dated = ~np.isnan(own)
    places, weights = np.searchsorted(days, own[is_dated]), batch.weights[is_dated]
    each = weights, weights * batch.y[is_dated]
    return np.array([np.bincount(places, values, len(days)) for values in each], float)
