"""Honest scores for `fit`: on a test file, or on rows that a second fit is made without.

The saved model is fitted on all the rows, so it cannot be scored on any of them.
"""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

from glasskern.cli.messages import note, say_table, working
from glasskern.cli.reading.targets import Target, fit_rows
from glasskern.describing.timing import calendar_features
from glasskern.estimators.base import fitted_record
from glasskern.reporting.report import write_page
from glasskern.runtime.words import counted
from glasskern.tables.frames import is_dask
from glasskern.validation.folds import NoFold, Rows, hold_out, refit
from glasskern.validation.scorers import scorer_of
from glasskern.validation.validation import HeldOutRows


def on_test_rows(model: Any, rows: Rows, path: Path | None) -> HeldOutRows:
    test = _say_scores(model, rows, f"of {path}")
    if outside := test.scorer.count_outside(test.rows):
        note(
            f"Warning: {path} has {counted(outside, 'row')} outside the model's bounds, so the "
            "score is -inf. Widen them with --set bounds."
        )
    return test


def of_second_fit(model: Any, target: Target | None, rows: Rows) -> HeldOutRows | None:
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
            twin, test_rows = refit(model, fold, partial(fit_rows, target))
        except ValueError as error:
            if not fold.start:
                raise
            # A cycle may be one that only all the rows span.
            note(f"Warning: The earlier rows give no fit, so give --test for a score. {error}")
            return None
        test = _say_scores(twin, test_rows, source)
    if fold.start:
        ours, theirs = (calendar_features(each._fitted).values() for each in (model, twin))
        for name in sorted({cycle.name for cycle in ours} - {cycle.name for cycle in theirs}):
            note(
                f"Warning: The earlier rows are too few for the cycle {name!r}, so the scores are "
                "of a model without it."
            )
    return test._replace(second_fit=source)


def write_report(
    model: Any, path: Path, test: HeldOutRows | None, rows: Rows | None, future: Any
) -> None:
    """With the scores just printed, the drift of a test file's `rows`, and any `future` ones."""
    with working(f"Writing {path}"), _without_warnings():  # The rows have had theirs.
        write_page(
            model, path, test, rows.for_scoring() if rows and not is_dask(rows.X) else None, future
        )


def _say_scores(model: Any, rows: Rows, source: str) -> HeldOutRows:
    scorer = scorer_of(fitted_record(model))
    scored = scorer.scored(rows.for_scoring())
    named = f"{counted(scored.n_rows, 'row')} {source}"
    if scores := scorer.own_scores(scored):
        say_table(f"Held-out scores, on {named}:", [(n, f"{v:.4g}") for n, v in scores.items()])
        if rows.has_lifetimes and is_dask(rows.y):
            note("The Brier score needs its rows in memory. For it, give report a held-out file.")
    else:  # Only those of lifetimes can all be undefined.
        note(f"Warning: The {named} have too few events for a score.")
    if coverage := scorer.coverage(scored):
        say_table(
            "Held-out coverage, the share of those outcomes at or below each quantile:",
            [(f"q{level}", f"{share:.3f}") for level, share in coverage.items()],
        )
    return HeldOutRows(scorer, scored, rows.weights is not None)


def _without_warnings() -> warnings.catch_warnings:
    return warnings.catch_warnings(action="ignore", category=UserWarning)
