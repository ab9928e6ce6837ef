"""`validate`: a model's scores, calibration, lift, and actual against expected, as frames."""

import dataclasses
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from glasskern.estimators.base import fitted_record
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.reporting.presenters import Presenter, presenter_of
from glasskern.reporting.presenters.base import measured
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.given import given_rows
from glasskern.tables.schema import Column
from glasskern.validation.by_columns import by_columns, encoded_columns
from glasskern.validation.group_totals import group_totals
from glasskern.validation.rivals import (
    RIVAL,
    disagreement,
    disagreement_name,
    rival_linear,
    rival_outcome,
    rival_record,
    with_rival,
)


def validate(
    model: Any, X: Any, y: Any, *, by: Any = None, against: Any = None, sample_weight: Any = None
) -> Any:
    """Measure a model on rows that it was not fitted on. X, y and the weights may be on Dask.

    Returns the frames `scores`, `calibration`, `actual_expected` and `lift`, as attributes and by
    key. With an exposure, values are rates, and groups hold about equal exposure.

    Args:
        model: A fitted model of classes or of a mean.
        X: The rows, which may hold more columns than the model reads.
        y: Their outcomes.
        by: The columns of X for `actual_expected`. By default, those that the model reads.
        against: A rival model, or its predictions: means for each row's own exposure, or
            probabilities of `classes_[1]`. It is scored too, and `lift` adds the double lift.
        sample_weight: The rows' weights.
    """
    record, name = fitted_record(model).as_prediction(), type(model).__name__
    presenter = presenter_of(fitted_record(model))
    if record is None or not presenter.has_outcomes:
        raise ValueError(
            f"validate compares outcomes with means or probabilities, which {name} does not give. "
            "It takes AdditiveRegressor, AdditiveClassifier and their like; report scores this one."
        )
    has_rival = against is not None
    if has_rival:
        presenter.check_takes_rival(name)
    given = given_rows(with_rival(record, X, against) if has_rival else X, y, sample_weight, name)
    columns = by_columns(record, given, by)
    wide = given.batches.map(partial(_widened, presenter, columns, has_rival, name)).held()
    n_columns = len(record.schema.columns)
    rows = ScoredRows(wide.map(partial(_first_columns, n_columns)), given.n_rows, 1)
    rival_rows = dataclasses.replace(rows, batches=wide.map(partial(_first_columns, n_columns + 1)))
    scores = _scores(presenter, rows, rival_rows if has_rival else None)
    if record.kind != "softmax":
        return Bunch(scores=scores, **_tables(presenter, wide, columns, has_rival, 0))
    each = {c: _tables(presenter, wide, columns, False, k) for k, c in enumerate(record.classes)}
    tables = {
        key: pd.concat([t[key].assign(**{"class": c}) for c, t in each.items()], ignore_index=True)
        for key in each[record.classes[0]]
    }
    return Bunch(scores=scores, **tables)


def _scores(presenter: Presenter[Any], rows: ScoredRows, rival_rows: ScoredRows | None) -> Any:
    scores = presenter.all_scores(rows)
    found = {"model": measured(presenter.record, rows, scores)}
    if rival_rows:
        found["against"] = measured(rival_record(presenter.record), rival_rows, scores)
    found["constant"] = presenter.baseline_scores(rows, scores)
    return pd.DataFrame(
        found, pd.Index([score.name for score in scores], name="score"), dtype=float
    )


def _tables(
    presenter: Presenter[Any], wide: Batches[Batch], by: list[Column], has_rival: bool, output: int
) -> dict[str, Any]:
    sorts = ["prediction"]
    if has_rival:
        sorts.append(disagreement_name(presenter.record))
    batches = wide.map(partial(_grouped_values, presenter, has_rival, output)).held()
    columns = [*(Column(name, "number") for name in sorts), *by]
    frames = group_totals(batches, columns, ["actual", "expected", *["against"] * has_rival])
    for frame in frames:
        frame["ratio"] = frame["actual"] / frame["expected"]
    lift = _stacked("sorted_by", sorts, frames[: len(sorts)]).drop(columns="ratio")
    overall = np.average(frames[0]["actual"], weights=frames[0]["weight"])
    return {
        "calibration": frames[0],
        "actual_expected": _stacked("column", [c.name for c in by], frames[len(sorts) :]),
        "lift": lift.assign(lift=lift["actual"] / (overall if overall > 0 else np.nan)),
    }


def _stacked(heading: str, names: list[Any], frames: list[Any]) -> Any:
    stacked = pd.concat(frames, ignore_index=True)
    stacked.insert(0, heading, [n for n, f in zip(names, frames, strict=True) for _ in f.index])
    return stacked


def _widened(
    presenter: Presenter[Any], by: list[Column], has_rival: bool, reader: str, given: Batch
) -> Batch:
    """The encoded columns of the model, any rival's linear predictor, and those of `by`."""
    record = presenter.record
    X = record.encode(given.X.drop(columns=RIVAL) if has_rival else given.X, reader)
    batch, more = Batch(X, presenter.read_target(given.y), given.weights), []
    if has_rival:
        more.append(rival_linear(record, batch, given.X[RIVAL].to_numpy(float)))
    more += encoded_columns(record, by, given.X)
    return dataclasses.replace(batch, X=np.column_stack([X, *more]))


def _first_columns(count: int, batch: Batch) -> Batch:
    return dataclasses.replace(batch, X=batch.X[:, :count])


def _grouped_values(presenter: Presenter[Any], has_rival: bool, output: int, wide: Batch) -> Batch:
    """What rows are grouped by, the weighted totals, and the weights times any exposure."""
    record = presenter.record
    count = len(record.schema.columns)
    outcome = presenter.outcomes(_first_columns(count, wide))[output]
    values, sorts = [outcome.actual, outcome.expected], [outcome.rates]
    if has_rival:
        theirs = rival_outcome(record, outcome, wide.X[:, : count + 1])
        values.append(theirs.expected)
        sorts.append(disagreement(record, outcome, theirs))
    X = np.column_stack([*sorts, wide.X[:, count + has_rival :]])
    return Batch(X, np.column_stack(values) * wide.weights[:, None], outcome.sizes)
