"""Pairs, bands, shapes, families and several classes, in each output."""

import numpy as np
import pandas as pd
import pytest
from presented import constant_scores, held_out_scores
from sklearn import metrics

import glasskern as gk


@pytest.fixture(scope="module")
def policies():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 800))
    X = pd.DataFrame({"a": a, "b": b * (1.1 - a), "years": rng.uniform(1, 3, 800)})
    X["region"] = rng.choice(["north", "south"], 800)
    rate = np.exp(1 + a + (a - 0.5) * (X["region"] == "north") + 6 * (a - 0.5) * (X["b"] - 0.3))
    X.loc[:29, "a"], X.loc[30:59, "a"] = np.nan, -9
    return X, pd.Series(rng.poisson(rate * X["years"]), name="claims")


@pytest.fixture(scope="module")
def counts(policies):
    return gk.AdditiveRegressor(
        family="poisson",
        exposure="years",
        special={"a": [-9]},
        shapes={"a": ("increasing", "convex")},
        interactions=[("a", "b"), ("region", "a")],
    ).fit(*policies)


@pytest.fixture(scope="module")
def grades(policies):
    return pd.qcut(policies[1], 3, ["low", "mid", "<top>"]).astype(str).rename("grade")


@pytest.fixture(scope="module")
def softmax(policies, grades):
    model = gk.AdditiveClassifier(special={"a": [-9]}, interactions=[("a", "b")])
    return model.fit(policies[0], grades)


def page_of(model, folder, *rows):
    gk.report(model, folder / "report.html", *rows)
    return " ".join((folder / "report.html").read_text("utf-8").split())


def test_bands_are_those_of_curve(counts):
    curve, corners = counts.curve("b"), gk.plot(counts, "b").axes[0].collections[0].get_paths()[0]
    middle = curve.iloc[len(curve) // 2]
    heights = corners.vertices[corners.vertices[:, 0] == middle["value"], 1]
    np.testing.assert_allclose(np.sort(heights), [middle["lower"], middle["upper"]])
    strokes = [line.get_ydata() for line in gk.plot(counts, "region").axes[0].lines[1::2]]
    np.testing.assert_allclose(strokes, counts.curve("region")[["lower", "upper"]])


def test_a_model_without_bands_promises_none(labelled):
    figure = gk.plot(gk.KernelLogisticClassifier().fit(*labelled), "weak")
    assert not figure.axes[0].collections
    assert not any("band" in text.get_text() for text in figure.texts)


@pytest.mark.parametrize("other", ["b", "region"])
def test_a_heat_map_is_red_where_the_pair_adds(counts, policies, other):
    main, side, key = gk.plot(counts, (other, "a")).axes
    assert [label.get_text() for label in side.get_xticklabels()] == ["−9", "missing"]
    assert sum(key.get_ylim()) == 0
    image, X = main.images[0], policies[0][60:]
    pixels, (left, right, bottom, top) = image.get_array(), image.get_extent()
    up = X["b"] if other == "b" else 1 * (X["region"] == "south")
    places = (up - bottom) / (top - bottom), (X["a"] - left) / (right - left)
    at = [np.clip(p * n, 0, n - 1).astype(int) for p, n in zip(places, pixels.shape, strict=False)]
    redness = pixels[at[0], at[1], 0] - pixels[at[0], at[1], 2]
    effects = counts.explain(X)["a & b" if other == "b" else "region & a"]
    assert np.corrcoef(redness, effects)[0, 1] > 0.8


def test_cells_without_data_are_grey(counts):
    corner = gk.plot(counts, ("a", "b")).axes[0].images[0].get_array()[-1, -1]
    np.testing.assert_allclose(corner[:3], 0.8, atol=0.1)


def test_the_report_words_a_rate_and_its_shapes(counts, policies, tmp_path):
    page = page_of(counts, tmp_path, *policies)
    for words in (
        "the log of expected claims per unit of years",
        "the exposure, which has no term",
        "their overall rate",
        "increasing, convex",
        "D²",
    ):
        assert words in page
    assert len(page) < 350_000  # The law's checks and the calculator's interval take 130,000.


def test_an_offset_is_named(policies, tmp_path):
    model = gk.AdditiveRegressor(offset="years", interactions=0).fit(*policies)
    assert "adds the offset years as it is" in page_of(model, tmp_path)


def test_each_class_has_a_line_and_a_map(softmax, policies, grades, tmp_path):
    lines = gk.plot(softmax, "b").axes[0].lines[1:]
    for name, line in zip(softmax.classes_, lines, strict=True):
        rows = policies[0].iloc[[-1] * len(line.get_xdata())].assign(b=line.get_xdata())
        np.testing.assert_allclose(line.get_ydata(), softmax.explain(rows)[name, "b"])
    assert [axes.get_label() for axes in gk.plot(softmax, ("a", "b")).axes].count("a & b") == 3
    titles = [axes.get_label() for axes in gk.plot(softmax).axes if axes.get_label()]
    assert titles == softmax.summary().index.tolist()
    page = page_of(softmax, tmp_path, policies[0], grades)
    assert "class &lt;top&gt;" in page
    assert "<top>" not in page


def test_several_classes_score_as_in_scikit_learn(softmax, policies, grades):
    X, weights = policies[0], np.arange(800) % 3
    shares = pd.Series(weights).groupby(grades).sum() / weights.sum()
    for scores, chances in (
        (held_out_scores, softmax.predict_proba(X)),
        (constant_scores, np.tile(shares, (800, 1))),
    ):
        likeliest = softmax.classes_[chances.argmax(axis=1)]
        expected = {
            "log-loss": metrics.log_loss(grades, chances, sample_weight=weights),
            "accuracy": metrics.accuracy_score(grades, likeliest, sample_weight=weights),
        }
        assert scores(softmax, X, grades, weights) == pytest.approx(expected)


def test_counts_score_as_in_scikit_learn(counts, policies):
    (X, y), weights = policies, np.arange(800) % 3
    flat = X["years"] * (weights @ y) / (weights @ X["years"])
    null = metrics.mean_poisson_deviance(y, flat, sample_weight=weights)
    for scores, predicted in ((held_out_scores, counts.predict(X)), (constant_scores, flat)):
        deviance = metrics.mean_poisson_deviance(y, predicted, sample_weight=weights)
        error = metrics.root_mean_squared_error(y, predicted, sample_weight=weights)
        expected = {"deviance": deviance, "D²": 1 - deviance / null, "RMSE": error}
        assert scores(counts, X, y, weights) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["counts", "softmax", "gamma", "tweedie", "negative_binomial"])
def test_the_model_file_keeps_everything(request, policies, name, tmp_path):
    X, y = policies
    if name in ("counts", "softmax"):
        model = request.getfixturevalue(name)
    else:
        model = gk.AdditiveRegressor(family=name, offset="b", interactions=0).fit(X, y + 1)
    gk.save(model, tmp_path / "model.json")
    loaded = gk.load(tmp_path / "model.json")
    assert loaded.get_params() == model.get_params()
    assert loaded.interactions_ == model.interactions_
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert loaded.explain(X).equals(model.explain(X))
    assert loaded.summary().equals(model.summary())
    assert all(loaded.curve(term).equals(model.curve(term)) for term in model.summary().index)
    if name != "softmax":
        np.testing.assert_array_equal(loaded.confidence_interval(X), model.confidence_interval(X))
        assert held_out_scores(loaded, X, y + 1) == held_out_scores(model, X, y + 1)
