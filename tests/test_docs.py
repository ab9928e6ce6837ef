"""The examples in the manual run, and its links lead somewhere.

A page's examples run from top to bottom in an empty folder, as a reader would run them. Those are
all its `python` blocks and, in the tutorial and the guides, its `sh` blocks too.
"""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import tomllib
from pathlib import Path

import distributed
import numpy as np
import pandas as pd
import pytest

from glasskern.cli.commands import cluster_fit
from glasskern.cli.main import main

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
START_PAGE, TUTORIAL = DOCS / "index.md", DOCS / "tutorial.md"
MANUAL = sorted(page for page in DOCS.rglob("*.md") if page.parent.name != "generated")
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def page_name(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    """The language and the code of each block that is run."""
    has_commands = page == TUTORIAL or page.parent.name == "guides"
    languages = ("python", "sh") if has_commands else ("python",)
    return [block for block in FENCED.findall(page.read_text("utf-8")) if block[0] in languages]


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def links(page):
    """The file and the anchor, which may be empty, of each link within the repository."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run_in_a_shell(script):
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def run_in_this_process(script):
    """A new process for each command would spend most of its time on imports."""
    for command in script.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(command)
        assert program == "glasskern"
        assert main(arguments) == 0, command


def run_examples(page, run_commands):
    names = {"__name__": "__main__"}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        else:
            run_commands(code)
            written = re.findall(r"--(?:out|report) (\S+)", code)
            assert all(Path(name).stat().st_size for name in written)


def simulated_policies(n=6000):
    """With the columns of freMTPL2, which the project does not ship."""
    rng = np.random.default_rng(0)
    ranges = {"DrivAge": (18, 90), "BonusMalus": (50, 130), "VehAge": (0, 20), "VehPower": (4, 12)}
    table = pd.DataFrame({name: rng.integers(*ends, n) for name, ends in ranges.items()})
    table["VehGas"] = rng.choice(["Regular", "Diesel"], n)
    table["Area"] = rng.choice(list("ABCDEF"), n)
    table["Exposure"] = rng.uniform(0.1, 1, n)
    table["ClaimNb"] = rng.poisson(table["Exposure"] * table["BonusMalus"] / 400)
    table["ClaimTotal"] = table["ClaimNb"] * rng.gamma(1, 2000, n)
    return table


class OneThreadClient(distributed.Client):
    """Worker processes would take most of a minute to start and to load their compiled loops."""

    def __init__(self):
        super().__init__(
            processes=False,
            n_workers=1,
            threads_per_worker=1,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page) and page != TUTORIAL], ids=page_name
)
def test_examples_run_without_a_warning(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if page.name == "tariff.md":
        simulated_policies().to_csv("policies.csv", index=False)
    if page.name == "large-tables.md":
        monkeypatch.setattr(distributed, "Client", OneThreadClient)
        monkeypatch.setattr(cluster_fit, "local_client", OneThreadClient)
    run_examples(page, run_in_this_process)
    assert "Warning:" not in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("sh"), reason="The tutorial's commands need a POSIX shell.")
def test_the_tutorial_runs_from_top_to_bottom(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    run_examples(TUTORIAL, run_in_a_shell)


def test_no_example_escapes_the_tests_by_its_language():
    used = {language for page in PAGES for language, _ in FENCED.findall(page.read_text("utf-8"))}
    assert used <= {"python", "sh", "text"}


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path), f"{path.name} has no heading #{anchor}"


def test_the_start_page_links_to_every_page():
    linked = {path for path, _ in links(START_PAGE)}
    assert {page.resolve() for page in MANUAL if page != START_PAGE} <= linked


def test_the_extras_that_the_manual_names_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    text = "".join(page.read_text("utf-8") for page in PAGES)
    named = ",".join(re.findall(r'"\.\[([\w,]+)\]"', text)).split(",")
    assert set(named) <= set(project["optional-dependencies"])
