"""A file's rows for a saved model, with the target under the model's own names for it."""

from pathlib import Path

from glasskern.cli.inputs.dataset import Dataset, read_dataset
from glasskern.cli.inputs.files import conformed, open_files
from glasskern.cli.inputs.lifetime_target import LifetimeTarget, saved_lifetimes
from glasskern.cli.inputs.remembered_flags import with_remembered_flags
from glasskern.cli.inputs.target import Target, saved_target
from glasskern.cli.messages import say
from glasskern.model.record import Record
from glasskern.reporting.presenters import presenter_of
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.frames import Name, quote_columns


def rows_with_target(
    record: Record, data: Path, options: FileOptions, purpose: str, weight: str | None = None
) -> Dataset:
    """`purpose` says what needs the target, should the file lack it."""
    (file,) = open_files([data], options, record)
    return _read(record, file, options, _target(record), purpose, weight)


def rows_to_report(record: Record, data: Path, options: FileOptions) -> Dataset:
    """With the target if the file has it."""
    (file,) = open_files([data], options, record)
    target = _target(record)
    if target and not any(_has(file, column.name) for column in target.columns):
        names = quote_columns([column.name for column in target.columns])
        say(f"{data} has no {names}, so the report shows drift and no scores.")
        target = None
    return _read(record, file, options, target, "scoring the model", None)


def _target(record: Record) -> Target | None:
    if lifetimes := saved_lifetimes(record):
        return LifetimeTarget.of(lifetimes)
    return saved_target(record) if presenter_of(record).has_target else None


def _has(file: TableFile, name: Name) -> bool:
    try:
        file.find(name, "the report")
    except ValueError:
        return False
    return True


def _read(
    record: Record,
    file: TableFile,
    options: FileOptions,
    target: Target | None,
    purpose: str,
    weight: str | None,
) -> Dataset:
    for column in target.columns if target else ():
        file.find(column.name, purpose)
    file = with_remembered_flags(file, options, record.schema, target)
    rows = read_dataset(conformed(file, record, target), file, target, weight)
    if target and target.classes:  # A model from Python may store them in another type.
        return rows._replace(y=rows.y.map(dict(zip(target.classes, record.classes, strict=True))))
    return rows
