"""Honest scores for `fit`: on a test file, or on rows that a second fit is made without.

The saved model is fitted on all the rows, so it cannot be scored on any of them.
"""

import warnings
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from glasskern.cli.fitting.summary import cycles_of
from glasskern.cli.messages import note, say_table, working
from glasskern.cli.reading.targets import Target, fit_rows
from glasskern.estimators.base import fitted_record
from glasskern.reporting.report import report, write_page
from glasskern.runtime.words import counted
from glasskern.tables.frames import is_dask
from glasskern.validation.folds import NoFold, Rows, hold_out, refit
from glasskern.validation.scorers import scorer_of
from glasskern.validation.validation import HeldOutRows


class HeldOut(NamedTuple):
    """Rows, and the model that was scored on them.

    If that is a second fit, `second_fit` says so, in words that follow the count of the rows.
    """

    model: Any
    rows: Rows
    second_fit: str | None = None


def on_test_rows(model: Any, rows: Rows, path: Path | None) -> HeldOut:
    _say_scores(model, rows, f"of {path}")
    presenter = scorer_of(fitted_record(model))
    if rows.y is None and (outside := presenter.count_outside(rows.for_scoring())):
        note(
            f"Warning: {path} has {counted(outside, 'row')} outside the model's bounds, so the "
            "score is -inf. Widen them with --set bounds."
        )
    return HeldOut(model, rows)


def of_second_fit(model: Any, target: Target | None, rows: Rows) -> HeldOut | None:
    """Where no rows can be held out, print why and return None."""
    try:
        with _without_warnings():  # The fit has given them.
            fold = hold_out(model, rows)
    except NoFold as error:
        note(f"Warning: {error} Give --test for a score.")
        return None
    source = "left out of a second fit"
    if fold.start:
        held, source = f"the rows from {fold.start} on", f"from {fold.start} on, {source}"
    elif fold.n_groups:
        held = counted(fold.n_groups, "group")
        source = f"of {held} {source}"
    else:
        held = "a fifth of the rows" if is_dask(rows.X) else counted(len(fold.test.X), "row")
    note(f"Fitting again without {held}, to score on them...")
    with _without_warnings():  # They would speak of a model that nobody gets.
        try:
            twin, test = refit(model, fold, partial(fit_rows, target))
        except ValueError as error:
            if not fold.start:
                raise
            # A cycle may be one that only all the rows span.
            note(f"Warning: The earlier rows give no fit, so give --test for a score. {error}")
            return None
        _say_scores(twin, test, source)
    if fold.start:
        ours, theirs = ({cycle.name for cycle in cycles_of(each)} for each in (model, twin))
        for name in sorted(ours - theirs):
            note(
                f"Warning: The earlier rows are too few for the cycle {name!r}, so the scores are "
                "of a model without it."
            )
    return HeldOut(twin, test, source)


def write_report(model: Any, path: Path, held_out: HeldOut | None) -> None:
    """With the scores that `fit` has just printed."""
    with working(f"Writing {path}"):
        if held_out is None:
            report(model, path)
        elif not (held_out.second_fit or is_dask(held_out.rows.X)):
            X, y, weights = held_out.rows
            report(model, path, X, y, sample_weight=weights)
        else:
            scored, rows, second_fit = held_out
            presenter, is_weighted = scorer_of(fitted_record(scored)), rows.weights is not None
            with _without_warnings():  # These rows have had theirs.
                test = presenter.scored(rows.for_scoring())
                write_page(model, path, HeldOutRows(presenter, test, is_weighted, second_fit))


def _say_scores(model: Any, rows: Rows, source: str) -> None:
    presenter, given = scorer_of(fitted_record(model)), rows.for_scoring()
    scored = f"{counted(given.n_rows, 'row')} {source}"
    if scores := presenter.scores(given):
        say_table(f"Held-out scores, on {scored}:", [(n, f"{v:.4g}") for n, v in scores.items()])
        if rows.has_lifetimes and is_dask(rows.y):
            note("The Brier score needs its rows in memory. For it, give report a held-out file.")
    else:  # Only those of lifetimes can all be undefined.
        note(f"Warning: The {scored} have too few events for a score.")
    if coverage := presenter.coverage(given):
        say_table(
            "Held-out coverage, the share of those outcomes at or below each quantile:",
            [(f"q{level}", f"{share:.3f}") for level, share in coverage.items()],
        )


def _without_warnings() -> warnings.catch_warnings:
    return warnings.catch_warnings(action="ignore", category=UserWarning)
