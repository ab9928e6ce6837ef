"""Fitted records: all that an estimator keeps, and all that saving and reading need."""

import numpy as np

from glasskern.core.certificate import Certificate
from glasskern.core.losses import Link
from glasskern.functions.axes import Axis
from glasskern.functions.curves import Curve, LevelTable
from glasskern.functions.density import Density
from glasskern.functions.kernel_form import SquaredForm
from glasskern.functions.sums import TermSum
from glasskern.runtime.values import Floats, Value
from glasskern.tables.schema import Column, Schema
from glasskern.tables.targets import Label


class Record(Value, frozen=True, kw_only=True):
    """What every fitted model has.

    `choices` holds the automatic choices and `arrays` any further results; an estimator shows
    the entry "alpha" as `alpha_`. `n_rows` counts the training rows whose weight is not zero.
    """

    schema: Schema
    certificate: Certificate
    n_rows: int
    target: str | None = None
    classes: tuple[Label, ...] = ()
    choices: dict[str, float | None] = {}  # noqa: RUF012 (msgspec copies an empty default)
    arrays: dict[str, Floats] = {}  # noqa: RUF012


class TermProfile(Value, frozen=True):
    """How a term stands to the training rows.

    `weights` is the rows' weight at each slot of `axes`, in the user's units. `importance` is
    the term's standard deviation over those rows.
    """

    axes: tuple[Axis, ...]
    weights: Floats
    importance: float
    degrees_of_freedom: float | None = None

    def _check(self) -> None:
        sizes = tuple(axis.size for axis in self.axes)
        self._require(self.weights.shape == sizes, "there must be one weight per slot")


class Score(Value, frozen=True):
    """A sum of terms on the link scale, with one profile per term."""

    function: TermSum
    profiles: tuple[TermProfile, ...]

    def _check(self) -> None:
        self._require(len(self.profiles) == len(self.function.terms), "each term needs a profile")


class AdditiveRecord(Record, frozen=True, kw_only=True, tag="additive"):
    """A model of additive form. It has one score; for two classes, that of `classes[1]`."""

    link: Link
    scores: tuple[Score, ...]

    def _check(self) -> None:
        self._require(len(self.scores) == 1, "there must be one score")
        self._require(len(self.classes) == 2 * (self.link == "logit"), "classes must suit the link")
        columns = dict(enumerate(self.schema.columns))
        for score in self.scores:
            for term in score.function.terms:
                column = columns.get(term.columns[0])
                self._require(
                    column and _suits(term.function, column), "a term must suit its column"
                )


class NetworkRecord(AdditiveRecord, frozen=True, kw_only=True, tag="network"):
    """A SATURNN, with its linearisation and that one's training loss."""

    linearized: Score
    linearized_loss: float


class Histogram(Value, frozen=True):
    """Where the training rows lie on one column: the share of their weight in each bin."""

    edges: Floats
    shares: Floats
    median: float

    def _check(self) -> None:
        self._require(self.shares.shape == (len(self.edges) - 1,), "each bin needs a share")

    @classmethod
    def of(cls, x: Floats, weights: Floats) -> "Histogram":
        """Even bins over all but the farthest values. Each holds as many of any rounded values."""
        distinct = np.unique(x)
        low, high = np.quantile(x, (0.001, 0.999), method="nearest")
        step = float(np.median(np.diff(distinct))) if len(distinct) > 1 else abs(low) * 1e-6 or 1.0
        count = np.clip(2 * len(x) ** (1 / 3), 8, 60)
        width = step * max(1, round((high - low) / count / step))
        edges = low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)
        median = float(np.quantile(x, 0.5, weights=weights, method="inverted_cdf"))
        return cls(edges, np.histogram(x, edges, weights=weights)[0] / weights.sum(), median)


class DensityRecord(Record, frozen=True, kw_only=True, tag="density"):
    """A density or, with the expected `total` of events, an intensity.

    A conditional density has no histograms, as no training row need meet its condition.
    """

    density: Density
    histograms: tuple[Histogram, ...]
    total: float | None = None

    def _check(self) -> None:
        size = len(self.schema.columns)
        self._require(len(self.density.shown) == size, "the density must suit the columns")
        self._require(len(self.histograms) in (0, size), "each column needs a histogram")


class NonNegativeRecord(Record, frozen=True, kw_only=True, tag="nonnegative"):
    function: SquaredForm
    histograms: tuple[Histogram, ...]

    def _check(self) -> None:
        self._require(
            len(self.histograms) == len(self.schema.columns), "each column needs a histogram"
        )


def _suits(function: Curve | LevelTable, column: Column) -> bool:
    if isinstance(function, LevelTable):
        return column.has_levels and len(function.effects) == len(column.levels)
    return not column.has_levels
