"""The fitted records of the models of a whole conditional distribution.

Both standardise y by a *frame*, which gives each row a centre, a spread and features φ, and model
(y − centre)/spread by PSD forms and one linear form in φ.
"""

from collections.abc import Callable

import numpy as np

from glasskern.functions.kernel_form import HARMONICS, KernelFeatures, Ranks
from glasskern.functions.sums import TermSum
from glasskern.model.record import AdditiveRecord, Histogram, Record, Score, suits_schema
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Value
from glasskern.tables.schema import Column, Schema

CENTRE = "(centre)"
# Of the standardised target. It keeps the variance finite where the PSD form is 0.
LEAST_PRECISION = 0.01


class LearnedFrame(Value, frozen=True, tag="learned"):
    """Additive models of the centre and of the log spread, which reads the centre as a last column.

    The features are 1, and waves in the ranks of both.
    """

    centre: Score
    log_spread: Score
    centre_ranks: Ranks
    spread_ranks: Ranks

    @property
    def size(self) -> int:
        return 1 + 2 * HARMONICS

    def features(self, centre: Floats, log_spread: Floats) -> Floats:
        waves = self.centre_ranks.waves(centre), self.spread_ranks.waves(log_spread)
        return np.column_stack([np.ones(len(centre)), *waves])

    def __call__(self, X: Floats) -> tuple[Floats, Floats, Floats]:
        centre = self.centre.function(X)
        log_spread = self.log_spread.function(np.column_stack([X, centre]))
        return centre, np.exp(log_spread), self.features(centre, log_spread)


class KernelFrame(Value, frozen=True, tag="gaussian"):
    """One centre and spread for all rows. The features are 1, and the Gaussian kernel."""

    centre: float
    spread: float
    kernel: KernelFeatures

    @property
    def size(self) -> int:
        return 1 + self.kernel.size

    def __call__(self, X: Floats) -> tuple[Floats, Floats, Floats]:
        ones = np.ones(len(X))
        return self.centre * ones, self.spread * ones, np.column_stack([ones, self.kernel(X)])


class SpreadRecord(Record, frozen=True, kw_only=True):
    """The PSD forms are ‖factorᵀφ‖², and the linear one φᵀ·linear.

    `typical` is an encoded row of medians and commonest levels. A category has no histogram.
    """

    frame: LearnedFrame | KernelFrame
    factors: tuple[Floats, ...]
    linear: Floats
    typical: Floats
    histograms: tuple[Histogram | None, ...]

    def _check(self) -> None:
        size, n_columns = self.frame.size, len(self.schema.columns)
        fits = all(factor.ndim == 2 and len(factor) == size for factor in self.factors)
        self._require(fits and self.linear.shape == (size,), "the forms must suit the features")
        self._require(len(self.histograms) == len(self.typical) == n_columns, "sizes must agree")
        if isinstance(self.frame, KernelFrame):
            self._require(len(self.frame.kernel.widths) == n_columns, "sizes must agree")
        self.drivers()

    def drivers(self) -> tuple[AdditiveRecord, AdditiveRecord] | None:
        """The models of the centre and of the log spread, as records that can be read."""
        if not isinstance(self.frame, LearnedFrame):
            return None
        name = CENTRE
        while name in self.schema.names:
            name = f"({name})"
        wider = Schema((*self.schema.columns, Column(name, "number")))
        certificate, n_rows, frame = self.certificate, self.n_rows, self.frame
        return (
            AdditiveRecord(
                schema=self.schema,
                certificate=certificate,
                n_rows=n_rows,
                target=self.target,
                link="identity",
                scores=(frame.centre,),
            ),
            AdditiveRecord(
                schema=wider,
                certificate=certificate,
                n_rows=n_rows,
                target=f"the spread of {self.target}",
                link="log",
                scores=(frame.log_spread,),
            ),
        )

    def _by_blocks(
        self, X: Floats, width: int, combine: Callable[[Floats, Floats, Floats], Floats]
    ) -> Floats:
        """Apply combine(centre, spread, forms). The forms are columns, the linear one last."""
        results = np.empty((len(X), width))
        for rows in row_blocks(len(X), 16_384):
            centre, spread, phi = self.frame(X[rows])
            squares = [np.sum((phi @ factor) ** 2, axis=1) for factor in self.factors]
            results[rows] = combine(centre, spread, np.column_stack([*squares, phi @ self.linear]))
        return results


class VarianceRecord(SpreadRecord, frozen=True, kw_only=True, tag="variance"):
    """The standardised target has the precision q = 0.01 + the PSD form, and the mean linear/q."""

    def _check(self) -> None:
        super()._check()
        self._require(len(self.factors) == 1, "there must be one PSD form")

    def mean_and_deviation(self, X: Floats) -> Floats:
        def combine(centre: Floats, spread: Floats, forms: Floats) -> Floats:
            precision = LEAST_PRECISION + forms[:, 0]
            return np.column_stack(
                [centre + spread * forms[:, 1] / precision, spread / np.sqrt(precision)]
            )

        return self._by_blocks(X, 2, combine)


class QuantileRecord(SpreadRecord, frozen=True, kw_only=True, tag="quantiles"):
    """The linear form is the median, and each PSD form the gap between two neighbouring levels.

    `levels` are those asked for, in the user's order. With shapes, `monotone` has one model per
    fitted level, and their sorted values are the quantiles. `coverage` is the share of the
    training rows below each fitted level, each row as if left out of the centre and the spread.
    """

    levels: tuple[float, ...]
    coverage: Floats
    monotone: tuple[TermSum, ...] = ()

    def _check(self) -> None:
        super()._check()
        count = len(self.fitted_levels)
        self._require(
            len(self.factors) + 1 == len(self.coverage) == count, "each level needs a form"
        )
        self._require(len(self.monotone) in (0, count), "each level needs a model")
        fits = all(suits_schema(model, self.schema) for model in self.monotone)
        self._require(fits, "a term must suit its columns")

    @property
    def fitted_levels(self) -> list[float]:
        return with_median(self.levels)

    def fitted_quantiles(self, X: Floats) -> Floats:
        """Rows × fitted levels."""
        levels = self.fitted_levels
        if self.monotone:
            return np.sort(np.column_stack([model(X) for model in self.monotone]), axis=1)

        def combine(centre: Floats, spread: Floats, forms: Floats) -> Floats:
            return centre[:, None] + spread[:, None] * stacked(forms, levels.index(0.5))

        return self._by_blocks(X, len(levels), combine)

    def quantiles(self, X: Floats) -> Floats:
        """Rows × the levels asked for."""
        return self.fitted_quantiles(X)[:, np.searchsorted(self.fitted_levels, self.levels)]


def with_median(levels: tuple[float, ...]) -> list[float]:
    return sorted({0.5, *levels})


def stacked(forms: Floats, middle: int) -> Floats:
    """Levels from gaps and a last column of medians. Rounding is monotone, so none can cross."""
    gaps, median = forms[:, :-1], forms[:, -1:]
    below = np.cumsum(gaps[:, :middle][:, ::-1], axis=1)[:, ::-1]
    return np.hstack([median - below, median, median + np.cumsum(gaps[:, middle:], axis=1)])
