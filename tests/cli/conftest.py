import numpy as np
import pandas as pd
import pytest
from distributed import Client

from glasskern.cli.fitting import scores
from glasskern.cli.main import main
from glasskern.rows.cluster import clients
from glasskern.runtime import jit


@pytest.fixture(autouse=True)
def no_word_of_compiling(monkeypatch):
    """Whether a command has to compile depends on which tests ran before it."""
    monkeypatch.setattr(jit, "announce_compilation", lambda: None)


@pytest.fixture(autouse=True)
def one_split(monkeypatch, request):
    """As on a large table, since five more fits in each test would only add time."""
    if "as_a_small_table" not in request.fixturenames:
        monkeypatch.setattr(scores, "_FEW_ROWS", 0)


@pytest.fixture
def as_a_small_table():
    """Lets `fit` cross-validate."""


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


@pytest.fixture
def no_second_fit(monkeypatch):
    """For tests of how files are read, to which its scores add only time."""
    monkeypatch.setattr(scores, "of_further_fits", lambda *_: None)


@pytest.fixture
def small_cluster(monkeypatch):
    """As the command's own, with one thread and a free port, but in this process."""
    how = {"processes": False, "n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    port = {"dashboard_address": "127.0.0.1:0"}
    monkeypatch.setattr(clients, "local_client", lambda: Client(**how, scheduler_kwargs=port))
