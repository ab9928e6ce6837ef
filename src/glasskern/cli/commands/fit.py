"""`glasskern fit`: from a file, or a folder on Dask, to a scored and saved model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import glasskern
from glasskern.cli.fitting import models
from glasskern.cli.flags import Data, Repeated, Weight
from glasskern.cli.messages import note, say
from glasskern.cli.writing.paths import check_outputs
from glasskern.runtime.words import counted
from glasskern.tables.files.options import FileOptions

if TYPE_CHECKING:
    from glasskern.cli.fitting.in_memory import InMemory
    from glasskern.cli.fitting.on_dask import OnDask
    from glasskern.cli.reading.targets import Target
    from glasskern.tables.files.table_file import TableFile

EXAMPLES = [
    "fit loans.csv --target default --drop id --report report.html",
    "fit wages.xlsx --target wage --model quantiles --shape age=increasing",
    "fit policies.csv --target claims --family poisson --exposure years",
    "fit claims.csv --target cost --family gamma --hurdle --dispersion varying",
    "fit sales.csv --target sales --time week --series shop",
    "fit trial.csv --target days --event died",
    "fit trial.csv --target days --event cause --competing --strata centre",
    "fit survey.csv --target health --order poor --order fair --order good",
    "fit loans.csv --model density --drop id --out density.json",
]
# The arguments that make a target of two numbers a regression's. Each has a flag.
_OF_REGRESSION = ("family", "exposure", "power", "dispersion", "hurdle")


@dataclass(frozen=True)
class Flags:
    target: Annotated[
        str | None,
        Option(
            metavar="COL",
            help="The column to predict. Text or two distinct numbers are classes. More numbers "
            "give a regression, and so does any flag of one, such as --family.",
        ),
    ] = None
    positive: Annotated[
        str | None,
        Option(
            metavar="LABEL",
            help="Of two classes, the one to predict; by default the last in sorted order.",
        ),
    ] = None
    event: Annotated[
        str | None,
        Option(
            metavar="COL",
            help="Whether the event happened (1, true, yes) or the row is censored (0, false, "
            "no). --target is then the duration.",
        ),
    ] = None
    entry: Annotated[
        str | None, Option(metavar="COL", help="With --event: when each row came under watch.")
    ] = None
    competing: Annotated[
        bool,
        Option(
            "--competing",
            help="--event holds each row's cause, as a number or a word, and 0 where the row is "
            "censored.",
        ),
    ] = False
    strata: Annotated[
        str | None,
        Option(metavar="COL", help="With --event: each level gets a baseline of its own."),
    ] = None
    proportional: Annotated[
        bool,
        Option(
            "--proportional",
            help="With --event or --ordinal: no effect may change over time or by cut.",
        ),
    ] = False
    ordinal: Annotated[
        bool,
        Option(
            "--ordinal",
            help="The target's classes have an order: whole numbers, or an ordered category.",
        ),
    ] = False
    order: Annotated[
        Repeated,
        Option(
            metavar="LABEL",
            help="Repeat for each class, from the lowest to the highest. Implies --ordinal.",
        ),
    ] = None
    model: Annotated[
        str,
        Option(
            metavar="NAME",
            help="additive, a generalised additive model; for two classes, saturnn, klr or eklr; "
            "for a regression, nonnegative, quantiles or heteroscedastic; without --target, "
            "density or intensity.",
        ),
    ] = "additive"
    family: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="A regression's: gaussian, huber, poisson, negative_binomial, gamma, tweedie, "
            "binomial or auto. By default gaussian, or auto with --time.",
        ),
    ] = None
    exposure: Annotated[
        str | None,
        Option(metavar="COL", help="What the target is a total over; a binomial's trials."),
    ] = None
    power: Annotated[
        str | None, Option(metavar="P|auto", help="Tweedie's power, from 1 to 2, or estimated.")
    ] = None
    dispersion: Annotated[
        str | None,
        Option(metavar="D|varying", help="A regression's dispersion, or a sum of terms for it."),
    ] = None
    hurdle: Annotated[
        bool,
        Option("--hurdle", help="Fit whether the target is 0 apart from its size if it is not."),
    ] = False
    drop: Annotated[
        Repeated, Option(metavar="COL", help="Leave a column out. May be repeated.")
    ] = None
    shape: Annotated[
        Repeated,
        Option(
            metavar="COL=SHAPE",
            help="increasing, decreasing, linear, convex or concave. May be repeated, also for one "
            "column.",
        ),
    ] = None
    weight: Weight = None
    groups: Annotated[
        Repeated,
        Option(
            metavar="COL",
            help="A column whose levels get a random effect, such as the patient. Whole groups "
            "are held out. May be repeated.",
        ),
    ] = None
    time: Annotated[
        str | None,
        Option(
            metavar="COL",
            help="A column of dates or whole years to forecast along, with a trend and cycles. "
            "The latest rows are held out.",
        ),
    ] = None
    series: Annotated[
        Repeated,
        Option(
            metavar="COL",
            help="With --time: a column that tells series apart, such as the shop. May be "
            "repeated. By default they are found among the categories.",
        ),
    ] = None
    holidays: Annotated[
        str | None,
        Option(
            metavar="CODE",
            help="With --time: the country whose holidays get effects, as DE, or US-CA for a "
            "region.",
        ),
    ] = None
    settings: Annotated[
        Repeated,
        Option(
            "--set",
            metavar="NAME=VALUE",
            help="Any argument of the estimator, as JSON or a bare word, such as max_terms=10. "
            "May be repeated.",
        ),
    ] = None
    test: Annotated[
        Path | None,
        Option(metavar="FILE", help="Score on this file, not on rows held out of DATA."),
    ] = None
    out: Annotated[Path, Option(metavar="FILE", help="The model file.")] = Path("model.json")
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None
    dask: Annotated[
        bool, Option("--dask", help="Fit a folder of Parquet files on a local Dask cluster.")
    ] = False
    dask_scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="The same, on a cluster that is running.")
    ] = None


def run(data: Data, flags: Flags, options: FileOptions) -> None:
    """Fit a model to a table, score it, and save it.

    The saved model is fitted on all the rows that have a target. Without --test, further fits give
    the scores: 5-fold cross-validation on a table of under 1,000 rows, and one fit without a fifth
    of the rows on a larger table, a forecast, an intensity or Dask.
    """
    from glasskern.cli.fitting import scores, summary
    from glasskern.estimators.base import fitted_record

    settings = models.parse_settings(flags.settings or ())
    _check(flags, settings)
    is_on_dask = flags.dask or flags.dask_scheduler
    check_outputs({"--out": flags.out, "--report": flags.report}, [data, flags.test])
    with _opened(data, flags, options) as source:
        arguments = _arguments(flags, settings, source.file)
        target = _target(flags, arguments, source)
        task = target.task if target else "no target"
        model = models.new_estimator(flags.model, task, arguments)
        if target and target.is_ordered:
            model.set_params(ordinal=list(target.classes))
        features = _features(flags, arguments, source.file, target)

        rows, test_rows = source.fit(model, arguments, features, target, flags.weight)
        summary.say_task(model, target, rows)
        held_out = (
            scores.on_test_rows(model, test_rows, flags.test)
            if test_rows
            else scores.of_further_fits(model, target, rows)
        )
        glasskern.save(model, flags.out)
        if held_out:
            summary.say_advice(held_out)
        summary.say_terms(model)
        summary.say_certificate(model.certificate_)
        say()
        say(f"Model, fitted on all {counted(fitted_record(model).n_rows, 'row')}: {flags.out}")
        if flags.report:
            scores.write_report(model, flags.report, held_out, test_rows, source.unlabelled)
            say(f"Report: {flags.report}")
        summary.say_how_to_forecast(
            model, flags.out, None if is_on_dask else data, source.unlabelled
        )


def _check(flags: Flags, settings: dict[str, Any]) -> None:
    """Refuse flags that would be ignored or contradicted, before the long read."""
    if flags.model not in models.ESTIMATORS:
        names = ", ".join(models.ESTIMATORS)
        raise ValueError(f"--model takes one of {names}; got {flags.model!r}.")
    if "ordinal" in settings:
        raise ValueError(
            "In place of --set ordinal, give --ordinal, or --order LABEL for each class from the "
            "lowest to the highest."
        )
    has_time = flags.time is not None or "time" in settings
    if (own := _given(flags, "series", "holidays")) and not has_time:
        raise ValueError(f"{own[0]} needs --time, the column of dates.")
    if (own := _given(flags, "entry", "competing", "strata")) and flags.event is None:
        raise ValueError(f"{own[0]} is for the time to an event, and needs --event.")
    if tasks := _given(flags, "ordinal", "order", "event"):
        _check_order_or_event(flags, tasks[0])
    elif flags.proportional:
        raise ValueError("--proportional needs --event, --ordinal or --order.")
    if "no target" in models.ESTIMATORS[flags.model]:
        if flags.target is not None or flags.positive is not None:
            raise ValueError(f"--model {flags.model} takes no --target or --positive.")
    elif flags.target is None:
        column = "to predict" if flags.event is None else "of durations"
        raise ValueError(f"Give --target, the column {column}.")


def _check_order_or_event(flags: Flags, flag: str) -> None:
    if own := _given(flags, *_OF_REGRESSION):
        raise ValueError(f"{own[0]} is for a regression, not for {flag}.")
    if flags.event is not None and flags.time is not None:
        raise ValueError(
            "--time names the dates of a forecast, and does not go with --event. Give the "
            "duration as --target."
        )
    if flags.event is not None and flag != "--event":
        raise ValueError(f"{flag} is for classes, but with --event the target is a time.")
    if flags.model != "additive":
        raise ValueError(f"--model {flags.model} takes no {flag}. additive does.")
    if flags.positive is not None:
        raise ValueError(f"--positive is for two classes without an order, not for {flag}.")


def _given(flags: Flags, *names: str) -> list[str]:
    return [f"--{name}" for name in names if getattr(flags, name) not in (None, False)]


@contextmanager
def _opened(data: Path, flags: Flags, options: FileOptions) -> "Iterator[InMemory | OnDask]":
    scheduler = flags.dask_scheduler
    if not (flags.dask or scheduler):
        from glasskern.cli.fitting.in_memory import InMemory

        yield InMemory(data, flags.test, options)
        return
    from glasskern.cli.fitting.on_dask import OnDask
    from glasskern.rows.cluster.clients import local_client, remote_client

    if flags.dask and scheduler:
        raise ValueError("Give --dask or --dask-scheduler, not both.")
    if flags.model != "additive":
        raise ValueError(f"Only --model additive runs on Dask; got {flags.model!r}.")
    if options != FileOptions():
        raise ValueError("Dask reads Parquet. Flags such as --sep and --na are for text files.")
    with remote_client(scheduler) if scheduler else local_client():
        yield OnDask(data, flags.test)


def _arguments(flags: Flags, settings: dict[str, Any], file: "TableFile") -> dict[str, Any]:
    """The estimator's: those of `--set`, and those that have a flag of their own."""

    def column(name: str | None, flag: str) -> str | None:
        return None if name is None else file.find(name, flag)

    arguments = models.with_names(settings, file.cells.columns)
    for flag, name, value in (
        ("--family", "family", flags.family),
        ("--exposure", "exposure", column(flags.exposure, "--exposure")),
        ("--power", "power", _number_or_word(flags.power)),
        ("--dispersion", "dispersion", _number_or_word(flags.dispersion)),
        ("--hurdle", "hurdle", flags.hurdle or None),
        ("--groups", "groups", _columns(flags.groups, file, "--groups")),
        ("--time", "time", column(flags.time, "--time")),
        ("--series", "series", _columns(flags.series, file, "--series")),
        ("--holidays", "holidays", flags.holidays),
        ("--shape", "shapes", _shapes(flags.shape or [], file) or None),
        ("--proportional", "proportional", flags.proportional or None),
        ("--competing", "competing", flags.competing or None),
        ("--strata", "strata", column(flags.strata, "--strata")),
    ):
        if value is not None:
            models.check_takes(flags.model, name, flag)
            if name in arguments:
                raise ValueError(f"Give {flag} or --set {name}, not both.")
            arguments[name] = value
    return arguments


