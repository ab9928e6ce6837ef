"""How far a predictor's true value may lie from its fitted one: as variances, and joint draws."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from glasskern.model.extrapolation import onward_errors
from glasskern.model.predictors import Predictor
from glasskern.runtime.values import Floats, Ints

Features = Callable[[int], Floats]


class Variances(NamedTuple):
    """`within` is the posterior's, with the spread of new levels or groups about their own mean.

    `beyond` is what lying outside the data adds.
    """

    within: Floats
    beyond: Floats


def predictor_variances(predictor: Predictor, feature: Features) -> Variances:
    beyond = np.zeros(len(feature(0)))
    for term in predictor.terms:
        beyond += np.sum(onward_errors(term, [feature(j) for j in term.features]) ** 2, axis=0)
    return Variances(np.maximum(predictor.errors(feature) ** 2 - beyond, 0), beyond)


def predictor_draws(
    predictor: Predictor, feature: Features, labels: Mapping[int, Ints], n_draws: int, seed: int
) -> Floats:
    """Rows × draws, with the mean 0 and the `predictor_variances`.

    A draw's coefficients depend on the seed alone, so all rows share them, also between calls.
    `labels` has, for each category, a hash of each row's label. It tells new levels apart.
    """
    loadings = predictor.loadings(feature)
    random = np.random.default_rng(seed)
    draws = loadings.T @ random.standard_normal((len(loadings), n_draws))
    rest = np.maximum(sum(predictor_variances(predictor, feature)) - (loadings**2).sum(axis=0), 0)
    return np.asarray(draws + np.sqrt(rest)[:, None] * random.standard_normal(draws.shape))
