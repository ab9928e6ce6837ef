"""The Huber fit: its threshold follows the residuals, and gross outliers are left out altogether.

A bounded pull is still a pull. Where outliers all lie on one side, it would not fade with more
rows.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.families.huber import Huber
from glasskern.gam.regression.laws import MAD_TO_DEVIATION
from glasskern.gam.regression.left_out import LeftOutRows, MeanModel
from glasskern.gam.regression.stages import Problem, Stage
from glasskern.rows.batches import Batch
from glasskern.runtime import values
from glasskern.runtime.values import Floats

# In standard deviations. Huber's threshold keeps 95% of the efficiency under normal noise, which
# passes the other in one row of a million.
_THRESHOLD, _GROSS = 1.345, 5
# A threshold that is off by less than this factor gives all but the same fit.
_SETTLED, _MOST_FITS = 1.25, 4
# Of the target's own spread. After an exact fit, less would make outliers of all rows.
_LEAST_SCALE = 1e-3


def fit_huber(problem: Problem) -> Stage:
    rates = Huber().as_rates(problem.sample)
    ones = np.ones(len(rates))
    plain = LeftOutRows(rates.y, rates.weights, *[ones] * 5)
    centre = float(plain.quantile(rates.y, 0.5))
    spread = _scale(plain, rates.y - centre) or 1.0
    family, stage = Huber(centre, _THRESHOLD * spread), None
    for k in range(_MOST_FITS):
        # Rows that a rough fit misses may only lie in an interaction.
        change = partial(without_gross_rows, stage.model) if stage and k > 1 else None
        stage = (problem if k else problem.rough).fit(family, change)
        stage = stage.with_model(reach=family.threshold)
        rows = problem.left_out(stage)
        residuals = (rows.y - rows.means) / rows.exposures
        scale = max(_scale(rows, residuals), _LEAST_SCALE * spread)
        noise = max(
            _scale(rows, residuals * np.sqrt(rows.exposures) * _own(rows, stage)), 1e-3 * scale
        )
        stage = stage.with_model(outcome=values.replace(stage.model.outcome, dispersion=noise**2))
        last, family = family, _huber(centre, _THRESHOLD * scale, rows, residuals)
        is_settled = abs(np.log(family.threshold / last.threshold)) < np.log(_SETTLED)
        if k and is_settled and (change or not _are_gross(stage.model, problem.sample).any()):
            break
    assert stage
    return stage


def _own(rows: LeftOutRows, stage: Stage) -> Floats:
    """The part of a left-out residual that is the row's own noise."""
    deviations = rows.deviations(stage.model.outcome)
    return deviations / np.hypot(deviations, rows.errors)


def _scale(rows: LeftOutRows, residuals: Floats) -> float:
    """From the median size; or, where most are 0, from the median of the others."""
    sizes = np.abs(residuals)
    level = 0.5 if rows.mean(sizes == 0) < 0.5 else (1 + rows.mean(sizes == 0)) / 2
    return float(MAD_TO_DEVIATION * rows.quantile(sizes, level))


def _huber(centre: float, threshold: float, rows: LeftOutRows, residuals: Floats) -> Huber:
    """The sandwich variance has (the share within the threshold)² in place of the curvature."""
    sizes = np.abs(residuals) / threshold
    return Huber(
        centre, threshold, rows.mean(sizes <= 1) ** 2 / rows.mean(1 / np.maximum(sizes, 1))
    )


def without_gross_rows(model: MeanModel, batch: Batch) -> Batch:
    """They are put on the last fit, with next to no precision. The knots stay where they were."""
    is_gross = _are_gross(model, batch)
    fitted = model.linear(batch) * (1 if batch.exposure is None else batch.exposure)
    return replace(batch, y=np.where(is_gross, fitted, batch.y), precision=1 - 0.999 * is_gross)


def _are_gross(model: MeanModel, batch: Batch) -> np.ndarray:
    exposures = np.ones(len(batch)) if batch.exposure is None else batch.exposure
    residuals = batch.y - exposures * model.linear(batch)
    return np.abs(residuals) > _GROSS * np.sqrt(model.dispersions(batch) * exposures)
