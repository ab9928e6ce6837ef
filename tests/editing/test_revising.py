"""`discretize` and `edit`: steps on round edges, edits that are exact, and shapes that survive."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import cohort

import glasskern as gk
from glasskern.editing.edges import best_edges, round_edges
from glasskern.rows.value_weights import ValueWeights

GRADES = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
SHAPES = {"income": "decreasing", "age": "increasing", "grade": "increasing"}


def loans(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.lognormal(10, 0.5, n),
            "age": rng.integers(18, 80, n),
            "debt": rng.exponential(900, n) * (rng.random(n) < 0.4),
            "region": rng.choice(["north", "south", "east"], n),
            "grade": pd.Categorical.from_codes(rng.integers(0, 3, n), dtype=GRADES),
        }
    )
    y = 20 - 2 * np.log(X["income"]) + X["age"] / 40 * (1 + (X["region"] == "east"))
    y += (X["debt"] > 0) + np.sin(X["debt"] / 700) + X["grade"].cat.codes / 2 + rng.normal(size=n)
    X.loc[:59, "income"], X.loc[60:99, "debt"] = np.nan, -1
    return X, y


@pytest.fixture(scope="module")
def smooth():
    pairs = [("age", "region"), ("income", "debt")]
    return gk.AdditiveRegressor(shapes=SHAPES, interactions=pairs, special={"debt": [-1]}).fit(
        *loans()
    )


@pytest.fixture(scope="module")
def stepped(smooth):
    return gk.discretize(smooth, *loans(), max_bands=6)


def edges_of(model, column):
    curve = model.curve(column)
    return curve["value"][curve["kind"] == "value"].tolist()[1:]


def is_edited(model, cells, values):
    """Among the levels, or from the first value to the last, or from its band to the last's."""
    if cells.name == "grade":
        return cells.isin(values)
    if model.history_ and model.history_[0]["action"] == "discretize":
        cells, values = (
            pd.Series(np.digitize(each, edges_of(model, cells.name))).where(pd.notna(each))
            for each in (cells, values)
        )
    return cells.between(min(values), max(values))


def assert_shapes_hold(model, rng):
    rows = loans()[0].sample(29, random_state=rng).assign(debt=rng.choice([-1, 0, 300, 1e9], 29))
    for column, sign, values in (
        ("income", -1, np.r_[-1e12, np.geomspace(1e3, 3e5, 150), 1e12]),
        ("age", 1, np.r_[-1e9, np.arange(10, 90, 0.5), 1e9]),
    ):
        values = np.union1d(values, edges_of(model, column))
        grid = rows.loc[rows.index.repeat(len(values))].assign(**{column: np.tile(values, 29)})
        with warnings.catch_warnings(action="ignore"):  # Of the many gaps.
            found = model.predict(grid).reshape(29, -1)
        assert (sign * np.diff(found) >= -1e-11).all()
    by_grade = [model.predict(rows.assign(grade=grade)) for grade in GRADES.categories]
    assert (np.diff(by_grade, axis=0) >= -1e-11).all()


def test_steps_lie_on_round_edges_and_cost_little(smooth, stepped):
    X, y = loans(3000, 1)
    assert stepped.score(X, y) > smooth.score(X, y) - 0.03
    assert stepped.certificate_.converged
    assert stepped.interactions_ == smooth.interactions_
    assert stepped.history_ == [{"action": "discretize", "max_bands": 6, "rows": 1500}]
    assert smooth.history_ == []
    for column in ("income", "age", "debt"):
        edges = edges_of(stepped, column)
        assert 1 < len(edges) < 6
        assert [float(f"{edge:.3g}") for edge in edges] == edges
        inside = X.assign(**{column: X[column].clip(upper=edges[-1])})
        assert np.array_equal(stepped.predict(inside), stepped.predict(X))
    assert edges_of(stepped, "debt")[0] <= 50  # The point mass at 0 is a band of its own.


def test_a_band_holds_its_lower_edge(smooth):
    model = gk.discretize(smooth, *loans(), edges={"age": [25, 40.5], "debt": []})
    ages = [0, np.nextafter(25, 0), 25, np.nextafter(40.5, 0), 40.5, 200]
    found = model.predict(loans()[0].iloc[[200] * 6].assign(age=ages))
    assert np.array_equal(found[::2], found[1::2])
    assert len(set(found)) == 3
    assert edges_of(model, "debt") == []


