"""A `Validation`: predicted rows and their checks, which `validate` and the report both read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glasskern.describing.timing import PLAIN, timing_of
from glasskern.metrics.estimates import Clusters, Estimate
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.reading.outcomes import has_outcomes
from glasskern.rows.batches import Batch, Batches, LocalBatches
from glasskern.rows.given import GivenRows
from glasskern.rows.summaries import column_values
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats, Ints
from glasskern.runtime.words import counted
from glasskern.tables.schema import Column
from glasskern.validation.challenger import disagreement, disagreement_name
from glasskern.validation.comparisons import Comparison
from glasskern.validation.dependence import cluster_labels
from glasskern.validation.groups import TENTHS, Grouping, Totals, stacked
from glasskern.validation.parts import Part, Reading
from glasskern.validation.rootogram import Rootogram
from glasskern.validation.samples import count_fitted, uniforms
from glasskern.validation.scorer import Score, Scorer
from glasskern.validation.scorers import of_each_class

# Enough for a country's regions, and still a table that can be read on a page.
MOST_LEVELS = 60
# A cluster sends about so many cells of X at most, which is 160 MB.
_MOST_SENT = 20_000_000
_PAIRED = ["against", "difference", "difference_lower", "difference_upper"]


class OutOfFold(NamedTuple):
    """For each fold, its fit's record and its rows as that encodes them.

    `places` are those of the predicted rows among the given ones. A splitter may skip or repeat
    one.
    """

    fits: list[tuple[Any, Batch]]
    places: Ints
    clusters: Clusters


@dataclass(frozen=True)
class Validation:
    """Rows that are read and predicted once. Each frame is worked out when it is first asked for.

    A frame is None if it has no meaning for the model. Frames suit Dask too, and the report's
    tables only memory.
    """

    reading: Reading
    given: GivenRows
    parts: Batches[Part]
    level: float = 0.95
    folds: OutOfFold | None = None

    @property
    def scorer(self) -> Scorer[Any]:
        return self.reading.scorer

    @cached_property
    def rows(self) -> ScoredRows:
        n_rows = len(self.folds.places) if self.folds else self.given.n_rows
        return ScoredRows(self.parts.map(_batch), n_rows, self.reading.n_jobs)

    @cached_property
    def sample(self) -> Part:
        """All the rows; but of very many on Dask, a sample that keeps each group whole."""
        return Part.joined(self.parts.in_order().total(partial(_sampled, self._sent_share)))

    @cached_property
    def clusters(self) -> Clusters:
        if self.folds:
            return self.folds.clusters
        batch, groups = self.sample.ours.batch, self.sample.groups
        return Clusters.of(batch, cluster_labels(self.scorer.record, batch, groups))

    @cached_property
    def scores(self) -> Any:
        found = self._scores(self.sample, self.clusters)
        is_final = self._sent_share >= 1 or not self.scorer.all_scores(self.rows)
        return found if is_final else self._of_all_rows(found)

    @cached_property
    def subgroups(self) -> Any:
        """The scores within each level or bin of each `by` column."""
        part, frames = self.sample, []
        for column, x in zip(self.reading.by, part.by, strict=True):
            grouping = Grouping.for_frame(column, x, part.ours.batch.weights)
            places, ends = grouping.places(x)
            labels = grouping.labels(ends)
            for k, rows in sorted(pd.Series(places).groupby(places).indices.items()):
                frame = self._scores(part.rows(rows), self.clusters.rows(rows)).reset_index()
                if len(frame):
                    names = [column.name] * len(frame)
                    heads = {"column": names, "group": labels[k], "rows": len(rows)}
                    frames.append(pd.DataFrame(heads).join(frame))
        return pd.concat(frames, ignore_index=True) if frames else None

    @cached_property
    def calibration_curve(self) -> Any:
        return self.scorer.calibration_curve(self.sample.ours, self.clusters, self.level)

    @cached_property
    def decision(self) -> Any:
        theirs, lines = self.sample.theirs and self.scorer.net_benefits(self.sample.theirs), []
        for labels, ours, treat_all in self.scorer.net_benefits(self.sample.ours):
            line = self._line(ours, next(theirs).estimate if theirs else None, self.clusters)
            lines.append(labels | line | {"treat_all": treat_all, "treat_none": 0.0})
        return pd.DataFrame(lines) if lines else None

    @cached_property
    def tables(self) -> dict[str, Any]:
        """`calibration`, `actual_expected` and `lift`, for a model of means or classes."""
        if not self.scorer.has_outcomes:
            return {}
        part = self.sample
        sides = [part.ours, part.theirs] if part.theirs else [part.ours]
        by = list(zip(self.reading.by, part.by, strict=True))
        if own := self.scorer.own_tables(sides, by, self.clusters, self.level):
            return {key: t.assign(weight=self._as_given(t["weight"])) for key, t in own.items()}
        n_outcomes = len(self.scorer.outcomes(self.sample.ours.rows(slice(1))))
        each = list(map(self._tables, range(n_outcomes)))
        return {key: of_each_class(self.scorer.record, [t[key] for t in each]) for key in each[0]}

    @cached_property
    def residuals(self) -> Any:
        """Of a regression, as is the `rootogram`."""
        batch, known, index = self.sample.ours.batch, self.sample.ours.known, None
        if self.parts.is_in_memory:
            index = self.given.batches.whole.X.index
            index = index[self.folds.places] if self.folds else index
        found = {"actual": batch.y, **{name: known[name] for name in ("prediction", "residual")}}
        return pd.DataFrame(found | {"weight": self._as_given(batch.weights)}, index).dropna()

    @cached_property
    def rootogram(self) -> Any:
        bins = Rootogram.of(self.scorer.record, self.rows, self.folds.fits if self.folds else ())
        found = {"actual": self._as_given(bins.actual), "expected": self._as_given(bins.expected)}
        return pd.DataFrame({"group": bins.labels, "rows": bins.counts.astype(int), **found})

    @cached_property
    def doubtful_rows(self) -> Sums:
        """How many are `fitted`, within the dates of training, and how many are `impossible`."""
        return self.parts.total(partial(_doubtful_rows, self.folds is None))

    @cached_property
    def cautions(self) -> list[str]:
        return self.scorer.cautions(self.sample.ours)

    def frames(self, has_subgroups: bool) -> dict[str, Any]:
        """All that have a meaning for the model."""
        found = {"scores": self.scores, **self.tables}
        found |= {"calibration_curve": self.calibration_curve, "decision": self.decision}
        if has_subgroups:
            found["subgroups"] = self.subgroups
        if has_outcomes(self.scorer.record):
            found |= {"residuals": self.residuals, "rootogram": self.rootogram}
        return {name: frame for name, frame in found.items() if frame is not None}

    @property
    def double_lift(self) -> Comparison | None:
        if not (self.scorer.takes_challenger and self.parts.is_in_memory and self.sample.theirs):
            return None
        record, (outcome,) = self.scorer.record, self.sample.outcomes(self.scorer)
        heading = disagreement_name(record).capitalize()
        return outcome.in_tenths(heading, disagreement(record, outcome))

    def comparisons(self) -> list[Comparison]:
        """By each of the `by` columns, for a page."""
        record, found = self.scorer.record, []
        outcomes = self.scorer.leading(self.scorer.outcomes(self.sample.ours))
        for column, x in zip(self.reading.by, self.sample.by, strict=True):
            timing, most = PLAIN, MOST_LEVELS if column.has_levels else TENTHS
            if column.kind == "number" and column.name in record.schema.names:
                timing = timing_of(record, record.schema.names.index(column.name))
            grouping = Grouping.of(column, x, outcomes[0].sizes, most, timing)
            if len(column.levels) > most:
                rest = f"({counted(len(column.levels) - most, 'rarer level')})"
                grouping = replace(grouping, names=[*grouping.names[:-1], rest])
            found += [outcome.by([grouping], [x]) for outcome in outcomes]
        return found

    @property
    def _sent_share(self) -> float:
        n_cells = self.given.n_rows * len(self.scorer.record.schema.columns)
        return 1.0 if self.parts.is_in_memory else _MOST_SENT / n_cells

    def _as_given(self, weights: Any) -> Any:
        return np.ldexp(weights, self.reading.exponent)

    def _line(
        self, ours: Estimate, theirs: Estimate | None, clusters: Clusters
    ) -> dict[str, float]:
        lower, upper = clusters.interval(ours, self.level)
        line = {"model": ours.value, "lower": lower, "upper": upper}
        if theirs:
            gain = ours - theirs
            paired = theirs.value, gain.value, *clusters.interval(gain, self.level)
            line |= zip(_PAIRED, paired, strict=True)
        return line

    def _scores(self, part: Part, clusters: Clusters) -> Any:
        ours, constants = self.scorer.estimates(part.ours), self.scorer.constants(part.ours)
        theirs = self.scorer.estimates(part.theirs) if part.theirs else {}
        lines = [
            self._line(own, theirs.get(name), clusters) | {"constant": constants.get(name, np.nan)}
            for name, own in ours.items()
        ]
        columns = ["model", "lower", "upper", *(_PAIRED if part.theirs else ()), "constant"]
        keys = list(self.scorer.score_keys)
        index = pd.DataFrame(list(ours), columns=keys).set_index(keys).index
        return pd.DataFrame(lines, index, columns, float)

    def _of_all_rows(self, frame: Any) -> Any:
        """A sample's scores, moved to those that add up over all the rows, and as much surer."""
        scorer, sample, exact, summed = self.scorer, self.sample, frame.copy(), set[str]()
        for column, side in {"model": "ours", "against": "theirs"}.items():
            if predicted := getattr(sample, side):
                scores = {each.name: each for each in scorer.known_scores(self.rows, predicted)}
                sums = self.parts.total(partial(_score_sums, scores, side))
                found = {name: own.metric.finish(sums[name]) for name, own in scores.items()}
                exact.update(pd.Series(found, name=column))
                summed |= found.keys()
        constants = scorer.baseline_scores(self.rows, scorer.all_scores(self.rows))
        exact.update(pd.Series(constants, name="constant"))
        ends = {"lower": "model", "upper": "model"}
        if sample.theirs:
            exact["difference"] = exact["model"] - exact["against"]
            ends |= dict.fromkeys(_PAIRED[2:], "difference")
        shrink = np.where(exact.index.isin(summed), np.sqrt(self._sent_share), 1)
        return exact.assign(
            **{e: exact[c] + shrink * (frame[e] - frame[c]) for e, c in ends.items()}
        )

    def _tables(self, output: int) -> dict[str, Any]:
        """Of one outcome. Every level has its own group."""
        by, has_challenger = self.reading.by, self.sample.theirs is not None
        sorts = ["prediction", *[disagreement_name(self.scorer.record)] * has_challenger]
        columns = [*(Column(name, "number") for name in sorts), *by]
        grouped = self.parts.map(partial(_grouped, self.scorer, output)).held()
        numbers = {j: column.special for j, column in enumerate(columns) if not column.has_levels}
        keys: Batches[Batch] = grouped.map(itemgetter(0))
        # As one table in memory, each column is sorted just once.
        found = column_values(LocalBatches.of(keys.whole) if keys.is_in_memory else keys, numbers)
        groupings = [
            Grouping.for_frame(column, found[j].values, found[j].weights)
            if j in found
            else Grouping.of_every_level(column)
            for j, column in enumerate(columns)
        ]
        totals = grouped.total(partial(_totals, groupings))
        frames = [pd.DataFrame(totals[j].table([each])) for j, each in enumerate(groupings)]
        overall = np.average(frames[0]["actual"], weights=frames[0]["weight"])
        for frame in frames:
            frame["weight"] = self._as_given(frame["weight"])
            frame["ratio"] = frame["actual"] / frame["expected"]
        lift = stacked("sorted_by", dict(zip(sorts, frames, strict=False))).drop(columns="ratio")
        by_column = {column.name: frames[j] for j, column in enumerate(by, len(sorts))}
        return {
            "calibration": frames[0],
            "actual_expected": stacked("column", by_column),
            "lift": lift.assign(lift=lift["actual"] / (overall if overall > 0 else np.nan)),
        }