def _number_or_word(text: str | None) -> Any:
    """The estimator checks it."""
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _columns(given: Repeated, file: "TableFile", flag: str) -> Any:
    """Commas part several, unless a column has that whole name."""
    if not given:
        return None
    names = []
    for each in given:
        try:
            names.append(file.find(each, flag))
        except ValueError:
            names += [file.find(word, flag) for word in each.split(",")]
    return names if len(names) > 1 else names[0]


def _shapes(given: list[str], file: "TableFile") -> dict[str, str | tuple[str, ...]]:
    """The estimator checks the words."""
    words: dict[str, list[str]] = {}
    for shape in dict.fromkeys(given):
        name, equals, word = (part.strip() for part in shape.rpartition("="))
        if not (name and equals):
            raise ValueError(f"--shape takes COL=SHAPE, as in age=increasing; got {shape!r}.")
        words.setdefault(file.find(name, "--shape"), []).append(word)
    return {name: own[0] if len(own) == 1 else tuple(own) for name, own in words.items()}


def _target(
    flags: Flags, arguments: dict[str, Any], source: "InMemory | OnDask"
) -> "Target | None":
    from glasskern.cli.reading import lifetimes, targets

    if flags.target is None:
        return None
    model, tasks = flags.model, models.ESTIMATORS[flags.model]
    name = source.file.find(flags.target, "--target")
    values = source.values(name, for_order=flags.ordinal)
    if flags.event is not None:
        return lifetimes.choose_lifetimes(
            values, name, flags.event, flags.entry, arguments.get("competing") is True
        )
    if flags.ordinal or flags.order:
        return targets.choose_ordered(values, name, flags.order or ())
    asked = [
        f"--{each}" if getattr(flags, each) else f"--set {each}"
        for each in _OF_REGRESSION
        if each in arguments
    ]
    regress = asked[0] if asked and "regression" in tasks else ""
    target = targets.choose_target(values, name, flags.positive, regress=regress)
    if target.task not in tasks:
        raise ValueError(
            f"--model {model} is for {' or '.join(tasks)}, but the target {name!r} calls for "
            f"{target.task}. --model additive does both."
        )
    if len(target.classes) > 2 and model != "additive":
        raise ValueError(
            f"--model {model} takes two classes, but the target {name!r} has "
            f"{len(target.classes):,}. --model additive takes more."
        )
    return target


