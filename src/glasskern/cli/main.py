"""The entry point: the list of commands, and how a mistake is shown."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from functools import partial
from typing import Annotated

import typer
from typer import Option

from glasskern import __version__
from glasskern.cli.commands import (
    backtest,
    demo,
    discretize,
    export,
    fit,
    forecast,
    impute,
    predict,
    refit,
    report,
    sample,
    validate,
)
from glasskern.cli.flags import with_grouped_flags
from glasskern.cli.messages import checked_output, note, one_line_warnings, say
from glasskern.runtime.progress import on_first_compilation

_COMPILING = "Compiling loops for this machine; later runs will be faster..."

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _examples(*commands: str) -> str:
    # The mark \b keeps the lines from being wrapped into one paragraph.
    return "\b\nFor example:\n" + "\n".join(f"  glasskern {command}" for command in commands)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"glasskern {__version__}")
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


for _command in (
    demo,
    fit,
    predict,
    validate,
    forecast,
    backtest,
    discretize,
    refit,
    report,
    export,
    sample,
    impute,
):
    _name, _epilog = _command.__name__.rpartition(".")[2], _examples(*_command.EXAMPLES)
    app.command(_name, epilog=_epilog)(with_grouped_flags(_command.run))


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
