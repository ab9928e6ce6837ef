"""A regression's distribution outside Python: in SQL and ONNX, and in the report's calculator."""

import re
from functools import cache

import engines
import numpy as np
import openpyxl
import outcome_tables
import pandas as pd
import pytest
from engines import EVERY_ENGINE, INTERVAL
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.model.reading import outcomes
from glasskern.runtime.values import replace

TYPES = {"shop": "TEXT"}
N = 240
rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "x": rng.uniform(-2, 2, N),
        "shop": rng.choice([f"s{k}" for k in range(12)], N),
        "size": rng.integers(1, 30, N) * 1.0,
    }
)
SHOPS = pd.factorize(X["shop"])[0]
ETA = np.sin(X["x"].to_numpy()) / 2 + rng.normal(0, 0.5, 12)[SHOPS]
MEAN, SIZE, SPREAD = np.exp(ETA), X["size"].to_numpy(), np.exp(X["x"].to_numpy() / 2)
SLOPED = ETA + rng.normal(size=12)[SHOPS] * X["x"].to_numpy()
IS_KEPT = rng.random(N) < expit(1 + X["x"].to_numpy())
EXPOSED, VARYING = {"exposure": "size"}, {"dispersion": "varying"}
SLOPES = {"groups": "shop", "interactions": [("shop", "x")]}
TRUTH = pd.DataFrame({"a": X["x"], "b": 0, "e": SIZE.astype(int), "f": ETA, "m": MEAN, "d": SPREAD})


def simulated(name, **more):
    """The arguments and the outcomes of one of `outcome_tables`, on these rows."""
    case = outcome_tables.CASES[name]
    exposure = EXPOSED if "exposure" in case.arguments else {}
    return case.arguments | exposure | more, np.asarray(case.draw(rng, TRUTH), float)


NORMAL = {
    "gaussian": (EXPOSED | VARYING, SIZE * ETA + np.sqrt(SIZE) * SPREAD * rng.normal(size=N)),
    "huber": ({"family": "huber"}, ETA + rng.standard_t(3, N) / 3),
    "slopes": (SLOPES, SLOPED + rng.normal(size=N) / 4),
}
WITH_PARAMETERS = {
    "count slopes": (SLOPES | {"family": "poisson"}, rng.poisson(20 * np.exp(SLOPED / 2))),
    "poisson": (EXPOSED | {"family": "poisson", "dispersion": 1}, rng.poisson(1e4 * MEAN * SIZE)),
    "overdispersed": simulated("poisson varying"),
    "negative": simulated("negative binomial"),
    "gamma": simulated("gamma"),
    "tweedie": simulated("tweedie", power=1.5),
    "binomial": simulated("binomial", dispersion=1),
    "beta-binomial": simulated("beta-binomial"),
    "shares": ({"family": "binomial"}, rng.beta(MEAN, 2).round(1)),
    "gamma hurdle": simulated("gamma hurdle varying", dispersion="auto"),
}
CASES = NORMAL | WITH_PARAMETERS
CASES["poisson hurdle"] = simulated("poisson hurdle")
CASES["count hurdle"] = simulated("negative binomial hurdle")
VARIANCES = {
    "d * e": lambda d, e: d * e,
    "d * e * (m / e)^p": lambda m, d, e, p: d * e * (m / e) ** p,
    "m + d * m^2": lambda m, d: m + d * m**2,
    "d * m * (1 - m / e)": lambda m, d, e: d * m * (1 - m / e),
    "m * (1 - m / e) * (1 + (e - 1) * min((d - 1) / k, 1))": lambda m, d, e, k: (
        m * (1 - m / e) * (1 + (e - 1) * min((d - 1) / k, 1))
    ),
}
KNOWN = X.head(12)
# Beyond the data, new, missing, and with no exposure or a large one.
ODD = pd.DataFrame(
    {
        "x": [3, -6, 1.5, 1.5, np.nan, 0, 0],
        "shop": ["s1", "s2", "new", None, "s3", "s4", "s5"],
        "size": [5, 5, 9, 9, 5, 0, 5000.0],
    }
)
ROWS = pd.concat([KNOWN, ODD], ignore_index=True)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@cache
def fitted(name):
    arguments, y = CASES[name]
    return gk.AdditiveRegressor(**{"interactions": 0, "max_knots": 12} | arguments).fit(X, y)


def as_if_exact(model, rows, wanted, y=None):
    record = fitted_record(model)
    exact = replace(record, predictors=tuple(p.without_uncertainty() for p in record.predictors))
    return outcomes.at_rows(exact, record.encode(rows), wanted, y)


def exported(target, model, rows, **more):
    if target == "onnx":
        return pd.DataFrame(engines.by_onnx(model, rows, **more))
    return engines.by_sql(target, model, rows, TYPES, **more).drop(columns="id").astype(float)


