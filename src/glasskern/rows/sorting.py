"""The thinned summary of each column of a table in memory, by sorting as little as will do.

`refinement` finds the same summary in passes, for rows that lie anywhere.
"""

from collections.abc import Sequence

import numpy as np

from glasskern.rows.batches import Batch
from glasskern.rows.value_weights import MAX_VALUES, PROBABILITIES, ValueWeights
from glasskern.runtime.jit import compiled
from glasskern.runtime.threads import map_in_order, row_blocks
from glasskern.runtime.values import Floats, Ints

# A bucket's number fits in 16 bits, and few of so many buckets hold a quantile.
_BUCKETS = 65_536


def sorted_value_weights(
    whole: Batch, columns: Sequence[int], skipped: Sequence[Floats], n_jobs: int | None
) -> list[ValueWeights]:
    def of_group(group: slice) -> list[ValueWeights]:
        return summarise(whole.X, whole.weights, columns[group], skipped[group])

    groups = row_blocks(len(columns), 2 if _is_row_major(whole.X) else 1)
    return [summary for group in map_in_order(of_group, groups, n_jobs) for summary in group]


def summarise(
    X: Floats, weights: Floats, columns: Sequence[int], skipped: Sequence[Floats]
) -> list[ValueWeights]:
    """`ValueWeights.of(x, weights).without(codes).thinned()` for a few neighbouring columns."""
    copies = np.empty((len(columns), len(X)))
    if _is_row_major(X):
        _copy_columns(X, np.array(columns), copies)
    else:
        for j, copy in zip(columns, copies, strict=True):
            copy[:] = X[:, j]
    if weights.min() < weights.max():
        return [
            ValueWeights.of(x, weights).without(c).thinned()
            for x, c in zip(copies, skipped, strict=True)
        ]
    return [_of_equal_rows(x, float(weights[0]), c) for x, c in zip(copies, skipped, strict=True)]


def _is_row_major(X: object) -> bool:
    return isinstance(X, np.ndarray) and not X.flags.f_contiguous


def _of_equal_rows(x: Floats, weight: float, codes: Floats) -> ValueWeights:
    """With equal weights, a quantile is a place in the sorted column."""
    for code in codes:
        x[x == code] = np.nan
    if len(x) > _BUCKETS and (found := _by_buckets(x, weight)):
        return found
    x.sort()
    x = x[: np.searchsorted(x, np.nan)]
    is_last = np.append(x[1:] != x[:-1], True)[: len(x)]
    are_few = np.count_nonzero(is_last) <= MAX_VALUES
    values = x[is_last] if are_few else np.unique(x[_kept_ranks(len(x))])
    return ValueWeights(values, weight * np.diff(np.searchsorted(x, values, "right"), prepend=0))


def _by_buckets(x: Floats, weight: float) -> ValueWeights | None:
    """Count the values in even buckets, and sort only those of the buckets that hold a quantile.

    Return None if the values fill too few buckets for that.
    """
    sample = np.sort(x[:: len(x) // 1000])
    sample = sample[~np.isnan(sample)]
    if len(sample) < 100 or not sample[-3] > sample[2]:
        return None
    buckets, counts = _bucketed(x, sample[2], (_BUCKETS - 3) / (sample[-3] - sample[2]))
    if np.count_nonzero(counts[:-1]) <= MAX_VALUES:
        return None
    ends = np.cumsum(counts[:-1])
    ranks = _kept_ranks(int(ends[-1]))
    holders = np.searchsorted(ends, ranks, "right")
    is_wanted = np.zeros(_BUCKETS, bool)
    is_wanted[holders] = True
    skipped = np.cumsum(counts * ~is_wanted)[holders]
    some = np.sort(x[is_wanted.take(buckets)])
    values, first = np.unique(some[ranks - skipped], return_index=True)
    at_most = np.searchsorted(some, values, "right") + skipped[first]
    return ValueWeights(values, weight * np.diff(at_most, prepend=0))


def _kept_ranks(count: int) -> Ints:
    """The places, among so many sorted values, of both ends and the quantiles between them."""
    return np.r_[0, (PROBABILITIES * count).astype(int), count - 1]


@compiled
def _bucketed(x: Floats, low: float, rate: float) -> tuple[Ints, Ints]:
    """Each value's bucket, and each bucket's count. The last is that of the gaps."""
    buckets, counts = np.empty(len(x), np.uint16), np.zeros(_BUCKETS, np.int64)
    for i in range(len(x)):
        place = min(max((x[i] - low) * rate + 1, 0.0), _BUCKETS - 2.0)
        buckets[i] = np.int32(place if x[i] == x[i] else _BUCKETS - 1.0)
    for bucket in buckets:
        counts[bucket] += 1
    return buckets, counts


@compiled
def _copy_columns(X: Floats, columns: Ints, out: Floats) -> None:
    """Row by row, as columns of a C-ordered table share their cache lines."""
    for i in range(len(X)):
        for k in range(len(columns)):
            out[k, i] = X[i, columns[k]]
