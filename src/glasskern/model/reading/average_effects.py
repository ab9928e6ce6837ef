"""The mean outcome over some rows with one column set to each of two values: standardisation.

The interval is the delta method's, given those rows. As in a contrast, it is less shrunk than the
fit. Every error is a sum of loadings times standard normals, so those of the rows add up.
"""

from collections.abc import Container, Iterable, Iterator
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.special import ndtri

from glasskern.model.computation import Computation
from glasskern.model.extrapolation import onward_errors
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.predictors import Features, Predictor, group_columns
from glasskern.model.reading.asked_values import AskedValues
from glasskern.model.reading.contrasts import SLACK_SHARE, less_shrunk, less_shrunk_levels
from glasskern.model.reading.lifetimes import cause_place, encoded_times
from glasskern.model.reading.risk_errors import Course, HazardErrors, hazard_errors
from glasskern.model.reading.term_errors import node_loadings, within_rows
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Term
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats, replace
from glasskern.runtime.warning import warn

# Of a predictor's size: the step of a central difference, whose error is about its square.
_STEP = 1e-5
# Within each of so many parts of the time, the mean time of an event is taken as known.
_PARTS = 32
# Every total is found by a predictor's name, its kind, and a term's key.
_OUTCOME = "", "outcome", ()


def average_effect(
    record: PredictionRecord,
    X: Floats,
    weights: Floats,
    column: Any,
    base: Any,
    value: Any,
    times: Any,
    cause: Any,
    level: float,
    n_jobs: int | None,
) -> Any:
    """The user's frame, for encoded rows. The other arguments are as the user gave them."""
    if len(record.classes) > 2:
        raise ValueError(
            f"average_effect takes two classes; this model has {len(record.classes)}. Fit an "
            "AdditiveClassifier to one class against the rest."
        )
    if not len(X):
        raise ValueError("X has no rows to average over.")
    j, place = record.schema.position(column, "column"), cause_place(record, cause)
    work: _Means | _Risks = _Means(record)
    if times is not None:
        work = _Risks(record, encoded_times(record, times), place)
    elif isinstance(record.head, HazardHead):
        work = _Risks(record, np.array([record.head.horizon]), place)

    shares = weights / weights.max() / np.sum(weights / weights.max())

    def of_block(rows: Computation[Floats]) -> dict[Any, Floats]:
        return {name: each[None] for name, each in work.totals(rows, shares[rows.places]).items()}

    def mean_at(argument: str, given: Any) -> Sums:
        rows = X.copy()
        rows[:, j] = _encoded(record, j, argument, given)
        totals = record.compute(of_block, rows, n_jobs)
        return Sums({name: each.sum(axis=0) for name, each in totals.items()})

    before, after = mean_at("base", base), mean_at("value", value)
    change = Sums({name: after[name] - before[name] for name in before})
    moved = {k for k in range(len(record.features)) if j in record.sources_of(k)}
    shift, variance = work.errors(change, moved) if record.has_covariance else (0, np.nan)
    difference, reach = change[_OUTCOME], ndtri(0.5 + level / 2) * np.sqrt(variance)
    found = pd.DataFrame({"base": before[_OUTCOME], "value": after[_OUTCOME]})
    found["difference"] = difference
    found["lower"] = np.minimum(difference + shift - reach, difference)
    found["upper"] = np.maximum(difference + shift + reach, difference)
    return work.frame(found) if isinstance(work, _Risks) else found


def _encoded(record: PredictionRecord, j: int, argument: str, given: Any) -> float:
    column = record.schema.columns[j]
    asked = AskedValues.of(argument, given, [column], [column.name])
    if len(asked) != 1:
        raise ValueError(f"{argument} takes one value of column {column.name!r}; got {len(asked)}.")
    if (j,) in record.predictors[0].keys and (own := record.predictors[0].term((j,)).profile):
        asked.refuse_unseen(argument, own)
    x, summary = float(asked.encoded[0][0]), record.summaries[j]
    if summary and summary.bins and summary.bins.span and x not in column.special:
        low, high = summary.bins.span
        if x < low or x > high:
            warn(
                f"{argument} is {given!r}, which lies beyond the training rows of column "
                f"{column.name!r}. They say nothing of the effect there."
            )
    return x


class _Means:
    """One outcome: the prediction."""

    def __init__(self, record: PredictionRecord) -> None:
        self.record = record

    def totals(self, rows: Computation[Floats], shares: Floats) -> Sums:
        """The outcomes and their loadings, times the rows' shares. Each has the outcomes last."""
        head = self.record.head
        found = Sums({_OUTCOME: head.outputs(rows)["prediction"][None] @ shares})
        for own in map(rows.fitted, head.predictors if self.record.has_covariance else ()):
            slopes = (self._slopes(rows, own) * shares)[:, None]
            found[own.name, "shared", ()] = own.shared_at(rows.feature) @ slopes
            found |= _unshared(own, [(own.terms, rows.feature, slopes)])
        return found

    def _slopes(self, rows: Computation[Floats], predictor: Predictor) -> Floats:
        step = _STEP * max(1, np.abs(rows.predictor(predictor.name)).max())

        def moved(by: float) -> Floats:
            own = replace(predictor, intercept=predictor.intercept + by)
            others = [own if each is predictor else each for each in self.record.predictors]
            again = Computation(rows.ops, rows.columns, others, self.record.derived)
            return self.record.head.outputs(again)["prediction"]

        return np.asarray((moved(step) - moved(-step)) / (2 * step))

    def errors(self, change: Sums, moved: Container[int]) -> tuple[Floats, Floats]:
        """The shift of the interval's centre, and its variance."""
        predictors = map(self.record.predictor, self.record.head.predictors)
        shifts, variances = np.sum([_errors(each, change, moved) for each in predictors], axis=0)
        return shifts, variances


