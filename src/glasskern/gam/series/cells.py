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
from glasskern.runtime.values import Floats, Ints

# Where a total is 0, it starts from this share of the least that any row has.
_FOR_ZERO = 0.3
# A row whose mean has all but vanished must keep a working response.
_LEAST_INFORMATION = 1e-30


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

    def shifted(self, by: Floats) -> "Observations":
        return replace(self, offset=self.offset + by)

    def rows(self, chosen: Any) -> "Observations":
        known = None if self.dispersions is None else self.dispersions[chosen]
        own = self.y[chosen], self.weights[chosen], self.offset[chosen]
        return Observations(self.family, *own, self.least, known)

    @property
    def is_linear(self) -> bool:
        """Whether the link of y has a constant variance, so that it serves as a working response."""
        return self.family.link == "identity" or self.family.variance_function == ("power", 2)

    def effects_of(self, groups: Ints) -> Floats:
        """For each group of rows, about the constant that fits them best beside their offsets."""
        link, weights, y = self.family.link, self.weights, self.y

        def sums(values: Floats | float) -> Floats:
            return np.bincount(groups, weights * values) + 1e-300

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

    def with_dispersions(self, squares: Floats, information: Floats, series: Ints) -> "Observations":
        """Each series' own, from its rows' squared Pearson residuals. NaN stands for none.

        A row at a tiny mean says little. The typical series counts for a few rows of each.
        """
        is_known, sizes = ~np.isnan(squares), np.ones(len(squares))
        says = is_known * (information / (information + 0.5) if self.least else 1.0)
        if self.family.has_overdispersion:
            squares, sizes = squares - 1, information
        found, counts = (np.bincount(series, says * np.nan_to_num(v)) for v in (squares, sizes))
        rows = np.bincount(series, says)
        own = found / np.maximum(counts, 1e-300)
        typical = np.median(own[rows > 0]) if rows.any() else 1.0
        own = np.where(rows > 3, own, (rows * own + 3 * typical) / (rows + 3))
        least = 1e-8 if self.family.has_overdispersion else self.least
        return replace(self, dispersions=np.maximum(own, max(least, 1e-12 * own.max(), 1e-200))[series])
