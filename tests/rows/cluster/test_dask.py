"""The additive estimators on a real cluster of worker processes."""

import os
import signal
import subprocess
import sys
import warnings
from collections import Counter
from contextlib import suppress
from datetime import time
from decimal import Decimal
from functools import partial
from itertools import pairwise
from operator import itemgetter

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.sizeof import sizeof
from distributed import wait
from distributed.protocol.pickle import dumps
from outcome_tables import CASES, simulate
from references import assert_same_summaries
from samples import SPECIAL_CODES, causes_cohort, summarised_table
from sklearn.base import clone

import glasskern as gk
from glasskern.cli.main import main
from glasskern.estimators.base import fitted_record
from glasskern.rows.batches import Batch
from glasskern.rows.cluster import checks, clients
from glasskern.rows.cluster.batches import ClusterBatches, HeldBatches
from glasskern.rows.cluster.clients import local_client
from glasskern.rows.surveys import survey_levels
from glasskern.tables import pooling

N = 3000
FEATURES = ["a", "b", "town", "day"]
UNEVEN = (0, 0, 1, 40, 40, 1700, N, N)
# These take much of a small cluster's time, and only serve its dashboard.
NO_MONITORING = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
}


@pytest.fixture(scope="module")
def client():
    with dask.config.set(NO_MONITORING), local_client(2) as client:
        yield client


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, N))
    town = rng.choice(["north", "south", "east"], N).astype(object)
    town[-30:], town[:40] = "island", None
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 20, N), "D")
    signal = np.sin(2 * a) + a * b + (town == "east")
    frame = pd.DataFrame({"a": a, "b": b, "town": town, "day": days.strftime("%Y-%m-%d")})
    frame.loc[rng.random(N) < 0.05, "b"] = np.nan
    frame["y"] = signal + 0.3 * rng.normal(size=N)
    frame["label"] = np.where(signal + rng.logistic(size=N) > 0, "yes", "no")
    frame["grade"] = np.where(np.arange(N) >= 1700, 2 * (a > 0), b > 0).astype(int)
    frame["years"] = rng.uniform(0.5, 2, N)
    frame["claims"] = rng.poisson(frame["years"] * np.exp(np.sin(a) + rng.normal(0, 0.5, N)))
    frame["w"] = rng.integers(0, 4, N) * (np.arange(N) >= 40)
    frame["entry"] = rng.random(N) * (b > 0) / 4
    frame["exit"] = frame["entry"] + rng.exponential(size=N) ** (1 + (a > 0)) / np.exp(a / 2)
    frame["ended"] = (rng.random(N) < 0.9) & (np.arange(N) >= 50)
    return frame


def split(frame, edges=UNEVEN):
    pieces = [dask.delayed(frame.iloc[slice(*ends)]) for ends in pairwise(edges)]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(pieces, meta=frame.iloc[:0])


def arguments(frame, target, weight=None, columns=FEATURES):
    return frame[columns], frame[target], frame[weight] if weight else None


def assert_same_model(found, expected, X):
    ours, theirs = fitted_record(found), fitted_record(expected)
    assert repr(ours.schema) == repr(theirs.schema)
    assert (ours.n_rows, ours.target, ours.classes) == (
        theirs.n_rows,
        theirs.target,
        theirs.classes,
    )
    assert_same_summaries(ours.summaries, theirs.summaries)
    pd.testing.assert_frame_equal(found.explain(X), expected.explain(X), rtol=0, atol=1e-6)
    p_values = (each.summary()["p_value"].sort_index() for each in (found, expected))
    np.testing.assert_allclose(*p_values, rtol=1e-3, atol=1e-9)
    assert found.certificate_.converged


def test_partitioning_does_not_change_the_model(client, table):
    model = gk.AdditiveRegressor(max_knots=12)
    expected = clone(model).fit(*arguments(table, "y"))
    model.fit(*arguments(split(table), "y"))
    assert model.interactions_
    assert_same_model(model, expected, table)


