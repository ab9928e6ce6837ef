"""`glasskern demo`: three models of a table that scikit-learn ships."""

import shlex
from pathlib import Path
from typing import Any

from sklearn.datasets import load_diabetes

from glasskern.cli.commands.fit import run_fit
from glasskern.cli.commands.report import write_report
from glasskern.cli.flags.fit import FitFlags
from glasskern.cli.flags.model import new_estimator, offer_named
from glasskern.cli.flags.target import TargetFlags
from glasskern.cli.messages import say
from glasskern.cli.outputs.paths import check_outputs
from glasskern.cli.outputs.table import write_table
from glasskern.storage.model_file import save
from glasskern.tables.files.options import FileOptions

_TARGET = "progression"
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


def run_demo(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"--out {folder} is a file. Name a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    data, model, report = (folder / name for name in ("diabetes.csv", "model.json", "report.html"))
    check_outputs({"--out": data}, [])
    table = load_diabetes(as_frame=True, scaled=False).frame.rename(columns=_NAMES)
    write_table(table, data)

    settings = ["categorical=sex"]
    say("How far diabetes progressed in a year, in 442 patients (Efron et al., 2004). This runs:")
    outputs = ["--out", model, "--report", report]
    _say_command(["fit", data, "--target", _TARGET, "--set", *settings, *outputs])
    say()
    flags = FitFlags(asked=TargetFlags(_TARGET), settings=settings, out=model, report=report)
    run_fit(data, FileOptions(), flags)
    _two_columns(table[["bmi", _TARGET]], folder)
    say()
    say(f"Open the main report first: {report}")


def _two_columns(table: Any, folder: Path) -> None:
    """A quantile fan and a density, without the account and the second fit of `fit`."""
    data = folder / "bmi.csv"
    write_table(table, data)
    for name, subject in (
        ("quantiles", "A quantile fan of progression by"),
        ("density", "The joint density of progression and"),
    ):
        out, report = folder / f"{name}.json", folder / f"{name}.html"
        target = ["--target", _TARGET] if name == "quantiles" else []
        say()
        say(f"{subject} body mass index, as from:")
        _say_command(["fit", data, *target, "--model", name, "--out", out, "--report", report])
        model = new_estimator(offer_named(name), "regression" if target else "no target", {})
        if target:
            model.fit(table[["bmi"]], table[_TARGET])
        else:
            model.fit(table)
        save(model, out)
        write_report(model, report)
        say(f"Report: {report}")


def _say_command(words: list[Any]) -> None:
    say(f"  glasskern {shlex.join(map(str, words))}")
