import numpy as np
import pandas as pd
import pytest

from glasskern.cli.main import main
from glasskern.runtime import jit


@pytest.fixture(autouse=True)
def no_word_of_compiling(monkeypatch):
    """Whether a command has to compile depends on which tests ran before it."""
    monkeypatch.setattr(jit, "announce_compilation", lambda: None)


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x = rng.normal(size=120).round(2)
    frame = pd.DataFrame(
        {
            "x": x,
            "zip": rng.choice(["01234", "1234"], 120),
            "amount": (3 * x + rng.normal(size=120)).round(2),
            "paid": np.where(2 * x + rng.logistic(size=120) > 0, "yes", "no"),
        }
    )
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.fixture
def run(capsys, table):
    def run_command(line, status=0):
        returned = main(line.split())
        printed = capsys.readouterr()
        assert returned == status, printed.err
        return printed

    return run_command
