"""Tables of any library and storage give the same model."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from samples import mixed, numbers

import glasskern as gk

STORAGES = {
    "nullable": lambda X: X.convert_dtypes(),
    "arrow types": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "polars categorical": lambda X: pl.from_pandas(X).cast({"town": pl.Categorical}),
    "arrow": pa.Table.from_pandas,
    "objects": lambda X: X.astype(object),
    "decimals": lambda X: X.assign(income=[Decimal(str(v)) for v in X["income"]]),
    "category": lambda X: X.astype(
        {"town": pd.CategoricalDtype(["west", "south", "north", "east"])}
    ),
    "boolean as float": lambda X: X.astype({"member": float}),
    "blank for a gap": lambda X: X.fillna({"town": ""}),
}


@pytest.fixture(scope="module")
def fitted():
    X, y = mixed()
    model = gk.AdditiveRegressor().fit(X, y)
    return model, X, y, model.predict(X)


@pytest.mark.parametrize("store", STORAGES.values(), ids=STORAGES)
def test_storage_changes_neither_the_fit_nor_a_prediction(fitted, store):
    model, X, y, expected = fitted
    assert_allclose(model.predict(store(X)), expected, atol=1e-12)
    assert_allclose(gk.AdditiveRegressor().fit(store(X), y).predict(X), expected, atol=1e-8)


@pytest.mark.parametrize("plain", [lambda X: X.to_numpy(), lambda X: X.to_numpy().tolist()])
def test_arrays_and_lists_match_by_position(fitted, plain):
    model, X, y, expected = fitted
    assert_allclose(model.predict(plain(X)), expected)
    assert_allclose(gk.AdditiveRegressor().fit(plain(X), y).predict(X), expected)


@pytest.mark.parametrize("wrap", [pl.Series, pa.array, list, pd.Series])
def test_targets_and_weights_of_any_library(fitted, wrap):
    _, X, y, expected = fitted
    assert_allclose(gk.AdditiveRegressor().fit(X, wrap(y), wrap(y * 0 + 2)).predict(X), expected)


def test_columns_match_by_name(fitted):
    model, X, _, expected = fitted
    assert_allclose(model.predict(X.iloc[:, ::-1].assign(extra="?")), expected)
    with pytest.raises(ValueError, match="lacks column 'income'"):
        model.predict(X.drop(columns="income"))
    with pytest.raises(ValueError, match="'income' should hold numbers, but holds 'lots'"):
        model.predict(X.assign(income="lots"))


def test_levels_match_by_label_across_frames(fitted):
    model, X, _, expected = fitted
    rows = (X["town"] != "east").to_numpy()
    assert_allclose(model.predict(X[rows].astype({"town": "category"})), expected[rows])


def test_a_column_of_only_missing_values_at_predict_time(fitted):
    model, X, _, _ = fitted
    with pytest.warns(UserWarning, match="has missing values in 100% of the rows"):
        effects = model.explain(X.assign(age=None, town=np.nan, income=pd.NA))
    assert_allclose(effects["age"], model.curve("age")["effect"].iloc[-1])
    assert_allclose(effects["town"], model.curve("town")["effect"].iloc[-1])
    assert (effects["income"] == 0).all()


def test_an_unseen_level_gets_the_mean_and_a_missing_value_its_own_effect():
    X = pd.DataFrame({"colour": ["red", "green", None] * 50})
    model = gk.AdditiveRegressor().fit(X, [1, 2, 3] * 50)
    new = pd.DataFrame({"colour": ["red", "blue", None]})
    assert_allclose(model.predict(new), [1, 2, 3], atol=1e-5)


def test_a_level_in_another_letter_case_is_pointed_out(fitted):
    model, X, _, _ = fitted
    with pytest.warns(UserWarning, match="'town' holds 'North'.*training had 'north'"):
        model.predict(X.assign(town="North"))


def test_declared_categories_match_in_any_storage():
    X = pd.DataFrame({"plan": [1, 2, 30] * 20})
    model = gk.AdditiveRegressor(categorical=["plan"]).fit(X, [5, 0, 4] * 20)
    for plans in ([1, 2, 30, 3], [1.0, 2.0, 30.0, 3.0], ["1", "2.0", "30", "x"]):
        assert_allclose(model.predict(pd.DataFrame({"plan": plans})), [5, 0, 4, 3], atol=1e-5)


def test_text_codes_are_found_when_a_reader_made_them_numbers():
    model = gk.AdditiveRegressor().fit(pd.DataFrame({"zip": ["01234", "7"] * 9}), [1, 3] * 9)
    assert_allclose(model.predict(pd.DataFrame({"zip": [1234, 7]})), [1, 3], atol=1e-5)


def test_special_codes_stand_apart_from_the_curve():
    x = np.r_[np.linspace(0, 1, 200), [-999] * 30, [-998] * 30]
    y = np.r_[x[:200], [5] * 30, [-5] * 30]
    model = gk.AdditiveRegressor(special={0: [-999, -998, -997]}).fit(x[:, None], y)
    probes = np.array([[-999], [-998], [-997], [-500], [0.5]])
    assert_allclose(model.predict(probes), [5, -5, y.mean(), 0, 0.5], atol=1e-2)
    curve = model.curve(0)
    assert curve.loc[curve["kind"] == "value", "value"].min() == 0


def test_useless_columns_have_no_effect():
    X, _, y, _ = numbers()
    useless = pd.DataFrame({"same": 3.0, "word": "a", "empty": np.nan, "none": None}, range(400))
    alone = gk.AdditiveRegressor().fit(useless, y)
    assert_allclose(alone.predict(useless[:5].assign(same=9, word="b", empty=1)), y.mean())
    table = useless.assign(a=X[:, 0], b=X[:, 1], twin=X[:, 1])
    effects = gk.AdditiveRegressor().fit(table, y).explain(table)
    assert (effects[useless.columns] == 0).all(axis=None)
    assert_allclose(effects["b"], effects["twin"], atol=1e-5)


def test_an_id_column_is_named_and_pooled():
    X, y = mixed()
    X["id"] = [f"row-{i}" for i in range(len(X))]
    with pytest.warns(UserWarning, match="'id' looks like an ID"):
        model = gk.AdditiveRegressor().fit(X, y)
    assert list(model.curve("id")["kind"]) == ["pooled"]
    assert (model.explain(X)["id"] == 0).all()


def test_numbers_stored_as_text_are_no_silent_category():
    X = pd.DataFrame({"dose": [*(str(i % 50) for i in range(199)), "none"]})
    with pytest.warns(UserWarning, match=r"'dose' holds numbers.*'none'"):
        gk.AdditiveRegressor().fit(X, np.arange(200.0))


def test_fifty_thousand_levels_give_a_small_model(tmp_path):
    rng = np.random.default_rng(0)
    shop = np.r_[np.arange(50_000), rng.zipf(1.3, 50_000) % 50_000]
    X, y = pd.DataFrame({"shop": [f"s{i}" for i in shop]}), (shop == 1) + rng.normal(size=100_000)
    model = gk.AdditiveRegressor().fit(X, y)
    gk.save(model, tmp_path / "model.json")
    kinds, n_repeated = model.curve("shop")["kind"], np.count_nonzero(np.bincount(shop) > 1)
    assert kinds.value_counts().to_dict() == {"value": n_repeated, "pooled": 1}
    assert (tmp_path / "model.json").stat().st_size < 100 * n_repeated
    assert_allclose(model.predict(pd.DataFrame({"shop": ["s1", "s49999"]})), [1, 0], atol=0.1)


@pytest.mark.parametrize("spoil", ["outlier", "offset"])
def test_an_awkward_scale_costs_next_to_nothing(spoil):
    X, signal, y, _ = numbers(1000)
    spoilt = X + np.array([1e9 * (spoil == "offset"), 0, 0])
    spoilt[0, 0] += 1e12 * (spoil == "outlier")
    clean, awkward = (
        np.std(gk.AdditiveRegressor().fit(each, y).predict(each)[1:] - signal[1:])
        for each in (X, spoilt)
    )
    assert awkward < 1.15 * clean


class TestTimeAxes:
    days = np.arange(300)
    y = np.sin(days / 40)
    dates = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D"))

    @pytest.mark.parametrize(
        "store",
        [
            lambda s: s.astype("datetime64[s]"),
            lambda s: s.astype("datetime64[ns]"),
            lambda s: s.dt.date,
            lambda s: s.astype(str),
            lambda s: s.dt.date.astype(pd.ArrowDtype(pa.date32())),
            lambda s: s.dt.to_period("D"),
        ],
    )
    def test_dates_in_any_storage(self, store):
        X, stored = pd.DataFrame({"day": self.dates}), pd.DataFrame({"day": store(self.dates)})
        for model in (gk.AdditiveRegressor().fit(each, self.y) for each in (X, stored)):
            assert_allclose(model.predict(stored), model.predict(X), atol=1e-12)
            assert_allclose(model.predict(X), self.y, atol=0.01)
            assert model.curve("day")["value"].iloc[0] == pd.Timestamp("2021-01-01")

    def test_missing_values_text_and_the_future(self):
        X = pd.DataFrame({"day": self.dates.mask(self.days % 10 == 5)})
        model = gk.AdditiveRegressor().fit(X, np.where(self.days % 10 == 5, 3, self.y))
        new = pd.DataFrame({"day": ["2021-01-01", None]})
        assert_allclose(model.predict(new), [0, 3], atol=0.01)
        with pytest.warns(UserWarning, match=r"'day' has dates past 2021-10-27.*flat"):
            late = model.predict(pd.DataFrame({"day": [dt.date(2030, 1, 1)]}))
        assert_allclose(late, model.predict(X[-1:]))
        with pytest.raises(ValueError, match="'day' should hold dates, but holds numbers"):
            model.predict(pd.DataFrame({"day": [44197]}))

    @pytest.mark.parametrize(
        ("cells", "first"),
        [
            (pd.to_timedelta(days, "min"), pd.Timedelta(0)),
            ([dt.time(minute // 60, minute % 60) for minute in days], dt.time(0, 0)),
        ],
    )
    def test_durations_and_times(self, cells, first):
        X = pd.DataFrame({"t": cells})
        model = gk.AdditiveRegressor().fit(X, self.y)
        assert_allclose(model.predict(pl.from_pandas(X)), self.y, atol=0.01)
        assert model.curve("t")["value"].iloc[0] == first
