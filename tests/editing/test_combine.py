"""A combined model is the product of its parts at every input, wherever it is worked out."""

from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pytest
from engines import assert_equal, by_onnx, by_sql
from rated import quietly

import glasskern as gk

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@cache
def policies():
    rng, n = np.random.default_rng(0), 500
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n).astype(float),
            "power": rng.integers(1, 9, n).astype(float),
            "zone": rng.choice(list("abcdef"), n),
            "fuel": rng.choice(["<b>", "gas"], n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "years": rng.uniform(0.5, 2, n),
        }
    )
    signal = np.sin(X["age"] / 12) * (1 + (X["zone"] < "c")) / 2 + X["power"] / 8
    X["claims"] = rng.poisson(np.exp(signal) * X["years"])
    X["cost"] = rng.gamma(9 * X["claims"] + 0.1, np.exp(signal + (X["fuel"] == "gas")))
    X.loc[:20, "age"], X.loc[21:40, "zone"] = np.nan, None
    return X


@cache
def part(name):
    """They differ in columns, levels, codes, knots, reach, and the order within their pair."""
    X = policies()
    if name.endswith("bands"):
        smooth, X = part(name.removesuffix(" bands")), X[X["zone"] != "f"]
        return quietly(gk.discretize, smooth, X, X["claims"], max_bands=4, max_levels=3)
    if name == "severity":
        X = X.query("claims > 0 and zone != 'a'")
        model = gk.AdditiveRegressor(
            family="gamma",
            exposure="claims",
            interactions=[("zone", "age")],
            shapes={"power": "linear"},
            cycles={"day": "week"},
            max_knots=5,
        )
        columns = ["claims", "fuel", "zone", "power", "age", "day", "years"]
        return quietly(model.fit, X[columns], X["cost"])
    X, pairs = X[X["zone"] != "f"], [("age" if name == "frequency" else "power", "zone")]
    model = gk.AdditiveRegressor(
        family="poisson", exposure="years", interactions=pairs, special={"power": [8]}, max_knots=7
    )
    return quietly(model.fit, X[["age", "power", "zone", "years"]], X["claims"])


@cache
def banded_severity():
    """Without the linear column, which steps cannot be."""
    X = policies().query("claims > 0 and zone != 'a'")
    model = gk.AdditiveRegressor(family="gamma", interactions=[("zone", "age")], max_knots=5)
    model = quietly(model.fit, X[["fuel", "zone", "power", "age"]], X["cost"])
    return quietly(gk.discretize, model, X, X["cost"], edges={"power": [3, 8]}, max_levels=3)


def parts(case):
    if case == "bands":
        return part("frequency bands"), banded_severity()
    return part("frequency" if case == "curves" else "other frequency bands"), part("severity")


def awkward_rows():
    rng, n = np.random.default_rng(1), 400
    ages = np.r_[10:90, np.arange(10, 90) - 1e-9, np.nan, -1e3, 1e3]
    values = {
        "age": ages,
        "power": [*range(-2, 12), 7.5, 8 - 1e-9, 8.5, np.nan],
        "zone": [*"abcdef", "new", None],
        "fuel": ["<b>", "gas", "new", None],
    }
    rows = policies().iloc[:n].assign(claims=1)
    return rows.assign(**{name: rng.choice(own, n) for name, own in values.items()})


@pytest.mark.parametrize("case", ["curves", "bands", "mixed"])
def test_it_is_the_product_in_python_the_file_and_each_export(case, tmp_path):
    (frequency, severity), rows = parts(case), awkward_rows()
    product = 1.1 * frequency.predict(rows) * severity.predict(rows)
    gk.save(gk.combine(frequency, severity, loading=1.1), tmp_path / "premium.json")
    premium, rows = gk.load(tmp_path / "premium.json"), rows.drop(columns=["claims", "cost"])
    np.testing.assert_allclose(premium.predict(rows), product, rtol=1e-11)
    np.testing.assert_allclose(np.exp(premium.explain(rows).sum(axis=1)) * rows["years"], product)
    types = {"zone": "TEXT", "fuel": "TEXT", "day": "TIMESTAMP"}
    stored = rows.astype(object).where(rows.notna(), None)
    assert_equal(by_sql("duckdb", premium, stored, types), {"prediction": product})
    dated = rows.assign(day=(rows["day"] - pd.Timestamp(0)).dt.total_seconds())
    np.testing.assert_allclose(np.ravel(by_onnx(premium, dated)["prediction"]), product, rtol=1e-9)
    assert premium.table().groupby("term")["share"].sum().drop("(exposure)").to_numpy() == (
        pytest.approx(1)
    )
    base = {"age": 30, "power": 3, "zone": "c", "fuel": "gas"}
    gk.to_excel(premium, tmp_path / "premium.xlsx", base=base)
    sheet = openpyxl.load_workbook(tmp_path / "premium.xlsx", data_only=True)["Score"]
    shown = {row[0]: row[1] for row in reversed(list(sheet.values))}
    row = pd.DataFrame([{name: shown[name] for name in premium.feature_names_in_}])
    assert shown["prediction"] == pytest.approx(premium.predict(row)[0], rel=1e-9)


