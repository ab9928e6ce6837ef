"""A compressed file's content."""

import io
import lzma
import re
import zipfile
import zlib

from pandas.io.common import get_handle

# A table takes several times its text in memory, and a small file can unpack to terabytes.
MOST_UNPACKED_BYTES = 10**9

_SIGNATURES = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh[1-9]1AY&SY", "xz": rb"\xfd7zXZ\0"}
# zipfile raises RuntimeError for a password, and pandas ValueError for several files.
_FAULTS = (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError)


def unpacked(data: bytes, ending: str) -> bytes:
    """Other data are returned as they are. Only its `ending` tells a zip file from a workbook."""
    signatures = _SIGNATURES | ({"zip": rb"PK\x03\x04"} if ending.lower() == ".zip" else {})
    method = next((name for name, start in signatures.items() if re.match(start, data)), None)
    if method is None:
        return data
    try:
        with get_handle(io.BytesIO(data), "rb", compression=method, is_text=False) as opened:
            content: bytes = opened.handle.read(MOST_UNPACKED_BYTES + 1)
    except (*_FAULTS, zipfile.BadZipFile) as error:
        raise ValueError(f"It is compressed, and cannot be unpacked: {error}") from None
    if len(content) > MOST_UNPACKED_BYTES:
        raise ValueError(
            f"It unpacks to more than {MOST_UNPACKED_BYTES:,} bytes, which is the limit. Unpack it "
            "first."
        )
    return content
