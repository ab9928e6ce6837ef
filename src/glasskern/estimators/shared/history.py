"""A changed model is a new estimator, whose history has one more entry. The old one stays."""

import copy
from typing import TypeVar

from glasskern.estimators.base import Estimator
from glasskern.model.record import Change, PredictionRecord
from glasskern.runtime.values import replace

Model = TypeVar("Model", bound=Estimator[PredictionRecord])


def with_change(model: Model, record: PredictionRecord, change: Change) -> Model:
    """A new estimator with the model's arguments and this record. They share only frozen values."""
    fresh = type(model)(**copy.deepcopy(model.get_params(deep=False)))
    return fresh._adopt(replace(record, history=(*record.history, change)))
