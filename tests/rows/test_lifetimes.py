"""The y of a survival model, from what a user gives to encoded batches."""

import datetime as dt
from types import SimpleNamespace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client

from glasskern.metrics.scored_rows import ScoredRows
from glasskern.rows.given import given_rows
from glasskern.rows.inference import numbers_only_schema
from glasskern.rows.target_kinds import Lifetimes
from glasskern.rows.training import TrainingSet
from glasskern.tables.causes import MOST_CAUSES
from glasskern.tables.lifetimes import LifetimeColumns, LifetimeSurvey, lifetime_frame
from glasskern.tables.spans import read_times

T, E, S = [5.0, 0, 3, 3, 8, 2], [1, 1, 0, 1, 0, 0], [1.0, 0, 3, 0, 2, 0]
X = pd.DataFrame({"x": np.arange(6.0)})
Y = pd.DataFrame({"t": T, "e": E})
DAYS = pd.to_timedelta(T, unit="D")
SCHEMA = numbers_only_schema(X, "A test")


@pytest.fixture(scope="module")
def client():
    how = {"processes": False, "n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with Client(**how, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as client:
        yield client


@pytest.fixture(params=["memory", "dask"])
def place(request):
    if request.param == "memory":
        return lambda frame: frame
    request.getfixturevalue("client")
    return lambda frame: dd.from_pandas(frame, npartitions=3)


def given(y, X=X, weights=None):
    return given_rows(X, y, weights, "A test", read_target=lifetime_frame)


def trained(*rows, means=None):
    def schema(_, mean):
        if means is not None:
            means.append(mean)
        return SCHEMA

    return TrainingSet.of(given(*rows), schema, kind=Lifetimes())


def lifetimes(rows):
    return np.vstack(rows.batches.in_order().total(lambda batch: [batch.y]))


@pytest.mark.parametrize(
    "y",
    [
        Y.astype({"e": bool}),
        Y.astype({"e": "category", "t": str}),
        Y.convert_dtypes(),
        pl.from_pandas(Y),
        pa.table(Y),
        Y.to_numpy(),
        [(t, bool(e)) for t, e in zip(T, E, strict=True)],
        np.array(list(zip(E, T, strict=True)), [("e", bool), ("t", float)]),
        np.array(list(zip(T, E, strict=True)), [("t", float), ("e", bool)]),
    ],
)
def test_every_form_gives_the_same_rows(y):
    training = trained(y)
    np.testing.assert_array_equal(lifetimes(training), np.c_[T, E, np.zeros(6)])
    is_unnamed = isinstance(y, list) or (isinstance(y, np.ndarray) and y.ndim == 2)
    assert training.target == ("duration" if is_unnamed else "t")


def test_spans_entry_and_weights(place):
    y = Y.assign(t=DAYS, s=pd.to_timedelta(S, unit="D"))
    means, weights = [], pd.Series([1.0, 0, 1, 1, 1, 1])
    training = trained(place(y), place(X), place(weights), means=means)
    expected = np.c_[T, E, S] * [86400, 1, 86400]
    np.testing.assert_array_equal(lifetimes(training), expected[weights > 0])
    columns = training.lifetime_columns
    assert (columns.duration, columns.event, columns.entry, columns.is_span) == (
        "t",
        "e",
        "s",
        True,
    )
    assert means == [0.4]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (
            Y.assign(t=[1, 2, -1, 2, -3, 2]),
            "duration 't' is negative in 2 rows, first at position 2",
        ),
        (Y.assign(s=-1), "entry 's' is negative"),
        (Y.assign(e=[1, 0, 0, None, 1, 1]), "event 'e' is missing"),
        (Y.assign(t=np.inf), "duration 't' is infinite"),
        (Y.assign(s=4), "entry 's' is after the exit 't' in 4 rows"),
        (Y.assign(s=T), "moment of the entry 's' in 2 rows"),
        (Y.assign(e=[1, 1, 1, 1, 2, 2]), "'e' is coded 1 and 2"),
        (Y.assign(e=2), "'e' is 2 in every row"),
        (Y.assign(e=[1, 2, 1, 1, 0, 0]), "'e' holds 0, 1, 2, as if for several causes"),
        (Y.assign(e=["dead", "alive"] * 3), "event 'e' holds text, such as 'dead'"),
        (Y[["e", "t"]], "swapped"),
        (Y.assign(t=[1, 2] * 3)[["e", "t"]], "swapped"),
        (Y.assign(t=DAYS)[["e", "t"]], "swapped"),
        (Y.astype({"e": bool})[["e", "t"]], "swapped"),
        (Y.assign(t=pd.Timestamp("2020-01-01")), "duration 't' holds dates"),
        (Y.assign(t=["3 days", "4"] * 3), "duration 't' holds text, such as '4'"),
        (Y.assign(t=DAYS, s=S), "'t' holds time spans, but the entry 's' holds plain numbers"),
        (Y.assign(s=S)[["s", "t", "e"]], r"not \(entry, exit, event\)"),
        (Y.assign(s=0)[["s", "t", "e"]], r"not \(entry, exit, event\)"),
        (Y[["t"]], "has 1 column"),
        (Y.assign(e=0), "no event at all"),
    ],
)
def test_bad_lifetimes_are_refused_by_their_cause(place, y, message):
    with pytest.raises(ValueError, match=message):
        trained(place(y), place(X))


