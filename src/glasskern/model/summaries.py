"""What a record keeps of each training column, for plots, warnings about new rows and drift."""

import numpy as np

from glasskern.model.bins import Bins
from glasskern.runtime.values import Floats, Value
from glasskern.tables.schema import Column
from glasskern.tables.surprises import UsualShares


class Histogram(Value, frozen=True):
    """The share of a column's ordinary values that lies in each bin, by weight."""

    edges: Floats
    shares: Floats

    def _check(self) -> None:
        self._require(self.edges.ndim == 1 and len(self.edges) > 1, "a bin needs two edges")
        self._require(self.shares.shape == (len(self.edges) - 1,), "each bin needs a share")

    def rebinned(self, edges: Floats) -> Floats:
        """The shares of other bins, with the values taken as even within each of these."""
        return np.diff(np.interp(edges, self.edges, np.cumsum(np.r_[0, self.shares])))


class LevelWeights(Value, frozen=True):
    """Σ w and Σ w² over the rows of each level, in any unit. The second says how noisy a sum is."""

    sums: Floats
    squares: Floats

    def _check(self) -> None:
        self._require(self.sums.shape == self.squares.shape == (self.sums.size,), "bad sizes")


class ColumnSummary(Value, frozen=True):
    """`typical` is the median or the commonest level, encoded.

    `gaps` and `shares` are shares of the training rows. The latter are those of a category's
    levels and then its pooled ones, or of a number's special codes. Only numbers have a histogram.
    `bins` count the rows by their weights, for drift. A version 1 file has none. A category with
    too many levels for a bin each also has `level_weights`, from version 3 on.
    """

    typical: float
    gaps: float
    shares: Floats
    histogram: Histogram | None = None
    bins: Bins | None = None
    level_weights: LevelWeights | None = None

    @classmethod
    def of_levels(cls, weights: Floats) -> "ColumnSummary":
        """From the weights of the levels, the pooled levels and the gaps."""
        shares = weights / weights.sum()
        return cls(float(shares[:-1].argmax()), float(shares[-1]), shares[:-1])

    @classmethod
    def of_numbers(
        cls, values: Floats, weights: Floats, apart: Floats, n_rows: float
    ) -> "ColumnSummary":
        """From increasing values with their rows, and those of the special codes and the gaps."""
        shares = apart / (weights.sum() + apart.sum())
        if not weights.any():
            return cls(0.0, float(shares[-1]), shares[:-1])
        low, median, high = np.quantile(
            values, (0.001, 0.5, 0.999), weights=weights, method="inverted_cdf"
        )
        histogram = _histogram(values, weights, low, high, n_rows)
        return cls(float(median), float(shares[-1]), shares[:-1], histogram)

    def suits(self, column: Column) -> bool:
        if column.has_levels:
            count = len(column.levels) + 1
            if self.level_weights and len(self.level_weights.sums) != len(column.levels):
                return False
            return self.shares.shape == (count,) and self.typical in range(count)
        return self.shares.shape == (len(column.special),)

    def level_bins(self, column: Column, n_rows: int) -> Bins:
        """A category's bins, still empty."""
        return Bins.for_levels(self.shares[:-1], n_rows, self.usual_shares(column, n_rows).unseen)

    def usual_shares(self, column: Column, n_rows: int) -> UsualShares:
        """Good and Turing's estimate: new labels are as common as those seen once.

        Where such labels are pooled, they in turn are as common as those seen twice.
        """
        if not column.has_levels:
            return UsualShares(self.gaps, 0.0)
        levels, most_rows = self.shares[:-1], 2 if column.pooled else 1
        rare = levels[levels * n_rows < most_rows + 0.5].sum()
        return UsualShares(self.gaps, float(self.shares[-1] + rare))


def _histogram(
    values: Floats, weights: Floats, low: float, high: float, n_rows: float
) -> Histogram | None:
    """Even bins from low to high, by Rice's rule. Each holds as many of any rounded values."""
    count = np.clip(2 * n_rows ** (1 / 3), 8, 60)
    with np.errstate(over="ignore", invalid="ignore"):
        step = np.median(np.diff(values)) if len(values) > 1 else abs(low) * 1e-6 or 1.0
        step = max(step, 1e-9 * (high - low))
        width = step * max(1, np.round((high - low) / count / step))
        if not np.isfinite([low - width, high + 2 * width]).all():
            return None
    edges = low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)
    return Histogram(edges, np.histogram(values, edges, weights=weights)[0] / weights.sum())