def test_several_groups_and_their_slopes_match_those_in_memory(client, table):
    rng = np.random.default_rng(0)
    frame = table.assign(subject=rng.integers(40, size=N))
    frame["y"] += rng.normal(size=40)[frame["subject"]] * (1 + frame["a"])
    model = gk.AdditiveRegressor(groups=["subject", "day"], max_knots=4)
    columns = ["a", "subject", "day"]
    expected = clone(model).fit(*arguments(frame, "y", columns=columns))
    model.fit(*arguments(split(frame, (0, 1700, N)), "y", columns=columns))
    assert_same_model(model, expected, frame)
    assert model.interactions_ == [("subject", "a")]
    bounds = (each.confidence_interval(frame[:50]) for each in (model, expected))
    np.testing.assert_allclose(*bounds, atol=1e-5)


@pytest.mark.parametrize("name", ["huber", "beta-binomial", "gamma hurdle varying"])
def test_the_outcomes_distribution_matches_that_in_memory(client, name):
    X, y = simulate(name, 600)
    frame = X.assign(y=y).sort_values("y", ignore_index=True)  # So a partition has only zeros.
    model = gk.AdditiveRegressor(max_knots=6, interactions=0, **CASES[name].arguments)
    local, spread = (arguments(t, "y", None, list(X)) for t in (frame, split(frame, (0, 30, 600))))
    expected = clone(model).fit(*local)
    assert_same_model(model.fit(*spread), expected, X)
    lazy = model.predict_interval(spread[0]), model.cdf(*spread[:2])
    found = expected.predict_interval(local[0]), expected.cdf(*local[:2])
    for ours, theirs in zip(dask.compute(*lazy), found, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


def test_partitions_share_a_draws_coefficients_but_not_its_noise(client):
    X, y = simulate("gaussian varying", 60)
    model, rows = gk.AdditiveRegressor().fit(X, y), X.loc[[0] * 2000]
    draws = model.sample(split(rows, (0, 1000, 2000)), 100, random_state=0).compute()
    assert np.corrcoef(draws[:1000].mean(axis=0), draws[1000:].mean(axis=0))[0, 1] > 0.9
    assert abs(np.corrcoef(draws[:1000, 0], draws[1000:, 0])[0, 1]) < 0.15


def test_time_and_cycles_match_those_in_memory(client, table):
    when = pd.date_range("2020-02-01", periods=N, freq="h", tz="Europe/Oslo")
    wind = 100 * table["a"] % 360
    y = table["y"] + np.arange(N) / N + (when.hour > 17) + np.sin(np.radians(wind))
    frame = table.assign(when=when, wind=wind, y=y)
    model = gk.AdditiveRegressor(time="when", cycles={"wind": 360}, max_knots=12, interactions=1)
    local, spread = (arguments(t, "y", "w", ["when", "wind"]) for t in (frame, split(frame)))
    assert_same_model(model.fit(*spread), clone(model).fit(*local), frame)
    assert "when (day)" in model.summary().index


def test_holidays_months_and_stray_dates_match_those_in_memory(client, table):
    when = pd.Series(pd.date_range("2020-02-01", periods=N, freq="6h"), table.index)
    frame = table.assign(when=when, y=table["y"] + 9 * (when.dt.day == 1))
    frame.loc[7, "when"] = pd.Timestamp("2201")
    model = gk.AdditiveRegressor(time="when", holidays="DE", max_knots=12, interactions=0)
    with pytest.warns(UserWarning, match="1 row dated far"):
        model.fit(*arguments(split(frame, (0, 7, 8, N)), "y", None, ["when"]))
    clean = frame.drop(index=7)
    assert_same_model(model, clone(model).fit(clean[["when"]], clean["y"]), clean)
    assert {"when (month)", "when (holiday)"} <= set(model.summary().index)


def test_fits_in_stages_match_those_in_memory(client, table):
    ordinal = gk.AdditiveClassifier(ordinal=[2, 1, 0], max_knots=8, interactions=0)
    survival = gk.AdditiveSurvival(max_knots=8, interactions=[("a", "(time)")])
    by_cut = clone(ordinal).set_params(interactions=[("a", "(cut)")])
    lifetimes = ["exit", "ended", "entry"]
    automatic = [
        (gk.AdditiveClassifier(ordinal=o, max_knots=8), "grade") for o in (False, [2, 1, 0])
    ]
    for model, target in ((ordinal, "grade"), (by_cut, "grade"), (survival, lifetimes), *automatic):
        local, spread = (arguments(t, target, "w", ["a", "town"]) for t in (table, split(table)))
        assert_same_model(model.fit(*spread), clone(model).fit(*local), table)
        assert model.score(*spread) == pytest.approx(model.score(*local), abs=1e-12)
    lazy, found = (survival.predict_survival(rows[0], [0.5, 1]) for rows in (spread, local))
    np.testing.assert_allclose(lazy.compute(), found, atol=1e-12)


def test_competing_risks_with_strata_match_those_in_memory(client):
    X, y = causes_cohort(900)
    model = gk.AdditiveSurvival(competing=True, strata="site", max_knots=8, interactions=0)
    spread = split(X.join(y))
    found = clone(model).fit(spread[list(X)], spread[list(y)])
    lazy = found.confidence_interval(spread[list(X)], [0.5, 1], cause=2)
    expected = model.fit(X, y).confidence_interval(X, [0.5, 1], cause=2)
    np.testing.assert_allclose(lazy.compute(), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "target", "columns"),
    [
        (
            gk.AdditiveClassifier(interactions=[("a", "b")], shapes={"day": "increasing"}),
            "label",
            FEATURES,
        ),
        (
            gk.AdditiveClassifier(interactions=[("b", "town")], frequency_weights=True),
            "grade",
            ["b", "town"],
        ),
        (gk.AdditiveRegressor(family="poisson", exposure="years"), "claims", ["a", "years"]),
    ],
    ids=["two classes", "three classes", "counts"],
)
def test_weighted_fits_and_predictions_match_those_in_memory(client, table, model, target, columns):
    model = clone(model).set_params(max_knots=8)
    local, spread = (arguments(t, target, "w", columns) for t in (table, split(table)))
    expected = clone(model).fit(*local)
    assert_same_model(model.fit(*spread), expected, table)
    assert model.score(*spread) == pytest.approx(model.score(*local), abs=1e-12)

    methods = ["predict", "predict_proba", "decision_function"]
    methods += ["confidence_interval"]
    for method in (getattr(model, name) for name in methods if hasattr(model, name)):
        lazy = method(spread[0])
        assert dask.is_dask_collection(lazy)
        if target == "label" and method.__name__ == "predict":
            np.testing.assert_array_equal(lazy.compute(), method(local[0]))
        else:
            np.testing.assert_allclose(lazy.compute(), method(local[0]), atol=1e-12)
    pd.testing.assert_frame_equal(model.explain(spread[0]).compute(), model.explain(local[0]))


