"""`glasskern fit`: from a file to a scored and saved model."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from glasskern.cli.account import decisions
from glasskern.cli.account.dates import say_time
from glasskern.cli.account.model import say_certificate, say_columns, say_roles, say_task, say_terms
from glasskern.cli.commands.report import write_fit_report
from glasskern.cli.flags.fit import FitFlags
from glasskern.cli.inputs.dataset import Dataset, read_dataset
from glasskern.cli.inputs.files import conformed, open_files
from glasskern.cli.inputs.lifetime_target import LifetimeTarget, indicators
from glasskern.cli.inputs.remembered_flags import remembering
from glasskern.cli.inputs.target import Target
from glasskern.cli.messages import note, say, working
from glasskern.cli.outputs.paths import check_outputs
from glasskern.cli.outputs.table import with_whole_numbers
from glasskern.estimators.base import fitted_record
from glasskern.reporting.presenters import presenter_of
from glasskern.runtime.words import counted
from glasskern.storage.model_file import save
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.schema import Schema
from glasskern.validation.held_out.scoring import (
    HeldOut,
    say_held_out,
    score_second_fit,
    unfitted_twin,
)


def run_fit(data: Path, options: FileOptions, flags: FitFlags) -> None:
    flags.check()
    test = flags.test
    if data.is_dir():
        raise ValueError(f"{data} is a folder. To fit its Parquet files, give --dask.")
    check_outputs({"--out": flags.out, "--report": flags.report}, [data, test])
    file, *test_files = open_files([data, test] if test else [data], options)
    arguments = flags.arguments(file)
    target = flags.target(file, arguments)
    model = flags.estimator(file, target, arguments)
    features = _features(file, flags.feature_names(file, target, arguments), arguments)
    if flags.model == "density" and file.written:  # Its samples have the types of these columns.
        features = pd.DataFrame({name: with_whole_numbers(features[name]) for name in features})
    rows = read_dataset(features, file, target, flags.weight)
    if test:
        _find_columns(test_files[0], rows, target)

    note(f"Fitting {counted(len(rows.X), 'row')}...")
    model = remembering(_fitted(model, target, rows), file, options, target)
    schema = fitted_record(model).schema
    test_rows = None
    if test:
        X_test = conformed(test_files[0], fitted_record(model), target)
        test_rows = read_dataset(X_test, test_files[0], target, flags.weight)
    say(f"Read {counted(len(file.cells), 'row')} from {data} ({file.layout}):")
    say_columns(schema, rows.X)
    _say_decisions(file, schema, rows, target, arguments)
    if target:
        say_task(model, target, rows.y)
    say_roles(model, rows.weights)
    say_time(model)
    held_out: HeldOut | None
    if test_rows:
        held_out = say_held_out(model, test_rows, f"of {test}", is_of_second_fit=False)
        if outside := presenter_of(fitted_record(model)).count_outside(test_rows.for_scoring()):
            note(
                f"Warning: {test} has {counted(outside, 'row')} outside the model's bounds, so the "
                "score is -inf. Widen them with --set bounds."
            )
    else:
        held_out = score_second_fit(model, rows, partial(_fitted, unfitted_twin(model), target))
    finish_fit(model, flags.out, flags.report, held_out)


def finish_fit(model: Any, out: Path, report: Path | None, held_out: HeldOut | None) -> None:
    if presenter_of(fitted_record(model)).is_sum_of_terms:
        say_terms(model.summary())
    say_certificate(model.certificate_)

    save(model, out)
    say()
    say(f"Model, fitted on all {counted(fitted_record(model).n_rows, 'row')}: {out}")
    if report:
        write_fit_report(model, report, held_out)
        say(f"Report: {report}")


def _features(file: TableFile, names: list[str], arguments: Mapping[str, Any]) -> Any:
    categorical: Any = arguments.get("categorical")
    categories: list[Any] = categorical if isinstance(categorical, list) else [categorical]
    categories = [*categories, arguments.get("groups")]
    with working(f"Reading the columns of {file.path}"):
        return file.infer(names, categories)


def _find_columns(test_file: TableFile, rows: Dataset, target: Target | None) -> None:
    """Refuse an absent one now. Their cells can be read only once the fit has typed them."""
    names = [*rows.X.columns, *(column.name for column in (target.columns if target else ()))]
    if rows.weights is not None:
        names.append(rows.weights.name)
    for name in names:
        test_file.find(name, "--test")


def _say_decisions(
    file: TableFile,
    schema: Schema,
    rows: Dataset,
    target: Target | None,
    arguments: Mapping[str, Any],
) -> None:
    typed = dict(rows.X.items())
    for column in target.columns if target else ():
        typed[column.name] = file.column(str(column.name), column)
    if isinstance(target, LifetimeTarget):  # Its marks for a gap are no levels.
        cells = typed[target.event.name]
        typed[target.event.name] = pd.Series(indicators(cells), cells.index)
    if rows.weights is not None:
        typed[rows.weights.name] = rows.weights
    counts = decisions.survey(schema, rows.X)
    decisions.say_decisions(
        [*decisions.about_words(file, typed), *decisions.about_columns(schema, counts, arguments)]
    )


def _fitted(model: Any, target: Target | None, rows: Dataset) -> Any:
    return target.fit(model, *rows) if target else model.fit(rows.X, sample_weight=rows.weights)
