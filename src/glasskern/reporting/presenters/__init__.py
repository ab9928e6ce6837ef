"""Presenters: what a kind of model plots, promises, reports and is scored by.

One is chosen here, once, by the record's kind. A new head needs a presenter, and a line below.
"""

from typing import Any

from glasskern.model.record import Record
from glasskern.reporting.presenters.base import Evidence, Presenter
from glasskern.reporting.presenters.density import DensityPresenter
from glasskern.reporting.presenters.hazard import HazardPresenter
from glasskern.reporting.presenters.intensity import IntensityPresenter
from glasskern.reporting.presenters.many_classes import ManyClassesPresenter
from glasskern.reporting.presenters.mean import MeanPresenter
from glasskern.reporting.presenters.nonnegative import NonNegativePresenter
from glasskern.reporting.presenters.ordinal import OrdinalPresenter
from glasskern.reporting.presenters.quantiles import QuantilePresenter, ShapedQuantilePresenter
from glasskern.reporting.presenters.table_density import TableDensityPresenter
from glasskern.reporting.presenters.two_classes import TwoClassesPresenter
from glasskern.reporting.presenters.variance import VariancePresenter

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
