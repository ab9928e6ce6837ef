"""The commands that use a saved model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from glasskern.cli.declarations import file_flags as flags
from glasskern.cli.declarations.shared import Adverse, Data, Model, Reasons, TableOut, Times


def predict(
    model: Model,
    data: Data,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Copy a column to the output. May be repeated."),
    ] = None,
    explain: Annotated[
        bool,
        Option(
            "--explain",
            help="Add each term's effect, on the link scale. For a density, add each row's rank, "
            "its oddest column and each cell's log density.",
        ),
    ] = False,
    times: Times = None,
    reasons: Reasons = None,
    adverse: Adverse = None,
    out: TableOut = None,
    sep: flags.Sep = None,
    encoding: flags.Encoding = None,
    skip_rows: flags.SkipRows = None,
    decimal: flags.Decimal = None,
    thousands: flags.Thousands = None,
    na: flags.Na = None,
    date_format: flags.DateFormat = None,
    header: flags.Header = None,
) -> None:
    """Predict each row's mean, probability, class, risk, density or rate."""
    from glasskern.cli.commands.predict import run_predict

    options = flags.file_options(
        sep, encoding, skip_rows, decimal, thousands, na, date_format, header
    )
    run_predict(
        model,
        data,
        options,
        keep=keep or (),
        explain=explain,
        times=times or (),
        reasons=reasons,
        adverse=adverse,
        out=out,
    )


def report(
    model: Model,
    data: Annotated[
        Path | None,
        Argument(metavar="DATA", help="New rows, for drift; with their target, for scores too."),
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The HTML file.")] = Path("report.html"),
    sep: flags.Sep = None,
    encoding: flags.Encoding = None,
    skip_rows: flags.SkipRows = None,
    decimal: flags.Decimal = None,
    thousands: flags.Thousands = None,
    na: flags.Na = None,
    date_format: flags.DateFormat = None,
    header: flags.Header = None,
) -> None:
    """Write a model's report: one HTML file that needs no network."""
    from glasskern.cli.commands.report import run_report

    options = flags.file_options(
        sep, encoding, skip_rows, decimal, thousands, na, date_format, header
    )
    run_report(model, data, options, out=out)


def export(
    model: Model,
    to: Annotated[str, Option(metavar="sql|onnx|xlsx", help="The format.")],
    table: Annotated[str | None, Option(metavar="NAME", help="SQL: the table to score.")] = None,
    dialect: Annotated[
        str | None,
        Option(
            metavar="NAME", help="SQL: sqlite, duckdb, postgres or, untested, another of sqlglot's."
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COL", help="SQL: copy a column to the output. May be repeated."),
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="SQL: add each term's effect, on the link scale.")
    ] = False,
    times: Times = None,
    reasons: Reasons = None,
    adverse: Adverse = None,
    base: Annotated[
        list[str] | None,
        Option(metavar="COL=LEVEL", help="xlsx: the value whose ratio is 1. May be repeated."),
    ] = None,
    points: Annotated[
        str | None,
        Option(metavar="S,O,D", help="xlsx: a score, its odds, and the points that double them."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="By default standard output, model.onnx or model.xlsx."),
    ] = None,
) -> None:
    """Write a model as SQL, ONNX or a workbook, to score without Python."""
    from glasskern.cli.commands.export import run_export

    run_export(
        model,
        to=to,
        table=table,
        dialect=dialect,
        keep=keep or (),
        explain=explain,
        times=times or (),
        reasons=reasons,
        base=base or (),
        points=points,
        adverse=adverse,
        out=out,
    )


def sample(
    model: Model,
    n: Annotated[
        int | None, Option("-n", metavar="N", min=1, help="How many rows; not for an intensity.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", min=0, max=2**32 - 1, help="Makes the draw repeatable.")
    ] = None,
    given: Annotated[
        list[str] | None,
        Option(metavar="COL=VALUE", help="Fix a column; COL= fixes a gap. May be repeated."),
    ] = None,
    out: TableOut = None,
) -> None:
    """Draw rows from a density, or one realisation of an intensity."""
    from glasskern.cli.commands.sample import run_sample

    run_sample(model, n=n, given=given or (), seed=seed, out=out)


def impute(
    model: Model,
    data: Data,
    out: TableOut = None,
    sep: flags.Sep = None,
    encoding: flags.Encoding = None,
    skip_rows: flags.SkipRows = None,
    decimal: flags.Decimal = None,
    thousands: flags.Thousands = None,
    na: flags.Na = None,
    date_format: flags.DateFormat = None,
    header: flags.Header = None,
) -> None:
    """Copy a table, with each gap filled from a density, given the rest of its row."""
    from glasskern.cli.commands.impute import run_impute

    options = flags.file_options(
        sep, encoding, skip_rows, decimal, thousands, na, date_format, header
    )
    run_impute(model, data, options, out=out)
