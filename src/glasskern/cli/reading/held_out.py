"""The rows on which `validate` and `report` check a saved model, as their flags ask."""

import sys
from pathlib import Path
from typing import Any

import glasskern
from glasskern.cli.flags import Checks, checked_level
from glasskern.cli.messages import note, working
from glasskern.cli.reading.files import conformed, open_files, rows_for
from glasskern.cli.reading.lifetimes import parse_times
from glasskern.cli.reading.remembered_flags import with_remembered_flags
from glasskern.editing.replay import first_names
from glasskern.estimators.base import fitted_record
from glasskern.runtime.progress import progress_bar
from glasskern.runtime.words import counted
from glasskern.tables.causes import place_among
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.schema import Column
from glasskern.validation.folds import Rows
from glasskern.validation.held_out import HeldOut


def checked_rows(
    model: Any, data: Path, flags: Checks, options: FileOptions, needs_target: bool
) -> tuple[Rows, dict[str, Any]]:
    """The rows, with every column that the flags need; and the arguments of `validate`."""
    record = fitted_record(model)
    asked: dict[str, Any] = {
        "cv": flags.cv,
        "cause": flags.cause,
        "times": parse_times(flags.times, model),
        "level": checked_level(flags.level, default=0.95),
    }
    if flags.cause is not None:
        if not (causes := getattr(record, "causes", ())):
            raise ValueError("--cause is for a model that was fitted with --competing.")
        place_among(causes, flags.cause, "--cause")
    if flags.cv and record.is_weighted and flags.weight is None:
        raise ValueError("This model was fitted with weights, so --cv needs --weight.")
    (file,) = open_files([data], options, record)
    purpose = "validating the model" if needs_target else None
    rows = rows_for(file, options, record, flags.weight, purpose)
    X, names = rows.X.copy(deep=False), [file.find(name, "--by") for name in flags.by or ()]
    needed = first_names(record) if flags.cv else []
    dropped = [file.find(name, "--cv") for name in needed if name not in X]
    if against := flags.against:
        asked["against"], columns = _challenger(against, file, options, X.index)
        asked["in_model_order"] = True
        X = X.join(columns.drop(columns=X.columns, errors="ignore"))
    if absent := [name for name in dict.fromkeys([*names, *dropped]) if name not in X]:
        X = X.join(file.infer(absent))
    return rows._replace(X=X), asked | {"by": names or None}


def validated(model: Any, rows: Rows, **asked: Any) -> HeldOut:
    count = counted(len(rows.X), "row")
    if not asked.get("cv"):
        with working(f"Scoring {count}"):
            return HeldOut.of(model, *rows, **asked)
    note(f"Fitting again without each of {asked['cv']} folds, to score on all {count}...")
    with progress_bar("Cross-validation", sys.stderr.isatty()) as progress:
        return HeldOut.of(model, *rows, **asked, progress=progress)


def _challenger(
    given: list[str], file: TableFile, options: FileOptions, index: Any
) -> tuple[Any, Any]:
    """A model and the columns that it reads; or the predictions in some columns, and no more."""
    if any(each not in file.cells and Path(each).is_file() for each in given):
        if len(given) > 1:
            raise ValueError("--against takes one model file, or else only columns.")
        record = fitted_record(model := glasskern.load(given[0]))
        return model, conformed(with_remembered_flags(file, options, record.schema), record)
    predictions = file.cells[[]].copy()
    for each in given:
        name = file.find(each, "--against, unless it names a model file,")
        column = Column(name, "number")
        predictions[name] = column.encode(file.column(name, column))
    matrix = predictions.loc[index].to_numpy()
    return matrix[:, 0] if len(given) == 1 else matrix, file.cells[[]]
