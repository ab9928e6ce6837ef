"""`glasskern validate`: a saved model's scores with their intervals, on a file's rows."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import glasskern
from glasskern.cli.flags import Checks, Model
from glasskern.cli.messages import note, say
from glasskern.cli.writing.paths import check_outputs
from glasskern.tables.files.options import FileOptions

EXAMPLES = [
    "validate model.json held_out.csv --by sex --against old.json --report report.html",
    "validate model.json trial.csv --cv 10 --times 365,1825 --cause relapse --out checks",
]
_FRAMES = (
    *("scores", "subgroups", "calibration", "calibration_curve", "decision"),
    *("actual_expected", "lift", "residuals", "rootogram"),
)


def run(
    path: Model,
    data: Annotated[
        Path,
        Argument(metavar="DATA", help="New rows with their target; with --cv, the training rows."),
    ],
    checks: Checks,
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write each table there, as a CSV file.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    *,
    options: FileOptions,
) -> None:
    """Score a model on new rows, or by cross-validation.

    Each score has a confidence interval, and stands beside that of a constant prediction. The
    target must have the name that it had in the fit.
    """
    from glasskern.cli.fitting import scores
    from glasskern.cli.reading.held_out import checked_rows, validated
    from glasskern.cli.writing.table import write_table
    from glasskern.estimators.base import fitted_record

    inputs = [path, data, *map(Path, checks.against or ())]
    outputs = {"--report": report}
    if out and out.is_dir():
        outputs |= {f"--out's {name}": out / f"{name}.csv" for name in _FRAMES}
    elif out and out.exists():
        raise ValueError(f"--out {out} is a file. Name a folder, for one file of each table.")
    check_outputs(outputs | {"--out": None if out and out.is_dir() else out}, inputs)
    model = glasskern.load(path)
    rows, asked = checked_rows(model, data, checks, options, needs_target=True)
    test = validated(model, rows, **asked)
    scores.say_scores(test, f"of {data}")
    if not checks.cv and test.n_rows == fitted_record(model).n_rows:
        note("The model was fitted on as many rows. If on these, the scores flatter it: give --cv.")
    frames = _frames(test) if out else {}
    if report:
        scores.write_report(model, report, test, None if checks.cv else rows)
    if out or report:
        say()
    if out:
        out.mkdir(exist_ok=True)
        for name, frame in frames.items():
            write_table(frame, out / f"{name}.csv")
        say(f"Tables, in {out}: {', '.join(frames)}")
    if report:
        say(f"Report: {report}")


def _frames(test: Any) -> dict[str, Any]:
    found = test.checks.frames(test.has_by)
    found["scores"] = found["scores"].reset_index()
    return {name: found[name] for name in _FRAMES if name in found}
