"""A check that the columns rank ordered classes in the order that they were given.

The fit itself cannot tell, since a free curve can bend to put classes in nearly any order. So half
the rows give a score, the first axis of a correspondence analysis of the classes with bins of all
the columns. The other half tell whether the classes' mean scores both rise and fall.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from glasskern.gam.design.chunks import Chunk
from glasskern.gam.design.hashes import uniform_of
from glasskern.gam.fit import AdditiveFit
from glasskern.runtime.values import Floats, Ints
from glasskern.runtime.warning import warn
from glasskern.tables.targets import Label

# For each column. More would add more noise to the score than signal.
_N_BINS = 8
# In standard errors. Chance all but never reverses two classes by as much.
_CLEAR_STEP = 4
# Of the best order's correlation. Swapping two neighbours among six classes leaves 0.94.
_AS_WELL = 0.95


def warn_if_out_of_order(fit: AdditiveFit, classes: Sequence[Label], target: str | None) -> None:
    """Only the codes 0, 1, 2, … are checked: scikit-learn leaves those of recoded labels."""
    if set(classes) != set(range(len(classes))):
        return
    likelihood = fit.solutions[0].expansion.likelihood
    sizes = np.array([each.axis.size for each in fit.covariates[:-1]])
    scores = _first_axis(likelihood.rows.total(partial(_class_by_bin, len(classes), sizes)))
    if scores is None:
        return
    moments = likelihood.rows.total(partial(_class_moments, len(classes), sizes, scores))
    weights, sums, squares, squared_weights = moments
    if not weights.all():
        return
    means = sums / weights
    variance = max((squares.sum() - means @ sums) / weights.sum(), 1e-12)
    errors = np.sqrt(variance * squared_weights) / weights
    steps = np.triu((means - means[:, None]) / np.hypot(errors, errors[:, None]))
    if min(steps.max(), -steps.min()) > _CLEAR_STEP:
        found = [classes[k] for k in np.argsort(means)]
        warn(
            f"The data contradict the order {list(classes)} of the classes of {target!r}: the "
            f"columns rank them as {found}, or the reverse. scikit-learn's cross_val_predict and "
            "bagging recode labels by their sorted order. For those, list the labels themselves in "
            "ordinal. If the classes have no order, fit without ordinal."
        )


def _first_axis(table: Floats) -> Floats | None:
    """Each bin's score, from the leading singular vector of (observed − expected)/√expected.

    None if the given order explains the bins about as well. Where the columns part the classes
    sharply, many orders do, and the first axis is any of them.
    """
    table = table + 1e-9 * (table.mean() or 1)  # Most columns leave some bins empty.
    totals = table.sum(axis=1)
    expected = np.outer(totals, table.sum(axis=0)) / table.sum()
    residuals = (table - expected) / np.sqrt(expected)
    _, sizes, axes = np.linalg.svd(residuals, full_matrices=False)
    ranks = np.arange(len(table))
    given = np.sqrt(totals) * (ranks - np.average(ranks, weights=totals))
    if np.linalg.norm(given @ residuals) > _AS_WELL * sizes[0] * np.linalg.norm(given):
        return None
    scores: Floats = axes[0] * np.sqrt(table.sum() / table.sum(axis=0))
    return scores


def _class_by_bin(n_classes: int, sizes: Ints, chunks: list[Chunk]) -> Floats:
    table = np.zeros((n_classes, len(sizes) * _N_BINS))
    for chunk in chunks:
        weights = chunk.weights * (uniform_of(chunk.hashes) < 0.5)
        for bins in _bins(chunk, sizes):
            np.add.at(table, (chunk.y.astype(np.intp), bins), weights)
    return table


def _class_moments(n_classes: int, sizes: Ints, scores: Floats, chunks: list[Chunk]) -> Floats:
    """For each class: Σ w, Σ w·s, Σ w·s² and Σ copies·w², for the rows' scores s."""
    sums = np.zeros((4, n_classes))
    for chunk in chunks:
        weights = chunk.weights * (uniform_of(chunk.hashes) >= 0.5)
        own, places = scores[_bins(chunk, sizes)].sum(axis=0), chunk.y.astype(np.intp)
        factors = 1, own, own**2, chunk.copies * chunk.weights
        sums += [np.bincount(places, weights * each, n_classes) for each in factors]
    return sums


def _bins(chunk: Chunk, sizes: Ints) -> Ints:
    """Columns × rows, numbered through all the columns."""
    within = (chunk.positions[: len(sizes)] * _N_BINS / sizes[:, None]).astype(np.intp)
    return within + _N_BINS * np.arange(len(sizes))[:, None]
