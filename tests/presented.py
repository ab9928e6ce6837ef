"""What a fitted model's presenter says of some rows."""

from glasskern.estimators.base import fitted_record
from glasskern.reporting.presenters import presenter_of
from glasskern.rows.given import given_rows


def presenter(model):
    return presenter_of(fitted_record(model))


def given(X, y=None, weights=None, **reading):
    return given_rows(X, y, weights, "Scoring", needs_target=y is not None, **reading)


def scored(model, *rows):
    return presenter(model).scored(given(*rows, read_target=presenter(model).read_y))


def held_out_scores(model, *rows):
    return presenter(model).scores(given(*rows, read_target=presenter(model).read_y))


def constant_scores(model, *rows):
    lines = presenter(model).score_lines(scored(model, *rows))
    return {name: baseline for name, _, baseline, _ in lines if baseline is not None}


def compared(model, *rows):
    return presenter(model).comparisons(scored(model, *rows).batches.whole)
