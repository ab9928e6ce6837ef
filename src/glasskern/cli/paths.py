"""Checks of the files that a command reads and writes, made before its long work."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from glasskern.cli.decisions import about_scales
from glasskern.cli.messages import note, working
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.table_file import TableFile, read_file
from glasskern.tables.schema import Schema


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


def read_inputs(paths: Sequence[Path], options: FileOptions) -> list[TableFile]:
    files = []
    for path in paths:
        if path.is_dir():
            raise ValueError(
                f"{path} is a folder, which only fit --dask reads. Name a file; or, in Python, "
                "give the model a Dask frame."
            )
        with working(f"Reading {path}"):
            files.append(read_file(path, options))
    if options != FileOptions() and not any(file.written for file in files):
        raise ValueError(
            f"{paths[0]} stores its own types. Flags such as --sep and --na are for text files."
        )
    if (options.sep or options.encoding) and not any(file.sep for file in files):
        raise ValueError(f"--sep and --encoding are for text files, and {paths[0]} is none.")
    return files


def conformed(file: TableFile, schema: Schema) -> Any:
    with working(f"Reading the columns of {file.path}"):
        X = file.conform(schema)
    # The model does not know whether it was fitted on 8.9 or on 0.089.
    typed = {own: X[name] for own, name in zip(file.names_for(schema), schema.names, strict=True)}
    for line in about_scales(file, typed):
        note(f"{file.path}: {line}")
    return X


def _is_same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)
