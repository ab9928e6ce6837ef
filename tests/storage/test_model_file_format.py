"""The format as a promise: old files open, the schema is true, and damage is refused."""

import json
import random
import warnings
from functools import reduce
from itertools import cycle
from operator import getitem
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from storage.saved.read import SAVED, each_file, recorded
from storage.saved.write import answers, cases, further_answers, new_rows

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.estimators.registry import ESTIMATORS
from glasskern.storage import model_file
from glasskern.storage.json_schema import json_schema

SCHEMA = Path(__file__).parents[2] / "docs" / "reference" / "model-file.schema.json"
FOLDER = SAVED[0].parents[1]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("format") / "model.json"


def resaved(file, path):
    """The file's model in today's version."""
    gk.save(gk.load(file), path)
    return path


def test_every_estimator_has_a_saved_file():
    assert {type(gk.load(file)).__name__ for file in SAVED} == set(ESTIMATORS)


@each_file
def test_a_saved_file_gives_its_recorded_answers(file, path):
    model, (rows, expected) = gk.load(file), recorded(file)
    found = answers(model, rows)
    assert answers(gk.load(resaved(file, path)), rows) == found
    is_older = file.parent.name in ("version_1", "version_2")
    if not is_older:
        found |= further_answers(model, rows)
    if is_older and hasattr(
        model, "order_"
    ):  # These files' answers have the classes in their order.
        places = np.searchsorted(model.classes_, model.order_)
        found["predict_proba"] = np.array(found["predict_proba"])[:, places]
    if is_older and "confidence_interval" in expected and "age" in model.feature_names_in_:
        # The first two rows' ages lie beyond the data, where an interval may have widened.
        now, then = found["confidence_interval"], expected["confidence_interval"]
        assert (np.subtract(now[:2], then[:2]) * [-1, 1] > -1e-12).all()
        now[:2] = then[:2]
    for method, values in expected.items():
        if isinstance(values[0], str):
            assert found[method] == values
        else:
            np.testing.assert_allclose(found[method], values, rtol=1e-9, atol=1e-15)


@each_file
def test_every_summary_of_a_saved_file_has_bins_for_drift(file):
    summaries = [each for each in fitted_record(gk.load(file)).summaries if each]
    assert [each.bins.shares.sum() for each in summaries] == pytest.approx([1] * len(summaries))


def test_the_schema_is_current():
    command = "python -m glasskern.storage.json_schema > docs/reference/model-file.schema.json"
    assert SCHEMA.read_text() == json.dumps(json_schema(), indent=2) + "\n", f"Run {command}"
    jsonschema.Draft202012Validator.check_schema(json_schema())


def test_files_follow_the_schema(path):
    validator = jsonschema.Draft202012Validator(json_schema())
    for file in {file.name: file for file in SAVED}.values():  # The latest of each kind.
        document = json.loads(resaved(file, path).read_bytes())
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
@pytest.mark.parametrize(("name", "unit"), list(zip(cases(), cycle([1e-9, 1 / 3, 1e9]))))
def test_any_fitted_model_comes_back_exactly(name, unit, path):
    model, X, y = cases(seed=1, n=40)[name]
    rows = new_rows()
    if "size" in X:
        X, rows = (each.assign(size=unit * each["size"]) for each in (X, rows))
    gk.save(model.fit(X, y), path)
    first, loaded = path.read_bytes(), gk.load(path)
    assert answers(loaded, rows) == answers(model, rows)
    gk.save(loaded, path)
    assert path.read_bytes() == first


