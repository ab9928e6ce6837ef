"""Which rows are held out, and the fit without them."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import glasskern as gk
from glasskern.tables.schema import Column
from glasskern.validation.dependence import held_grouping
from glasskern.validation.folds import (
    NoFold,
    Rows,
    first_test_moment,
    fit_twin,
    hold_out,
)

N = 300


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


def rows_of(frame, features, target="y", *, lazy=False):
    if lazy:  # As from Parquet files, each partition has the index 0, 1 and so on.
        frame = dd.from_pandas(frame, 4).reset_index(drop=True).clear_divisions()
    return Rows(frame[features], frame[target], frame["w"] if "w" in frame.columns else None)


@pytest.fixture(scope="module")
def visits():
    rng, k = np.random.default_rng(0), np.arange(N)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(k // 2), "D")
    return pd.DataFrame({"x": k / N, "ward": k % 50, "day": day, "y": rng.normal(size=N)})


def test_the_cut_in_time_is_that_of_sorting():
    rng = np.random.default_rng(0)
    for _ in range(60):
        pool = rng.integers(0, 10 ** rng.integers(1, 16, rng.integers(1, 30)))
        ticks = np.sort(rng.choice(pool, rng.integers(1, 60)))
        later = [t for t in ticks if (ticks >= t).sum() <= len(ticks) // 5]
        expected = min(later, default=ticks[-1]) / 1e6 if np.ptp(ticks) else np.inf
        X = pd.DataFrame({"t": rng.permutation(ticks).astype("datetime64[us]")})
        assert first_test_moment(Rows(X), Column("t", "date"), 5) == expected


@pytest.mark.parametrize("lazy", [False, True])
def test_rows_without_a_weight_or_a_date_do_not_move_the_cut(visits, lazy):
    is_early = visits.day < "2024-04-10"  # The first 100 days.
    frame = visits.assign(w=1.0 * is_early, day=visits.day.mask(visits.day < "2024-02-20"))
    start = first_test_moment(rows_of(frame, ["day"], lazy=lazy), Column("day", "date"), 5)
    assert pd.Timestamp(start, unit="s") == pd.Timestamp("2024-03-31")


@pytest.mark.parametrize("lazy", [False, True])
def test_whole_groups_are_held_out_and_no_row_without_one(visits, lazy):
    frame = visits.assign(ward=visits.ward.mask(visits.ward >= 40))
    model = gk.AdditiveRegressor(interactions=0, groups="ward").fit(frame[["x", "ward"]], frame.y)
    fold = hold_out(model, rows_of(frame, ["x", "ward"], lazy=lazy))
    train, test = dask.compute(fold.train.X, fold.test.X)
    assert (fold.n_groups, test.ward.nunique(), len(test), len(train)) == (8, 8, 48, N - 48)
    assert not set(train.ward) & set(test.ward)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("codes", [["0", "death", "relapse"], [0, 1, 2], [False, True, True]])
def test_an_event_is_of_any_cause_and_has_weight(visits, codes, lazy):
    frame = visits.assign(cause=np.resize(codes, N), w=1.0 * (visits.index >= 30))
    (found,) = dask.compute(rows_of(frame, ["x"], ["y", "cause"], lazy=lazy).has_event)
    assert found.tolist() == [k % 3 > 0 and k >= 30 for k in range(N)]


def test_partitions_hold_out_the_dates_that_memory_does(visits):
    local, lazy = (rows_of(visits, ["x", "day"], lazy=lazy) for lazy in (False, True))
    model = gk.AdditiveRegressor(interactions=0, time="day").fit(local.X, local.y)
    expected, found = hold_out(model, local), hold_out(model, lazy)
    assert len(expected.test.X) == N / 5
    assert not set(expected.train.X["day"]) & set(expected.test.X["day"])
    for ours, theirs in ((found.train, expected.train), (found.test, expected.test)):
        assert ours.X.x.compute().tolist() == theirs.X.x.tolist()
        assert ours.y.compute().tolist() == theirs.y.tolist()


def test_a_draw_on_dask_parts_the_rows_and_keeps_each_with_its_target(visits):
    model = gk.AdditiveRegressor().fit(visits[["x"]], visits.y)
    fold = hold_out(model, rows_of(visits.assign(y=visits.x), ["x"], lazy=True))
    train, test = (part.X.x.compute().tolist() for part in (fold.train, fold.test))
    assert (fold.train.y.compute().tolist(), fold.test.y.compute().tolist()) == (train, test)
    assert sorted(train + test) == visits.x.tolist()
    assert len(test) == pytest.approx(N / 5, abs=20)


@pytest.mark.parametrize("groups", [None, "ward"])
def test_rare_events_are_on_both_sides(visits, groups):
    frame = visits.assign(days=1 + visits.y.abs(), died=1.0 * (visits.index < 5))
    rows = rows_of(frame, ["x", "ward"], ["days", "died"])
    model = gk.AdditiveSurvival(interactions=0, groups=groups).fit(rows.X, rows.y)
    test = hold_out(model, rows).test
    assert (len(test.y), test.y.died.sum()) == (60, 1)
    assert not groups or test.X.ward.nunique() == 10
    with pytest.raises(NoFold, match="events to hold some out"):
        hold_out(model, rows._replace(y=rows.y.assign(died=1.0 * (visits.index < 4))))


def test_a_draw_on_dask_needs_events_on_both_sides(visits):
    frame = visits.assign(days=1 + visits.y.abs(), died=visits.index % 2)
    model = gk.AdditiveSurvival(interactions=0).fit(frame[["x"]], frame[["days", "died"]])
    many, one = (
        rows_of(each, ["x"], ["days", "died"], lazy=True)
        for each in (frame, frame.assign(died=1 * (visits.index == 0)))
    )
    assert hold_out(model, many).test.y.died.sum().compute() == pytest.approx(N / 10, abs=15)
    with pytest.raises(NoFold, match="too few events"):
        hold_out(model, one)


def test_copies_of_a_row_are_held_out_together(visits):
    rows = rows_of(visits.loc[visits.index.repeat(3)], ["x"])
    fold = hold_out(gk.AdditiveRegressor().fit(rows.X, rows.y), rows)
    assert len(fold.test.X) == 3 * N / 5
    assert not set(fold.train.X.x) & set(fold.test.X.x)


def test_no_fold_leaves_the_training_rows_without_a_class(visits):
    rows = rows_of(visits.assign(y=visits.day > "2024-05-15"), ["day"])
    model = gk.AdditiveClassifier(time="day").fit(rows.X, visits.y > 0)
    with pytest.raises(NoFold, match="lacks a class"):
        hold_out(model, rows)


def test_the_second_fit_keeps_the_family_that_the_model_chose(visits):
    rows = rows_of(visits.assign(y=np.exp(3 * visits.x + visits.y / 2)), ["x"])
    model = gk.AdditiveRegressor(family="auto").fit(rows.X, rows.y)
    twin, _ = fit_twin(model, hold_out(model, rows), lambda twin, train: twin.fit(train.X, train.y))
    assert twin.family == model.family_ != "gaussian"


@pytest.mark.parametrize(("sizes", "held"), [((40, 3, 5), 5), ((2, 4, 3), 4), ((9, 7), 7)])
def test_the_coarsest_grouping_with_enough_groups_is_held_out_or_else_the_finest(sizes, held):
    groups = [Column(str(n), "category", levels=tuple(map(str, range(n)))) for n in sizes]
    assert len(held_grouping(groups, 5).levels) == held
