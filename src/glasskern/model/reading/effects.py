"""A record's terms as frames that a person can read: `explain`, `curve` and `summary`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from glasskern.model.computation import Computation
from glasskern.model.operations import V
from glasskern.model.predictors import Predictor
from glasskern.model.reading.asked_values import AskedValues
from glasskern.model.reading.margins import SUFFIXES, crossed, margins_of, typed
from glasskern.model.reading.shares import Shares
from glasskern.model.reading.term_errors import effect_errors, is_passing, weights_near
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Key, Term, TermProfile, key_of
from glasskern.runtime.arguments import check_choice
from glasskern.runtime.values import Floats
from glasskern.tables.dates import DAY
from glasskern.tables.frames import Name, as_list, as_name
from glasskern.tables.schema import Column, position_of
from glasskern.tables.targets import Label

INTERCEPT = "(intercept)"
OFFSET = "(offset)"
CONFIDENCE_LEVEL = 0.9


@dataclass(frozen=True)
class Effects:
    """Predictors that have the same terms, to be read side by side: one, or one per class."""

    record: PredictionRecord
    predictors: tuple[Predictor, ...]

    @classmethod
    def of(cls, record: PredictionRecord, predictor: str | None = None) -> "Effects":
        """Those that explain the model's predictions, or else the one named."""
        names = record.head.explained if predictor is None else (predictor,)
        return cls(record, tuple(map(record.predictor, names)))

    @property
    def labels(self) -> tuple[Label, ...]:
        """What tells several predictors apart. One needs none."""
        return self.record.classes if len(self.predictors) > 1 else ()

    @property
    def keys(self) -> list[Key]:
        return self.predictors[0].keys

    def term(self, key: Key, output: int = 0) -> Term:
        return self.predictors[output].term(key)

    def profile(self, key: Key, output: int = 0) -> TermProfile:
        profile = self.term(key, output).profile
        assert profile is not None
        return profile

    def columns(self, key: Key) -> list[Column]:
        """The features of a term, in the order of its axes."""
        return [self._features[j] for j in self.term(key).features]

    def name(self, key: Key) -> Name:
        names = [column.name for column in self.columns(key)]
        return names[0] if len(names) == 1 else " & ".join(map(str, names))

    def find(self, address: object) -> Key:
        """The term that a user addressed by its column, its columns, or its name."""
        named = {self.name(key): key for key in reversed(self.keys)}
        if isinstance(address, str) and address in named:
            return named[address]
        names = [column.name for column in self._features]
        for name in as_list(address):
            self.record.schema.refuse_unread(name, "term")
        key = key_of(position_of(name, names, "term") for name in as_list(address))
        if key not in self.keys:
            known = [self.name(key) for key in self.keys if len(key) > 1]
            what = "pairs and triples" if any(len(key) > 2 for key in self.keys) else "pairs"
            raise ValueError(f"The model has no term {address!r}. Its {what} are {known}.")
        return key

    def order(self, key: Key, address: object) -> list[Name]:
        """The names of a term's columns, in the order in which the user addressed them."""
        names = [column.name for column in self.columns(key)]
        given = [as_name(name) for name in as_list(address)]
        return given if len(given) == len(names) else names

    def asked(self, argument: str, values: Any, address: object) -> AskedValues:
        """A user's values of the columns of the term at this address."""
        key = self.find(address)
        return AskedValues.of(argument, values, self.columns(key), self.order(key, address))

    def importance(self, key: Key) -> float:
        """The term's standard deviation; over several classes, the root of their mean square."""
        return float(np.sqrt(np.mean([p.importance**2 for p in self._profiles(key)])))

    def errors(self, key: Key, values: Sequence[Floats], output: int = 0) -> Floats:
        """The standard errors of a term's effects at encoded values; NaN if it has none."""
        if is_passing(self.record, key):
            return np.full(len(values[0]), np.nan)
        return effect_errors(self.predictors[output], key, values)

    def by_importance(self) -> list[Key]:
        return sorted(self.keys, key=self.importance, reverse=True)

    def parts(
        self, rows: Computation[V], output: int = 0, shares: Shares | None = None
    ) -> list[tuple[Name, V]]:
        """The named parts that add up to a predictor: intercept, any offset, and each term.

        With its `shares`, each column stands in place of the terms.
        """
        predictor = self.predictors[output]
        offset = [] if predictor.offset is None else [(OFFSET, rows.feature(predictor.offset))]
        if shares:
            columns = [(name, shares.value(rows, j)) for name, j in shares.places.items()]
            return [(INTERCEPT, shares.base(rows)), *offset, *columns]
        terms = zip(map(self.name, self.keys), rows.effects(predictor.name), strict=True)
        return [(INTERCEPT, rows.ops.total(predictor.intercept, [])), *offset, *terms]

    def explanation(self, X: Floats, index: Any, by: str = "term") -> Any:
        check_choice("by", by, ("term", "column"))
        frames = [self._explanation(X, index, k, by) for k in range(len(self.predictors))]
        if not self.labels:
            return frames[0]
        return pd.concat(frames, axis=1, keys=self.labels, names=["class", by])

    def curve(self, key: Key, output: int = 0, level: float = CONFIDENCE_LEVEL) -> Any:
        """One predictor's term, with a row for each combination of nodes that is worth showing."""
        term = self.term(key, output)
        columns, nodes = crossed([each.values() for each in margins_of(term, self.columns(key))])
        effects = term.function(*term.inputs_at(nodes))
        known = None if is_passing(self.record, key) else term.errors
        errors = np.nan if known is None else known[nodes]
        return _with_intervals(columns, effects, errors, term.weights[nodes], level)

    def curves(self, key: Key, level: float = CONFIDENCE_LEVEL) -> Any:
        """`curve` for every class, one below the other."""
        return self._by_class(lambda output: self.curve(key, output, level))

    def curves_at(self, address: object, at: Any, level: float = CONFIDENCE_LEVEL) -> Any:
        """`curves` at a user's values."""
        key = self.find(address)
        if isinstance(at, pd.Series | pd.DataFrame):
            whole = self.curves(key, level)
            if _repeats(at, whole):
                return whole
        asked = self.asked("at", at, address)
        asked.refuse_unseen("at", self.profile(key), only_missing=True)
        columns, values = {}, asked.encoded
        weights = weights_near(self.term(key), values)
        for k, (column, x) in enumerate(zip(asked.columns, values, strict=True)):
            kinds = np.where(np.isin(x, column.special), "special", "value").astype(object)
            kinds[np.isnan(x)] = "missing"
            columns[f"value{SUFFIXES[k]}"] = typed(asked.given[k])
            columns[f"kind{SUFFIXES[k]}"] = kinds

        def frame(output: int) -> Any:
            effects = self.term(key, output).function(*values)
            errors = self.errors(key, values, output)
            return _with_intervals(columns, effects, errors, weights, level)

        return self._by_class(frame)

    def summary(self) -> Any:
        keys = self.by_importance()
        freedoms = [[p.degrees_of_freedom for p in self._profiles(key)] for key in keys]
        columns = {
            "importance": [self.importance(key) for key in keys],
            "degrees_of_freedom": np.array(freedoms, float).sum(axis=1),
            "shape": [", ".join(self.profile(key).shape) or "free" for key in keys],
            "p_value": np.array([self.profile(key).p_value for key in keys], float),
        }
        deviations = [[p.standard_deviation for p in self._profiles(key)] for key in keys]
        # A slope along dates or durations is per day, and not per second.
        units = [DAY if self.columns(key)[-1].kind in ("date", "duration") else 1 for key in keys]
        variances = np.mean(np.array(deviations, float) ** 2, axis=1)
        columns["standard_deviation"] = np.sqrt(variances) * units
        overlaps = [[p.concurvity for p in self._profiles(key)] for key in keys]
        columns["concurvity"] = np.array(overlaps, float).mean(axis=1)
        return pd.DataFrame(columns, pd.Index([self.name(key) for key in keys], name="term"))

    @cached_property
    def _features(self) -> tuple[Column, ...]:
        return self.record.features

    def _by_class(self, frame: Callable[[int], Any]) -> Any:
        if not self.labels:
            return frame(0)
        frames = [frame(k).assign(**{"class": c}) for k, c in enumerate(self.labels)]
        return pd.concat(frames, ignore_index=True)

    def _profiles(self, key: Key) -> list[TermProfile]:
        return [self.profile(key, output) for output in range(len(self.predictors))]

    def _explanation(self, X: Floats, index: Any, output: int, by: str) -> Any:
        names: list[Name] = []
        shares = Shares.of(self.record, self.predictors[output]) if by == "column" else None

        def effects(rows: Computation[Floats]) -> Sequence[Floats]:
            names[:], values = zip(*self.parts(rows, output, shares), strict=True)
            return values  # By place, since a column may be named like a pair.

        found = self.record.compute_matrix(effects, X, only_role="offset")
        return pd.DataFrame(found, index=index, columns=names)


def _with_intervals(
    columns: dict[str, Any], effects: Floats, errors: Any, weights: Floats, level: float
) -> Any:
    reach = ndtri((1 + level) / 2) * errors
    bounds = {"effect": effects, "lower": effects - reach, "upper": effects + reach}
    return pd.DataFrame(columns | bounds | {"weight": weights})


def _repeats(at: Any, whole: Any) -> bool:
    """Whether `at` is the values of a whole curve, where a None may stand for the pooled levels."""
    values = whole.filter(regex="^value")
    given = at.to_frame() if isinstance(at, pd.Series) else at
    return bool(given.filter(list(values.columns)).equals(values))


def term_heading(key: object) -> str:
    """That of a column of `explain` in the command and in SQL. With classes it is "class: term"."""
    return ": ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def free_heading(heading: str, is_taken: Callable[[str], bool]) -> str:
    """The heading, lengthened until it is not taken."""
    while is_taken(heading):
        heading += " (effect)"
    return heading
