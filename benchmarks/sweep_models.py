"""The sweep's kinds of model: how each target is drawn, fitted by a peer, and judged."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, rel_entr, softmax
from sklearn.linear_model import (
    HuberRegressor,
    LogisticRegression,
    QuantileRegressor,
    TweedieRegressor,
)
from sklearn.metrics import mean_tweedie_deviance
from sweep_tables import ROWS_PER_UNIT, WILD, Case, signal

import glasskern as gk

# In these the events are few: about 2% of the rows.
RARE = ("rare_events", "sampled_by_target")
# A model of numbers alone has no levels, and its curves have no intervals to widen.
NEED_AN_ADDITIVE_MODEL = (*ROWS_PER_UNIT, "beyond_the_data")


def tweedie_glm(power, matrix, y, weights, alpha=1e-9):
    glm = TweedieRegressor(power=power, alpha=alpha, solver="newton-cholesky")
    return glm.fit(matrix, y, weights)


def share_within(bounds, values) -> float:
    return float(np.mean((bounds[:, 0] <= values) & (values <= bounds[:, 1])))


class Model:
    """`truth` and `predict` give the same thing for each row, such as a mean or probabilities."""

    takes_text = True
    cannot_meet: tuple[str, ...] = ()

    def effects(self, rng, X, new_X, has_signal: bool):
        """The true sum of effects in both tables, to which a kind may add columns of its own."""
        return [has_signal * signal(each) for each in (X, new_X)]

    def outcomes(self, rng, X, linear, hazard: str):
        return self.draw(rng, linear, hazard)

    def fit(self, case: Case):
        groups = {"groups": "unit"} if case.hazard == "small_groups" else {}
        return self.estimator(**groups).fit(case.X, case.y, case.weights)

    def peer(self, case: Case, with_columns: bool):
        """The predictions of a GLM without the units, or of a constant."""
        with warnings.catch_warnings(action="ignore"):
            return self.glm(case, *np.split(self.matrix(case, with_columns), [len(case.X)]))

    def matrix(self, case: Case, with_columns: bool):
        """The peer's, for the old rows and then the new."""
        both = pd.concat([case.X, case.new_X])[case.plain_columns]
        matrix = pd.get_dummies(both, drop_first=True).to_numpy(float) * with_columns
        return matrix / np.maximum(matrix[: len(case.X)].std(axis=0), 1e-9)

    def total(self, case: Case, model) -> float:
        if case.hazard in ROWS_PER_UNIT:
            fitted, true = self.predict(model, case.new_X), self.truth(case)
            return self.amounts(fitted).mean() / self.amounts(true).mean()
        fitted = self.amounts(self.predict(model, case.X))
        return case.weights @ fitted / (case.weights @ self.actual(case))

    def coverage(self, case: Case, model) -> float:
        """A mean says nothing true of a table with wild targets, and neither does its interval."""
        if not hasattr(model, "confidence_interval") or case.hazard == "wild_targets":
            return np.nan
        return share_within(self.interval(model, case.new_X), self.amounts(self.truth(case)))

    def predict(self, model, X):
        return model.predict(X)

    def interval(self, model, X):
        return model.confidence_interval(X)

    def amounts(self, predictions):
        return predictions

    def actual(self, case: Case):
        return case.y

    def is_of_interest(self, y):
        return y > np.quantile(y, 0.95)


@dataclass
class Mean(Model):
    family: str
    power: float

    @property
    def cannot_meet(self):
        return ("rare_events",) if self.family == "gamma" else ()

    def estimator(self, **arguments):
        return gk.AdditiveRegressor(family=self.family, **arguments)

    def mean(self, linear, hazard):
        if hazard == "rare_events":
            return 0.01 * np.exp(linear) * (1 if self.family == "poisson" else 100)
        return 10 + linear if self.family == "gaussian" else 2 * np.exp(linear)

    def draw(self, rng, linear, hazard):
        mean, size, is_heavy = self.mean(linear, hazard), len(linear), hazard == "heavy_tails"
        if hazard == "rare_events" and self.family != "poisson":
            return 1.0 * rng.poisson(100 * rng.poisson(mean / 100))
        if self.family == "gaussian":
            return mean + (rng.standard_t(2.2, size) if is_heavy else rng.normal(size=size))
        mean = mean * (rng.lognormal(-1.125, 1.5, size) if is_heavy else 1)
        if self.family == "gamma":
            return rng.gamma(2, mean / 2)
        if self.family == "tweedie":
            return rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean))
        return 1.0 * rng.poisson(
            mean * (1 if self.family == "poisson" else rng.gamma(2, 0.5, size))
        )

    def truth(self, case):
        return self.mean(case.new_linear, case.hazard)

    def peer(self, case, with_columns):
        """Under a log link a GLM gains by chasing wild rows, even with columns of pure noise.

        So there the peer is told which they are, and is only scaled to the total that they give.
        """
        if case.hazard != "wild_targets" or not self.power:
            return super().peer(case, with_columns)
        tame = case.rows(np.flatnonzero(self.actual(case) != WILD))
        return (
            super().peer(tame, with_columns) * self.actual(case).mean() / self.actual(tame).mean()
        )

    def glm(self, case, matrix, new):
        return tweedie_glm(self.power, matrix, case.y, case.weights).predict(new)

    def error(self, case, predictions):
        return mean_tweedie_deviance(self.truth(case), predictions, power=self.power)


