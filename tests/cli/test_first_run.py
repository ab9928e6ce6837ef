import os
import subprocess
import sys

import pandas as pd
from samples import numbers

import glasskern as gk


def test_only_the_first_run_says_that_it_is_compiling(tmp_path):
    X, _, y, _ = numbers(50)
    rows = pd.DataFrame(X).add_prefix("x")
    gk.save(gk.AdditiveRegressor(interactions=0).fit(rows, y), tmp_path / "model.json")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    command = [sys.executable, "-m", "glasskern", "predict", "model.json", "rows.csv"]
    empty_cache = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (
        subprocess.run(command, cwd=tmp_path, env=empty_cache, capture_output=True, check=True)
        for _ in range(2)
    )
    assert first.stderr.count(b"Compiling") == 1
    assert second.stderr == b""
    assert first.stdout == second.stdout
