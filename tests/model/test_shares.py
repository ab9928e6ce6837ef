"""Reading by column: Shapley values, importances, and their pictures."""

from functools import partial
from itertools import permutations

import built
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_selection import SelectFromModel
from storage.saved.read import SAVED, recorded

import glasskern as gk
from glasskern.functions.axes import LevelAxis
from glasskern.tables.schema import Column

SMALL = {"max_knots": 5}
PAIR = {"interactions": [("a", "g")], **SMALL}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "noise"])
    X["g"] = np.where(X.a + rng.normal(size=300) > 0, "$u$", rng.choice(["v", "w"], 300))
    return X, 2 * X.a * (X.g == "v") + X.b + rng.normal(size=300) / 2


@pytest.fixture(scope="module")
def model(table):
    return gk.AdditiveRegressor(**PAIR).fit(*table)


def brute_force(model, row, background):
    def value(known):
        return model.predict(background.assign(**{c: row[c] for c in known})).mean()

    known, found = {}, pd.Series(0.0, background.columns)
    orders = list(permutations(background))
    for order in orders:
        for k, column in enumerate(order):
            before, after = frozenset(order[:k]), frozenset(order[: k + 1])
            known |= {each: value(each) for each in {before, after} - set(known)}
            found[column] += (known[after] - known[before]) / len(orders)
    return [value(()), *found]


def test_shares_are_shapley_values_with_pairs_and_a_triple():
    rng = np.random.default_rng(0)
    values = {"a": rng.normal(size=7), "b": rng.exponential(size=5), "c": [0, 1, 1, np.nan]}
    X = pd.MultiIndex.from_product([*values.values(), list("uuvw")], names=list("abcg"))
    X = X.to_frame(index=False)
    y = X.a * X.b * (1 + (X.g == "u")) + X.b * X.c.fillna(3) + rng.normal(size=len(X)) / 9
    terms = [("a", "b"), ("b", "c"), ("a", "b", "g")]
    model = gk.AdditiveRegressor(interactions=terms, **SMALL).fit(X, y)
    assert model.explain(X)["a & b & g"].std() > 0.05
    rows = X.sample(2, random_state=0).assign(a=[0.123, 9])
    wanted = [brute_force(model, row, X) for _, row in rows.iterrows()]
    assert_allclose(model.explain(rows, by="column"), wanted, atol=1e-9)


def test_columns_that_depend_on_each_other_are_taken_as_independent(model, table):
    X, row = table[0], table[0].head(1)
    by_level = [model.explain(X.assign(g=g))["a & g"] for g in sorted(set(X.g))]
    pair = pd.concat(by_level, axis=1, keys=sorted(set(X.g)))
    given_a, given_g = pair @ X.g.value_counts(normalize=True), pair[row.g[0]].mean()
    terms = model.explain(row).iloc[0]
    assert abs(given_a[0]) > 0.01
    wanted = terms.a + (terms["a & g"] + given_a[0] - given_g - given_a.mean()) / 2
    assert model.explain(row, by="column").a[0] == pytest.approx(wanted)


def test_a_column_without_a_term_gets_nothing():
    axis = built.even_axis(5)
    columns = [Column("a", "number"), Column("idle", "number"), Column("g", "text", ("u", "v"))]
    model = built.regressor(columns, {(0, 2): [axis, LevelAxis(2)]})
    X = pd.DataFrame({"a": [0.3, np.nan], "idle": [1, 2], "g": ["u", "v"]})
    found = model.explain(X, by="column")
    assert list(found) == ["(intercept)", "a", "idle", "g"]
    assert_allclose(found.sum(axis=1), model.predict(X))
    assert (found.idle == 0).all()
    assert (model.feature_importances_ > 0).tolist() == [True, False, True]
    with pytest.raises(ValueError, match="by must be"):
        model.explain(X, by="columns")


def lifetimes(y, causes):
    rng = np.random.default_rng(1)
    return pd.DataFrame({"t": rng.exponential(np.exp(-y / 2)), "e": rng.choice(causes, len(y))})


