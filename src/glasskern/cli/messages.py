"""Lines for a person: results on standard output, all else on standard error."""

import io
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout


def say(line: str = "") -> None:
    print(_printable(line), flush=True)


def note(line: str) -> None:
    print(_printable(" ".join(line.splitlines())), file=sys.stderr, flush=True)


def say_rows(rows: Sequence[Sequence[str]]) -> None:
    """Print rows of cells, indented and aligned."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for row in rows:
        say("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


def say_table(title: str, rows: Sequence[Sequence[str]]) -> None:
    say()
    say(title)
    say_rows(rows)


@contextmanager
def working(task: str) -> Iterator[None]:
    """On a terminal, show the task and its time until it ends. Fits have a bar of their own."""
    if not sys.stderr.isatty():
        yield
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.SpinnerColumn("line"),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as shown:
        shown.add_task(_printable(task), total=None)
        yield


@contextmanager
def checked_output() -> Iterator[None]:
    """Standard output with a buffer of its own, so that what cannot be written is an error here.

    Unbuffered, Python takes a short write for a whole one. Buffered, it fails again at its exit.
    """
    given = sys.stdout
    buffer = getattr(given, "buffer", None)
    if not isinstance(getattr(buffer, "raw", buffer), io.RawIOBase):  # It is no file or pipe.
        yield
        return
    given.flush()
    errors = "backslashreplace"  # A name may not suit the terminal.
    with (
        open(given.fileno(), "w", encoding=given.encoding, errors=errors, closefd=False) as stream,
        redirect_stdout(stream),
    ):
        yield


@contextmanager
def one_line_warnings() -> Iterator[None]:
    """Show each warning once, without the file and line of our code that raised it."""
    shown = set()

    def show(message: Warning | str, *where: object, **more: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            note(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        yield


def _printable(line: str) -> str:
    """A name from a file must not steer the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in line)
