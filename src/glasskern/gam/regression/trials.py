"""The binomial fit of successes out of trials, which are independent unless the rows say not.

Independent trials are fitted just as a row for each would be. Otherwise a row's trials count for
fewer, by the weights of Williams (1982).
"""

from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.families.binomial import Binomial, Shares
from glasskern.gam.regression.laws import likeliest_factor, log_likelihood
from glasskern.gam.regression.stages import Problem, Stage
from glasskern.gam.units import choose_units
from glasskern.model.heads.outcome import Outcome
from glasskern.rows.batches import Batch
from glasskern.rows.weights import effective_rows
from glasskern.runtime import values

# The gain in log-likelihood that chance gives overdispersion in one table of a hundred.
_CLEAR_GAIN = 2.7
# A column with more values could follow the rows' own noise, and so hide it.
_FEW_VALUES = 12


def fit_trials(problem: Problem, is_varying: bool) -> Stage:
    """If the dispersion `is_varying`, this is only the start of that fit."""
    given, tallies = problem.dispersion, problem.rows.tallies
    if not tallies.are_trials:
        return problem.fit(Shares())
    are_single = tallies.mean_exposure <= 1 + 1e-12
    if are_single and (is_varying or (given and given != 1)):
        raise ValueError(
            "Each row is one trial, whose variance follows from its mean. Leave dispersion out."
        )
    if is_varying:
        stage = problem.rough.fit(Shares())
        return replace(stage, change=partial(_with_fewer_trials, stage.model.outcome))
    if are_single:
        return _trial_by_trial(problem)
    columns = problem.rows.sample.X.T
    are_cells = all(
        not each.needs_values or len(np.unique(columns[each.column])) <= _FEW_VALUES
        for each in problem.effects
    )
    independent = _trial_by_trial if are_cells else _independent
    if given and given <= 1:
        return independent(problem)
    stage = independent(problem) if are_cells and not given else problem.rough.fit(Shares())
    if not (outcome := _overdispersed(problem, stage)):
        return stage if are_cells else independent(problem)
    free = problem.with_loss_dispersion(1.0 if given else None)
    stage = free.fit(Shares(), partial(_with_fewer_trials, outcome)).with_model(outcome=outcome)
    if outcome := _overdispersed(problem, stage):
        return stage.with_model(outcome=outcome)
    return independent(problem)  # The rough fit had only missed an interaction.


def _overdispersed(problem: Problem, stage: Stage) -> Outcome | None:
    outcome = stage.model.outcome
    if given := problem.dispersion:
        return values.replace(outcome, dispersion=given)
    rows = problem.left_out(stage)
    factor = likeliest_factor(rows, outcome)
    gain = log_likelihood(rows, outcome, factor) - log_likelihood(rows, outcome, 0)
    is_clear = effective_rows(rows.weights, 1 / rows.observations) * gain > _CLEAR_GAIN
    return values.replace(outcome, dispersion=factor * rows.dispersions[0]) if is_clear else None


def _independent(problem: Problem) -> Stage:
    """Uneven weights may say how the rows were sampled, and a row's trials were drawn together.

    So then each row is one observation, whose own residual shows its noise.
    """
    if choose_units(problem.rows.batches, Shares()).is_even:
        return _trial_by_trial(problem)
    stage = problem.with_loss_dispersion(None).fit(Shares())
    return stage.with_model(outcome=values.replace(stage.model.outcome, dispersion=1.0))


def _trial_by_trial(problem: Problem) -> Stage:
    return problem.with_own_knots.with_loss_dispersion(None).fit(Binomial(), _one_kind_a_row)


def _one_kind_a_row(batch: Batch) -> Batch:
    """A row of the successes and one of the failures, each of which stands for so many trials."""
    trials = batch.exposures
    counts = np.r_[batch.y, trials - batch.y]
    kept = np.flatnonzero(counts)
    rows, counts = batch.rows(kept % len(batch)), counts[kept]
    copies = 1 / (rows.counts * counts)
    y = 1.0 * (kept < len(batch))
    return replace(rows, y=y, weights=rows.weights * counts, exposure=None, copies=copies)


def _with_fewer_trials(outcome: Outcome, batch: Batch) -> Batch:
    return batch.with_precisions(1 / outcome.trial_inflation(outcome.dispersion, batch.exposures))
