"""A model with states outside Python: in the past and the future, and where periods meet."""

import engines
import numpy as np
import pandas as pd
import pytest
from engines import INTERVAL, SQL_ENGINES, assert_equal
from forecasters import CASES, awkward_rows, fitted
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone

import glasskern as gk
from glasskern.estimators.base import fitted_record, outputs_of
from glasskern.export import lowering, recent
from glasskern.model.reading.predictor_draws import is_category
from glasskern.runtime.values import replace

TARGETS = [*SQL_ENGINES, "onnx"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def exported(target, model, rows, **more):
    zone = rows["when"].dt.tz and "UTC"
    if target == "onnx":
        seconds = (rows["when"] - pd.Timestamp(0, tz=zone)).dt.total_seconds()
        return pd.DataFrame(engines.by_onnx(model, rows.assign(when=seconds), **more))
    types = dict.fromkeys(rows, "TEXT") | {"when": "TIMESTAMPTZ" if zone else "TIMESTAMP"}
    rows = rows.astype(object).where(rows.notna(), None)
    return engines.by_sql(target, model, rows, types, **more).drop(columns="id").astype(float)


def with_other_terms_exact(model):
    """Only the trends and the new levels stay uncertain."""
    (predictor,), terms = fitted_record(model).predictors, []
    for term in predictor.terms:
        kept = term.is_new if is_category(term) else bool(term.paths)
        own = replace(term.uncertainty, independent=term.uncertainty.independent * kept)
        terms.append(replace(term, profile=replace(term.profile, uncertainty=own)))
    exact = replace(predictor, terms=tuple(terms), covariance_root=0 * predictor.covariance_root)
    return clone(model)._adopt(replace(fitted_record(model), predictors=(exact,)))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CASES)
def test_predictions_equal_python(name, target):
    model, rows = fitted(name), awkward_rows(name)
    assert fitted_record(model).has_states
    assert_equal(exported(target, model, rows), {"prediction": model.predict(rows)})


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["months", "hours", "shops"])
def test_an_interval_widens_with_the_trend_as_pythons_does(name, target):
    model, rows = fitted(name), awkward_rows(name)
    found = exported(target, model, rows, interval=0.9)[["lower", "upper"]]
    assert_allclose(found, with_other_terms_exact(model).predict_interval(rows), rtol=1e-6)
    assert (np.ptp(found, axis=1) > 0.85 * np.ptp(model.predict_interval(rows), axis=1)).all()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["days", "products"])
def test_other_laws_give_what_pythons_interval_can_be_drawn_from(name, target):
    model = fitted(name)
    ahead = model.forecast(400 if name == "days" else 24).iloc[::23].reset_index(drop=True)
    with pytest.warns(UserWarning, match="gives trend_std, dispersion. The mean is uncertain"):
        found = exported(target, model, ahead[list(model.feature_names_in_)], interval=0.9)
    assert list(found) == ["prediction", "trend_std", "dispersion"]
    rng, (prediction, error, d) = np.random.default_rng(0), found.to_numpy().T
    m = prediction * np.exp(error * rng.normal(size=(40_000, 1)))
    law = stats.gamma(1 / d, scale=m * d)
    if name == "products":
        law = stats.nbinom(m / (d - 1 + 1e-9), 1 / (d + 1e-9))
    ends = np.quantile(law.rvs(random_state=rng), [0.05, 0.95], axis=0).T
    expected = ahead[["lower", "upper"]].to_numpy()
    assert (np.abs(ends - expected) < 0.03 * np.ptp(expected, axis=1, keepdims=True)).all()


def test_the_variance_is_that_of_each_series():
    model, rows = fitted("shops"), awkward_rows("shops").head(5)
    notes = {each.key: each.value for each in gk.to_onnx(model).metadata_props}
    assert "d = dispersion (that of the series" in notes["variance"]
    found = exported("onnx", model, rows, interval=0.9)["dispersion"]
    assert_allclose(found, np.arange(1, 6) ** 3, rtol=0.3)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kind", [gk.MultiQuantileRegressor, gk.HeteroscedasticRegressor])
@pytest.mark.parametrize("name", ["months", "shops", "products"])
def test_quantiles_and_variances_equal_python(name, kind, target):
    model, rows = fitted(name, kind), awkward_rows(name)
    assert_equal(exported(target, model, rows), outputs_of(model, rows))


def test_too_many_series_are_refused_with_what_to_do(monkeypatch):
    monkeypatch.setattr(lowering, "MOST_PIECES", 1000)
    with pytest.raises(ValueError, match="Store the frame that forecast gives"):
        gk.to_onnx(fitted("shops"))


def assert_calculates(page, model, rows):
    """The interval is within 1% of its width, or for counts the next whole number."""
    entries = list(rows.itertuples(index=False))
    assert_allclose(np.ravel(engines.answers_for(page, entries)), model.predict(rows), rtol=1e-9)
    expected = model.predict_interval(rows)
    misses = np.abs(engines.answers_for(page, entries, INTERVAL) - expected)
    allowed = 0.01 * np.ptp(expected, axis=1, keepdims=True) + (model.family_ == "poisson")
    assert (misses <= allowed).all()


@pytest.mark.parametrize("name", CASES)
def test_the_calculator_equals_python(opened, name):
    rows = awkward_rows(name)
    assert_calculates(opened(fitted(name)), fitted(name), rows[:: 1 + len(rows) // 100])


@pytest.mark.parametrize(("name", "most"), [("shops", 6000), ("products", 2000)])
def test_the_calculator_of_many_series_refuses_the_dates_that_it_lacks(
    opened, name, most, monkeypatch
):
    monkeypatch.setattr(recent, "MOST_CELLS", most)
    model, rows = fitted(name), awkward_rows(name)
    kept = recent.Recent.of(fitted_record(model))
    pairs = [term for term in kept.record.predictors[0].terms if len(term.key) == 2]
    assert 0.95 * most < sum(term.function.effects.size for term in pairs) <= most
    page, first = opened(model), pd.Timestamp(kept.first_shown)
    later = rows[~(rows["when"] < first)][::5]
    assert_calculates(page, model, pd.concat([rows[:7].assign(when=first), later]))
    page.fill("#entry-0", str(first - pd.Timedelta(seconds=1)))
    assert page.inner_text("#answer") == "No prediction: check when."
    assert page.inner_text("#note-0").endswith(f"this page starts at {first:%F}.")
    monkeypatch.setattr(recent, "MOST_CELLS", 100)
    assert "There is no calculator" in opened(model).inner_text("#calculator")


def test_the_calculator_of_quantiles_is_cut_alike(opened, monkeypatch):
    monkeypatch.setattr(recent, "MOST_CELLS", 7000)
    model = fitted("shops", gk.MultiQuantileRegressor)
    rows, page = model.forecast(30)[["when", "shop"]][::7], opened(model)
    found = engines.answers_for(page, rows.itertuples(index=False))
    assert_allclose(found, model.predict_quantiles(rows), rtol=1e-9)
    page.fill("#entry-0", "2014-02-01")
    assert page.inner_text("#answer") == "No prediction: check when."
