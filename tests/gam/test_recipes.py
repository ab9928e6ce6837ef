"""The architecture page's recipes: one new file and one line give a new term, or a new family."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import glasskern

PAGE = Path(__file__).parents[2] / "docs" / "methods" / "architecture.md"
FITS = """
import json, sys
import numpy as np, pandas as pd, glasskern as gk
from glasskern.estimators.base import fitted_record

rng, found = np.random.default_rng(0), {}
x, codes = rng.uniform(-2, 2, 900), rng.integers(30, size=900)

def error(model, X, truth, noise):
    model.fit(X, truth + noise * rng.normal(size=len(X)))
    gk.save(model, "model.json")
    assert model.certificate_.converged and gk.to_sql(model, table="rows", dialect="sqlite")
    return float(np.std(gk.load("model.json").predict(X) - truth))

for ordered in (True, False):
    X = pd.DataFrame({"x": x, "grade": pd.Categorical(codes, ordered=ordered)})
    model = gk.AdditiveRegressor(interactions=[("x", "grade")], shapes={"x": "increasing"})
    found[f"ordered={ordered}"] = error(model, X, x + np.sin(codes / 5), 1)
X = pd.DataFrame({"x": x, "noise": codes * 1.0})
for family in ("gaussian", "gaulss"):
    model = gk.AdditiveRegressor(family=family)
    found[family] = np.mean([error(model, X, np.sin(2 * x), np.exp(codes / 7 - 3)) for _ in "abc"])
variance = fitted_record(gk.load("model.json")).predictor("log variance")
found["slope"] = float(np.diff(variance.term((1,)).function(np.array([5.0, 25])))[0] / 20)
json.dump(found, sys.stdout)
"""


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    package = shutil.copytree(Path(glasskern.__file__).parent, folder / "glasskern")
    term, family = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)

    def add(file, text, listing, old, new):
        (package / file).write_text(text, "utf-8")
        before = (package / listing).read_text("utf-8")
        (package / listing).write_text(before.replace(old, new), "utf-8")

    listed = (
        "from glasskern.gam.terms.ordered_factor import OrderedFactor\nKINDS = [OrderedFactor, "
    )
    kinds = "KINDS: list[type[MainEffect]] = ["
    add("gam/terms/ordered_factor.py", term, "gam/terms/kinds.py", kinds, listed)
    add(
        "families/gaulss.py", family, "families/__init__.py", '("gaussian"', '("gaulss", "gaussian"'
    )
    command, settings = [sys.executable, "-W", "error", "-c", FITS], {"PYTHONPATH": str(folder)}
    run = subprocess.run(command, cwd=folder, env=os.environ | settings, capture_output=True)
    assert not run.returncode, run.stderr.decode()
    return json.loads(run.stdout)


def test_the_new_term_borrows_from_neighbouring_levels(found):
    assert found["ordered=True"] < 0.8 * found["ordered=False"]


def test_the_new_family_learns_the_variance_and_weighs_rows_by_it(found):
    assert found["slope"] == pytest.approx(2 / 7, rel=0.1)
    assert found["gaulss"] < 0.5 * found["gaussian"]
