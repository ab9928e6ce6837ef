"""A compressed file's content, and the one table in a zip file."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from typing import Any

from glasskern.runtime.words import listed

# A table takes several times its text in memory, and a small file can unpack to terabytes.
MOST_UNPACKED_BYTES = 10**9

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")  # The second starts an empty one.
# A workbook is a zip file too. Excel's has the first of these, and OpenDocument's the second.
_PARTS_OF_A_WORKBOOK = {"[Content_Types].xml", "mimetype"}
# Any other file may be a table, and a choice among tables is the user's.
_NO_TABLE = re.compile(
    r"(^|/)(__MACOSX/|\.[^./]|~\$|(Thumbs\.db|desktop\.ini)$)"  # What a system or Excel adds.
    r"|(^|/)(readme|licen[cs]e)(\.txt)?$|\.(md|pdf|docx?|rtf|html?|json|xml|png|jpe?g)$"
    r"|/$",  # A folder.
    re.IGNORECASE,
)
_ENCRYPTED = 0x1  # Among a member's flags.


def unpacked(data: bytes, ending: str) -> bytes:
    """The data of a file with any other ending are returned as they are."""
    if ending.lower() not in _OPENERS:
        return data
    try:
        with _OPENERS[ending.lower()](io.BytesIO(data)) as stream:
            content: bytes = stream.read(MOST_UNPACKED_BYTES + 1)
    except _DAMAGE as error:
        raise ValueError(
            f"It cannot be unpacked ({error}). If it is not compressed, take {ending} off its name."
        ) from None
    _check_size(len(content))
    return content


def unzipped(data: bytes) -> tuple[bytes, str | None]:
    """The content and the name of a zip file's table. Other data are returned with no name."""
    if not data.startswith(_ZIP):
        return data, None
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if _PARTS_OF_A_WORKBOOK & set(archive.namelist()):
                return data, None
            table = _only_table(archive)
            _check_size(table.file_size)
            with archive.open(table) as stream:
                return stream.read(table.file_size + 1), table.filename
    except NotImplementedError as error:  # Such as Deflate64.
        raise ValueError(f"It cannot be unpacked here ({error}). Unpack it first.") from None
    except _DAMAGE as error:
        raise ValueError(
            f"It is not a whole workbook or zip file ({error}). Save or fetch it again."
        ) from None


def _only_table(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    tables = [each for each in archive.infolist() if not _NO_TABLE.search(each.filename)]
    if not tables:
        raise ValueError("It is a zip file without a table.")
    if len(tables) > 1:
        names = listed([repr(each.filename) for each in tables])
        raise ValueError(f"It holds several files: {names}. Unpack it, and name the table.")
    if tables[0].flag_bits & _ENCRYPTED:
        raise ValueError("The zip file has a password. Unpack it first.")
    return tables[0]


def _check_size(size: int) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise ValueError(
            f"It unpacks to more than {MOST_UNPACKED_BYTES:,} bytes, which is the limit. Unpack it "
            "first."
        )
