"""A score's confidence interval, from each row's influence on it.

To first order, a score's error is Σ w·φ/Σ w, for the rows' influence values φ (Hampel, 1974). The
clusters' parts u of that sum are independent, so its variance is Σ u²·G/(G − 1) for G clusters.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri, stdtrit

from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats, Ints

UNBOUNDED, POSITIVE, SHARE = (-np.inf, np.inf), (0.0, np.inf), (0.0, 1.0)


@dataclass(frozen=True)
class Estimate:
    """A row's influence is the derivative of the `value` in that row's weight, times all weight.

    For a weighted mean, that is the row's own value less the mean. If it `is_normal`, independent
    rows give it Wald's plain interval. A score that counts rows has a `step`: the influence of a
    kind of row that may be too rare to have been seen.
    """

    value: float
    influences: Floats
    bounds: tuple[float, float] = UNBOUNDED
    is_normal: bool = False
    step: float = 0.0

    @classmethod
    def of_mean(
        cls, values: Floats, weights: Floats, bounds: tuple[float, float] = UNBOUNDED
    ) -> "Estimate":
        mean = float(np.sum(weights * values) / weights.sum())  # Of ones, this is exactly 1.
        return cls(
            mean,
            values - (mean if np.isfinite(mean) else np.nan),
            bounds,
            step=float(bounds == SHARE),
        )

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Of two scores of the same rows, whose shared errors cancel."""
        influences, is_normal = self.influences - other.influences, self.is_normal & other.is_normal
        step = max(self.step, other.step)
        return Estimate(self.value - other.value, influences, is_normal=is_normal, step=step)


@dataclass(frozen=True)
class Clusters:
    """Each row's weight, and the label of its cluster. Without `labels`, each row is one.

    Under frequency weights, a row's cluster stands for `counts` independent ones that are alike.
    """

    weights: Floats
    labels: Ints | None = None
    counts: Floats | None = None

    @classmethod
    def of(cls, batch: Batch, labels: Ints | None = None) -> "Clusters":
        """Rows that share a cluster are not independent, however many each stands for."""
        is_counted = labels is None and batch.copies is not None
        return cls(batch.weights, labels, batch.counts if is_counted else None)

    def repeated(self, places: Ints) -> "Clusters":
        """Of the rows at these places. A row that comes twice is still one observation."""
        is_repeated = self.labels is None and len(places) > len(self.weights)
        return replace(self.rows(places), labels=places) if is_repeated else self.rows(places)

    def rows(self, chosen: Ints) -> "Clusters":
        labels = None if self.labels is None else self.labels[chosen]
        counts = None if self.counts is None else self.counts[chosen]
        return Clusters(self.weights[chosen], labels, counts)

    def interval(self, estimate: Estimate, level: float) -> tuple[float, float]:
        """NaN where the rows can't tell, as for one cluster.

        Student's t has Satterthwaite's degrees of freedom, 2·(Σ u²)²/Σ (u² − mean u²)², which are
        few if a few clusters make up the variance. A share gets that interval on the logit scale.
        Any other score gets Hall's (1992) cubic transformation, which removes the skewness of t.
        """
        value, (low, high), count = estimate.value, estimate.bounds, self._n_clusters
        parts = self._parts(estimate.influences)
        unit = max(parts.max(), -parts.min())  # Powers of extreme amounts must stay in range.
        if count <= 1 or not np.isfinite(value + unit):
            return np.nan, np.nan
        # Clopper and Pearson's bound on the share of a kind of row that was not seen.
        unseen = estimate.step * (1 - ((1 - level) / 2) ** (1 / self._n_effective_rows))
        if not unit or (estimate.bounds == SHARE and not 0 < value < 1):
            return max(value - unseen, low), min(value + unseen, high)
        parts /= unit
        squares = parts * parts
        weighted = squares if self.counts is None else squares * self._repeats
        second, third, fourth = weighted.sum(), weighted @ parts, weighted @ squares
        error = unit * np.sqrt(second * count / (count - 1))
        freedom = 2 / max(fourth / second**2 - 1 / count, 2 / (count - 1))
        t = stdtrit(freedom, (1 + level) / 2) * np.array([-1, 1])
        if estimate.is_normal and self.labels is None:
            ends = value + error * ndtri((1 + level) / 2) * np.array([-1, 1])
        elif estimate.bounds == SHARE:
            ends = expit(logit(value) + t * error / (value * (1 - value)))
        else:
            ends = value - error * _skewed(-t, third / second**1.5)
            ends = np.array([min(ends[0], value - unseen), max(ends[1], value + unseen)])
        lower, upper = np.clip(ends, low, high).tolist()
        return lower, upper

    def margins(self, influences: Floats, directions: Floats, level: float) -> Floats:
        """Half the intervals of these combinations of several estimates, from rows × estimates."""
        if (count := self._n_clusters) <= 1:
            return np.full(len(directions), np.nan)
        parts = np.array([self._parts(each) * np.sqrt(self._repeats) for each in influences.T])
        variances = np.sum(directions @ (parts @ parts.T) * directions, axis=1).clip(0)
        t = stdtrit(max(self._n_effective - 1, 1), (1 + level) / 2)
        return np.asarray(t * np.sqrt(variances * count / (count - 1)))

    def _parts(self, influences: Floats | float) -> Floats:
        parts = self._shares * influences
        return parts if self.labels is None else np.bincount(self._places, parts).astype(float)

    @cached_property
    def _shares(self) -> Floats:
        return self.weights / self.weights.sum() / (1 if self.counts is None else self.counts)

    @cached_property
    def _places(self) -> Ints:
        return np.asarray(pd.factorize(self.labels)[0])

    @cached_property
    def _repeats(self) -> Floats:
        counts = np.ones(len(self.weights)) if self.counts is None else self.counts
        if self.labels is None:
            return counts
        return np.bincount(self._places, counts) / np.bincount(self._places)

    @cached_property
    def _n_clusters(self) -> float:
        return float(self._repeats.sum())

    @cached_property
    def _n_effective_rows(self) -> float:
        return float(self.weights.sum() / (self.weights @ self._shares))

    @cached_property
    def _n_effective(self) -> float:
        return float(1 / (self._repeats @ self._parts(1.0) ** 2))


def _skewed(t: Floats, skewness: float) -> Floats:
    """The x at which x + γ·x²/3 + γ²·x³/27 + γ/6 is t, for the skewness γ of the estimate."""
    shifted = t - skewness / 6
    root = np.cbrt(1 + skewness * shifted)
    return np.asarray(3 * shifted / (root**2 + root + 1))
