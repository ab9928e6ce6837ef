"""Ordered classes in a fit: the cuts go in as the baseline, and come out as thresholds."""

from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.estimators.shared.additive import Task
from glasskern.families.ordinal import Ordinal
from glasskern.gam.terms.baseline import Baseline
from glasskern.model.predictors import Predictor
from glasskern.rows.batches import Batch
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime import values as runtime_values
from glasskern.runtime.values import Floats


def ordinal_task(task: Task, n_classes: int) -> tuple[Task, Ordinal, tuple[int, ...]]:
    """Only the classes that some rows have take part. Their places are returned too."""
    weights = task.batches.total(partial(_class_weights, n_classes))
    seen = np.flatnonzero(weights)
    family = Ordinal.of_classes(weights[seen])
    periods = ValueWeights(np.arange(len(seen) - 1.0), family.shares)
    cuts = Baseline(len(task.features.columns), values=periods, proportional=True)
    batches = task.batches.map(partial(_among_seen, np.cumsum(weights > 0, dtype=float) - 1))
    task = task._replace(batches=batches, main_effects=[*task.main_effects, cuts])
    return task, family, tuple(seen.tolist())


def without_cuts(predictor: Predictor, cuts: int) -> tuple[Predictor, Floats, Floats]:
    """Without the term of the feature `cuts`; and the thresholds in it, with their covariances."""
    baseline = predictor.term((cuts,))
    places = baseline.axes[0].points[:-1]
    thresholds = -(predictor.intercept + baseline.function(places))
    rest = runtime_values.replace(predictor.without_feature(cuts), intercept=0.0)
    return rest, thresholds, predictor.covariances_of(cuts, places)


def _class_weights(n_classes: int, batch: Batch) -> Floats:
    return np.bincount(batch.y.astype(np.intp), batch.weights, n_classes).astype(float)


def _among_seen(places: Floats, batch: Batch) -> Batch:
    return replace(batch, y=places[batch.y.astype(np.intp)])
