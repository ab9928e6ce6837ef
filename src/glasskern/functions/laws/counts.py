"""The laws of whole numbers: counts, counts that are never 0, and successes out of trials."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from glasskern.functions.laws.base import Law, poisson_draws, variation
from glasskern.functions.laws.continuous import Beta, shares_of
from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats

# A variance within this share of the Poisson or the binomial one is taken for that. The general
# formulas would lose more to rounding.
NO_EXCESS = 1e-7
# A truncated law's a is sought from this to its inverse: from Poisson's to the logarithmic series.
_EDGE = 1e-9
# It stands in for a = 0. The general formulas then give Poisson's law, and divide by no 0.
_LEAST_OVERDISPERSION = 1e-100
# Of a search, which takes about five.
_MOST_STEPS = 40
# So many of a beta-binomial's probabilities are added up. Further from both ends it is a beta law.
_MOST_ADDED = 500


@dataclass(frozen=True)
class NegativeBinomial(Law):
    """With the variance mean·(1 + excess). Without an excess it is Poisson's law."""

    mean: Floats
    excess: Floats
    is_whole = True

    @classmethod
    def of(cls, mean: Floats, deviation: Floats) -> Self:
        return cls(mean, np.maximum(deviation / mean * deviation - 1, 0))

    def cdf(self, y: Floats) -> Floats:
        count, (is_plain, size, excess) = np.floor(np.clip(y, 0, 1e300)), self._parameters
        found = np.empty(len(y))
        found[is_plain] = special.pdtr(count[is_plain], self.mean[is_plain])
        own = size[~is_plain], count[~is_plain] + 1, 1 / (1 + excess[~is_plain])
        found[~is_plain] = special.betainc(*own)
        return np.where(y < 0, 0, found)

    def log_density(self, y: Floats) -> Floats:
        count, (is_plain, size, excess) = np.floor(np.maximum(y, 0)), self._parameters
        plain = special.xlogy(count, self.mean) - self.mean - special.gammaln(count + 1)
        mixed = _log_chances(count, size, excess)
        return np.where(y == count, np.where(is_plain, plain, mixed), -np.inf)

    def draw(self, random: np.random.Generator) -> Floats:
        _, size, excess = self._parameters
        return poisson_draws(random, random.gamma(size) * excess)

    @property
    def _parameters(self) -> tuple[np.ndarray, Floats, Floats]:
        """Whether it is Poisson's; and the shape and the scale of the gamma law of its rate."""
        excess = np.maximum(self.excess, NO_EXCESS)
        return self.excess < NO_EXCESS, self.mean / excess, excess


@dataclass(frozen=True)
class PositiveCounts(Law):
    """A negative binomial count of the mean λ and the variance λ + aλ², given that it is not 0."""

    rate: Floats
    overdispersion: Floats
    is_whole = True

    @classmethod
    def of(cls, mean: Floats, deviation: Floats) -> Self:
        """With the nearest variance that it can have. Its mean square is mean·(1 + (1 + a)·λ)."""
        product = np.maximum(deviation / mean * deviation + (mean - 1), 1e-12)
        a = _overdispersions(mean.ravel(), product.ravel()).reshape(mean.shape)
        return cls(rate_behind(mean, a), a)

    def cdf(self, y: Floats) -> Floats:
        """From the upper tail, which keeps its digits where nearly all of the whole law is 0."""
        count, a, excess = np.floor(np.clip(y, 0, 1e300)), self.overdispersion, self._excess
        small, above = excess < 1, np.empty(len(y))
        above[small] = special.betainc(
            count[small] + 1, 1 / a[small], (excess / (1 + excess))[small]
        )
        above[~small] = special.betaincc(1 / a[~small], count[~small] + 1, 1 / (1 + excess[~small]))
        return np.where(y < 1, 0, np.clip(1 - above / self._positive, 0, 1))

    def log_density(self, y: Floats) -> Floats:
        count, size = np.floor(np.maximum(y, 1)), 1 / self.overdispersion
        found = _log_chances(count, size, self._excess) - np.log(self._positive)
        return np.where(y == count, found, -np.inf)

    def draw(self, random: np.random.Generator) -> Floats:
        """The time of the first event in a unit of time, and then the events that follow it."""
        a, excess = self.overdispersion, self._excess
        first = np.expm1(-a * np.log1p(-random.random(a.shape) * self._positive)) / excess
        rate = random.gamma(1 / a + 1) * excess / (1 + excess * first)
        return 1 + poisson_draws(random, rate * np.maximum(1 - first, 0))

    @property
    def _excess(self) -> Floats:
        return self.overdispersion * self.rate

    @property
    def _positive(self) -> Floats:
        return self.rate / positive_moments(self.rate, self.overdispersion)[0]


def _log_chances(count: Floats, size: Floats, excess: Floats) -> Floats:
    """Of a Poisson count whose rate is gamma, with the shape `size` and the scale `excess`."""
    ways = -special.betaln(size, count + 1) - np.log(size + count)
    return np.asarray(ways - size * np.log1p(excess) - count * np.log1p(1 / excess))


def positive_moments(rate: Floats, overdispersion: Floats | float) -> tuple[Floats, Floats]:
    """The mean m = λ/(1 − p) and the variance m·(1 + aλ − m·p), for p = P(0) = (1 + aλ)^(−1/a)."""
    a = np.maximum(overdispersion, _LEAST_OVERDISPERSION)
    log_zero = -np.log1p(a * rate) / a
    mean = rate / -np.expm1(log_zero)
    # Where that cancels to nothing, the variance is about λ/2 or more.
    return mean, np.maximum(mean * (1 + a * rate - mean * np.exp(log_zero)), rate / 2)


