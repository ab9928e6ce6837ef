"""Opening a command's tables, and reading from one the columns of a fitted model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from glasskern.cli.account.decisions import about_layout, about_scales
from glasskern.cli.inputs.target import Target
from glasskern.cli.messages import note, working
from glasskern.runtime.threads import thread_count
from glasskern.tables.cells import as_numbers
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.table_file import TableFile, read_file
from glasskern.tables.frames import quote_columns
from glasskern.tables.schema import Schema


def open_files(paths: Sequence[Path], options: FileOptions) -> list[TableFile]:
    pa.set_cpu_count(thread_count(None))  # Arrow knows nothing of a container's quota.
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


def conformed(file: TableFile, schema: Schema, target: Target | None = None) -> Any:
    with working(f"Reading the columns of {file.path}"):
        X = file.conform(schema)
    typed = {own: X[name] for own, name in zip(file.names_for(schema), schema.names, strict=True)}
    for line in (*about_layout(file), *about_scales(file, typed)):
        note(f"{file.path}: {line}")
    _warn_of_bare_numbers(file, schema, target)
    return X


def _warn_of_bare_numbers(file: TableFile, schema: Schema, target: Target | None) -> None:
    """Where the fit had 6%, a 6 could be on either scale. Zero is on both."""
    percentages = schema.notation.percentages if schema.notation else ()
    bare = []
    for column in [*schema.columns, *(target.columns if target else [])]:
        if column.name in percentages:
            name = file.find(column.name, "the model")
            values = as_numbers(file.column(name, column), "number", name)
            if not file.has_percentages(name) and np.nan_to_num(values).any():
                bare.append(name)
    if bare:
        note(
            f"Warning: {file.path}: fit read percentages in {quote_columns(bare)}, but this file "
            "has bare numbers. They are read as they are, so 6 is 600% and 0.06 is 6%."
        )
