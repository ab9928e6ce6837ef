"""The commands that make a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from glasskern.cli.declarations import file_flags as flags
from glasskern.cli.declarations.shared import Data, Model, Weight
from glasskern.cli.flags.model import MODELS
from glasskern.cli.flags.target import TargetFlags


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")] = Path(
        "glasskern-demo"
    ),
) -> None:
    """Fit three models to a real table, and write their reports."""
    from glasskern.cli.commands.demo import run_demo

    run_demo(out)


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
    weight: Weight = None,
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
    from glasskern.cli.flags.fit import FitFlags

    if dask and dask_scheduler:
        raise ValueError("Give --dask or --dask-scheduler, not both.")
    options = flags.file_options(
        sep, encoding, skip_rows, decimal, thousands, na, date_format, header
    )
    given = FitFlags(
        asked=TargetFlags(target, positive, event, entry, proportional, ordinal, order or ()),
        model=model,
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
    if dask or dask_scheduler:
        run_cluster_fit(dask_scheduler, data, options, given)
    else:
        run_fit(data, options, given)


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
    weight: Weight = None,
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