@pytest.mark.parametrize("target", [*EVERY_ENGINE, "onnx"])
@pytest.mark.parametrize("name", NORMAL)
def test_bounds_hold_the_noise_and_the_spread_of_new_levels(name, target):
    model = fitted(name)
    found = exported(target, model, ROWS, interval=0.8)
    assert list(found)[-2:] == ["lower", "upper"]
    bounds, is_new = found[["lower", "upper"]].to_numpy(), ~ROWS["shop"].isin(X["shop"])
    noise = as_if_exact(model, ROWS, lambda law, _: [law.quantile(0.1), law.quantile(0.9)])
    assert_allclose(bounds[~is_new], noise[~is_new], rtol=1e-9, atol=1e-9)
    widths, whole = np.ptp(bounds, axis=1), np.ptp(model.predict_interval(ROWS, 0.8), axis=1)
    assert (widths <= whole + 1e-9).all()
    assert (widths > 0.9 * whole)[is_new].all()
    assert (widths > 1.1 * np.ptp(noise, axis=1))[is_new].all()


def scipy_cdf(given, y, trials):
    """As a user would work it out from the exported columns."""
    if "gamma_shape" in given and "poisson_mean" in given:
        n = np.arange(1, 400)[:, None]
        sums = stats.gamma.cdf(y, n * given["gamma_shape"], scale=given["gamma_scale"])
        chances = stats.poisson.pmf(n, given["poisson_mean"])
        return np.exp(-given["poisson_mean"]) + np.sum(chances * sums, axis=0)
    if "gamma_shape" in given:
        return stats.gamma.cdf(y, given["gamma_shape"], scale=given["gamma_scale"])
    if "poisson_mean" in given:
        return stats.poisson.cdf(y, given["poisson_mean"])
    if "nbinom_size" in given:
        return stats.nbinom.cdf(y, given["nbinom_size"], given["nbinom_probability"])
    if "binomial_probability" in given:
        return stats.binom.cdf(y, trials, given["binomial_probability"])
    if trials is None:
        return stats.beta.cdf(y, given["beta_a"], given["beta_b"])
    return stats.betabinom.cdf(y, trials, given["beta_a"], given["beta_b"])


@pytest.mark.parametrize("name", WITH_PARAMETERS)
def test_without_a_closed_form_the_parameters_give_the_law(name):
    model = fitted(name)
    with pytest.warns(UserWarning, match="no closed form. In place of lower and upper"):
        found = exported("onnx", model, ROWS, interval=0.9)
    assert np.isfinite(found).all(axis=None)
    given = {heading: values.to_numpy() for heading, values in found.head(len(KNOWN)).items()}
    y, trials = given["prediction"], KNOWN["size"].to_numpy() if model.exposure else None
    zero = given.get("zero_probability", 0)
    expected = as_if_exact(model, KNOWN, lambda law, y: [law.cdf(y)], y)[:, 0]
    assert_allclose(zero + (1 - zero) * scipy_cdf(given, y, trials), expected, atol=1e-5)


@pytest.mark.parametrize("engine", EVERY_ENGINE)
@pytest.mark.parametrize("name", ["overdispersed", "tweedie", "beta-binomial", "count hurdle"])
def test_sql_has_the_same_parameters_as_onnx(name, engine):
    found, expected = (
        exported(each, fitted(name), ROWS, interval=0.9) for each in (engine, "onnx")
    )
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9)


@pytest.mark.parametrize("name", ["gaussian", "slopes", *WITH_PARAMETERS])
def test_the_stated_variance_is_the_laws(name):
    model = fitted(name)
    notes = {each.key: each.value for each in gk.to_onnx(model).metadata_props}
    query = gk.to_sql(model, table="t", dialect="postgres")
    assert all(f"/* {sentence} */" in query for sentence in notes.values())
    assert not set("".join(notes.values())) & set("%?:;'")
    assert ("no closed form" in notes["quantiles"]) == (model.family_ != "gaussian")
    formula, values = re.fullmatch(r"Its variance is (.*), with (.*)\.", notes["variance"]).groups()
    known = dict(exported("onnx", model, KNOWN).items()) | {"the exposure": KNOWN["size"]}
    if "zero_probability" in known:
        size = known["prediction"] / (1 - known["zero_probability"])
        known["prediction / (1 - zero_probability)"] = size
    pairs = (each.split(" = ") for each in values.split(", "))
    stated = VARIANCES[formula](**{k: known[v] if v in known else float(v) for k, v in pairs})
    expected = as_if_exact(model, KNOWN, lambda law, _: [law.deviations**2])[:, 0]
    assert_allclose(stated, expected, rtol=1e-9)


