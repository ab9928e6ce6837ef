"""A simulated outcome for each kind of regression. Its dispersion follows `b` where it varies."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit


class Case(NamedTuple):
    arguments: dict
    draw: object
    is_continuous: bool = False


def tweedie(rng, mean, dispersion, power):
    counts = rng.poisson(mean ** (2 - power) / (dispersion * (2 - power)))
    scale = dispersion * (power - 1) * mean ** (power - 1)
    return rng.gamma(counts * (2 - power) / (power - 1)) * scale


def counts(rng, mean, a):
    return rng.poisson(mean * rng.gamma(np.ones(len(mean)) / a) * a)


def beta(rng, linear, precision):
    return rng.beta(expit(linear) * precision, expit(-linear) * precision)


def beyond_hurdle(rng, t, draw):
    """Draws until none is 0, of which a share is then set to 0."""
    y = draw()
    while not y.all():
        y = np.where(y == 0, draw(), y)
    return y * (rng.random(len(y)) > expit(t.b - t.a / 2 - 0.5))


def gamma(rng, mean, dispersion):
    return mean * rng.gamma(np.ones(len(mean)) / dispersion) * dispersion


VARYING = {"dispersion": "varying"}
POISSON, GAMMA, BINOMIAL = ({"family": name} for name in ("poisson", "gamma", "binomial"))
NB, HUBER = {"family": "negative_binomial"}, {"family": "huber"}
TWEEDIE, HURDLE, PER = {"family": "tweedie", "power": "auto"}, {"hurdle": True}, {"exposure": "e"}
CASES = {
    "gaussian": Case(PER, lambda r, t: r.normal(t.e * t.f, np.sqrt(t.e)), True),
    "gaussian varying": Case(VARYING, lambda r, t: r.normal(t.f, t.d), True),
    "huber": Case(HUBER, lambda r, t: r.normal(t.f + 80 * (r.random(len(t)) < 0.02)), True),
    "huber varying": Case(HUBER | VARYING, lambda r, t: t.f + t.d * r.standard_t(3, len(t)), True),
    "gamma": Case(GAMMA | PER, lambda r, t: gamma(r, t.e * t.m, 5 / t.e), True),
    "gamma varying": Case(GAMMA | VARYING, lambda r, t: gamma(r, t.m, t.d / 2), True),
    "shares": Case(BINOMIAL, lambda r, t: beta(r, t.f, 8), True),
    "shares varying": Case(BINOMIAL | VARYING, lambda r, t: beta(r, t.f, 8 * t.d), True),
    "poisson": Case(POISSON, lambda r, t: r.poisson(t.m)),
    "overdispersed": Case(POISSON | PER, lambda r, t: counts(r, t.e * t.m, 2 / t.e / t.m)),
    "poisson varying": Case(POISSON | VARYING, lambda r, t: counts(r, 5 * t.m, 0.4 * t.d / t.m)),
    "negative binomial": Case(NB | PER, lambda r, t: counts(r, t.e * t.m / 5, 0.5)),
    "negative binomial varying": Case(NB | VARYING, lambda r, t: counts(r, 3 * t.m, t.d / 2)),
    "tweedie": Case(TWEEDIE | PER, lambda r, t: t.e * tweedie(r, t.m, 40 / t.e, 1.3)),
    "tweedie varying": Case(TWEEDIE | VARYING, lambda r, t: tweedie(r, t.m, 2 * t.d, 1.6)),
    "binomial": Case(BINOMIAL | PER, lambda r, t: r.binomial(t.e, expit(t.f))),
    "beta-binomial": Case(BINOMIAL | PER, lambda r, t: r.binomial(t.e, beta(r, t.f, 6))),
    "beta-binomial varying": Case(
        BINOMIAL | PER | VARYING, lambda r, t: r.binomial(t.e, beta(r, t.f, 9 * t.d))
    ),
    "poisson hurdle": Case(POISSON | HURDLE | PER, lambda r, t: r.poisson(t.m * t.e / 20)),
    "negative binomial hurdle": Case(
        NB | HURDLE, lambda r, t: beyond_hurdle(r, t, lambda: counts(r, 2 * t.m, 2))
    ),
    "gamma hurdle varying": Case(
        GAMMA | HURDLE | VARYING | PER,
        lambda r, t: beyond_hurdle(r, t, lambda: gamma(r, t.m, t.d / 2)),
    ),
}


def simulate(name, n, seed=0):
    """X and y. The linear predictor is f, the mean m, and the factor of the dispersion d."""
    rng, case = np.random.default_rng(seed), CASES[name]
    X = pd.DataFrame({"a": rng.uniform(-2, 2, n), "b": rng.random(n)})
    X = X.assign(c=rng.choice(list("pqrs"), n), e=rng.integers(1, 40, n))
    f = 0.7 * np.sin(X["a"]) + 0.4 * (X["c"] == "p")
    truth = X.assign(f=f, m=np.exp(f + 0.5), d=np.exp(2.5 * (X["b"] - 0.5)))
    y = np.asarray(case.draw(rng, truth), float)
    return X if "exposure" in case.arguments else X.drop(columns="e"), y
