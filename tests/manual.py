"""The manual's pages, and how their examples are run."""

import re
import shlex
import subprocess
from pathlib import Path

import distributed

from glasskern.cli.main import main
from glasskern.rows.cluster import clients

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


def run_commands(script):
    """In this process where it can, since a new one would spend most of its time on imports."""
    for command in script.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(command)
        if program == "glasskern":
            assert main(arguments) == 0, command
        else:
            subprocess.run(["sh", "-ec", command], check=True)


def run_examples(name, blocks, monkeypatch):
    """In the current folder, which should be empty."""
    if name.endswith("tariff.md") and "to_csv" not in blocks[0][1]:
        # The released guide reads the user's own policies. Today's first block simulates some.
        blocks = [examples(ROOT / name)[0], *blocks]
    if name.endswith("large-tables.md"):
        monkeypatch.setattr(distributed, "Client", OneThreadClient)
        monkeypatch.setattr(clients, "local_client", OneThreadClient)
    names = {"__name__": "__main__"}
    for language, code in blocks:
        if language == "python":
            exec(compile(code, name, "exec"), names)
        else:
            run_commands(code)
            written = re.findall(r"--(?:out|report) (\S+)", code)
            assert all(Path(name).stat().st_size for name in written)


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