def _batch(part: Part) -> Batch:
    return part.ours.batch


def _doubtful_rows(is_own_fit: bool, part: Part) -> Sums:
    model = part.ours.record.as_prediction()
    return Sums(
        fitted=count_fitted(model, part.ours.batch.X) if model and is_own_fit else 0,
        impossible=int(np.isneginf(part.ours.known.get("log_densities", 0)).sum()),
    )


def _sampled(share: float, part: Part) -> list[Part]:
    if share >= 1:
        return [part]
    draws = uniforms(part.ours.batch, purpose=1)
    if part.groups is not None:
        draws = np.where(part.groups == 0, draws, part.groups / 2.0**64)
    return [part.rows(draws < share)]


def _score_sums(scores: Mapping[str, Score], side: str, part: Part) -> Sums:
    return Sums({name: score.metric.sums(getattr(part, side)) for name, score in scores.items()})


def _grouped(scorer: Scorer[Any], output: int, part: Part) -> tuple[Batch, dict[str, Floats]]:
    """What rows are grouped by, with their weights times any exposure; and what is added up."""
    outcome = part.outcomes(scorer)[output]
    sorts = [outcome.rates]
    if outcome.against is not None:
        sorts.append(disagreement(scorer.record, outcome))
    return Batch(np.array([*sorts, *part.by]).T, None, outcome.sizes), outcome.weighted


def _totals(groupings: list[Grouping], grouped: tuple[Batch, dict[str, Floats]]) -> Sums:
    batch, weighted = grouped
    return Sums({j: Totals.of([g], [batch.X[:, j]], weighted) for j, g in enumerate(groupings)})