def test_it_is_checked_reported_and_loaded_further(tmp_path):
    premium, X = gk.combine(*parts("bands"), loading=2), policies()
    assert [each["action"] for each in premium.history_] == [
        "discretize (frequency)",
        "discretize (severity)",
        "combine",
    ]
    assert premium.history_[-1]["loading"] == 2
    checks = gk.validate(premium, X, X["cost"], by="zone")
    rates = checks.actual_expected
    assert rates["expected"] @ rates["weight"] == pytest.approx(premium.predict(X).sum())
    gk.report(premium, tmp_path / "report.html", X, X["cost"])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "product</a> of two fits" in page
    assert "18 to 79; " in page  # The ages in training, and not the last band's start.
    assert "was edited" not in page + premium._repr_html_()
    intercept = premium.table()["effect"][0] + np.log(1.05)
    raised = gk.edit(premium, "(intercept)", intercept, reason="Inflation")
    np.testing.assert_allclose(raised.predict(X), 1.05 * premium.predict(X))


def test_its_columns_are_measured_from_the_mean_row():
    X = policies()
    model, rows = gk.AdditiveRegressor(family="poisson", interactions=0), X[["zone", "fuel"]]
    frequency = gk.edit(model.fit(rows, X["claims"]), "zone", {"a": 3}, reason="Filed")
    premium = gk.combine(frequency, model.fit(rows, X["cost"], 1 + 9 * (X["fuel"] == "gas")))
    assert premium.explain(X).mean()[1:].abs().min() > 0.2
    np.testing.assert_allclose(premium.explain(X, by="column").mean()[1:], 0, atol=1e-12)


def test_dropping_the_terms_of_the_exposure_leaves_it_the_exposure():
    premium, X = gk.combine(*parts("curves")), policies()
    edited = gk.edit(premium, "years", None, reason="Counted twice")
    wanted = premium.predict(X) / np.exp(premium.explain(X)["years"])
    np.testing.assert_allclose(edited.predict(X), wanted)


def test_it_keeps_the_columns_that_max_terms_left_out_of_both():
    X = policies()
    rows = np.c_[X.index % 7, X["power"]]
    small = gk.AdditiveRegressor(family="poisson", max_terms=1).fit(rows, X["claims"])
    assert (gk.combine(small, small).feature_importances_ > 0).tolist() == [False, True]


@pytest.mark.parametrize(
    "call",
    [
        lambda model, X, y: model.predict_interval(X),
        lambda model, X, y: model.confidence_interval(X),
        lambda model, X, y: model.sample(X),
        lambda model, X, y: model.cdf(X, y),
        lambda model, X, y: gk.to_sql(model, table="policies", dialect="duckdb", interval=0.9),
        lambda model, X, y: gk.drift(model, X),
        lambda model, X, y: gk.validate(model, X, y, cv=2),
        lambda model, X, y: gk.discretize(model, X, y),
        lambda model, X, y: gk.refit(model, X, y),
        lambda model, X, y: gk.edit(model, "fuel", None, reason="Barred", X=X, y=y),
    ],
)
def test_what_only_a_fit_has_is_refused(call):
    with pytest.raises(ValueError, match="product of a frequency and a severity"):
        call(gk.combine(*parts("bands")), policies(), policies()["cost"])


def test_the_second_year_refits_the_parts():
    X, (frequency, severity) = policies(), parts("bands")
    old = gk.combine(frequency, severity)
    dearer = X.query("claims > 0")
    dearer = gk.refit(severity, dearer, dearer["cost"] * np.where(dearer["fuel"] == "gas", 2, 1))
    new = gk.combine(frequency, dearer, loading=1.1)
    assert new.table()["value"].equals(old.table()["value"])
    changes, moves = gk.compare(old, new, X), 1.1 * dearer.predict(X) / severity.predict(X)
    assert changes.terms.index[0] == "fuel"
    assert set(changes.terms["status"]) == {"both"}
    edges = [*changes.rows["low"], np.inf]
    assert list(changes.rows["count"]) == list(np.histogram(moves, edges)[0])


def test_what_cannot_be_exact_is_refused():
    X, frequency = policies(), part("frequency")

    def severity(rows, **more):
        return gk.AdditiveRegressor(**{"family": "gamma"} | more).fit(rows, X["cost"] + 1)

    padded = X[["power"]].map("{:02.0f}".format), X[["power"]].map("{:.0f}".format)
    for first, second, words in [
        (frequency, severity(X[["power"]], family="gaussian"), "log link"),
        (frequency, severity(X[["power"]], categorical=["power"]), "as number and as code"),
        (frequency, severity(X[["power"]], cycles={"power": 10}), "wraps around"),
        (frequency, severity(X[["power"]].to_numpy()), "no names"),
        (*map(severity, padded), "Spell it alike"),
        (part("frequency bands"), part("severity"), "Discretize both"),
        (part("severity"), frequency, "frequency first"),
        (frequency, severity(X[["power", "years"]], exposure="years"), "frequency first"),
    ]:
        with pytest.raises(ValueError, match=words):
            gk.combine(first, second)
    with pytest.raises(ValueError, match="loading"):
        gk.combine(frequency, part("severity"), loading=0)