def test_spilled_rows_and_killed_workers_do_not_change_the_model(client, table, monkeypatch):
    model = gk.AdditiveClassifier(interactions=[("a", "b")], max_knots=8)
    expected = clone(model).fit(*arguments(table, "label"))
    total, passes, killed = HeldBatches.total, [], []

    def spill_all(dask_worker):
        while dask_worker.data.fast:
            dask_worker.data.evict()
        return len(dask_worker.data.slow)

    def total_with_a_death(batches, function):
        passes.append(function)
        if len(passes) == 2:
            wait([source[0] for source in batches.sources])
            assert sum(client.run(spill_all).values()) >= len(batches.sources)
        if len(passes) in (3, 20):  # One holds the encoded rows, and one the solver's own.
            client.wait_for_workers(2, timeout=120)
            wait(batches.sources[0])
            holder = client.who_has(batches.sources[0])[batches.sources[0][0].key][0]
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[-1], signal.SIGKILL)
        return total(batches, function)

    monkeypatch.setattr(HeldBatches, "total", total_with_a_death)
    model.fit(*arguments(split(table, (0, 1000, N)), "label"))
    client.wait_for_workers(2, timeout=120)
    assert len(set(killed) - set(client.run(os.getpid).values())) == 2
    assert_same_model(model, expected, table)


