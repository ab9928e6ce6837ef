"""What every presenter answers, so that no plot, page or command need ask which kind it has.

Matplotlib is slow to import, and the command needs only scores. So a presenter imports `drawing`
and the page's cards inside the methods that draw.
"""

from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

from glasskern.metrics.metrics import Metric, RootMeanSquaredError, ShareExplained, SquaredError
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.reading.effects import Effects
from glasskern.model.record import PredictionRecord, Record
from glasskern.reporting import wording
from glasskern.reporting.page import descriptions
from glasskern.reporting.page.calculator import Answer, calculator
from glasskern.reporting.views.series import Forecast, SeriesView, series_views
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows
from glasskern.runtime.values import Floats
from glasskern.tables.targets import numeric_target, target_series
from glasskern.validation.comparisons import Comparisons, Outcome

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Presented = TypeVar("Presented", bound=Record)


class Score(NamedTuple):
    """A metric, under the name and with the meaning that a reader sees."""

    name: str
    metric: Metric
    meaning: str


class Baseline(NamedTuple):
    """What a model's scores stand beside: its heading, and its place in a sentence."""

    name: str = "Constant"
    in_words: str = "the best prediction that is the same for each of them"


class Evidence(NamedTuple):
    """Test rows, and the presenter of the fit that predicts them.

    That is the model's own, unless the model was fitted on these rows too. `second_fit` then
    follows their count in a sentence, as in "left out of a second fit".
    """

    presenter: "Presenter[Any]"
    rows: ScoredRows
    is_weighted: bool
    second_fit: str | None = None

    @property
    def batch(self) -> Batch | None:
        """None for rows on Dask, which only get scores."""
        return self.rows.batches.whole if self.rows.batches.is_in_memory else None


RMSE = Score(
    "RMSE",
    RootMeanSquaredError(),
    "The root mean squared error, in the target's units. Lower is better.",
)


def squared_error_scores(constant: PredictionRecord, rows: ScoredRows) -> list[Score]:
    """RMSE and, if the target varies, R²."""
    meaning = "The share of the target's variance that is explained. Higher is better."
    explained = Score("R²", ShareExplained(SquaredError(), constant), meaning)
    return [RMSE, explained] if rows.target_varies() else [RMSE]


class Presenter(Generic[Presented]):
    template: ClassVar[str]
    has_target: ClassVar[bool] = True
    is_sum_of_terms: ClassVar[bool] = False
    counts_events: ClassVar[bool] = False
    """Whether the rows are one whole observation, so that a part of them must be weighted up."""
    has_outcomes: ClassVar[bool] = False
    """Whether it gives `outcomes`, as a validation needs."""
    takes_rival: ClassVar[bool] = False
    """Whether one number a row is all that its scores read."""
    read_y = staticmethod(target_series)
    """The `read_target` of `given_rows`, for the rows that it scores."""

    def __init__(self, record: Presented) -> None:
        self.record = record

    # How well it predicts. Rows may be in memory or on Dask.

    def scored(self, rows: GivenRows, reader: str = "the model") -> ScoredRows:
        return ScoredRows.of(
            self.record, rows, self.read_target, reader, counts_events=self.counts_events
        )

    def scores(self, rows: GivenRows) -> dict[str, float]:
        """One that the rows leave undefined is left out: AUC for one class, R² for a constant y."""
        scored = self.scored(rows)
        return measured(self.record, scored, self._scored_by(scored))

    def score_lines(self, rows: ScoredRows) -> list[tuple[str, float, float | None, str]]:
        """Each score's name, the model's value, any value of its `baseline`, and its meaning."""
        scores = self._scored_by(rows)
        ours, theirs = measured(self.record, rows, scores), self.baseline_scores(rows, scores)
        return [(name, ours[name], theirs.get(name), meaning) for name, _, meaning in scores]

    def all_scores(self, rows: ScoredRows) -> list[Score]:
        """With those for which a cluster must send a few numbers of each row."""
        return self._scored_by(rows)

    def outcomes(self, batch: Batch) -> list[Outcome]:
        """What happened and what was expected: of the mean, or of each class's predictor."""
        raise NotImplementedError

    def check_takes_rival(self, name: str) -> None:
        if not self.takes_rival:
            raise ValueError(
                f"against is for a model of one mean or of two classes, and this {name} is "
                "neither. Score each model alone."
            )

    def coverage(self, rows: GivenRows) -> dict[float, float]:
        """For each level of quantile that it has, the share of the outcomes at or below it."""
        return {}

    def count_outside(self, rows: GivenRows) -> int:
        """The rows that the model rules out."""
        return 0

    @property
    def baseline(self) -> Baseline:
        return Baseline()

    def comparisons(self, batch: Batch, shown: "Presenter[Any] | None" = None) -> Comparisons:
        """Actual against expected on encoded rows, by the terms of `shown`, or else its own."""
        raise NotImplementedError

    # What it shows and says.

    def figure(self, term: Any) -> "Figure":
        raise NotImplementedError

    def series(self, batch: Batch | None = None) -> list[SeriesView]:
        """Of those rows, or at typical values. Only a model with a `time` has any."""
        if not isinstance(self.record, PredictionRecord) or self.record.time is None:
            return []
        return series_views(self.record, self._forecast, batch)

    @property
    def title(self) -> str:
        return f"The expected value of {self._target}"

    @property
    def answers(self) -> list[Answer]:
        """What the calculator shows. Without any, the report has no calculator."""
        return [Answer("prediction", f"Expected {self._target}")]

    def calculator(self) -> dict[str, Any] | None:
        if not self.answers:
            return None
        return calculator(self.record, answers=self.answers)

    def promises(self) -> list[str]:
        """What holds by the model's form, in plain words."""
        record = self.record
        of_time = descriptions.time_promises(record) if isinstance(record, PredictionRecord) else []
        return [*self._form_promises(), *of_time, self._input_promise()]

    def family_lines(self, is_chosen: bool) -> list[str]:
        """What the command says of the family, which the fit may have chosen itself."""
        return []

    def column_notes(self, j: int) -> list[str]:
        """What training saw of a column."""
        return descriptions.median(self.record, j)

    def lead(self) -> list[str]:
        """What the model gives, in the sentences that open a page."""
        raise NotImplementedError

    @property
    def drivers(self) -> Effects | None:
        """The terms that move its prediction, if it has any."""
        return None

    def facts(self, evidence: Evidence | None) -> dict[str, Any]:
        """What its own template reads, with the page's "galleries"."""
        raise NotImplementedError

    # What a kind fills in.

    def read_target(self, y: Any) -> Floats:
        return numeric_target(y)

    def _forecast(self, batch: Batch) -> Forecast:
        raise NotImplementedError

    def _scored_by(self, rows: ScoredRows) -> list[Score]:
        raise NotImplementedError

    def _constant(self, rows: ScoredRows) -> PredictionRecord:
        """The best model of these rows that reads no column."""
        raise NotImplementedError

    def baseline_scores(self, rows: ScoredRows, scores: list[Score]) -> dict[str, float]:
        return measured(self._constant(rows), rows, scores)

    def _form_promises(self) -> list[str]:
        raise NotImplementedError

    def _input_promise(self) -> str:
        if self.record.takes_gaps:
            return "A missing value or a level that training never saw still gets a prediction."
        return "A row with a missing value is refused, never filled in."

    @property
    def _target(self) -> str:
        return wording.printable(self.record.target or "y")


def measured(record: Record, rows: ScoredRows, scores: list[Score]) -> dict[str, float]:
    return rows.scores(record, {score.name: score.metric for score in scores})
