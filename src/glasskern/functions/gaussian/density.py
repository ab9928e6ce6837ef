"""A fitted density in the user's units, with its marginals, conditionals, moments and draws."""

from itertools import combinations_with_replacement, product

import numpy as np
from scipy.special import logsumexp

from glasskern.functions.gaussian.form import GaussianForm, SignedSum, blocks_for
from glasskern.functions.gaussian.gaussians import interval_probability
from glasskern.functions.warp import Warps, warped
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Value, replace

# In standard deviations. Squares of more would overflow.
_FARTHEST = 1e100
# A term whose log density lies so far under the largest is lost in rounding.
_NEGLIGIBLE_LOG = 40

Limits = tuple[tuple[float | None, float | None], ...]


def as_arrays(limits: Limits) -> tuple[Floats, Floats]:
    """The lower and the upper limits, infinite where an end is open."""
    low, high = np.array(limits, float).reshape(-1, 2).T
    return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)


class Density(Value, frozen=True):
    """A form in (x − centre)/scale that integrates to 1 within `bounds`, and is 0 outside.

    The density is that of the form's columns listed in `shown`; the others are integrated out.
    With `warps`, x is first replaced by its image, and the density is times their slopes.
    """

    form: GaussianForm
    centre: Floats
    scale: Floats
    bounds: Limits
    shown: tuple[int, ...]
    warps: Warps = ()

    def _check(self) -> None:
        size = self.form.means.shape[1]
        self._require(self.centre.shape == self.scale.shape == (size,), "sizes must agree")
        self._require(len(self.bounds) == size and (self.scale > 0).all(), "sizes must agree")
        self._require(len(set(self.shown) & set(range(size))) == len(self.shown) > 0, "bad columns")
        self._require(len(self.warps) in (0, size), "sizes must agree")

    @property
    def support(self) -> tuple[Floats, Floats]:
        """The bounds of the shown columns."""
        return as_arrays(tuple(self.bounds[j] for j in self.shown))

    def log_density(self, X: Floats) -> Floats:
        shown, (low, high) = list(self.shown), self.support
        inside = ((low <= X) & (high >= X)).all(axis=1)
        Z = np.clip(self.standard(X[inside], shown), -_FARTHEST, _FARTHEST)
        result = np.full(len(X), -np.inf)
        values = self._log_joint(Z) if len(shown) == len(self.centre) else self._log_marginal(Z)
        result[inside] = values - np.log(self.scale[shown]).sum()
        for x, warp in zip(X.T, self._warps_of(shown), strict=False):
            if warp:
                result += np.log(warp.slopes(x))
        return result

    def probability(self, low: Floats, high: Floats) -> float:
        shown, (lows, highs) = list(self.shown), as_arrays(self.bounds)
        lows[shown], highs[shown] = np.maximum(lows[shown], low), np.minimum(highs[shown], high)
        if (lows >= highs).any():
            return 0.0
        mass = self.form.expanded().mass(self.standard(lows), self.standard(highs))
        return float(np.clip(mass, 0, 1))

    def marginal(self, columns: list[int]) -> "Density":
        return replace(self, shown=tuple(self.shown[j] for j in columns))

    def given(self, columns: list[int], values: Floats) -> "Density":
        fixed = [self.shown[j] for j in columns]
        rest = [j for j in range(len(self.centre)) if j not in fixed]
        standard = np.clip(self.standard(values, fixed), -_FARTHEST, _FARTHEST)
        form = self.form.given(fixed, standard).normalised(*(end[rest] for end in self._box))
        bounds = tuple(self.bounds[j] for j in rest)
        shown = tuple(rest.index(j) for j in self.shown if j in rest)
        return Density(
            form, self.centre[rest], self.scale[rest], bounds, shown, self._warps_of(rest)
        )

    def means(self) -> Floats:
        terms = self.form.expanded()
        mass, first = (terms.weights @ each for each in terms.gaussians.first_moments(*self._box))
        means: Floats = self.centre + self.scale * first / mass
        for j in filter(self._is_warped, self.shown):
            means[j] = self._warped_moment(terms, [j], np.zeros(1)) / mass
        return means[list(self.shown)]

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the covariance."""
        terms, shown, means = self.form.expanded(), list(self.shown), self.means()
        mass, first, second = terms.moments(*self._box)
        covariance = (second + second.T) / 2 / mass - np.outer(first, first) / mass**2
        covariance = (covariance * np.outer(self.scale, self.scale))[np.ix_(shown, shown)]
        for a, b in combinations_with_replacement(range(len(shown)), 2):
            if self._is_warped(shown[a]) or self._is_warped(shown[b]):
                moment = self._warped_moment(terms, [shown[a], shown[b]], means[[a, b]])
                covariance[a, b] = covariance[b, a] = moment / mass
        return means, covariance

    def filled(self, X: Floats) -> Floats:
        """Each missing value as its mean, given the row's others, which are held within bounds."""
        result, within = X.copy(), np.clip(X, *self.support)
        for row in np.flatnonzero(np.isnan(X).any(axis=1)):
            known = np.flatnonzero(~np.isnan(X[row])).tolist()
            rest = self.given(known, within[row, known]) if known else self
            result[row, np.isnan(X[row])] = rest.means()
        return result

    def cdf(self, x: Floats) -> Floats:
        """P(X ≤ x), for a density with one column."""
        z = self.standard(np.clip(x[:, None], *self.support), list(self.shown))[:, 0]
        z = np.clip(z, -_FARTHEST, _FARTHEST)
        return np.clip(self._mass_below(self.form.expanded(), z), 0, 1)

    def ppf(self, levels: Floats) -> Floats:
        """The inverse of `cdf`."""
        (j,), (low, high), ((first,), (last,)) = self.shown, self._box, self.support
        terms = self.form.expanded()
        z = terms.quantiles(lambda z, _: self._mass_below(terms, z), j, low[j], high[j], levels)
        x = self.values_at(z[:, None], [j])[:, 0]
        return np.select([levels == 0, levels == 1], [first, last], np.clip(x, first, last))

    def sample(self, n: int, rng: np.random.RandomState) -> Floats:
        X = self.values_at(self.form.draw(*self._box, n, rng))
        return np.clip(X[:, list(self.shown)], *self.support)

    def standard(self, X: Floats, columns: list[int] | None = None) -> Floats:
        """Rows, or one row, in the form's units. They hold these of its columns, or else all."""
        own = list(range(len(self.centre))) if columns is None else columns
        return (warped(X, self._warps_of(own)) - self.centre[own]) / self.scale[own]

    def values_at(self, Z: Floats, columns: list[int] | None = None) -> Floats:
        """The inverse of `standard`."""
        own = list(range(len(self.centre))) if columns is None else columns
        return warped(self.centre[own] + self.scale[own] * Z, self._warps_of(own), back=True)

    @property
    def _box(self) -> tuple[Floats, Floats]:
        low, high = as_arrays(self.bounds)
        return self.standard(low), self.standard(high)

    @property
    def _hides_bounds(self) -> bool:
        return any(
            ends != (None, None) for j, ends in enumerate(self.bounds) if j not in self.shown
        )

    def _warps_of(self, columns: list[int]) -> Warps:
        return tuple(self.warps[j] for j in columns) if self.warps else ()

    def _is_warped(self, j: int) -> bool:
        return any(self._warps_of([j]))

    def _lines(self, j: int) -> list[tuple[float, float, float, float]]:
        """(low, high, a, b) for each interval of z in which column j is a + b·z."""
        (warp,) = self._warps_of([j]) or (None,)
        if not warp:
            return [(-np.inf, np.inf, self.centre[j], self.scale[j])]
        z = (warp.images - self.centre[j]) / self.scale[j]
        slopes, ends = np.diff(warp.knots) / np.diff(z), np.r_[-np.inf, z[1:-1], np.inf]
        return list(zip(ends, ends[1:], warp.knots[1:] - slopes * z[1:], slopes, strict=False))

    def _warped_moment(self, terms: SignedSum, columns: list[int], means: Floats) -> float:
        """∫ ∏ (xⱼ − meanⱼ)·f for one or two columns, summed over boxes in which they are linear."""
        is_bounded = np.isfinite(self._box).any(axis=0)
        kept = np.union1d(columns, np.flatnonzero(is_bounded)).tolist()
        terms, total = SignedSum(terms.weights, terms.gaussians.marginal(kept)), 0.0
        for lines in product(*map(self._lines, columns)):
            # Each factor, as its coefficients of 1 and of each z.
            (low, high), factors = (end[kept] for end in self._box), np.eye(len(kept) + 1)[[0, 0]]
            for factor, j, mean, line in zip(factors, columns, means, lines, strict=False):
                k = kept.index(j)
                low[k], high[k] = max(low[k], line[0]), min(high[k], line[1])
                factor[0], factor[k + 1] = line[2] - mean, line[3]
            if (low < high).all():
                mass, first, second = terms.moments(low, high)
                moments = np.block([[mass, first], [first[:, None], second]])
                total += factors[0] @ moments @ factors[1]
        return total

    def _mass_below(self, terms: SignedSum, z: Floats) -> Floats:
        """The mass of the box up to each z of the one shown column."""
        (j,), (low, high), masses = self.shown, self._box, np.empty(len(z))
        if self._hides_bounds:
            return np.array([terms.mass(low, np.r_[high[:j], end, high[j + 1 :]]) for end in z])
        means, sd = terms.gaussians.means[:, j], terms.gaussians.deviations[:, j]
        for rows in blocks_for(len(z), terms.gaussians):
            inside = interval_probability((low[j] - means) / sd, (z[rows, None] - means) / sd)
            masses[rows] = inside @ terms.weights
        return masses

    def _log_joint(self, Z: Floats) -> Floats:
        gaussians, values = self.form.gaussians.marginal(self.shown), np.empty(len(Z))
        for rows in blocks_for(len(Z), gaussians):
            values[rows] = self.form.log_values(gaussians.log_densities(Z[rows]))
        return values

    def _log_marginal(self, Z: Floats) -> Floats:
        """Rounding can take the signed part below zero, where it is held; the mixture stays."""
        square, mixture = self.form.square(), self.form.gaussians
        in_mixture = SignedSum(np.ones(len(mixture)), mixture)
        return np.logaddexp(
            self._log_sum(square, 0, Z), self._log_sum(in_mixture, self.form.log_mixture, Z)
        )

    def _log_sum(self, terms: SignedSum, log_scales: Floats | int, Z: Floats) -> Floats:
        values, seen = np.full(len(Z), -np.inf), terms.gaussians.marginal(self.shown)
        hidden = [np.delete(end, self.shown) for end in self._box]
        if not len(seen):
            return values
        for rows in row_blocks(len(Z), 1) if self._hides_bounds else blocks_for(len(Z), seen):
            logs, weights = seen.log_densities(Z[rows]) + log_scales, terms.weights
            if self._hides_bounds:
                near = np.flatnonzero(logs[0] > logs.max() - _NEGLIGIBLE_LOG)
                rest = terms.gaussians[near].given(self.shown, Z[rows][0])[1]
                logs, weights = logs[:, near], weights[near] * rest.masses(*hidden)
            size, sign = logsumexp(logs, axis=1, b=weights, return_sign=True)
            values[rows] = np.where(sign > 0, size, -np.inf)
        return values
