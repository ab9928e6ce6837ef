"""The files that a command writes: checked before its long work, and opened after it."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from glasskern.runtime.writing import replacing

_NO_TABLES = (".xlsx", ".xls", ".json", ".html", ".gz", ".zip")


def check_outputs(outputs: Mapping[str, Path | None], inputs: Sequence[Path | None]) -> None:
    """`outputs` maps each flag to its path. None stands for a path that was not given."""
    taken = [(path, "is an input") for path in inputs if path]
    for flag, path in outputs.items():
        if path is None:
            continue
        for other, use in taken:
            if _is_same_file(path, other):
                raise ValueError(f"{flag} {path} {use}, and would be overwritten.")
        if path.is_dir():
            raise ValueError(f"{flag} {path} is a folder. Name a file.")
        if not path.parent.is_dir():
            raise ValueError(f"{flag} {path}: there is no folder {path.parent}.")
        if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise ValueError(f"{flag} {path} cannot be written: permission denied.")
        taken.append((path, f"is also {flag}"))


def check_table_output(path: Path | None, inputs: Sequence[Path | None]) -> None:
    check_outputs({"--out": path}, inputs)
    if path and path.suffix.lower() in _NO_TABLES:
        raise ValueError(f"--out {path}: a table is written as .csv, .tsv or .parquet.")


def is_parquet(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".parquet"


@contextmanager
def opened(path: Path | None) -> Iterator[Any]:
    """The file, for bytes. Without a path it is standard output."""
    if path is None:
        if sys.stdout is None:
            raise ValueError("Standard output is closed. Give --out.")
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with replacing(path) as file:
            yield file


def _is_same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)
