"""The last release's names, arguments and flags are kept, and the programs in its manual still run.

released_interface.json lists them, as interface.py printed them from that release. Defaults are
not held: one may change where users gain, with its upgrade step in the changelog.
"""

import ast
import json
import shlex
from pathlib import Path

import pytest
from interface import commands, described, fitted_attributes
from manual import PAGES, ROOT, examples, run_examples

import glasskern as gk

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
RELEASED = json.loads(Path(__file__).with_name("released_interface.json").read_bytes())


def assert_takes_the_same_calls(now, released):
    assert {name: now.get(name) for name in released} == released
    placed = [name for name, each in released.items() if each["kind"] in POSITIONAL]
    assert list(now)[: len(placed)] == placed
    assert not any(each["required"] for name, each in now.items() if name not in released)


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
    for name, flag in released.items():  # One may come to be repeatable, which breaks no call.
        assert now.get(name) in (flag, flag | {"repeats": True})
    assert not any(each["required"] for name, each in now.items() if name not in released)


def meaning(block):
    """Without the comments and the layout."""
    language, code = block
    return ast.dump(ast.parse(code)) if language == "python" else shlex.split(code, comments=True)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", RELEASED["programs"])
def test_a_program_of_the_released_manual_still_runs(name, tmp_path, monkeypatch):
    """Up to its last block that today's page lacks. test_docs.py runs the others."""
    blocks = RELEASED["programs"][name]
    shown = iter(map(meaning, examples(ROOT / name)) if ROOT / name in PAGES else [])
    changed = [k for k, block in enumerate(blocks) if meaning(block) != next(shown, None)]
    if changed:
        monkeypatch.chdir(tmp_path)
        run_examples(name, blocks[: changed[-1] + 1], monkeypatch)
