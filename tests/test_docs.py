"""The examples in the manual run, and its links lead somewhere."""

import os
import re
import runpy
import shutil
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run_python(page):
    exec(compile("\n".join(blocks(page, "python")), str(page), "exec"), {})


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


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") and p != TUTORIAL], ids=lambda p: p.name
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name == "approval.md":
        simulated_policies().to_csv("policies.csv", index=False)
    run_python(page)


@pytest.mark.skipif(not shutil.which("sh"), reason="The tutorial's commands need a POSIX shell.")
def test_the_tutorial_runs_from_top_to_bottom(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    script = "\n".join(blocks(TUTORIAL, "sh"))
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(Path(name).stat().st_size for name in re.findall(r"--out (\S+)", script))
    run_python(TUTORIAL)


def test_the_api_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs" / "write_api.py"))["page"]()
    assert (ROOT / "docs" / "api.md").read_text("utf-8") == page, "Run python docs/write_api.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
