"""Rows gathered into cells, each of one series at one date, and their Gaussian working model.

The states see only the cells' weighted means of the working response of Fisher scoring.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from glasskern.families.base import Family
from glasskern.families.negative_binomial import NegativeBinomial
from glasskern.families.poisson import Poisson
from glasskern.gam.series.states import Working
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats, Ints

# Where a total is 0, it starts from this share of the least that any row has.
_FOR_ZERO = 0.3
# A row whose mean has all but vanished must keep a working response.
_LEAST_INFORMATION = 1e-30
# A series with fewer rows takes a part of its dispersion from the others.
_FEW_ROWS = 6
# Amounts have at least this dispersion, in units of the least of them. With less, rounding would
# pass for a misfit, and a series of zeros would seem ever more exact as its mean sank.
_LEAST_VARIATION, _LEAST_WITH_ZEROS = 1e-9, 1e-3
# Below this, a negative binomial count is Poisson's.
_LEAST_OVERDISPERSION = 1e-8


@dataclass(frozen=True)
class Cells:
    """By series and then by date. Each row has its cell, and each cell its series and its date.

    `dates` are places among the table's distinct ones. The series count from 0, and have `codes`.
    """

    of_rows: Ints
    series: Ints
    dates: Ints
    codes: Ints

    @classmethod
    def of(cls, codes: Ints, dates: Ints) -> "Cells":
        count = dates.max() + 1
        keys, of_rows = np.unique(codes * count + dates, return_inverse=True)
        seen, series = np.unique(keys // count, return_inverse=True)
        return cls(of_rows, series, keys % count, seen)

    @cached_property
    def spans(self) -> list[slice]:
        """The cells of each series."""
        ends = np.searchsorted(self.series, np.arange(len(self.codes) + 1)).tolist()
        return list(map(slice, ends, ends[1:]))

    @cached_property
    def series_of_rows(self) -> Ints:
        return self.series[self.of_rows]

    @property
    def are_repeated(self) -> bool:
        """Whether the scatter within cells says about as much of the noise as the cells do."""
        return len(self.of_rows) >= 1.5 * len(self.series)

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.of_rows, values).astype(float)

    def means(self, weights: Floats) -> Any:
        """The sparse matrix that takes weighted means, as cells × rows."""
        shares, n_rows = weights / self.sums(weights)[self.of_rows], len(weights)
        return sparse.csc_array((shares, self.of_rows, np.arange(n_rows + 1)))


@dataclass(frozen=True)
class Observations:
    """Each row's rate `y`, the weight of its loss, and the `offset` that other terms give its η.

    The family's dispersion is at `least` so much. If it is known, `dispersions` has each row's.
    """

    family: Family
    y: Floats
    weights: Floats
    offset: Floats
    least: float
    dispersions: Floats | None = None

    @classmethod
    def of(
        cls, rows: Batch, family: Family, least: float = 0.0, dispersion: float | None = None
    ) -> "Observations":
        """An observation has the mean weight 1. A single trial's dispersion is known to be 1."""
        rates = family.as_rates(rows)
        weights = rates.loss_weights * (rows.counts.sum() / rows.weights.sum())
        offset = np.zeros(len(rows)) if rates.offset is None else rates.offset
        if family.is_share and least and rows.exposures.max() <= 1:
            dispersion = 1.0
        known = np.full(len(rows), dispersion) if dispersion else None
        y = np.asarray(rates.y, float)
        if family.link != "identity" and not least:
            power = 2 if family.is_share else family.variance_power
            unit = np.min(y, where=y > 0, initial=y.max()) ** (2 - power)
            least = float(unit * (_LEAST_VARIATION if y.all() else _LEAST_WITH_ZEROS))
        return cls(family, y, weights, offset, least, known)

    def shifted(self, by: Floats | float) -> "Observations":
        return replace(self, offset=self.offset + by)

    def rows(self, chosen: Any) -> "Observations":
        known = None if self.dispersions is None else self.dispersions[chosen]
        own = self.y[chosen], self.weights[chosen], self.offset[chosen]
        return Observations(self.family, *own, self.least, known)

    @property
    def is_linear(self) -> bool:
        """Whether the link of y has a constant variance, so that it is a working response."""
        return self.family.link == "identity" or self.family.variance_function == ("power", 2)

    def sizes(self, cells: Cells) -> Floats:
        """For each series, about the variance of y on the link's scale. No outlier moves it far."""
        series = cells.series_of_rows
        order, counts = np.lexsort((self.y, series)), np.bincount(series)
        distances = np.abs(self.y - self.y[order[np.cumsum(counts) - 1 - counts // 2]][series])
        is_apart = distances > 0
        logs, counts = (np.bincount(series, v) for v in (np.log(distances + ~is_apart), is_apart))
        if self.family.link != "identity":
            return (counts > 0).astype(float)
        return np.asarray(np.exp(2 * logs / np.maximum(counts, 1)) * (counts > 0))

    def effects_of(self, groups: Ints) -> Floats:
        """For each group of rows, about the constant that fits them best beside their offsets."""
        link, weights, y = self.family.link, self.weights, self.y

        def sums(values: Floats | float) -> Floats:
            return np.asarray(np.bincount(groups, weights * values) + 1e-300)

        if link == "identity":
            return sums(y - self.offset) / sums(1.0)
        centres = sums(self.offset) / sums(1.0)
        least = _FOR_ZERO * np.min(weights * y, where=y > 0, initial=weights.sum())
        if link == "logit":
            return np.asarray(logit((sums(y) + least) / (sums(1.0) + 2 * least)) - centres)
        sizes = np.exp(self.offset - centres[groups])
        if self.is_linear:
            return np.log(sums(y / sizes) / sums(1.0)) - centres
        return np.log(np.maximum(sums(y), least) / sums(sizes)) - centres

    def responses(self, linear: Floats) -> tuple[Floats, Floats]:
        """At η, with the offset: each row's working residual, and its information at φ = 1."""
        family = Poisson() if self.family.has_overdispersion else self.family
        _, residual, curvature = family(self.y, linear)
        information = family.information(residual, curvature, np.ones(1))
        information = np.maximum(information, _LEAST_INFORMATION)
        return residual / information, information

    def precisions(self, information: Floats) -> Floats:
        """Of the working responses: at the dispersions that are known, or else at φ = 1."""
        if self.dispersions is None:
            return self.weights * information
        if self.family.has_overdispersion:
            return self.weights * information / (1 + self.dispersions * information)
        return self.weights * information / self.dispersions

    def working(self, cells: Cells, linear: Floats) -> tuple[Working, Floats, Floats]:
        """The cells', less the offset; and the rows' own responses and precisions.

        Where the dispersion is known, the noise that is estimated is the date's own.
        """
        residuals, information = self.responses(linear)
        responses, precisions = linear - self.offset + residuals, self.precisions(information)
        variances = 1 / cells.sums(precisions)
        y = cells.sums(precisions * responses) * variances
        if self.dispersions is not None:
            return Working(y, variances, np.ones(len(y))), responses, precisions
        unit = 1 / cells.sums(self.weights) if self.family.has_overdispersion else variances
        return Working(y, self.least * variances, unit), responses, precisions

    def losses(self, linear: Floats, dispersions: Floats) -> tuple[float, Floats, Floats]:
        """Σ w·loss/φ, and each row's score and curvature in it."""
        family, weights = self.family, self.weights / dispersions
        if family.has_overdispersion:
            family, weights = NegativeBinomial(dispersions), self.weights  # type: ignore[arg-type]
        value, residual, curvature = family(self.y, linear)
        curvature = np.maximum(curvature, _LEAST_INFORMATION)
        return float(weights @ value), weights * residual, weights * curvature

    def pearson(self, linear: Floats) -> tuple[Floats, Floats]:
        """At η, with the offset: each row's Pearson residual, and its information."""
        residuals, information = self.responses(linear)
        return residuals * np.sqrt(self.weights * information), information

    def within(self, cells: Cells) -> Floats:
        """Each row's dispersion, from the scatter within its series' cells."""
        of_cells = self.effects_of(cells.of_rows)[cells.of_rows]
        residuals, information = self.pearson(self.offset + of_cells)
        counts = np.bincount(cells.of_rows)[cells.of_rows]
        may_scatter = (cells.sums(self.y) > 0)[cells.of_rows] | (self.family.link == "identity")
        is_told = (counts > 1) & may_scatter
        squares = residuals**2 * counts / np.maximum(counts - 1, 1)
        return self.dispersions_from(np.where(is_told, squares, np.nan), information, cells)

    def dispersions_from(self, squares: Floats, information: Floats, cells: Cells) -> Floats:
        """Each row's, which is that of its series, from squared Pearson residuals or NaN.

        A count at a tiny mean says little. The typical series makes up for a lack of rows.
        """
        says = ~np.isnan(squares) * (information / (information + self.least / 2))
        series, sizes = cells.series_of_rows, np.ones(len(squares))
        least: Floats | float = self.least
        if self.family.link == "identity":
            least = np.maximum(_LEAST_VARIATION * self.sizes(cells), 1e-200)
        if self.family.has_overdispersion:
            squares, sizes, least = squares - 1, information, _LEAST_OVERDISPERSION
        rows, found, counts = (
            np.bincount(series, says * np.nan_to_num(v)) for v in (1, squares, sizes)
        )
        own = found / np.maximum(counts, 1e-300)
        typical = np.median(own[own > 0]) if (own > 0).any() else 0.0
        shares = np.minimum(rows / _FEW_ROWS, 1) * (own > 0)
        return np.maximum(shares * own + (1 - shares) * typical, least)[series]
