"""What the SATURNN estimators share: their arguments, scaling, and the form of their result."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from glasskern.additive.terms.knots import choose_knots
from glasskern.estimators.fitting.cautions import warn_of_squeezed_columns
from glasskern.estimators.shared.sum_of_terms import SumOfTermsClassifier
from glasskern.functions.axes import NumberAxis, slot_weights
from glasskern.functions.curves import Curve
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term, TermProfile
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.rows.training import TrainingSet
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.arguments import check_count, check_flag, check_positive, check_seed
from glasskern.runtime.values import Floats
from glasskern.saturnn.neurons import Start
from glasskern.saturnn.scaling import Scale, column_scales, refuse_unscalable

# The most values at which `curve` lists a term. The curve itself may have a knot at every row.
_LISTED_VALUES = 128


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

    def _survey(
        self, training: TrainingSet
    ) -> tuple[LocalBatches[Batch], list[ValueWeights], list[Scale]]:
        """The rows, a summary of each column, and each column's map to [−radius, radius]."""
        refuse_unscalable(training.whole.X, training.schema.names, self.scale)
        table, summaries = LocalBatches.of(training.whole), list(training.values.values())
        if self.scale:
            warn_of_squeezed_columns(training)
        return table, summaries, column_scales(summaries, self.radius, self.scale)


def centred_predictor(
    name: str,
    constant: float,
    curves: Iterable[tuple[Curve, Floats]],
    training: TrainingSet,
    summaries: Sequence[ValueWeights],
    freedoms: Sequence[float] | None = None,
) -> Predictor:
    """Move each curve's mean into the intercept. A curve comes with its values at the rows."""
    terms, weights = [], training.whole.weights
    for j, (curve, effects) in enumerate(curves):
        mean = float(effects[0] + np.average(effects - effects[0], weights=weights))
        spread = float(np.sqrt(np.average((effects - mean) ** 2, weights=weights)))
        axis = NumberAxis(choose_knots(summaries[j], _LISTED_VALUES).values)
        freedom = None if freedoms is None else freedoms[j]
        constant += mean
        at_slots = slot_weights(axis, training.whole.X[:, j], weights)
        profile = TermProfile((axis,), at_slots, spread, freedom)
        terms.append(Term((j,), curve.shifted(-mean), profile))
    return Predictor(name, float(constant), tuple(terms))
