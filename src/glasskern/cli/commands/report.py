"""`glasskern report`: the report of a saved model, with scores and drift on any file given."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import glasskern
from glasskern.cli.flags import Checks, Model, check_has_data
from glasskern.cli.messages import say
from glasskern.cli.writing.paths import check_outputs
from glasskern.tables.files.options import FileOptions

EXAMPLES = [
    "report model.json held_out.csv --out report.html",
    "report model.json trial.csv --cv 10 --times 1825",
]


def run(
    path: Model,
    data: Annotated[
        Path | None,
        Argument(metavar="DATA", help="New rows, for drift; with their target, for scores too."),
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The HTML file.")] = Path("report.html"),
    *,
    checks: Checks,
    options: FileOptions,
) -> None:
    """Write a model's report: one HTML file that needs no network."""
    from glasskern.cli.fitting.scores import write_report
    from glasskern.cli.reading.held_out import checked_rows, validated
    from glasskern.estimators.base import fitted_record

    check_has_data(data, options)
    if data is None and checks != Checks():
        raise ValueError("Flags such as --cv and --by say how to score on DATA, and none is given.")
    check_outputs({"--out": out}, [path, data, *map(Path, checks.against or ())])
    model, rows, test = glasskern.load(path), None, None
    if data:
        needs_target = checks != Checks(weight=checks.weight)
        rows, asked = checked_rows(model, data, checks, options, needs_target)
        if rows.y is not None or not fitted_record(model).as_prediction():
            test = validated(model, rows, **asked)
    write_report(model, out, test, None if checks.cv else rows)
    say(f"Report: {out}")
