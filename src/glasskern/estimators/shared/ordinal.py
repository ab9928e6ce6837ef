"""Ordered classes as a staged fit: the cuts go in as one more input, and come out as thresholds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.additive.fit import AdditiveFit
from glasskern.additive.terms.columns import Input
from glasskern.additive.terms.passes.chunks import Chunk
from glasskern.estimators.shared.additive import Task
from glasskern.families.ordinal import Ordinal
from glasskern.functions.axes import NumberAxis
from glasskern.model.predictors import Predictor
from glasskern.rows.batches import Batch
from glasskern.runtime import values as runtime_values
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.tables.targets import Label

# In standard errors. Chance all but never reverses two classes by as much.
_CLEAR_FALL = 4
# In log-odds. Without any effect, the means and their errors are all rounding.
_ROUNDING = 1e-9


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


def warn_if_out_of_order(fit: AdditiveFit, classes: Sequence[Label], target: str | None) -> None:
    """Under the model, each class has a higher mean η than the class below it.

    Only the codes 0, 1, 2, … are checked, which is what scikit-learn leaves of recoded labels.
    """
    if set(classes) != set(range(len(classes))):
        return
    expansion = fit.solutions[0].expansion
    work = partial(_class_moments, len(classes))
    weights, sums, squares, squared_weights = expansion.likelihood.total(
        expansion.coefficients, work
    )
    means = sums / weights
    variance = max((squares.sum() - means @ sums) / weights.sum(), 0)
    errors = np.sqrt(variance * squared_weights) / weights
    falls = -np.diff(means) - _CLEAR_FALL * np.hypot(errors[:-1], errors[1:])
    if falls.max() > _ROUNDING:
        found = [classes[k] for k in np.argsort(means)]
        warn(
            f"The data contradict the order {list(classes)} of the classes of {target!r}: the "
            f"columns rank them as {found}, or the reverse. scikit-learn's cross_val_predict and "
            "bagging recode labels by their sorted order. For those, list the labels themselves in "
            "ordinal. If the classes have no order, fit without ordinal."
        )


def _class_moments(n_classes: int, chunk: Chunk, linear: Floats) -> Floats:
    """For each class: Σ w, Σ w·η, Σ w·η² and Σ copies·w²."""
    factors, places = (1, linear, linear**2, chunk.copies * chunk.weights), chunk.y.astype(np.intp)
    return np.array([np.bincount(places, chunk.weights * each, n_classes) for each in factors])


def _class_weights(n_classes: int, batch: Batch) -> Floats:
    return np.bincount(batch.y.astype(np.intp), batch.weights, n_classes).astype(float)


def _among_seen(places: Floats, batch: Batch) -> Batch:
    return replace(batch, y=places[batch.y.astype(np.intp)])
