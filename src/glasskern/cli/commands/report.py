"""`glasskern report`: the report of a saved model, with scores and drift on any file given."""

from pathlib import Path
from typing import Any

from glasskern.cli.inputs.dataset import Dataset, read_dataset
from glasskern.cli.inputs.files import conformed, open_files
from glasskern.cli.inputs.lifetime_target import LifetimeTarget, saved_lifetimes
from glasskern.cli.inputs.remembered_flags import with_remembered_flags
from glasskern.cli.inputs.target import Target, saved_target
from glasskern.cli.messages import say, working
from glasskern.cli.paths import check_outputs
from glasskern.estimators.base import fitted_record
from glasskern.model.record import Record
from glasskern.presentation.presenters import presenter_of
from glasskern.storage.model_file import load
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.frames import Name, quote_columns


def run_report(model_path: Path, data: Path | None, options: FileOptions, *, out: Path) -> None:
    if data is None and options != FileOptions():
        raise ValueError("Flags such as --sep and --na say how to read DATA, and none is given.")
    check_outputs({"--out": out}, [model_path, data])
    model = load(model_path)
    write_report(model, out, _scored_rows(fitted_record(model), data, options) if data else None)
    say(f"Report: {out}")


def write_report(model: Any, path: Path, rows: Dataset | None = None) -> None:
    with working(f"Writing {path}"):
        from glasskern.presentation.report import report

        X, y, weights = rows or (None, None, None)
        report(model, path, X, y, sample_weight=weights)


def _scored_rows(record: Record, data: Path, options: FileOptions) -> Dataset:
    goal: Target | None = None
    if lifetimes := saved_lifetimes(record):
        goal = LifetimeTarget.of(lifetimes)
    elif presenter_of(record).has_target:
        goal = saved_target(record)
    (file,) = open_files([data], options)
    if goal and not any(_has(file, column.name) for column in goal.columns):
        names = quote_columns([column.name for column in goal.columns])
        say(f"{data} has no {names}, so the report shows drift and no scores.")
        goal = None
    for column in goal.columns if goal else ():
        file.find(column.name, "scoring the model")
    file = with_remembered_flags(file, options, record.schema, goal)
    rows = read_dataset(conformed(file, record.schema, goal), file, goal, None)
    if goal and goal.classes:  # A model from Python may store them in another type.
        return rows._replace(y=rows.y.map(dict(zip(goal.classes, record.classes, strict=True))))
    return rows


def _has(file: TableFile, name: Name) -> bool:
    try:
        file.find(name, "scoring the model")
    except ValueError:
        return False
    return True
