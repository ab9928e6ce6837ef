"""What a reader is told: misses, labels, the bars under a curve, and a notebook's summary."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from presented import compared
from reported import KINDS, NUMBER, fitted, table
from scipy.special import expit
from sklearn import config_context

import glasskern as gk
from glasskern.describing import wording
from glasskern.tables.schema import Column
from glasskern.validation.comparisons import Outcome, worst_misses
from glasskern.validation.groups import Grouping

TRUTHS = {
    "classes": lambda rng, mean: rng.random(len(mean)) < mean,
    "counts": lambda rng, mean: rng.poisson(mean),
    "costs": lambda rng, mean: rng.poisson(mean) * rng.gamma(2, 0.5, len(mean)),
    "amounts": lambda rng, mean: mean + rng.normal(size=len(mean)),
}


@pytest.mark.parametrize("kind", TRUTHS)
def test_a_true_model_is_seldom_marked(kind):
    rng, n = np.random.default_rng(0), 40_000
    mean, weights = expit(rng.normal(-2, 1, n)), rng.uniform(0.5, 2, n)
    outcome = Outcome("y", kind == "classes", 1.0 * TRUTHS[kind](rng, mean), mean, weights)
    levels = Grouping.of_every_level(Column("x", "text", tuple(map(str, range(500)))))
    misses = worst_misses([outcome.by([levels], [np.arange(n) % 500.0])])
    assert 0 < misses.n_marked <= 1.25 * misses.n_by_chance
    assert not misses.worst[0].is_beyond_chance


def test_the_worst_miss_is_where_the_rows_changed(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=3000), "zone": rng.choice(list("abcd"), 3000)})
    y = X["x"] + rng.normal(size=3000)
    model = gk.AdditiveRegressor().fit(X[:2000], y[:2000])
    rows = X[2000:], (y + 0.5 * (X["zone"] == "c"))[2000:]
    comparison, line, is_beyond_chance = worst_misses(compared(model, *rows).terms).worst[0]
    assert (comparison.title, line.label, is_beyond_chance) == ("zone", "c", True)
    assert line.miss == pytest.approx(0.5 * np.sqrt(line.count / 1.25), rel=0.3)
    gk.report(model, tmp_path / "report.html", *rows)
    page = (tmp_path / "report.html").read_text("utf-8")
    zone = page.split('<article id="term-1"')[1].split("</article>")[0]
    assert '<tr class="marked"><th scope="row"><span><span>c<' in zone
    assert "higher than expected" in zone


@pytest.mark.parametrize("width", [2, 5, 12, 24])
def test_different_labels_stay_different(width):
    rng = np.random.default_rng(width)
    for _ in range(100):
        words = ["".join(rng.choice(list("ab 東"), rng.integers(4))) for _ in range(30)]
        labels = [
            f"{'x' * 20}{a}{'y' * 15}{b}{'z' * 20}" for a, b in zip(words, words[::-1], strict=True)
        ]
        short = wording.told_apart(labels, width)
        assert len(set(short)) == len(set(labels))
        assert max(map(wording.display_width, short)) <= max(width, 4)


@pytest.mark.parametrize(
    ("estimator", "step"),
    [
        (gk.AdditiveRegressor, 0.5),
        (gk.AdditiveRegressor, pd.Timedelta(hours=1)),
        (gk.MultiQuantileRegressor, 1),
    ],
)
def test_equally_common_hours_have_level_bars(estimator, step):
    hours = np.arange(480) % 24
    X, y = pd.DataFrame({"hour": hours * step}), np.sin(hours / 4) + np.arange(480) % 7 / 7
    heights = gk.plot(estimator().fit(X, y), "hour").axes[0].patches[0].get_data().values
    np.testing.assert_allclose(heights, heights[0])


@pytest.mark.parametrize("kind", KINDS)
def test_a_notebook_shows_a_short_summary(kind):
    model = fitted(kind)[0]
    shown = model._repr_mimebundle_()
    assert shown == {"text/plain": repr(model), "text/html": model._repr_html_()}
    assert "Fitted on 600 rows" in shown["text/html"]
    assert len(shown["text/html"]) < 5000
    assert not any(tag in shown["text/html"] for tag in ("<img", "<script", "<i>", "<u>"))
    if hasattr(model, "summary"):
        assert NUMBER.replace("<", "&lt;").replace(">", "&gt;") in shown["text/html"]
        predictor = model.causes_[0] if kind == "competing" else "mean"
        assert "<img" not in model.summary(predictor=predictor)._repr_html_()
    gk.plot(model).savefig(io.BytesIO(), format="png", dpi=30)


def test_a_notebook_keeps_scikit_learns_ways():
    assert "sk-" in gk.AdditiveRegressor()._repr_mimebundle_()["text/html"]
    with config_context(display="text"):
        assert list(fitted("mean")[0]._repr_mimebundle_()) == ["text/plain"]


def test_a_miss_that_only_calibration_shows_leads_the_list(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 10))).add_prefix("x")
    y = X.sum(axis=1) + 0.08 * X.sum(axis=1) ** 2 + rng.normal(size=3000)
    model = gk.AdditiveRegressor(interactions=0).fit(X[:2000], y[:2000])
    gk.report(model, tmp_path / "report.html", X[2000:], y[2000:])
    page = (tmp_path / "report.html").read_text("utf-8")
    first = page.split('id="misses"')[1].split("<li>")[1]
    assert first.startswith('<a href="#calibration">By prediction')
    assert "beyond chance" in first


def test_a_series_at_typical_values_names_them(tmp_path):
    gk.report(fitted("forecast")[0], tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    said = re.search(r"throughout: .* at (\S+)\. For a real forecast", page)[1]
    assert float(said.replace("−", "-")) == pytest.approx(
        table()[0][NUMBER][:600].median(), abs=0.02
    )
