"""`glasskern sample`: random rows from a saved density or intensity."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from glasskern.cli.flags.given import fixed_cells, parse_given
from glasskern.cli.messages import note
from glasskern.cli.outputs.paths import check_outputs
from glasskern.cli.outputs.table import (
    check_format,
    is_parquet,
    note_apostrophes,
    with_whole_numbers,
    write_table,
)
from glasskern.estimators.base import fitted_record
from glasskern.reporting.presenters import presenter_of
from glasskern.runtime.words import counted
from glasskern.storage.model_file import load


def run_sample(
    model_path: Path, *, n: int | None, given: Sequence[str], seed: int | None, out: Path | None
) -> None:
    check_outputs({"--out": out}, [model_path])
    check_format(out)
    model = load(model_path)
    if not hasattr(model, "sample"):
        raise ValueError(
            f"sample is for --model density or intensity; {model_path} holds "
            f"{type(model).__name__}."
        )
    if presenter_of(fitted_record(model)).counts_events:
        if n is not None:
            raise ValueError("An intensity takes no -n: the number of its events is random.")
        if given:
            raise ValueError("An intensity takes no --given. It is for --model density.")
        rows = model.sample(random_state=seed)
    elif n is None:
        raise ValueError("Give -n, the number of rows to draw.")
    elif given:
        rows = _sample_given(model, given, n, seed)
    else:
        rows = model.sample(n, random_state=seed)
    table = pd.DataFrame(rows).rename(columns=str)
    if not is_parquet(out):
        table = pd.DataFrame({name: with_whole_numbers(cells) for name, cells in table.items()})
    write_table(table, out)
    note_apostrophes(table, out)
    if out:
        note(f"Wrote {counted(len(rows), 'row')} to {out}.")


def _sample_given(model: Any, given: Sequence[str], n: int, seed: int | None) -> Any:
    """With the fixed columns back in their places."""
    schema = fitted_record(model).schema
    values = parse_given(given, schema)
    free = [name for name in schema.names if name not in values]
    rows = pd.DataFrame(model.condition(values).sample(n, random_state=seed))
    rows.columns = free  # Those of an array have moved up.
    types = pd.DataFrame(model.sample(1, random_state=0))
    for name, value in values.items():
        rows[name] = fixed_cells(value, types[name], n)
    return rows[schema.names]
