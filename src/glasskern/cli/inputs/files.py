"""Opening a command's tables, and reading from one the columns of a fitted model."""

import codecs
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import webencodings

from glasskern.cli.account.decisions import about_layout, about_scales
from glasskern.cli.inputs.target import Target
from glasskern.cli.messages import note, working
from glasskern.model.record import Record
from glasskern.model.summaries import ColumnSummary
from glasskern.runtime.threads import thread_count
from glasskern.runtime.values import Floats
from glasskern.tables.cells import as_numbers
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.table_file import TableFile, read_file
from glasskern.tables.frames import quote_columns

# Numbers that have lost their percent signs are 100 times too large. Drift seldom doubles them.
_FAR_ABOVE = 2


def open_files(
    paths: Sequence[Path], options: FileOptions, record: Record | None = None
) -> list[TableFile]:
    """`record` is that of the model for which they are read. Else the first is to train one."""
    notation = record.schema.notation if record else None
    reading = replace(options, trained_encoding=notation.encoding if notation else None)
    pa.set_cpu_count(thread_count(None))  # Arrow knows nothing of a container's quota.
    files = []
    for path in paths:
        if path.is_dir():
            raise ValueError(
                f"{path} is a folder, which only fit --dask reads. Name a file; or, in Python, "
                "give the model a Dask frame."
            )
        with working(f"Reading {path}"):
            files.append(read_file(path, reading))
        reading = replace(options, trained_encoding=older_encoding(files[0], options))
    if options != FileOptions() and not any(file.written for file in files):
        raise ValueError(
            f"{paths[0]} stores its own types. Flags such as --sep and --na are for text files."
        )
    if (options.sep or options.encoding) and not any(file.sep for file in files):
        raise ValueError(f"--sep and --encoding are for text files, and {paths[0]} is none.")
    return files


def older_encoding(file: TableFile, options: FileOptions) -> str | None:
    label = options.encoding or file.guessed_encoding or "utf-8"
    # The detector speaks in the web's labels, and the flag in Python's.
    of_web = None if options.encoding else webencodings.lookup(label)
    name = (of_web.codec_info if of_web else codecs.lookup(label)).name
    return None if name.startswith("utf-") else name


def conformed(file: TableFile, record: Record, target: Target | None = None) -> Any:
    schema = record.schema
    with working(f"Reading the columns of {file.path}"):
        X = file.conform(schema)
    typed = {own: X[name] for own, name in zip(file.names_for(schema), schema.names, strict=True)}
    for line in (*about_layout(file), *about_scales(file, typed)):
        note(f"{file.path}: {line}")
    _check_bare_numbers(file, record, target)
    return X


def _check_bare_numbers(file: TableFile, record: Record, target: Target | None) -> None:
    """Where the fit had 6%, a 6 could be on either scale. Zero is on both."""
    schema = record.schema
    summaries = dict(zip(schema.names, record.summaries, strict=True))
    percentages = schema.notation.percentages if schema.notation else ()
    bare = []
    for column in [*schema.columns, *(target.columns if target else [])]:
        if column.name in percentages:
            name = file.find(column.name, "the model")
            values = as_numbers(file.column(name, column), "number", name)
            if not file.has_percentages(name) and np.nan_to_num(values).any():
                _refuse_lost_signs(file, name, values, summaries.get(column.name))
                bare.append(name)
    if bare:
        note(
            f"Warning: {file.path}: fit read percentages in {quote_columns(bare)}, but this file "
            "has bare numbers. They are read as they are, so 6 is 600% and 0.06 is 6%."
        )


def _refuse_lost_signs(
    file: TableFile, name: str, values: Floats, summary: ColumnSummary | None
) -> None:
    if summary is None or summary.histogram is None:
        return
    usual = np.nanmedian(np.abs(values[values != 0]))
    if usual > _FAR_ABOVE * np.abs(summary.histogram.edges).max():
        raise ValueError(
            f"{file.path}: fit read percentages in column {name!r}, but this file has bare numbers "
            f"such as {usual:g}, which would be {usual:,.0%}. Give them their percent signs."
        )
