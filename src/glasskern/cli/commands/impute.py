"""`glasskern impute`: a file with the missing values of a density's columns filled."""

from typing import Any

import glasskern
from glasskern.cli.flags import Data, Model, TableOut
from glasskern.cli.messages import note, working
from glasskern.cli.writing.paths import check_table_output, is_parquet
from glasskern.runtime.words import counted
from glasskern.tables.files.options import FileOptions

EXAMPLES = ["impute density.json loans.csv --out filled.csv"]


def run(path: Model, data: Data, out: TableOut = None, *, options: FileOptions) -> None:
    """Copy a table, with its missing values filled from a density.

    Each is the likeliest level or the mean number, given the rest of its row. Only the model's
    columns are filled.
    """
    import pandas as pd

    from glasskern.cli.reading.files import conformed, open_files
    from glasskern.cli.reading.remembered_flags import all_flags, with_remembered_flags
    from glasskern.cli.writing.filled_cells import among_written
    from glasskern.cli.writing.table import with_whole_numbers, write_result
    from glasskern.estimators.base import fitted_record
    from glasskern.tables.frames import quote_columns

    check_table_output(out, [path, data])
    model: Any = glasskern.load(path)
    if not hasattr(model, "impute"):
        raise ValueError(f"impute is for --model density; {path} holds {type(model).__name__}.")
    record = fitted_record(model)
    schema = record.schema
    (file,) = open_files([data], options, record)
    X = conformed(with_remembered_flags(file, options, schema), record)
    with working(f"Filling the missing values of {counted(len(X), 'row')}"):
        filled = pd.DataFrame(model.impute(X), index=X.index)

    table, count, rewritten = file.cells.copy(), 0, []
    for name, column in zip(file.names_for(schema), schema.columns, strict=True):
        values = filled[column.name]
        is_new = _is_missing(X[column.name]) & ~_is_missing(values)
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
    if rewritten:
        note(
            f"Warning: New values could not be written like the others in "
            f"{quote_columns(rewritten)}, so all are written plainly there."
        )
    note(f"Filled {counted(count, 'missing value')}.")
    write_result(table, out, is_for_a_model=True)


def _is_missing(cells: Any) -> Any:
    """In Parquet, a NaN or an empty text is missing too, though pandas counts it as a value."""
    plain = cells.astype(object)
    return plain.isna() | plain.isin([""])
