"""The fit of one hazard: its clock, its strata, and then its terms."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from glasskern.estimators.fitting.cautions import warn_about
from glasskern.estimators.fitting.task import Task
from glasskern.families.clock import Clock
from glasskern.families.hazard import Hazard
from glasskern.families.strata import Strata, count_strata, demanded_strata
from glasskern.functions.axes import Axis, LevelAxis, NumberAxis
from glasskern.gam.fit import fit_additive
from glasskern.gam.inference.baseline_hazard import in_real_time, with_strata
from glasskern.gam.terms.base import MainEffect
from glasskern.gam.terms.baseline import Baseline
from glasskern.model.certificate import Certificate
from glasskern.model.heads.hazard import EventCounts
from glasskern.model.predictors import Predictor
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.training import TrainingSet
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import replace
from glasskern.tables.schema import Schema

# Each stratum adds steps to all the others' in the model file, and to an export.
_MOST_STRATA = 100
# Unasked, strata are sought in categories of so many levels, and in numbers of so many values.
_MOST_LEVELS, _MOST_VALUES = 30, 5


class FittedHazard(NamedTuple):
    predictor: Predictor
    certificate: Certificate
    counts: EventCounts


def named_strata(schema: Schema, name: Any, main_effects: list[MainEffect]) -> dict[int, Axis]:
    j = schema.position(name, "strata")
    column, effect = schema.columns[j], next((e for e in main_effects if e.column == j), None)
    if not effect or column.is_group or effect.shape.words:
        raise ValueError(
            f"strata names column {column.name!r}, which is the offset, holds groups or has a "
            "shape. It can have only one of those roles."
        )
    if len(column.levels) + column.pooled > _MOST_STRATA:
        raise ValueError(
            f"strata names column {column.name!r}, which has {len(column.levels) + column.pooled:,}"
            f" levels, and the most is {_MOST_STRATA}. Join some, or give it as groups."
        )
    return {j: LevelAxis(len(column.levels))}


def possible_strata(training: TrainingSet, main_effects: list[MainEffect]) -> dict[int, Axis]:
    found = dict[int, Axis]()
    for j in (each.column for each in main_effects if not each.shape.words):
        column = training.schema.columns[j]
        if column.has_levels:
            if len(column.levels) <= _MOST_LEVELS and not column.is_group:
                found[j] = LevelAxis(len(column.levels))
        elif 1 < len(values := training.values[j].values) <= _MOST_VALUES:
            found[j] = NumberAxis(values, np.sort(np.array(column.special, float)), stepped=True)
    return found


def chosen_strata(
    batches: Batches[Batch], clock: Clock, axes: Mapping[int, Axis], is_given: bool
) -> Strata | None:
    if not axes:
        return None
    candidates = count_strata(batches, clock, axes)
    return candidates[0] if is_given else demanded_strata(candidates, clock)


def fit_hazard(
    family: Hazard,
    task_with: Callable[[Callable[..., Baseline]], Task],
    lifetimes: Callable[[Batch], Batch],
    progress: Progress,
    is_last_use: bool,
) -> FittedHazard:
    """`lifetimes` turns the task's rows into those of this hazard."""
    starts = family.clock.axis(family.clock.intervals[:-1]).knots
    strata = family.strata.column if family.strata else None
    task = task_with(partial(Baseline, values=ValueWeights(starts, family.shares), strata=strata))
    batches = task.batches.map(lifetimes).map(family.with_histories)
    fit = fit_additive(
        batches, task.main_effects, family, task.settings, progress, is_last_use=is_last_use
    )
    warn_about(fit, task.settings, task.features)
    fitted, time = cast(Hazard, fit.family), task.main_effects[-1].column
    predictor = in_real_time(replace(fit.predictors[0], offset=task.offset), time, fitted.clock)
    counts = EventCounts(float(fitted.clock.events.sum()), starts)
    return FittedHazard(with_strata(predictor, time, fitted), fit.certificate, counts)
