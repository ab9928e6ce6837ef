"""A compressed file's content."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable
from typing import Any

# A table takes several times its text in memory, and a small file can unpack to terabytes.
MOST_UNPACKED_BYTES = 10**9

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def unpacked(data: bytes, ending: str) -> bytes:
    """The data of a file with any other ending are returned as they are."""
    if ending.lower() not in _OPENERS:
        return data
    try:
        with _OPENERS[ending.lower()](io.BytesIO(data)) as stream:
            content: bytes = stream.read(MOST_UNPACKED_BYTES + 1)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(
            f"It cannot be unpacked ({error}). If it is not compressed, take {ending} off its name."
        ) from None
    if len(content) > MOST_UNPACKED_BYTES:
        raise ValueError(
            f"It unpacks to more than {MOST_UNPACKED_BYTES:,} bytes, which is the limit. Unpack it "
            "first."
        )
    return content
