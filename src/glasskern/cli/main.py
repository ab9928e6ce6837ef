"""The entry point: the list of commands with their examples, and how a mistake is shown."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated

import typer
from typer import Option

from glasskern.cli.declarations import applying, fitting
from glasskern.cli.messages import checked_output, note, one_line_warnings, say
from glasskern.runtime.notice import on_first_compilation

_COMPILING = "Compiling loops for this machine; later runs will be faster..."

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _examples(*commands: str) -> str:
    # The mark \b keeps the lines from being wrapped into one paragraph.
    return "\b\nFor example:\n" + "\n".join(f"  glasskern {command}" for command in commands)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"glasskern {version('glasskern')}")
        raise typer.Exit


@app.callback(
    epilog=_examples(
        "fit loans.csv --target default --report report.html",
        "predict model.json new.csv --keep id",
        "export --help",
    )
)
def glasskern(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Readable, certified models of tables. Start with: glasskern demo"""


def _add_command(declaration: Callable[..., None], *examples: str) -> None:
    app.command(epilog=_examples(*examples))(declaration)


_add_command(fitting.demo, "demo --out tour")
_add_command(
    fitting.fit,
    "fit loans.csv --target default --drop id --report report.html",
    "fit wages.xlsx --target wage --model quantiles --shape age=increasing",
    "fit policies.csv --target claims --set family=poisson --set exposure=years",
    "fit trial.csv --target days --event died",
    "fit survey.csv --target health --order poor --order fair --order good",
    "fit loans.csv --model density --drop id --out density.json",
)
_add_command(
    applying.predict,
    "predict model.json new.csv --keep id --explain --out scored.csv",
    "predict model.json applicants.csv --reasons 4 --adverse bad",
    "predict model.json patients.csv --times 365,730",
)
_add_command(
    fitting.discretize,
    "discretize model.json loans.csv --out steps.json",
    "discretize model.json loans.csv --max-bands 5 --edges age=25,40,60 --out steps.json",
)
_add_command(applying.report, "report model.json held_out.csv --out report.html")
_add_command(
    applying.export,
    "export model.json --to sql --table loans --dialect postgres --keep id",
    "export model.json --to onnx --out model.onnx",
)
_add_command(
    applying.sample,
    "sample density.json -n 1000 --seed 0 --out drawn.csv",
    "sample density.json -n 1000 --given region=north --given age=40",
)
_add_command(applying.impute, "impute density.json loans.csv --out filled.csv")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. A user's mistake is one line and status 2."""
    if arguments is None:  # The process is ours. Tracing the libraries' objects only costs time.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    given = list(sys.argv[1:] if arguments is None else arguments)
    try:
        with checked_output(), one_line_warnings(), on_first_compilation(partial(note, _COMPILING)):
            return _run(given or ["--help"])
    except typer.TyperException as error:
        cause = getattr(error, "format_message", error.__str__)()
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        cause = f"{place}{error.strerror}." if error.strerror else str(error)
    except (ValueError, ImportError) as error:
        cause = str(error)
    except MemoryError:
        cause = "There is not enough memory for this table."
    try:
        note(f"Error: {cause}")
    except OSError:  # As after 2>&1. Python would flush again at its exit, and change the status.
        sys.stderr = None
    return 2


def _run(arguments: list[str]) -> int:
    try:
        return app(arguments, prog_name="glasskern", standalone_mode=False) or 0
    except SystemExit as ending:
        if isinstance(ending.__context__, BrokenPipeError):  # typer would exit in silence.
            raise ending.__context__ from None
        raise
