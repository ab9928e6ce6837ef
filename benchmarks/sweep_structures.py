"""The sweep's models with more than curves: groups, cuts, strata, causes, time, and revisions."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sweep_models import (
    RARE,
    Mean,
    Model,
    OrderedClasses,
    Survival,
    TwoClasses,
    share_within,
    tweedie_glm,
)
from sweep_tables import ROWS_PER_UNIT, WILD, Case, signal

import glasskern as gk

# The peers' prior deviation for a column that they are not to shrink.
WIDE = 10


class Mixed(Model):
    """Some effects are normal draws, which the new rows share.

    The peer is the mixed model that knows their design and their variances. Its constant has them.
    """

    def add_columns(self, rng, X, new_X) -> None:
        raise NotImplementedError

    def design(self, both: pd.DataFrame) -> np.ndarray:
        """Rows × standard normal effects."""
        raise NotImplementedError

    def effects(self, rng, X, new_X, has_signal):
        self.add_columns(rng, X, new_X)
        design = self.design(pd.concat([X, new_X]))
        drawn = np.split(design @ rng.normal(size=design.shape[1]), 2)
        return np.add(drawn, super().effects(rng, X, new_X, has_signal))

    def matrix(self, case, with_columns):
        design = self.design(pd.concat([case.X, case.new_X]))
        return np.hstack([WIDE * super().matrix(case, with_columns), design])

    def glm(self, case, matrix, new):
        """The weights sum to what the rows are worth, so that the prior has its due."""
        totals = np.bincount(case.X.index, case.weights)
        worth = totals.sum() ** 2 / np.sum(totals**2)
        if isinstance(self, TwoClasses):
            glm = LogisticRegression(C=worth / totals.sum(), solver="newton-cholesky")
            return glm.fit(matrix, case.y, case.weights).predict_proba(new)
        return tweedie_glm(self.power, matrix, case.y, case.weights, 1 / worth).predict(new)


class Grouped(Mixed):
    groups: tuple[str, ...]

    def fit(self, case):
        groups = [*self.groups, *["unit"] * (case.hazard == "small_groups")]
        return self.estimator(groups=groups).fit(case.X, case.y, case.weights)


class RandomSlopes(Grouped, Mean):
    """Each clinic has its own intercept and its own slope in the dose, which the fit must find."""

    groups = ("clinic",)

    def add_columns(self, rng, X, new_X):
        for each in (X, new_X):
            each["clinic"] = rng.integers(max(len(X) // 50, 10), size=len(X)).astype(str)
            each["dose"] = rng.uniform(-1.7, 1.7, len(X))

    def design(self, both):
        clinics = pd.get_dummies(both["clinic"]).to_numpy(float)
        return np.hstack([0.5 * clinics, 0.3 * clinics * both[["dose"]].to_numpy()])


class SeveralGroups(Grouped, TwoClasses):
    """Wards lie within clinics, and raters cross both."""

    groups = ("clinic", "ward", "rater")

    def add_columns(self, rng, X, new_X):
        for each in (X, new_X):
            wards = rng.integers(60 if len(X) > 500 else 12, size=len(X))
            each["clinic"], each["ward"] = (wards // 4).astype(str), wards.astype(str)
            each["rater"] = rng.integers(20, size=len(X)).astype(str)

    def design(self, both):
        return 0.4 * pd.get_dummies(both[list(self.groups)]).to_numpy(float)


class Series(Mixed, Mean):
    """Two shops by the day, each with its level and seasons, and a holiday. New rows lie ahead."""

    # Units of a few rows in a run would be the level under another name.
    cannot_meet = tuple(ROWS_PER_UNIT)
    start, days_ahead = pd.Timestamp("2001-01-01"), 56
    holidays = pd.date_range(start, periods=200, freq="45D")

    def estimator(self, **arguments):
        named = {"time": "when", "series": "shop", "holidays": {"fair": self.holidays}}
        return super().estimator(**named, **arguments)

    def add_columns(self, rng, X, new_X):
        days, shops = np.divmod(np.arange(len(X)), 2)
        for each, own in ((X, days), (new_X, days[-1] + 1 + days % self.days_ahead)):
            each["when"] = self.start + pd.to_timedelta(own, "D")
            each["shop"] = np.array(["north", "south"])[shops]

    def design(self, both):
        days = (both["when"] - self.start).dt.days.to_numpy()[:, None]
        moves = np.clip((days - np.arange(0, days.max(), 14)) / 14, 0, 1)
        # In a long series they are smaller, so that a count's mean stays within reason.
        moves = 0.6 * (moves - moves.mean(axis=0)) / np.sqrt(max(moves.shape[1], 50))
        shops, week = (
            pd.get_dummies(each).to_numpy(float) for each in (both["shop"], days[:, 0] % 7)
        )
        year = 2 * np.pi * days / 365.25 * (days.max() > 730)
        fair = both["when"].isin(self.holidays).to_numpy()[:, None]
        own = np.hstack([moves, 0.3 * week, 0.2 * np.sin(year), 0.2 * np.cos(year)])
        return np.hstack([own * shops[:, :1], own * shops[:, 1:], 0.7 * fair])

    def total(self, case, model):
        """Wild targets are set aside as outliers, and so are no part of the total."""
        return super().total(case.rows(np.flatnonzero(case.y != WILD)), model)

    def coverage(self, case, model):
        """Of the means, or of the outcomes."""
        outcomes = share_within(model.predict_interval(case.new_X), case.new_y)
        return np.fmin(super().coverage(case, model), outcomes)


class EffectsByCut(OrderedClasses):
    """The column a raises the odds of passing the first cut, and lowers those of the second."""

    def effects(self, rng, X, new_X, has_signal):
        return [
            has_signal * np.array([signal(each), signal(each) - each["a"]]) for each in (X, new_X)
        ]

    def probabilities(self, linear, hazard):
        first, second = expit(linear[0] + 0.5), expit(linear[1] - (3.7 if hazard in RARE else 0.3))
        return np.column_stack([1 - first, first * (1 - second), first * second])


class Strata(Survival):
    """Each plan has a Weibull baseline. The peer knows their shapes."""

    shapes = pd.Series({"early": 0.5, "steady": 1.0, "late": 2.0})

    def estimator(self, **arguments):
        return gk.AdditiveSurvival(strata="plan", **arguments)

    def effects(self, rng, X, new_X, has_signal):
        for each in (X, new_X):
            each["plan"] = rng.choice(self.shapes.index, len(X))
        return super().effects(rng, X, new_X, has_signal)

    def outcomes(self, rng, X, linear, hazard):
        times = rng.exponential(1 / self.rate(linear, hazard))
        return self.censored(rng, times ** (1 / self.shapes[X["plan"]].to_numpy()))

    def matrix(self, case, with_columns):
        plans = pd.get_dummies(pd.concat([case.X, case.new_X])["plan"], drop_first=True)
        return np.hstack([super().matrix(case, with_columns), plans.to_numpy(float)])

    def glm(self, case, matrix, new):
        y = case.y.copy()
        y[:, 0] **= self.shapes[case.X["plan"]].to_numpy()
        return super().glm(replace(case, y=y), matrix, new)


class CompetingRisks(Survival):
    """The signal raises one cause and lowers the other. It predicts the first's incidence by 1."""

    def estimator(self, **arguments):
        return gk.AdditiveSurvival(competing=True, **arguments)

    def rates(self, linear, hazard):
        return np.array([self.rate(linear, hazard), np.exp(-linear / 2 - 1)])

    def incidence(self, rates):
        return rates[0] / rates.sum(axis=0) * -np.expm1(-rates.sum(axis=0))

    def draw(self, rng, linear, hazard):
        ends = rng.uniform(1, 2, len(linear))
        times = np.vstack([ends, rng.exponential(1 / self.rates(linear, hazard))])
        return np.column_stack([times.min(axis=0), times.argmin(axis=0)])

    def truth(self, case):
        return self.incidence(self.rates(case.new_linear, case.hazard))

    def predict(self, model, X):
        return model.predict_incidence(X, [1], 1)[:, 0]

    def interval(self, model, X):
        return model.confidence_interval(X, [1], cause=1)[:, 0]

    def is_of_interest(self, y):
        return y[:, 1] == 1

    def actual(self, case):
        return (case.y[:, 0] <= 1) * (case.y[:, 1] == 1)

    def glm(self, case, matrix, new):
        times = np.minimum(case.y[:, 0], 1)
        events = [(case.y[:, 0] <= 1) * (case.y[:, 1] == cause) for cause in (1, 2)]
        glms = [tweedie_glm(1, matrix, each / times, case.weights * times) for each in events]
        return self.incidence(np.array([each.predict(new) for each in glms]))


