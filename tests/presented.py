"""What a fitted model's scorer says of some rows."""

from glasskern.estimators.base import fitted_record
from glasskern.rows.given import given_rows
from glasskern.validation.scorers import scorer_of


def scorer(model):
    return scorer_of(fitted_record(model))


def given(X, y=None, weights=None, **reading):
    return given_rows(X, y, weights, "Scoring", needs_target=y is not None, **reading)


def scored(model, *rows):
    return scorer(model).scored(given(*rows, read_target=scorer(model).read_y))


def held_out_scores(model, *rows):
    return scorer(model).scores(given(*rows, read_target=scorer(model).read_y))


def constant_scores(model, *rows):
    lines = scorer(model).score_lines(scored(model, *rows))
    return {name: baseline for name, _, baseline, _ in lines if baseline is not None}


def compared(model, *rows):
    return scorer(model).comparisons(scored(model, *rows).batches.whole)
