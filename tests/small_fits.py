"""Additive fits that are small enough to be written out as dense matrices."""

import numpy as np
from samples import numbers

from glasskern.families.binomial import Binomial
from glasskern.families.gamma import Gamma
from glasskern.families.gaussian import Gaussian
from glasskern.families.multinomial import Multinomial
from glasskern.families.negative_binomial import NegativeBinomial
from glasskern.families.poisson import Poisson
from glasskern.families.tweedie import Tweedie
from glasskern.gam.fit import Settings, fit_additive
from glasskern.gam.terms.base import Shape
from glasskern.gam.terms.curve import Smooth
from glasskern.gam.terms.factor import Factor
from glasskern.rows.batches import Batch, LocalBatches

FAMILIES = [Gaussian(), Binomial(), Poisson(), Tweedie(1.4), Gamma(), NegativeBinomial()]
CLASSES = Multinomial(("a", "b", "c"))
PAIRS, TRIPLE = [(0, 2), (1, 0)], [(0, 2), (1, 2, 0)]


def drawn(family, signal, rng):
    if family is CLASSES:
        return 1.0 * np.digitize(signal + rng.normal(size=len(signal)), [-1, 1])
    if isinstance(family, Gaussian):
        return signal + 0.3 * rng.normal(size=len(signal))
    if isinstance(family, Binomial):
        return 1.0 * (2 * signal > rng.logistic(size=len(signal)))
    amounts = np.exp(signal / 2) * rng.gamma(3, size=len(signal))
    return amounts if isinstance(family, Gamma) else 1.0 * rng.poisson(amounts)


def small_fit(family, shapes=({}, {}), terms=PAIRS, n=200, n_levels=3, max_knots=7, **settings):
    """The fit and X: two numbers, one with missing values, and a category, under uneven weights."""
    X, signal, _, _ = numbers(n)
    rng = np.random.default_rng(1)
    X[:, 2] = np.arange(n) % n_levels
    signal = signal + X[:, 0] * (X[:, 2] % 3 - 1) / 2
    X[::9, 1] = np.nan
    table = LocalBatches.of(Batch(X, drawn(family, signal, rng), rng.uniform(0.5, 2, n)))
    effects = [*(Smooth(j, shape=Shape(**shapes[j])) for j in (0, 1)), Factor(2, n_levels=n_levels)]
    return fit_additive(table, effects, family, Settings(terms, max_knots=max_knots, **settings)), X
