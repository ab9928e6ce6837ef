"""What the SATURNN estimators share: their arguments, scaling, and the form of their result."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from glasskern.estimators.shared.sum_of_terms import SumOfTermsClassifier
from glasskern.functions.axes import NumberAxis, node_weights
from glasskern.functions.curves import Curve
from glasskern.functions.warp import Warps, warped
from glasskern.gam.terms.knots import choose_knots
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term, TermProfile
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.rows.far_values import far_value_warp
from glasskern.rows.training import TrainingSet
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.arguments import check_count, check_flag, check_positive, check_seed
from glasskern.runtime.values import Floats
from glasskern.saturnn.neurons import Start
from glasskern.saturnn.scaling import Scale, column_scales, refuse_unscalable

# The most values at which `curve` lists a term. The curve itself may have a knot at every row.
_LISTED_VALUES = 128


class Survey(NamedTuple):
    """The rows after their `warps`; and each such column's values and map to [−radius, radius]."""

    table: LocalBatches[Batch]
    summaries: list[ValueWeights]
    scales: list[Scale]
    warps: Warps


class SaturnnFamily(SumOfTermsClassifier):
    width: int
    radius: float
    scale: bool
    random_state: Any

    def _check_arguments(self) -> None:
        check_count("width", self.width)
        check_positive("radius", self.radius)
        check_flag("scale", self.scale)
        check_seed(self.random_state)

    def _draw_start(self, n_columns: int) -> Start:
        return Start.draw(self.width, n_columns, self.radius, self.random_state)

    def _survey(self, training: TrainingSet) -> Survey:
        rows, summaries = training.whole, list(training.values.values())
        refuse_unscalable(rows.X, training.schema.names, self.scale)
        warps = tuple(far_value_warp(each) if self.scale else None for each in summaries)
        summaries = [
            ValueWeights.of(warp(each.values), each.weights) if warp else each
            for each, warp in zip(summaries, warps, strict=True)
        ]
        table = LocalBatches.of(replace(rows, X=warped(rows.X, warps)))
        return Survey(table, summaries, column_scales(summaries, self.radius, self.scale), warps)


def centred_predictor(
    name: str,
    constant: float,
    curves: Iterable[tuple[Curve, Floats]],
    training: TrainingSet,
    warps: Warps,
    freedoms: Sequence[float] | None = None,
) -> Predictor:
    """Move each curve's mean into the intercept. A curve comes with its values at the rows."""
    terms, weights = [], training.whole.weights
    for j, (curve, effects) in enumerate(curves):
        mean = float(effects[0] + np.average(effects - effects[0], weights=weights))
        spread = float(np.sqrt(np.average((effects - mean) ** 2, weights=weights)))
        axis = NumberAxis(choose_knots(training.values[j], _LISTED_VALUES).values)
        freedom = None if freedoms is None else freedoms[j]
        constant += mean
        at_nodes = node_weights(axis, training.whole.X[:, j], weights)
        profile = TermProfile((axis,), at_nodes, spread, freedom)
        own = warp.before(curve) if (warp := warps[j]) else curve
        terms.append(Term((j,), own.shifted(-mean), profile))
    return Predictor(name, float(constant), tuple(terms))
