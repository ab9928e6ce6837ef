"""The arguments and flags that several commands take."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from glasskern.runtime.words import listed
from glasskern.tables.files.options import FileOptions

Repeated = list[str] | None
Data = Annotated[
    Path,
    Argument(
        metavar="DATA", help="A CSV, TSV or Parquet file or a workbook, which may be compressed."
    ),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file, as fit saves it.")]
TableOut = Annotated[
    Path | None,
    Option(metavar="FILE", help="A .csv, .tsv or .parquet file, in place of standard output."),
]
Times = Annotated[
    Repeated,
    Option(
        metavar="T,T",
        help="Add the survival to each time, and any cause's incidence: 365,730 or, for time "
        "spans, '365 days,730 days'.",
    ),
]
Reasons = Annotated[
    int | None,
    Option(metavar="N", min=1, help="Add the N columns that count most against each row."),
]
Adverse = Annotated[
    str | None,
    Option(
        metavar="LABEL", help="The class that counts against a row. A classifier's reasons need it."
    ),
]
Predictor = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The terms that --explain lists: mean (the default), dispersion, zero or a cause.",
    ),
]
Keep = Annotated[
    Repeated, Option(metavar="COL", help="Copy a column to the output. May be repeated.")
]
Weight = Annotated[
    str | None, Option(metavar="COL", help="The rows' weights, in fitting and in scoring.")
]
FitWeight = Annotated[
    str | None,
    Option(metavar="COL", help="The rows' weights in fitting. A weighted model needs them."),
]
Steps = Annotated[int, Option(metavar="N", min=1, help="How many dates ahead to forecast.")]
Level = Annotated[
    float | None,
    Option(metavar="P", help="What the prediction interval is to cover; by default 0.9, for 90%."),
]


@dataclasses.dataclass(frozen=True)
class Checks:
    """The flags that say how a model is validated."""

    cv: Annotated[
        int | None,
        Option(
            metavar="K", min=2, help="Fit the model again without each of K folds, and score on it."
        ),
    ] = None
    by: Annotated[
        Repeated,
        Option(
            metavar="COL",
            help="Also score each level of a column, or each tenth of its numbers. May be "
            "repeated.",
        ),
    ] = None
    against: Annotated[
        Repeated,
        Option(
            metavar="MODEL|COL",
            help="A challenger: a model file, or a column of its predictions. Repeat it for a "
            "column for each time, or for each of several classes.",
        ),
    ] = None
    times: Annotated[
        Repeated,
        Option(metavar="T,T", help="When to score a survival model; by default its horizon."),
    ] = None
    cause: Annotated[
        str | None, Option(metavar="NAME", help="The competing cause to score; by default any.")
    ] = None
    level: Annotated[
        float | None,
        Option(metavar="P", help="The level of the confidence intervals; by default 0.95."),
    ] = None
    weight: Weight = None


def file_options(
    sep: Annotated[
        str | None, Option(metavar="CHAR", help="What separates cells: ',', ';', '|', ' ' or tab.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The encoding, such as cp1251.")
    ] = None,
    skip_rows: Annotated[
        int | None, Option(metavar="N", min=0, help="The lines above the header.")
    ] = None,
    decimal: Annotated[
        str | None, Option(metavar="CHAR", help="The decimal mark: '.' or ','.")
    ] = None,
    thousands: Annotated[
        str | None, Option(metavar="CHAR", help="The mark between thousands.")
    ] = None,
    na: Annotated[
        Repeated, Option(metavar="WORD", help="One more word for a missing value. May be repeated.")
    ] = None,
    date_format: Annotated[
        str | None, Option(metavar="FORMAT", help="How dates are written, such as %d/%m/%Y.")
    ] = None,
    header: Annotated[
        bool | None,
        Option(
            "--header/--no-header",
            help="Whether the first row names the columns. Without names, they are 0, 1 and so on.",
        ),
    ] = None,
) -> FileOptions:
    """The flags of every command that reads a table."""
    sep = "\t" if sep in ("tab", r"\t") else sep
    words = tuple(na or ())
    return FileOptions(sep, encoding, skip_rows, decimal, thousands, words, date_format, header)


def with_grouped_flags(run: Callable[..., None]) -> Callable[..., None]:
    """The command as typer needs it, with one argument for each flag.

    An argument of `run` that is a dataclass stands for a group of flags: its fields or, for
    `FileOptions`, the arguments of `file_options`.
    """
    flags: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for name, argument in inspect.signature(run).parameters.items():
        kind = argument.annotation
        if dataclasses.is_dataclass(kind):
            groups[name] = file_options if kind is FileOptions else kind
            flags += inspect.signature(groups[name]).parameters.values()
        else:
            flags.append(argument)

    def command(**given: Any) -> None:
        for name, group in groups.items():
            own = inspect.signature(group).parameters
            given[name] = group(**{flag: given.pop(flag) for flag in own})
        run(**given)

    signature = inspect.Signature([flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags])
    command.__signature__ = signature  # type: ignore[attr-defined]
    command.__doc__, command.__annotations__ = run.__doc__, {}  # Typer would read them by name.
    return command


def by_column(
    given: Sequence[str], columns: Iterable[Any], flag: str, form: str, advice: str = ""
) -> dict[Any, str]:
    """The text that a flag such as `--given COL=VALUE` gives each column of a model."""
    named = {str(column.name): column for column in columns}
    found = {}
    for each in given:
        # A name and a value may both hold "=". The longest name that fits is meant.
        splits = [(each[:i].strip(), each[i + 1 :]) for i, sign in enumerate(each) if sign == "="]
        if not splits:
            raise ValueError(f"{flag} takes {form}; got {each!r}.")
        name, text = next((split for split in splits[::-1] if split[0] in named), splits[0])
        if name not in named:
            known = listed(list(map(repr, named)), 20)
            raise ValueError(f"{flag} names column {name!r}, but the model has {known}.")
        if named[name] in found:
            raise ValueError(f"{flag} names column {name!r} twice.{advice}")
        found[named[name]] = text
    return found


def check_has_data(data: Path | None, options: FileOptions) -> None:
    if data is None and options != FileOptions():
        raise ValueError("Flags such as --sep and --na say how to read DATA, and none is given.")


def checked_level(level: float | None, default: float = 0.9) -> float:
    if level is not None and not 0 < level < 1:
        raise ValueError(f"--level must be between 0 and 1, as 0.9 is for 90%; got {level:g}.")
    return default if level is None else level


def explained_predictor(record: Any, predictor: str | None, explain: bool) -> str:
    """The one that --explain lists. It is checked before any rows are read."""
    if predictor is not None and not explain:
        raise ValueError("--predictor says which terms --explain lists. Give that too.")
    name = "mean" if predictor is None else predictor
    if explain and record.as_prediction():
        if predictor is None and record.causes:
            causes = " or ".join(record.part_names)
            raise ValueError(
                f"Each cause has its own terms, so --explain needs --predictor {causes}."
            )
        record.part(name)  # Refuses one that the model lacks.
    return name


def check_adverse_has_reasons(adverse: str | None, reasons: int | None) -> None:
    if adverse is not None and reasons is None:
        raise ValueError("--adverse is for --reasons. Say how many, as in --reasons 4.")
