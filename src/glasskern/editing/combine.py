"""`combine`: a frequency times a severity, as one log-link model whose terms are their sums."""

import math
from typing import Any

import numpy as np

from glasskern.editing.sums import Summand, level_nodes, summed_term
from glasskern.estimators.additive import AdditiveRegressor
from glasskern.estimators.base import fitted_record
from glasskern.model.features import CalendarFeature
from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.mean import MeanHead
from glasskern.model.predictors import Predictor
from glasskern.model.record import Change, PredictionRecord
from glasskern.model.summaries import ColumnSummary
from glasskern.model.terms import Key, Term
from glasskern.runtime.arguments import check_positive
from glasskern.runtime.values import replace
from glasskern.tables.cells import label
from glasskern.tables.frames import Name
from glasskern.tables.schema import Column, Schema

# A sum of a Poisson number of gamma costs is Tweedie's. It only says how the product is scored.
_FAMILY = "tweedie"


def combine(frequency: Any, severity: Any, *, loading: float = 1.0) -> Any:
    """One model that predicts `loading` × the frequency × the severity of one claim.

    Each is an `AdditiveRegressor` with a log link, and their columns may differ. The frequency's
    exposure is applied, and the severity's, which counts claims, is not. The product explains,
    tabulates, saves and exports. It has no intervals, and only its parts can be fitted again.

    Args:
        frequency: A model of the number of claims, without a `time` or a hurdle.
        severity: A model of the cost of one claim, likewise.
        loading: A factor on every prediction, as for expenses or a trend.
    """
    check_positive("loading", loading)
    named = {"frequency": _part(frequency, "frequency"), "severity": _part(severity, "severity")}
    first, second = parts = list(named.values())
    _refuse_time_at_risk(first, second)
    schema, summaries = _joint_table(first, second)
    derived = {
        each.name: replace(each, source=schema.names.index(part.schema.names[each.source]))
        for part in parts
        for each in part.derived
        if isinstance(each, CalendarFeature)
    }
    if clash := derived.keys() & set(schema.names):
        raise ValueError(f"{clash.pop()!r} is a column in one model and a cycle in the other.")
    features = [*schema.columns, *(each.column for each in derived.values())]
    offsets = [part.schema.names[part.roles["offset"]] for part in parts if "offset" in part.roles]
    if len(offsets) > 1:
        raise ValueError("Both models have an offset, and their product can have only one.")
    predictor = Predictor(
        LINEAR,
        math.log(loading) + sum(part.predictors[0].intercept for part in parts),
        _terms(parts, features, summaries),
        schema.names.index(offsets[0]) if offsets else None,
    )
    exposure = first.head.exposure
    earlier = [
        Change(f"{change.action} ({name})", change.details)
        for name, part in named.items()
        for change in part.history
    ]
    details: Any = {name: part.target for name, part in named.items()} | {"loading": float(loading)}
    record = PredictionRecord(
        schema=schema,
        certificate=None,
        n_rows=first.n_rows,
        target="premium",
        summaries=summaries,
        history=(*earlier, Change("combine", details)),
        predictors=(predictor,),
        head=MeanHead("log", _FAMILY, exposure_column=exposure),
        derived=tuple(derived.values()),
    )
    roles: Any = {role: schema.names[j] for role, j in record.roles.items()}
    return AdditiveRegressor(family=_FAMILY, **roles)._adopt(record)


def _part(model: Any, name: str) -> PredictionRecord:
    record: Any = fitted_record(model)
    if not (isinstance(model, AdditiveRegressor) and record.head.link == "log"):
        raise ValueError(
            f"The {name} must be an AdditiveRegressor with a log link, such as "
            'family="poisson" or "gamma", since only effects that multiply make one table.'
        )
    if not record.head.has_one_mean:
        raise ValueError(f"The {name} has a hurdle, so it is no one sum of terms. Fit it without.")
    if record.time is not None:
        raise ValueError(
            f"The {name} has a trend in time, which no table of the product holds. Fit it without "
            "time, and give the trend as the loading."
        )
    part: PredictionRecord = record.part()  # Without any varying dispersion.
    return part


def _refuse_time_at_risk(first: PredictionRecord, second: PredictionRecord) -> None:
    """The severity's exposure is left out, which is right only if it counts claims."""
    if second.head.exposure is None:
        return
    name = second.schema.names[second.head.exposure]
    is_shared = first.head.exposure is not None and first.schema.names[first.head.exposure] == name
    if is_shared or second.head.family_and_power[0] in ("poisson", "negative_binomial"):
        raise ValueError(
            f"The severity has the exposure {name!r}, which seems not to count claims, and the "
            "product would leave it out. Give the frequency first, and the cost of a claim second."
        )


