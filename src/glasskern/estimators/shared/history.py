"""A changed model is a new estimator, whose history has one more entry. The old one stays."""

import copy
from typing import Any, TypeVar

from glasskern.estimators.base import Estimator
from glasskern.model.record import Change, PredictionRecord
from glasskern.runtime.stored import Stored, store
from glasskern.runtime.values import replace

Model = TypeVar("Model", bound=Estimator[PredictionRecord])


def on_record(**arguments: Any) -> Stored:
    """None if a file can't hold them. The change is then made all the same, but not repeatable."""
    try:
        return store(arguments, "")
    except ValueError:
        return None


def with_change(model: Model, record: PredictionRecord, change: Change) -> Model:
    """A new estimator with the model's arguments and this record. They share only frozen values."""
    fresh = type(model)(**copy.deepcopy(model.get_params(deep=False)))
    return fresh._adopt(replace(record, history=(*record.history, change)))
