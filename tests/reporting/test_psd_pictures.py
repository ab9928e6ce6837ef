import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import dates
from presented import constant_scores, held_out_scores
from scipy.stats import multivariate_normal

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.reporting.kinds.densities import Marginals
from glasskern.validation import densities

SIZE = "$x^$<b>"


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(densities, "_MOST_DRAWS", 80_000)


def drawn(model, term=None):
    figure = gk.plot(model, term)
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return figure.axes


@pytest.fixture
def page(tmp_path):
    def written(model, *rows):
        gk.report(model, tmp_path / "report.html", *rows)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return written


def test_a_curve_is_the_density_over_its_histogram(density):
    (axes,) = drawn(density, SIZE)
    x, heights = axes.lines[0].get_data()
    logs = density.marginal(SIZE).score_samples(pd.DataFrame({SIZE: x}))
    np.testing.assert_allclose(heights, np.exp(logs))
    bars = axes.patches[0].get_data()
    assert bars.values @ np.diff(bars.edges) == pytest.approx(1, abs=0.01)
    assert x[0] >= 0
    assert axes.get_xlabel() == SIZE


def test_draws_stand_in_where_a_bound_is_integrated_out(density):
    (marginal,) = Marginals(fitted_record(density)).of([2]).values()
    x, heights = marginal.grids[0][::6], marginal.heights[::6]
    exact = np.exp(density.marginal("depth").score_samples(pd.DataFrame({"depth": x})))
    assert not marginal.is_exact
    np.testing.assert_allclose(heights, exact, atol=0.07 * exact.max())


def test_an_intensity_is_a_rate_per_day_over_its_window(intensity):
    (axes,) = drawn(intensity)
    days, rates = axes.lines[0].get_data()
    assert np.trapezoid(rates, days) == pytest.approx(150, rel=0.01)
    assert axes.get_ylabel() == "events per day"
    np.testing.assert_allclose(axes.get_xlim(), dates.date2num(intensity.bounds["when"]))


def test_pairs_are_contours(density):
    assert [len(axes.collections) for axes in drawn(density)] == [0, 0, 0, 1, 1, 1]
    axes, _ = drawn(density, ("depth", "when"))
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("depth", "when")
    assert "2022" in [label.get_text() for label in axes.get_yticklabels()]


def test_a_conditional_is_drawn_where_its_mass_is(density, events):
    given = density.condition({"when": events["when"][0], SIZE: 6})
    (axes,) = drawn(given)
    assert not axes.patches
    assert given.probability({"depth": axes.get_xlim()}) > 0.99


def test_a_wide_array_shows_its_first_columns():
    model = gk.PSDDensity().fit(np.random.default_rng(0).normal(size=(20, 8)))
    figure = gk.plot(model)
    assert len(figure.axes) == 6 + 15
    assert any("the first 6 of 8" in text.get_text() for text in figure.texts)


@pytest.mark.parametrize("term", ["absent", ("when", "when"), (), ("when", SIZE, "depth")])
def test_a_bad_term_is_refused(density, term):
    with pytest.raises(ValueError, match=r"^term "):
        gk.plot(density, term)


def test_a_slice_holds_the_other_columns_at_their_medians(nonnegative):
    assert [axes.get_label() for axes in drawn(nonnegative)] == ["when", SIZE]
    (axes,) = drawn(nonnegative, SIZE)
    x, heights = axes.lines[-1].get_data()
    when = pd.Timestamp(fitted_record(nonnegative).summaries[0].typical, unit="s")
    np.testing.assert_allclose(heights, nonnegative.predict(pd.DataFrame({"when": when, SIZE: x})))


def test_a_density_is_scored_beside_the_best_gaussian(density, events):
    pair, rows = density.marginal([SIZE, "depth"]), events[[SIZE, "depth"]]
    assert held_out_scores(pair, rows) == {"mean log-likelihood": pair.score(rows)}
    best = multivariate_normal(rows.mean(), rows.cov(ddof=0)).logpdf(rows).mean()
    assert constant_scores(pair, rows, None) == {"mean log-likelihood": pytest.approx(best)}
    assert constant_scores(pair, rows[:1], None) == {}


def test_an_intensity_is_scored_beside_the_best_constant_rate(intensity, events):
    low, high = intensity.bounds["when"]
    best = np.log(150 / (high - low).total_seconds()) - 1
    assert constant_scores(intensity, events, None) == {"mean log-likelihood": pytest.approx(best)}


def test_each_report_gives_its_promise_picture_and_score(
    density, intensity, nonnegative, events, page
):
    for text, parts in (
        (page(density, events), ["add up to 1 within", "mean log-likelihood", "bounded from 0"]),
        (page(intensity, events), ["150 expected events", "window from 2021-01-01 up to"]),
        (page(nonnegative, events, events["depth"]), ["medians", "RMSE"]),
    ):
        for part in ("never", "<svg", "proven", *parts):
            assert part in text
        assert "<b>" not in text
        assert ('id="what-if"' in text) == ("RMSE" in parts)


def test_a_report_counts_rows_outside_the_bounds(density, events, page):
    text = page(density.marginal(SIZE), pd.DataFrame({SIZE: [-1.0]}))
    assert "rules out 1 row" in text
    assert "<strong>−∞" in text


def test_a_density_takes_no_target(density, events, page):
    with pytest.raises(ValueError, match="has no target"):
        page(density, events, events["depth"])
