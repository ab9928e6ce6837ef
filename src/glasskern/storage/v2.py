"""The migration of a version 2 file. Most fields that it lacks have a default that suits it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from glasskern.families import family_named
from glasskern.model.dropping import without_column
from glasskern.model.heads.mean import MeanHead
from glasskern.model.record import PredictionRecord, Record
from glasskern.model.summaries import MOST_INTERVALS, Bins, ColumnSummary, interval_starts
from glasskern.runtime.values import replace
from glasskern.tables.schema import Column


def later_arguments(estimator: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """What a model was fitted with if its file lacks an argument, where that is not the default."""
    if estimator == "MultiQuantileRegressor":
        return {"bounds": None}
    if estimator not in ("AdditiveClassifier", "AdditiveRegressor"):
        return {}
    is_ordinal = arguments.get("ordinal", False) is not False
    return {"max_order": 2, "proportional": True} if is_ordinal else {"max_order": 2}


def from_version_2(record: Record) -> Record:
    """Such a file may lack drift's bins, and kept a column whose last term edits had dropped."""
    record = with_outcome(with_bins(record))
    if not (isinstance(record, PredictionRecord) and record.is_edited):
        return record
    for j in reversed(range(len(record.schema.columns))):
        read = {record.source_of(k) for key in record.predictors[0].keys for k in key}
        if j not in {*read, *record.roles.values()}:
            record = without_column(record, j)
    return record


def with_outcome(record: Record) -> Record:
    """A regression's law follows from its family, as such a file knew no other.

    It does not say whether y was whole. But a Poisson fit to whole numbers never had a φ under 1.
    """
    model, dispersion = record.as_prediction(), record.choices.get("dispersion")
    if not (model and isinstance(head := model.head, MeanHead) and dispersion is not None):
        return record
    family = family_named(head.family, head.power)
    are_whole = dispersion >= 1 or not family.has_dispersion
    has_zeros = head.family == "tweedie" and head.power < 2
    outcome = family.first_outcome(dispersion, are_whole=are_whole, has_zeros=has_zeros)
    return replace(record, head=replace(head, outcome=outcome))


def with_bins(record: Record, by_exposure: bool = False) -> Record:
    """Each summary without drift's bins gets them, from its levels or its histogram."""
    summaries = list(record.summaries)
    for j, (column, summary) in enumerate(zip(record.schema.columns, summaries, strict=True)):
        if summary and not summary.bins:
            bins = replace(_bins(summary, column, record.n_rows), by_exposure=by_exposure)
            summaries[j] = replace(summary, bins=bins)
    return replace(record, summaries=tuple(summaries))


def _bins(summary: ColumnSummary, column: Column, n_rows: int) -> Bins:
    apart = np.r_[summary.shares, summary.missing]
    if column.has_levels:
        empty, levels = summary.level_bins(column, n_rows), np.arange(len(summary.shares))
        return empty.filled(empty.weights_of(np.r_[levels, np.nan], apart))
    edges, shares = np.empty(0), np.ones(1)
    if histogram := summary.histogram:
        # A histogram's bin holds its lower edge, and one of drift's its upper edge.
        starts = interval_starts(histogram.shares, MOST_INTERVALS)
        edges = np.nextafter(histogram.edges[starts[1:]], -np.inf)
        shares = np.add.reduceat(histogram.shares, starts) / histogram.shares.sum()
    ordinary = shares * max(1 - apart.sum(), 0)
    return Bins(edges, np.array(column.special, float), np.r_[ordinary, apart])
