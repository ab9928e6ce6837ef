"""Writing a file whole or not at all."""

import errno
import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

FilePath = str | os.PathLike[str]

# By default these end the process without running any `finally`. Windows has no SIGHUP.
_ENDING_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` only if the block ends well.

    As with `open`, a link is followed, an old file keeps its permissions, and a new one gets
    those that the umask allows.
    """
    given = Path(path)
    if given.exists() and not given.is_file():  # A pipe or a device must not be renamed over.
        with open(given, "wb") as stream:
            yield stream
        return
    if given.exists() and not os.access(given, os.W_OK):  # Renaming would not notice.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    target = Path(os.path.realpath(given))
    draft = target.with_name(f".glasskern-{secrets.token_hex(8)}.tmp")
    try:
        with _removed_afterwards(draft):
            with open(draft, "xb") as file:
                with suppress(OSError):  # There is no old file, or the disk keeps no permissions.
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
    except OSError as error:
        if error.filename in (None, str(draft)) and error.errno:  # The user knows of no draft.
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


@contextmanager
def _removed_afterwards(draft: Path) -> Iterator[None]:
    """Also if a signal ends the process. One that the program handles or ignores is left to it."""

    def remove() -> None:
        with suppress(OSError):
            draft.unlink()

    def remove_and_end(number: int, _: object) -> None:
        remove()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        raise SystemExit(128 + number)  # A container's first process outlives its own signal.

    may_handle = threading.current_thread() is threading.main_thread()
    taken = [n for n in _ENDING_SIGNALS if may_handle and signal.getsignal(n) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, remove_and_end)
    try:
        yield
    finally:
        remove()
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
