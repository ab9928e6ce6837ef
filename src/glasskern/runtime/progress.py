"""How a solver, which prints nothing, tells where it is, and that loops are being compiled.

The notice of compilation is here, and not in `jit`, so that asking for it does not load Numba.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str], None]
"""Called once per step, with a few words on that step."""

_waiting: list[Callable[[], None]] = []


def silent(step: str) -> None:
    pass


@contextmanager
def progress_bar(title: str, shown: bool) -> Iterator[Progress]:
    """A bar on standard error. A solver cannot know its number of steps, so the bar pulses."""
    if not shown:
        yield silent
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn(title, markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda step: bar.update(task, description=step)
        bar.update(task, total=1, completed=1)


@contextmanager
def on_first_compilation(action: Callable[[], None]) -> Iterator[None]:
    """Within this, call `action` once if a loop has to be compiled, not read from the cache."""
    _waiting[:] = [action]
    try:
        yield
    finally:
        _waiting.clear()


def announce_compilation() -> None:
    if _waiting:  # Numba compiles under a lock, so only one thread gets here at a time.
        _waiting.pop()()
