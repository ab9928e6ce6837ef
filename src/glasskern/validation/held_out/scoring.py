"""Honest scores for `fit`: on a test file, or on rows that a second fit is made without.

The saved model is fitted on all the rows, so it cannot be scored on any of them. The second fit has
the same settings, and lacks the latest rows, some whole groups, or a random fifth.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from glasskern.cli.account.dates import say_lost_cycles
from glasskern.cli.account.model import say_coverage, say_scores
from glasskern.cli.inputs.dataset import Dataset
from glasskern.cli.messages import note
from glasskern.estimators.base import fitted_record
from glasskern.reporting.presenters import presenter_of
from glasskern.runtime.values import replace
from glasskern.runtime.words import counted
from glasskern.tables.frames import is_dask
from glasskern.validation.held_out.dates import HeldDates
from glasskern.validation.held_out.groups import HeldGroups

# A fifth of the rows, or of the groups, is held out.
_ONE_IN = 5
# On Dask the rows are drawn one by one, so a small table might leave none on one side.
_LEAST_ROWS_ON_DASK = 100
_LEFT_OUT = "left out of a second fit"

FitAgain = Callable[[Dataset], Any]


class HeldOut(NamedTuple):
    """Rows, and the model that was scored on them. `source` follows their count in a sentence."""

    model: Any
    rows: Dataset
    source: str
    is_of_second_fit: bool


def unfitted_twin(model: Any) -> Any:
    """With any family that the model chose, since another's scores would not speak for it."""
    twin = clone(model)
    return twin.set_params(family=model.family_) if hasattr(model, "family_") else twin


def score_second_fit(model: Any, rows: Dataset, fit_again: FitAgain) -> HeldOut | None:
    """Print the scores. Where no rows can be held out, print why and return None."""
    record = fitted_record(model)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # They would speak of a model nobody gets.
        if latest := HeldDates.of(record, rows, _ONE_IN):
            return _without_latest(model, latest, rows, fit_again)
        if groups := HeldGroups.of(record.schema, _ONE_IN):
            return _without_groups(model, groups, rows, fit_again)
        if is_dask(rows.X):
            return _without_a_part_on_dask(model, rows, fit_again)
        return _without_a_part(model, rows, fit_again)


def say_held_out(
    model: Any, rows: Dataset, source: str, *, is_of_second_fit: bool = True
) -> HeldOut:
    """The rows may be in memory or on Dask."""
    presenter, given = presenter_of(fitted_record(model)), rows.for_scoring()
    scored = f"{counted(given.n_rows, 'row')} {source}"
    if scores := presenter.scores(given):
        say_scores(scores, scored)
        if rows.has_lifetimes and is_dask(rows.y):
            note("The Brier score needs its rows in memory. For it, give report a held-out file.")
    else:  # Only those of lifetimes can all be undefined.
        note(f"Warning: The {scored} have too few events for a score.")
    if coverage := presenter.coverage(given):
        say_coverage(coverage)
    return HeldOut(model, rows, source, is_of_second_fit)


def _without_latest(
    model: Any, held: HeldDates, rows: Dataset, fit_again: FitAgain
) -> HeldOut | None:
    kept = held.part(rows, held=False)
    if np.isinf(held.start) or not _has_all_classes(model, kept, rows):
        lacking = "a second date" if np.isinf(held.start) else "a class"
        note(f"Warning: Without the latest rows, a fit lacks {lacking}. Give --test for a score.")
        return None
    since = f"from {held.shown} on"
    note(f"Fitting again without the rows {since}, to score on them...")
    try:
        trial = fit_again(kept)
    except ValueError as error:  # Such as a cycle that only all the rows span.
        note(f"Warning: The earlier rows give no fit, so give --test for a score. {error}")
        return None
    held_out = say_held_out(trial, held.part(rows, held=True), f"{since}, {_LEFT_OUT}")
    say_lost_cycles(model, trial)
    return held_out