class FewTerms(Mean):
    """There is room for the three true terms, and for one more, which any units need."""

    def estimator(self, **arguments):
        return super().estimator(max_terms=4, **arguments)


class Discretized(Mean):
    def fit(self, case):
        rows = {"X": case.X, "y": case.y, "sample_weight": case.weights}
        return gk.discretize(super().fit(case), **rows, max_levels={"kind": 3})

    def coverage(self, case, model):
        """A bin's interval is for its mean, so the truth is the nearest model with these bins."""
        if case.hazard == "wild_targets":
            return np.nan
        bins = pd.get_dummies(model.explain(case.new_X).round(9).astype(str), drop_first=True)
        bins = np.column_stack([np.zeros(len(bins)), bins])
        nearest = tweedie_glm(self.power, bins, self.truth(case), None).predict(bins)
        return share_within(model.confidence_interval(case.new_X), nearest)


class Refitted(Mean):
    """The terms are chosen on every other row."""

    def fit(self, case):
        old = super().fit(case.rows(np.arange(0, len(case.y), 2)))
        return gk.refit(old, case.X, case.y, sample_weight=case.weights)


class Premium(Mean):
    """y holds the cost and the claims. The peer is the product of two GLMs."""

    def fit(self, case):
        frequency, severity = self.parts(case)
        return gk.combine(Mean("poisson", 1).fit(frequency), Mean("gamma", 2).fit(severity))

    def parts(self, case: Case) -> tuple[Case, Case]:
        """A mean cost is weighted by its claims. A wild cost has at least one."""
        costs, claims = case.y[:, 0], np.maximum(case.y[:, 1], case.y[:, 0] > 0)
        sizes = replace(case, y=costs / np.maximum(claims, 1), weights=case.weights * claims)
        return replace(case, y=claims), sizes.rows(np.flatnonzero(claims))

    def mean(self, linear, hazard):
        return (0.02 if hazard in RARE else 0.5) * np.exp(linear)

    def draw(self, rng, linear, hazard):
        sizes = np.exp(linear / 3)
        claims = rng.poisson(self.mean(linear, hazard) / sizes)
        sizes *= rng.lognormal(-1.125, 1.5, len(sizes)) if hazard == "heavy_tails" else 1
        return np.column_stack([rng.gamma(2 * claims, sizes / 2), claims])

    def actual(self, case):
        return case.y[:, 0]

    def is_of_interest(self, y):
        return y[:, 1] > 0

    def coverage(self, case, model):
        """A product has no intervals."""
        return np.nan

    def glm(self, case, matrix, new):
        claims, sizes = self.parts(case)
        frequency = tweedie_glm(1, matrix, claims.y, claims.weights)
        severity = tweedie_glm(2, matrix[claims.y > 0], sizes.y, sizes.weights)
        return frequency.predict(new) * severity.predict(new)


STRUCTURES = {
    "random_slopes": RandomSlopes("poisson", 1),
    "several_groups": SeveralGroups(),
    "effects_by_cut": EffectsByCut(),
    "strata": Strata(),
    "competing_risks": CompetingRisks(),
    "series": Series("gaussian", 0),
    "count_series": Series("poisson", 1),
    "few_terms": FewTerms("gaussian", 0),
    "discretized": Discretized("poisson", 1),
    "refitted": Refitted("gamma", 2),
    "premium": Premium("tweedie", 1.5),
}
