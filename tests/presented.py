"""What a fitted model's scorer says of some rows."""

from glasskern.estimators.base import fitted_record
from glasskern.validation.scorers import scorer_of
from glasskern.validation.validate import validation_of


def scorer(model):
    return scorer_of(fitted_record(model))


def scored(model, *rows):
    return validation_of(model, *rows).rows


def held_out_scores(model, *rows, column="model"):
    """Without those of calibration, and of a whole law."""
    checks = validation_of(model, *rows)
    names = [score.name for score in checks.scorer.all_scores(checks.rows)]
    return checks.scores.loc[names, column].dropna().to_dict()


def constant_scores(model, *rows):
    return held_out_scores(model, *rows, column="constant")


def compared(model, *rows):
    return scorer(model).comparisons(scored(model, *rows).batches.whole)
