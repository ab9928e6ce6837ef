"""Writing a file whole or not at all."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

FilePath = str | os.PathLike[str]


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
        with open(draft, "xb") as file:
            with suppress(OSError):  # There is no old file, or the disk keeps no permissions.
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.filename == str(draft):  # The user has never heard of the draft.
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
