"""Honest scores for `fit`: on a test file, or on rows that further fits are made without.

The saved model is fitted on all the rows, so it cannot be scored on any of them.
"""

import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from glasskern.cli.messages import note, say_table, working
from glasskern.cli.reading.held_out import validated
from glasskern.cli.reading.targets import Target, fit_rows
from glasskern.describing import wording
from glasskern.describing.scores import score_figure, score_name
from glasskern.describing.timing import calendar_features
from glasskern.estimators.base import fitted_record
from glasskern.runtime.words import counted
from glasskern.tables.frames import is_dask
from glasskern.validation.folds import NoFold, Rows, fit_twin, hold_out
from glasskern.validation.held_out import HeldOut
from glasskern.validation.scorers import scorer_of
from glasskern.validation.validate import row_warnings

# Under so many rows, a fifth gives an AUC to no better than ±0.07, and five more fits are quick.
_FEW_ROWS, _FOLDS = 1000, 5


def on_test_rows(model: Any, rows: Rows, path: Path | None) -> HeldOut:
    say_scores(test := HeldOut.of(model, *rows), f"of {path}")
    return test


def of_further_fits(model: Any, target: Target | None, rows: Rows) -> HeldOut | None:
    """By cross-validation on a small table, but for a forecast or a rate, and else on one fold.

    Where no rows can be held out, print why and return None.
    """
    record = fitted_record(model)
    try:
        with _without_warnings():  # The fit has given them.
            fold = hold_out(model, rows)
    except NoFold as error:
        note(f"Warning: {error} Give --test for a score.")
        return None
    takes_one_fold = fold.start or is_dask(rows.X) or record.kind == "intensity"
    if not takes_one_fold and len(rows.X) < _FEW_ROWS:
        try:
            with _without_warnings():
                say_scores(test := validated(model, rows, cv=_FOLDS))
            return test
        except ValueError as error:
            note(f"Warning: {error} So the scores are of one split.")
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
            twin, test_rows = fit_twin(model, fold, partial(fit_rows, target))
            # By the model's horizon, which is printed, and not by the twin's.
            times = scorer_of(record).at(None, None).for_rows(test_rows.for_scoring()).times
            test = replace(HeldOut.of(twin, *test_rows, times=times), source=source)
        except ValueError as error:
            # A cycle may be one that only all the rows span, and a cause may have one event.
            which = "earlier" if fold.start else "other"
            note(f"Warning: The {which} rows give no fit, so give --test for a score. {error}")
            return None
        say_scores(test)
    if fold.start:
        for name in sorted(_cycles(model) - _cycles(twin)):
            note(
                f"Warning: The earlier rows are too few for the cycle {name!r}, so the scores are "
                "of a model without it."
            )
    return test


def _cycles(model: Any) -> set[str]:
    record: Any = fitted_record(model)
    return {cycle.name for cycle in calendar_features(record).values()}


def write_report(
    model: Any, path: Path, test: HeldOut | None, rows: Rows | None, future: Any = None
) -> None:
    """With the scores just printed, the drift of a test file's `rows`, and any `future` ones."""
    from glasskern.reporting.report import write_page

    with working(f"Writing {path}"), _without_warnings():  # The rows have had theirs.
        write_page(
            model, path, test, rows.for_scoring() if rows and not is_dask(rows.X) else None, future
        )


def say_scores(test: HeldOut, source: str = "") -> None:
    """`source` follows the count of the rows, if the model's own fit predicts them."""
    checks, cause = test.checks, getattr(test.scorer, "cause", None)
    named = f"{counted(test.n_rows, 'row')} {test.source or source}"
    if "time" in test.scorer.score_keys and "concordance" not in checks.scores.index:
        note(f"Warning: The {named} have too few events for a score.")
        return
    title = "Held-out scores"
    if getattr(test.scorer.record, "causes", ()):
        title += " of any cause" if cause is None else f" of cause {cause}"
    say_table(f"{title}, on {named}:", _lines(checks.scores, test))
    if coverage := test.coverage:
        say_table(
            "Held-out coverage, the share of those outcomes at or below each quantile:",
            [(f"q{level}", f"{share:.3f}") for level, share in coverage.items()],
        )
    if test.has_by and checks.subgroups is not None:
        for (column, group, n), own in checks.subgroups.groupby(
            ["column", "group", "rows"], sort=False
        ):
            lines = _lines(own.set_index(list(test.scorer.score_keys)), test)
            say_table(f"Where {column!r} is {group}, on {counted(n, 'row')}:", lines)
    said = row_warnings(checks, "The table")
    if outside := test.n_outside:
        said.pop("impossible", None)
        note(
            f"Warning: The {named} have {counted(outside, 'row')} outside the model's bounds, so "
            "the score is -inf. Widen them with --set bounds."
        )
    for doubt in said.values():
        note(f"Warning: {doubt}")


def _lines(scores: Any, test: HeldOut) -> list[list[str]]:
    interval = f"{wording.level_name(test.checks.level)} interval"
    lines = [["", "model", interval, test.scorer.baseline.name.lower()]]
    lines[0] += ["against", "difference", interval] * bool(test.challenger)
    for key, line in scores.iterrows():
        cells = [*score_figure(line), score_figure(line, "constant").value]
        if test.challenger:
            cells += [score_figure(line, "against").value, *score_figure(line, "difference")]
        lines.append(
            [score_name(key), *(each.replace("−", "-").replace("∞", "inf") for each in cells)]
        )
    return lines


def _without_warnings() -> warnings.catch_warnings:
    return warnings.catch_warnings(action="ignore", category=UserWarning)
