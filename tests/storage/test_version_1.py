"""A model that the first release saved does all that it did there."""

import hashlib
import json
import pickle
import sqlite3
from contextlib import closing
from functools import reduce
from operator import getitem
from pathlib import Path

import jsonschema
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from storage.saved.read import recorded
from storage.saved.write import answers, cases

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.storage import model_file

FOLDER = Path(__file__).parent / "saved" / "version_1"
SCHEMA = Path(__file__).parents[2] / "docs" / "reference" / "model-file-1.schema.json"
NAMES = sorted(file.name.split(".")[0] for file in FOLDER.glob("*.model.json"))
SUMS_OF_TERMS = ["additive_binary", "additive_classes", "additive_counts", "eklr", "saturnn"]
each_name = pytest.mark.parametrize("name", NAMES)


def file_of(name):
    return FOLDER / f"{name}.model.json"


def document_of(name):
    return json.loads(file_of(name).read_bytes())


def loaded_with(name, where, value, path):
    """With one value of the record replaced, under a right checksum."""
    document = document_of(name)
    reduce(getitem, where[:-1], document["model"]["record"])[where[-1]] = value
    path.write_text(json.dumps(document | {"checksum": model_file._checksum(document["model"])}))
    return gk.load(path)


def test_the_files_are_those_of_the_release():
    # Without the line ends, which a checkout may change.
    contents = b"".join(file.read_bytes().strip() for file in sorted(FOLDER.glob("*.json")))
    digest = "2a973bbc24ecf7a8e38d8e6554918f99fb16c9451938abb0470f96f81ba25c12"
    assert hashlib.sha256(contents).hexdigest() == digest


@each_name
def test_its_training_rows_have_not_drifted(name):
    model, (_, X, _) = gk.load(file_of(name)), cases()[name]
    with pytest.warns(UserWarning, match="The model lacks"):
        found = gk.drift(model, X)["psi"]
    assert found.max() < 0.1


def test_they_follow_the_schema_of_version_1():
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_bytes()))
    for name in NAMES:
        validator.validate(document_of(name))


@each_name
def test_it_is_pickled_and_saved_again(name, tmp_path):
    model, (rows, _) = gk.load(file_of(name)), recorded(file_of(name))
    first, second = tmp_path / "first.json", tmp_path / "second.json"
    gk.save(model, first)
    assert json.loads(first.read_bytes())["version"] == model_file.VERSION
    for copy in gk.load(first), pickle.loads(pickle.dumps(model)):
        assert answers(copy, rows) == answers(model, rows)
        gk.save(copy, second)
        assert second.read_bytes() == first.read_bytes()


@each_name
def test_it_is_plotted_and_reported(name, tmp_path):
    model, (_, X, y) = gk.load(file_of(name)), cases()[name]
    assert any(axes.has_data() for axes in gk.plot(model).axes)
    gk.report(model, tmp_path / "report.html", X, y)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<svg" in page
    assert all(column in page for column in X)


@pytest.mark.parametrize("name", SUMS_OF_TERMS)
def test_it_is_exported(name):
    model, (rows, expected) = gk.load(file_of(name)), recorded(file_of(name))
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("loans", database, index=False)
        query = gk.to_sql(model, table="loans", dialect="sqlite")
        found = np.array(database.execute(query).fetchall(), dtype=object)
    wanted = np.array(expected.get("predict_proba", expected["predict"]))
    # The last output is the mean, or the probability of the last class.
    assert_allclose(found[:, -1].astype(float), wanted.reshape(len(rows), -1)[:, -1], rtol=1e-9)
    onnx.checker.check_model(gk.to_onnx(model), full_check=True)


@each_name
def test_it_takes_or_refuses_gaps_as_it_did(name):
    model, (rows, _) = gk.load(file_of(name)), recorded(file_of(name))
    rows[rows.columns[0]] = np.nan
    if name.startswith("additive") or name in ("heteroscedastic", "quantiles"):
        assert len(model.predict(rows)) == len(rows)
    else:
        with pytest.raises(ValueError, match="There are missing values"):
            answers(model, rows)


