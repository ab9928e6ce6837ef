"""The examples that need no download or peers run, and draw their picture."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.mark.parametrize(
    "command",
    [
        "saturnn_circles",
        "psd_density_1d --quick --seeds 2",
        "psd_density_10d --quick",
        "psd_own_loss",
        "psd_variance --seeds 1",
        "psd_quantiles --seeds 1",
    ],
)
def test_example_draws_its_picture(command, tmp_path, monkeypatch):
    name = command.split()[0]
    monkeypatch.setattr("sys.argv", command.split())
    # Python puts a script's folder on the path, but runpy does not.
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert (tmp_path / f"{name}.png").stat().st_size > 10_000
