"""A regression on series with a state: its fit, and the head that goes with it."""

from typing import Any, cast

from glasskern.families import family_named
from glasskern.families.binomial import Shares
from glasskern.gam.regression.fit import Regression, fit_regression
from glasskern.gam.regression.stages import Problem
from glasskern.gam.series.clock import Clock
from glasskern.gam.series.fit import SeriesFit, fit_series
from glasskern.model.heads.mean import MeanHead
from glasskern.rows.batches import Batch


def fit_regression_in_time(
    rows: Batch, problem: Problem, asked: Regression, clock: Clock, n_jobs: int | None
) -> tuple[SeriesFit, MeanHead]:
    """The Huber family is the Gaussian one, with as many outliers as there may be."""
    power = asked.power or fit_regression(problem.rough, asked).head.power  # With a slow trend.
    tallies, is_robust = problem.rows.tallies, asked.family == "huber"
    family = family_named("gaussian" if is_robust else asked.family, power, problem.dispersion)
    of_trials = family.link == "logit"
    are_whole = tallies.are_trials if of_trials else not tallies.fractions
    facts: dict[str, Any] = {"are_whole": are_whole, "has_zeros": bool(tallies.zeros)}
    facts["trials"] = tallies.mean_exposure if of_trials else 1.0
    least = (
        1.0 if family.has_overdispersion else family.first_outcome(1.0, **facts).least_dispersion
    )
    given = Shares() if of_trials else family, problem.settings, clock, problem.progress
    fit = fit_series(rows, problem.effects, *given, least=least, is_robust=is_robust, n_jobs=n_jobs)
    outcome = family.first_outcome(fit.dispersion, **facts)
    return fit, MeanHead(cast(Any, family.link), asked.family, power, asked.exposure, outcome)
