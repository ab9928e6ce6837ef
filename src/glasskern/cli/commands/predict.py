"""`glasskern predict`: a saved model on the rows of a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from glasskern.cli.flags.reasons import check_adverse_has_reasons, check_gives_reasons
from glasskern.cli.flags.times import parse_times
from glasskern.cli.inputs.files import conformed, open_files
from glasskern.cli.inputs.remembered_flags import with_remembered_flags
from glasskern.cli.messages import note, working
from glasskern.cli.outputs.odd_rows import is_density, odd_rows
from glasskern.cli.outputs.paths import check_outputs
from glasskern.cli.outputs.table import check_format, write_table
from glasskern.estimators.base import fitted_record, outputs_of
from glasskern.model.headings import free_heading, term_heading
from glasskern.model.lifetimes import with_times
from glasskern.runtime.words import counted
from glasskern.storage.model_file import load
from glasskern.tables.files.options import FileOptions


def run_predict(
    model_path: Path,
    data: Path,
    options: FileOptions,
    *,
    keep: Sequence[str],
    explain: bool,
    times: Sequence[str],
    reasons: int | None,
    adverse: str | None,
    out: Path | None,
) -> None:
    check_outputs({"--out": out}, [model_path, data])
    check_format(out)
    model: Any = load(model_path)
    if explain and not hasattr(model, "explain"):
        raise ValueError(
            f"--explain lists the effect of each term, but a {type(model).__name__} does not add "
            "up terms. Leave out --explain."
        )
    check_adverse_has_reasons(adverse, reasons)
    if reasons:
        check_gives_reasons(model, adverse)
    if asked := parse_times(times, model):
        model._adopt(with_times(fitted_record(model), asked))
    (file,) = open_files([data], options, fitted_record(model))
    kept = [file.find(name, "--keep") for name in keep]
    record = fitted_record(model)
    X = conformed(with_remembered_flags(file, options, record.schema), record)

    columns = {name: file.cells[name] for name in kept}
    with working(f"Predicting {counted(len(X), 'row')}"):
        outputs = outputs_of(model, X)
        if reasons:
            outputs |= dict(model.reasons(X, adverse=adverse, top=reasons).items())
        if explain and is_density(model):
            outputs |= odd_rows(model, X)
    for name, values in outputs.items():
        if name in columns:
            raise ValueError(
                f"--keep {name} has the name of an output column. Rename it in {data}."
            )
        columns[name] = values
    if explain and not is_density(model):
        for term, effects in model.explain(X).items():
            columns[free_heading(term_heading(term), columns.__contains__)] = effects
    write_table(pd.DataFrame(columns, index=X.index), out)
    if out:
        note(f"Wrote {counted(len(X), 'row')} to {out}.")
