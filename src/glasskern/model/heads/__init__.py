"""Heads: from a record's predictors to its outputs.

A head is written once, over `model.operations`. Python, SQL, ONNX and the calculator all follow
from its `outputs`.
"""

from glasskern.model.heads.classes import LogitHead, OrdinalHead, SequentialHead, SoftmaxHead
from glasskern.model.heads.forms import SquareHead
from glasskern.model.heads.hazard import CompetingHead, HazardHead
from glasskern.model.heads.mean import HurdleHead, MeanHead
from glasskern.model.heads.quantiles import QuantileHead, SortedQuantileHead
from glasskern.model.heads.variance import VarianceHead

AnyHead = (
    MeanHead
    | HurdleHead
    | LogitHead
    | SoftmaxHead
    | QuantileHead
    | SortedQuantileHead
    | VarianceHead
    | SquareHead
    | OrdinalHead
    | SequentialHead
    | HazardHead
    | CompetingHead
)
