"""`glasskern report`: the report of a saved model, with scores and drift on any file given."""

from pathlib import Path
from typing import Any

from glasskern.cli.inputs.dataset import Dataset
from glasskern.cli.inputs.saved_rows import rows_to_report
from glasskern.cli.messages import say, working
from glasskern.cli.paths import check_outputs
from glasskern.estimators.base import fitted_record
from glasskern.storage.model_file import load
from glasskern.tables.files.options import FileOptions


def run_report(model_path: Path, data: Path | None, options: FileOptions, *, out: Path) -> None:
    if data is None and options != FileOptions():
        raise ValueError("Flags such as --sep and --na say how to read DATA, and none is given.")
    check_outputs({"--out": out}, [model_path, data])
    model = load(model_path)
    record = fitted_record(model)
    rows = rows_to_report(record, data, options) if data else None
    write_report(model, out, rows)
    say(f"Report: {out}")


def write_report(model: Any, path: Path, rows: Dataset | None = None) -> None:
    with working(f"Writing {path}"):
        from glasskern.presentation.report import report

        X, y, weights = rows or (None, None, None)
        report(model, path, X, y, sample_weight=weights)
