import os
import subprocess
import sys

import pandas as pd
from samples import numbers

import glasskern as gk

LIST_IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}


def imported(done):
    names = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "typer" in names
    return names


def test_only_the_first_prediction_compiles_and_none_loads_the_report(tmp_path):
    X, _, y, _ = numbers(50)
    rows = pd.DataFrame(X).add_prefix("x")
    gk.save(gk.AdditiveRegressor(interactions=0).fit(rows, y), tmp_path / "model.json")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    command = [sys.executable, "-m", "glasskern", "predict", "model.json", "rows.csv"]
    empty_cache = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (
        subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, check=True)
        for env in (empty_cache | LIST_IMPORTS, empty_cache)
    )
    assert first.stderr.count(b"Compiling") == 1
    assert second.stderr == b""
    assert first.stdout == second.stdout
    assert not {"matplotlib", "jinja2"} & imported(first)


def test_help_loads_no_large_library():
    command, env = [sys.executable, "-m", "glasskern", "fit", "--help"], os.environ | LIST_IMPORTS
    done = subprocess.run(command, env=env, capture_output=True, check=True)
    assert not {"numpy", "pandas", "sklearn"} & imported(done)
