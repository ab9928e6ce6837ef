"""Storage that once lost a gap, a digit, a date or a time zone."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import glasskern as gk
from glasskern.estimators.base import fitted_record

WORDS, EFFECTS = ["a", "b", None] * 30, [1.0, 2.0, 10.0] * 30
BIG = 2**53


def column_of(model):
    return fitted_record(model).schema.columns[0]


def reloaded(model, folder):
    gk.save(model, folder / "model.json")
    return gk.load(folder / "model.json")


def chunked(words):
    return pa.chunked_array([pa.array(w).dictionary_encode() for w in (words[:4], words[4:])])


def arrow_backed(table):
    return table.to_pandas(types_mapper=pd.ArrowDtype)


TEXT = {
    "dictionary": lambda w: pa.table({"c": pa.array(w).dictionary_encode()}),
    "chunks": lambda w: pa.table({"c": chunked(w)}),
    "null as a word": lambda w: pa.table({"c": pa.array(w).dictionary_encode("encode")}),
    "batch": lambda w: pa.record_batch({"c": pa.array(w).dictionary_encode()}),
    "dictionary in pandas": lambda w: arrow_backed(pa.table({"c": chunked(w)})),
    "view": lambda w: pa.table({"c": pa.array(w, pa.string_view())}),
    "view in pandas": lambda w: arrow_backed(pa.table({"c": pa.array(w, pa.string_view())})),
    "categorical": lambda w: pl.DataFrame({"c": w}, {"c": pl.Categorical}),
    "enum": lambda w: pl.DataFrame({"c": w}, {"c": pl.Enum(["z", "b", "a"])}),
}


@pytest.mark.parametrize("store", TEXT.values(), ids=TEXT)
def test_nulls_in_text_are_missing_values(store):
    model = gk.AdditiveRegressor().fit(store(WORDS), EFFECTS, np.arange(90) > 0)
    assert column_of(model).levels == (("b", "a") if store is TEXT["enum"] else ("a", "b"))
    for X in (store(WORDS), pd.DataFrame({"c": WORDS})):
        assert_allclose(model.predict(X), EFFECTS, atol=1e-4)


@pytest.mark.parametrize("store", [chunked, lambda w: pa.array(w).dictionary_encode(), pa.array])
def test_nulls_in_an_arrow_target_or_weights_are_refused(store):
    X = np.arange(90.0)[:, None]
    with pytest.raises(ValueError, match=r"missing value \(NaN\) in 30 rows, first at position 2"):
        gk.AdditiveClassifier().fit(X, store(WORDS))
    with pytest.raises(ValueError, match="missing or infinite in 30 rows"):
        gk.AdditiveRegressor().fit(X, EFFECTS, store([1.0, 2.0, None] * 30))
    labels = store(["a"] * 45 + ["b"] * 45)
    assert gk.AdditiveClassifier().fit(X, labels).score(X, labels) > 0.95


def test_columns_that_the_model_does_not_use_are_not_converted():
    model = gk.AdditiveRegressor().fit(pd.DataFrame({"c": WORDS}), EFFECTS)
    wide = pl.Series([[2**100]] * 90, dtype=pl.List(pl.Int128))
    assert_allclose(model.predict(pl.DataFrame({"id": wide, "c": WORDS})), EFFECTS, atol=1e-4)
    with pytest.raises(ValueError, match="lacks column 'c'"):
        model.predict(pl.DataFrame({"id": wide}))


CODES = {
    "arrow": lambda c: pa.table({"c": c}),
    "dictionary": lambda c: pa.table({"c": chunked(c)}),
    "polars": lambda c: pl.DataFrame({"c": c}),
    "int128": lambda c: pl.DataFrame({"c": c}, {"c": pl.Int128}),
    "nullable": lambda c: pd.DataFrame({"c": pd.array(c, "Int64")}),
    "arrow in pandas": lambda c: arrow_backed(pa.table({"c": c})),
    "masked": lambda c: np.ma.masked_equal([[v or 0] for v in c], 0),
}


@pytest.mark.parametrize("store", CODES.values(), ids=CODES)
def test_large_codes_beside_a_null_stay_apart(store):
    codes = [BIG, BIG + 1, None] * 30
    X = store(codes)
    name = 0 if isinstance(X, np.ndarray) else "c"
    model = gk.AdditiveRegressor(categorical=[name]).fit(X, EFFECTS)
    assert [int(v) for v in model.curve(name)["value"][:2]] == codes[:2]
    for other in CODES.values():
        assert_allclose(model.predict(other(codes)), EFFECTS, atol=1e-4)
    as_numbers = gk.AdditiveRegressor().fit(np.array([[0], [BIG], [np.nan]] * 30), EFFECTS)
    assert_allclose(as_numbers.predict(X)[:3], [2, 2, 10], atol=1e-3)


FLOATS = {
    "float64": lambda c: c,
    "float32": lambda c: c.astype("float32"),
    "widened": lambda c: c.astype("float32").astype(float),
    "nullable": lambda c: c.astype("Float32"),
    "category": lambda c: c.astype("float32").astype("category"),
    "polars": lambda c: pl.from_pandas(c.astype("float32")),
}


@pytest.mark.parametrize("store", FLOATS.values(), ids=FLOATS)
def test_levels_match_in_either_precision(store):
    X, y = pd.DataFrame({"c": [0.1, 1 / 3, 2.3] * 30}), EFFECTS
    model = gk.AdditiveRegressor(categorical=["c"]).fit(store(X), y)
    for other in FLOATS.values():
        assert_allclose(model.predict(other(X)), y, atol=1e-4)


def test_close_codes_are_not_taken_for_roundings():
    X = pd.DataFrame({"c": [0.1, 2**24 + 1, 1234567.01] * 30})
    model = gk.AdditiveRegressor(categorical=["c"]).fit(X, EFFECTS)
    near = pd.DataFrame({"c": [0.1 + 1e-10, 2**24, 1234567.02]})
    assert_allclose(model.predict(near), np.mean(EFFECTS))


DAYS = [dt.date(1, 1, 1), dt.date(2020, 5, 17), dt.date(9999, 12, 31), None] * 20


def objects(convert):
    return pd.DataFrame({"c": pd.Series([day and convert(day) for day in DAYS], dtype=object)})


FAR = {
    "dates": objects(lambda day: day),
    "datetimes": objects(lambda day: dt.datetime.combine(day, dt.time())),
    "mixed": objects(lambda day: pd.Timestamp(day) if day.year == 2020 else day),
    "text": objects(str),
    "text with a time": objects(lambda day: f"{day}T00:00:00"),
    "date32": pa.table({"c": DAYS}),
    "date32 in pandas": arrow_backed(pa.table({"c": DAYS})),
    "polars": pl.DataFrame({"c": DAYS}),
    "numpy": np.array(DAYS, "datetime64[D]").view([("c", "datetime64[D]")]),
}


@pytest.mark.parametrize("X", FAR.values(), ids=FAR)
def test_far_dates_are_those_dates(X):
    y = [1, 2, 5, 9] * 20
    model = gk.AdditiveRegressor().fit(X, y)
    assert [value.year for value in model.curve("c")["value"][:3]] == [1, 2020, 9999]
    for other in FAR.values():
        assert_allclose(model.predict(other), y, atol=1e-3)


@pytest.mark.parametrize(
    ("estimator", "ends"),
    [
        (gk.AdditiveRegressor, ("0001-01-01", "9999-12-31")),
        (gk.MultiQuantileRegressor, ("2019-01-01", "9999-12-31 23:59:59.999999")),
    ],
)
def test_a_model_of_far_dates_can_be_read_and_saved(estimator, ends, tmp_path):
    days = [*ends * 10, *map(str, np.datetime64("2020-01-01") + np.arange(60))]
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"c": days, "x": rng.normal(size=80)}), rng.normal(np.arange(80) / 20)
    model = estimator(interactions=[("c", "x")]).fit(X, y)
    assert_allclose(reloaded(model, tmp_path).predict(X), model.predict(X))
    gk.plot(model).savefig(tmp_path / "plot.png", dpi=30)
    gk.report(model, tmp_path / "report.html", X, y)
    assert "9999-12-31" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("dtype", [float, int])
def test_masked_cells_are_missing_values(dtype):
    X, y = np.arange(90.0)[:, None], np.array(EFFECTS)
    hidden = np.ma.masked_equal(np.array([1, 2, -9999] * 30, dtype), -9999)
    classifier = gk.AdditiveClassifier().fit(X, [1, 2, 2] * 30)
    for call in (
        gk.AdditiveRegressor().fit,
        gk.AdditiveClassifier().fit,
        gk.NonNegativeRegressor().fit(X, y).score,
        classifier.score,
    ):
        with pytest.raises(ValueError, match=r"missing value \(NaN\) in 30 rows"):
            call(X, hidden)
        with pytest.raises(ValueError, match="missing or infinite in 30 rows"):
            call(X, y, hidden)
    for table in (hidden[:, None], hidden.view([("c", dtype)])):
        model = gk.AdditiveRegressor().fit(table, y)
        assert_allclose(model.predict(np.array([[1], [2], [np.nan]])), y[:3], atol=1e-3)


class TestTimeZones:
    times = pd.Series(pd.date_range("2024-01-01", periods=96, freq="h", tz="America/Denver"))
    X, naive = times.to_frame("c"), times.dt.tz_localize(None).to_frame("c")
    y = np.sin(np.arange(96) / 9)

    @pytest.mark.parametrize(
        "store",
        [
            lambda X: X,
            pl.from_pandas,
            lambda X: arrow_backed(pa.table(X)),
            lambda X: X.astype(object),
            lambda X: X.astype(str),
        ],
    )
    def test_rows_without_a_zone_are_on_the_clock_of_training(self, store, tmp_path):
        model = reloaded(gk.AdditiveRegressor().fit(store(self.X), self.y), tmp_path)
        in_tokyo = self.times.dt.tz_convert("Asia/Tokyo").to_frame("c")
        for same in (in_tokyo, in_tokyo.astype(str), self.naive, store(self.naive)):
            assert_allclose(model.predict(same), self.y, atol=0.02)

    def test_one_text_without_an_offset_is_on_that_clock_too(self):
        model = gk.AdditiveRegressor().fit(self.X, self.y)
        found = model.predict(pd.DataFrame({"c": ["2024-01-02T09:00+02:00", "2024-01-02T00:00"]}))
        assert found[0] == found[1]

    def test_a_zone_that_training_lacked_is_read_by_its_own_clock(self):
        model = gk.AdditiveRegressor().fit(self.naive, self.y)
        for rows in (self.X, self.X.astype(str), self.X.astype(object), pl.from_pandas(self.X)):
            with pytest.warns(UserWarning, match="'c' had no time zone.*as its own clock shows"):
                assert_allclose(model.predict(rows), model.predict(self.naive))
        in_utc = self.naive["c"].dt.tz_localize("UTC").to_frame()
        assert_allclose(model.predict(in_utc), model.predict(self.naive))

    def test_samples_keep_the_zone(self, tmp_path):
        density = reloaded(gk.PSDDensity(discrete=False).fit(self.X), tmp_path)
        window = {"c": tuple(self.times.iloc[[0, -1]])}
        events = reloaded(gk.PSDIntensity(bounds=window).fit(self.X), tmp_path).sample()["c"]
        assert events.between(*window["c"]).all()
        median = density.ppf(0.5)
        drawn = density.marginal("c").sample(2)["c"][0]
        for moment in (events[0], drawn, density.mean()["c"], median, density.ppf([0.1])[0]):
            assert str(moment.tz) == "America/Denver"
        assert density.cdf(median) == pytest.approx(0.5)
        assert abs(median - self.times.median()) < dt.timedelta(hours=2.5)
