from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss, mean_poisson_deviance, roc_auc_score

import glasskern as gk
from glasskern.cli.main import main
from glasskern.estimators.base import fitted_record
from glasskern.metrics.reference import with_training_predictions

SAVED = Path(__file__).parents[1] / "storage" / "saved" / "version_1"
READ = ["age", "debt", "kids", "town", "shop", "years"]


def policies(seed, n=1000, zeros=0.95):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": np.where(rng.random(n) < 0.05, np.nan, rng.lognormal(3.5, 0.4, n)),
            "debt": np.where(np.arange(n) < zeros * n, 0, rng.lognormal(5, 2, n)),
            "kids": np.where(rng.random(n) < 0.02, -9, rng.poisson(2, n)),
            "town": rng.choice(["Ely", "Rye", "Wem"], n),
            "shop": [f"s{k}" for k in rng.integers(0, 150, n)],
            "years": rng.uniform(0.1, 2, n),
            "agent": rng.choice(["p", "q"], n),
            "w": rng.integers(1, 4, n).astype(float),
        }
    )
    rate = X["age"].fillna(30) / 40 * (1 + (X["town"] == "Ely"))
    return X, pd.Series(rng.poisson(rate * X["years"]), name="claims")


def fit(X, y, weights=None):
    model = gk.AdditiveRegressor(
        family="poisson", exposure="years", special={"kids": [-9]}, interactions=0, max_knots=8
    )
    return model.fit(X[READ], y, weights)


@pytest.fixture(scope="module")
def model():
    return fit(*policies(0))


def test_a_random_split_is_stable(model):
    for seed in range(1, 5):
        found = gk.drift(model, policies(seed)[0])
        assert list(found.index) == [*READ, "(prediction)"]
        assert (found["psi"] < 0.1).all()
    assert all(len(each.bins.shares) <= 20 for each in fitted_record(model).summaries)


def test_psi_follows_its_formula_and_names_the_column(model):
    X = policies(1, zeros=0.6)[0]
    X = X.assign(age=X["age"] * 12, town=X["town"].replace("Ely", "ELY"))
    found = gk.drift(model, X)
    assert found.loc["debt", "psi"] == pytest.approx(0.35 * np.log(0.95 / 0.6 * 0.4 / 0.05))
    assert np.isfinite(found["psi"]).all()
    assert list(found.index[found["psi"] > 1]) == ["age", "town", "(prediction)"]
    assert found.loc["town", "unseen"] == pytest.approx((X["town"] == "ELY").mean())
    beyond = X["age"] > policies(0)[0]["age"].max()
    assert found.loc["age", "out_of_range"] == pytest.approx(beyond.mean())


def test_respelling_shows_where_every_level_is_rare(model):
    X = policies(1)[0]
    assert gk.drift(model, X.assign(shop=X["shop"].str.upper())).loc["shop", "psi"] > 1


def test_effect_shift_is_the_change_in_the_mean_effect_also_without_the_rows(model):
    old, new = policies(0)[0], policies(1)[0].assign(town="Ely")
    before, after = (np.average(model.explain(X), 0, X["years"])[1:] for X in (old, new))
    expected = [*(after - before), np.nan, (after - before).sum()]
    np.testing.assert_allclose(gk.drift(model, new)["effect_shift"], expected, atol=1e-9)
    edited = gk.AdditiveRegressor()._adopt(with_training_predictions(fitted_record(model), None))
    with pytest.warns(UserWarning, match="lacks its predictions"):
        found = gk.drift(edited, new)
    np.testing.assert_allclose(found["effect_shift"], expected, atol=1e-6)


def test_the_training_rows_have_not_drifted_under_their_weights(tmp_path):
    X, y = policies(0)
    weights = 1 + 9.0 * (X["town"] == "Ely")
    gk.save(fit(X, y, weights), tmp_path / "m.json")
    loaded = gk.load(tmp_path / "m.json")
    assert gk.drift(loaded, X, sample_weight=weights)["psi"].max() < 1e-12
    assert gk.drift(loaded, X).loc["town", "psi"] > 0.5


