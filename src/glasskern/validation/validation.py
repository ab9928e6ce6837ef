"""`validate`: a model's scores, calibration, lift, and actual against expected, as frames.

The report shows the same checks of the same `Validation`.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from glasskern.describing.timing import PLAIN, timing_of
from glasskern.estimators.base import fitted_record
from glasskern.metrics.scored_rows import ScoredRows, encoded_batch, weight_exponent
from glasskern.model.reading.outcomes import has_outcomes
from glasskern.model.record import PredictionRecord
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.given import GivenRows, given_rows
from glasskern.rows.summaries import column_values
from glasskern.runtime import values
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.runtime.words import counted
from glasskern.tables.cells import LEVEL_KINDS, as_labels, ordered_labels, stored_kind
from glasskern.tables.frames import Name, as_list
from glasskern.tables.schema import Column, Schema, position_of
from glasskern.validation.challenger import (
    challenger_batch,
    challenger_linear,
    challenger_record,
    disagreement,
    disagreement_name,
    given_with_challenger,
)
from glasskern.validation.comparisons import Comparison, Outcome
from glasskern.validation.family_advice import family_advice
from glasskern.validation.groups import TENTHS, Grouping, Totals
from glasskern.validation.residuals import LEVEL, Residuals
from glasskern.validation.rootogram import Rootogram
from glasskern.validation.samples import count_fitted
from glasskern.validation.scorer import Score, Scorer, measured
from glasskern.validation.scorers import scorer_of

# Enough for a country's regions, and still a table that can be read on a page.
_MOST_LEVELS = 60
# A cluster sends the residuals of about so many rows.
_MOST_SENT = 100_000


def validate(
    model: Any, X: Any, y: Any, *, by: Any = None, against: Any = None, sample_weight: Any = None
) -> Any:
    """Measure a model on rows that it was not fitted on. X, y and the weights may be on Dask.

    Returns the frames `scores`, `calibration`, `actual_expected` and `lift`, as attributes and by
    key. With an exposure, values are rates, and groups hold about equal exposure.

    An `AdditiveRegressor` also gets its randomised quantile `residuals`; the `rootogram`, of
    observed against expected counts; and `advice`, which is None unless another family would
    clearly fit better.

    Args:
        model: A fitted model of classes or of a mean.
        X: The rows, which may hold more columns than the model reads.
        y: Their outcomes.
        by: The columns of X for `actual_expected`. By default, those that the model reads.
        against: A challenger model, or its predictions: means for each row's own exposure, or
            probabilities of `classes_[1]`. It is scored too, and `lift` adds the double lift.
        sample_weight: The rows' weights.
    """
    record, name = fitted_record(model).as_prediction(), type(model).__name__
    scorer = scorer_of(fitted_record(model))
    if record is None or not scorer.has_outcomes:
        raise ValueError(
            f"validate compares outcomes with means or probabilities, which {name} does not give. "
            "It takes AdditiveRegressor, AdditiveClassifier and their like; report scores this one."
        )
    if has_challenger := against is not None:
        given = given_with_challenger(scorer, X, y, sample_weight, against, name)
    else:
        given = given_rows(X, y, sample_weight, name)
    checks = Validation.of(scorer, given, by_columns(record, given, by), name)
    scores = checks.score_frame(has_challenger)
    if record.has_states and (count := checks.rows.batches.total(partial(_n_fitted, record))):
        warn(
            f"X has {counted(count, 'row')} within the dates of training, which the model follows "
            "closely. To measure its forecasts, give only later rows, or use backtest."
        )
    if has_outcomes(record):
        return Bunch(**checks.frames(has_challenger), **checks.of_distribution(scores))
    if len(record.head.explained) < 2:
        return Bunch(scores=scores, **checks.frames(has_challenger))
    each = {label: checks.frames(False, k) for k, label in enumerate(record.classes)}
    tables = {
        key: pd.concat([t[key].assign(**{"class": c}) for c, t in each.items()], ignore_index=True)
        for key in each[record.classes[0]]
    }
    return Bunch(scores=scores, **tables)


class Challenge(NamedTuple):
    """`name` is that of the challenger's class, or None if only its predictions were given."""

    name: str | None
    scores: dict[str, float]
    double_lift: Comparison


class HeldOutRows(NamedTuple):
    """A report's test rows, and the scorer of the fit that predicts them.

    That is the model's own, unless the model was fitted on these rows too. `second_fit` then
    follows their count in a sentence, as in "left out of a second fit".
    """

    scorer: Scorer[Any]
    rows: ScoredRows
    is_weighted: bool
    second_fit: str | None = None
    by: Sequence[Comparison] = ()
    challenge: Challenge | None = None

    @property
    def batch(self) -> Batch | None:
        """None for rows on Dask, which only get scores."""
        return self.rows.batches.whole if self.rows.batches.is_in_memory else None


class _Part(NamedTuple):
    """An encoded batch, whose offset is any challenger's linear predictor; and the `by` columns."""

    batch: Batch
    by: list[Floats]


