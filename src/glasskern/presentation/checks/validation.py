"""`validate`: a model's scores, calibration, lift, and actual against expected, as frames."""

import dataclasses
from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from glasskern.estimators.base import fitted_record
from glasskern.evaluation.predictions import Predictions
from glasskern.evaluation.scored_rows import ScoredRows
from glasskern.model.bins import without_last_bits
from glasskern.model.record import PredictionRecord
from glasskern.presentation.checks.group_totals import group_totals
from glasskern.presentation.checks.rivals import RIVAL, rival_linear, rival_record, with_rival
from glasskern.presentation.presenters import Presenter, presenter_of
from glasskern.presentation.presenters.base import measured
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.given import GivenRows, given_rows
from glasskern.runtime.sums import Sums
from glasskern.tables.cells import LEVEL_KINDS, as_labels, ordered_labels, stored_kind
from glasskern.tables.frames import Name, as_list, select
from glasskern.tables.schema import Column, position_of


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
    if has_rival and not presenter.takes_rival:
        raise ValueError(
            f"against is for a model of one mean or of two classes, and this {name} is neither. "
            "Validate each model alone."
        )
    given = given_rows(with_rival(record, X, against) if has_rival else X, y, sample_weight, name)
    columns = _by_columns(record, given, by)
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
    found["constant"] = presenter.rival_scores(rows, scores)
    return pd.DataFrame(
        found, pd.Index([score.name for score in scores], name="score"), dtype=float
    )


def _tables(
    presenter: Presenter[Any], wide: Batches[Batch], by: list[Column], has_rival: bool, output: int
) -> dict[str, Any]:
    sorts = ["prediction"]
    if has_rival:
        sorts.append("ratio" if presenter.record.head.has_ratios else "difference")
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


def _by_columns(record: PredictionRecord, given: GivenRows, by: Any) -> list[Column]:
    """Read as the model reads them, but with every label that these rows hold."""
    names = [name for name in given.names if name != RIVAL]
    own = dict(zip(record.schema.names, record.schema.columns, strict=True))
    if by is None:
        asked = list(own)
    else:
        asked = list(dict.fromkeys(names[position_of(n, names, "by")] for n in as_list(by)))
        if not asked:
            raise ValueError("by names no column. Leave it out for those that the model reads.")
    found = given.batches.total(partial(_survey, own, asked))
    columns = []
    for name in asked:
        kinds = list(dict.fromkeys(found["kinds", name])) or ["number"]
        if len(kinds) > 1:
            raise ValueError(
                f"Column {name!r} holds {kinds[0]}s and {kinds[1]}s. Give it one type."
            )
        column = own.get(name) or Column(name, kinds[0])
        if column.has_levels:
            labels = sorted(found["labels", name], key=float if column.kind == "code" else str)
            order = column.levels if column.ordered else found["order", name]
            levels = tuple(dict.fromkeys([*order, *labels]))
            column = Column(name, column.kind, levels, is_group=True)
        columns.append(column)
    return columns


def _cells(own: list[Name], frame: Any, name: Name) -> Any:
    """The model's columns may match those of X by position."""
    frame = frame.drop(columns=RIVAL, errors="ignore")
    if name in frame.columns:
        return frame[name]
    return select(frame, own, "the model").iloc[:, own.index(name)]


def _survey(own: dict[Name, Column], asked: list[Name], batch: Batch) -> Sums:
    found = Sums()
    for name in asked:
        cells = _cells(list(own), batch.X, name)
        kind = own[name].kind if name in own else stored_kind(cells, name)
        has_levels = kind in LEVEL_KINDS
        found["kinds", name] = [kind] if cells.notna().any() else []
        labels = as_labels(cells, kind)[1] if has_levels else []
        found["labels", name] = Counter(filter(None, labels))
        found["order", name] = list(ordered_labels(cells, kind) or ()) if has_levels else []
    return found


def _widened(
    presenter: Presenter[Any], by: list[Column], has_rival: bool, reader: str, given: Batch
) -> Batch:
    """The encoded columns of the model, any rival's linear predictor, and those of `by`."""
    record = presenter.record
    X = record.encode(given.X.drop(columns=RIVAL) if has_rival else given.X, reader)
    batch, more = Batch(X, presenter.read_target(given.y), given.weights), []
    if has_rival:
        exposure = Predictions(record, batch).role("exposure")
        means = given.X[RIVAL].to_numpy(float)
        more.append(rival_linear(record, means if exposure is None else means / exposure))
    for column in by:
        more.append(column.encode(_cells(record.schema.names, given.X, column.name)))
        if np.isinf(more[-1]).any():
            raise ValueError(f"Column {column.name!r} has an infinite value. Make it a gap.")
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
        theirs = rival_record(record).outputs(wide.X[:, : count + 1])["prediction"]
        values.append(theirs)
        compare = np.divide if record.head.has_ratios else np.subtract
        sorts.append(without_last_bits(compare(outcome.rates, theirs / outcome.exposure)))
    X = np.column_stack([*sorts, wide.X[:, count + has_rival :]])
    return Batch(X, np.column_stack(values) * wide.weights[:, None], outcome.sizes)