def test_one_dimension_is_refused(place):
    with pytest.raises((ValueError, TypeError), match=r"two (or three )?columns"):
        trained(place(Y.t), place(X))


def test_durations_of_0_and_1_are_not_taken_for_events():
    assert trained(Y.assign(t=[0, 1] * 3)).n_rows == 6


def test_a_leak_is_judged_over_all_rows(place):
    for name in "te":
        with pytest.raises(ValueError, match=f"'{name}' itself, which leaks"):
            trained(place(Y), place(X.assign(**{name: Y[name]})))
    assert trained(place(Y), place(X.assign(e=[*E[:5], 1]))).n_rows == 6


def test_warnings(place):
    with pytest.warns(UserWarning, match="In 1 row the event happened with the entry 's'"):
        trained(place(Y.assign(s=S)), place(X))
    with pytest.warns(UserWarning, match="another order"):
        trained(Y[::-1])


def test_scored_rows_need_the_fitted_kind_but_no_event(place):
    record = SimpleNamespace(encode=lambda X, _: X.to_numpy())
    rows = given(place(Y.assign(e=0)), place(X))
    scored = ScoredRows.of_lifetimes(record, rows, LifetimeColumns("t", "e", None, False))
    np.testing.assert_array_equal(lifetimes(scored), np.c_[T, np.zeros((6, 2))])
    with pytest.raises(ValueError, match="'t' holds plain numbers, but the model"):
        ScoredRows.of_lifetimes(record, rows, LifetimeColumns("t", "e", None, True))


def test_times():
    for day in ("1 day", "24:00:00", "P1D", dt.timedelta(1), np.timedelta64(1, "D")):
        assert read_times(day, True, "times").tolist() == [86400]
    for days in (DAYS, DAYS.to_numpy(), pl.Series(DAYS), pa.array(DAYS)):
        np.testing.assert_array_equal(read_times(days, True, "times"), np.multiply(T, 86400))
    for numbers in ([0, 100], np.array([0, 100]), ("0", "1e2"), range(0, 101, 100)):
        assert read_times(numbers, False, "times").tolist() == [0, 100]
    for bad in (-1, np.nan, np.inf, [], [[1]], None, True, "soon", "3 days", dt.date.today()):
        with pytest.raises(ValueError, match=r"^times "):
            read_times(bad, False, "times")
    for bad in (365, "365", ["1 day", 2], "-1 days", pd.NaT, np.timedelta64("NaT", "s")):
        with pytest.raises(ValueError, match=r"^times "):
            read_times(bad, True, "times")


def test_the_most_causes_that_a_fit_takes_get_the_advice_of_competing():
    y = pd.DataFrame({"t": 2.5, "e": range(MOST_CAUSES + 1)})
    with pytest.raises(ValueError, match="give competing=True"):
        LifetimeSurvey.of(y).columns()
