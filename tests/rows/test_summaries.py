"""What a record keeps of each column: against NumPy, and however the rows are split."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import assert_same_summaries
from samples import SPECIAL_CODES, summarised_table

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.rows.training import TrainingSet
from glasskern.rows.value_weights import MAX_VALUES


@pytest.fixture(scope="module", params=["equal weights", "weighted"])
def fitted(request):
    X, weights = summarised_table()
    weights = weights if request.param == "weighted" else np.ones(len(X))
    model = gk.AdditiveRegressor(special=SPECIAL_CODES, interactions=0, max_knots=2)
    record = fitted_record(model.fit(X, np.zeros(len(X)), weights))
    return record, dict(zip(X, record.summaries, strict=True)), X, weights


@pytest.mark.parametrize("edges", [(0, None), (0, 1, 40, 7000, None)])
def test_split_batches_give_the_summaries_of_the_whole(fitted, edges):
    record, _, X, weights = fitted
    whole = Batch(record.schema.encode(X), None, weights)
    batches = LocalBatches([whole.rows(slice(*ends)) for ends in pairwise(edges)])
    training = TrainingSet(record.schema, batches, len(X), None, (), None)
    assert_same_summaries(training.record_fields()["summaries"], record.summaries)


def test_missing_values_codes_and_levels_are_shares_of_the_rows(fitted):
    record, summaries, X, _ = fitted
    assert_allclose([each.missing for each in summaries.values()], X.isna().mean())
    assert_allclose(summaries["income"].shares, [np.mean(X["income"] == c) for c in (-999, -1)])
    for name in ("town", "shop"):
        levels = record.schema.columns[X.columns.get_loc(name)].levels
        shares = [np.mean(X[name] == level) for level in levels]
        pooled = np.mean(X[name].notna() & ~X[name].isin(levels))
        assert_allclose(summaries[name].shares, [*shares, pooled])
        assert levels[int(summaries[name].typical)] == X[name].mode()[0]
    assert summaries["shop"].shares[-1] > 0
    assert summaries["empty"].histogram is None


@pytest.mark.parametrize("name", ["age", "income", "height", "constant"])
def test_the_median_and_the_histogram_equal_numpys(fitted, name):
    _, summaries, X, weights = fitted
    is_ordinary = X[name].notna() & ~X[name].isin(SPECIAL_CODES.get(name, []))
    x, weights = X[name][is_ordinary].to_numpy(), weights[is_ordinary]
    summary, bins = summaries[name], summaries[name].histogram
    # A column of many values is known only at so many quantiles.
    slack = 1e-12 if len(np.unique(x)) <= MAX_VALUES else 1.2 / MAX_VALUES
    low, high = np.quantile(x, [0.5 - slack, 0.5 + slack], weights=weights, method="inverted_cdf")
    assert low <= summary.typical <= high
    expected = np.histogram(x, bins.edges, weights=weights)[0] / weights.sum()
    assert_allclose(bins.shares, expected, rtol=0, atol=slack)
    assert bins.shares.sum() > 0.997