def rate_behind(mean: Floats, overdispersion: Floats | float) -> Floats:
    """The λ at which a positive count has this mean."""
    a = np.maximum(np.broadcast_to(overdispersion, mean.shape), _LEAST_OVERDISPERSION)
    return _rates(mean.ravel(), a.ravel()).reshape(mean.shape)


@compiled
def _rates(means: Floats, a: Floats) -> Floats:
    """By Newton's method on log(m − 1), nearly a line in log λ. The start is exact near 0."""
    rates = 2 * np.maximum(means - 1, 1e-15) / (1 + a)
    for i in range(len(rates)):
        for _ in range(_MOST_STEPS if means[i] > 1 + 1e-6 else 0):
            log_zero = -math.log1p(a[i] * rates[i]) / a[i]
            mean = rates[i] / -math.expm1(log_zero)
            slope = mean * (1 - mean * math.exp(log_zero) / (1 + a[i] * rates[i])) / (mean - 1)
            step = math.log((means[i] - 1) / (mean - 1)) / slope
            rates[i] *= math.exp(step)
            if abs(step) < 1e-7:
                break
    return rates


@compiled
def _overdispersions(means: Floats, products: Floats) -> Floats:
    """The a at which λ = product/(1 + a) has each mean, by false position in u = a/(1 + a)."""
    found = np.empty(len(means))
    for i in range(len(means)):
        low, high = _EDGE, 1 - _EDGE
        above, below = _surplus(low, means[i], products[i]), _surplus(high, means[i], products[i])
        u = low if above <= 1e-12 else high
        for _ in range(_MOST_STEPS if below < 0 and above > 1e-12 else 0):
            u = low + (high - low) * above / (above - below)
            surplus = _surplus(u, means[i], products[i])
            if abs(surplus) < 1e-11:
                break
            if surplus * below < 0:  # The far end is halved if it stays, as in the Illinois method.
                low, above = high, below
            else:
                above /= 2
            high, below = u, surplus
        found[i] = u / (1 - u)
    return found


@compiled
def _surplus(u: float, mean: float, product: float) -> float:
    log_zero = -math.log1p(product * u) * (1 - u) / u
    return product * (1 - u) / -math.expm1(log_zero) / mean - 1


@dataclass(frozen=True)
class BetaBinomial(Law):
    """Successes out of `trials`, any two of which have the `correlation`. With none, binomial."""

    trials: Floats
    share: Floats
    correlation: Floats
    is_whole = True

    @classmethod
    def of(cls, mean: Floats, deviation: Floats, trials: Floats) -> Self:
        share, rest = shares_of(mean, trials)
        excess = variation(mean, deviation) ** 2 * share * trials / rest - 1
        excess = np.where(excess < NO_EXCESS, 0, excess)
        return cls(trials, share, np.minimum(excess / np.maximum(trials - 1, 1), 1 - 1e-6))

    def cdf(self, y: Floats) -> Floats:
        n, (a, b) = self.trials, self._shapes
        count = np.floor(np.clip(y, 0, n - 1))
        found = special.betainc(n - count, count + 1, 1 - self.share)
        is_mixed, is_low = self.correlation > 0, count < n - count
        steps = np.where(is_low, count + 1, n - count)
        near = np.flatnonzero(is_mixed & (steps <= _MOST_ADDED))
        own = n, np.where(is_low, a, b), np.where(is_low, b, a), steps
        tails = _first_chances(*(each[near] for each in own))
        found[near] = np.where(is_low[near], tails, 1 - tails)
        far = np.flatnonzero(is_mixed & (steps > _MOST_ADDED))
        mean = n * self.share
        deviation = np.sqrt(mean * (1 - self.share) * (1 + (n - 1) * self.correlation))
        found[far] = Beta.of(mean, deviation, n, (0, 0)).rows(far).cdf(count[far] + 0.5)
        return np.where(y < 0, 0, np.where(y >= n, 1, np.clip(found, 0, 1)))

    def log_density(self, y: Floats) -> Floats:
        n, (a, b) = self.trials, self._shapes
        count = np.floor(np.clip(y, 0, n))
        ways = -special.betaln(count + 1, n - count + 1) - np.log1p(n)
        plain = special.xlogy(count, self.share) + special.xlog1py(n - count, -self.share)
        mixed = special.betaln(count + a, n - count + b) - special.betaln(a, b)
        return np.where(y == count, ways + np.where(self.correlation > 0, mixed, plain), -np.inf)

    def draw(self, random: np.random.Generator) -> Floats:
        shares = np.where(self.correlation > 0, random.beta(*self._shapes), self.share)
        return random.binomial(self.trials.astype(np.int64), shares).astype(float)

    @property
    def _shapes(self) -> tuple[Floats, Floats]:
        precision = 1 / np.maximum(self.correlation, 1e-10) - 1
        return self.share * precision, (1 - self.share) * precision


@compiled
def _first_chances(trials: Floats, a: Floats, b: Floats, steps: Floats) -> Floats:
    """A beta-binomial's P(Y < steps), from the ratio of each probability to the one before."""
    out = np.zeros(len(trials))
    for i in range(len(trials)):
        n, both = trials[i], a[i] + b[i]
        log = math.lgamma(n + b[i]) - math.lgamma(b[i]) - math.lgamma(n + both) + math.lgamma(both)
        for k in range(int(steps[i])):
            out[i] += math.exp(log)
            log += math.log((n - k) * (k + a[i]) / ((k + 1) * (n - k - 1 + b[i])))
    return out
