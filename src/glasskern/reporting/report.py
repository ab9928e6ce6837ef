"""The report: one HTML file that needs no network, for a reader who does not run Python."""

from collections.abc import Iterator
from typing import Any

from glasskern.estimators.base import fitted_record
from glasskern.metrics.scored_rows import weight_exponent
from glasskern.rows.given import GivenRows, given_rows
from glasskern.runtime.writing import FilePath, replacing
from glasskern.tables.frames import as_list, is_dask_frame
from glasskern.validation.by_columns import by_columns
from glasskern.validation.challenger import given_with_challenger
from glasskern.validation.parts import Reading
from glasskern.validation.scorer import Scorer
from glasskern.validation.scorers import scorer_of
from glasskern.validation.validation import HeldOutRows, Validation


def report(
    model: Any,
    path: FilePath,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    by: Any = None,
    against: Any = None,
) -> None:
    """Write one HTML file: what the model predicts and promises, what drives it, and every term.

    A model of a target also gets a what-if calculator.

    Given X and y, the report adds the model's scores on those rows, beside those of a constant
    prediction. It also shows calibration, lift, and actual against expected beside each term, with
    the worst misses marked. Given X, with or without y, it shows how far those rows have drifted
    from training. Give rows that the model was not fitted on. `sample_weight` weights those rows.

    `by` and `against` are as in `validate`. `by` adds actual against expected by those columns of
    X, which the model need not read. `against` adds a challenger's scores, and the double lift.

    A model with a `time` shows those rows as a series, beside its forecast. A survival model stands
    beside Kaplan-Meier's curve. A density or an intensity is scored on X alone. The density of a
    table with categories, point masses or missing values sets its samples beside those rows.
    """
    scorer, name = scorer_of(fitted_record(model)), type(model).__name__
    if not scorer.has_target:
        if y is not None:
            raise ValueError(f"{name} has no target. Give X without y.")
    elif X is None and y is not None:
        raise ValueError("report got y without X; it needs both to score the model.")
    if X is None and sample_weight is not None:
        raise ValueError("sample_weight weights the rows of X and y, but report got neither.")
    is_scored = X is not None and (y is not None or not scorer.has_target)
    by = list(by) if isinstance(by, Iterator) else by
    if by is not None and not scorer.has_outcomes:
        raise ValueError(
            f"by compares outcomes with means or probabilities, which {name} does not give. "
            "Without by, the report checks each column that the model reads."
        )
    if not is_scored and not (by is None and against is None):
        raise ValueError("by and against compare predictions with outcomes, so give X and y too.")
    if X is None:
        return write_page(model, path, None, None)
    if is_scored and is_dask_frame(X):
        raise TypeError("A report takes rows in memory, but X is a Dask frame. Compute a sample.")
    if not is_scored:
        return write_page(
            model, path, None, given_rows(X, y, sample_weight, name, needs_target=False)
        )
    if against is not None and not scorer.takes_challenger:
        raise ValueError(
            f"against is for a model of one mean or of two classes, and this {name} is neither. "
            "validate compares it with a challenger."
        )
    given, _ = given_with_challenger(scorer, X, y, sample_weight, against, name)
    test = _held_out(scorer, given, name, sample_weight is not None, by, against)
    write_page(model, path, test, given)


def write_page(
    model: Any, path: FilePath, test: HeldOutRows | None, new: GivenRows | None, future: Any = None
) -> None:
    """With the scores of `test` rows, the drift of `new` ones and the forecast of `future` ones."""
    from glasskern.reporting.page.whole import whole_page

    page = whole_page(model, test, new, future)
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _held_out(
    scorer: Scorer[Any], given: GivenRows, name: str, is_weighted: bool, by: Any, against: Any
) -> HeldOutRows:
    if against is None and not as_list(by):
        return HeldOutRows(scorer, scorer.scored(given, name), is_weighted)
    columns = by_columns(scorer.record, given, by) if as_list(by) else []
    checks = Validation.of(Reading(scorer, columns, name, weight_exponent(given)), given)
    challenge = None if against is None else checks.challenge(against)
    return HeldOutRows(scorer, checks.rows, is_weighted, None, checks.comparisons(), challenge)
