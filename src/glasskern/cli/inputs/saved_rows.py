"""A file's rows for a saved model, with the target under the model's own names for it."""

from pathlib import Path

from glasskern.cli.inputs.dataset import Dataset, read_dataset
from glasskern.cli.inputs.files import conformed, open_files
from glasskern.cli.inputs.lifetime_target import LifetimeTarget, saved_lifetimes
from glasskern.cli.inputs.remembered_flags import with_remembered_flags
from glasskern.cli.inputs.target import Target, saved_target
from glasskern.model.record import Record
from glasskern.presentation.presenters import presenter_of
from glasskern.tables.files.options import FileOptions


def rows_with_target(
    record: Record, data: Path, options: FileOptions, purpose: str, weight: str | None = None
) -> Dataset:
    """`purpose` says what needs the target, should the file lack it."""
    goal: Target | None = None
    if lifetimes := saved_lifetimes(record):
        goal = LifetimeTarget.of(lifetimes)
    elif presenter_of(record).has_target:
        goal = saved_target(record)
    (file,) = open_files([data], options)
    for column in goal.columns if goal else ():
        file.find(column.name, purpose)
    file = with_remembered_flags(file, options, record.schema, goal)
    rows = read_dataset(conformed(file, record.schema, goal), file, goal, weight)
    if goal and goal.classes:  # A model from Python may store them in another type.
        return rows._replace(y=rows.y.map(dict(zip(goal.classes, record.classes, strict=True))))
    return rows
