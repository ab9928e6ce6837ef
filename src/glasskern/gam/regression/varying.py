"""A dispersion that varies: a second sum of terms, fitted in turns with the mean.

That is Smyth's (1989) double GLM. Squared residuals follow a gamma model with the log link, and the
mean is then fitted with each row's precision. Each certificate speaks for one with the other held.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import digamma

from glasskern.families.gamma import Gamma
from glasskern.functions.laws.base import variation
from glasskern.gam.fit import fit_additive
from glasskern.gam.regression.left_out import LeftOutRows, MeanModel
from glasskern.gam.regression.stages import Change, Problem, Stage
from glasskern.gam.terms.base import Shape
from glasskern.model.heads.base import LOG_DISPERSION
from glasskern.rows.batches import Batch
from glasskern.runtime import values
from glasskern.runtime.values import Floats

# Where the dispersion is only a part of the variance, a fit goes only a part of the way.
_PARTIAL_STEPS = 3
# A squared residual counts for at most so many times its own variance; or under Huber's loss, for
# that of three standard deviations. A mistyped y would else raise the dispersion all around it.
_MOST_SQUARE, _MOST_ROBUST_SQUARE = 25, 9
# The excess kurtosis of a law that is never negative, over its squared coefficient of variation.
# It is 1 for Poisson's and 6 for the gamma law, and only weighs the rows.
_KURTOSIS = 3
# No row's precision is more than so many times above or below the typical one.
_PRECISION_REACH = 1e4


def with_varying_dispersion(problem: Problem, stage: Stage, is_rough: bool) -> Stage:
    """The dispersion's terms, from this fit of the mean; and then the mean again."""
    outcome, tallies = stage.model.outcome, problem.rows.tallies
    n_rows = int(tallies.zeros + tallies.others)
    effects = [
        replace(each, shape=Shape()) for each in problem.effects if each.may_explain_spread(n_rows)
    ]
    if not effects:
        raise ValueError(
            'dispersion="varying" needs a column besides the time and groups of only a few rows.'
        )
    is_free = problem.settings.interactions == "auto"
    pairs = "auto" if is_free and not is_rough else 0
    settings = replace(problem.settings, interactions=pairs, max_order=2, term_smoothing={})
    settings = replace(settings, level_variances={})  # They are in the mean's units.
    settings = replace(settings, seeks_weak_pairs=False, weak_pairs={}, inference=not is_rough)
    model, is_whole_variance = stage.model, outcome.variance == "power" or outcome.law == "shares"
    for _ in range(1 if is_whole_variance else _PARTIAL_STEPS):
        squares = problem.rows.batches.map(partial(_squares, model)).held()
        fit = fit_additive(squares, effects, Gamma(), settings, problem.progress)
        terms = values.replace(fit.predictors[0], name=LOG_DISPERSION)
        dispersion = float(np.exp(terms.intercept))
        typical = values.replace(outcome, is_varying=True, dispersion=dispersion)
        model = replace(model, log_dispersion=terms, outcome=typical)

    change = partial(_with_precisions, model, stage.change)
    family = model.family.with_dispersion(model.outcome.dispersion)
    mean = problem.fit(family, change)
    model = replace(model, predictor=mean.model.predictor, row_worth=mean.model.row_worth)
    return Stage(mean.fit, model, stage.change, (fit.certificate,))


def _squares(model: MeanModel, batch: Batch) -> Batch:
    """φ times each row's squared residual over its mean, so that the mean is φ.

    The precision is k over that square's variance, for the share k = ∂ log V/∂ log φ.
    """
    rows, outcome = model.left_out(batch), model.outcome
    deviations = rows.deviations(outcome)
    squares, variances = (_deviances if outcome.law == "gamma" else _pearsons)(rows, model)
    shares = 2 * np.log(rows.scaled(1.01).deviations(outcome) / deviations) / np.log(1.01)
    most = _MOST_SQUARE * variances if model.reach == np.inf else _MOST_ROBUST_SQUARE
    y = rows.dispersions * np.clip(squares, 1e-6, most)  # An exact fit would leave no logarithm.
    return Batch(batch.X, y, batch.weights, None, None, shares / variances + 1e-12, batch.copies)


def _pearsons(rows: LeftOutRows, model: MeanModel) -> tuple[Floats, Floats]:
    """r·r′/V for the fitted residual r and the left-out one r′; and its variance, 2 + kurtosis."""
    deviations, variances = rows.deviations(model.outcome), np.full(len(rows.y), 2.0)
    fitted, left_out = (rows.y - np.array([rows.fitted, rows.means])) / deviations
    if model.family.link != "identity":
        room = rows.exposures - rows.means if model.family.is_share else np.inf
        variances += _KURTOSIS * (deviations / np.clip(room, 1e-9 * rows.means, rows.means)) ** 2
    return np.abs(fitted * left_out), variances


def _deviances(rows: LeftOutRows, model: MeanModel) -> tuple[Floats, Floats]:
    """The same of a gamma law's deviance residuals, which lose nothing of what y says of φ.

    Half the deviance has the mean log k − ψ(k), for the shape k.
    """
    shapes = np.minimum(variation(rows.means, rows.deviations(model.outcome)) ** -2, 1e10)
    halves = np.maximum(Gamma().loss_at_unit_mean(rows.y / np.array([rows.fitted, rows.means])), 0)
    squares = np.sqrt(halves).prod(axis=0) / (np.log(shapes) - digamma(shapes))
    return squares, np.full(len(squares), 2.0)


def _with_precisions(model: MeanModel, change: Change | None, batch: Batch) -> Batch:
    """Each row's is the variance at the typical dispersion, over that at its own."""
    exposures = batch.exposures
    means = exposures * model.family.mean_at(model.linear(batch))
    typical = np.full(len(batch), max(model.outcome.dispersion, model.outcome.least_dispersion))
    usual, own = (
        model.outcome.deviations(means, each, exposures) + 1e-300
        for each in (typical, model.dispersions(batch))
    )
    precisions = np.clip((usual / own) ** 2, 1 / _PRECISION_REACH, _PRECISION_REACH)
    return (change(batch) if change else batch).with_precisions(precisions)