@pytest.mark.parametrize("name", ["version_1/density", "version_2/revised"])
def test_damaged_bytes_never_give_a_wrong_number(name, path):
    file, rng = FOLDER / f"{name}.model.json", random.Random(0)
    rows, _ = recorded(file)
    expected = answers(gk.load(file), rows)
    for whole in [file.read_bytes(), resaved(file, path).read_bytes()] * 200:
        place = rng.randrange(len(whole))
        flipped, rest = bytes([whole[place] ^ rng.randint(1, 255)]), whole[place + 1 :]
        path.write_bytes(whole[:place] + rng.choice([b"", rest, flipped + rest]))
        if model := loaded_or_refused(path):  # A 17th digit, say, may not change its number.
            assert answers(model, rows) == expected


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
    content = json.loads(json.dumps(document["model"]))
    holder = reduce(getitem, where[:-1], content)
    if value is ...:
        del holder[where[-1]]
    else:
        holder[where[-1]] = value
    edited = {"model": content, "checksum": model_file._checksum(content)}
    path.write_text(json.dumps(document | edited))


@each_file
def test_an_edit_under_a_right_checksum_is_refused_or_leaves_a_model(file, path):
    """Version 1 has a reader of its own. The others share one, which takes today's fields."""
    source = file if file.parent.name == "version_1" else resaved(file, path)
    document, (rows, _) = json.loads(source.read_bytes()), recorded(file)
    rng = random.Random(file.name)
    for where in rng.sample(list(places(document["model"])), 30):
        value = rng.choice(edits(reduce(getitem, where, document["model"])))
        write_edit(document, where, value, path)
        if not (model := loaded_or_refused(path)):
            continue
        # It is now another model, whose numbers may overflow, or which the rows may not suit.
        with warnings.catch_warnings(action="ignore"):
            try:
                found = answers(model, rows)
            except ValueError as error:
                found = {} if "column" in str(error).lower() else pytest.fail(repr(error))
        assert all(len(values) == len(rows) for values in found.values()), where


def load_edited(name, where, value, path):
    document = json.loads((FOLDER / f"{name}.model.json").read_bytes())
    write_edit(document, ("record", *where), value, path)
    return gk.load(path)


@pytest.mark.parametrize(
    ("name", "where"),
    [
        ("version_1/nonnegative", ("function", "features", "mean", "terms", 0, "columns", 0)),
        ("version_1/quantiles", ("monotone", 0, "terms", 0, "columns", 0)),
        ("version_2/nonnegative", ("predictors", 0, "terms", 0, "features", 0)),
    ],
)
def test_a_term_must_read_a_column_that_exists(name, where, path):
    assert load_edited(name, where, 0, path)
    with pytest.raises(ValueError, match="a term must suit its columns"):
        load_edited(name, where, 99, path)


def test_a_migrated_record_is_checked(path):
    where = ("scores", 0, "uncertainty", "terms", 0, "shared")
    with pytest.raises(ValueError, match="the root must suit the terms"):
        load_edited("version_1/additive_binary", where, [], path)


def test_version_2_loses_a_column_that_edits_left_without_terms(path):
    file = FOLDER / "version_2/revised.model.json"
    terms = json.loads(file.read_bytes())["model"]["record"]["predictors"][0]["terms"]
    others = [term for term in terms if 0 not in term["features"]]
    model = load_edited("version_2/revised", ("predictors", 0, "terms"), others, path)
    rows, _ = recorded(file)
    with warnings.catch_warnings(action="ignore"):  # Of the unseen level.
        found, whole = model.explain(rows.drop(columns="age")), gk.load(file).explain(rows)
    assert found.equals(whole.drop(columns="age"))


def test_ordered_classes_from_before_there_were_pairs_with_the_cut_stay_proportional():
    assert gk.load(FOLDER / "version_2/additive_ordinal.model.json").proportional
    assert not gk.load(FOLDER / "version_2/additive_classes.model.json").proportional


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", ["additive_binary", "additive_counts"])
def test_models_from_before_triples_were_the_default_keep_to_pairs(version, name):
    assert gk.load(FOLDER / f"version_{version}/{name}.model.json").max_order == 2


def test_quantiles_from_before_there_were_bounds_stay_unbounded():
    assert gk.MultiQuantileRegressor().bounds is not None
    assert gk.load(FOLDER / "version_1/quantiles.model.json").bounds is None