def _joint_table(
    first: PredictionRecord, second: PredictionRecord
) -> tuple[Schema, tuple[ColumnSummary | None, ...]]:
    """The first's columns in their places, then the second's but for its exposure."""
    names = first.schema.names
    is_same = (names, first.schema.dropped) == (second.schema.names, second.schema.dropped)
    if not (is_same or all(isinstance(name, str) for name in (*names, *second.schema.names))):
        raise ValueError(
            "The two models read different columns, and some have no names to match them by. Fit "
            "both to frames with named columns."
        )
    read = {k for t in second.predictors[0].terms for j in t.key for k in second.sources_of(j)}
    found = dict(zip(names, zip(first.schema.columns, first.summaries, strict=True), strict=True))
    for j, column in enumerate(second.schema.columns):
        if j == second.head.exposure and j not in read:
            continue
        own, summary = found.get(column.name, (column, second.summaries[j]))
        joint = _joint_column(own, column)
        found[column.name] = joint, summary and _joint_summary(summary, own, joint)
    columns, summaries = zip(*found.values(), strict=True)
    layout = first.schema if is_same else Schema((), first.schema.notation)
    return replace(layout, columns=columns), summaries


def _joint_column(a: Column, b: Column) -> Column:
    if (a.kind, a.zone, a.clock, a.in_years) != (b.kind, b.zone, b.clock, b.in_years):
        how = "on different clocks" if a.kind == b.kind else f"as {a.kind} and as {b.kind}"
        raise ValueError(
            f"The two models read column {a.name!r} {how}. Give it the same type in both, and "
            "list it in categorical for both or neither."
        )
    _refuse_other_spellings(a, b)
    _refuse_other_spellings(b, a)
    a, b = (replace(each, level_variance=None) for each in (a, b))  # Only a fit reads it.
    wider, every = max(a, b, key=lambda each: len(each.levels)), {*a.levels, *b.levels}
    if len(every) > len(wider.levels):
        levels = sorted(every, key=float) if a.kind == "code" else sorted(every)
        wider = replace(wider, levels=tuple(levels), ordered=False, merged=())
    groups: dict[tuple[int, int], list[str]] = {}
    if a.merged and b.merged:  # Levels stay together only if they do in both.
        of_a, of_b = (each.leaders[level_nodes(each, wider)] for each in (a, b))
        for level, *both in zip(wider.levels, of_a, of_b, strict=False):
            groups.setdefault((both[0], both[1]), []).append(level)
    return replace(
        wider,
        pooled=max(a.pooled, b.pooled),
        special=tuple(sorted({*a.special, *b.special})),
        is_group=a.is_group or b.is_group,
        merged=a.merged if a == b else tuple(map(tuple, groups.values())),
    )


def _refuse_other_spellings(a: Column, b: Column) -> None:
    """A cell such as 7 finds the level "007", so each model could find a level of its own."""
    kinds: Any = ("code", "boolean") if a.kind == "text" else ()
    known = {label(level, kind): level for level in a.levels for kind in kinds}
    known |= {spelling: a.levels[k] for spelling, k in a.places.items()}
    for level in sorted({*b.levels} - {*a.levels}):
        for spelling in {level, *(label(level, kind) for kind in kinds)} & known.keys():
            raise ValueError(
                f"Column {a.name!r} has the level {known[spelling]!r} in one model and {level!r} "
                "in the other. Spell it alike in both."
            )


def _joint_summary(summary: ColumnSummary, own: Column, joint: Column) -> ColumnSummary:
    """A number keeps its bins for their span, which is its range in training."""
    if not own.has_levels:
        shares = dict(zip(own.special, summary.shares, strict=True))
        of_codes = np.array([shares.get(code, 0.0) for code in joint.special])
        return replace(summary, shares=of_codes)
    places = [*(joint.places[level] for level in own.levels), len(joint.levels)]
    of_levels = np.bincount(places, summary.shares).astype(float)
    return ColumnSummary(float(places[int(summary.typical)]), summary.missing, of_levels)


def _terms(
    parts: list[PredictionRecord],
    features: list[Column],
    summaries: tuple[ColumnSummary | None, ...],
) -> tuple[Term, ...]:
    places: dict[Name, int] = {column.name: j for j, column in enumerate(features)}
    summands: dict[Key, list[Summand]] = {}
    for part in parts:
        for term in part.predictors[0].terms:
            columns = [part.features[j] for j in term.features]
            moved = replace(term, features=tuple(places[column.name] for column in columns))
            summands.setdefault(moved.key, []).append(Summand(moved, columns))
    histograms = [each.histogram if each else None for each in summaries]
    histograms += [None] * (len(features) - len(summaries))
    terms = []
    for key in sorted(summands, key=len):
        shapes = [each.term.profile.shape for each in summands[key] if each.term.profile]
        common = tuple(word for word in shapes[0] if word in shapes[-1])
        if any(each.columns[0].levels != features[key[0]].levels for each in summands[key]):
            common = ()  # A shape speaks of its own levels, in their own order.
        terms.append(summed_term(summands[key], features, histograms, common))
    return tuple(terms)
