"""The fit of a regression: its mean, then any varying dispersion, and last the outcome's law."""

import math
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple, cast

import numpy as np

from glasskern.families import family_named
from glasskern.families.base import Family
from glasskern.families.binomial import Binomial
from glasskern.families.truncated import MOST_TRUNCATION, TruncatedCounts
from glasskern.families.tweedie import Tweedie
from glasskern.gam.fit import AdditiveFit
from glasskern.gam.inference.balance import balancing_shift
from glasskern.gam.regression import laws
from glasskern.gam.regression.hurdle import Part
from glasskern.gam.regression.left_out import LeftOutRows
from glasskern.gam.regression.robust import fit_huber
from glasskern.gam.regression.stages import Problem, Stage
from glasskern.gam.regression.trials import fit_trials
from glasskern.gam.regression.ungrouped import with_ungrouped_rows
from glasskern.gam.regression.varying import with_varying_dispersion
from glasskern.model.certificate import Certificate, combined
from glasskern.model.heads.base import ZERO
from glasskern.model.heads.mean import LEAST_TRUNCATION, HurdleHead, MeanHead
from glasskern.model.predictors import Predictor
from glasskern.runtime import values

# A power that is off by less gives all but the same fit.
_SETTLED_POWER = 0.02
# The variance function φ·μ. Its φ comes from the moments, as in a quasi-Poisson GLM.
_POISSONS = ("power", 1)


@dataclass(frozen=True)
class Regression:
    """The estimator's arguments. A `power` of None is to be estimated."""

    family: str
    power: float | None
    exposure: int | None
    offset: int | None
    is_varying: bool
    has_hurdle: bool


class RegressionFit(NamedTuple):
    """`fits` are those of the mean, and of any hurdle. The `certificate` is for all predictors."""

    predictors: tuple[Predictor, ...]
    head: MeanHead
    certificate: Certificate
    fits: list[AdditiveFit]


def fit_regression(problem: Problem, asked: Regression) -> RegressionFit:
    family = family_named(asked.family, asked.power or 1.5, problem.dispersion)
    if asked.has_hurdle:
        return _fit_hurdle(problem, family, asked)
    return _read_out(_fit(problem, family, asked), asked)


def _fit_hurdle(problem: Problem, family: Family, asked: Regression) -> RegressionFit:
    are_counts = family.variance_power == 1 and not problem.rows.tallies.fractions
    # Rare events come in proportion to the exposure, and so does a count's rate. A cost does not.
    zeros, sizes = Part(asked.exposure, -1.0), Part(asked.exposure, float(are_counts))
    of_sizes = sizes.of_sizes(problem)
    if are_counts and family.has_overdispersion:
        family = _truncated(problem.dispersion or MOST_TRUNCATION)
        of_sizes = of_sizes.with_loss_dispersion(None)  # What was given is a, and not φ.
    elif are_counts:
        family = TruncatedCounts()
    found = _read_out(_fit(of_sizes, family, asked), asked)
    of_zeros = zeros.of_zeros(problem, asked.offset).fit(Binomial()).fit
    size, size_power = sizes.split(found.predictors[0])
    zero, zero_power = zeros.split(of_zeros.predictors[0])
    truncation = cast(TruncatedCounts, found.fits[0].family).overdispersion if are_counts else None
    own = found.head.family, found.head.power, asked.exposure, found.head.outcome
    return RegressionFit(
        (size, *found.predictors[1:], values.replace(zero, name=ZERO)),
        HurdleHead("log", *own, truncation, size_power, zero_power),
        combined([found.certificate, of_zeros.certificate]),
        [*found.fits, of_zeros],
    )


def _fit(problem: Problem, family: Family, asked: Regression) -> Stage:
    """Parameters of the loss come from a rough fit. A varying dispersion then takes two turns."""
    if not asked.is_varying:  # Or the dispersion's own terms allow for such rows.
        problem = with_ungrouped_rows(problem, family)
    if asked.family == "huber":
        stage = _with_law(problem, fit_huber(problem))
    elif asked.family == "binomial":
        stage = _with_law(problem, fit_trials(problem, asked.is_varying))
    elif asked.is_varying or asked.power is None or _has_truncation(family):
        stage = _with_law(problem, problem.rough.fit(family))
        if not asked.is_varying:
            return _settled(problem, _next_family(problem, stage, asked), asked)
        stage = _with_family(problem, stage, asked)
    else:
        if not (family.link == "identity" or family.variance_function == _POISSONS):
            # Its law will need the sample, and a cluster is about to drop the rows.
            _ = problem.rows.sample
        return _with_law(problem, problem.fit(family, is_last=True))
    if not asked.is_varying:
        return stage
    stage = _with_law(problem, with_varying_dispersion(problem, stage, is_rough=True))
    stage = _with_family(problem, stage, asked)
    return _with_law(problem, with_varying_dispersion(problem, stage, is_rough=False))


