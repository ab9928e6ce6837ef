"""Fitting to a file that is read whole. `on_dask` has the same steps for a folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from glasskern.cli.fitting.summary import column_row
from glasskern.cli.messages import note, say, say_rows, working
from glasskern.cli.reading import decisions
from glasskern.cli.reading.files import conformed, open_files, read_rows
from glasskern.cli.reading.lifetimes import LifetimeTarget
from glasskern.cli.reading.remembered_flags import remember_flags
from glasskern.cli.reading.targets import Target, fit_rows
from glasskern.cli.writing.table import with_whole_numbers
from glasskern.estimators.base import fitted_record
from glasskern.runtime.words import counted
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.frames import as_list
from glasskern.validation.folds import Rows


class InMemory:
    unlabelled: Any = None
    """The rows without a target, once it has fitted. With a time, they may be the future."""

    def __init__(self, data: Path, test: Path | None, options: FileOptions) -> None:
        if data.is_dir():
            raise ValueError(f"{data} is a folder. To fit its Parquet files, give --dask.")
        self.file, *tests = open_files([data, test] if test else [data], options)
        self._test, self._options = tests[0] if tests else None, options

    def values(self, name: str, *, for_order: bool = False) -> TableFile:
        """A table that shows what a column holds."""
        return self.file

    def fit(
        self,
        model: Any,
        arguments: Mapping[str, Any],
        features: list[str],
        target: Target | None,
        weight: str | None,
    ) -> tuple[Rows, Rows | None]:
        """Fit the model, and print how its columns were read. Return its rows and any test rows."""
        file, test = self.file, self._test
        declaring = ("categorical", "groups", "series")
        categories = [name for each in declaring for name in as_list(arguments.get(each))]
        with working(f"Reading the columns of {file.path}"):
            X = file.infer(features, categories)
        if hasattr(model, "impute") and file.written:  # A density's samples get these types.
            X = pd.DataFrame({name: with_whole_numbers(X[name]) for name in X})
        rows = read_rows(X, file, target, weight)
        if target and arguments.get("time") is not None:
            self.unlabelled = X[pd.DataFrame(target.typed(file)).isna().any(axis=1)]
        if test:  # Refuse an absent column now. The cells can be read once the fit has typed them.
            for name in [*X, *(target.names if target else ()), *([weight] if weight else ())]:
                test.find(name, "--test")

        note(f"Fitting {counted(len(rows.X), 'row')}...")
        remember_flags(fit_rows(target, model, rows), file, self._options, target)
        record = fitted_record(model)
        test_rows = (
            read_rows(conformed(test, record, target), test, target, weight) if test else None
        )
        say(f"Read {counted(len(file.cells), 'row')} from {file.path} ({file.layout}):")
        say_rows([column_row(column, rows.X[column.name]) for column in record.schema.columns])
        typed = {**rows.X, **(target.typed(file) if target else {})}
        if isinstance(target, LifetimeTarget):  # Its marks for a missing value are no levels.
            cells = typed[target.event.name]
            typed[target.event.name] = pd.Series(target.events(cells), cells.index)
        if rows.weights is not None:
            typed[rows.weights.name] = rows.weights
        counts = decisions.survey(record.schema, rows.X)
        about_columns = decisions.about_columns(record.schema, counts, arguments)
        decisions.say_decisions([*decisions.about_words(file, typed), *about_columns])
        return rows, test_rows
