"""`glasskern refit`: a saved model with new coefficients from a file's rows, and what moved."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import glasskern
from glasskern.cli.flags import FitWeight, Model
from glasskern.cli.messages import say, say_table, working
from glasskern.cli.writing.paths import check_outputs
from glasskern.runtime.words import counted
from glasskern.tables.files.options import FileOptions

EXAMPLES = ["refit card.json this_year.csv --out new_card.json --report changes.html"]


def run(
    path: Model,
    data: Annotated[Path, Argument(metavar="DATA", help="The new rows, with their target.")],
    out: Annotated[Path, Option(metavar="FILE", help="The new model file.")],
    weight: FitWeight = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="An HTML report of the new model against the old.")
    ] = None,
    *,
    options: FileOptions,
) -> None:
    """Give a model new coefficients, and keep all else.

    Its terms, bins, merged levels, shapes and edits stay. It prints how far each term and each
    prediction moved.
    """
    from glasskern.cli.fitting import summary
    from glasskern.cli.reading.files import rows_to_refit
    from glasskern.editing.refit import refittable_record
    from glasskern.reporting.report import write_page

    check_outputs({"--out": out, "--report": report}, [path, data])
    old = glasskern.load(path)
    rows = rows_to_refit(data, options, refittable_record(old), weight)
    with working(f"Refitting to {counted(len(rows.X), 'row')}"):
        new = glasskern.refit(old, rows.X, rows.y, sample_weight=rows.weights)
        found = glasskern.compare(old, new, rows.X)
    say(found.headline)
    sizes = found.terms.drop(columns="status")
    terms = [(str(term), *(f"{size:.3g}" for size in line)) for term, line in sizes.iterrows()]
    say_table("Each term's standard deviation, and that of its change:", [("", *sizes), *terms])
    moves = found.rows[found.rows["count"] > 0]
    lines = [(move, f"{n:,}", f"{share:.1%}") for move, _, _, n, share in moves.itertuples()]
    say_table(f"Moves in the {found.measure}:", [("", "rows", "share"), *lines])
    summary.say_certificate(new.certificate_)
    glasskern.save(new, out)
    say()
    say(f"Model: {out}")
    if report:
        with working(f"Writing {report}"):
            write_page(new, report, None, None, previous=(old, rows.X))
        say(f"Report: {report}")
