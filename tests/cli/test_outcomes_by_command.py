"""The flags for a regression's family, and its intervals, quantiles and draws."""

import io
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glasskern as gk

QUICK = "--set interactions=0 --set max_knots=8"
TARGETS = ("cost", "sold", "flag")


@pytest.fixture
def claims(table):
    rng, n = np.random.default_rng(0), 300
    frame = pd.DataFrame(
        {
            "x": rng.uniform(-2, 2, n).round(2),
            "school": rng.integers(0, 10, n),
            "pupil": rng.integers(0, 40, n),
            "tries": rng.integers(1, 20, n),
        }
    )
    chances = 1 / (1 + np.exp(-frame["x"] - rng.normal(size=10)[frame["school"]]))
    frame["flag"] = rng.binomial(1, chances)
    frame["sold"] = rng.binomial(frame["tries"], chances)
    frame["cost"] = (frame["flag"] * rng.gamma(2, np.exp(frame["x"] / 2))).round(3)
    frame.to_csv("claims.csv", index=False)
    return frame


def fit(target, flags, data="claims.csv"):
    dropped = " ".join(f"--drop {name}" for name in TARGETS if name != target)
    return f"fit {data} --target {target} {dropped} {QUICK} {flags}"


def written(printed):
    return pd.read_csv(io.StringIO(printed.out))


@pytest.mark.parametrize(
    ("target", "flags", "arguments", "said"),
    [
        ("flag", "--family binomial", {"family": "binomial"}, "logit scale"),
        ("cost", "--family huber", {"family": "huber"}, "outliers do not move"),
        ("cost", "--family tweedie --power auto", {"power": "auto"}, "Power: 1."),
        ("cost", "--family tweedie --power 1.2 --dispersion 2", {"power": 1.2}, "Dispersion: 2"),
        ("cost", "--dispersion varying", {"dispersion": "varying"}, "of the log dispersion"),
        ("sold", "--groups school --groups Pupil", {"groups": ["school", "pupil"]}, "Random eff"),
        ("sold", "--groups school,pupil", {"groups": ["school", "pupil"]}, "'school', 'pupil'"),
    ],
)
def test_a_flag_sets_its_argument(run, claims, no_second_fit, target, flags, arguments, said):
    assert said in run(fit(target, flags)).out
    model = gk.load("model.json")
    assert isinstance(model, gk.AdditiveRegressor)
    assert {name: getattr(model, name) for name in arguments} == arguments


def test_successes_get_whole_intervals_quantiles_and_draws(run, claims):
    printed = run(fit("sold", "--family binomial --exposure tries --groups school"))
    assert "Trials: 'tries'" in printed.out
    assert "would clearly fit" not in printed.out
    model = gk.load("model.json")
    assert list(written(run("predict model.json claims.csv"))) == ["prediction"]
    found = written(run("predict model.json claims.csv --interval 0.8 --quantiles .5,0.99"))
    assert list(found) == ["prediction", "lower", "upper", "q0.5", "q0.99"]
    assert (found.dtypes[1:] == "int64").all()
    assert_array_equal(found[["lower", "upper"]], model.predict_interval(claims, 0.8))
    assert_array_equal(found[["q0.5", "q0.99"]], model.predict_quantiles(claims, [0.5, 0.99]))
    drawn = written(run("sample model.json claims.csv -n 2 --seed 3 --keep tries"))
    assert list(drawn) == ["tries", "draw_1", "draw_2"]
    assert (drawn.dtypes == "int64").all()
    assert_array_equal(drawn.iloc[:, 1:], model.sample(claims, 2, random_state=3))


def test_a_hurdle_is_fitted_on_dask_and_read_in_parts(run, claims, small_cluster):
    Path("parts").mkdir()
    claims.to_parquet("parts/0.parquet")
    printed = run(fit("cost", "--family gamma --hurdle --dask --test parts", "parts"))
    assert "Top terms of the log-odds of 0" in printed.out
    assert "Held-out scores" in printed.out
    model = gk.load("model.json")
    found = written(run("predict model.json claims.csv --interval 0.9 --explain --predictor zero"))
    terms = model.explain(claims, predictor="zero")
    assert list(found) == ["prediction", "zero_probability", "lower", "upper", *terms]
    assert_allclose(found.iloc[:, 2:], np.c_[model.predict_interval(claims), terms])
    assert "product of two parts" in run("predict model.json claims.csv --reasons 2", 2).err

    sql = "export model.json --to sql --table t --dialect sqlite --explain --predictor zero"
    query = gk.to_sql(model, table="t", dialect="sqlite", explain=True, predictor="zero")
    assert run(sql).out == f"{query}\n"
    assert "no closed form" in run("export model.json --to onnx --interval 0.9").err
    assert onnx.load("model.onnx").graph.output[-1].name == "gamma_scale"


def test_fit_names_the_flags_of_a_better_family(run, claims):
    printed = run(fit("cost", "--test claims.csv"))
    (advice,) = (line for line in printed.out.splitlines() if "would clearly fit" in line)
    flags = advice.split(" would")[0]
    assert flags.startswith("--family")
    run(fit("cost", f"{flags} --test claims.csv"))


def test_an_error_in_the_advice_does_not_lose_the_fit(run, claims, monkeypatch):
    def refuse(*_):
        raise ValueError("No advice.")

    monkeypatch.setattr("glasskern.cli.fitting.summary.family_advice", refuse)
    assert "No advice." in run(fit("cost", "--test claims.csv"), status=2).err
    assert isinstance(gk.load("model.json"), gk.AdditiveRegressor)


def test_a_variance_model_gives_its_interval(run, table, no_second_fit):
    run("fit data.csv --target amount --drop zip --drop paid --model heteroscedastic")
    found = written(run("predict model.json data.csv --interval 0.5"))
    assert_allclose(found[["lower", "upper"]], gk.load("model.json").predict_interval(table, 0.5))
    assert "--quantiles is for" in run("predict model.json data.csv --quantiles 0.5", 2).err


def test_mistakes_are_refused(run, claims, no_second_fit):
    run("fit data.csv --target paid --out classes.json")
    run(fit("cost", ""))
    for line, message in {
        "fit data.csv --target paid --family binomial": "--family is for a regression, but 'paid'",
        "fit claims.csv --target sold --family binomial": "exposure",
        "fit claims.csv --target sold --family gamma --set family=gamma": "not both",
        "fit claims.csv --target sold --ordinal --hurdle": "--hurdle is for a regression",
        "fit claims.csv --target cost --model quantiles --hurdle": "takes no --hurdle",
        "fit claims.csv --target cost --family tweedie --power often": "power must be",
        "fit claims.csv --target sold --exposure tries --drop tries": "The exposure, 'tries'",
        "fit claims.csv --target sold --groups school --groups sold": "cannot also be the target",
        "predict classes.json data.csv --interval 0.9": "--interval is for a regression",
        "predict model.json claims.csv --interval 90": "--interval must",
        "predict model.json claims.csv --quantiles 0.5,half": "got 'half'",
        "predict model.json claims.csv --predictor mean": "Give that too",
        "predict model.json claims.csv --explain --predictor zero": "must be 'mean' for this model",
        "export model.json --to xlsx --interval 0": "--interval is for --to sql and",
        "sample model.json -n 5": "A regression takes DATA",
    }.items():
        assert message in run(line, status=2).err