def test_the_chosen_edges_are_the_best_of_those_tried():
    rng = np.random.default_rng(0)
    summary = ValueWeights(np.arange(12.0), rng.uniform(1, 2, 12))
    effects = np.cumsum(rng.normal(size=(12, 2)), axis=0)

    def error(edges):
        bands = pd.Series(np.digitize(summary.values, edges))
        means = np.array(
            [np.average(effects[bands == k], 0, summary.weights[bands == k]) for k in bands]
        )
        return summary.weights @ np.sum((effects - means) ** 2, axis=1)

    tried = round_edges(summary, "number")[0]
    best = min(error([a, b]) for a in tried for b in tried if a < b)
    assert error(best_edges(summary, effects, "number", 3, 0)) == pytest.approx(best)


def test_other_kinds_of_model_become_steps(tmp_path):
    X, y = cohort(600)
    X["day"] = pd.Timestamp("2020") + pd.to_timedelta(300 * X["c"], "D")
    X["wind"] = 360 * np.random.default_rng(0).random(600)
    score = X["a"] + X["c"] + 2 * np.cos(np.radians(X["wind"])) - np.log(y["time"])
    X, grades = X.drop(columns="c"), np.digitize(score, [1, 3])
    for model, target in [
        (gk.AdditiveSurvival(interactions=[("a", "(time)")]), y),
        (gk.AdditiveClassifier(ordinal=[2, 1, 0], cycles={"wind": 360}), grades),
        (gk.AdditiveClassifier(), grades),
        (gk.AdditiveRegressor(family="auto", cycles={"day": "week"}), np.exp(score / 3)),
    ]:
        steps = gk.discretize(model.fit(X, target), X.assign(unused=1).iloc[:, ::-1], target)
        assert steps.score(X, target) > model.score(X, target) - 0.1
        assert all(day == day.floor("D") for day in edges_of(steps, "day") if day > X["day"].min())
        gk.save(steps, tmp_path / "steps.json")
        assert np.array_equal(gk.load(tmp_path / "steps.json").predict(X), steps.predict(X))


def test_an_edit_is_exact_and_changes_nothing_else(smooth, tmp_path):
    X, _ = loans()
    before = smooth.predict(X)
    model = gk.edit(smooth, "debt", {500: 0.25, 1500: -1, -1: 2, None: 3}, reason="Committee <b>")
    debts = [np.nextafter(500, 0), 500, 750, 1500, np.nextafter(1500, 2000), -1, np.nan, 0]
    rows = X.iloc[[200] * 8].assign(debt=debts)
    found, old = model.explain(rows), smooth.explain(rows)
    expected = old["debt"].to_numpy().copy()
    expected[[1, 2, 3, 5, 6]] = 0.25, -0.0625, -1, 2, 3
    assert_allclose(found.pop("debt"), expected, atol=1e-12)
    pd.testing.assert_frame_equal(found, old.drop(columns="debt"))
    assert np.array_equal(smooth.predict(X), before)

    gk.save(model, tmp_path / "model.json")
    for each in (model, gk.load(tmp_path / "model.json")):
        assert each.certificate_ is None
        assert [change["reason"] for change in each.history_] == ["Committee <b>"]
        assert each.curve("debt")["lower"].isna().all()
        assert each.contrast("debt", 0, 750)["lower"].isna().all()
        assert each.summary()["p_value"].isna().all()
        with pytest.raises(ValueError, match="was edited"):
            each.confidence_interval(X)
    gk.report(model, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Committee &lt;b&gt;" in page
    assert "Certified" not in page


def test_levels_bands_and_cells_are_set_and_terms_dropped(stepped):
    X, _ = loans()
    first, second = edges_of(stepped, "debt")[:2]
    model = gk.edit(stepped, "debt", {(first + second) / 2: 9}, reason="A band")
    model = gk.edit(model, "region", {"south": -4}, reason="A level")
    model = gk.edit(model, ("region", "age"), {("north", 200): 7}, reason="A cell")
    model = gk.edit(model, ("income", "debt"), None, reason="Hard to explain")
    found = model.explain(X)
    assert ((found["debt"] == 9) == X["debt"].between(first, second, "left")).all()
    assert ((found["region"] == -4) == (X["region"] == "south")).all()
    is_set = (X["region"] == "north") & (X["age"] >= edges_of(stepped, "age")[-1])
    assert ((found["age & region"] == 7) == is_set).all()
    assert model.interactions_ == [("age", "region")]
    assert len(model.history_) == 5


def test_a_refit_keeps_what_was_edited():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=900), "flag": rng.random(900) < 0.5})
    X["b"] = X["a"] + rng.normal(size=900) / 2
    y = 3 * X["a"] + X["flag"] + rng.normal(size=900) / 2
    model = gk.AdditiveRegressor(shapes={"b": "linear"}, interactions=0).fit(X, y)
    model = gk.edit(model, "flag", {True: 5, False: 4}, reason="By law")
    model = gk.edit(model, "a", None, reason="Not allowed", X=X, y=y)
    assert list(model.explain(X)) == ["(intercept)", "flag", "b"]
    assert set(model.explain(X)["flag"]) == {4, 5}
    rest = y - model.explain(X)["flag"]
    assert_allclose(
        model.predict(X) - y + rest, np.polyval(np.polyfit(X["b"], rest, 1), X["b"]), atol=0.02
    )
    assert model.certificate_.converged
    alone = gk.edit(model, "b", None, reason="Nor this", X=X, y=y)
    assert alone.predict(X).mean() == pytest.approx(y.mean(), abs=1e-4)


