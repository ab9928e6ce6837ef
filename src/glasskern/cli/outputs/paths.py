"""Checks of the files that a command will write, made before its long work."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path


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


def _is_same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)
