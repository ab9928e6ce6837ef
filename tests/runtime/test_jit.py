"""Compiled loops run whatever state their cache is in, and without a compiler."""

import errno
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from numba.core.caching import IndexDataCacheFile
from numpy.testing import assert_allclose
from storage.saved.write import answers, cases

from glasskern.runtime.jit import compiled

DAMAGES = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "overwritten": lambda data: b"x" * len(data),
}
EVERY_ESTIMATOR = """
import json
from storage.saved.write import answers, cases

found = {}
for name, (model, X, y) in cases(n=100).items():
    found[name] = answers(model.fit(X, y), X)
print(json.dumps(found))
"""


@pytest.fixture
def fresh_loop(tmp_path, monkeypatch):
    """Each call gives the loop as a new process would have it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    source = tmp_path / "loop.py"
    source.write_text("def times(x):\n    return 2 * x\n")
    return lambda: compiled(runpy.run_path(str(source), run_name="__main__")["times"])


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_cache_is_written_anew(fresh_loop, tmp_path, suffix, damage):
    assert fresh_loop()(3) == 6
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGES[damage](file.read_bytes()))
    for hits in (0, 1):
        loop = fresh_loop()
        assert loop(3) == 6
        assert loop.stats.cache_hits.total() == hits


@pytest.mark.parametrize("failing", ["_open_for_write", "_save_data"])
def test_a_full_disk_neither_fails_nor_brings_back_older_code(
    fresh_loop, tmp_path, monkeypatch, failing
):
    def no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    assert fresh_loop()(3) == 6
    (tmp_path / "loop.py").write_text("def times(x):\n    return 10 * x\n")
    monkeypatch.setattr(IndexDataCacheFile, failing, no_space)
    assert [fresh_loop()(3) for _ in range(2)] == [30, 30]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_estimator_gives_the_same_answers_without_the_compiler():
    script = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r})"
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", script + EVERY_ESTIMATOR]
    plain = json.loads(
        subprocess.check_output(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    )
    fast = {name: answers(model.fit(X, y), X) for name, (model, X, y) in cases(n=100).items()}
    for name, methods in fast.items():
        for method, expected in methods.items():
            if method == "predict" and "predict_proba" in methods:
                assert plain[name][method] == expected
            else:  # Rounding may move the step at which a solver stops.
                assert_allclose(plain[name][method], expected, atol=1e-3, err_msg=name)
