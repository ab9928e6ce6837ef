"""`validate`: a model's scores with their intervals, its calibration and its use, as frames."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from sklearn.model_selection import check_cv
from sklearn.utils import Bunch

from glasskern.estimators.base import Estimator, fitted_record
from glasskern.metrics.scored_rows import weight_exponent
from glasskern.model.reading.outcomes import has_outcomes
from glasskern.runtime.arguments import check_level
from glasskern.runtime.progress import Progress, progress_bar, silent
from glasskern.runtime.warning import warn
from glasskern.runtime.words import counted
from glasskern.tables.frames import is_dask_frame
from glasskern.validation.by_columns import by_columns
from glasskern.validation.challenger import given_with_challenger, is_model
from glasskern.validation.cross_validation import cross_validated, whole_fit
from glasskern.validation.family_advice import family_advice
from glasskern.validation.parts import Reading
from glasskern.validation.scorers import scorer_of
from glasskern.validation.validation import Validation


def validate(
    model: Any,
    X: Any,
    y: Any,
    *,
    by: Any = None,
    against: Any = None,
    sample_weight: Any = None,
    cv: Any = None,
    times: Any = None,
    cause: Any = None,
    level: float = 0.95,
) -> Any:
    """Measure a model on rows that it was not fitted on, or by cross-validation.

    Returns frames, as attributes and by key. One that has no meaning for the model is absent.
    Every model has `scores`, with confidence intervals, and with `by` also `subgroups`. Means and
    classes have `calibration`, `calibration_curve`, `actual_expected` and `lift`, and two classes
    have `decision`. With an exposure, values are rates, and groups hold about equal exposure.

    An `AdditiveRegressor` also gets its randomised quantile `residuals`; the `rootogram`, of
    observed against expected counts; and `advice`, which is None unless another family would
    clearly fit better.

    A survival model is scored by its risks at `times`: the time-dependent AUC, the concordance, the
    Brier score and observed/expected. It has the frames of two classes but `lift`, by `time`.

    Args:
        model: Any glasskern model. Without `cv`, it must be fitted.
        X: The rows, which may hold more columns than a fitted model reads. Without `cv`, X, y and
            the weights may be on Dask.
        y: Their outcomes. For a density or an intensity, None.
        by: The columns of X for `subgroups` and `actual_expected`. By default, the latter has
            those that the model reads.
        against: A challenger model, or its means, probabilities or risks. It is scored too, with
            the paired differences, and `lift` adds the double lift. Probabilities are as
            `predict_proba` gives them, or for two classes just those of `classes_[1]`.
        sample_weight: The rows' weights. They count rows only if the model has `frequency_weights`.
        cv: A number of folds, or a scikit-learn splitter. The model and any challenger model are
            fitted afresh without each fold, by the same steps, and predict that fold.
        times: For a survival model, when to measure it. By default that is `horizon_`, or the last
            event of rows that are not followed so long.
        cause: Under competing risks, the one to measure. None is any cause.
        level: That of the confidence intervals.
    """
    by = list(by) if isinstance(by, Iterator) else by
    asked = {"by": by, "against": against, "cv": cv, "times": times, "cause": cause}
    is_shown = cv is not None and bool(getattr(model, "verbose", False))
    with progress_bar("validate", is_shown) as progress:
        checks = validation_of(model, X, y, sample_weight, level=level, progress=progress, **asked)
    for message in row_warnings(checks).values():
        warn(message)
    found = checks.frames(has_subgroups=by is not None)
    if has_outcomes(record := checks.scorer.record):
        found["advice"] = family_advice(record, checks.rows)
    return Bunch(**found)


def validation_of(
    model: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    by: Any = None,
    against: Any = None,
    cv: Any = None,
    times: Any = None,
    cause: Any = None,
    level: float = 0.95,
    progress: Progress = silent,
    in_model_order: bool = False,
) -> Validation:
    """What `validate` reads its frames from. `progress` hears of each fit.

    Given probabilities follow `classes_`, as those of `predict_proba` do. The command's are
    `in_model_order`, as it writes them. The two differ only for ordered classes.
    """
    check_level("level", level)
    if cv is not None:
        cv = check_cv(cv) if isinstance(cv, list | Iterator) else cv
        fitted = partial(whole_fit, X=X, y=y, weights=sample_weight, cv=cv, progress=progress)
        model = fitted(model)
        against = fitted(against) if isinstance(against, Estimator) else against
    record, name = fitted_record(model), type(model).__name__
    scorer = scorer_of(record).at(times, cause)
    if y is not None and not scorer.has_target:
        raise ValueError(f"{name} has no target. Give None for y.")
    if by is not None and scorer.counts_events:
        raise ValueError(f"{name} is scored on all the events of its window, so by is not for it.")
    refitted = against if cv is not None and is_model(against) else None
    as_given = against if refitted is None else None
    classes = tuple(model.classes_.tolist()) if record.classes and not in_model_order else ()
    given, challenger = given_with_challenger(scorer, X, y, sample_weight, as_given, name, classes)
    reading = Reading(
        scorer.for_rows(given),
        by_columns(record, given, by) if by is not None or scorer.has_outcomes else [],
        name,
        0 if scorer.counts_events else weight_exponent(given),
        bool(getattr(model, "frequency_weights", False)),
        1 if is_dask_frame(X) else None,  # Dask runs a task on each core already.
    )
    if cv is None:
        parts = given.batches.map(partial(reading.part, challenger=challenger)).held()
        return Validation(reading, given, parts, level)
    return cross_validated(model, reading, given, X, cv, refitted, level, progress)


def row_warnings(checks: Validation, table: str = "X") -> dict[str, str]:
    """A warning for each kind of `doubtful_rows` that there is, and for the `cautions`."""
    counts = checks.doubtful_rows
    why = (
        "A law may rule out a 0 if training had none, a negative amount, or a count that is no "
        "whole number."
        if checks.scorer.has_target
        else "A density rules out rows beyond its bounds, and may rule out new levels."
    )
    said = {
        "fitted": f"{table} has {counted(counts['fitted'], 'row')} within the dates of training, "
        "which the model follows closely. To measure its forecasts, give only later rows, or use "
        "backtest.",
        "impossible": f"The model takes the outcome of {counted(counts['impossible'], 'row')} for "
        f"impossible, so its log score is -inf. {why}",
    }
    found = {kind: text for kind, text in said.items() if counts[kind]}
    return found | {text: text for text in checks.cautions}
