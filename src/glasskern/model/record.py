"""Fitted records: all that an estimator keeps, and all that saving and reading need."""

from collections.abc import Sequence

import numpy as np

from glasskern.core.losses import Link, mean_of
from glasskern.functions.axes import Axis, LevelAxis
from glasskern.functions.curves import Curve, LevelTable
from glasskern.functions.gaussian.density import Density
from glasskern.functions.grids import Surface
from glasskern.functions.kernel_form import KernelFeatures, SquaredForm
from glasskern.functions.sums import Term, TermSum
from glasskern.functions.uncertainty import Uncertainty
from glasskern.model.certificate import Certificate
from glasskern.rows.roles import role_values
from glasskern.runtime.threads import row_blocks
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
    the term's standard deviation over those rows. `errors` is the posterior standard deviation
    of its effect at each slot.
    """

    axes: tuple[Axis, ...]
    weights: Floats
    importance: float
    degrees_of_freedom: float | None = None
    shape: tuple[str, ...] = ()
    errors: Floats | None = None

    def _check(self) -> None:
        sizes = tuple(axis.size for axis in self.axes)
        self._require(self.weights.shape == sizes, "there must be one weight per slot")
        self._require(self.errors is None or self.errors.shape == sizes, "each slot needs an error")


class Score(Value, frozen=True):
    """A sum of terms on the link scale, with one profile per term."""

    function: TermSum
    profiles: tuple[TermProfile, ...]
    uncertainty: Uncertainty | None = None

    def _check(self) -> None:
        self._require(len(self.profiles) == len(self.function.terms), "each term needs a profile")
        if self.uncertainty:
            shapes = [term.alone.shape for term in self.uncertainty.terms]
            self._require(shapes == [p.weights.shape for p in self.profiles], "sizes must agree")

    def errors(self, X: Floats) -> Floats:
        """The posterior standard deviation of the score at the rows of an encoded table."""
        assert self.uncertainty is not None
        axes, errors = [profile.axes for profile in self.profiles], np.empty(len(X))
        for rows in row_blocks(len(X), 16_384):
            values = [[X[rows, j] for j in term.columns] for term in self.function.terms]
            errors[rows] = np.sqrt(self.uncertainty.variance(axes, values))
        return errors


class AdditiveRecord(Record, frozen=True, kw_only=True, tag="additive"):
    """A model of additive form. A softmax has one score per class; any other model has one.

    `offset` and `exposure` are places of columns. A regression has a `family`.
    """

    link: Link
    scores: tuple[Score, ...]
    offset: int | None = None
    exposure: int | None = None
    family: str | None = None
    power: float = 1.5

    def _check(self) -> None:
        classes, scores = len(self.classes), len(self.scores)
        fits = {"logit": (classes, scores) == (2, 1), "softmax": classes == scores > 2}
        self._require(
            fits.get(self.link, (classes, scores) == (0, 1)), "classes must suit the link"
        )
        columns = dict(enumerate(self.schema.columns))
        self._require({self.offset, self.exposure} <= {None, *columns}, "a role needs a column")
        for score in self.scores:
            self._require(suits_schema(score.function, self.schema), "a term must suit its columns")
            for term, profile in zip(score.function.terms, score.profiles, strict=True):
                self._require(
                    _all_suit(profile.axes, term, self.schema), "axes must suit their columns"
                )

    def score_rows(self, X: Floats, n_jobs: int | None = None) -> Floats:
        """The scores of an encoded table, offset included; for a softmax, rows × classes."""
        if self.link == "softmax":
            return np.column_stack([score.function(X, n_jobs) for score in self.scores])
        scores = self.scores[0].function(X, n_jobs)
        offset = role_values(X, self.schema, self.offset, "offset")
        return scores if offset is None else scores + offset

    def means(self, scores: Floats, X: Floats) -> Floats:
        """The means or probabilities of these scores, times any exposure."""
        means = mean_of(scores, self.link)
        exposure = role_values(X, self.schema, self.exposure, "exposure")
        return means if exposure is None else means * exposure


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
        features = self.function.features
        if isinstance(features, KernelFeatures):
            self._require(len(features.widths) == len(self.schema.columns), "sizes must agree")
        else:
            self._require(suits_schema(features.mean, self.schema), "a term must suit its columns")
        self._require(
            len(self.histograms) == len(self.schema.columns), "each column needs a histogram"
        )


def suits_schema(function: TermSum, schema: Schema) -> bool:
    """Whether each term reads columns that exist, and that are of its kind."""
    return all(
        _all_suit(t.function.axes if isinstance(t.function, Surface) else [t.function], t, schema)
        for t in function.terms
    )


def _all_suit(parts: Sequence[Curve | LevelTable | Axis], term: Term, schema: Schema) -> bool:
    own = [schema.columns[j] if 0 <= j < len(schema.columns) else None for j in term.columns]
    return len(parts) == len(own) and all(map(_suits, parts, own))


def _suits(part: Curve | LevelTable | Axis, column: Column | None) -> bool:
    if isinstance(part, LevelTable | LevelAxis):
        count = part.n_levels if isinstance(part, LevelAxis) else len(part.effects)
        return column is not None and column.has_levels and count == len(column.levels)
    return column is not None and not column.has_levels
