"""`family="auto"`: whether effects add or multiply."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glasskern.estimators.fitting.task import Task
from glasskern.families import family_named
from glasskern.gam.fit import fit_additive
from glasskern.gam.series.clock import Clock
from glasskern.gam.series.links import multiplies
from glasskern.gam.terms.base import MainEffect, refusal
from glasskern.rows.batches import Batch
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Ints

ADDING = "gaussian"
# Far finer than any difference between the two errors that matters.
_LOOSE_TOL = 1e-5
# With this share of zeros, or two in this last share of the rows, effects that add would predict
# less than 0. A lone zero is an outlier.
_MANY_ZEROS = 0.05


def family_name(
    asked: str | None, task: Task, whole: Batch | None, clock: Clock | None, progress: Progress
) -> str:
    """The family to fit. Series with a state have a `clock`, and their rows as one `whole`."""
    if asked not in (None, "auto"):
        return asked
    cause = _need_for_a_link(task)
    if asked is None and (cause or task.calendar.time is None):
        return ADDING
    if cause:
        raise ValueError(
            f'family="auto" chooses between "gaussian" and a log link, but {cause}. Name the '
            "family."
        )
    if clock and whole:
        return _of_series(whole, task.main_effects, clock, task.settings.max_knots)
    return _by_left_out_error(task, progress)


def _need_for_a_link(task: Task) -> str | None:
    """An exposure and a monotone shape mean the same under both links. These do not."""
    if task.offset is not None:
        return "offset is added to the mean under one, and to its log under the other"
    if task.settings.dispersion is not None:
        return "dispersion has other units under each"
    for each in task.main_effects:
        if each.shape.is_straight:
            return (
                f"the shape of column {task.features.names[each.column]!r} is that of the mean "
                "under one, and of its log under the other"
            )
    return None


def _of_series(rows: Batch, effects: Sequence[MainEffect], clock: Clock, max_knots: int) -> str:
    is_zero, dates = rows.y == 0, rows.X[:, clock.time]
    nears_zero = is_zero.mean() > _MANY_ZEROS
    nears_zero |= is_zero[dates >= np.nanquantile(dates, 1 - _MANY_ZEROS)].sum() > 1
    if not ((nears_zero and rows.y.min() == 0) or multiplies(rows, effects, clock, max_knots)):
        return ADDING
    return "gamma" if rows.y.all() else "poisson"


def _by_left_out_error(task: Task, progress: Progress) -> str:
    """The family with the lower left-out squared error, on a model of free curves alone.

    Tweedie's loss at y = 0 is √μ, which is steep without bound. With interactions, such a fit
    spends itself on the zeros and neglects the large values. So zeros call for Poisson's loss, μ.
    """
    batches, settings, time = task.batches, task.settings, task.calendar.time
    negatives, zeros, positives = batches.total(_count_signs)
    if negatives or not positives:
        return ADDING
    multiplying = "poisson" if zeros else "tweedie"
    free = [each.without_slope() for each in task.main_effects]
    tol = max(settings.tol, _LOOSE_TOL)
    cheap = replace(settings, interactions=0, tol=tol, inference=False)
    if any(not refusal([one, other]) for one in free if one.column == time for other in free):
        # Several series differ by their pairs. Without those, either link would fit badly.
        cheap = replace(cheap, interactions=settings.interactions)
    adding_error, multiplying_error = (
        fit_additive(batches, free, family_named(name), cheap, progress).left_out_error()
        for name in (ADDING, multiplying)
    )
    return multiplying if multiplying_error < adding_error else ADDING


def _count_signs(batch: Batch) -> Ints:
    return np.count_nonzero([batch.y < 0, batch.y == 0, batch.y > 0], axis=1)
