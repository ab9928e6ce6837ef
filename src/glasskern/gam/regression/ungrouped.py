"""Rows whose group is missing. Each is as a group of its own, so it is noisier than the others."""

from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.families.base import Family
from glasskern.gam.regression.left_out import MeanModel
from glasskern.gam.regression.stages import Problem
from glasskern.rows.batches import Batch
from glasskern.runtime import values


def with_ungrouped_rows(problem: Problem, family: Family) -> Problem:
    """With the precision that each row has. They would else raise the dispersion of all."""
    places = [each.column for each in problem.effects if each.is_absorbed]
    if not (places and family.has_dispersion) or family.is_share:
        return problem
    is_grouped = ~np.isnan(problem.rows.sample.X[:, places]).any(axis=1)
    if is_grouped.all() or not is_grouped.any():
        return problem
    model = problem.rough.fit(family).model
    rows = model.left_out(problem.rows.sample.rows(is_grouped))
    if not problem.dispersion:
        variances = rows.deviations(model.outcome) ** 2
        squares = (rows.y - rows.fitted) * (rows.y - rows.means) / variances
        dispersion = model.outcome.dispersion * max(rows.mean(squares), 1e-6)
        model = replace(model, outcome=values.replace(model.outcome, dispersion=dispersion))
    batches = problem.rows.batches.map(partial(_with_precisions, model, places))
    return replace(problem, rows=replace(problem.rows, batches=batches))


def _with_precisions(model: MeanModel, places: list[int], batch: Batch) -> Batch:
    """V/(V + what the variances of the row's missing groups add to it)"""
    profiles = (model.predictor.term((j,)).profile for j in places)
    spreads = [(each and each.standard_deviation) or 0.0 for each in profiles]
    errors = np.sqrt(np.square(spreads) @ np.isnan([batch.X[:, j] for j in places]))
    linear = model.linear(batch)
    means = batch.exposures * model.family.mean_at(linear)
    deviations = model.outcome.deviations(means, model.dispersions(batch), batch.exposures)
    added = batch.exposures * model.moves(linear, errors)
    return batch.with_precisions((deviations / np.hypot(deviations, added)) ** 2)
