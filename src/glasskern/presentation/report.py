"""The report: one HTML file that needs no network, for a reader who does not run Python."""

from typing import Any

from glasskern.estimators.base import fitted_record
from glasskern.evaluation.drift import measure_drift
from glasskern.evaluation.scored_rows import ScoredRows
from glasskern.model.record import Record
from glasskern.presentation import report_facts, wording
from glasskern.presentation.presenters import Presenter, presenter_of
from glasskern.rows.given import GivenRows, given_rows
from glasskern.runtime.words import counted
from glasskern.runtime.writing import FilePath, replacing
from glasskern.tables.frames import is_dask_frame


def report(
    model: Any, path: FilePath, X: Any = None, y: Any = None, *, sample_weight: Any = None
) -> None:
    """Write what the model predicts and promises, its certificate, its columns and its curves.

    A model of a target also gets a what-if calculator.

    Given X and y, the report adds the model's scores on those rows, beside those of a constant
    prediction, its calibration and lift, and actual against expected for each term or column.
    Given X, with or without y, it shows how far those rows have drifted from training. Give rows
    that the model was not fitted on. `sample_weight` weights those rows.
    A model with a `time` shows those rows as a series, beside its forecast.
    A survival model stands beside Kaplan-Meier's curve.
    A density or an intensity is scored on X alone. That of a table with categories, piles or gaps
    sets its samples beside those rows, column by column and pair by pair.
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
    given = None if X is None else _given(presenter, X, y, sample_weight, name, is_scored)
    rows = presenter.scored(given, name) if given and is_scored else None
    facts = {
        "record": record,
        "estimator": name,
        "title": presenter.title,
        "settings": report_facts.settings(model),
        "columns": report_facts.columns(record, presenter.column_notes),
        "promises": presenter.promises(),
        "scoring": rows and _scoring(presenter, rows, is_weighted=sample_weight is not None),
        "drift": given and _drift(record, given, name),
        "series": _series(presenter, rows),
        "calculator": presenter.calculator(),
    }
    page = _render(presenter.template, facts | presenter.facts(rows))
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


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


def _scoring(presenter: Presenter[Any], rows: ScoredRows, *, is_weighted: bool) -> dict[str, Any]:
    from glasskern.presentation import sections  # Matplotlib is slow to import.

    return {
        "n_rows": rows.n_rows,
        "weighted": is_weighted,
        "scores": presenter.score_lines(rows),
        "rival": presenter.rival,
        "compared": sections.comparisons(presenter.comparisons(rows.batches.whole)),
    }


def _series(presenter: Presenter[Any], rows: ScoredRows | None) -> dict[str, Any] | None:
    from glasskern.presentation import sections

    views = presenter.series(rows.batches.whole if rows else None)
    return sections.series(presenter.record, views) if views else None


def _render(template: str, facts: dict[str, Any]) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("glasskern.presentation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    filters = ("bound", "cell", "in_column", "number", "p_value", "percent", "ratio")
    environment.filters.update({name: getattr(wording, name) for name in filters}, counted=counted)
    return environment.get_template(template).render(facts)