@dataclass(frozen=True)
class Validation:
    """Rows with outcomes, read once. Frames suit Dask too, and the report's tables only memory."""

    scorer: Scorer[PredictionRecord]
    given: GivenRows
    by: list[Column]
    parts: Batches[_Part]

    @classmethod
    def of(
        cls, scorer: Scorer[Any], given: GivenRows, by: list[Column], reader: str
    ) -> "Validation":
        encoded = partial(_encoded, scorer, by, reader, weight_exponent(given))
        return cls(scorer, given, by, given.batches.map(encoded).held())

    @cached_property
    def rows(self) -> ScoredRows:
        n_jobs = None if self.parts.is_in_memory else 1
        return ScoredRows(self.parts.map(itemgetter(0)), self.given.n_rows, n_jobs)

    def challenger_scores(self, scores: list[Score]) -> dict[str, float]:
        rows = replace(self.rows, batches=self.rows.batches.map(challenger_batch))
        return measured(challenger_record(self.scorer.record), rows, scores)

    def score_frame(self, has_challenger: bool) -> Any:
        scores = self.scorer.all_scores(self.rows)
        found = {"model": measured(self.scorer.record, self.rows, scores)}
        if has_challenger:
            found["against"] = self.challenger_scores(scores)
        found["constant"] = self.scorer.baseline_scores(self.rows, scores)
        index = pd.Index([score.name for score in scores], name="score")
        return pd.DataFrame(found, index, dtype=float)

    def frames(self, has_challenger: bool, output: int = 0) -> dict[str, Any]:
        """Of one outcome. Every level has its own group."""
        sorts = ["prediction", *[disagreement_name(self.scorer.record)] * has_challenger]
        columns = [*(Column(name, "number") for name in sorts), *self.by]
        grouped = self.parts.map(partial(_grouped, self.scorer, output)).held()
        numbers = {j: column.special for j, column in enumerate(columns) if not column.has_levels}
        found = column_values(grouped.map(itemgetter(0)), numbers)
        groupings = [
            Grouping.of(column, found[j].values, found[j].weights, TENTHS)
            if j in found
            else Grouping.of_every_level(column)
            for j, column in enumerate(columns)
        ]
        totals = grouped.total(partial(_totals, groupings))
        frames = [pd.DataFrame(totals[j].table([each])) for j, each in enumerate(groupings)]
        overall = np.average(frames[0]["actual"], weights=frames[0]["weight"])
        for frame in frames:
            frame["weight"] = np.ldexp(frame["weight"], weight_exponent(self.given))
            frame["ratio"] = frame["actual"] / frame["expected"]
        lift = _stacked("sorted_by", sorts, frames[: len(sorts)]).drop(columns="ratio")
        return {
            "calibration": frames[0],
            "actual_expected": _stacked("column", [c.name for c in self.by], frames[len(sorts) :]),
            "lift": lift.assign(lift=lift["actual"] / (overall if overall > 0 else np.nan)),
        }

    def of_distribution(self, scores: Any) -> dict[str, Any]:
        """The checks of a regression's law. Only the model has the two `scores` that they add."""
        record, rows, exponent = self.scorer.record, self.rows, weight_exponent(self.given)
        is_in_memory = rows.batches.is_in_memory
        found = Residuals.of(record, rows, np.inf if is_in_memory else _MOST_SENT)
        if found.n_impossible:
            warn(
                f"The model takes the outcome of {counted(found.n_impossible, 'row')} for "
                "impossible, so its log score is -inf. A law may rule out a 0 if training had "
                "none, a negative amount, or a count that is no whole number."
            )
        residuals = {
            "actual": found.actual,
            "prediction": found.predictions,
            "residual": found.values,
            "weight": np.ldexp(found.weights, exponent),
        }
        bins = Rootogram.of(record, rows)
        counts = {
            "group": bins.labels,
            "rows": bins.counts.astype(int),
            "actual": np.ldexp(bins.actual, exponent),
            "expected": np.ldexp(bins.expected, exponent),
        }
        added = {
            "log score": found.log_score,
            f"coverage of the {LEVEL:.0%} interval": found.coverage,
        }
        return {
            "scores": pd.concat([scores, pd.DataFrame({"model": added})]).rename_axis("score"),
            "residuals": pd.DataFrame(
                residuals, self.given.batches.whole.X.index if is_in_memory else None
            ),
            "rootogram": pd.DataFrame(counts),
            "advice": family_advice(record, rows),
        }

    def challenge(self, against: Any) -> Challenge:
        record, (outcome,) = self.scorer.record, _outcomes(self.scorer, self.rows.batches.whole)
        heading = disagreement_name(record).capitalize()
        return Challenge(
            name=type(against).__name__ if hasattr(against, "predict") else None,
            scores=self.challenger_scores(self.scorer.all_scores(self.rows)),
            double_lift=outcome.in_tenths(heading, disagreement(record, outcome)),
        )

    def comparisons(self) -> list[Comparison]:
        """By each of the `by` columns, for a page."""
        record, found = self.scorer.record, []
        outcomes = self.scorer.leading(self.scorer.outcomes(self.rows.batches.whole))
        for column, x in zip(self.by, self.parts.total(itemgetter(1)), strict=True):
            timing, most = PLAIN, _MOST_LEVELS if column.has_levels else TENTHS
            if column.kind == "number" and column.name in record.schema.names:
                timing = timing_of(record, record.schema.names.index(column.name))
            grouping = Grouping.of(column, x, outcomes[0].sizes, most, timing)
            if len(column.levels) > most:
                rest = f"({counted(len(column.levels) - most, 'rarer level')})"
                grouping = replace(grouping, names=[*grouping.names[:-1], rest])
            found += [outcome.by([grouping], [x]) for outcome in outcomes]
        return found