class _Risks:
    """The risk by each time, and then the time that the event has taken away by each."""

    def __init__(self, record: PredictionRecord, times: Floats, cause: int | None) -> None:
        self.head, self.times, self.cause = cast(HazardHead, record.head), times, cause
        self.grid = np.r_[times, np.linspace(0, times.max(), _PARTS + 1)]
        self.causes = hazard_errors(record, self.grid) if record.has_covariance else []

    def totals(self, rows: Computation[Floats], shares: Floats) -> Sums:
        course, found = Course.of(self.head, rows, self.grid), list[Sums]()
        shared = [each.predictor.shared_at(rows.feature) for each in self.causes]
        for worths in (*map(course.until, self.times), *map(course.time_lost, self.times)):
            outcomes, slopes = course.outcome(worths * shares, self.cause)
            found.append(Sums({_OUTCOME: outcomes.sum(keepdims=True)}))
            for each in zip(self.causes, slopes, shared, strict=False):
                found[-1] |= self._loadings(rows.feature, *each)
        return Sums({name: np.concatenate([f[name] for f in found], -1) for name in found[0]})

    @staticmethod
    def _loadings(feature: Features, own: HazardErrors, slopes: Floats, at_rows: Floats) -> Sums:
        pieces = [(own.steady, feature, slopes.sum(axis=0)[:, None])]
        pieces += [(own.steps.pairs, at, g[:, None]) for at, g in own.intervals(feature, slopes)]
        found, name = _unshared(own.predictor, pieces), own.predictor.name
        found[name, "shared", ()] = own.shared(feature, slopes, at_rows).sum(axis=1, keepdims=True)
        found[name, "steps", ()] = own.by_stratum(feature, slopes)[..., None]
        return found

    def errors(self, change: Sums, moved: Container[int]) -> tuple[Floats, Floats]:
        shifts, variances = np.zeros((2, 2 * len(self.times)))
        for own in self.causes:
            shift, variance = _errors(own.predictor, change, moved)
            slopes = change[own.predictor.name, "steps", ()]
            shifts += shift
            variances += np.maximum(variance - own.coarse_shape_variance(slopes.sum(axis=1)), 0)
            for k in range(slopes.shape[1]):
                variances += own.shape_variance(slopes[:, k], np.array([k]))
        return shifts, variances

    def frame(self, found: Any) -> Any:
        """The restricted mean gains what the time lost loses."""
        count, is_span = len(self.times), self.head.target.is_span
        risks, gains = found[:count].copy(), -found[["difference", "upper", "lower"]][count:]
        for name, gain in zip(("difference", "lower", "upper"), gains.to_numpy().T, strict=True):
            risks[f"rmst_{name}"] = pd.to_timedelta(gain, "s") if is_span else gain + 0.0
        times = pd.to_timedelta(self.times, "s") if is_span else self.times
        return risks.set_axis(pd.Index(times, name="time"))


def _unshared(
    predictor: Predictor, pieces: Iterable[tuple[Iterable[Term], Features, Floats]]
) -> Sums:
    """The loadings of what the terms do not share, and the shifts of any large categories.

    Each piece has some terms, the rows at which they are read, and those rows' slopes.
    """
    found = Sums()
    for terms, feature, slopes in pieces:
        for term in terms:
            for kind, part in _of_term(term, feature, slopes):
                # All random effects load on the same normals.
                key = predictor.name, kind, () if kind == "groups" else term.key
                found[key] = found.get(key, 0) + part
    return found


def _of_term(term: Term, feature: Features, slopes: Floats) -> Iterator[tuple[str, Floats]]:
    own, values = term.uncertainty, list(map(feature, term.features))
    assert own
    yield "beyond", onward_errors(term, values) @ slopes
    for groups, columns in group_columns([term], feature):
        yield "groups", groups.root.T @ (columns.T @ slopes)
    if not own.groups:
        shifts, errors = less_shrunk_levels(term)
        yield "nodes", node_loadings(term, errors, within_rows(term, values)).T @ slopes
        if shifts:
            yield "shift", shifts(*values)[None] @ slopes


def _errors(predictor: Predictor, change: Sums, moved: Container[int]) -> tuple[Floats, Floats]:
    """The terms that read a `moved` feature give up all of their slack, as in a contrast."""
    shares = {key: 1 if any(j in moved for j in key) else SLACK_SHARE for key in predictor.keys}
    shifts, widening = less_shrunk(predictor, shares)
    loadings = predictor.root().T @ change[predictor.name, "shared", ()]
    shift, variance = shifts @ loadings, np.sum((widening @ loadings) ** 2, axis=0)
    for (name, kind, _), part in change.items():
        if name == predictor.name and kind == "shift":
            shift = shift + part[0]
        elif name == predictor.name and kind in ("beyond", "groups", "nodes"):
            variance = variance + np.sum(part**2, axis=0)
    return shift, variance