@pytest.mark.parametrize(
    ("how", "target"),
    [({"family": "auto", "exposure": "years"}, "claims"), ({"shapes": {"a": "convex"}}, "y")],
)
def test_a_fit_reads_its_source_at_most_four_times(client, table, tmp_path, how, target):
    table = table.assign(shop=(table.index % 50).astype(str) + "th", a=table["a"] ** 2)
    table.loc[7, "a"] = 1e4
    log = tmp_path / "reads"

    def noted(piece):
        with log.open("a") as file:
            file.write(f"{piece.index[0]}\n")
        return piece

    frame = split(table, (0, N)).map_partitions(noted, meta=table.iloc[:0])
    model = gk.AdditiveRegressor(**how, interactions=0, max_knots=4)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Column 'a' has a few values|The data clearly")
        model.fit(*arguments(frame, target, "w", ["a", "shop", "years"]))
    assert Counter(log.read_text().split()) == {"0": 4}


def test_the_workers_drop_the_encoded_rows_once_the_solver_has_its_own(client, table, monkeypatch):
    def encoded_rows(dask_worker):
        held = [getattr(each, "value", None) for each in list(dask_worker.data.values())]
        return sum(len(each) for each in held if isinstance(each, Batch))

    total, found = HeldBatches.total, []

    def counting(batches, function):
        result = total(batches, function)
        found.append(sum(client.run(encoded_rows).values()))
        return result

    monkeypatch.setattr(HeldBatches, "total", counting)
    model = gk.AdditiveRegressor(interactions=0, max_knots=6)
    model.fit(*arguments(split(table, (0, N)), "y", columns=["a"]))
    assert (found[0], found[-1]) == (N, 0)


def test_a_wild_row_is_named_by_its_position_in_the_whole_table(client, table):
    table = table.assign(y=table["y"].mask(table.index == 1234, 1e4))
    X, y, _ = arguments(split(table, (0, 500, 1000, N)), "y", columns=["town"])
    with pytest.warns(UserWarning, match="the row at position 1,234 "):
        gk.AdditiveRegressor().fit(X, y)


def test_released_batches_are_read_anew(client, table):
    held = ClusterBatches.zipped(split(table, (0, 1000, N))).map(itemgetter(0)).held()
    mapped = held.map(itemgetter(["a"]))
    mapped.release()
    assert held.total(len) == mapped.total(len) == N


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_large_constant_is_sent_once_and_outlives_the_workers(client, table):
    constant = np.random.default_rng(0).normal(size=1_500_000)
    frames = ClusterBatches.zipped(split(table, range(0, N + 1, 500)))
    held = frames.map(lambda given: constant[given[0].index].sum()).held()
    assert held.total(float) == pytest.approx(constant[:N].sum())

    def recipe_bytes(dask_scheduler):
        return sum(len(dumps(task.run_spec)) for task in dask_scheduler.tasks.values())

    assert constant.nbytes < client.run_on_scheduler(recipe_bytes) < 1.2 * constant.nbytes
    for pid in client.run(os.getpid).values():
        os.kill(pid, signal.SIGKILL)
    assert held.total(float) == pytest.approx(constant[:N].sum())
    with suppress(TimeoutError):  # Of two workers that die at once, Dask may restart only one.
        client.wait_for_workers(2, timeout=15)


def test_column_summaries_are_those_in_memory(client):
    X, weights = summarised_table()
    frame = X.assign(y=0.0, w=weights)
    model = gk.AdditiveRegressor(special=SPECIAL_CODES, interactions=0, max_knots=2)
    found, expected = (
        fitted_record(clone(model).fit(*arguments(rows, "y", "w", list(X)))).summaries
        for rows in (split(frame, (0, 7000, len(X))), frame)
    )
    assert_same_summaries(found, expected)


def test_a_lazy_prediction_outlives_a_later_fit(client, table):
    model = gk.AdditiveRegressor(interactions=0).fit(table[["a"]], table["y"])
    expected, lazy = model.predict(table), model.predict(split(table))
    model.fit(table[["b"]], table["y"])
    np.testing.assert_array_equal(lazy.compute(), expected)


