"""The examples in the manual run, and its links lead somewhere.

A page's examples run from top to bottom in an empty folder, as a reader would run them. Those are
all its `python` blocks and, in the tutorial and the guides, its `sh` blocks too.
"""

import re
import shutil
import subprocess
import sysconfig
import tomllib

import numpy as np
import pandas as pd
import pytest
from manual import (
    DOCS,
    FENCED,
    MANUAL,
    PAGES,
    ROOT,
    START_PAGE,
    TUTORIAL,
    examples,
    page_name,
    run_examples,
)
from sklearn.base import clone

import glasskern as gk

COMING_FROM = DOCS / "guides" / "coming-from.md"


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


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=page_name)
def test_examples_run_without_a_warning(page, tmp_path, monkeypatch, capsys):
    if page == TUTORIAL and not shutil.which("sh"):
        pytest.skip("The tutorial's commands need a POSIX shell.")
    monkeypatch.chdir(tmp_path)
    run_examples(page_name(page), examples(page), monkeypatch)
    assert "Warning:" not in capsys.readouterr().err


def calls_beside(package):
    """The code in glasskern's column of that package's table."""
    section = prose(COMING_FROM).split(f"\n## {package}\n")[1].partition("\n## ")[0]
    cells = re.findall(r"^\|.* \| (.*) \|$", section, re.MULTILINE)[2:]  # Below the header.
    return [cell.strip("`") for cell in cells]


def tables_of(package, n=120):
    """What the names in those calls stand for."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(n), "z": rng.uniform(1, 2, n), "g": rng.choice([*"abcd"], n)})
    rate = np.exp(2 * X["x"])
    counts = pd.Series(rng.poisson(rate))
    if package == "mgcv":
        return {"X": X, "y": counts, "new": X[:3], "grade": counts.clip(1, 3)}
    if package == "EBM":
        return {"X": X, "y": counts > 2, "new": X[:3]}
    if package == "Prophet":
        days = pd.DataFrame({"ds": pd.date_range("2024-03-01", periods=n // 2)})
        shops = pd.concat([days.assign(shop="a"), days.assign(shop="b")], ignore_index=True)
        return {"X": days, "y": 10 + counts[: n // 2], "shops": shops, "sales": 10 + counts}
    times = rng.exponential(5, (n, 3))  # Of censoring, and of two causes.
    df = pd.DataFrame({"T": times.min(axis=1), "cause": times.argmin(axis=1)})
    df = df.assign(E=df["cause"] > 0, start=df["T"] * rng.choice([0, 0.5], n))
    return {"X": X, "y": df[["T", "E"]], "new": X[:3], "df": df}


@pytest.mark.parametrize("package", ["mgcv", "EBM", "Prophet", "lifelines"])
def test_the_calls_beside_another_package_run_without_a_warning(package, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"gk": gk, **tables_of(package)}
    calls = calls_beside(package)
    assert calls[0].startswith("model = ")
    for call in calls:
        if re.match(r"\w+=", call):  # Arguments for the estimator in the first row.
            clone(names["model"]).set_params(**eval(f"dict({call})")).fit(names["X"], names["y"])
        else:
            exec(call, names)


def test_the_manual_stays_short():
    words = sum(len(page.read_text("utf-8").split()) for page in [ROOT / "README.md", *MANUAL])
    assert words < 48_000


def test_the_command_is_installed_under_the_name_that_the_manual_uses():
    command = shutil.which("glasskern", path=sysconfig.get_path("scripts"))
    assert subprocess.check_output([command, "--version"]).startswith(b"glasskern ")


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
