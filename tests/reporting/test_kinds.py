from typing import get_args

import numpy as np
import pandas as pd
import pytest
from presented import compared, scored, scorer

import glasskern as gk
from glasskern.describing.models import describe
from glasskern.estimators.base import fitted_record
from glasskern.model.heads import AnyHead
from glasskern.model.reading.effects import Effects
from glasskern.reporting.kinds import LAYOUTS
from glasskern.reporting.terms.views import table_lines, term_view
from glasskern.validation import scorers

# Neither in the order of the alphabet nor in that of their effects, and too long to stand abreast.
SIZES = ["rather small indeed", "of a middling size", "as large as they come"]


@pytest.fixture(scope="module")
def sized():
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=300)
    X = pd.DataFrame({"size": pd.Categorical.from_codes(codes, SIZES, ordered=True)})
    X["x"] = rng.random(300)
    return X, np.array([0, 3, 1])[codes] + X["x"] * codes + rng.normal(0, 0.2, 300)


@pytest.mark.parametrize("table", [LAYOUTS, scorers._BY_KIND])
def test_every_head_has_a_layout_and_a_scorer(table):
    assert {head.__struct_config__.tag for head in get_args(AnyHead)} <= set(table)


def test_what_the_command_asks(regressor, table, nonnegative, density, intensity, events):
    def flags(model):
        each = scorer(model)
        return each.has_target, each.is_sum_of_terms, each.counts_events

    assert flags(regressor) == (True, True, False)
    assert flags(nonnegative) == (True, False, False)
    assert flags(density) == (False, False, False)
    assert flags(intensity) == (False, False, True)
    assert scorer(regressor).coverage(scored(regressor, *table)) == {}
    late = pd.DataFrame({"when": pd.to_datetime(["2022-01-01", "2030-01-01", "2031-01-01"])})
    assert scorer(intensity).count_outside(scored(intensity, late, None, [1, 1, 0])) == 1


def test_an_ordered_category_keeps_its_order_in_terms_and_tables(sized):
    model = gk.AdditiveRegressor(interactions=[("size", "x")]).fit(*sized)
    panel = next(axes for axes in gk.plot(model).axes if axes.get_label() == "size")
    heat_map = gk.plot(model, ("size", "x")).axes[0]
    for axes in (panel, heat_map):
        assert [text.get_text()[:4] for text in axes.get_yticklabels()] == [s[:4] for s in SIZES]
    lines = table_lines(term_view(Effects.of(fitted_record(model)), (0,)))
    assert [line.label for line in lines] == SIZES
    assert next(t for t in compared(model, *sized).terms if t.title == "size").labels == SIZES


def test_an_ordered_category_keeps_its_order_in_a_fan(sized):
    (axes,) = gk.plot(gk.HeteroscedasticRegressor(interactions=0).fit(*sized), "size").axes
    assert [text.get_text() for text in axes.get_xticklabels()] == SIZES


def test_a_shape_is_promised_in_plain_words(labelled):
    model = gk.AdditiveClassifier(shapes={"strong": "increasing"}).fit(*labelled)
    said = " ".join(describe(fitted_record(model)).promises)
    promise = "the probability that arrival is late never falls."
    assert f"As strong rises and the rest stays the same, {promise}" in said
    assert "weak" not in said


def test_a_bend_is_promised_only_of_the_log_odds(labelled):
    model = gk.AdditiveClassifier(shapes={"strong": "convex"}).fit(*labelled)
    said = " ".join(describe(fitted_record(model)).promises)
    assert "the log-odds that arrival is late only bends upward" in said