@pytest.mark.parametrize("start", ["smooth", "stepped"])
def test_random_edits_break_no_shape(start, request):
    model, rng, (X, y), outcomes = (
        request.getfixturevalue(start),
        np.random.default_rng(0),
        loans(),
        [],
    )
    for trial in range(30):
        column = rng.choice(["income", "age", "grade"])
        values = X[column].dropna().sample(rng.integers(1, 4), random_state=trial).unique().tolist()
        old = model.curve(column, at=values)["effect"]
        effects = dict(
            zip(
                values,
                old
                + rng.normal(0, 0.05 if start == "smooth" else 0.5) * rng.integers(0, 2, len(old)),
                strict=True,
            )
        )
        rows = {"X": X, "y": y} if trial % 10 == 9 else {}
        before = model.predict(X)
        try:
            edited = gk.edit(model, column, effects, reason="A trial", **rows)
        except ValueError as error:
            outcomes.append(str(error))
            continue
        assert_shapes_hold(edited, rng)
        assert np.array_equal(model.predict(X), before)
        if not rows:
            is_outside = ~is_edited(model, X[column], values).to_numpy()
            assert_allclose(edited.predict(X)[is_outside], before[is_outside], atol=1e-12)
        model = edited
    assert 3 < len(outcomes) < 27
    assert all("would break that" in each or "one band" in each for each in outcomes)


def test_a_term_that_offsets_others_is_not_dropped():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(500, 3)), columns=list("abc"))
    terms = [("a", "b"), ("a", "c"), ("a", "b", "c")]
    model = gk.AdditiveRegressor(shapes={"a": "increasing"}, interactions=terms, max_knots=6)
    model.fit(X, rng.normal(8 * X.prod(axis=1), 0.1))
    with pytest.raises(ValueError, match="would break that"):
        gk.edit(model, ("a", "b", "c"), None, reason="Too hard to read")
    gk.edit(model, "a", {None: 10}, reason="A gap, which has no shape")


def test_random_bands_break_no_shape(smooth):
    rng = np.random.default_rng(0)
    for bands in (2, 12):
        ages = np.sort(rng.choice(np.arange(20, 78), bands, replace=False))
        assert_shapes_hold(
            gk.discretize(smooth, *loans(500), edges={"age": ages}, max_bands=bands), rng
        )


def test_an_edit_of_a_convex_curve_keeps_its_ends():
    x = np.linspace(-2, 2, 400)[:, None]
    model = gk.AdditiveRegressor(shapes={0: "convex"}).fit(
        x, x[:, 0] ** 2 + np.cos(99 * x[:, 0]) / 9
    )
    left, right = model.curve(0, at=[-3, 1])["effect"]
    chord = gk.edit(model, 0, {-3: left, 1: right}, reason="A chord")
    far = [[-1e3], [-3], [1], [1e3]]
    assert_allclose(chord.predict(far), model.predict(far))
    with pytest.raises(ValueError, match="is convex, and this edit would break that"):
        gk.edit(model, 0, {-1: 0, 1: 0}, reason="A step")
    with pytest.raises(ValueError, match="Column 0 is convex, which steps cannot be"):
        gk.discretize(model, x, x[:, 0])


