"""The format as a promise: old files open, the schema is true, and damage is refused."""

import copy
import json
import warnings
from functools import reduce
from operator import getitem
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from storage.saved.read import SAVED, each_file, recorded
from storage.saved.write import answers, cases, new_rows

import glasskern as gk
from glasskern.estimators.registry import ESTIMATORS
from glasskern.storage import model_file
from glasskern.storage.json_schema import json_schema

SCHEMA = Path(__file__).parents[2] / "docs" / "reference" / "model-file.schema.json"
each_form = pytest.mark.parametrize("resaved", [False, True], ids=["as it is", "saved again"])


def examples(count):
    return settings(max_examples=count, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("format") / "model.json"


def bytes_of(file, resaved, path):
    """Of the file itself, or of its model in today's version."""
    if resaved:
        gk.save(gk.load(file), path)
    return (path if resaved else file).read_bytes()


def test_every_estimator_has_a_saved_file():
    assert {type(gk.load(file)).__name__ for file in SAVED} == set(ESTIMATORS)


@each_file
@each_form
def test_a_saved_file_gives_its_recorded_answers(file, resaved, path):
    rows, expected = recorded(file)
    path.write_bytes(bytes_of(file, resaved, path))
    model = gk.load(path)
    found = answers(model, rows)
    if hasattr(model, "order_"):  # These files' answers have the classes in their order.
        places = np.searchsorted(model.classes_, model.order_)
        found["predict_proba"] = np.array(found["predict_proba"])[:, places]
    if "confidence_interval" in expected and "age" in model.feature_names_in_:
        # The first two rows' ages lie beyond the data, where an interval may have widened.
        now, then = found["confidence_interval"], expected["confidence_interval"]
        assert (np.subtract(now[:2], then[:2]) * [-1, 1] > -1e-12).all()
        now[:2] = then[:2]
    for method, values in expected.items():
        if isinstance(values[0], str):
            assert found[method] == values
        else:
            np.testing.assert_allclose(found[method], values, rtol=1e-9, atol=1e-15)


def test_the_schema_is_current():
    command = "python -m glasskern.storage.json_schema > docs/reference/model-file.schema.json"
    assert SCHEMA.read_text() == json.dumps(json_schema(), indent=2) + "\n", f"Run {command}"
    jsonschema.Draft202012Validator.check_schema(json_schema())


@each_file
def test_files_follow_the_schema(file, path):
    validator = jsonschema.Draft202012Validator(json_schema())
    gk.save(gk.load(file), path)
    document = json.loads(path.read_bytes())
    validator.validate(document)
    del document["model"]["record"]["schema"]["columns"][0]["name"]
    assert not validator.is_valid(document)


def test_a_huge_file_is_refused(tmp_path):
    with open(tmp_path / "huge.json", "wb") as file:
        file.truncate(model_file.MOST_BYTES + 1)
    with pytest.raises(ValueError, match=r"huge\.json' is over 1 GB"):
        gk.load(tmp_path / "huge.json")


def test_what_can_be_saved_can_be_loaded_up_to_the_limit(path, monkeypatch):
    model = gk.load(SAVED[0])
    gk.save(model, path)
    whole = path.read_bytes()
    monkeypatch.setattr(model_file, "MOST_BYTES", len(whole))
    gk.save(gk.load(path), path)
    for limit in len(whole) - 1, 100:
        monkeypatch.setattr(model_file, "MOST_BYTES", limit)
        with pytest.raises(ValueError, match="the most for a model file"):
            gk.save(model, path)
    assert path.read_bytes() == whole


@pytest.mark.filterwarnings("ignore::UserWarning")  # A fit to a few rows may warn.
@pytest.mark.parametrize("name", cases())
@examples(2)
@given(seed=st.integers(0, 1000), n=st.integers(20, 80), unit=st.sampled_from([1e-9, 1 / 3, 1e9]))
def test_any_fitted_model_comes_back_exactly(name, path, seed, n, unit):
    model, X, y = cases(seed, n)[name]
    rows = new_rows()
    if "size" in X:
        X, rows = (each.assign(size=unit * each["size"]) for each in (X, rows))
    gk.save(model.fit(X, y), path)
    first, loaded = path.read_bytes(), gk.load(path)
    assert answers(loaded, rows) == answers(model, rows)
    gk.save(loaded, path)
    assert path.read_bytes() == first


@each_file
@each_form
@examples(15)
@given(data=st.data())
def test_damaged_bytes_never_give_a_wrong_number(file, resaved, path, data):
    whole = bytes_of(file, resaved, path)
    place = data.draw(st.integers(0, len(whole) - 1))
    flipped = bytes([whole[place] ^ data.draw(st.integers(1, 255))])
    rest = whole[place + 1 :]
    path.write_bytes(whole[:place] + data.draw(st.sampled_from([b"", rest, flipped + rest])))
    if model := loaded_or_refused(path):  # A 17th digit, say, may not change its number.
        rows, _ = recorded(file)
        assert answers(model, rows) == answers(gk.load(file), rows)


def loaded_or_refused(path):
    try:
        return gk.load(path)
    except ValueError as error:
        message = str(error)
    assert path.name in message
    return None


def places(part, where=()):
    """The path to every field, and to the first item of every list."""
    if isinstance(part, dict):
        keys = list(part)
    elif isinstance(part, list) and part:
        keys = range(len(part)) if isinstance(part[0], dict) else [0]
    else:
        return
    for key in keys:
        yield (*where, key)
        yield from places(part[key], (*where, key))


def edits(value):
    """What could stand in place of a value; `...` removes it."""
    resized = [value[:-1], value + value[-1:], [value]] if isinstance(value, list) else []
    return [..., None, "text", True, -1, 0, 99, 0.5, [], {}, *resized]


def write_edit(document, where, value, path):
    content = copy.deepcopy(document["model"])
    holder = reduce(getitem, where[:-1], content)
    if value is ...:
        del holder[where[-1]]
    else:
        holder[where[-1]] = value
    edited = {"model": content, "checksum": model_file._checksum(content)}
    path.write_text(json.dumps(document | edited))


def check_edit(document, where, value, rows, path):
    write_edit(document, where, value, path)
    if model := loaded_or_refused(path):
        # It is now another model, whose numbers may overflow, or which the rows may not suit.
        with warnings.catch_warnings(action="ignore"):
            try:
                found = answers(model, rows)
            except ValueError as error:
                found = {} if "column" in str(error).lower() else pytest.fail(repr(error))
        assert all(len(values) == len(rows) for values in found.values())


@each_file
@each_form
@examples(30)
@given(data=st.data())
def test_an_edit_under_a_right_checksum_is_refused_or_leaves_a_model(file, resaved, path, data):
    document = json.loads(bytes_of(file, resaved, path))
    where = data.draw(st.sampled_from(list(places(document["model"]))))
    value = data.draw(st.sampled_from(edits(reduce(getitem, where, document["model"]))))
    check_edit(document, where, value, recorded(file)[0], path)


@pytest.mark.parametrize(
    ("name", "where"),
    [("nonnegative", ("function", "features", "mean")), ("quantiles", ("monotone", 0))],
)
def test_a_term_on_an_absent_column_is_refused(name, where, path):
    file = SAVED[0].with_name(f"{name}.model.json")
    where = ("record", *where, "terms", 0, "columns", 0)
    check_edit(json.loads(file.read_bytes()), where, 99, recorded(file)[0], path)


def test_an_upgraded_record_is_checked(path):
    file = SAVED[0].with_name("additive_binary.model.json")
    where = ("record", "scores", 0, "uncertainty", "terms", 0, "shared")
    write_edit(json.loads(file.read_bytes()), where, [], path)
    assert loaded_or_refused(path) is None
