"""`glasskern impute`: a file with the gaps of a density's columns filled."""

from pathlib import Path
from typing import Any

import pandas as pd

from glasskern.cli.inputs.files import conformed, open_files
from glasskern.cli.inputs.remembered_flags import all_flags, with_remembered_flags
from glasskern.cli.messages import note, working
from glasskern.cli.outputs.filled_cells import among_written
from glasskern.cli.outputs.paths import check_outputs
from glasskern.cli.outputs.table import (
    check_format,
    is_parquet,
    note_apostrophes,
    with_whole_numbers,
    write_table,
)
from glasskern.estimators.base import fitted_record
from glasskern.runtime.words import counted
from glasskern.storage.model_file import load
from glasskern.tables.files.options import FileOptions
from glasskern.tables.frames import quote_columns


def run_impute(model_path: Path, data: Path, options: FileOptions, *, out: Path | None) -> None:
    check_outputs({"--out": out}, [model_path, data])
    check_format(out)
    model: Any = load(model_path)
    if not hasattr(model, "impute"):
        raise ValueError(
            f"impute is for --model density; {model_path} holds {type(model).__name__}."
        )
    (file,) = open_files([data], options, fitted_record(model))
    record = fitted_record(model)
    schema = record.schema
    X = conformed(with_remembered_flags(file, options, schema), record)
    with working(f"Filling the gaps of {counted(len(X), 'row')}"):
        filled = pd.DataFrame(model.impute(X), index=X.index)

    table, count, rewritten = file.cells.copy(), 0, []
    for name, column in zip(file.names_for(schema), schema.columns, strict=True):
        values = filled[column.name]
        # In Parquet, a NaN or an empty text is a gap too, though pandas counts it as a value.
        is_new = _are_gaps(X[column.name]) & ~_are_gaps(values)
        count += int(is_new.sum())
        if is_parquet(out) and file.written:
            table[name] = with_whole_numbers(values)
        elif is_new.any() and file.written:
            flags = [options, all_flags(options, schema)]
            cells = among_written(table[name], values, is_new, column, flags)
            if cells is None:
                rewritten.append(name)
            table[name] = with_whole_numbers(values) if cells is None else cells
        elif is_new.any():
            table[name] = values if is_parquet(out) else with_whole_numbers(values)
    write_table(table, out)
    note_apostrophes(table, out)
    if rewritten:
        note(
            f"Warning: New values could not be written like the others in "
            f"{quote_columns(rewritten)}, so all are written plainly there."
        )
    note(f"Filled {counted(count, 'gap')}.")
    if out:
        note(f"Wrote {counted(len(table), 'row')} to {out}.")


def _are_gaps(cells: Any) -> Any:
    plain = cells.astype(object)
    return plain.isna() | plain.isin([""])