def test_dask_knows_the_size_of_held_rows_and_so_can_spill_them(client, table):
    def place(_):
        return [Batch(np.zeros((1000, 10)), np.zeros(1000), np.zeros(1000))]

    held = ClusterBatches.zipped(split(table, (0, N))).map(place).held()
    assert 96_000 < client.submit(sizeof, *held.sources[0]).result() < 100_000


@pytest.mark.parametrize(
    ("estimator", "column", "rows", "value"),
    [
        (gk.AdditiveRegressor, "y", [50, 60, 2000], np.nan),
        (gk.AdditiveRegressor, "y", [2000], np.inf),
        (gk.AdditiveRegressor, "a", [2000], np.inf),
        (gk.AdditiveRegressor, "w", [1000, 2500], -1),
        (gk.AdditiveRegressor, "w", slice(None), 0),
        (gk.AdditiveClassifier, "y", slice(None), 1),
        (gk.AdditiveClassifier, "y", [2000], 0.5),
    ],
)
def test_errors_are_those_of_a_table_in_memory(client, table, estimator, column, rows, value):
    table = table.assign(y=table["grade"] * 1.0, w=1.0 * (table.index != 5))
    table.loc[rows, column] = value
    errors = []
    for frame in (table, split(table)):
        with pytest.raises(ValueError, match=repr(column)) as caught:
            estimator().fit(*arguments(frame, "y", "w"))
        errors.append(str(caught.value))
    assert errors[0] == errors[1]


def test_what_cannot_run_on_dask_is_refused(client, table):
    X, y, _ = arguments(split(table), "y")
    model = gk.AdditiveRegressor()
    with pytest.raises(TypeError, match="y must be a Dask series"):
        model.fit(X, table["y"])
    with pytest.raises(ValueError, match="7 partitions, but y has 1"):
        model.fit(X, split(table, (0, N))["y"])
    with pytest.raises(ValueError, match="rows, but that of y has"):
        model.fit(split(table, (0, 9, N))[FEATURES], split(table, (0, 8, N))["y"])
    with pytest.raises(ValueError, match="no rows"):
        model.fit(*arguments(split(table, (0, 0, 0)), "y"))
    with pytest.raises(ValueError, match="n_jobs"):
        gk.AdditiveRegressor(n_jobs=2).fit(X, y)
    for other in (gk.KernelLogisticClassifier(), gk.MultiQuantileRegressor(), gk.PSDDensity()):
        with pytest.raises(TypeError, match="only AdditiveClassifier, AdditiveRegressor and"):
            other.fit(X, y)


def write_folder(frame, folder):
    folder.mkdir()
    for k, ends in enumerate(pairwise((0, 40, 40, 1700, N))):
        frame.iloc[slice(*ends)].astype({"town": "string"}).to_parquet(folder / f"{k}.parquet")
    return str(folder)


def test_the_command_saves_the_model_that_it_would_in_memory(client, table, tmp_path, capsys):
    frame = table[["a", "town", "w", "label"]].astype({"label": "string"})
    frame.loc[100:109, "label"] = None
    frame.to_parquet(tmp_path / "whole.parquet")
    flags = ["--target", "label", "--positive", "no", "--weight", "w", "--set", "interactions=0"]
    cluster = [
        write_folder(frame, tmp_path / "parts"),
        "--dask-scheduler",
        client.scheduler.address,
    ]
    assert main(["fit", *cluster, *flags, "--out", str(tmp_path / "dask.json")]) == 0
    said = capsys.readouterr().out
    assert "left out of a second fit" in said
    assert 0.4 < float(said.split("log-loss")[1].split()[0]) < 0.69
    assert main(["fit", str(tmp_path / "whole.parquet"), *flags, "--out", str(tmp_path / "m")]) == 0
    assert_same_model(gk.load(tmp_path / "dask.json"), gk.load(tmp_path / "m"), table)