def _settled(problem: Problem, family: Family, asked: Regression) -> Stage:
    """The full fit with parameters from a rough one; and again, if it moves Tweedie's power."""
    stage = _with_law(problem, problem.fit(family))
    family = _next_family(problem, stage, asked)
    if abs(family.variance_power - stage.model.outcome.power) < _SETTLED_POWER:
        return stage
    return _with_law(problem, problem.fit(family))


def _has_truncation(family: Family) -> bool:
    """Whether it is a truncated negative binomial, whose loss holds its a."""
    return family.is_truncated and family.variance_function[0] != "power"


def _truncated(overdispersion: float) -> TruncatedCounts:
    return TruncatedCounts(float(np.clip(overdispersion, LEAST_TRUNCATION, MOST_TRUNCATION)))


def _next_family(problem: Problem, stage: Stage, asked: Regression) -> Family:
    """With the parameters of the loss that this fit calls for."""
    model = stage.model
    if _has_truncation(model.family):
        return _truncated(model.outcome.dispersion)
    if asked.power is not None:
        return model.family
    is_fixed = bool(problem.dispersion)
    return Tweedie(laws.likeliest_power(problem.left_out(stage), model.outcome, is_fixed))


def _with_family(problem: Problem, stage: Stage, asked: Regression) -> Stage:
    """With the next family, and the law that goes with any new power."""
    family = _next_family(problem, stage, asked)
    if asked.power is not None:
        return stage.with_model(family=family)
    power = family.variance_power
    outcome = values.replace(stage.model.outcome, power=power, tweedie_power=power)
    return _with_law(problem, stage.with_model(family=family, outcome=outcome))


def _with_law(problem: Problem, stage: Stage) -> Stage:
    """With the parameters of the outcome's law that are not those of the fit."""
    outcome, rows = stage.model.outcome, cache(partial(problem.left_out, stage))
    if laws.may_be_amounts(outcome) and laws.has_many_more_zeros(rows(), outcome):
        outcome = values.replace(outcome, law="tweedie")
    if stage.model.reach < np.inf:
        return stage.with_model(outcome=laws.with_residuals(rows(), outcome))
    if outcome.law == "shares" or (outcome.law, outcome.power) == ("tweedie", 1):
        stage = stage.with_model(outcome=laws.with_point_masses(rows(), outcome))
    was_tested = outcome.law == "successes" and not outcome.is_varying
    if outcome.law in ("normal", "shares") or was_tested or problem.dispersion:
        return stage
    if (outcome.variance, outcome.power) != _POISSONS:
        return _with_likeliest_dispersion(stage, rows())
    return _without_tail(stage, rows()) if laws.may_have_tail(outcome) else stage


def _without_tail(stage: Stage, rows: LeftOutRows) -> Stage:
    """With the quasi-Poisson φ, unless a tail so inflates it that the law's median sinks to 0."""
    likeliest = _with_likeliest_dispersion(stage, rows)
    outcome = likeliest.model.outcome
    if outcome.variance_ratio == 1:
        return stage
    if outcome.law == "tweedie":  # Its share of zeros has moved with φ.
        factor = outcome.dispersion / stage.model.outcome.dispersion
        outcome = laws.with_point_masses(rows.scaled(factor), outcome)
    return likeliest.with_model(outcome=outcome)


def _with_likeliest_dispersion(stage: Stage, rows: LeftOutRows) -> Stage:
    outcome, terms = stage.model.outcome, stage.model.log_dispersion
    factor = laws.likeliest_factor(rows, outcome)
    if terms:
        terms = values.replace(terms, intercept=terms.intercept + math.log(factor))
    ratio = laws.variance_ratio(rows.scaled(factor), outcome)
    outcome = values.replace(outcome, dispersion=factor * outcome.dispersion, variance_ratio=ratio)
    return stage.with_model(outcome=outcome, log_dispersion=terms)


def _read_out(stage: Stage, asked: Regression) -> RegressionFit:
    fit, model, mean = stage.fit, stage.model, stage.model.predictor
    if not fit.family.is_canonical:
        mean = values.replace(mean, intercept=mean.intercept + balancing_shift(fit.solutions[0]))
    power = asked.power or model.outcome.power
    head = MeanHead(cast(Any, fit.family.link), asked.family, power, asked.exposure, model.outcome)
    predictors = tuple(filter(None, (mean, model.log_dispersion)))
    return RegressionFit(predictors, head, combined([fit.certificate, *stage.others]), [fit])