class Huber(Mean):
    """Its centre is the mean of the rows that are not wild. Where most are 0, it is no mean."""

    cannot_meet = ("rare_events",)

    def estimator(self, **arguments):
        return gk.AdditiveRegressor(family="huber", **arguments)

    def glm(self, case, matrix, new):
        return HuberRegressor(alpha=0).fit(matrix, case.y, case.weights).predict(new)

    def actual(self, case):
        return np.where(case.y == WILD, np.median(case.y), case.y)

    def coverage(self, case, model):
        return share_within(model.confidence_interval(case.new_X), self.truth(case))


class EstimatedPower(Mean):
    """The peer knows the power."""

    def estimator(self, **arguments):
        return super().estimator(power="auto", **arguments)

    def draw(self, rng, linear, hazard):
        if hazard == "rare_events":
            return super().draw(rng, linear, hazard)
        mean, p = self.mean(linear, hazard), self.power
        mean = mean * (rng.lognormal(-1.125, 1.5, len(mean)) if hazard == "heavy_tails" else 1)
        claims = rng.poisson(mean ** (2 - p) / (2 * (2 - p)))
        return rng.gamma(claims * (2 - p) / (p - 1), 2 * (p - 1) * mean ** (p - 1))


class VaryingDispersion(Mean):
    """The noise grows with a column of its own. The peer knows how, and weighs the rows by that."""

    def estimator(self, **arguments):
        return super().estimator(dispersion="varying", **arguments)

    def effects(self, rng, X, new_X, has_signal):
        for each in (X, new_X):
            each["noisiness"] = rng.normal(0, 0.5, len(X))
        return super().effects(rng, X, new_X, has_signal)

    def outcomes(self, rng, X, linear, hazard):
        mean, drawn = self.mean(linear, hazard), self.draw(rng, linear, hazard)
        spread = np.exp(X["noisiness"].to_numpy())
        return drawn if hazard == "rare_events" else mean + spread * (drawn - mean)

    def glm(self, case, matrix, new):
        weights = case.weights * np.exp(-2 * case.X["noisiness"] * (case.hazard != "rare_events"))
        return super().glm(replace(case, weights=weights), matrix, new)

    def coverage(self, case, model):
        """Of the means, or of the outcomes in the noisier half of the rows."""
        is_noisy = case.new_X["noisiness"] > 0
        outcomes = share_within(model.predict_interval(case.new_X[is_noisy]), case.new_y[is_noisy])
        return np.fmin(super().coverage(case, model), outcomes)


class Hurdle(Mean):
    """Both the chance and the size rise with the signal. The peer is a GLM for each."""

    cannot_meet = ()

    def estimator(self, **arguments):
        return super().estimator(hurdle=True, **arguments)

    def chance(self, linear, hazard):
        return expit(linear - (4.2 if hazard in RARE else 0.5))

    def mean(self, linear, hazard):
        size = 2 * np.exp(linear / 2)
        size /= -np.expm1(-size) if self.family == "poisson" else 1
        return self.chance(linear, hazard) * size

    def draw(self, rng, linear, hazard):
        size, n_rows = 2 * np.exp(linear / 2), len(linear)
        tail = rng.lognormal(-1.125, 1.5, n_rows) if hazard == "heavy_tails" else 1
        if self.family == "poisson":
            counts = stats.poisson.ppf(rng.uniform(np.exp(-size), 1), size)
            drawn = 1 + np.floor((counts - 1) * tail + rng.random(n_rows))
        else:
            drawn = rng.gamma(2, size * tail / 2)
        return drawn * (rng.random(n_rows) < self.chance(linear, hazard))

    def is_of_interest(self, y):
        return y > 0

    def glm(self, case, matrix, new):
        has_size, power = case.y > 0, 1 if self.family == "poisson" else 2
        chances = LogisticRegression(C=1e6).fit(matrix, has_size, case.weights).predict_proba(new)
        sizes = tweedie_glm(power, matrix[has_size], case.y[has_size], case.weights[has_size])
        return chances[:, 1] * sizes.predict(new)


