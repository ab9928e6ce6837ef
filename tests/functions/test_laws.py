"""Each law against SciPy's or a plain series, and its draws against its own probabilities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from glasskern.functions.laws.continuous import Beta, Gamma, WarpedNormal
from glasskern.functions.laws.counts import BetaBinomial, NegativeBinomial, PositiveCounts
from glasskern.functions.laws.mixture import Mixture
from glasskern.functions.laws.tweedie import Tweedie

LEVELS = np.array([0.001, 0.05, 0.3, 0.5, 0.8, 0.95, 0.999])


def of(kind, mean, deviation, *rest, n=LEVELS.size):
    """The same law in n rows. Trials and wholes are given as whole numbers."""
    rest = [np.full(n, float(each)) if isinstance(each, int) else each for each in rest]
    return getattr(kind, "of", kind)(np.full(n, float(mean)), np.full(n, float(deviation)), *rest)


def alone(law, mean, deviation, most=np.inf):
    ones = np.ones(len(LEVELS))
    return Mixture(
        law, mean * ones, deviation * ones, ones, ones.astype(int), 0 * ones, most * ones
    )


@pytest.mark.parametrize(
    ("kind", "theirs", "rest"),
    [
        (WarpedNormal, stats.norm(-3, 2), ()),
        (Gamma, stats.gamma(0.2, scale=7), ()),
        (Gamma, stats.gamma(1e5, scale=1e100), ()),
        (Beta, stats.beta(0.7, 4, scale=3), (3, (0, 0))),
        (NegativeBinomial, stats.poisson(0.03), ()),
        (NegativeBinomial, stats.poisson(1e5), ()),
        (NegativeBinomial, stats.nbinom(0.4, 0.01), ()),
        (BetaBinomial, stats.binom(1, 0.3), (1,)),
        (BetaBinomial, stats.binom(10**5, 0.999), (10**5,)),
        (BetaBinomial, stats.betabinom(30, 0.5, 2), (30,)),
        (BetaBinomial, stats.betabinom(10**4, 900, 2), (10**4,)),
    ],
)
def test_a_law_is_scipys(kind, theirs, rest):
    law, y = of(kind, theirs.mean(), theirs.std(), *rest), theirs.ppf(LEVELS)
    assert_allclose(law.cdf(y), theirs.cdf(y), atol=1e-7)
    assert_allclose(law.below(y), theirs.cdf(y - 0.5 * law.is_whole), atol=1e-7)
    logs = theirs.logpmf(y) if law.is_whole else theirs.logpdf(y)
    assert_allclose(law.log_density(y), logs, atol=1e-6)
    mixture = alone(law, theirs.mean(), theirs.std(), *rest[:1])
    assert_allclose([mixture.quantile(level)[0] for level in LEVELS], y, rtol=1e-7)


@pytest.mark.parametrize("shapes", [(3, 9), (4000, 9000), (0.6, 2)])
def test_a_beta_binomial_of_many_trials_is_close_far_from_its_ends(shapes):
    theirs = stats.betabinom(5000, *shapes)
    y = theirs.ppf(LEVELS)
    found = of(BetaBinomial, theirs.mean(), theirs.std(), 5000).cdf(y)
    assert_allclose(found, theirs.cdf(y), atol=2e-3)


@pytest.mark.parametrize("whole", [stats.poisson(0.01), stats.poisson(40), stats.nbinom(0.3, 0.1)])
def test_positive_counts_are_the_law_without_its_zeros(whole):
    mean, square = whole.mean() / whole.sf(0), whole.moment(2) / whole.sf(0)
    law, y = (
        of(PositiveCounts, mean, np.sqrt(square - mean**2)),
        np.array([0.0, 1, 2, 3, 9, 40, 55]),
    )
    assert_allclose(law.cdf(y), 1 - whole.sf(y) / whole.sf(0), atol=1e-5)
    assert_allclose(np.exp(law.log_density(y)), (y > 0) * whole.pmf(y) / whole.sf(0), atol=1e-5)


@pytest.mark.parametrize("power", [1.02, 1.3, 1.7, 1.98])
@pytest.mark.parametrize("deviation", [0.05, 0.4, 2, 30])
def test_tweedies_law_is_its_whole_series(power, deviation):
    law = of(Tweedie, 2, deviation, power)
    y = np.array([alone(law, 2, deviation).quantile(level)[0] for level in LEVELS])
    n = np.arange(1, 2 * law.rate[0] + 200)[:, None]
    chances = stats.poisson.pmf(n, law.rate)
    sums = stats.gamma(n * law.shape, scale=2 / law.rate / law.shape)
    cdf, is_above = np.exp(-law.rate) + np.sum(chances * sums.cdf(y), axis=0), y > 1e-80
    assert_allclose(law.cdf(y), cdf, atol=1e-8)
    assert_allclose(cdf[is_above], LEVELS[is_above], atol=1e-7)
    assert (cdf >= LEVELS - 1e-7).all()
    densities = np.sum(chances * sums.pdf(np.where(is_above, y, 1)), axis=0)
    assert_allclose(np.exp(law.log_density(y))[is_above], densities[is_above], rtol=1e-4)


@pytest.mark.parametrize(
    "arguments",
    [
        (WarpedNormal, 1, 2, (-1.0, 0.0, 1.0), (-0.5, 0.0, 4.0)),
        (Gamma, 3, 5),
        (Tweedie, 3, 5, 1.4),
        (Beta, 0.6, 0.6, 2, (0.05, 0.2)),
        (NegativeBinomial, 3, 1),
        (NegativeBinomial, 3, 5),
        (PositiveCounts, 1.2, 0.1),
        (PositiveCounts, 4, 4.5),
        (BetaBinomial, 3, 1, 9),
        (BetaBinomial, 3, 3, 9),
    ],
    ids=lambda each: each[0].__name__,
)
def test_draws_follow_their_law(arguments):
    law, random = of(*arguments, n=20_000), np.random.default_rng(0)
    y = law.draw(random)
    below, up_to = law.below(y), law.cdf(y)
    assert stats.kstest(random.uniform(below, up_to), "uniform").pvalue > 0.001
    masses = up_to > below + 1e-9
    assert_allclose(np.exp(law.log_density(y))[masses], (up_to - below)[masses], atol=1e-7)
