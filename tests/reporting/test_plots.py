import io
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest

import glasskern as gk


def drawn(figure, **saving):
    figure.savefig(io.BytesIO(), format="png", dpi=30, **saving)
    return figure


def labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def curve_of(axes):
    return max(axes.lines, key=lambda line: len(line.get_xdata())).get_data()


def test_importing_loads_no_plotting_library():
    code = (
        "import sys, glasskern.validation.scorers; from glasskern import *; "
        "print({'matplotlib', 'jinja2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_grid_is_in_order_of_importance(regressor):
    titles = [axes.get_label() for axes in drawn(gk.plot(regressor)).axes if axes.get_label()]
    assert titles == regressor.summary().index.tolist()


def test_curves_are_the_models_own_and_share_a_scale(classifier):
    strong, weak = gk.plot(classifier).axes
    assert strong.get_ylim() == weak.get_ylim()
    x, effects = curve_of(strong)
    expected = classifier.explain(pd.DataFrame({"weak": 0.0, "strong": x}))["strong"]
    np.testing.assert_allclose(effects, expected)


def test_global_state_is_neither_changed_nor_obeyed(classifier):
    from matplotlib import pyplot

    plain = gk.plot(classifier, "weak")._repr_png_()
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):
        assert gk.plot(classifier, "weak")._repr_png_() == plain
        assert matplotlib.rcParams["font.size"] == 30
    assert plain.startswith(b"\x89PNG")
    assert pyplot.get_fignums() == []


def test_missing_values_and_special_codes_stand_beside_the_curve(regressor):
    curve, side = gk.plot(regressor, "income").axes
    assert curve.get_xlim()[0] > -100
    assert labels(side.xaxis) == ["−999", "missing"]
    marks = [line.get_ydata()[0] for line in side.lines if line.get_marker() == "o"]
    np.testing.assert_allclose(marks, regressor.curve("income")["effect"].iloc[-2:])


@pytest.mark.parametrize(
    ("n_rows", "outlier", "label"), [(12, 1e12, "up to\n1e12"), (500, -1e12, "down to\n−1e12")]
)
def test_an_outlier_does_not_flatten_the_picture(n_rows, outlier, label):
    x = np.linspace(0, 2, n_rows)
    model = gk.AdditiveRegressor().fit(np.r_[x, outlier][:, None], np.r_[x, 1])
    curve, side = gk.plot(model, 0).axes
    assert 1.5 < np.ptp(curve.get_xlim()) < 3
    assert labels(side.xaxis) == [label]


@pytest.mark.parametrize(("term", "label"), [("opened", "2022"), ("at", "12:00"), ("wait", "2 h")])
def test_time_is_shown_as_time(regressor, term, label):
    assert label in labels(drawn(gk.plot(regressor, term)).axes[0].xaxis)


def test_the_last_date_of_the_calendar_can_be_drawn():
    dates = np.array(["2020-01-01", "9999-12-31"] * 5, dtype="datetime64[s]")
    model = gk.AdditiveRegressor().fit(pd.DataFrame({"until": dates}), [0, 1] * 5)
    years = labels(drawn(gk.plot(model)).axes[0].xaxis)
    assert 8000 <= int(years[-1]) <= 9999


def test_levels_are_shown_as_text(regressor):
    (axes,) = drawn(gk.plot(regressor, "</script><b>"), bbox_inches="tight").axes
    shown = {text.get_text(): text for text in axes.get_xticklabels() + axes.get_yticklabels()}
    assert {"$x^$", "</script>", "größe", "東京"} <= shown.keys()
    assert not shown["$x^$"].get_parse_math()


def test_of_many_levels_the_weightiest_are_shown():
    codes = np.arange(1200) % 120
    X = pd.DataFrame({"shop": [f"a very long name that starts like the rest {i}" for i in codes]})
    figure = gk.plot(gk.AdditiveRegressor().fit(X, 1.0 * (codes == 77)), "shop")
    shown = labels(figure.axes[0].yaxis)
    assert len(set(shown)) == 40
    assert shown[0].endswith("rest 77")
    assert any("40 of 120 levels" in text.get_text() for text in figure.texts)


def test_an_unknown_term_is_refused(regressor):
    with pytest.raises(ValueError, match="names column 'age'"):
        gk.plot(regressor, "age")
