"""`glasskern discretize`: a saved model refitted as steps, on the rows of a file."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import glasskern
from glasskern.cli.flags import Model, Repeated, Weight, by_column
from glasskern.cli.messages import say, say_table, working
from glasskern.cli.writing.paths import check_outputs
from glasskern.runtime.words import counted
from glasskern.tables.files.options import FileOptions

EXAMPLES = [
    "discretize model.json loans.csv --out steps.json",
    "discretize model.json loans.csv --max-bands 5 --edges age=25,40,60 --out steps.json",
]

_EDGES = "COL=a,b,c, as in age=25,40,60"


def run(
    path: Model,
    data: Annotated[
        Path, Argument(metavar="DATA", help="The rows to refit to, with their target.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The new model file.")],
    max_bands: Annotated[int, Option(metavar="N", min=2, help="The most bins of a column.")] = 8,
    edges: Annotated[
        Repeated,
        Option(
            metavar="COL=a,b,c",
            help="A column's own edges. A value on one is in the bin above. May be repeated.",
        ),
    ] = None,
    max_levels: Annotated[
        int | None, Option(metavar="N", min=2, help="Merge each category into at most N groups.")
    ] = None,
    weight: Weight = None,
    *,
    options: FileOptions,
) -> None:
    """Refit a model in bins, for a rating table or a scorecard.

    Each curve becomes steps on round edges. It prints the edges, and the scores before and after,
    which are of DATA and so are not held out.
    """
    from glasskern.cli.fitting import summary
    from glasskern.cli.reading.files import rows_to_refit
    from glasskern.estimators.base import fitted_record

    check_outputs({"--out": out}, [path, data])
    model = glasskern.load(path)
    record = fitted_record(model)
    advice = " List all its edges at once."
    listed = by_column(edges or (), record.schema.columns, "--edges", _EDGES, advice)
    asked = {column.name: _edges(text, column) for column, text in listed.items()} or None
    rows = rows_to_refit(data, options, record, weight)
    with working(f"Refitting to {counted(len(rows.X), 'row')}"):
        given: Any = {"edges": asked, "max_bands": max_bands, "max_levels": max_levels}
        stepped = glasskern.discretize(model, rows.X, rows.y, sample_weight=rows.weights, **given)
    summary.say_bins(stepped)
    _say_scores(model, stepped, rows, data)
    summary.say_certificate(stepped.certificate_)
    glasskern.save(stepped, out)
    say()
    say(f"Model: {out}")


def _say_scores(model: Any, stepped: Any, rows: Any, data: Path) -> None:
    """Those of `validate`, but for a mean's or a class's calibration, which a refit makes right."""
    from glasskern.describing.scores import score_name
    from glasskern.validation.validate import validation_of

    checks = validation_of(model, *rows)
    before = checks.scores["model"]
    after = validation_of(stepped, *rows, times=checks.scorer.times).scores["model"]
    names = [score.name for score in checks.scorer.all_scores(checks.rows)] or before.index
    lines = [
        (score_name(name), f"{before[name]:.4g}", f"{after[name]:.4g}")
        for name in names
        if name in before and name in after
    ]
    title = f"Scores on the {counted(checks.rows.n_rows, 'row')} of {data}, which are not held out:"
    say_table(title, [("", "before", "after"), *lines])


def _edges(text: str, column: Any) -> list[Any]:
    """Dates and times stay text, for their column to read."""
    words = [word.strip() for word in text.split(",")]
    if not all(words):
        raise ValueError(f"--edges takes {_EDGES}; got {text!r} for column {column.name!r}.")
    try:
        return [float(word) if column.kind == "number" else word for word in words]
    except ValueError:
        raise ValueError(
            f"--edges takes numbers for column {column.name!r}; got {text!r}."
        ) from None
