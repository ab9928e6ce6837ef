import subprocess
import sys
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from presented import compared, given, presenter

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.model.heads import AnyHead
from glasskern.reporting import presenters
from glasskern.reporting.views.term_tables import table_lines
from glasskern.reporting.views.terms import term_view

# Neither in the order of the alphabet nor in that of their effects, and too long to stand abreast.
SIZES = ["rather small indeed", "of a middling size", "as large as they come"]


@pytest.fixture(scope="module")
def sized():
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=300)
    X = pd.DataFrame({"size": pd.Categorical.from_codes(codes, SIZES, ordered=True)})
    X["x"] = rng.random(300)
    return X, np.array([0, 3, 1])[codes] + X["x"] * codes + rng.normal(0, 0.2, 300)


def test_every_head_has_a_presenter():
    assert {head.__struct_config__.tag for head in get_args(AnyHead)} <= set(presenters._BY_KIND)


def test_presenters_load_no_plotting_library():
    code = "import sys, glasskern.reporting.presenters; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_what_the_command_asks(regressor, table, nonnegative, density, intensity, events):
    def flags(model):
        each = presenter(model)
        return each.has_target, each.is_sum_of_terms, each.counts_events

    assert flags(regressor) == (True, True, False)
    assert flags(nonnegative) == (True, False, False)
    assert flags(density) == (False, False, False)
    assert flags(intensity) == (False, False, True)
    assert presenter(regressor).coverage(given(*table)) == {}
    late = pd.DataFrame({"when": pd.to_datetime(["2022-01-01", "2030-01-01", "2031-01-01"])})
    assert presenter(intensity).count_outside(given(late, None, [1, 1, 0])) == 1


def test_an_ordered_category_keeps_its_order_in_terms_and_tables(sized):
    model = gk.AdditiveRegressor(interactions=[("size", "x")]).fit(*sized)
    panel = next(axes for axes in gk.plot(model).axes if axes.get_label() == "size")
    heat_map = gk.plot(model, ("size", "x")).axes[0]
    for axes in (panel, heat_map):
        assert [text.get_text()[:4] for text in axes.get_yticklabels()] == [s[:4] for s in SIZES]
    lines = table_lines(term_view(presenter(model).effects, (0,)))
    assert [line.label for line in lines] == SIZES
    assert next(t for t in compared(model, *sized).terms if t.title == "size").labels == SIZES


def test_an_ordered_category_keeps_its_order_in_a_fan(sized):
    (axes,) = gk.plot(gk.HeteroscedasticRegressor(interactions=0).fit(*sized), "size").axes
    assert [text.get_text() for text in axes.get_xticklabels()] == SIZES


def test_a_record_without_summaries_still_describes_its_columns(regressor):
    record = fitted_record(regressor)
    bare = presenters.presenter_of(replace(record, summaries=(None,) * len(record.summaries)))
    assert bare.column_notes(0) == presenter(regressor).column_notes(0)
    assert bare.column_notes(0)[-1] == "6.7% missing"


def test_a_non_negative_report_has_a_calculator_and_a_density_has_none(
    nonnegative, intensity, tmp_path
):
    for model, expected in ((nonnegative, True), (intensity, False)):
        gk.report(model, tmp_path / "report.html")
        assert ('id="what-if"' in (tmp_path / "report.html").read_text("utf-8")) == expected