@each_name
def test_its_column_summaries_describe_the_training_rows(name):
    record, (_, X, _) = fitted_record(gk.load(file_of(name))), cases()[name]
    described = zip(record.schema.columns, record.summaries, record.schema.encode(X).T, strict=True)
    for column, summary, x in described:
        if column.name == "years":  # An offset or an exposure.
            assert summary is None
            continue
        assert summary.missing == pytest.approx(np.isnan(x).mean())
        codes = range(len(column.levels) + 1) if column.has_levels else column.special
        assert_allclose(summary.shares, [np.mean(x == code) for code in codes], atol=1e-12)
        if column.has_levels:
            assert summary.shares[int(summary.typical)] == summary.shares.max()
            assert summary.histogram is None
            continue
        x = x[~np.isnan(x) & ~np.isin(x, column.special)]
        low, high = np.quantile(x, (0.3, 0.7))  # Some models have only six knots.
        assert low <= summary.typical <= high
        assert_allclose(
            summary.histogram.shares,
            np.histogram(x, summary.histogram.edges)[0] / len(x),
            atol=0.06,
        )


def test_a_conditional_density_has_no_summaries(tmp_path):
    model = loaded_with("density", ["histograms"], [], tmp_path / "model.json")
    assert fitted_record(model).summaries == (None, None)


def test_a_zone_and_a_unit_are_read(tmp_path):
    path, where = tmp_path / "model.json", ["schema", "columns", 0, "zone"]
    (column,) = fitted_record(loaded_with("intensity", where, "Asia/Tokyo", path)).schema.columns
    assert column.zone == "Asia/Tokyo"

    curve = document_of("eklr")["model"]["record"]["scores"][0]["function"]["terms"][0]["function"]
    pieces = np.array(curve["pieces"])
    curve |= {"unit": 8.0, "pieces": (pieces * 8.0 ** np.arange(pieces.shape[1])).tolist()}
    model = loaded_with("eklr", ["scores", 0, "function", "terms", 0, "function"], curve, path)
    rows, expected = recorded(file_of("eklr"))
    assert_allclose(model.predict_proba(rows), expected["predict_proba"], rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "where", "value"),
    [
        ("additive_binary", ["scores", 0, "profiles"], []),
        ("additive_binary", ["scores", 0, "uncertainty"], None),
        ("additive_binary", ["exposure"], 5),
        ("additive_binary", ["link"], "identity"),
        ("additive_classes", ["classes"], ["a", "b", "c", "d"]),
        ("additive_classes", ["offset"], 0),
        ("additive_counts", ["family"], None),
        ("additive_counts", ["schema", "columns", 3, "future"], True),
        ("additive_counts", ["scores", 0, "future"], True),
        ("density", ["classes"], [0, 1]),
        ("heteroscedastic", ["typical"], [0.0]),
        ("heteroscedastic", ["frame", "centre_ranks", "shares"], [0.5]),
        ("quantiles", ["monotone"], [{"intercept": 0.0, "terms": []}] * 4),
        ("quantiles_kernel", ["frame", "spread"], -1.0),
    ],
)
def test_what_version_1_never_held_is_refused(name, where, value, tmp_path):
    with pytest.raises(ValueError, match="cannot read"):
        loaded_with(name, where, value, tmp_path / "model.json")


def test_a_code_that_it_missed_in_a_float32_column_stays_on_the_curve(tmp_path):
    code = 20.0000001  # As a float32 it is 20, the first knot.
    where = ("schema", "columns", 2, "special")
    model = loaded_with("additive_binary", where, [-999.0, code], tmp_path / "model.json")
    assert fitted_record(model).schema.columns[2].special == (-999.0,)