@pytest.mark.parametrize(
    ("estimator", "target", "predictor"),
    [
        (gk.AdditiveClassifier(**PAIR), lambda y: np.digitize(y, [-0.5, 0.5]), "mean"),
        (
            gk.AdditiveRegressor(family="poisson", hurdle=True, **PAIR),
            lambda y: np.floor(np.exp(y / 2)),
            "zero",
        ),
        (
            gk.AdditiveSurvival(interactions=[("a", "g"), ("b", "(time)")], **SMALL),
            lambda y: lifetimes(y, [0, 1, 1]),
            "mean",
        ),
        (gk.AdditiveSurvival(competing=True, **PAIR), lambda y: lifetimes(y, [0, 1, 2]), 2),
    ],
    ids=["classes", "hurdle", "survival", "competing"],
)
def test_every_kind_adds_up_and_is_drawn(table, estimator, target, predictor):
    X, y = table
    model = estimator.fit(X, target(y))
    terms, columns = (model.explain(X, by=by, predictor=predictor) for by in ("term", "column"))
    for label in model.classes_ if terms.columns.nlevels > 1 else [slice(None)]:
        assert list(columns[label]) == ["(intercept)", *X]
        assert_allclose(columns[label].sum(axis=1), terms[label].sum(axis=1), atol=1e-12)
    assert model.feature_importances_[1] > 2 * model.feature_importances_[2]
    assert gk.plot(model, row=X.head(1), predictor=predictor).axes[0].patches


def test_strata_are_measured_from_the_mean_row(table):
    X, y = table
    model = gk.AdditiveSurvival(strata="g", **PAIR | {"interactions": 0})
    model.fit(X, lifetimes(y, [0, 1, 1]))
    assert abs(model.explain(X)[["g", "g & (time)"]].sum(axis=1).mean()) > 0.01
    assert_allclose(model.explain(X, by="column").mean()[1:], 0, atol=1e-9)


def test_importances_are_the_spread_of_the_shares(model, table):
    spread = model.explain(table[0], by="column").std(ddof=0)[1:]
    assert_allclose(model.feature_importances_, spread, rtol=0.15)


@pytest.mark.parametrize("file", SAVED, ids=lambda file: f"{file.parent.name}-{file.name}")
def test_saved_files_are_read_by_column_or_refused(file):
    model, X = gk.load(file), recorded(file)[0]
    if not hasattr(model, "feature_importances_"):
        with pytest.raises(ValueError, match="sum of terms"):
            gk.plot(model, row=X[:1])
        return
    explain = partial(model.explain, X, predictor=next(iter(model._fitted.causes), "mean"))
    assert_allclose(explain(by="column").sum(axis=1), explain().sum(axis=1))
    assert len(model.feature_importances_) == model.n_features_in_
    assert model.feature_importances_.max() > 0


def test_select_from_model(table):
    selector = SelectFromModel(gk.AdditiveRegressor(**PAIR), threshold=0.1).fit(*table)
    assert list(selector.get_feature_names_out()) == ["a", "b", "g"]
    assert not hasattr(gk.AdditiveRegressor(), "feature_importances_")


def test_columns_that_max_terms_left_out_get_nothing(table):
    X, y = table[0][["noise", "a", "b", "g"]], table[1] + table[0].a
    selector = SelectFromModel(gk.AdditiveRegressor(max_terms=2, **PAIR), threshold=1e-9).fit(X, y)
    assert list(selector.transform(X).T[0]) == list(X.a)
    assert list(selector.get_feature_names_out()) == ["a", "b"]
    model, rows = selector.estimator_, X[["b", "a"]]
    found = model.explain(rows, by="column")
    assert list(found) == ["(intercept)", *X]
    assert_allclose(found, model.explain(rows).reindex(columns=found.columns, fill_value=0))
    assert_allclose(model.feature_importances_, found[X.columns].std(ddof=0))
    (axes,) = gk.plot(model, row=rows[:1]).axes
    labels = [text.get_text().split(" = ")[0] for text in axes.get_yticklabels()[1:-1]]
    assert [bar.get_width() for bar in axes.patches] == pytest.approx(found.loc[0, labels].tolist())


def test_a_waterfall_runs_from_the_intercept_to_the_prediction():
    names = [f"${j}$" for j in range(15)]
    terms = {(j,): [built.even_axis(4)] for j in range(15)}
    model = built.regressor([Column(name, "number") for name in names], terms)
    row = pd.DataFrame([[np.nan, *np.linspace(-1, 1, 14)]], columns=names)
    shares = model.explain(row, by="column").iloc[0]
    (axes,) = gk.plot(model, row=row[names[::-1]]).axes
    labels, bars = [text.get_text() for text in axes.get_yticklabels()], axes.patches
    largest = shares[1:].abs().idxmax()
    assert labels[1].startswith(f"{largest} = ")
    assert labels[-2] == "4 other columns"
    assert not axes.get_yticklabels()[1].get_parse_math()
    assert_allclose([bars[0].get_x(), bars[0].get_width()], shares[["(intercept)", largest]])
    assert_allclose(bars[-1].get_x() + bars[-1].get_width(), model.predict(row)[0])