def _encoded(
    scorer: Scorer[Any], by: list[Column], reader: str, exponent: int, given: Batch
) -> _Part:
    record = scorer.record
    batch = encoded_batch(record, scorer.read_target, reader, exponent, given)
    if given.offset is not None:
        batch = replace(batch, offset=challenger_linear(record, batch, given.offset))
    return _Part(batch, _encoded_columns(record, by, given.X))


def _n_fitted(record: PredictionRecord, batch: Batch) -> int:
    return count_fitted(record, batch.X)


def _outcomes(scorer: Scorer[Any], batch: Batch) -> list[Outcome]:
    outcomes = scorer.outcomes(batch)
    if batch.offset is None:
        return outcomes
    theirs = challenger_record(scorer.record).outputs(challenger_batch(batch).X)
    return [replace(outcomes[0], against=theirs["prediction"])]


def _grouped(scorer: Scorer[Any], output: int, part: _Part) -> tuple[Batch, dict[str, Floats]]:
    """What rows are grouped by, with their weights times any exposure; and what is added up."""
    outcome = _outcomes(scorer, part.batch)[output]
    sorts = [outcome.rates]
    if outcome.against is not None:
        sorts.append(disagreement(scorer.record, outcome))
    return Batch(np.array([*sorts, *part.by]).T, None, outcome.sizes), outcome.weighted


def _totals(groupings: list[Grouping], grouped: tuple[Batch, dict[str, Floats]]) -> Sums:
    batch, weighted = grouped
    return Sums({j: Totals.of([g], [batch.X[:, j]], weighted) for j, g in enumerate(groupings)})


def _stacked(heading: str, names: list[Any], frames: list[Any]) -> Any:
    stacked = pd.concat(frames, ignore_index=True)
    stacked.insert(0, heading, [n for n, f in zip(names, frames, strict=True) for _ in f.index])
    return stacked


def by_columns(record: PredictionRecord, given: GivenRows, by: Any) -> list[Column]:
    """Those that `by` names, which the model need not read.

    Its own are read as it reads them, but with every label that these rows hold.
    """
    names = given.names
    own = dict(zip(record.schema.names, record.schema.columns, strict=True))
    if by is None:
        asked = list(own)
    elif isinstance(by, pd.Series) and len(by) > len(names):
        raise ValueError("by takes the names of columns, and not their values. Add those to X.")
    else:
        is_by_position = len(names) == len(own) and set(names) != set(own)
        known = list(own) if is_by_position else names
        asked = list(dict.fromkeys(known[position_of(n, names, "by")] for n in as_list(by)))
        if not asked:
            raise ValueError("by names no column. Leave it out for those that the model reads.")
    found = given.batches.total(partial(_survey, record.schema, asked))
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


def _encoded_columns(record: PredictionRecord, columns: list[Column], frame: Any) -> list[Floats]:
    """Dates with a time zone are grouped and labelled by their own clock."""
    found = []
    named = _named(record.schema, frame, [column.name for column in columns])
    for column in columns:
        cells = named[column.name]
        if column.kind == "date" and isinstance(cells.dtype, pd.DatetimeTZDtype):
            cells = cells.dt.tz_localize(None)
        found.append(values.replace(column, zone=None).encode(cells))
        if np.isinf(found[-1]).any():
            raise ValueError(f"Column {column.name!r} has an infinite value. Make it missing.")
    return found


def _named(own: Schema, frame: Any, asked: list[Name]) -> Any:
    """A frame that has the asked names. The model's columns may match those of X by position."""
    if all(name in frame.columns for name in asked):
        return frame
    by_position = own.select(frame)
    return by_position.set_axis(pd.Index(own.names, dtype=object), axis=1)


def _survey(own: Schema, asked: list[Name], batch: Batch) -> Sums:
    found, named = Sums(), _named(own, batch.X, asked)
    kinds = {column.name: column.kind for column in own.columns}
    for name in asked:
        cells = named[name]
        kind = kinds[name] if name in kinds else stored_kind(cells, name)
        has_levels = kind in LEVEL_KINDS
        found["kinds", name] = [kind] if cells.notna().any() else []
        labels = as_labels(cells, kind)[1] if has_levels else []
        found["labels", name] = Counter(filter(None, labels))
        found["order", name] = list(ordered_labels(cells, kind) or ()) if has_levels else []
    return found
