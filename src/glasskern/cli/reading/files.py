"""Opening a command's tables, and reading from one the rows for a model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from glasskern.cli.messages import note, say, working
from glasskern.cli.reading.decisions import about_layout, about_scales
from glasskern.cli.reading.lifetimes import LifetimeTarget, saved_lifetimes
from glasskern.cli.reading.remembered_flags import older_encoding, with_remembered_flags
from glasskern.cli.reading.targets import Target, saved_target
from glasskern.model.record import Record
from glasskern.runtime.threads import thread_count
from glasskern.tables.cells import as_numbers
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.table_file import TableFile, read_file
from glasskern.tables.frames import quote_columns
from glasskern.tables.schema import Column, Schema
from glasskern.tables.targets import row_weights
from glasskern.validation.folds import Rows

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


def conformed(
    file: TableFile, record: Record, target: Target | None = None, part: Schema | None = None
) -> Any:
    """The model's columns, or that `part` of them."""
    schema = part or record.schema
    with working(f"Reading the columns of {file.path}"):
        X = file.conform(schema)
    typed = {own: X[name] for own, name in zip(file.names_for(schema), schema.names, strict=True)}
    for line in (*about_layout(file), *about_scales(file, typed)):
        note(f"{file.path}: {line}")
    _check_bare_numbers(file, record, schema, target)
    return X


def rows_to_predict(
    path: Path, options: FileOptions, record: Record, keep: Sequence[str]
) -> tuple[Any, dict[str, Any]]:
    """X, and the cells of the columns to `--keep`."""
    (file,) = open_files([path], options, record)
    names = [file.find(name, "--keep") for name in keep]
    X = conformed(with_remembered_flags(file, options, record.schema), record)
    return X, {name: file.cells[name] for name in names}


def read_rows(X: Any, file: TableFile, target: Target | None, weight: str | None) -> Rows:
    """Those of X, which is from `file`, that have a target and a weight above zero."""
    y = target.read(file) if target else None
    if y is not None and len(y) < len(X):
        X = X.loc[y.index]
    if weight is None:
        return Rows(X, y)
    name = file.find(weight, "--weight")
    cells = file.column(name, Column(name, "number")).loc[X.index].rename(name)
    weights = pd.Series(row_weights(cells, len(X)), X.index, name=name)
    return Rows(X, y, weights).where(weights > 0)


def rows_to_refit(data: Path, options: FileOptions, record: Record, weight: str | None) -> Rows:
    if record.is_weighted and weight is None:
        raise ValueError(
            "This model was fitted with weights, and without them the rows would give another "
            "model. Give --weight, which may name a column of ones."
        )
    (file,) = open_files([data], options, record)
    return rows_for(file, options, record, weight, "refitting the model")


def rows_for(
    file: TableFile, options: FileOptions, record: Record, weight: str | None, purpose: str | None
) -> Rows:
    """A file's rows for a saved model. They may lack the target, unless a `purpose` needs it."""
    target: Target | None = None
    if lifetimes := saved_lifetimes(record):
        target = LifetimeTarget.of(lifetimes)
    elif record.as_prediction():
        target = saved_target(record)
    if target and not (purpose or any(has_column(file, name) for name in target.names)):
        absent = quote_columns(target.names)
        say(f"{file.path} has no {absent}, so the report shows drift and no scores.")
        target = None
    for name in target.names if target else ():
        file.find(name, purpose or "scoring the model")
    file = with_remembered_flags(file, options, record.schema, target)
    rows = read_rows(conformed(file, record, target), file, target, weight)
    if target and target.classes:  # A model from Python may store them in another type.
        return rows._replace(y=rows.y.map(dict(zip(target.classes, record.classes, strict=True))))
    return rows


def has_column(file: TableFile, name: str) -> bool:
    try:
        file.find(name, "the report")
    except ValueError:
        return False
    return True


def _check_bare_numbers(
    file: TableFile, record: Record, schema: Schema, target: Target | None
) -> None:
    """Where the fit had 6%, a 6 could be on either scale. Zero is on both."""
    summaries = dict(zip(record.schema.names, record.summaries, strict=True))
    percentages = schema.notation.percentages if schema.notation else ()
    bare = []
    for column in [*schema.columns, *(target.roles.values() if target else [])]:
        if column.name not in percentages:
            continue
        name = file.find(column.name, "the model")
        values = as_numbers(file.column(name, column), "number", name)
        if file.has_percentages(name) or not np.nan_to_num(values).any():
            continue
        usual, summary = np.nanmedian(np.abs(values[values != 0])), summaries.get(column.name)
        trained = summary.histogram if summary else None
        if trained and usual > _FAR_ABOVE * np.abs(trained.edges).max():
            raise ValueError(
                f"{file.path}: fit read percentages in column {name!r}, but this file has bare "
                f"numbers such as {usual:g}, which would be {usual:,.0%}. Give them their percent "
                "signs."
            )
        bare.append(name)
    if bare:
        note(
            f"Warning: {file.path}: fit read percentages in {quote_columns(bare)}, but this file "
            "has bare numbers. They are read as they are, so 6 is 600% and 0.06 is 6%."
        )
