"""A survival model at its horizon, where it is a sum of terms under a log link."""

import numpy as np

from glasskern.model.computation import compute_rows
from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.mean import MeanHead
from glasskern.model.record import PredictionRecord
from glasskern.runtime.values import replace


def at_horizon(record: PredictionRecord) -> PredictionRecord:
    """H(horizon) = exp(log H₀(horizon) + the columns' effects), if no effect changes with time."""
    time, predictor = len(record.schema.columns), record.predictor(LINEAR)
    if changing := [key[0] for key in predictor.keys if key[1:] == (time,)]:
        raise ValueError(
            f"The effect of column {record.schema.names[changing[0]]!r} changes with time, so no "
            "one table gives the prediction. Fit an AdditiveSurvival with proportional=True."
        )
    baseline = replace(predictor.without_profiles(), terms=(predictor.term((time,)),), offset=None)
    hazard = compute_rows(record.head.outputs, np.zeros((1, time)), [baseline], record.derived)
    steady = predictor.without_uncertainty().without_feature(time)
    steady = replace(steady, intercept=float(np.log(hazard["prediction"][0])))
    return replace(record, predictors=(steady,), head=MeanHead("log", "poisson"), derived=())
