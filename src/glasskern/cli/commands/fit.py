"""`glasskern fit`: from a file to a scored and saved model."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import clone

from glasskern.cli.account import decisions
from glasskern.cli.account.dates import say_time
from glasskern.cli.account.model import say_certificate, say_columns, say_roles, say_task, say_terms
from glasskern.cli.commands.report import write_fit_report
from glasskern.cli.flags.model import (
    new_estimator,
    offer_named,
    parse_settings,
    parse_shapes,
    with_column,
    with_names,
)
from glasskern.cli.flags.target import TargetFlags
from glasskern.cli.held_out.scoring import HeldOut, say_held_out, score_second_fit
from glasskern.cli.inputs.dataset import Dataset, read_dataset
from glasskern.cli.inputs.files import conformed, open_files
from glasskern.cli.inputs.lifetime_target import LifetimeTarget, choose_lifetimes, indicators
from glasskern.cli.inputs.ordered_target import choose_ordered
from glasskern.cli.inputs.remembered_flags import remembering
from glasskern.cli.inputs.target import Target, choose_target
from glasskern.cli.messages import note, say, working
from glasskern.cli.outputs.paths import check_outputs
from glasskern.cli.outputs.table import with_whole_numbers
from glasskern.estimators.base import fitted_record
from glasskern.presentation.presenters import presenter_of
from glasskern.runtime.words import counted
from glasskern.storage.model_file import save
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.schema import Schema


def run_fit(
    data: Path,
    options: FileOptions,
    asked: TargetFlags,
    *,
    model_name: str = "additive",
    drop: Sequence[str] = (),
    shapes: Sequence[str] = (),
    weight: str | None = None,
    groups: str | None = None,
    time: str | None = None,
    settings: Sequence[str] = (),
    test: Path | None = None,
    out: Path,
    report: Path | None = None,
) -> None:
    offer_named(model_name)  # A wrong name is refused before the long read.
    arguments = parse_settings(settings)
    asked.check(model_name, arguments, time)
    if data.is_dir():
        raise ValueError(f"{data} is a folder. To fit its Parquet files, give --dask.")
    check_outputs({"--out": out, "--report": report}, [data, test])
    file, *test_files = open_files([data, test] if test else [data], options)
    arguments = with_column(with_names(arguments, file), "groups", groups, model_name, file)
    arguments = with_column(arguments, "time", time, model_name, file)
    goal = choose_goal(file, model_name, asked, arguments)
    model = new_model(model_name, goal, asked, arguments, shapes, file)
    names = feature_names(file, goal, drop, weight, arguments)
    features = _features(file, names, arguments)
    if model_name == "density" and file.written:  # Its samples have the types of these columns.
        features = pd.DataFrame({name: with_whole_numbers(features[name]) for name in features})
    rows = read_dataset(features, file, goal, weight)
    X, y, weights = rows
    targets = [column.name for column in goal.columns] if goal else []
    for test_file in test_files:  # Its cells can be read only once the fit has typed the columns.
        for name in [*X.columns, *targets, *([] if weights is None else [weights.name])]:
            test_file.find(name, "--test")

    note(f"Fitting {counted(len(X), 'row')}...")
    model = remembering(_fitted(model, goal, rows), file, options, goal)
    schema = fitted_record(model).schema
    test_rows = None
    if test:
        test_rows = read_dataset(
            conformed(test_files[0], schema, goal), test_files[0], goal, weight
        )
    say(f"Read {counted(len(file.cells), 'row')} from {data} ({file.layout}):")
    say_columns(schema, X)
    _say_decisions(file, schema, rows, goal, arguments)
    if goal:
        say_task(model, goal, y)
    say_roles(model, weights)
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
        held_out = score_second_fit(model, rows, partial(_fitted, clone(model), goal))
    finish_fit(model, out, report, held_out)


def new_model(
    model_name: str,
    goal: Target | None,
    asked: TargetFlags,
    arguments: Mapping[str, Any],
    shapes: Sequence[str],
    file: TableFile,
) -> Any:
    model = new_estimator(offer_named(model_name), goal.task if goal else "no target", arguments)
    if goal:
        model.set_params(**goal.arguments)
    if asked.proportional:
        model.set_params(proportional=True)
    if shapes:
        if "shapes" not in model.get_params():
            raise ValueError(f"--model {model_name} takes no --shape. additive and quantiles do.")
        if "shapes" in arguments:
            raise ValueError("Give --shape or --set shapes, not both.")
        model.set_params(shapes=parse_shapes(shapes, file))
    return model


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


def choose_goal(
    file: TableFile,
    model: str,
    asked: TargetFlags,
    arguments: Mapping[str, Any],
) -> Target | None:
    target, positive = asked.target, asked.positive
    tasks = offer_named(model).estimators
    if "no target" in tasks:
        if target is not None or positive is not None:
            raise ValueError(f"--model {model} takes no --target or --positive.")
        return None
    if target is None:
        raise ValueError(f"Give --target, the column of {file.path} to predict.")
    if asked.event is not None:
        return choose_lifetimes(file, target, asked.event, asked.entry)
    if asked.is_ordered:
        return choose_ordered(file, target, asked.order)
    regress = "regression" in tasks and bool(arguments.keys() & {"family", "exposure"})
    goal = choose_target(file, target, positive, regress=regress)
    if goal.task not in tasks:
        raise ValueError(
            f"--model {model} is for {' or '.join(tasks)}, but the target {target!r} calls for "
            f"{goal.task}. --model additive does both."
        )
    if len(goal.classes) > 2 and model != "additive":
        raise ValueError(
            f"--model {model} takes two classes, but the target {target!r} has "
            f"{len(goal.classes):,}. --model additive takes more."
        )
    return goal


def feature_names(
    file: TableFile,
    goal: Target | None,
    drop: Sequence[str],
    weight: str | None,
    arguments: Mapping[str, Any],
) -> list[str]:
    dropped = {file.find(name, "--drop") for name in drop}
    targets = {column.name: role for role, column in goal.roles.items()} if goal else {}
    for name, role in targets.items():
        if name in dropped:
            raise ValueError(f"--drop names the {role}, {name!r}.")
        if name in (arguments.get("exposure"), arguments.get("offset")) and len(targets) > 1:
            raise ValueError(f"--set names the {role}, {name!r}, which is never a model's column.")
    if file.has_row_names:
        dropped.add(file.cells.columns[0])
    if weight is not None:
        weight = file.find(weight, "--weight")
        if weight in targets:
            raise ValueError(f"--weight names the {targets[weight]}, {weight!r}.")
        if weight not in (arguments.get("exposure"), arguments.get("offset")):
            dropped.add(weight)
    names = [name for name in file.cells.columns if name not in targets and name not in dropped]
    groups = arguments.get("groups")
    if isinstance(groups, str) and groups in {*targets, *dropped}:
        raise ValueError(
            f"The groups, {groups!r}, cannot also be the target, the weight or a dropped column."
        )
    time = arguments.get("time")
    if isinstance(time, str) and time in {*targets, *dropped, str(groups)}:
        raise ValueError(
            f"The time, {time!r}, cannot also be the target, the weight, the groups or a dropped "
            "column."
        )
    if "Unnamed: 0" in names:
        note("Warning: The first column has no name. If it numbers the rows, --drop 'Unnamed: 0'.")
    return names


def _features(file: TableFile, names: list[str], arguments: Mapping[str, Any]) -> Any:
    categorical: Any = arguments.get("categorical")
    categories: list[Any] = categorical if isinstance(categorical, list) else [categorical]
    categories = [*categories, arguments.get("groups")]
    with working(f"Reading the columns of {file.path}"):
        return file.infer(names, categories)


def _say_decisions(
    file: TableFile,
    schema: Schema,
    rows: Dataset,
    goal: Target | None,
    arguments: Mapping[str, Any],
) -> None:
    typed = dict(rows.X.items())
    for column in goal.columns if goal else ():
        typed[column.name] = file.column(str(column.name), column)
    if isinstance(goal, LifetimeTarget):  # Its marks for a gap are no levels.
        cells = typed[goal.event.name]
        typed[goal.event.name] = pd.Series(indicators(cells), cells.index)
    if rows.weights is not None:
        typed[rows.weights.name] = rows.weights
    counts = decisions.survey(schema, rows.X)
    decisions.say_decisions(
        [*decisions.about_words(file, typed), *decisions.about_columns(schema, counts, arguments)]
    )


def _fitted(model: Any, goal: Target | None, rows: Dataset) -> Any:
    return goal.fit(model, *rows) if goal else model.fit(rows.X, sample_weight=rows.weights)
