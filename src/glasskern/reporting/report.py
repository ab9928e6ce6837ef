"""The report: one HTML file that needs no network, for a reader who does not run Python."""

from collections.abc import Iterator
from typing import Any

from glasskern.estimators.base import fitted_record
from glasskern.rows.given import GivenRows, given_rows
from glasskern.runtime.progress import progress_bar
from glasskern.runtime.writing import FilePath, replacing
from glasskern.tables.frames import as_list, is_dask_frame
from glasskern.validation.held_out import HeldOut
from glasskern.validation.scorers import scorer_of


def report(
    model: Any,
    path: FilePath,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    by: Any = None,
    against: Any = None,
    cv: Any = None,
    times: Any = None,
    cause: Any = None,
    level: float = 0.95,
    previous: Any = None,
) -> None:
    """Write one HTML file: what the model predicts and promises, what drives it, and every term.

    A model of a target also gets a what-if calculator.

    Given X and y, the report adds what `validate` finds on those rows: scores with confidence
    intervals, calibration, lift and any decision curve. Actual against expected stands beside each
    term, with the worst misses marked. Given X, with or without y, it shows how far those rows have
    drifted from training. Give rows that the model was not fitted on, or the training rows and
    `cv`.

    The further arguments are those of `validate`. `by` adds the scores of subgroups, and actual
    against expected by those columns of X, which the model need not read. `against` adds a
    challenger's scores, the paired differences, and the double lift. `previous` is an earlier
    model: the report adds what `compare` finds on X, with a picture of each term in both.

    A model with a `time` shows those rows as a series, beside its forecast. A survival model stands
    beside Kaplan-Meier's curve, or each cause beside Aalen-Johansen's. A density or an intensity is
    scored on X alone. The density of a table with categories, point masses or missing values sets
    its samples beside those rows.
    """
    scorer, name = scorer_of(fitted_record(model)), type(model).__name__
    if not scorer.has_target:
        if y is not None:
            raise ValueError(f"{name} has no target. Give X without y.")
    elif X is None and y is not None:
        raise ValueError("report got y without X; it needs both to score the model.")
    if X is None and sample_weight is not None:
        raise ValueError("sample_weight weights the rows of X and y, but report got neither.")
    if previous is not None and X is None:
        raise ValueError("previous is compared with the model on rows, so give X too.")
    earlier = None if previous is None else (previous, X)
    is_scored = X is not None and (y is not None or not scorer.has_target)
    by = list(by) if isinstance(by, Iterator) else by
    asked = {"by": by if as_list(by) else None, "against": against, "cv": cv}
    asked |= {"times": times, "cause": cause, "level": None if level == 0.95 else level}
    if not is_scored:
        if ignored := [key for key, value in asked.items() if value is not None]:
            raise ValueError(
                f"{ignored[0]} compares predictions with outcomes, so give X and y too."
            )
        rows = None if X is None else given_rows(X, y, sample_weight, name, needs_target=False)
        return write_page(model, path, None, rows, previous=earlier)
    if is_dask_frame(X):
        raise TypeError("A report takes rows in memory, but X is a Dask frame. Compute a sample.")
    with progress_bar("report", cv is not None and bool(model.verbose)) as progress:
        test = HeldOut.of(model, X, y, sample_weight, **asked | {"level": level}, progress=progress)
    write_page(model, path, test, test.checks.given if cv is None else None, previous=earlier)


def write_page(
    model: Any,
    path: FilePath,
    test: HeldOut | None,
    new: GivenRows | None,
    future: Any = None,
    previous: tuple[Any, Any] | None = None,
) -> None:
    """With the scores of `test` rows, the drift of `new` ones and the forecast of `future` ones.

    `previous` is an earlier model, and the rows on which to compare the two.
    """
    from glasskern.reporting.page.whole import whole_page

    page = whole_page(model, test, new, future, previous)
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))
