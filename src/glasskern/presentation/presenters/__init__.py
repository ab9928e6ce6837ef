"""Presenters: what a kind of model plots, promises, reports and is scored by.

One is chosen here, once, by the record's kind. A new head needs a presenter, and a line below.
"""

from typing import Any

from glasskern.model.record import Record
from glasskern.presentation.presenters.base import Evidence, Presenter
from glasskern.presentation.presenters.density import DensityPresenter
from glasskern.presentation.presenters.hazard import HazardPresenter
from glasskern.presentation.presenters.intensity import IntensityPresenter
from glasskern.presentation.presenters.many_classes import ManyClassesPresenter
from glasskern.presentation.presenters.mean import MeanPresenter
from glasskern.presentation.presenters.nonnegative import NonNegativePresenter
from glasskern.presentation.presenters.ordinal import OrdinalPresenter
from glasskern.presentation.presenters.quantiles import QuantilePresenter, ShapedQuantilePresenter
from glasskern.presentation.presenters.table_density import TableDensityPresenter
from glasskern.presentation.presenters.two_classes import TwoClassesPresenter
from glasskern.presentation.presenters.variance import VariancePresenter

__all__ = ["Evidence", "Presenter", "presenter_of"]

_BY_KIND: dict[str, type[Presenter[Any]]] = {
    "mean": MeanPresenter,
    "logit": TwoClassesPresenter,
    "softmax": ManyClassesPresenter,
    "ordinal": OrdinalPresenter,
    "hazard": HazardPresenter,
    "quantiles": QuantilePresenter,
    "sorted quantiles": ShapedQuantilePresenter,
    "variance": VariancePresenter,
    "square": NonNegativePresenter,
    "density": DensityPresenter,
    "table density": TableDensityPresenter,
    "intensity": IntensityPresenter,
}


def presenter_of(record: Record) -> Presenter[Any]:
    return _BY_KIND[record.kind](record)