def test_a_line_for_each_level(model):
    axes = gk.plot(model, "a", by="g").axes[0]
    assert [text.get_text() for text in axes.get_legend().texts] == ["$u$", "v", "w"]
    x, effects = axes.lines[2].get_data()
    rows = pd.DataFrame({"a": x, "b": 0, "noise": 0, "g": "v"})
    assert_allclose(effects, model.explain(rows)[["a", "g", "a & g"]].sum(axis=1))


def test_two_categories_have_a_key_and_count_the_levels_left_out():
    X = pd.MultiIndex.from_product([list("abcdefghijkl"), ["$u$", "v"] * 3], names=["k", "g"])
    X = X.to_frame(index=False)
    model = gk.AdditiveRegressor(interactions=[("k", "g")]).fit(X, np.arange(len(X)) % 5)
    texts = " ".join(text.get_text() for text in gk.plot(model, "k", by="g").texts)
    assert all(words in texts for words in ("by g", "● $u$", "● v", "2 rarer levels"))


def test_plot_refuses(model, table):
    for arguments, words in [
        ({"row": table[0]}, "one row"),
        ({"row": table[0][:1], "term": "a"}, "no term"),
        ({"by": "g"}, "needs one column"),
        ({"term": "b", "by": "g"}, "has no term"),
    ]:
        with pytest.raises(ValueError, match=words):
            gk.plot(model, **arguments)


def test_latitude_and_longitude_make_a_map(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"homeLat": rng.uniform(58, 62, 500), "homeLon": rng.uniform(0, 16, 500)})
    X = X[(X.homeLat < 60) | (X.homeLon < 8)]
    y = X.homeLat + rng.normal(size=len(X)) / 9
    model = gk.AdditiveRegressor(interactions=[tuple(X)], max_knots=10).fit(X, y)
    figure = gk.plot(model, tuple(X))
    axes = figure.axes[0]
    width, height = axes.get_position().size * figure.get_size_inches()
    assert_allclose(axes.get_xlim(), [0, 16], atol=0.2)
    assert height / width == pytest.approx(4 / (16 * np.cos(np.radians(60))), rel=0.03)
    pixels = axes.images[0].get_array()
    south, north, empty = (
        pixels[i, j, 0] - pixels[i, j, 2] for i, j in [(3, 9), (60, 9), (60, 60)]
    )
    assert south < -0.2 < -0.03 < empty < 0.03 < 0.2 < north
    gk.report(model, tmp_path / "report.html")
    assert "both columns and their pair" in (tmp_path / "report.html").read_text("utf-8")

    other = X.set_axis(["homeLat", "workLon"], axis=1)
    model = gk.AdditiveRegressor(interactions=[tuple(other)], **SMALL).fit(other, y)
    assert_allclose(gk.plot(model, tuple(other)).axes[0].get_xlim(), [58, 62], atol=0.2)


def test_the_mean_row_counts_exposure_before_an_edit_as_after_it():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.integers(6, size=800)}).assign(years=lambda X: 1 + X["x"])
    model = gk.AdditiveRegressor(family="poisson", exposure="years")
    shares = model.fit(X, rng.poisson(X["years"] * np.exp(X["x"] / 5))).explain(X, by="column")
    assert np.average(shares["x"], weights=X["years"]) == pytest.approx(0, abs=1e-9)
    edited = gk.edit(model, "(intercept)", 1.0, reason="A rise.")
    assert_allclose(edited.explain(X, by="column")["x"], shares["x"])


def test_a_banded_pair_is_drawn_to_the_end_of_its_last_band():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(18, 84, 800), "g": rng.choice(["a", "b"], 800)})
    y = X["age"] * (X["g"] == "a") + rng.normal(size=800)
    model = gk.AdditiveRegressor(interactions=[("age", "g")]).fit(X, y)
    banded = gk.discretize(model, X, y, edges={"age": [30, 60]})
    for figure in (gk.plot(banded, "age", by="g"), gk.plot(banded, ("age", "g"))):
        assert figure.axes[0].get_xlim()[1] > 83
    assert gk.plot(banded, row={"age": 40, "g": "a"}).axes
    with pytest.raises(ValueError, match=r"a table of one row.*got 0"):
        gk.plot(banded, row=0)


def test_a_density_is_explained_by_column_alone():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    model = gk.PSDDensity().fit(X)
    pd.testing.assert_frame_equal(model.explain(X, by="column"), model.explain(X))
    with pytest.raises(ValueError, match="by must be one of 'column'"):
        model.explain(X, by="term")