class Successes(Model):
    """y holds the successes and the trials. More successes than trials are refused."""

    cannot_meet = ("wild_targets",)

    def fit(self, case):
        with_trials = replace(case, X=case.X.assign(trials=case.y[:, 1]), y=case.y[:, 0])
        return super().fit(with_trials)

    def estimator(self, **arguments):
        return gk.AdditiveRegressor(family="binomial", exposure="trials", **arguments)

    def chance(self, linear, hazard):
        return expit(linear - (6.3 if hazard in RARE else 1))

    def draw(self, rng, linear, hazard):
        chances, trials = self.chance(linear, hazard), rng.geometric(1 / 8, len(linear))
        if hazard == "heavy_tails":
            chances = rng.beta(chances, 1 - chances)
        return np.column_stack([rng.binomial(trials, chances), trials])

    def truth(self, case):
        return self.chance(case.new_linear, case.hazard)

    def predict(self, model, X):
        return model.predict(X.assign(trials=1))

    def interval(self, model, X):
        return model.confidence_interval(X.assign(trials=1))

    def total(self, case, model):
        per_trial = replace(
            case, y=case.y[:, 0] / case.y[:, 1], weights=case.weights * case.y[:, 1]
        )
        return super().total(per_trial, model)

    def is_of_interest(self, y):
        return y[:, 0] > 0

    def glm(self, case, matrix, new):
        successes, trials = case.weights * case.y.T
        rows = np.vstack([matrix, matrix]), np.repeat([1, 0], len(matrix))
        glm = LogisticRegression(C=1e6).fit(*rows, np.r_[successes, trials - successes])
        return glm.predict_proba(new)[:, 1]

    def error(self, case, predictions):
        true = self.truth(case)
        return np.mean(rel_entr(true, predictions) + rel_entr(1 - true, 1 - predictions))


class NonNegative(Mean):
    takes_text = False
    cannot_meet = NEED_AN_ADDITIVE_MODEL
    estimator = gk.NonNegativeRegressor


class Variance(Mean):
    cannot_meet = ("rare_events",)
    estimator = gk.HeteroscedasticRegressor

    def total(self, case, model):
        """Wild targets are set aside, and so are no part of the total."""
        return np.nan if case.hazard == "wild_targets" else super().total(case, model)

    def coverage(self, case, model):
        low, high = model.predict_interval(case.new_X).T
        return float(np.mean((low <= case.new_y) & (case.new_y <= high)))


class TwoClasses(Model):
    cannot_meet = ("wild_targets", "heavy_tails")
    estimator = gk.AdditiveClassifier

    def probabilities(self, linear, hazard):
        chances = expit(linear - (4.2 if hazard in RARE else 1))
        return np.column_stack([1 - chances, chances])

    def draw(self, rng, linear, hazard):
        below = np.cumsum(self.probabilities(linear, hazard), axis=1)[:, :-1]
        return np.sum(rng.random((len(below), 1)) > below, axis=1)

    def truth(self, case):
        return self.probabilities(case.new_linear, case.hazard)

    def predict(self, model, X):
        return model.predict_proba(X)

    def amounts(self, predictions):
        return predictions[:, -1]

    def is_of_interest(self, y):
        return y == y.max()

    def actual(self, case):
        return self.is_of_interest(case.y)

    def glm(self, case, matrix, new):
        return LogisticRegression(C=1e6).fit(matrix, case.y, case.weights).predict_proba(new)

    def error(self, case, predictions):
        return rel_entr(self.truth(case), predictions).sum(axis=1).mean()


class Kernel(TwoClasses):
    takes_text = False
    cannot_meet = (*TwoClasses.cannot_meet, *NEED_AN_ADDITIVE_MODEL)
    estimator = gk.KernelLogisticClassifier


class Saturnn(Kernel):
    estimator = gk.SaturnnClassifier


class ThreeClasses(TwoClasses):
    def probabilities(self, linear, hazard):
        last = linear - (3.5 if hazard in RARE else 0.5)
        return softmax(np.column_stack([0 * linear, -linear / 2, last]), axis=1)

    def coverage(self, case, model):
        low, high = np.moveaxis(model.confidence_interval(case.new_X), -1, 0)
        return float(np.mean((low <= self.truth(case)) & (self.truth(case) <= high)))


class OrderedClasses(ThreeClasses):
    def estimator(self, **arguments):
        return gk.AdditiveClassifier(ordinal=True, **arguments)

    def probabilities(self, linear, hazard):
        above = expit(linear[:, None] - [-0.5, 4.2 if hazard in RARE else 1])
        return -np.diff(above, prepend=1, append=0)