def test_the_command_scores_a_test_folder(client, table, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(clients, "local_client", client.as_current)
    monkeypatch.chdir(tmp_path)
    folder = write_folder(table[["a", "town", "y"]], tmp_path / "parts")
    flags = ["--target", "y", "--drop", "town", "--test", folder]
    assert main(["fit", folder, "--dask", *flags]) == 0
    said, model = capsys.readouterr().out, gk.load("model.json")
    error = np.sqrt(np.mean((model.predict(table) - table["y"]) ** 2))
    said = " ".join(said.split())
    assert f"RMSE {error:.4g} " in said
    assert f"R² {model.score(table, table['y']):.4g} " in said

    for more, cause in [
        ([], "give --dask"),
        (["--dask", "--model", "eklr"], "Only --model additive"),
        (["--dask", "--sep", ";"], "for text files"),
        (["--dask", "--drop", "absent"], "needs column 'absent'"),
    ]:
        assert main(["fit", folder, *flags, *more]) == 2
        assert cause in capsys.readouterr().err


def test_label_counts_are_bounded(monkeypatch):
    monkeypatch.setattr(checks, "_MOST_LABELS", 3)
    survey = partial(survey_levels, {"id": "text"}, pooling.RowMeaning())
    first, second = (
        checks.attempt(survey, Batch(pd.DataFrame({"id": list(ids)}), None, np.ones(2)))
        for ids in ("ab", "cd")
    )
    assert first.error is None
    assert "'id' has over 3 labels" in str((first + second).error)


def test_importing_glasskern_does_not_import_dask():
    code = "import sys; from glasskern import *; print({'dask', 'distributed'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.filterwarnings("error")  # The fit need not go on.
@pytest.mark.parametrize(
    ("cells", "what"), [([Decimal("1.50"), Decimal(7)], "numbers"), ([time(9), time(17)], "times")]
)
def test_objects_that_dask_turns_into_text_get_a_warning(client, cells, what):
    frame = pd.DataFrame({"c": cells * 20, "y": [1.0, 2.0] * 20})
    as_text = dd.from_pandas(frame, 2)
    with pytest.raises(UserWarning, match=f"'c' holds {what}.*convert-string"):
        gk.AdditiveRegressor().fit(as_text[["c"]], as_text["y"])
    in_memory = gk.AdditiveRegressor().fit(frame[["c"]], frame["y"])
    found = in_memory.predict(as_text[["c"]]).compute()
    np.testing.assert_allclose(found, frame["y"], atol=1e-3)


def test_levels_are_pooled_as_in_memory(client, monkeypatch):
    """80 zones tie, though sums of their exposures in another order differ by rounding."""
    monkeypatch.setattr(pooling, "MOST_LEVELS", 40)
    rng = np.random.default_rng(0)
    years = rng.permuted(np.tile([0.1, 0.2, 0.3, 0.7, 1.1], (90, 1)), axis=1)
    years[:10] /= 2
    frame = pd.DataFrame({"zone": np.repeat(np.arange(90), 5), "years": years.ravel()})
    frame = frame.assign(y=rng.poisson(3 * frame["years"])).sample(frac=1, random_state=0)
    model = gk.AdditiveRegressor(family="poisson", exposure="years", categorical=["zone"])
    with (
        pytest.warns(UserWarning, match="'zone' keeps 40 of its 90 levels"),
        pytest.warns(UserWarning, match="'zone' can keep only 40 of its 90 levels"),
    ):
        found, expected = (
            clone(model).fit(*arguments(rows, "y", columns=["zone", "years"]))
            for rows in (split(frame, (0, 40, 200, 450)), frame)
        )
    assert fitted_record(found).schema.columns[0].levels == tuple(map(str, range(10, 50)))
    assert_same_model(found, expected, frame)


def test_a_partition_in_another_order_gets_a_warning(client, table):
    X, y, _ = arguments(split(table, (0, 1000, N)), "y", columns=["a"])
    model = gk.AdditiveRegressor().fit(table[["a"]], table["y"])
    with pytest.warns(UserWarning, match="index of y has the same labels"):
        model.score(X.map_partitions(pd.DataFrame.sort_values, "a"), y)


def test_a_partition_of_unseen_labels_gets_a_warning(table):
    model = gk.AdditiveRegressor().fit(table[["town"]], table["y"])
    lazy = model.predict(split(table.assign(town="west"), (0, 1000, N)))
    with pytest.warns(UserWarning, match=r"'town' has unseen labels.* in 100%"):
        lazy.compute(scheduler="synchronous")
