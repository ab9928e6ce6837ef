"""How `validate` scores a survival model: by its risks at given times, as probabilities.

In a group of rows, what happened is the group's own Aalen-Johansen estimate. So censoring may
differ between the groups.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from glasskern.describing.sums import time_name
from glasskern.metrics.estimates import POSITIVE, SHARE, Clusters, Estimate
from glasskern.metrics.follow_up import FollowUp
from glasskern.metrics.metrics import Predictions
from glasskern.metrics.risks import Risks
from glasskern.metrics.scored_rows import ScoredRows, check_lifetimes
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.lifetimes import cause_number, lacks_cause, risks_from, with_times
from glasskern.model.record import PredictionRecord, Record
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats, replace
from glasskern.tables.cells import from_seconds
from glasskern.tables.lifetimes import DURATION, ENTRY, EVENT, lifetime_array, lifetime_frame
from glasskern.tables.schema import Column
from glasskern.validation.calibration import Calibration
from glasskern.validation.challenger import ChallengedBatch
from glasskern.validation.comparisons import Outcome
from glasskern.validation.follow_up_checks import (
    are_periods,
    censoring_follows,
    first_watched,
    watched_from,
)
from glasskern.validation.groups import Grouping, stacked
from glasskern.validation.scorer import THRESHOLDS, NetBenefit, Score, Scorer


class RiskScorer(Scorer[PredictionRecord]):
    """The record's head has the times. With late entry, risks are given survival to `start`."""

    has_outcomes = True
    read_y = staticmethod(lifetime_frame)
    score_keys = ("score", "time")

    def __init__(self, record: PredictionRecord, cause: Any = None) -> None:
        super().__init__(record)
        self.cause, self.start, self._number = cause, 0.0, cause_number(record, cause)
        self._cause_label = None if self._number is None else record.causes[self._number - 1]
        self._are_times_asked = False
        self._last_sorted: FollowUp | None = None
        self._latest_entries, self._of_entries = dict[float, float](), list[str]()

    @property
    def head(self) -> HazardHead:
        return cast(HazardHead, self.record.head)

    @property
    def times(self) -> list[Any]:
        return list(map(self._label, self.head.times))

    def at(self, times: Any, cause: Any) -> "RiskScorer":
        scorer = RiskScorer(cast(PredictionRecord, with_times(self.record, times)), cause)
        scorer._are_times_asked = times is not None
        if times is None:
            scorer._move_to(self.head.horizon)
        return scorer

    def read_target(self, y: Any) -> Floats:
        return watched_from(lifetime_array(y, self.record.causes), self.start)

    def for_rows(self, rows: GivenRows) -> Self:
        """If no row is at risk at the horizon, their last event takes its place.

        A challenger's given risks can't move with it.
        """
        check_lifetimes(rows, self.head.target)
        ys, each_weights, have_risks = zip(*rows.batches.total(self._follow_up), strict=True)
        y, weights = np.concatenate(ys), np.concatenate(each_weights)
        self.start = first_watched(y[:, ENTRY], weights, min(self.head.times))
        self._of_entries = list(self._entry_cautions(y))
        follow_up, end = FollowUp(watched_from(y, self.start), weights), y[:, DURATION].max()

        def is_followed(time: float) -> bool:
            return time <= end and follow_up.tells_of(time)

        if not (self._are_times_asked or any(have_risks) or is_followed(self.head.horizon)):
            self._move_to(float(y[y[:, EVENT] == y[:, EVENT].max(), DURATION].max()))
        for time in self.head.times:
            if not is_followed(time):
                asked, first, last = (time_name(self.record, t) for t in (time, self.start, end))
                raise ValueError(
                    f"No row is at risk at {asked}, so a risk by then can't be checked. These rows "
                    f"were followed from {first} to {last}. Give times within their follow-up."
                )
            self._latest_entries[time] = follow_up.latest_entry(time)
        return self

    def cautions(self, predicted: Predictions) -> list[str]:
        batch, last = predicted.batch, int(np.argmax(self.head.times))
        risks = predicted.known["risks"][:, last]
        if not censoring_follows(batch.y, batch.weights, risks, self.head.times[last]):
            return self._of_entries
        said = (
            "How long rows were followed depends on their predicted risk, which biases the scores "
            "of all rows together. Check them by the site, the year or whatever set the follow-up, "
            "or at an earlier time."
        )
        return [*self._of_entries, said]

    def _entry_cautions(self, y: Floats) -> Iterator[str]:
        if self.start > y[:, ENTRY].min():
            yield (
                f"Too few rows had entered before {time_name(self.record, self.start)}, so each "
                "risk is checked given survival to then."
            )
        if are_periods(y):
            yield (
                "Each late entry comes just as another row ends, as if rows were periods of one "
                "subject. These scores take a row's columns to have held from the start, and so "
                "misjudge such a model. Give one row for each subject."
            )

    def is_like(self, other: Record) -> bool:
        model = other.as_prediction()
        return bool(
            model
            and isinstance(model.head, HazardHead)
            and model.head.target.is_span == self.head.target.is_span
            and not lacks_cause(model, self._cause_label)
        )

    def predict(self, predicted: Predictions) -> dict[str, Floats]:
        record, X = cast(PredictionRecord, predicted.record), predicted.batch.X
        times, cause = np.array(self.head.times), self._cause_label
        return {"risks": risks_from(record, X, self.start, times, cause, predicted.n_jobs)}

    def estimates(self, predicted: Predictions) -> dict[Any, Estimate]:
        found: dict[Any, Estimate | None] = {}
        for time, own in self._by_time(predicted):
            scores = {
                "AUC": own.auc(),
                "concordance": own.concordance(),
                "Brier score": own.brier(),
                "observed/expected": own.observed_to_expected(),
                **_calibration(own).estimates(own.known_folds),
            }
            found |= {(name, time): estimate for name, estimate in scores.items()}
        kept = {key: estimate for key, estimate in found.items() if estimate}
        if shares := self._trapezoid(kept):
            value = sum(share * kept[key].value for key, share in shares.items())
            influences = sum(share * kept[key].influences for key, share in shares.items())
            kept[self._integrated] = Estimate(value, np.asarray(influences), POSITIVE)
        names = list(dict.fromkeys(name for name, _ in kept))
        return dict(sorted(kept.items(), key=lambda item: names.index(item[0][0])))

    def all_scores(self, rows: ScoredRows) -> list[Score]:
        """None adds up over batches."""
        return []

    def constants(self, predicted: Predictions) -> dict[Any, float]:
        """Those of the rows' own incidence F, whose Brier score is F·(1 − F)."""
        found: dict[Any, float] = {}
        for time, own in self._by_time(predicted):
            risk = own.status.mass @ own.status.outcome
            scores = {"AUC": 0.5, "concordance": 0.5, "Brier score": risk * (1 - risk)}
            found |= {(name, time): value for name, value in scores.items()}
        shares = self._trapezoid(found)
        return found | {self._integrated: sum(found[key] * shares[key] for key in shares)}

    def calibration_curve(self, predicted: Predictions, clusters: Clusters, level: float) -> Any:
        each = self._by_time(predicted)
        return stacked("time", {t: _calibration(own).curve(clusters, level) for t, own in each})

    def net_benefits(self, predicted: Predictions) -> Iterator[NetBenefit]:
        for time, own in self._by_time(predicted):
            risk = own.status.mass @ own.status.outcome
            for t, estimate in zip(THRESHOLDS, own.net_benefits(THRESHOLDS), strict=True):
                yield NetBenefit({"time": time, "threshold": t}, estimate, (risk - t) / (1 - t))

    def own_tables(
        self,
        sides: Sequence[Predictions],
        by: Sequence[tuple[Column, Floats]],
        clusters: Clusters,
        level: float,
    ) -> dict[str, Any]:
        ours, *theirs = (dict(self._by_time(side)) for side in sides)
        both = {time: [own, *(other[time] for other in theirs)] for time, own in ours.items()}
        weights, tenths, columns = sides[0].batch.weights, {}, {}
        for time, own in both.items():
            by_risk = _Groups(Column("risk", "number"), own[0].predicted, weights)
            tenths[time] = by_risk.table(own, clusters, level)
        for column, x in by:
            groups = _Groups(column, x, weights)
            tables = {time: groups.table(own) for time, own in both.items()}
            columns[column.name] = stacked("time", tables)
        return {
            "calibration": stacked("time", tenths),
            "actual_expected": stacked("column", columns),
        }

    def _by_time(self, predicted: Predictions) -> Iterator[tuple[Any, Risks]]:
        """But for times that these rows' follow-up does not span, as a subgroup's may not."""
        y, weights, rows = predicted.batch.y, predicted.batch.weights, self._last_sorted
        if not (rows and np.array_equal(rows.y, y) and np.array_equal(rows.weights, weights)):
            rows = self._last_sorted = FollowUp(y, weights)
        for k in np.argsort(self.head.times):
            time = self.head.times[k]
            if rows.tells_of(time) and y[:, ENTRY].min() <= self._latest_entries[time]:
                own, status = predicted.known["risks"][:, k].copy(), rows.status(time, self._number)
                yield self._label(time), Risks(own, status, predicted.folds)

    def _follow_up(self, given: Batch) -> list[tuple[Floats, Floats, bool]]:
        return [(self.read_target(given.y), given.weights, isinstance(given, ChallengedBatch))]

    def _move_to(self, time: float) -> None:
        self.record = replace(self.record, head=replace(self.head, times=(time,)))

    def _label(self, time: float) -> Any:
        return from_seconds(time, "duration" if self.head.target.is_span else "number")

    @property
    def _integrated(self) -> tuple[str, Any]:
        return "integrated Brier score", self._label(max(self.head.times))

    def _trapezoid(self, scores: dict[Any, Any]) -> dict[Any, float]:
        """Each Brier score's share in their mean over time, if there are several and all exist."""
        times = np.sort(self.head.times)
        keys = [("Brier score", self._label(time)) for time in times]
        if len(keys) < 2 or not scores.keys() >= set(keys):
            return {}
        return dict(zip(keys, np.trapezoid(np.eye(len(keys)), times) / np.ptp(times), strict=True))


