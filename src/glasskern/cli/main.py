"""The commands and their flags. Each imports its work when called, so that --help is quick."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from glasskern.cli import file_flags as flags
from glasskern.cli.messages import note, one_line_warnings, say
from glasskern.cli.model_flags import MODELS
from glasskern.cli.target_flags import TargetFlags
from glasskern.runtime.notice import on_first_compilation

_COMPILING = "Compiling loops for this machine; later runs will be faster..."

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

Data = Annotated[Path, Argument(metavar="DATA", help="A CSV, TSV or Parquet file, or a workbook.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file, as fit saves it.")]
TableOut = Annotated[
    Path | None,
    Option(metavar="FILE", help="A .csv, .tsv or .parquet file, in place of standard output."),
]
Times = Annotated[
    list[str] | None,
    Option(
        metavar="T,T",
        help="Add the survival to each time: 365,730 or, for time spans, '365 days,730 days'.",
    ),
]
Reasons = Annotated[
    int | None,
    Option(metavar="N", min=1, help="Add the N columns that count most against each row."),
]
Adverse = Annotated[
    str | None, Option(metavar="LABEL", help="A classifier's class that counts against a row.")
]


def _examples(*commands: str) -> str:
    # The mark \b keeps the lines from being wrapped into one paragraph.
    return "\b\nFor example:\n" + "\n".join(f"  glasskern {command}" for command in commands)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"glasskern {version('glasskern')}")
        raise typer.Exit


@app.callback(
    epilog=_examples(
        "fit loans.csv --target default --report report.html",
        "predict model.json new.csv --keep id",
        "export --help",
    )
)
def glasskern(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Readable, certified models of tables. Start with: glasskern demo"""


@app.command(epilog=_examples("demo --out tour"))
def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")] = Path(
        "glasskern-demo"
    ),
) -> None:
    """Fit three models to a real table, and write their reports."""
    from glasskern.cli.commands.demo import run_demo

    run_demo(out)


@app.command(
    epilog=_examples(
        "fit loans.csv --target default --drop id --report report.html",
        "fit wages.xlsx --target wage --model quantiles --shape age=increasing",
        "fit policies.csv --target claims --set family=poisson --set exposure=years",
        "fit trial.csv --target days --event died",
        "fit survey.csv --target health --order poor --order fair --order good",
        "fit loans.csv --model density --drop id --set discrete=true --out density.json",
    )
)
def fit(
    data: Data,
    target: Annotated[str | None, Option(metavar="COL", help="The column to predict.")] = None,
    positive: Annotated[
        str | None,
        Option(metavar="LABEL", help="The class to predict; by default the last in sorted order."),
    ] = None,
    event: Annotated[
        str | None,
        Option(
            metavar="COL",
            help="Whether the event happened (1, true, yes) or the row is censored (0, false, "
            "no). --target is then the duration.",
        ),
    ] = None,
    entry: Annotated[
        str | None, Option(metavar="COL", help="With --event: when each row came under watch.")
    ] = None,
    proportional: Annotated[
        bool, Option("--proportional", help="With --event: no effect may change over time.")
    ] = False,
    ordinal: Annotated[
        bool,
        Option(
            "--ordinal",
            help="The target's classes have an order: whole numbers, or an ordered category.",
        ),
    ] = False,
    order: Annotated[
        list[str] | None,
        Option(
            metavar="LABEL",
            help="Repeat for each class, from the lowest to the highest. Implies --ordinal.",
        ),
    ] = None,
    model: Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(MODELS)}.")] = "additive",
    drop: Annotated[
        list[str] | None, Option(metavar="COL", help="Leave a column out. May be repeated.")
    ] = None,
    shape: Annotated[
        list[str] | None,
        Option(
            metavar="COL=SHAPE",
            help="increasing, decreasing, linear, convex or concave. May be repeated, also for one "
            "column.",
        ),
    ] = None,
    weight: Annotated[
        str | None, Option(metavar="COL", help="The rows' weights, in fitting and in scoring.")
    ] = None,
    groups: Annotated[
        str | None,
        Option(
            metavar="COL",
            help="A column whose rows belong together, such as a patient's visits. Whole groups "
            "are held out.",
        ),
    ] = None,
    time: Annotated[
        str | None,
        Option(
            metavar="COL",
            help="A column of dates to forecast along, with a trend and cycles. The latest rows "
            "are held out.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=VALUE",
            help="An argument of the estimator, as JSON or a bare word. May be repeated.",
        ),
    ] = None,
    test: Annotated[
        Path | None, Option(metavar="FILE", help="Score on this file, not on a fifth of DATA.")
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The model file.")] = Path("model.json"),
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    dask: Annotated[
        bool, Option("--dask", help="Fit a folder of Parquet files on a local Dask cluster.")
    ] = False,
    dask_scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="The same, on a cluster that is running.")
    ] = None,
    sep: flags.Sep = None,
    encoding: flags.Encoding = None,
    skip_rows: flags.SkipRows = None,
    decimal: flags.Decimal = None,
    thousands: flags.Thousands = None,
    na: flags.Na = None,
    date_format: flags.DateFormat = None,
    header: flags.Header = None,
) -> None:
    """Fit a model to a table, score it on held-out rows, and save it."""
    from glasskern.cli.commands.cluster_fit import run_cluster_fit
    from glasskern.cli.commands.fit import run_fit

    if dask and dask_scheduler:
        raise ValueError("Give --dask or --dask-scheduler, not both.")
    run = partial(run_cluster_fit, dask_scheduler) if dask or dask_scheduler else run_fit
    run(
        data,
        flags.file_options(sep, encoding, skip_rows, decimal, thousands, na, date_format, header),
        TargetFlags(target, positive, event, entry, proportional, ordinal, order or ()),
        model_name=model,
        drop=drop or (),
        shapes=shape or (),
        weight=weight,
        groups=groups,
        time=time,
        settings=settings or (),
        test=test,
        out=out,
        report=report,
    )


