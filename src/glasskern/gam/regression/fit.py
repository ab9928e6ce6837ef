"""The fit of a regression: its mean, then any varying dispersion, and last the outcome's law."""

import math
from dataclasses import dataclass, replace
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
from glasskern.gam.regression.robust import fit_huber
from glasskern.gam.regression.stages import Problem, Stage
from glasskern.gam.regression.trials import fit_trials
from glasskern.gam.regression.varying import with_varying_dispersion
from glasskern.model.certificate import Certificate, combined
from glasskern.model.heads.base import ZERO
from glasskern.model.heads.mean import LEAST_TRUNCATION, HurdleHead, MeanHead
from glasskern.model.predictors import Predictor
from glasskern.runtime import values

# A power that is off by less gives all but the same fit.
_SETTLED_POWER = 0.02


@dataclass(frozen=True)
class Regression:
    """The estimator's arguments. A `power` of None is to be estimated."""

    family: str
    power: float | None
    exposure: int | None
    is_varying: bool
    has_hurdle: bool


class RegressionFit(NamedTuple):
    """`fits` are those of the mean, and of any hurdle. The `certificate` is for all predictors."""

    predictors: tuple[Predictor, ...]
    head: MeanHead
    certificate: Certificate
    fits: list[AdditiveFit]


def fit_regression(problem: Problem, asked: Regression) -> RegressionFit:
    family = family_named(asked.family, asked.power or 1.5, problem.settings.dispersion)
    if not asked.has_hurdle:
        return _read_out(_fit(problem, family, asked), asked)
    variance, power = family.variance_function
    are_counts = power == 1 and not problem.tallies.fractions
    if are_counts:
        family = TruncatedCounts(0.0 if variance == "power" else MOST_TRUNCATION)
    # Rare events come in proportion to the exposure, and so does a count's rate. A cost does not.
    zeros, sizes = Part(asked.exposure, -1.0), Part(asked.exposure, float(are_counts))
    found = _read_out(_fit(sizes.of_sizes(problem), family, asked), asked)
    of_zeros = zeros.of_zeros(problem).fit(Binomial()).fit
    (size, size_power), (zero, zero_power) = (
        sizes.split(found.predictors[0]),
        zeros.split(of_zeros.predictors[0]),
    )
    truncation = getattr(found.fits[0].family, "overdispersion", None) if are_counts else None
    own = found.head.family, found.head.power, asked.exposure, found.head.outcome
    return RegressionFit(
        (size, *found.predictors[1:], values.replace(zero, name=ZERO)),
        HurdleHead("log", *own, truncation, size_power, zero_power),
        combined([found.certificate, of_zeros.certificate]),
        [*found.fits, of_zeros],
    )


def _fit(problem: Problem, family: Family, asked: Regression) -> Stage:
    if asked.family == "huber":
        stage = fit_huber(problem)
    elif asked.family == "binomial":
        stage = fit_trials(problem, asked.is_varying)
    elif asked.is_varying or asked.power is None or _has_truncation(family):
        stage = _with_family(problem, _with_law(problem, problem.rough.fit(family)), asked)
        if not asked.is_varying:
            stage = problem.fit(stage.model.family)
    else:
        if family.link != "identity":
            problem = problem.changed()  # Its sample is taken while a cluster has the rows.
        stage = problem.fit(family, is_last=True)
    if asked.is_varying:
        for is_rough in (True, False):
            stage = _with_law(problem, with_varying_dispersion(problem, stage, is_rough))
            stage = _with_family(problem, stage, asked) if is_rough else stage
        return stage
    stage = _with_law(problem, stage)
    if asked.power is None:
        family = _with_family(problem, stage, asked).model.family
        if abs(family.variance_function[1] - stage.model.outcome.power) > _SETTLED_POWER:
            stage = _with_law(problem, problem.fit(family))
    return stage


def _has_truncation(family: Family) -> bool:
    return family.is_truncated and family.variance_function[0] != "power"


def _with_family(problem: Problem, stage: Stage, asked: Regression) -> Stage:
    """With the parameters of the loss that this fit calls for."""
    model = stage.model
    if _has_truncation(model.family):
        a = float(np.clip(model.outcome.dispersion, LEAST_TRUNCATION, MOST_TRUNCATION))
        return stage.with_model(family=TruncatedCounts(a))
    if asked.power is not None:
        return stage
    is_fixed = problem.settings.dispersion is not None
    power = laws.likeliest_power(problem.left_out(stage), model.outcome, is_fixed)
    outcome = values.replace(model.outcome, power=power, tweedie_power=power)
    return _with_law(problem, stage.with_model(family=Tweedie(power), outcome=outcome))


def _with_law(problem: Problem, stage: Stage) -> Stage:
    """With the parameters of the outcome's law that are not those of the fit."""
    model, outcome = stage.model, stage.model.outcome
    if model.reach < np.inf:
        return stage.with_model(outcome=laws.with_residuals(problem.left_out(stage), outcome))
    has_only_variance = outcome.law == "shares" or (outcome.power == 1 and not outcome.is_whole)
    if has_only_variance and outcome.law != "gamma":
        return stage.with_model(outcome=laws.with_point_masses(problem.left_out(stage), outcome))
    is_pearsons = outcome.law == "normal" or (outcome.variance, outcome.power) == ("power", 1)
    if is_pearsons or has_only_variance or problem.settings.dispersion:
        return stage
    if outcome.law == "successes" and not outcome.is_varying:
        return stage
    rows = problem.left_out(stage)
    factor = laws.likeliest_factor(rows, outcome)
    if terms := model.log_dispersion:
        terms = values.replace(terms, intercept=terms.intercept + math.log(factor))
    ratio = laws.variance_ratio(replace(rows, dispersions=factor * rows.dispersions), outcome)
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
