"""The report: one HTML file that needs no network, for a reader who does not run Python."""

from collections.abc import Iterator
from typing import Any

from glasskern.estimators.base import fitted_record
from glasskern.model.record import Record
from glasskern.reporting import wording
from glasskern.reporting.presenters import Evidence, Presenter, presenter_of
from glasskern.rows.given import GivenRows, given_rows
from glasskern.runtime.writing import FilePath, replacing
from glasskern.tables.frames import as_list, is_dask_frame
from glasskern.validation.asked import Asked, compared_against, compared_by
from glasskern.validation.stability import measure_drift


def report(
    model: Any,
    path: FilePath,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    by: Any = None,
    against: Any = None,
) -> None:
    """Write one HTML file: what the model predicts and promises, what drives it, and every term.

    A model of a target also gets a what-if calculator.

    Given X and y, the report adds the model's scores on those rows, beside those of a constant
    prediction. It also shows calibration, lift, and actual against expected beside each term, with
    the worst misses marked. Given X, with or without y, it shows how far those rows have drifted
    from training. Give rows that the model was not fitted on. `sample_weight` weights those rows.

    `by` and `against` are as in `validate`. `by` adds actual against expected by those columns of
    X, which the model need not read. `against` adds a rival's scores, and the double lift.

    A model with a `time` shows those rows as a series, beside its forecast. A survival model stands
    beside Kaplan-Meier's curve. A density or an intensity is scored on X alone. The density of a
    table with categories, piles or gaps sets its samples beside those rows.
    """
    record, name = fitted_record(model), type(model).__name__
    presenter = presenter_of(record)
    if not presenter.has_target:
        if y is not None:
            raise ValueError(f"{name} has no target. Give X without y.")
    elif X is None and y is not None:
        raise ValueError("report got y without X; it needs both to score the model.")
    if X is None and sample_weight is not None:
        raise ValueError("sample_weight weights the rows of X and y, but report got neither.")
    is_scored = X is not None and (y is not None or not presenter.has_target)
    by = list(by) if isinstance(by, Iterator) else by
    _check_asked(presenter, name, is_scored, by, against)
    given = None if X is None else _given(presenter, X, y, sample_weight, name, is_scored)
    evidence, asked = None, Asked()
    if given and is_scored:
        evidence = Evidence(presenter, presenter.scored(given, name), sample_weight is not None)
        asked = Asked(
            None if against is None else compared_against(evidence, given, X, against),
            compared_by(evidence, given, by) if as_list(by) else [],
        )
    write_page(model, path, evidence, _drift(record, given, name) if given else None, asked)


def write_page(
    model: Any,
    path: FilePath,
    evidence: Evidence | None,
    drift: dict[str, Any] | None = None,
    asked: Asked | None = None,
) -> None:
    from glasskern.reporting.page.whole import whole_page  # Matplotlib is slow to import.

    page = whole_page(model, evidence, drift, asked or Asked())
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _check_asked(
    presenter: Presenter[Any], name: str, is_scored: bool, by: Any, against: Any
) -> None:
    if against is not None:
        presenter.check_takes_rival(name)
    if by is not None and not presenter.has_outcomes:
        raise ValueError(
            f"by compares outcomes with means or probabilities, which {name} does not give. "
            "Without by, the report checks each column that the model reads."
        )
    if not is_scored and not (by is None and against is None):
        raise ValueError("by and against compare predictions with outcomes, so give X and y too.")


def _given(
    presenter: Presenter[Any], X: Any, y: Any, weights: Any, name: str, is_scored: bool
) -> GivenRows:
    if is_scored and is_dask_frame(X):
        raise TypeError("A report takes rows in memory, but X is a Dask frame. Compute a sample.")
    return given_rows(X, y, weights, name, needs_target=y is not None, read_target=presenter.read_y)


def _drift(record: Record, rows: GivenRows, name: str) -> dict[str, Any]:
    """The columns that moved most come first, and any prediction last."""
    frame, lacks = measure_drift(record, rows, name)
    count = len(record.schema.columns)
    frame = frame.astype(object).where(frame.notna(), None)
    lines = [{"name": wording.title(name), **line} for name, line in frame.iterrows()]
    lines[:count] = sorted(lines[:count], key=lambda line: -(line["psi"] or 0))
    return {"n_rows": rows.n_rows, "lines": lines, "lacks": lacks}
