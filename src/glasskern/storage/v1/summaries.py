"""Column summaries from what a version 1 file holds in their place.

That is the training weights in the profiles of terms, or histograms, or both. An offset, an
exposure and the columns of a conditional density have neither, and so get no summary.
"""

from collections.abc import Sequence

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.model.predictors import Predictor
from glasskern.model.summaries import ColumnSummary, Histogram
from glasskern.model.terms import Term
from glasskern.runtime.values import Floats, replace
from glasskern.storage.v1.layout import HistogramV1
from glasskern.tables.schema import Column, Schema

Summaries = tuple[ColumnSummary | None, ...]


def from_profiles(predictor: Predictor, schema: Schema) -> Summaries:
    return tuple(
        _from_term(predictor.term((j,)), column) if (j,) in predictor.keys else None
        for j, column in enumerate(schema.columns)
    )


def from_histograms(histograms: Sequence[HistogramV1 | None]) -> Summaries:
    """For the models that took only numbers, without gaps or special codes."""
    return tuple(
        ColumnSummary(old.median, 0.0, np.empty(0), _histogram(old)) if old else None
        for old in histograms
    )


def sharpened(
    summaries: Summaries, typical: Floats, histograms: Sequence[HistogramV1 | None]
) -> Summaries:
    """With the typical values and histograms of the rows themselves, where the file has them."""
    if typical.ndim != 1 or not len(summaries) == len(typical) == len(histograms):
        raise ValueError("each column needs a typical value and a place for a histogram")
    return tuple(
        replace(summary, typical=float(value), histogram=_histogram(old)) if summary else None
        for summary, value, old in zip(summaries, typical, histograms, strict=True)
    )


def _histogram(old: HistogramV1 | None) -> Histogram | None:
    return Histogram(old.edges, old.shares) if old else None


def _from_term(term: Term, column: Column) -> ColumnSummary | None:
    assert term.profile
    (axis,) = term.profile.axes
    weights = np.maximum(term.profile.weights, 0)  # Rounding can leave a weight just below 0.
    if not weights.any():
        return None
    if isinstance(axis, NumberAxis):
        return _from_knots(axis, weights, column)
    return ColumnSummary.of_levels(weights)


def _from_knots(axis: NumberAxis, weights: Floats, column: Column) -> ColumnSummary:
    """Each knot stands for the values that are nearer to it than to any other."""
    knots, shares = axis.knots, weights / weights.sum()
    ordinary, gaps = shares[: len(knots)], float(shares[-1])
    by_code = dict(zip(axis.special, shares[len(knots) : -1], strict=True))
    special = np.array([by_code.get(code, 0.0) for code in column.special], dtype=float)
    if not ordinary.any():
        return ColumnSummary(0.0, gaps, special)
    median = float(np.quantile(knots, 0.5, weights=ordinary, method="inverted_cdf"))
    if len(knots) == 1:
        return ColumnSummary(median, gaps, special)
    edges = np.r_[knots[0], knots[:-1] / 2 + knots[1:] / 2, knots[-1]]
    return ColumnSummary(median, gaps, special, Histogram(edges, ordinary / ordinary.sum()))
