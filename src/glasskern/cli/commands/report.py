"""`glasskern report`: the report of a saved model, with scores and drift on any file given."""

import warnings
from pathlib import Path
from typing import Any

from glasskern.cli.inputs.dataset import Dataset
from glasskern.cli.inputs.saved_rows import rows_to_report
from glasskern.cli.messages import say, working
from glasskern.cli.outputs.paths import check_outputs
from glasskern.estimators.base import fitted_record
from glasskern.reporting.presenters import Evidence, presenter_of
from glasskern.storage.model_file import load
from glasskern.tables.files.options import FileOptions
from glasskern.tables.frames import is_dask
from glasskern.validation.held_out.scoring import HeldOut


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
        from glasskern.reporting.report import report

        X, y, weights = rows or (None, None, None)
        report(model, path, X, y, sample_weight=weights)


def write_fit_report(model: Any, path: Path, held_out: HeldOut | None) -> None:
    """With the scores that `fit` has just printed."""
    if held_out is None or not (held_out.is_of_second_fit or is_dask(held_out.rows.X)):
        write_report(model, path, held_out.rows if held_out else None)
        return
    with working(f"Writing {path}"), warnings.catch_warnings():
        from glasskern.reporting.report import write_page

        warnings.simplefilter("ignore", UserWarning)  # These rows have had their warnings.
        scored, rows, source, is_of_second_fit = held_out
        presenter = presenter_of(fitted_record(scored))
        evidence = Evidence(
            presenter,
            presenter.scored(rows.for_scoring()),
            is_weighted=rows.weights is not None,
            second_fit=source if is_of_second_fit else None,
        )
        write_page(model, path, evidence)
