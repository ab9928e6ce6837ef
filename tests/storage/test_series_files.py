"""The file of a model with states: it comes back whole, and damage to its state is refused."""

import json
from functools import reduce
from operator import getitem

import jsonschema
import numpy as np
import pytest
from forecasters import awkward_rows, fitted
from numpy.testing import assert_array_equal
from storage.saved.read import SAVED
from storage.test_model_file_format import edits, loaded_or_refused, places, write_edit

import glasskern as gk
from glasskern.storage.json_schema import json_schema

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def saved(model, path):
    gk.save(model, path)
    return json.loads(path.read_bytes())


def answers(model, rows):
    return model.predict(rows), model.predict_interval(rows), model.sample(rows, 5, random_state=0)


@pytest.mark.parametrize("name", ["months", "hours", "shops", "products"])
def test_it_comes_back_exactly(name, tmp_path):
    model, rows, path = fitted(name), awkward_rows(name), tmp_path / "model.json"
    document, loaded = saved(model, path), gk.load(path)
    jsonschema.validate(document, json_schema())
    for found, expected in zip(answers(loaded, rows), answers(model, rows), strict=True):
        assert_array_equal(found, expected)
    assert len(model.events_)
    assert loaded.events_.equals(model.events_)
    assert loaded.forecast(3).equals(model.forecast(3))
    assert saved(loaded, path) == document


@pytest.mark.parametrize("name", ["months", "products"])
def test_a_damaged_state_is_refused_or_leaves_a_model(name, tmp_path):
    path, rows = tmp_path / "model.json", awkward_rows(name)[18::200]
    document = saved(fitted(name), path)
    content = document["model"]
    own = [w for w in places(content) if "paths" in w[-2:] or w[1:3] == ("events", 0)]
    for where in own:
        for value in [*edits(reduce(getitem, where, content)), 1e300, [1.0], [[1.0]]]:
            write_edit(document, where, value, path)
            if model := loaded_or_refused(path):
                assert all(np.isfinite(each).all() for each in answers(model, rows)), where
                assert len(model.events_) == len(fitted(name).events_) - (len(where) == 3)


def test_paths_must_be_those_of_their_term(tmp_path):
    path, both = tmp_path / "model.json", []
    for name in ("months", "products"):
        content = (document := saved(fitted(name), path))["model"]
        found = {w: reduce(getitem, w, content) for w in places(content) if w[-1] == "paths"}
        both.append([(document, where, paths) for where, paths in found.items() if paths][-1])
    for (document, where, _), (*_, other) in (both, both[::-1]):
        write_edit(document, where, other, path)
        with pytest.raises(ValueError, match="the paths must suit the axes"):
            gk.load(path)


def test_an_old_file_keeps_its_family_and_has_no_states():
    old = [gk.load(file) for file in SAVED if file.parent.name in ("version_1", "version_2")]
    models = [each for each in old if isinstance(each, gk.AdditiveRegressor)]
    assert models
    for model in models:
        assert model.family == model.family_
        assert not model._fitted.has_states
