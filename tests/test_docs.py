"""The examples in the manual run, and its links lead somewhere.

A page's examples run from top to bottom in an empty folder, as a reader would run them. Those are
all its `python` blocks and, in the tutorial and the guides, its `sh` blocks too.
"""

import re
import shutil
import subprocess
import sysconfig
import tomllib

import pytest
from manual import (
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
