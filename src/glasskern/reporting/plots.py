"""Pictures of a fitted model."""

from typing import TYPE_CHECKING, Any

from glasskern.estimators.base import fitted_record

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(
    model: Any, term: Any = None, *, by: Any = None, row: Any = None, predictor: Any = "mean"
) -> "Figure":
    """Draw every column and the 12 strongest interactions, on one scale; or the term named.

    Grey bars show where the training data lie. The effects of missing values, special codes, pooled
    levels and far outliers stand beside the curve, and shading is a 90% confidence interval. A
    pair, as in `term=("a", "b")`, is a heat map. A triple is a few, with one column held at a few
    values; among all the terms, only its strongest is drawn. With more than two classes, each has
    its own line or maps. A pair of latitude and longitude is a map of their whole effect.

    `by` names a column that `term` pairs with, and draws both together, with a line for each of its
    levels. `row` is a table of one row, and draws a waterfall of its `explain(by="column")`.

    Ordered classes show odds ratios, and a survival model hazard ratios, on a log scale. Its term
    "(time)" is the baseline hazard, and a pair with that is a hazard ratio over time, or the
    cumulative hazard of each stratum. A pair with "(cut)" is its column's whole effect, with a line
    for each cut between ordered classes.

    A density or an intensity is a curve, contours or a grid of pairs, and `term` picks a column or
    a pair. A non-negative regression is its prediction along each column, the others at their
    medians. The density of a table with categories, point masses or missing values is shown by
    seeded samples: each column beside its training shares, and the most dependent pairs.

    A quantile or variance model is a fan chart along the column that moves it most, with its
    coverage and what drives its centre and its spread. `term` gives the fan along that column.

    A model with a `time` leads with its fitted series and forecast, at typical values of the other
    columns. A cycle is a term, as in `term="when (week)"`.

    `predictor` is "zero" for a hurdle's odds ratios of a 0, and "dispersion" for the factors on a
    varying one. Beside a hurdle, "mean" is the size of an outcome that is not 0. Under competing
    risks it is a cause, and by default all causes stand side by side.

    The figure is not known to pyplot: show it in a notebook, or call its `savefig`.
    """
    from glasskern.reporting.drawing.canvas import styled
    from glasskern.reporting.kinds import LAYOUTS, sums
    from glasskern.reporting.sections.series import add_series
    from glasskern.reporting.waterfall import waterfall

    record = fitted_record(model)
    if row is not None and not (term is None and by is None):
        raise ValueError("row draws all the columns of one row, so it takes no term and no by.")
    if by is not None and (term is None or isinstance(term, tuple | list)):
        raise ValueError('by needs one column as the term, as in plot(model, "age", by="sex").')
    with styled():
        if row is not None or by is not None:
            if not (hasattr(model, "explain") and (predicts := record.as_prediction())):
                raise ValueError(f"row and by take a sum of terms, not a {type(model).__name__}.")
            if by is None:
                return waterfall(predicts, row, predictor)
            return sums.figure_by(predicts, term, by, predictor)
        if predictor != "mean":
            if not (predicts := record.as_prediction()):
                raise ValueError("predictor is for a sum of terms, and a density has none.")
            return sums.figure(predicts, term, predictor)
        canvas = LAYOUTS[record.kind].figure(record, term)
        if term is None and (predicts := record.as_prediction()):
            add_series(canvas, predicts)
    return canvas
