"""Which rows are not independent: those of a group, of nearby dates, or that are copies.

Such rows form one cluster for a confidence interval, and stay in one fold.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glasskern.model.record import Record
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.rows.copies import cell_hashes, row_hashes, with_copies
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.cells import as_labels
from glasskern.tables.frames import as_frame
from glasskern.tables.schema import Column

# With fewer clusters than this, a variance is little more than a guess.
_FEW_GROUPS = 5
# Chance would give more of so many values a second outcome than one in twenty.
_MANY_VALUES, _FEW_MIXED = 30, 0.05


def held_grouping(groups: Sequence[Column], least: int = _FEW_GROUPS) -> Column:
    """The coarsest that has so many groups, or else the finest. Any nested in it is held too."""
    by_size = sorted(groups, key=lambda each: len(each.levels))
    return next((each for each in by_size if len(each.levels) >= least), by_size[-1])


def group_keys(record: Record, X: Any, least: int = _FEW_GROUPS) -> Ints | None:
    """A hash of each row's group, or 0 if it has none. Encoded, all new groups would be one."""
    if not (groups := [column for column in record.schema.columns if column.is_group]):
        return None
    column = held_grouping(groups, least)
    cells = as_frame(record.schema.select(X)).iloc[:, record.schema.names.index(column.name)]
    places, labels = as_labels(cells, column.kind)
    hashes = pd.util.hash_array(np.array([text or "" for text in labels], object))
    return np.asarray(np.where(list(map(bool, labels)), hashes, np.uint64(0))[places])


def group_labels(keys: Ints) -> Ints:
    """A row without a group stands alone."""
    return np.where(keys == 0, -1 - np.arange(len(keys)), pd.factorize(keys)[0])


def dates_of(record: Record, batch: Batch) -> Floats | None:
    model = record.as_prediction()
    return None if model is None or model.time is None else np.asarray(batch.X[:, model.time])


def cluster_labels(record: Record, batch: Batch, groups: Ints | None) -> Ints | None:
    """None if each row stands alone. T dates make √T runs, whose totals are nearly independent."""
    if (dates := dates_of(record, batch)) is not None:
        distinct, places = np.unique(dates, return_inverse=True)
        return np.asarray(places * max(math.isqrt(len(distinct)), 2) // len(distinct))
    if groups is not None:
        return group_labels(groups)
    return None if batch.copies is not None else copy_labels(batch)


def copy_labels(batch: Batch) -> Ints | None:
    """Equal for rows that are likelier to be copies than to be equal by chance, as a fit judges.

    A fit judges by how columns combine, which says little if only one has many values. So rows are
    copies too where many different ones repeat, and hardly any has two outcomes.
    """
    places, n_cells = pd.factorize(row_hashes(batch))[0], len(pd.unique(cell_hashes(batch)))
    most = min((1 + _FEW_MIXED) * n_cells, (1 - _FEW_MIXED) * len(batch))
    if n_cells >= _MANY_VALUES and places.max() + 1 < most and batch.y.any():
        return np.asarray(places)
    if places.max() + 1 == len(batch):
        return None
    whole = LocalBatches.of(replace(batch, copies=None))
    copies = with_copies(whole, {}, batch.X.shape, frequency_weights=False).whole.copies
    if copies is None:
        return None
    if_copied = np.bincount(places, batch.weights)[places] / batch.weights
    return np.where(copies > (1 + if_copied) / 2, places, -1 - np.arange(len(places)))