def test_what_an_export_cannot_give_is_refused(tmp_path):
    model, sql = fitted("gamma"), {"table": "t", "dialect": "sqlite"}
    others = (
        gk.AdditiveClassifier(interactions=0).fit(X, IS_KEPT),
        gk.edit(model, "x", None, reason="test"),
    )
    for each, arguments, message in (
        (others[0], {"interval": 0.9}, "interval is for AdditiveRegressor"),
        (others[1], {"interval": 0.9}, "was edited"),
        (model, {"interval": 90}, "interval must"),
        (model, {"explain": True, "predictor": "zero"}, "predictor must be 'mean'"),
        (fitted("gamma hurdle"), {"predictor": "zero"}, "Give explain=True"),
        (fitted("huber"), {"interval": 0.9, "keep": "lower"}, "name of an output"),
    ):
        with pytest.raises(ValueError, match=message):
            gk.to_sql(each, **sql, **arguments)
    with pytest.raises(ValueError, match="a hurdle's mean is the product of two parts"):
        gk.to_excel(fitted("gamma hurdle"), tmp_path / "book.xlsx")


@pytest.mark.parametrize("name", ["gaussian", "huber", "binomial", "shares", "overdispersed"])
def test_the_workbook_gives_the_mean(name, tmp_path):
    gk.to_excel(fitted(name), tmp_path / "book.xlsx")
    lines = openpyxl.load_workbook(tmp_path / "book.xlsx", data_only=True)["Score"].values
    cells = {line[0]: line[1] for line in reversed(list(lines))}
    row = pd.DataFrame({column: [cells[column]] for column in X})
    assert cells["prediction"] == pytest.approx(fitted(name).predict(row)[0], rel=1e-9)


def assert_close_to_python(page, model, rows):
    """Within 1% of the width. A whole number may be the next one, where the level is on a step."""
    found = np.array(engines.answers_for(page, rows.itertuples(index=False), INTERVAL))
    expected, is_whole = model.predict_interval(rows), fitted_record(model).head.outcome.is_whole
    misses = np.abs(found - expected) - 0.01 * np.ptp(expected, axis=1, keepdims=True)
    assert (misses <= is_whole).all()
    if is_whole:
        assert (found == np.rint(found)).all()
        assert np.count_nonzero(misses > 0) <= 1


@pytest.mark.parametrize("name", CASES)
def test_the_calculators_interval_is_pythons(opened, name):
    assert_close_to_python(opened(fitted(name)), fitted(name), ROWS)


def test_the_calculator_follows_correlated_errors_of_every_kind_of_term(opened):
    """There is little noise, so the fit's uncertainty decides. That of twin columns cancels."""
    random = np.random.default_rng(1)
    rows = X.assign(
        twin=X["x"] + random.normal(0, 1e-3, N),
        when=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(N), "D"),
        size=X["size"].where(IS_KEPT, -9),
    )
    model = gk.AdditiveRegressor(
        interactions=[("x", "size"), ("x", "size", "shop")],
        special={"size": [-9]},
        shapes={"twin": "linear"},
        time="when",
        cycles={"when": "week"},
        max_knots=12,
    ).fit(rows, ETA + np.arange(N) / 100 + random.normal(0, 0.01, N))
    later = rows.head(6).assign(when=pd.Timestamp("2023-05-06"), twin=[9, 0, 1, -1, np.nan, 2])
    assert_close_to_python(opened(model), model, pd.concat([rows.head(12), later]))


def test_the_calculator_follows_nested_groups(opened):
    rows = X.assign(till=X["shop"] + (X["size"] % 3).astype(str))
    y = CASES["huber"][1] + pd.factorize(rows["till"])[0] % 2
    model = gk.AdditiveRegressor(groups=["shop", "till"], interactions=0).fit(rows, y)
    rows = rows.head(8).copy()
    rows.loc[:3, "till"], rows.loc[2:5, "shop"] = "new", "new"
    assert_close_to_python(opened(model), model, rows)


def test_the_calculator_of_a_hurdle_gives_the_chance_of_0_and_both_parts_reasons(opened):
    model, row = fitted("count hurdle"), KNOWN.head(1)
    page = opened(model)
    engines.enter(page, row.iloc[0])
    assert_allclose(engines.answers(page), [*model.predict(row), *model.cdf(row, 0)], rtol=1e-9)
    assert "Chance of 0" in page.inner_text("#answer")
    for label, predictor in (("the size, if not 0", "mean"), ("the chance of 0", "zero")):
        page.select_option("#explained", label=label)
        total = float(page.locator("#reasons data").last.get_attribute("value"))
        assert total == pytest.approx(model.explain(row, predictor=predictor).sum(axis=1).item())


def test_the_calculator_takes_whole_trials_and_an_edit_leaves_no_interval(opened):
    page = opened(fitted("binomial"))
    page.fill("#entry-2", "2.5")
    assert page.inner_text("#answer") == "No prediction: check size."
    page = opened(gk.edit(fitted("gamma"), "x", None, reason="test"))
    assert engines.answers(page)
    assert not page.locator("#interval").count()
    assert "no prediction interval, as this model was edited" in page.inner_text("#calculator")
