"""Families whose loss is convex in each predictor by itself, but not in all of them together.

Each predictor is fitted in turn, to the GLM that the family gives with the others held. That is the
RS algorithm of GAMLSS (Rigby and Stasinopoulos, 2005), or Smyth's (1989) double GLM, stopped after
two sweeps. Each fit's certificate speaks for that GLM alone. The rows must be in memory.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from glasskern.families.base import Family, Fitted
from glasskern.gam.fit import Settings, fit_additive
from glasskern.gam.terms.base import MainEffect
from glasskern.model.computation import predictor_values
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.runtime import values
from glasskern.runtime.progress import Progress


class Formula(NamedTuple):
    """One predictor's terms. The column after the table's last holds the first predictor."""

    effects: Sequence[MainEffect]
    settings: Settings


def sweep(
    rows: Batch,
    family: Family,
    formulas: Sequence[Formula],
    progress: Progress,
    before: Sequence[Fitted] = (),
) -> list[Fitted]:
    """Fit each predictor once. Without fits from `before`, it is a start, with no interactions."""
    latest = list(before)
    for k, (effects, settings) in enumerate(formulas):
        settings = settings if before else replace(settings, interactions=0, inference=False)
        latest[k : k + 1] = [fit_one(k, rows, family, Formula(effects, settings), latest, progress)]
    return latest


def fit_one(
    k: int,
    rows: Batch,
    family: Family,
    formula: Formula,
    latest: Sequence[Fitted],
    progress: Progress,
) -> Fitted:
    """Predictor k, with the `latest` fits of the others held."""
    working, glm = family.working(k, rows, latest)
    if any(each.column == rows.X.shape[1] for each in formula.effects):
        working = replace(working, X=np.column_stack([rows.X, latest[0].linear]))
    fit = fit_additive(LocalBatches.of(working), formula.effects, glm, formula.settings, progress)
    predictor = values.replace(fit.predictors[0], name=family.predictors[k])
    linear = predictor_values(predictor, np.asarray(working.X))
    found = predictor, fit.certificate, fit.interactions, linear, fit.left_out_predictors()
    return Fitted(glm, working.y, *found)
