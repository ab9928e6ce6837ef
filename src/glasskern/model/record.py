"""The fitted record: all that an estimator keeps, and all that saving, reading and exports need.

Every model of a target is one `PredictionRecord`: table → features → terms → predictors → head.
A density has no target, and stays a record of its own.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

import numpy as np
from msgspec import field

from glasskern.functions.gaussian.density import Density, Limits
from glasskern.functions.table.density import TableDensity
from glasskern.model.certificate import Certificate
from glasskern.model.computation import Computation, compute_rows
from glasskern.model.features import (
    DateFeature,
    DerivedFeature,
    PredictorFeature,
    SameDate,
    is_season,
)
from glasskern.model.hazards import Steps
from glasskern.model.heads import AnyHead
from glasskern.model.heads.base import LINEAR, Layout
from glasskern.model.heads.classes import SequentialHead
from glasskern.model.heads.hazard import CompetingHead, HazardHead
from glasskern.model.heads.mean import MeanHead
from glasskern.model.new_rows import (
    refuse_missing_values,
    warn_of_other_clocks,
    warn_of_unknown_holidays,
    warn_outside_shapes,
    warn_past_last_date,
)
from glasskern.model.paths import Event
from glasskern.model.predictors import Predictor
from glasskern.model.summaries import ColumnSummary, TrainingPredictions
from glasskern.model.terms import Key, Term, key_of
from glasskern.model.timeline import SeriesFeature, Timeline
from glasskern.runtime.stored import Stored
from glasskern.runtime.values import Floats, Value, replace
from glasskern.tables.causes import place_among
from glasskern.tables.schema import Column, Schema, role_values
from glasskern.tables.surprises import UsualShares
from glasskern.tables.targets import Label

# In seconds from 1970. A date that counts microseconds in 64 bits ends a little later.
_LAST_MOMENT = 9e12


class Change(Value, frozen=True):
    """What the function `action` did to a model. It has no time, so that files are reproducible.

    `details` are for a reader. `arguments` are those with which it can be done again, if known.
    """

    action: str
    details: dict[str, str | int | float | None] = {}  # noqa: RUF012 (msgspec copies it)
    arguments: Stored = None

    def _check(self) -> None:
        self._require("action" not in self.details, "no detail may be named action")

    def as_dict(self) -> dict[str, Any]:
        return {"action": self.action, **self.details}


class Record(Value, frozen=True, kw_only=True):
    """What every fitted model has.

    `n_rows` counts the training rows whose weight is not zero. `summaries` has an entry for each
    column: None where nothing is known, as for a conditional density. `choices` holds the automatic
    choices and `arrays` any further results; an estimator shows the entry "alpha" as `alpha_`.
    `history` lists what was done to the model after its fit, in order. An edit that is not
    followed by a fit leaves no `certificate`. If it `is_weighted`, the training rows differed in
    weight.
    """

    schema: Schema
    certificate: Certificate | None
    n_rows: int
    summaries: tuple[ColumnSummary | None, ...]
    target: str | None = None
    takes_missing: bool = field(default=True, name="takes_gaps")
    is_weighted: bool = False
    choices: dict[str, int | float | None] = {}  # noqa: RUF012 (msgspec copies an empty default)
    arrays: dict[str, Floats] = {}  # noqa: RUF012
    history: tuple[Change, ...] = ()

    def _check(self) -> None:
        self._require(len(self.summaries) == len(self.schema.columns), "sizes must agree")
        for summary, column in zip(self.summaries, self.schema.columns, strict=True):
            self._require(not summary or summary.suits(column), "a summary must suit its column")

    @property
    def kind(self) -> str:
        """The name by which its presenter is chosen."""
        raise NotImplementedError

    @property
    def classes(self) -> tuple[Label, ...]:
        return ()

    @property
    def is_edited(self) -> bool:
        return any(change.action == "edit" for change in self.history)

    @property
    def is_combined(self) -> bool:
        return any(change.action == "combine" for change in self.history)

    def refuse_combined(self, lack: str) -> None:
        if self.is_combined:
            raise ValueError(
                f"This model is the product of a frequency and a severity, so it {lack}. Use each "
                "of those two instead; if that changes them, combine them again."
            )

    def refuse_unweighted(self, weights: Any) -> None:
        """Before the model is fitted again, with these weights or None."""
        if self.is_weighted and weights is None:
            raise ValueError(
                "This model was fitted with weights, and without them the rows would give another "
                "model. Give sample_weight (or --weight); or weights of 1, if the rows count alike."
            )

    def as_prediction(self) -> "PredictionRecord | None":
        """Itself, if it predicts a target."""
        return None

    def encode(self, X: Any, reader: str = "the model") -> Floats:
        """New rows as floats, with a warning if they are far from those of training."""
        matrix = self.schema.encode(X, reader, self._usual_shares if self.takes_missing else None)
        if not self.takes_missing:
            refuse_missing_values(matrix, self.schema, reader)
        return matrix

    def _usual_shares(self, j: int) -> UsualShares:
        summary = self.summaries[j]
        if summary is None:
            return UsualShares(missing=1.0, unseen=1.0)
        return summary.usual_shares(self.schema.columns[j], self.n_rows)


class PredictionRecord(Record, frozen=True, kw_only=True, tag="prediction"):
    """A predictor may read only those before it. The head need not read them all.

    `objectives` holds the training loss of any predictor that could stand in for the head's own.
    `time` is the place of the column of dates that orders the rows, and whose trend carries on.
    `timeline` has the series and their last dates, from which a forecast starts. `events`
    are the breaks and outliers that their states had.
    `training_predictions` is None where they are unknown; whoever changes a term must renew them.
    `loading` is what edits have added to the fitted intercept, which a later fit adds again.
    """

    predictors: tuple[Predictor, ...]
    head: AnyHead
    derived: tuple[DerivedFeature, ...] = ()
    objectives: dict[str, float] = {}  # noqa: RUF012
    time: int | None = None
    training_predictions: TrainingPredictions | None = None
    loading: float = 0.0
    timeline: Timeline | None = None
    events: tuple[Event, ...] = ()

    def _check(self) -> None:
        super()._check()
        features, n_columns, earlier = self.features, len(self.schema.columns), set[str]()
        for predictor in self.predictors:
            terms = predictor.terms
            self._require(all(t.suits(features) for t in terms), "a term must suit its columns")
            read = [self.derived[j - n_columns] for t in terms for j in t.key if j >= n_columns]
            needed = {each.predictor for each in read if isinstance(each, PredictorFeature)}
            self._require(needed <= earlier, "a predictor may read only earlier ones")
            self._require(predictor.name not in earlier, "the predictors' names must differ")
            earlier.add(predictor.name)
        self._require(set(self.head.predictors) <= earlier, "the head needs its predictors")
        layout = Layout(n_columns, {p.name: p for p in self.predictors}, self.derived)
        self._require(self.head.suits(layout), "the head must suit the columns and the terms")
        roles = {self.head.exposure, *(predictor.offset for predictor in self.predictors)}
        self._require(roles <= {None, *range(n_columns)}, "a role needs a column")
        dates = {j for j, column in enumerate(self.schema.columns) if column.kind == "date"}
        sources = [each.source for each in self.derived if isinstance(each, DateFeature)]
        self._require({self.time, *sources} <= {None, *dates}, "a calendar needs a column of dates")
        joined = (each for each in self.derived if isinstance(each, SeriesFeature))
        self._require(all(f.suits(self.schema.columns) for f in joined), "series need categories")
        if self.timeline:
            suits = self.time is not None and self.timeline.suits(features, n_columns)
            self._require(suits, "the timeline must suit the columns")
        self._require(self._events_suit(), "an event needs a date, and a series of the model's")
        explained = [self.predictor(name) for name in self.head.explained]
        self._require(all(p.keys == explained[0].keys for p in explained), "terms must agree")
        self._require(all(t.profile for p in explained for t in p.terms), "a term needs a profile")

    def _events_suit(self) -> bool:
        n_nodes = 0 if self.series is None else len(self.features[self.series].levels) + 2
        return all(
            self.time is not None
            and abs(each.moment) < _LAST_MOMENT
            and (each.series is None or 0 <= each.series < n_nodes)
            for each in self.events
        )

    @property
    def kind(self) -> str:
        return str(self.head.__struct_config__.tag)

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.head.labels

    @property
    def causes(self) -> tuple[Label, ...]:
        """Those of competing risks."""
        return self.head.target.causes if isinstance(self.head, CompetingHead) else ()

    @property
    def part_names(self) -> list[str]:
        """What `part` takes, with the main one first."""
        return list(self.head.readable) or ["mean"]

    @property
    def predicting_parts(self) -> dict[str, "PredictionRecord"]:
        """Each `part` by its name, but for a dispersion, which moves no prediction."""
        return {n: self.part(n) for n in self.part_names if self.causes or n != "dispersion"}

    @property
    def features(self) -> tuple[Column, ...]:
        """The table's columns, and then the derived features as if they were columns."""
        return (*self.schema.columns, *(feature.column for feature in self.derived))

    @property
    def derived_by_place(self) -> dict[int, DerivedFeature]:
        """By their places among the `features`."""
        return dict(enumerate(self.derived, len(self.schema.columns)))

    @property
    def has_covariance(self) -> bool:
        """An additive fit keeps its posterior covariance, and an edit loses it."""
        return all(self.predictor(n).covariance_root is not None for n in self.head.predictors)

    @property
    def strata(self) -> Term | None:
        """Of a survival model's first hazard: the pair that gives each stratum its baseline."""
        return Steps.of(self.predictors[0]).strata if isinstance(self.head, HazardHead) else None

    @property
    def roles(self) -> dict[str, int]:
        """The places of the offset and the exposure, where the model has them."""
        offset = self.predictors[0].offset if self.predictors else None
        places = {"offset": offset, "exposure": self.head.exposure}
        return {role: j for role, j in places.items() if j is not None}

    @property
    def cut(self) -> int | None:
        """The place of the feature "(cut)", where effects differ between ordered classes."""
        return len(self.features) - 1 if isinstance(self.head, SequentialHead) else None

    @property
    def has_states(self) -> bool:
        """Whether the terms of its time came from a state, and are no slow curve."""
        return any(isinstance(each, SameDate) for each in self.derived)

    @property
    def state_keys(self) -> set[Key]:
        """Of the terms that the states give: the time's, its seasons', and each series' own."""
        if not self.has_states:
            return set()
        derived = self.derived_by_place.items()
        dated = {j for j, f in derived if isinstance(f, SameDate) or is_season(f, self.time)}
        keys: set[Key] = {(j,) for j in (self.time, *dated) if j is not None}
        if (series := self.series) is None:
            return keys
        return {*keys, (series,), *(key_of((*k, series)) for k in keys)}

    @property
    def series(self) -> int | None:
        """The place of the feature whose level tells a row's series, if there are several."""
        return self.timeline.series if self.timeline else None

    @property
    def series_columns(self) -> tuple[int, ...]:
        """The places of the columns that tell series apart."""
        return () if self.series is None else self.sources_of(self.series)

    def sources_of(self, feature: int) -> tuple[int, ...]:
        """All the columns that a feature comes from."""
        derived = self.derived_by_place.get(feature)
        if isinstance(derived, SeriesFeature):
            return derived.sources
        return () if (source := self.source_of(feature)) is None else (source,)

    def source_of(self, feature: int) -> int | None:
        """The one column that a feature comes from, if there is just one."""
        if feature < len(self.schema.columns):
            return feature
        derived = self.derived[feature - len(self.schema.columns)]
        return derived.source if isinstance(derived, DateFeature) else None

    def as_prediction(self) -> "PredictionRecord":
        return self

    def predictor(self, name: str) -> Predictor:
        return next(predictor for predictor in self.predictors if predictor.name == name)

    def predictor_name(self, predictor: object) -> str:
        """From the name that the user knows a sum of terms by."""
        if self.causes:
            return self.head.predictors[place_among(self.causes, predictor, "predictor")]
        readable = self.head.readable or {"mean": LINEAR}
        if not (isinstance(predictor, str) and predictor in readable):
            raise ValueError(
                f"predictor must be {' or '.join(map(repr, readable))} for this model; got "
                f'{predictor!r}. AdditiveRegressor has "dispersion" with dispersion="varying", and '
                '"zero" with hurdle=True.'
            )
        return readable[predictor]

    def part(self, predictor: object = "mean") -> "PredictionRecord":
        """A record of that sum of terms alone."""
        name = self.predictor_name(predictor)
        if isinstance(self.head, CompetingHead):
            head: AnyHead = self.head.part(self.head.predictors.index(name))
        elif len(self.part_names) > 1:
            head = cast(MeanHead, self.head).part(str(predictor))
        else:
            return self
        alone = replace(self.predictor(name), name=LINEAR)
        return replace(self, predictors=(alone,), head=head, training_predictions=None)

    def encode(self, X: Any, reader: str = "the model") -> Floats:
        matrix = super().encode(X, reader)
        for predictor in self.predictors[:1]:
            warn_past_last_date(predictor, self.schema, matrix, self.time)
            warn_of_unknown_holidays(predictor, self.derived, self.schema, matrix)
        warn_of_other_clocks(self.derived, self.schema, X, matrix)
        warn_outside_shapes(self.predictors, self.schema, matrix)
        return matrix

    def outputs(self, X: Floats, n_jobs: int | None = None) -> dict[str, Any]:
        """The head's outputs at each row of an encoded table, under the names that exports use."""
        return self.compute(self.head.outputs, X, n_jobs)

    def linear_predictors(self, X: Floats, n_jobs: int | None = None) -> dict[str, Floats]:
        """The value of each predictor that the head reads, with any offset."""
        names = self.head.predictors
        return self.compute(lambda rows: {n: rows.predictor(n) for n in names}, X, n_jobs, "offset")

    def compute(
        self,
        wanted: Callable[[Computation[Floats]], Mapping[Any, Floats]],
        X: Floats,
        n_jobs: int | None = None,
        only_role: str | None = None,
    ) -> dict[Any, Floats]:
        """Refuses a faulty offset or exposure; with `only_role`, the other is not read."""
        for role, j in self.roles.items():
            if only_role in (None, role):
                role_values(X, self.schema, j, role)
        return compute_rows(wanted, X, self.predictors, self.derived, n_jobs)

    def compute_matrix(
        self,
        wanted: Callable[[Computation[Floats]], Iterable[Floats]],
        X: Floats,
        n_jobs: int | None = None,
        only_role: str | None = None,
    ) -> Floats:
        """As `compute`, for values without names: rows × those."""
        found = self.compute(lambda rows: dict(enumerate(wanted(rows))), X, n_jobs, only_role)
        return np.column_stack(list(found.values()))

    def feature_values(self, places: Iterable[int], X: Floats) -> list[Floats]:
        """Those of the features at these places, at each row of an encoded table."""
        own = tuple(places)
        return list(self.compute(lambda rows: {j: rows.feature(j) for j in own}, X, 1).values())


class DensityRecord(Record, frozen=True, kw_only=True, tag="density"):
    """A density or, with the expected `total` of events, an intensity."""

    density: Density
    total: float | None = None

    def _check(self) -> None:
        super()._check()
        fits = len(self.density.shown) == len(self.schema.columns)
        self._require(fits, "the density must suit the columns")

    @property
    def kind(self) -> str:
        return "density" if self.total is None else "intensity"


class TableDensityRecord(Record, frozen=True, kw_only=True, tag="table density"):
    """The density of a whole table. `types` names the pandas type of each training column."""

    density: TableDensity
    types: tuple[str, ...]

    def _check(self) -> None:
        super()._check()
        axes, columns = self.density.axes, self.schema.columns
        self._require(len(axes) == len(self.types) == len(columns), "sizes must agree")
        for axis, column in zip(axes, columns, strict=True):
            if column.has_levels:
                fits = axis.values.tolist() == list(range(len(column.levels)))
                self._require(fits and not axis.ordinary, "an axis must suit its column")

    @property
    def kind(self) -> str:
        return "table density"

    @property
    def bounds(self) -> Limits:
        return tuple(axis.bounds for axis in self.density.axes)