@pytest.mark.parametrize("name", ["additive_counts", "additive_classes", "nonnegative", "density"])
def test_a_version_1_file_says_what_it_lacks(name):
    old = gk.load(SAVED / f"{name}.model.json")
    columns = fitted_record(old).schema.columns
    X = pd.DataFrame({c.name: [c.levels[0] if c.has_levels else None] * 9 for c in columns})
    for j in getattr(fitted_record(old), "roles", {}).values():
        X[columns[j].name] = 1.0
    with pytest.warns(UserWarning, match="The model lacks the range"):
        found = gk.drift(old, X)
    assert found["psi"].max() > 1
    assert found.loc[[c.name for c in columns if not c.has_levels], "out_of_range"].isna().all()


def test_validation_of_counts_equals_plain_sums(model):
    X, y = policies(1)
    w, challenger = X["w"], X["years"] * 1.1
    found = gk.validate(model, X, y, by=["agent", "kids"], against=challenger, sample_weight=w)
    assert found["lift"] is found.lift
    means = model.predict(X)
    deviances = [mean_poisson_deviance(y, each, sample_weight=w) for each in (means, challenger)]
    np.testing.assert_allclose(found.scores.loc["deviance", ["model", "against"]], deviances)
    sums = pd.DataFrame(
        {"actual": y, "expected": means, "against": challenger, "weight": X["years"]}
    )
    sums = sums.mul(w, axis=0).groupby(X["agent"]).sum()
    rates = sums.iloc[:, :3].div(sums["weight"], axis=0)
    np.testing.assert_allclose(found.actual_expected.loc[:1, list(rates)], rates)
    assert "code −9" in list(found.actual_expected["group"])
    np.testing.assert_allclose(found.calibration["weight"], (w * X["years"]).sum() / 10, rtol=0.05)
    double = found.lift.query("sorted_by == 'ratio'")
    assert (double["expected"] / double["against"]).is_monotonic_increasing
    assert np.average(double["lift"], weights=double["weight"]) == pytest.approx(1)
    for wrong, message in (
        (challenger[1:], "shape"),
        (0 * challenger, "above 0"),
        (challenger[::-1], "order"),
    ):
        with pytest.raises(ValueError, match=message):
            gk.validate(model, X, y, against=wrong)


def test_extreme_weights_keep_their_size_in_the_tables(model):
    X, y = policies(1, 200)
    plain, heavy = (gk.validate(model, X, y, sample_weight=X["w"] * k) for k in (1, 2.0**900))
    heavy.calibration["weight"] /= 2.0**900
    pd.testing.assert_frame_equal(heavy.calibration, plain.calibration)


@pytest.mark.parametrize("loading", [0, 0.1])
def test_a_challenger_that_differs_by_a_flat_loading_has_one_group(model, loading):
    X, y = policies(0, 300)
    adding = gk.AdditiveRegressor(exposure="years", interactions=0).fit(X[["age", "years"]], y)
    for each, theirs in (
        (model, model.predict(X) * (1 + loading)),
        (adding, adding.predict(X) + loading * X["years"]),
    ):
        assert (
            len(gk.validate(each, X, y, against=theirs).lift.query("sorted_by != 'prediction'"))
            == 1
        )


def test_validation_of_classes(labelled):
    X, y = labelled
    ours, challenger = (gk.AdditiveClassifier().fit(X[names], y) for names in (list(X), ["weak"]))
    scores, p = (
        gk.validate(ours, X, y, against=challenger).scores,
        challenger.predict_proba(X)[:, 1],
    )
    assert scores.loc["log-loss", "against"] == pytest.approx(log_loss(y, p))
    assert scores.loc["AUC", "against"] == pytest.approx(roc_auc_score(y, p))
    three = y.where(X["weak"] < 0.5, "lost")
    many = gk.AdditiveClassifier(interactions=0).fit(X, three)
    assert set(gk.validate(many, X, three).calibration["class"]) == set(three)
    assert gk.drift(many, X)[["psi", "effect_shift"]].abs().max().max() < 1e-9
    with pytest.raises(ValueError, match="PSDDensity has no target"):
        gk.validate(gk.load(SAVED / "density.model.json"), X, y)