@app.command(
    epilog=_examples(
        "predict model.json new.csv --keep id --explain --out scored.csv",
        "predict model.json applicants.csv --reasons 4 --adverse bad",
        "predict model.json patients.csv --times 365,730",
    )
)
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


@app.command(
    epilog=_examples(
        "discretize model.json loans.csv --out steps.json",
        "discretize model.json loans.csv --max-bands 5 --edges age=25,40,60 --out steps.json",
    )
)
def discretize(
    model: Model,
    data: Annotated[
        Path, Argument(metavar="DATA", help="The rows to refit to, with their target.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The new model file.")],
    max_bands: Annotated[int, Option(metavar="N", min=2, help="The most bands of a column.")] = 8,
    edges: Annotated[
        list[str] | None,
        Option(metavar="COL=a,b,c", help="A column's own edges. May be repeated."),
    ] = None,
    weight: Annotated[
        str | None, Option(metavar="COL", help="The rows' weights, in fitting and in scoring.")
    ] = None,
    sep: flags.Sep = None,
    encoding: flags.Encoding = None,
    skip_rows: flags.SkipRows = None,
    decimal: flags.Decimal = None,
    thousands: flags.Thousands = None,
    na: flags.Na = None,
    date_format: flags.DateFormat = None,
    header: flags.Header = None,
) -> None:
    """Refit a model as steps on round edges, for a rating table or a scorecard."""
    from glasskern.cli.commands.discretize import run_discretize

    options = flags.file_options(
        sep, encoding, skip_rows, decimal, thousands, na, date_format, header
    )
    run_discretize(
        model, data, options, max_bands=max_bands, edges=edges or (), weight=weight, out=out
    )


@app.command(epilog=_examples("report model.json held_out.csv --out report.html"))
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


@app.command(
    epilog=_examples(
        "export model.json --to sql --table loans --dialect postgres --keep id",
        "export model.json --to onnx --out model.onnx",
    )
)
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


@app.command(
    epilog=_examples(
        "sample density.json -n 1000 --seed 0 --out drawn.csv",
        "sample density.json -n 1000 --given region=north --given age=40",
    )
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


@app.command(epilog=_examples("impute density.json loans.csv --out filled.csv"))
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


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. A user's mistake is one line and status 2."""
    if arguments is None:  # The process is ours. Tracing the libraries' objects only costs time.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    given = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may not suit the terminal.
    try:
        with one_line_warnings(), on_first_compilation(partial(note, _COMPILING)):
            return app(given or ["--help"], prog_name="glasskern", standalone_mode=False) or 0
    except typer.TyperException as error:
        cause = getattr(error, "format_message", error.__str__)()
    except OSError as error:
        cause = (
            f"{os.fsdecode(error.filename)}: {error.strerror}." if error.filename else str(error)
        )
    except (ValueError, ImportError) as error:
        cause = str(error)
    except MemoryError:
        cause = "There is not enough memory for this table."
    note(f"Error: {cause}")
    return 2