@pytest.mark.parametrize(
    ("term", "effects", "more", "message"),
    [
        (
            "age",
            {30: 5, 40: 5},
            {},
            "break that from 30 to 31, with its interactions at their least",
        ),
        ("age", {30: -5}, {}, "'age' is increasing, and this edit would break that at 30"),
        ("grade", {"low": 9}, {}, "would break that from low to mid"),
        ("region", {"west": 1}, {}, "'west', which column 'region' never had"),
        ("region", {"east": np.nan}, {}, "must be a finite number"),
        ("region", {}, {}, "must map values"),
        (("income", "debt"), {(1, 1): 0}, {}, "a smooth surface"),
        ("region", None, {"reason": " "}, "reason must say"),
        ("region", None, {"y": [1]}, "give X and y"),
    ],
)
def test_a_bad_edit_is_refused(smooth, term, effects, more, message):
    with pytest.raises(ValueError, match=message):
        gk.edit(smooth, term, effects, **{"reason": "Why"} | more)


def test_what_cannot_be_steps_is_refused(smooth):
    X, y = loans()
    for edges, message in [
        ({"age": [40, 30]}, "must rise"),
        ({"age": [5, 30]}, "'age' has no rows in the band below 5"),
        ({"region": ["east"]}, "no curve to cut"),
    ]:
        with pytest.raises(ValueError, match=message):
            gk.discretize(smooth, X, y, edges=edges)
    with pytest.raises(ValueError, match="would undo that"):
        gk.discretize(gk.edit(smooth, "grade", None, reason="Why"), X, y)
    with pytest.raises(ValueError, match="takes AdditiveClassifier"):
        gk.discretize(gk.KernelLogisticClassifier().fit(X[["age"]], y > 2), X, y > 2)
    dated = pd.DataFrame({"when": pd.date_range("2020", periods=50)})
    with pytest.raises(ValueError, match="'when' is the time"):
        gk.discretize(gk.AdditiveRegressor(time="when").fit(dated, y[:50]), dated, y[:50])


def test_a_pair_of_steps_wraps_around_with_its_cycle():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"hour": rng.uniform(0, 24, 800), "site": rng.choice(["a", "b"], 800)})
    y = np.sin(X["hour"] / 24 * 2 * np.pi) * (1 + (X["site"] == "a")) + rng.normal(0, 0.1, 800)
    model = gk.AdditiveRegressor(cycles={"hour": 24}, interactions=[("hour", "site")]).fit(X, y)
    steps = gk.discretize(model, X, y)
    for turns in (-1, 2):
        assert_allclose(steps.predict(X.assign(hour=X["hour"] + 24 * turns)), steps.predict(X))


def test_drift_and_reasons_are_measured_from_the_revised_model(stepped):
    X, y = loans()
    refitted = gk.edit(stepped, "region", {"south": 3.0}, reason="Policy.", X=X, y=y)
    for model in (stepped, refitted):
        found = gk.drift(model, X)
        assert_allclose(found[["psi", "effect_shift"]], 0, atol=1e-6)
    with pytest.warns(UserWarning, match="prediction"):
        unknown = gk.drift(gk.edit(stepped, "region", {"south": 3.0}, reason="Policy."), X)
    assert np.isnan(unknown.loc["(prediction)", "psi"])
    south = X[X["region"] == "south"].tail(20)
    parts = refitted.explain(pd.concat([south, X]))
    shares = X["region"].value_counts(normalize=True, dropna=False)
    pair = pd.DataFrame(
        {r: refitted.explain(X.assign(region=r))["age & region"] for r in shares.index}
    )
    given_age = pair @ shares
    rest = (pair["south"] + pair["south"].mean() - given_age - given_age.mean()) / 2
    push = parts["region"].to_numpy()
    first = refitted.reasons(south, top=5)
    listed = first.filter(like="effect").to_numpy()[first.filter(like="reason") == "region"]
    assert_allclose(listed, push[:20] - push[20:].mean() + rest[south.index], atol=1e-6)


def test_an_edit_between_knots_shows_no_false_drift_or_reason():
    X, y = loans()
    X, effects = X[["region", "age"]], {32: 2.0, 41: 2.0}
    model = gk.AdditiveRegressor(max_knots=4, interactions=0).fit(X, y)
    with pytest.warns(UserWarning, match="lacks the mean effect of .*'age'"):
        shifts = gk.drift(gk.edit(model, "age", effects, reason="Why"), X)["effect_shift"]
    assert list(shifts.index[shifts.isna()]) == ["age", "(prediction)"]
    refitted = gk.edit(model, "age", effects, reason="Why", X=X, y=y)
    found = refitted.reasons(X[X["age"] == 35], top=1)
    assert_allclose(found["effect_1"], 2 - refitted.explain(X)["age"].mean())