def _features(
    flags: Flags, arguments: dict[str, Any], file: "TableFile", target: "Target | None"
) -> list[str]:
    """The columns of X: all but the target's, the weight, row names and those dropped."""
    from glasskern.tables.frames import as_list

    targets = {column.name: role for role, column in target.roles.items()} if target else {}
    # For each column that X will lack, what a message says that it is.
    left_out = {name: f"the {role}" for name, role in targets.items()}
    if file.has_row_names:
        left_out.setdefault(file.cells.columns[0], "the row names")
    for flag, given, use in (
        ("--drop", flags.drop, "dropped"),
        ("--weight", flags.weight, "the weight"),
    ):
        for name in (file.find(each, flag) for each in as_list(given)):
            if name in targets:
                raise ValueError(f"{flag} names the {targets[name]}, {name!r}.")
            # An exposure or an offset may weigh the rows too, and the model still reads it.
            if flag == "--drop" or name not in (arguments.get("exposure"), arguments.get("offset")):
                left_out.setdefault(name, use)
    for role in models.ROLES:
        for name in as_list(arguments.get(role)):
            if isinstance(name, str) and name in left_out:
                raise ValueError(f"The {role}, {name!r}, cannot also be {left_out[name]}.")
    if (time := arguments.get("time")) in as_list(arguments.get("groups")):
        raise ValueError(f"The time, {time!r}, cannot also be the groups.")
    names = [name for name in file.cells.columns if name not in left_out]
    if "Unnamed: 0" in names:
        note("Warning: The first column has no name. If it numbers the rows, --drop 'Unnamed: 0'.")
    return names
