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
X, y = pd.DataFrame({"x": x}), rng.geometric(1 / (1 + np.exp(1 + np.sin(2 * x)))) - 1
gk.save(gk.AdditiveRegressor(family="geometric").fit(X, y), "model.json")
model = gk.load("model.json")
found["error"] = float(np.std(np.log(model.predict(X)) - np.sin(2 * x)))
found["upper"] = float(np.mean(y <= model.predict_interval(X)[:, 1]))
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
    add("families/geometric.py", family, "families/__init__.py", '"huber"', '"huber", "geometric"')
    command, settings = [sys.executable, "-W", "error", "-c", FITS], {"PYTHONPATH": str(folder)}
    run = subprocess.run(command, cwd=folder, env=os.environ | settings, capture_output=True)
    assert not run.returncode, run.stderr.decode()
    return json.loads(run.stdout)


def test_the_new_term_borrows_from_neighbouring_levels(found):
    assert found["ordered=True"] < 0.8 * found["ordered=False"]


def test_the_new_family_finds_the_curve_and_gives_intervals(found):
    assert found["error"] < 0.15
    assert 0.94 < found["upper"] < 0.98
