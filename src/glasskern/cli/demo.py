"""`glasskern demo`: the `fit` command, on a table that scikit-learn ships."""

import shlex
from pathlib import Path

from sklearn.datasets import load_diabetes

from glasskern.cli.fit import run_fit
from glasskern.cli.messages import say
from glasskern.cli.paths import check_outputs
from glasskern.cli.table_output import write_table
from glasskern.tables.file_options import FileOptions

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
    write_table(load_diabetes(as_frame=True, scaled=False).frame.rename(columns=_NAMES), data)

    settings = ["categorical=sex"]
    command = ["fit", data, "--target", _TARGET, "--set", *settings, "--out", model]
    say("How far diabetes progressed in a year, in 442 patients (Efron et al., 2004). This runs:")
    say(f"  glasskern {shlex.join(map(str, [*command, '--report', report]))}")
    say()
    run_fit(data, FileOptions(), target=_TARGET, settings=settings, out=model, report=report)
