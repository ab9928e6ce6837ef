"""`glasskern demo`: three models of a table that scikit-learn ships."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import glasskern
from glasskern.cli.commands import fit
from glasskern.cli.fitting.models import new_estimator
from glasskern.cli.messages import say, working
from glasskern.cli.writing.paths import check_outputs
from glasskern.tables.files.options import FileOptions

EXAMPLES = ["demo --out tour"]

_FOLDER, _TARGET = Path("glasskern-demo"), "progression"
# The meanings that the data set's description gives to its short names.
_NAMES = {
    "bp": "blood_pressure",
    "s1": "cholesterol",
    "s2": "ldl",
    "s3": "hdl",
    "s4": "cholesterol_to_hdl",
    "s5": "log_triglycerides",
    "s6": "glucose",
    "target": _TARGET,
}


def run(
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")] = _FOLDER,
) -> None:
    """Fit three models to a real table, and write their reports."""
    from sklearn.datasets import load_diabetes

    from glasskern.cli.writing.table import write_table

    if out.exists() and not out.is_dir():
        raise ValueError(f"--out {out} is a file. Name a folder.")
    out.mkdir(parents=True, exist_ok=True)
    data, model, report = (out / name for name in ("diabetes.csv", "model.json", "report.html"))
    check_outputs({"--out": data}, [])
    table = load_diabetes(as_frame=True, scaled=False).frame.rename(columns=_NAMES)
    write_table(table, data)
    write_table(table[["bmi", _TARGET]], out / "bmi.csv")

    setting = "categorical=sex"
    say("How far diabetes progressed in a year, in 442 patients (Efron et al., 2004). This runs:")
    _say_fit(data, "--target", _TARGET, "--set", setting, "--out", model, "--report", report)
    say()
    fit.run(data, fit.Flags(_TARGET, settings=[setting], out=model, report=report), FileOptions())
    _quick_fit(out, "quantiles", "A quantile fan of progression by", table[["bmi"]], table[_TARGET])
    _quick_fit(out, "density", "The joint density of progression and", table[["bmi", _TARGET]])
    say()
    say(f"Open the main report first: {report}")


def _quick_fit(folder: Path, name: str, subject: str, X: Any, y: Any = None) -> None:
    """Without the summary and the second fit of `fit`."""
    out, report = folder / f"{name}.json", folder / f"{name}.html"
    target = [] if y is None else ["--target", _TARGET]
    say()
    say(f"{subject} body mass index, as from:")
    _say_fit(folder / "bmi.csv", *target, "--model", name, "--out", out, "--report", report)
    model = new_estimator(name, "regression" if target else "no target", {}).fit(X, y)
    glasskern.save(model, out)
    with working(f"Writing {report}"):
        glasskern.report(model, report)
    say(f"Report: {report}")


def _say_fit(*words: object) -> None:
    say(f"  glasskern fit {shlex.join(map(str, words))}")