class Survival(Model):
    """Hazards are constant, and follow-up ends between 1 and 2. It predicts the risk by 1."""

    cannot_meet = ("heavy_tails",)
    estimator = gk.AdditiveSurvival

    def rate(self, linear, hazard):
        return np.exp(linear - (4.5 if hazard in RARE else 1))

    def draw(self, rng, linear, hazard):
        return self.censored(rng, rng.exponential(1 / self.rate(linear, hazard)))

    def censored(self, rng, times):
        ends = rng.uniform(1, 2, len(times))
        return np.column_stack([np.minimum(times, ends), times <= ends])

    def truth(self, case):
        return -np.expm1(-self.rate(case.new_linear, case.hazard))

    def predict(self, model, X):
        return 1 - model.predict_survival(X, [1])[:, 0]

    def interval(self, model, X):
        return 1 - model.confidence_interval(X, [1])[:, 0, ::-1]

    def is_of_interest(self, y):
        return y[:, 1] > 0

    def actual(self, case):
        return (case.y[:, 0] <= 1) * case.y[:, 1]

    def glm(self, case, matrix, new):
        """Up to the time 1, so that a wild duration does not spoil the peer."""
        times, glm = np.minimum(case.y[:, 0], 1), TweedieRegressor(power=1, alpha=1e-9)
        glm.fit(matrix, self.actual(case) / times, case.weights * times)
        return -np.expm1(-glm.predict(new))

    def error(self, case, predictions):
        return np.mean((predictions - self.truth(case)) ** 2)


@dataclass
class Quantiles(Model):
    """With noise and effects that add, or that multiply. Errors are on the scale where they add."""

    multiplies: bool
    cannot_meet = ("rare_events",)
    levels = (0.05, 0.5, 0.95)

    def estimator(self, **arguments):
        return gk.MultiQuantileRegressor(quantiles=self.levels, **arguments)

    def noise(self, hazard):
        if hazard == "heavy_tails":
            return stats.norm(0, 3) if self.multiplies else stats.cauchy()
        return stats.norm()

    def outcome(self, latent):
        return np.exp(latent) if self.multiplies else latent

    def draw(self, rng, linear, hazard):
        return self.outcome(linear + self.noise(hazard).rvs(len(linear), rng))

    def predict(self, model, X):
        return model.predict_quantiles(X)

    def glm(self, case, matrix, new):
        """A line for the median, and the quantiles of what it leaves."""
        y = np.log(case.y) if self.multiplies else case.y
        line = QuantileRegressor(alpha=0).fit(matrix, y, case.weights)
        left = y - line.predict(matrix)
        levels = np.quantile(left, self.levels, weights=case.weights, method="inverted_cdf")
        return self.outcome(line.predict(new)[:, None] + levels)

    def error(self, case, predictions):
        """Where rows are new in kind, the band should widen, and only the median is judged."""
        found = np.log(np.maximum(predictions, 1e-300)) if self.multiplies else predictions
        errors = np.abs(found - case.new_linear[:, None] - self.noise(case.hazard).ppf(self.levels))
        return errors[:, 1].mean() if case.hazard in NEED_AN_ADDITIVE_MODEL else errors.mean()

    def total(self, case, model):
        """The weight below the median, over a half."""
        return 2 * np.average(case.y <= model.predict(case.X), weights=case.weights)

    def coverage(self, case, model):
        low, _, high = self.predict(model, case.new_X).T
        return float(np.mean((low <= case.new_y) & (case.new_y <= high)))


FAMILIES = {
    "gaussian": Mean("gaussian", 0),
    "poisson": Mean("poisson", 1),
    "negative_binomial": Mean("negative_binomial", 1.5),
    "tweedie": Mean("tweedie", 1.5),
    "gamma": Mean("gamma", 2),
    "binomial": Successes(),
    "huber": Huber("gaussian", 0),
    "estimated_power": EstimatedPower("tweedie", 1.25),
    "varying_dispersion": VaryingDispersion("gaussian", 0),
    "hurdle": Hurdle("gamma", 1.5),
    "count_hurdle": Hurdle("poisson", 1),
    "two_classes": TwoClasses(),
    "three_classes": ThreeClasses(),
    "ordered_classes": OrderedClasses(),
    "survival": Survival(),
    "quantiles": Quantiles(multiplies=False),
    "skewed_quantiles": Quantiles(multiplies=True),
    "variance": Variance("gaussian", 0),
    "nonnegative": NonNegative("gaussian", 0),
    "kernel": Kernel(),
    "saturnn": Saturnn(),
}
