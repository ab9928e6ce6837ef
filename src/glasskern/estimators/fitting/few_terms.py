"""`max_terms`: the few terms that together come nearest to the full model.

That is projection predictive selection (Goutis and Robert, 1998). The full model's sum of terms is
free of most noise, so a search may fit it closely. Each row counts by its Fisher information.
"""

from collections.abc import Iterator, Set
from dataclasses import replace
from typing import cast

import numpy as np

from glasskern.families import family_of
from glasskern.metrics.overlap import RIDGE, Spans, sample_of
from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Key
from glasskern.rows.batches import Batch, Batches
from glasskern.runtime import values
from glasskern.runtime.values import Floats

# So many rows show any term that adds a thousandth of the variance.
_SAMPLE_ROWS = 20_000
# Of what the terms explain: a smaller gain is rounding.
_LEAST_GAIN = 1e-6

Chosen = frozenset[Key]


def with_few_terms(
    record: PredictionRecord, batches: Batches[Batch], most: int, keeps_strata: bool
) -> PredictionRecord | None:
    """The record with only those terms, to be fitted again. None if it has no more.

    A baseline does not count, and nor do those of strata. Groups and given strata stay.
    """
    keys = record.predictors[0].keys
    baselines: set[Key] = {key for key in keys if len(key) == 1 and not record.sources_of(key[0])}
    needed: set[Key] = {(j,) for j, column in enumerate(record.schema.columns) if column.is_group}
    if pair := record.strata:
        baselines.add(pair.key)
        needed |= {pair.key[:1]} if keeps_strata else set()
    if len(keys) - len(baselines) <= most:
        return None
    if len(needed) > most:
        raise ValueError(
            f"max_terms is {most}, but the groups and strata alone take {len(needed)}."
        )
    rows = sample_of(batches, _SAMPLE_ROWS)
    rows = replace(rows, weights=rows.weights * _information(record, rows.X))
    chosen = best_terms(Spans.of(record, record.predictors, rows), most, frozenset(needed))
    kept = chosen | {key for key in baselines if len(key) == 1 or key[:1] in chosen}
    predictors = []
    for each in record.predictors:  # A weak pair that was chosen gets a variance of its own.
        whole = each.without_uncertainty().without_facts("shared_variance")
        predictors.append(
            values.replace(whole, terms=tuple(t for t in whole.terms if t.key in kept))
        )
    return values.replace(record, predictors=tuple(predictors))


def _information(record: PredictionRecord, X: Floats) -> Floats:
    """Of each row, up to a factor: about the variance of its outcome's score."""
    outputs = record.outputs(X)
    if isinstance(record.head, HazardHead):
        return cast(Floats, -np.expm1(-outputs["prediction"]))
    if len(record.classes) > 2:
        chances = np.array([outputs[f"probability_{label}"] for label in record.classes])
        return cast(Floats, np.sum(chances * (1 - chances), axis=0))
    if record.classes:
        return cast(Floats, outputs["prediction"] * (1 - outputs["prediction"]) + 1e-12)
    linear, j = record.linear_predictors(X)[LINEAR], record.head.exposure
    exposure = np.ones(len(X)) if j is None else X[:, j]
    if not record.head.has_ratios:
        return exposure
    curvatures = family_of(record)(outputs["prediction"] / exposure, linear).curvature * exposure
    return cast(Floats, curvatures / curvatures.max())


def best_terms(spans: Spans, most: int, needed: Chosen = frozenset()) -> Chosen:
    """Forward selection, and then exchanges while they gain. An interaction needs its columns."""
    chosen = _filled(spans, needed, most, set())
    best = _Projection(spans, chosen).explained
    while True:
        for trial in _exchanges(spans, chosen, most, needed):
            if (found := _Projection(spans, trial).explained) > best * (1 + _LEAST_GAIN):
                chosen, best = trial, found
                break
        else:
            return chosen


def _exchanges(spans: Spans, chosen: Chosen, most: int, needed: Chosen) -> Iterator[Chosen]:
    """One term goes, and its room is filled anew; or a strong addition pushes out the weakest."""
    for key in sorted(chosen - needed):
        rest = frozenset(other for other in chosen if not set(key) <= set(other))
        yield _filled(spans, rest | needed, most, {key})
    additions = _additions(spans, chosen, len(spans.places), set())
    for added in sorted(additions, key=_Projection(spans, chosen).gain, reverse=True)[:most]:
        trial = chosen | added
        while len(trial) > most:
            in_use = {(j,) for key in trial if len(key) > 1 for j in key}
            if not (free := sorted(trial - needed - added - in_use)):
                break
            smaller = (trial - {key} for key in free)
            trial = max(smaller, key=lambda rest: _Projection(spans, rest).explained)
        else:
            yield trial


def _filled(spans: Spans, chosen: Chosen, most: int, barred: Set[Key]) -> Chosen:
    """Each step adds what gains most for each term that it costs."""
    while len(chosen) < most:
        projection, best, rate = _Projection(spans, chosen), None, -1.0
        for added in _additions(spans, chosen, most, barred):
            if (own := projection.gain(added) / len(added)) > rate * (1 + _LEAST_GAIN):
                best, rate = added, own
        if best is None:
            break
        chosen |= best
    return chosen


def _additions(spans: Spans, chosen: Chosen, most: int, barred: Set[Key]) -> Iterator[Chosen]:
    for key in spans.places:
        added = frozenset([key, *((j,) for j in key)]) - chosen
        if added and len(added) <= most - len(chosen) and not added & barred:
            yield added


class _Projection:
    """What is left of the functions and the targets, once the chosen terms are taken out."""

    def __init__(self, spans: Spans, chosen: Chosen) -> None:
        self.spans, own = spans, [k for key in sorted(chosen) for k in spans.places[key]]
        root = np.linalg.cholesky(spans.correlations[np.ix_(own, own)] + RIDGE * np.eye(len(own)))
        self.loadings = np.linalg.solve(root, spans.correlations[own])
        taken = np.linalg.solve(root, spans.targets[own])
        self.explained, self.left = float(np.sum(taken**2)), spans.targets - self.loadings.T @ taken

    def gain(self, added: Chosen) -> float:
        own = np.concatenate([self.spans.places[key] for key in sorted(added)])
        shared = self.loadings[:, own].T @ self.loadings[:, own]
        rest = self.spans.correlations[own[:, None], own] - shared + RIDGE * np.eye(len(own))
        return float(np.sum(self.left[own] * np.linalg.solve(rest, self.left[own])))
