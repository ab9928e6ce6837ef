"""Telling a user that loops are being compiled. Apart from `jit`, so as not to load Numba."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

_waiting: list[Callable[[], None]] = []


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