@pytest.mark.parametrize("codes", [[-1], [0], [360]])
def test_edits_of_a_cycle_stay_in_their_range_and_can_be_tabled(codes):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"wind": 10.0 * rng.integers(0, 37, 600)})
    y = np.cos(np.radians(X["wind"])) - 5 * X["wind"].isin(codes) + rng.normal(0, 0.1, 600)
    model = gk.AdditiveRegressor(cycles={"wind": 360}, special={"wind": codes}, max_knots=8)
    winds = np.arange(0.5, 360)
    rows = pd.DataFrame({"wind": winds})
    before = model.fit(X, y).predict(rows)
    model.table()
    for low, high in [(0, 10), (100, 120)]:
        model = gk.edit(model, "wind", {low: 3, high: 3}, reason="Why")
        after, is_outside = model.predict(rows), (winds < low) | (winds > high)
        assert_allclose(after[is_outside], before[is_outside], atol=1e-12)
        table, before = model.table(), after
        knots = table[table["kind"] == "knot"]
        assert_allclose(table["effect"][0] + np.interp(winds, knots["low"], knots["effect"]), after)
        assert knots["effect"].iloc[0] == knots["effect"].iloc[-1]


def test_rows_that_would_leave_a_hole_in_a_shape_are_refused(smooth, stepped):
    X, y = loans()
    young, lower = X["age"] < 40, X["grade"] != "high"
    with pytest.raises(ValueError, match="'age' has no rows in its band"):
        gk.edit(stepped, "debt", {0: 0}, reason="Why", X=X[young], y=y[young])
    with pytest.raises(ValueError, match="'grade' has no rows in its level 'high'"):
        gk.edit(stepped, "debt", {0: 0}, reason="Why", X=X[lower], y=y[lower])
    with pytest.raises(ValueError, match="'grade' has no rows in its level 'high'"):
        gk.discretize(smooth, X[lower], y[lower])
    with pytest.raises(ValueError, match="'age', which has no values"):
        gk.discretize(smooth, X.assign(age=np.nan), y, edges={"age": [30]})


@pytest.mark.parametrize(
    ("kept", "lost"),
    [
        ("region != 'south'", "'region' has no rows at 'south'"),
        ("income > 0", "'income' has no rows at '.gap.'"),
        ("debt != -1", "'debt' has no rows at '-1'"),
    ],
)
def test_a_refit_says_which_effects_it_loses(smooth, kept, lost):
    X, y = loans()
    X, y = X.query(kept), y[X.eval(kept)]
    with pytest.warns(UserWarning, match=lost):
        gk.discretize(smooth, X, y)
    with pytest.warns(UserWarning, match=lost):
        gk.edit(smooth, ("income", "debt"), None, reason="Why", X=X, y=y)


def test_the_last_term_is_not_dropped():
    X, y = loans()
    with pytest.raises(ValueError, match="last term"):
        gk.edit(gk.AdditiveRegressor().fit(X[["region"]], y), "region", None, reason="Why")


def test_any_value_of_a_band_names_it_alike(smooth):
    steps = gk.discretize(smooth, *loans(), edges={"debt": [100, 500, 1500]})
    one, other = ({low: 0.5, high: -0.4} for low, high in ((0, 1500), (99, 9000)))
    one, other = (gk.edit(steps, "debt", each, reason="A line.") for each in (one, other))
    assert_allclose(one.curve("debt")["effect"][:4], [0.5, 0.44, 0.2, -0.4])
    assert_allclose(one.curve("debt")["effect"], other.curve("debt")["effect"])


def test_a_dropped_column_takes_its_pairs_with_it(stepped):
    assert gk.edit(stepped, "region", None, reason="Barred.").interactions_ == [("income", "debt")]


def test_the_intercept_moves_every_prediction_alike(stepped):
    X, y = loans()
    old = stepped.explain(X)["(intercept)"].iloc[0]
    raised = gk.edit(stepped, "(intercept)", old + 0.25, reason="Inflation.")
    assert_allclose(raised.predict(X), stepped.predict(X) + 0.25)
    assert raised.certificate_ is None
    assert raised.history_[-1]["reason"] == "Inflation."
    with pytest.raises(ValueError, match="without rows"):
        gk.edit(stepped, "(intercept)", 0, reason="No.", X=X, y=y)


def test_the_report_leads_with_edits_and_gives_the_true_range_of_bands(stepped, tmp_path):
    edited = gk.edit(stepped, "debt", {0: 0.1}, reason="A <floor>.")
    gk.report(edited, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index("A &lt;floor&gt;.") < page.index("What it promises")
    assert "18 to 79" in page
