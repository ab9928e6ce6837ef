"""A slice of benchmarks/sweep.py, with cells that no other test covers."""

import pytest
from sweep import cell, faults

CELLS = {
    "gaussian": ["heavy_tails"],
    "poisson": ["unseen_levels"],
    "negative_binomial": ["bootstrap"],
    "tweedie": ["far_values"],
    "gamma": ["uneven_weights"],
    "two_classes": ["sampled_by_target", "small_groups"],
    "three_classes": ["join"],
    "ordered_classes": ["rare_events"],
    "survival": ["sampled_by_target"],
    "skewed_quantiles": ["plain"],
    "variance": ["uneven_weights"],
    "nonnegative": ["short_and_wide", "plain"],
}


@pytest.mark.parametrize(("model", "hazard"), [(m, h) for m in CELLS for h in CELLS[m]])
def test_what_must_hold_anywhere(model, hazard):
    found = cell(model, hazard, seeds=3)
    assert not faults(found), found
