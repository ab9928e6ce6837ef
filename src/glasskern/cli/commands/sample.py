"""`glasskern sample`: random rows from a saved density or intensity."""

from pathlib import Path

import pandas as pd

from glasskern.cli.messages import note
from glasskern.cli.paths import check_outputs
from glasskern.cli.table_output import check_format, write_table
from glasskern.estimators.base import fitted_record
from glasskern.presentation.presenters import presenter_of
from glasskern.runtime.words import counted
from glasskern.storage.model_file import load


def run_sample(model_path: Path, *, n: int | None, seed: int | None, out: Path | None) -> None:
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
        rows = model.sample(random_state=seed)
    elif n is None:
        raise ValueError("Give -n, the number of rows to draw.")
    else:
        rows = model.sample(n, random_state=seed)
    write_table(pd.DataFrame(rows).rename(columns=str), out)
    if out:
        note(f"Wrote {counted(len(rows), 'row')} to {out}.")
