"""`glasskern report`: the report of a saved model, with scores and drift on any file given."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import glasskern
from glasskern.cli.flags import Model
from glasskern.cli.messages import say, working
from glasskern.cli.writing.paths import check_outputs
from glasskern.tables.files.options import FileOptions

EXAMPLES = ["report model.json held_out.csv --out report.html"]


def run(
    path: Model,
    data: Annotated[
        Path | None,
        Argument(metavar="DATA", help="New rows, for drift; with their target, for scores too."),
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The HTML file.")] = Path("report.html"),
    *,
    options: FileOptions,
) -> None:
    """Write a model's report: one HTML file that needs no network."""
    from glasskern.cli.reading.files import saved_rows
    from glasskern.estimators.base import fitted_record

    if data is None and options != FileOptions():
        raise ValueError("Flags such as --sep and --na say how to read DATA, and none is given.")
    check_outputs({"--out": out}, [path, data])
    model, X, y = glasskern.load(path), None, None
    if data:
        X, y, _ = saved_rows(data, options, fitted_record(model), to_refit=False)
    with working(f"Writing {out}"):
        glasskern.report(model, out, X, y)
    say(f"Report: {out}")
