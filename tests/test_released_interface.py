"""Every name, argument, method, fitted attribute, command and flag of the first release is kept.

released_interface.json lists them. interface.py printed it once, from that release, and it is never
written again: the interface may gain, but not lose or change.
"""

import json
from pathlib import Path

import pytest
from interface import commands, described, fitted_attributes

import glasskern as gk

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
RELEASED = json.loads(Path(__file__).with_name("released_interface.json").read_bytes())


def assert_takes_the_same_calls(now, released):
    assert {name: now.get(name) for name in released} == released
    placed = [name for name, each in released.items() if each["kind"] in POSITIONAL]
    assert list(now)[: len(placed)] == placed
    added = [each for name, each in now.items() if name not in released]
    assert all("default" in each or each["kind"].startswith("VAR_") for each in added)


@pytest.mark.parametrize("name", RELEASED["names"])
def test_a_name_keeps_its_arguments_methods_and_attributes(name):
    assert name in gk.__all__
    now, released = described(getattr(gk, name)), RELEASED["names"][name]
    assert_takes_the_same_calls(now["arguments"], released["arguments"])
    for method, arguments in released.get("methods", {}).items():
        assert_takes_the_same_calls(now["methods"][method], arguments)
    assert set(now.get("attributes", ())) >= set(released.get("attributes", ()))


@pytest.mark.filterwarnings("ignore::UserWarning")  # A fit to a few rows may warn.
@pytest.mark.parametrize("case", RELEASED["fitted"])
def test_a_fit_keeps_its_attributes(case):
    assert set(fitted_attributes(case)) >= set(RELEASED["fitted"][case])


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_a_command_keeps_its_flags(command):
    now, released = commands()[command], RELEASED["commands"][command]
    assert {name: now.get(name) for name in released} == released
    assert not any(each["required"] for name, each in now.items() if name not in released)
