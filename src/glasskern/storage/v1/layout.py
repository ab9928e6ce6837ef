"""The fields of a version 1 file. Users hold such files, so nothing here may change.

No class of today's record takes part in parsing, and so those are free to move on. The structs
state types only: `upgrade` and the record that it builds check that the sizes agree.
"""

from typing import Any, Literal

import msgspec
import numpy as np

from glasskern.runtime.values import Floats
from glasskern.storage.arrays import from_lists


class StructV1(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    pass


class ColumnV1(StructV1, frozen=True):
    name: str | int
    kind: Literal["number", "date", "time", "duration", "text", "code", "boolean"]
    levels: tuple[str, ...] = ()
    pooled: int = 0
    special: tuple[float, ...] = ()
    zone: str | None = None


class SchemaV1(StructV1, frozen=True):
    columns: tuple[ColumnV1, ...]


class CertificateV1(StructV1, frozen=True):
    objective: float
    gap: float | None
    converged: bool
    iterations: int


class NumberAxisV1(StructV1, frozen=True, tag="numbers"):
    knots: Floats
    special: Floats = msgspec.field(default_factory=lambda: np.empty(0))
    straight: bool = False


class LevelAxisV1(StructV1, frozen=True, tag="levels"):
    n_levels: int


AxisV1 = NumberAxisV1 | LevelAxisV1


class CurveV1(StructV1, frozen=True, tag="curve"):
    knots: Floats
    pieces: Floats
    missing: float = 0.0
    special: Floats = msgspec.field(default_factory=lambda: np.empty(0))
    special_effects: Floats = msgspec.field(default_factory=lambda: np.empty(0))
    unit: float | msgspec.UnsetType = msgspec.UNSET


class LevelTableV1(StructV1, frozen=True, tag="levels"):
    effects: Floats
    other: float
    missing: float


class SurfaceV1(StructV1, frozen=True, tag="surface"):
    axes: tuple[AxisV1, AxisV1]
    effects: Floats


class TermV1(StructV1, frozen=True):
    columns: tuple[int, ...]
    function: CurveV1 | LevelTableV1 | SurfaceV1


class TermSumV1(StructV1, frozen=True):
    intercept: float
    terms: tuple[TermV1, ...]


class TermProfileV1(StructV1, frozen=True):
    axes: tuple[AxisV1, ...]
    weights: Floats
    importance: float
    degrees_of_freedom: float | None = None
    shape: tuple[str, ...] = ()
    errors: Floats | None = None


class TermNoiseV1(StructV1, frozen=True):
    shared: tuple[Floats, ...]
    alone: Floats


class UncertaintyV1(StructV1, frozen=True):
    terms: tuple[TermNoiseV1, ...]
    root: Floats


class ScoreV1(StructV1, frozen=True):
    """What is now a predictor. Its profiles and uncertainties are in the order of its terms."""

    function: TermSumV1
    profiles: tuple[TermProfileV1, ...]
    uncertainty: UncertaintyV1 | None = None


class HistogramV1(StructV1, frozen=True):
    edges: Floats
    shares: Floats
    median: float


class RanksV1(StructV1, frozen=True):
    values: Floats
    shares: Floats


class KernelFeaturesV1(StructV1, frozen=True, tag="gaussian"):
    landmarks: Floats
    widths: Floats


class MeanFeaturesV1(StructV1, frozen=True, tag="mean"):
    mean: TermSumV1
    ranks: RanksV1
    unit: float


class SquaredFormV1(StructV1, frozen=True):
    features: KernelFeaturesV1 | MeanFeaturesV1
    factor: Floats


class LearnedFrameV1(StructV1, frozen=True, tag="learned"):
    """`log_spread` reads the centre as one more column, after the last."""

    centre: ScoreV1
    log_spread: ScoreV1
    centre_ranks: RanksV1
    spread_ranks: RanksV1


class KernelFrameV1(StructV1, frozen=True, tag="gaussian"):
    centre: float
    spread: float
    kernel: KernelFeaturesV1


class GaussianFormV1(StructV1, frozen=True):
    means: Floats
    covariances: Floats
    factor: Floats
    log_mixture: Floats


class DensityV1(StructV1, frozen=True):
    form: GaussianFormV1
    centre: Floats
    scale: Floats
    bounds: tuple[tuple[float | None, float | None], ...]
    shown: tuple[int, ...]


class RecordV1(StructV1, frozen=True, kw_only=True):
    schema: SchemaV1
    certificate: CertificateV1
    n_rows: int
    target: str | None = None
    classes: tuple[bool | int | float | str, ...] = ()
    choices: dict[str, int | float | None] = {}
    arrays: dict[str, Floats] = {}


class AdditiveRecordV1(RecordV1, frozen=True, kw_only=True, tag="additive"):
    link: Literal["identity", "logit", "log", "softmax"]
    scores: tuple[ScoreV1, ...]
    offset: int | None = None
    exposure: int | None = None
    family: Literal["gaussian", "poisson", "negative_binomial", "gamma", "tweedie"] | None = None
    power: float = 1.5


class NetworkRecordV1(AdditiveRecordV1, frozen=True, kw_only=True, tag="network"):
    linearized: ScoreV1
    linearized_loss: float


class DensityRecordV1(RecordV1, frozen=True, kw_only=True, tag="density"):
    density: DensityV1
    histograms: tuple[HistogramV1, ...]
    total: float | None = None


class NonNegativeRecordV1(RecordV1, frozen=True, kw_only=True, tag="nonnegative"):
    function: SquaredFormV1
    histograms: tuple[HistogramV1, ...]


class SpreadRecordV1(RecordV1, frozen=True, kw_only=True):
    frame: LearnedFrameV1 | KernelFrameV1
    factors: tuple[Floats, ...]
    linear: Floats
    typical: Floats
    histograms: tuple[HistogramV1 | None, ...]


class VarianceRecordV1(SpreadRecordV1, frozen=True, kw_only=True, tag="variance"):
    pass


class QuantileRecordV1(SpreadRecordV1, frozen=True, kw_only=True, tag="quantiles"):
    levels: tuple[float, ...]
    coverage: Floats
    monotone: tuple[TermSumV1, ...] = ()


AnyRecordV1 = (
    AdditiveRecordV1
    | NetworkRecordV1
    | DensityRecordV1
    | NonNegativeRecordV1
    | VarianceRecordV1
    | QuantileRecordV1
)


class StoredSequenceV1(StructV1, frozen=True, tag="sequence"):
    kind: Literal["list", "tuple", "array"]
    items: "list[StoredV1]"


class StoredMappingV1(StructV1, frozen=True, tag="mapping"):
    items: "list[tuple[StoredV1, StoredV1]]"


class StoredTextV1(StructV1, frozen=True, tag="text"):
    kind: Literal["number", "moment", "date", "time", "duration"]
    text: str


StoredV1 = bool | int | float | str | StoredTextV1 | StoredSequenceV1 | StoredMappingV1 | None


class SavedModelV1(StructV1, frozen=True):
    estimator: str
    arguments: dict[str, StoredV1]
    record: AnyRecordV1


def parse(content: Any) -> SavedModelV1:
    """From the file's `model`, as JSON gives it."""
    return msgspec.convert(content, SavedModelV1, dec_hook=lambda _, lists: from_lists(lists))
