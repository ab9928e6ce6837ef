"""Huber's M-estimator, with a threshold from the residuals' median size, and no gross outliers.

A bounded pull is still a pull. Where outliers all lie on one side, it would not fade with more
rows.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from glasskern.families.huber import Huber
from glasskern.families.location_scale import weighted_quantile
from glasskern.gam.regression.left_out import MeanModel
from glasskern.gam.regression.stages import Change, Problem, Stage
from glasskern.rows.batches import Batch
from glasskern.runtime import values
from glasskern.runtime.values import Floats

# In standard deviations. Huber's threshold keeps 95% of the efficiency under normal noise, which
# passes the other in one row of a million.
_THRESHOLD, _GROSS = 1.345, 5
# A threshold that is off by less than this factor gives all but the same fit.
_SETTLED, _MOST_FITS = 1.25, 3
# Of the target's own spread. After an exact fit, less would make outliers of all rows.
_LEAST_SCALE = 1e-3


def fit_huber(problem: Problem) -> Stage:
    rates = Huber().as_rates(problem.rows.sample)
    centre = weighted_quantile(rates.y, rates.weights, 0.5)
    spread = _scale(rates.y - centre, rates.weights) or 1.0
    stage, family = _fit(problem.rough, Huber(centre, _THRESHOLD * spread), None, spread)
    change = None  # Rows that a rough fit misses may only lie in an interaction.
    for _ in range(_MOST_FITS):
        stage, family = _fit(problem, family, change, spread)
        is_settled = abs(np.log(family.threshold / stage.model.reach)) < np.log(_SETTLED)
        if is_settled and (change or not _are_gross(stage.model, problem.rows.sample).any()):
            break
        change = partial(_without_gross_rows, stage.model)
    return stage


def _fit(
    problem: Problem, family: Huber, change: Change | None, spread: float
) -> tuple[Stage, Huber]:
    """With a robust dispersion; and the family that its residuals call for.

    The sandwich variance has (the share within the threshold)² in place of the mean curvature.
    """
    stage = problem.fit(family, change).with_model(reach=family.threshold)
    rows, outcome = problem.left_out(stage), stage.model.outcome
    residuals, deviations = (rows.y - rows.means) / rows.exposures, rows.deviations(outcome)
    scale = max(_scale(residuals, rows.weights), _LEAST_SCALE * spread)
    own = residuals * np.sqrt(rows.exposures) * deviations / np.hypot(deviations, rows.errors)
    noise = max(_scale(own, rows.weights), _LEAST_SCALE * scale)
    sizes = np.abs(residuals) / (_THRESHOLD * scale)
    efficiency = rows.mean(sizes <= 1) ** 2 / rows.mean(1 / np.maximum(sizes, 1))
    stage = stage.with_model(outcome=values.replace(outcome, dispersion=noise**2))
    return stage, Huber(family.centre, _THRESHOLD * scale, efficiency)


def _scale(residuals: Floats, weights: Floats) -> float:
    """A standard deviation from the median size; or, where most are 0, from that of the others."""
    zeros = float(np.average(residuals == 0, weights=weights))
    level = 0.5 if zeros < 0.5 else (1 + zeros) / 2
    return weighted_quantile(np.abs(residuals), weights, level) / float(ndtri(0.75))


def _without_gross_rows(model: MeanModel, batch: Batch) -> Batch:
    """They are put on the last fit, with next to no precision. The knots stay where they were."""
    is_gross = _are_gross(model, batch)
    y = np.where(is_gross, model.linear(batch) * batch.exposures, batch.y)
    return replace(batch, y=y).with_precisions(1 - 0.999 * is_gross)


def _are_gross(model: MeanModel, batch: Batch) -> np.ndarray:
    exposures = batch.exposures
    residuals = batch.y - exposures * model.linear(batch)
    return np.abs(residuals) > _GROSS * np.sqrt(model.dispersions(batch) * exposures)