def _without_groups(
    model: Any, held: HeldGroups, rows: Dataset, fit_again: FitAgain
) -> HeldOut | None:
    if rows.has_lifetimes:
        held = held.with_events(rows)
    kept = held.part(rows, held=False)
    if not (len(held.places) and _has_all_classes(model, kept, rows)):
        _say_too_few("groups with events" if rows.has_lifetimes else "groups")
        return None
    groups = counted(len(held.places), "group")
    note(f"Fitting again without {groups}, to score on them...")
    return say_held_out(fit_again(kept), held.part(rows, held=True), f"of {groups} {_LEFT_OUT}")


def _without_a_part(model: Any, rows: Dataset, fit_again: FitAgain) -> HeldOut | None:
    """A fifth of the rows: of each class, or of those with and without an event."""
    if rows.has_lifetimes:
        strata = pd.Series(rows.events.to_numpy())
        scarce, count = "events", strata.sum()
    else:
        strata = pd.Series(rows.y.to_numpy() if is_classifier(model) else np.zeros(len(rows.X)))
        scarce, count = "rows", strata.value_counts().head(2).min()
    if count < _ONE_IN:
        _say_too_few(scarce)
        return None
    part = strata.groupby(strata).sample(frac=1 / _ONE_IN, random_state=0)
    held = strata.index.isin(part.index)
    note(f"Fitting again without {counted(held.sum(), 'row')}, to score on them...")
    if presenter_of(fitted_record(model)).counts_events:
        return say_held_out(*_intensity_trial(model, rows, held), _LEFT_OUT)
    return say_held_out(fit_again(rows.where(~held)), rows.where(held), _LEFT_OUT)


def _without_a_part_on_dask(model: Any, rows: Dataset, fit_again: FitAgain) -> HeldOut | None:
    if fitted_record(model).n_rows < _LEAST_ROWS_ON_DASK:
        _say_too_few("rows")
        return None
    kept, held = _drawn_part(rows, held=False), _drawn_part(rows, held=True)
    if rows.has_lifetimes and not (held.has_events() and kept.has_events()):
        _say_too_few("events")
        return None
    note("Fitting again without a fifth of the rows, to score on them...")
    return say_held_out(fit_again(kept), held, _LEFT_OUT)


def _drawn_part(rows: Dataset, *, held: bool) -> Dataset:
    return Dataset(
        *(v if v is None else v.map_partitions(_drawn, held, meta=v._meta) for v in rows)
    )


def _drawn(cells: Any, held: bool, partition_info: Any = None) -> Any:
    """Seeded by the partition's number, so that X, y and the weights keep the same rows."""
    rng = np.random.default_rng(partition_info["number"])
    return cells[(rng.integers(_ONE_IN, size=len(cells)) == 0) == held]


def _has_all_classes(model: Any, kept: Dataset, rows: Dataset) -> bool:
    if not is_classifier(model):
        return True
    has_all = kept.y.nunique() == rows.y.nunique()
    return bool(has_all.compute() if is_dask(kept.y) else has_all)


def _say_too_few(what: str) -> None:
    note(f"Warning: There are too few {what} to hold some out. Give --test for a score.")


def _intensity_trial(model: Any, rows: Dataset, held: Any) -> tuple[Any, Dataset]:
    """A fit without the held events, and those events.

    Each part is weighted to stand for all the events, so that its rate is the model's. The trial
    keeps the model's window: one guessed from its own events could exclude the others.
    """
    record: Any = fitted_record(model)
    events = record.schema.encode(rows.X)
    weights = 1 / np.where(held, held.mean(), 1 - held.mean())
    if rows.weights is not None:
        weights *= rows.weights.to_numpy()
    trial = clone(model).set_params(bounds=dict(enumerate(record.density.bounds)))
    trial.fit(events[~held], sample_weight=weights[~held])
    trial._adopt(replace(fitted_record(trial), schema=record.schema))
    return trial, Dataset(rows.X[held], None, weights[held])
