"""Output that cannot be written whole ends with the status 2."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stdout

import pytest

import glasskern as gk
from glasskern.cli.main import main

resource = pytest.importorskip("resource")

COMMANDS = ["export model.json --to sql --table t --dialect sqlite", "predict model.json data.csv"]


@pytest.fixture
def model(table):
    gk.save(gk.AdditiveRegressor().fit(table[["x"]], table["amount"]), "model.json")


def status_into(descriptor, command):
    """With standard output as `python -u` makes it."""
    file = io.FileIO(descriptor, "w")
    with io.TextIOWrapper(file, "utf-8", write_through=True) as stream, redirect_stdout(stream):
        return main(command.split())


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return writer


@pytest.mark.parametrize("command", [*COMMANDS, "--help"])
def test_a_file_that_takes_all_but_the_last_byte(model, capsys, command):
    assert status_into(os.open("whole", os.O_WRONLY | os.O_CREAT), command) == 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize("whole") - 1, limits[1]))
    try:
        status = status_into(os.open("cut", os.O_WRONLY | os.O_CREAT), command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 2
    assert "File too large" in capsys.readouterr().err


@pytest.mark.parametrize("command", [*COMMANDS, "--version"])
def test_a_closed_pipe(model, capsys, command):
    assert status_into(closed_pipe(), command) == 2
    assert "Broken pipe" in capsys.readouterr().err


def test_the_status_outlasts_pythons_exit_when_the_error_cannot_be_shown_either():
    command, pipe = [sys.executable, "-m", "glasskern", "--version"], closed_pipe()
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    status = subprocess.run(command, stdout=pipe, stderr=pipe, env=buffered).returncode
    os.close(pipe)
    assert status == 2
