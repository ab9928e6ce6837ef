"""A fitted density in the user's units, with its marginals, conditionals, moments and draws."""

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import logsumexp

from glasskern.functions.gaussian import sampling
from glasskern.functions.gaussian.boxes import interval_probability
from glasskern.functions.gaussian.form import GaussianForm, SignedSum
from glasskern.functions.gaussian.sampling import BLOCK_CELLS, REACH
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
    """

    form: GaussianForm
    centre: Floats
    scale: Floats
    bounds: Limits
    shown: tuple[int, ...]

    def _check(self) -> None:
        size = self.form.means.shape[1]
        self._require(self.centre.shape == self.scale.shape == (size,), "sizes must agree")
        self._require(len(self.bounds) == size and (self.scale > 0).all(), "sizes must agree")
        self._require(len(set(self.shown) & set(range(size))) == len(self.shown) > 0, "bad columns")

    @property
    def support(self) -> tuple[Floats, Floats]:
        """The bounds of the shown columns."""
        return as_arrays(tuple(self.bounds[j] for j in self.shown))

    def log_density(self, X: Floats) -> Floats:
        shown, (low, high) = list(self.shown), self.support
        inside = ((low <= X) & (high >= X)).all(axis=1)
        Z = np.clip((X[inside] - self.centre[shown]) / self.scale[shown], -_FARTHEST, _FARTHEST)
        result = np.full(len(X), -np.inf)
        values = self._log_joint(Z) if len(shown) == len(self.centre) else self._log_marginal(Z)
        result[inside] = values - np.log(self.scale[shown]).sum()
        return result

    def probability(self, low: Floats, high: Floats) -> float:
        shown, (lows, highs) = list(self.shown), as_arrays(self.bounds)
        lows[shown], highs[shown] = np.maximum(lows[shown], low), np.minimum(highs[shown], high)
        if (lows >= highs).any():
            return 0.0
        terms = self.form.expanded()
        masses = terms.gaussians.masses(self._standard(lows), self._standard(highs))
        return float(np.clip(terms.weights @ masses, 0, 1))

    def marginal(self, columns: list[int]) -> "Density":
        return replace(self, shown=tuple(self.shown[j] for j in columns))

    def given(self, columns: list[int], values: Floats) -> "Density":
        fixed = [self.shown[j] for j in columns]
        rest = [j for j in range(len(self.centre)) if j not in fixed]
        standard = np.clip((values - self.centre[fixed]) / self.scale[fixed], -_FARTHEST, _FARTHEST)
        form = self.form.given(fixed, standard).normalised(*(end[rest] for end in self._box))
        bounds = tuple(self.bounds[j] for j in rest)
        shown = tuple(rest.index(j) for j in self.shown if j in rest)
        return Density(form, self.centre[rest], self.scale[rest], bounds, shown)

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the covariance."""
        terms, shown = self.form.expanded(), list(self.shown)
        mass, first, second = (
            np.tensordot(terms.weights, m, 1) for m in terms.gaussians.moments(*self._box)
        )
        mean = first / mass
        covariance = ((second + second.T) / 2 / mass - np.outer(mean, mean)) * np.outer(
            self.scale, self.scale
        )
        return (self.centre + self.scale * mean)[shown], covariance[np.ix_(shown, shown)]

    def filled(self, X: Floats) -> Floats:
        """Each gap as its mean, given the row's other values, which are held within the bounds."""
        result, within = X.copy(), np.clip(X, *self.support)
        for row in np.flatnonzero(np.isnan(X).any(axis=1)):
            known = np.flatnonzero(~np.isnan(X[row])).tolist()
            rest = self.given(known, within[row, known]) if known else self
            result[row, np.isnan(X[row])] = rest.moments()[0]
        return result

    def cdf(self, x: Floats) -> Floats:
        """P(X ≤ x), for a density with one column."""
        (j,), (low, high) = self.shown, self._box
        if self._hides_bounds:
            return np.array([self.probability(np.array([-np.inf]), each) for each in x[:, None]])
        weights, means, sd = self._normals()
        z = np.clip((x - self.centre[j]) / self.scale[j], low[j], high[j])[:, None]
        blocks = row_blocks(len(z), max(1, BLOCK_CELLS // len(weights)))
        below = [
            interval_probability((low[j] - means) / sd, (z[b] - means) / sd) @ weights
            for b in blocks
        ]
        return np.clip(np.concatenate([np.empty(0), *below]), 0, 1)

    def ppf(self, levels: Floats) -> Floats:
        """The inverse of `cdf`."""
        (j,), (low, high), ((first,), (last,)) = self.shown, self._box, self.support
        weights, means, sd = self._normals()
        if self._hides_bounds:
            reach = self.centre[j] + self.scale[j] * np.array(
                [means - REACH * sd, means + REACH * sd]
            )
            ends = max(first, reach.min()), min(last, reach.max())
            x = find_root(lambda x, q: self.cdf(x) - q, ends, args=(levels,)).x
        else:
            z = np.empty(len(levels))
            for rows in row_blocks(len(z), max(1, BLOCK_CELLS // len(weights))):
                each = np.broadcast_to(weights, (len(z[rows]), len(weights)))
                z[rows] = sampling.quantiles(each, means, sd, low[j], high[j], levels[rows])
            x = self.centre[j] + self.scale[j] * z
        return np.select([levels == 0, levels == 1], [first, last], np.clip(x, first, last))

    def sample(self, n: int, rng: np.random.RandomState) -> Floats:
        X = self.centre + self.scale * sampling.draw(self.form, *self._box, n, rng)
        return np.clip(X[:, list(self.shown)], *self.support)

    @property
    def _box(self) -> tuple[Floats, Floats]:
        low, high = as_arrays(self.bounds)
        return self._standard(low), self._standard(high)

    @property
    def _hides_bounds(self) -> bool:
        return any(
            ends != (None, None) for j, ends in enumerate(self.bounds) if j not in self.shown
        )

    def _standard(self, x: Floats) -> Floats:
        return (x - self.centre) / self.scale

    def _normals(self) -> tuple[Floats, Floats, Floats]:
        terms, (j,) = self.form.expanded(), self.shown
        return (
            terms.weights,
            terms.gaussians.means[:, j],
            np.sqrt(terms.gaussians.covariances[:, j, j]),
        )

    def _log_joint(self, Z: Floats) -> Floats:
        gaussians, values = self.form.gaussians.marginal(self.shown), np.empty(len(Z))
        for rows in row_blocks(len(Z), max(1, BLOCK_CELLS // len(gaussians))):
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
        block_rows = 1 if self._hides_bounds else max(1, BLOCK_CELLS // max(len(seen), 1))
        for rows in row_blocks(len(Z) if len(seen) else 0, block_rows):
            logs, weights = seen.log_densities(Z[rows]) + log_scales, terms.weights
            if self._hides_bounds:
                near = np.flatnonzero(logs[0] > logs.max() - _NEGLIGIBLE_LOG)
                rest = terms.gaussians[near].given(self.shown, Z[rows][0])[1]
                logs, weights = logs[:, near], weights[near] * rest.masses(*hidden)
            size, sign = logsumexp(logs, axis=1, b=weights, return_sign=True)
            values[rows] = np.where(sign > 0, size, -np.inf)
        return values
