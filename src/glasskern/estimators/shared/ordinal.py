"""Ordered classes as a staged fit: the cuts go in as one more input, and come out as thresholds."""

from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.estimators.shared.additive import Task
from glasskern.families.ordinal import Ordinal
from glasskern.functions.axes import NumberAxis
from glasskern.gam.terms.columns import Input
from glasskern.model.predictors import Predictor
from glasskern.rows.batches import Batch
from glasskern.runtime import values as runtime_values
from glasskern.runtime.values import Floats


def ordinal_task(task: Task, n_classes: int) -> tuple[Task, Ordinal, tuple[int, ...]]:
    """Only the classes that some rows have take part. Their places are returned too."""
    weights = task.batches.total(partial(_class_weights, n_classes))
    seen = np.flatnonzero(weights)
    axis = NumberAxis(np.arange(len(seen) - 1.0), stepped=True)
    cuts = Input(len(task.features.columns), stages=axis, may_change=False)
    batches = task.batches.map(partial(_among_seen, np.cumsum(weights > 0, dtype=float) - 1))
    task = task._replace(batches=batches, inputs=[*task.inputs, cuts])
    return task, Ordinal.of_classes(weights[seen]), tuple(seen.tolist())


def without_cuts(predictor: Predictor, cuts: int) -> tuple[Predictor, Floats]:
    """The predictor without the term of the feature `cuts`, and the thresholds that it held."""
    baseline = predictor.term((cuts,))
    assert baseline.profile
    thresholds = -(predictor.intercept + baseline.function(baseline.profile.axes[0].points[:-1]))
    return runtime_values.replace(predictor.without_feature(cuts), intercept=0.0), thresholds


def _class_weights(n_classes: int, batch: Batch) -> Floats:
    return np.bincount(batch.y.astype(np.intp), batch.weights, n_classes).astype(float)


def _among_seen(places: Floats, batch: Batch) -> Batch:
    return replace(batch, y=places[batch.y.astype(np.intp)])