def test_dask_gives_the_same(model):
    dd, distributed = pytest.importorskip("dask.dataframe"), pytest.importorskip("distributed")
    X, y = policies(1, 2500)
    frame = dd.from_pandas(X.assign(claims=y), 3)
    asked = {"by": ["agent", "age"], "against": model}
    expected = gk.validate(model, X, y, sample_weight=X["w"], **asked)
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None):
        for against in (model, model.predict(frame)):
            asked["against"] = against
            found = gk.validate(model, frame, frame["claims"], sample_weight=frame["w"], **asked)
            for key in ("scores", "calibration", "actual_expected", "rootogram"):
                pd.testing.assert_frame_equal(found[key], expected[key])
            ours, theirs = (each.residuals.to_numpy() for each in (found, expected))
            np.testing.assert_allclose(ours[:, [0, 1, 3]], theirs[:, [0, 1, 3]])
        pd.testing.assert_frame_equal(gk.drift(model, frame), gk.drift(model, X))


def test_the_command_reports_drift_without_the_target(model, tmp_path):
    gk.save(model, tmp_path / "m.json")
    policies(1)[0].to_csv(tmp_path / "new.csv", index=False)
    paths = [str(tmp_path / name) for name in ("m.json", "new.csv", "r.html")]
    assert not main(["report", *paths[:2], "--out", paths[2]])
    page = (tmp_path / "r.html").read_text("utf-8")
    assert 'id="drift"' in page
    assert "Not validated here" in page


class Booster:
    """Like LightGBM's: it takes columns by position, and keeps names without their spaces."""

    def feature_name(self):
        return ["engine_size", "age"]

    def predict(self, X):
        return np.asarray(X, float) @ [2, 1]


@pytest.fixture(scope="module")
def cars():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 2, (200, 2)), columns=["engine size", "age"])
    y = 2 * X["engine size"] + X["age"]
    return gk.AdditiveRegressor().fit(X, y + rng.normal(0, 0.1, 200)), X, y


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("library", [pd.DataFrame, pa.table])
def test_a_challenger_gets_its_own_columns_in_its_own_order(cars, library):
    model, X, y = cars
    wider = library(X.assign(agent="web").iloc[:, ::-1])
    for challenger in (Booster(), LinearRegression().fit(X, y)):
        assert gk.validate(model, wider, y, against=challenger).scores.loc["RMSE", "against"] < 1e-9
    with pytest.raises(ValueError, match="against could not predict"):
        gk.validate(model, wider, y, against=LinearRegression().fit(X.to_numpy(), y))


def test_a_challenger_that_may_give_rates_gets_a_warning(cars):
    _, X, y = cars
    model = gk.AdditiveRegressor(family="gamma", exposure="age").fit(X, y)
    rates = LinearRegression().fit(X[["engine size"]], y / X["age"])
    with pytest.warns(UserWarning, match="does not read the exposure 'age'"):
        gk.validate(model, X, y, against=rates)


def test_a_challenger_with_other_classes_is_refused(cars):
    _, X, y = cars
    labels = np.where(y > 4.5, "yes", "no")
    model, challenger = (gk.AdditiveClassifier().fit(X, each) for each in (labels, y > 4.5))
    with pytest.raises(ValueError, match=r"against has the classes \[False, True\]"):
        gk.validate(model, X, labels, against=challenger)


def test_dates_are_grouped_by_their_own_clock(cars):
    model, X, y = cars
    days = pd.date_range("2022-01-01", periods=2, tz="Asia/Tokyo").repeat(100)
    found = gk.validate(model, X.assign(day=days), y, by="day").actual_expected
    assert found["group"].tolist() == ["2022-01-01", "2022-01-02"]


def test_scores_hold_in_an_extreme_unit(cars):
    _, X, y = cars

    def scores(unit):
        model = gk.AdditiveRegressor(family="gamma").fit(X, unit * y * (1 + np.sin(99 * y) / 9))
        found = gk.validate(model, X, unit * y).scores
        found.loc["RMSE"] /= unit
        found.loc["log score"] += np.log(unit)
        return found

    np.testing.assert_allclose(scores(1e-200), scores(1), rtol=1e-3, atol=1e-12)