class _Groups:
    """Rows by every level of a column, or by tenths of its numbers."""

    def __init__(self, column: Column, x: Floats, weights: Floats) -> None:
        found = ValueWeights.at_quantiles(x, weights, np.array(column.special, float))
        grouping = Grouping.for_frame(column, found.values, found.weights)
        self.places, ends = grouping.places(x)
        self.labels, self.weights = grouping.labels(ends), weights

    def table(self, sides: list[Risks], clusters: Clusters | None = None, level: float = 0) -> Any:
        """Of the model and any challenger. With `clusters`, what happened gets an interval."""
        own, size = sides[0], len(self.labels)
        actual, slopes = own.status.group_risks(self.places, size)
        totals = np.bincount(self.places, self.weights, size)
        frame = pd.DataFrame({"group": self.labels, "rows": np.bincount(self.places, None, size)})
        frame = frame.assign(weight=totals, actual=actual)[frame["rows"] > 0]
        if clusters:
            ends = []
            for k in frame.index:
                rows = np.flatnonzero(self.places == k)
                influences = slopes[rows] * totals[k] / self.weights[rows]
                found = Estimate(actual[k], influences, SHARE, step=own.step)
                ends.append(clusters.rows(rows).interval(found, level))
            frame[["lower", "upper"]] = ends
        shares = pd.Series(np.bincount(self.places, own.shares, size))
        for name, side in zip(("expected", "against"), sides, strict=False):
            frame[name] = np.bincount(self.places, own.shares * side.predicted, size) / shares
        return frame.assign(ratio=frame["actual"] / frame["expected"])


def _calibration(own: Risks) -> Calibration:
    """Of the rows whose outcome is known, by their masses."""
    status, known = own.status, own.status.mass > 0
    outcome = Outcome("", True, status.outcome[known], own.predicted[known], status.mass[known])
    return Calibration(outcome, "logit", to_rows=own.through_censoring)
