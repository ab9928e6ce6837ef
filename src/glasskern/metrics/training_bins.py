"""The bins in which drift compares a column, with the share of the training rows in each.

A record holds them. For a file from before it did, they are made from what that file has: a
category's shares, the weights at a curve's knots, or a histogram.
"""

from dataclasses import dataclass

import numpy as np

from glasskern.functions.axes import NumberAxis, node_weights
from glasskern.model.record import Record
from glasskern.model.summaries import MOST_BINS, MOST_INTERVALS, Bins, Histogram, interval_starts
from glasskern.runtime.values import Floats, Ints


@dataclass(frozen=True)
class _KnotBins:
    """For a file without bins: runs of a curve's nodes. A row between two knots is shared."""

    axis: NumberAxis
    starts: Ints
    shares: Floats
    span = None

    def weights_of(self, x: Floats, weights: Floats) -> Floats:
        return np.add.reduceat(node_weights(self.axis, x, weights), self.starts)


AnyBins = Bins | _KnotBins


def training_bins(record: Record, j: int) -> AnyBins | None:
    """Those of column j: the record's own, or the best that an older file allows."""
    summary, column, model = record.summaries[j], record.schema.columns[j], record.as_prediction()
    if summary is None:
        return None
    if summary.bins:
        return summary.bins
    if column.has_levels:
        empty = summary.level_bins(column, record.n_rows)
        nodes = np.r_[np.arange(len(summary.shares)), np.nan]
        return empty.filled(empty.weights_of(nodes, np.r_[summary.shares, summary.gaps]))
    if model and model.head.explained:
        first = model.predictor(model.head.explained[0])
        profile = first.term((j,)).profile if (j,) in first.keys else None
        if profile and isinstance(axis := profile.axes[0], NumberAxis):
            n_knots, weights = len(axis.knots), np.maximum(profile.weights, 0)
            runs = interval_starts(weights[:n_knots], MOST_INTERVALS)
            starts = np.r_[runs, n_knots : axis.size]
            starts = np.unique(np.r_[starts[: MOST_BINS - 1], starts[-1]])
            return _KnotBins(axis, starts, np.add.reduceat(weights, starts))
    if summary.histogram is None:
        return None
    edges, shares = _merged(summary.histogram)
    shares = np.r_[shares * (1 - summary.gaps - summary.shares.sum()), summary.shares, summary.gaps]
    return Bins(edges, np.array(column.special, float), shares)


def _merged(histogram: Histogram) -> tuple[Floats, Floats]:
    """Inner edges and shares. A histogram's bin holds its lower edge, and not its upper one."""
    starts = interval_starts(histogram.shares, MOST_INTERVALS)
    shares = np.add.reduceat(histogram.shares, starts) / histogram.shares.sum()
    return np.nextafter(histogram.edges[starts[1:]], -np.inf), shares
