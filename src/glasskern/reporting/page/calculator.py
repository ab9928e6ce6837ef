"""The report's what-if calculator: an entry for each column, beside the record in JavaScript."""

import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glasskern.describing import wording
from glasskern.describing.models import interval_in_deviations, interval_name
from glasskern.describing.sums import sum_names, sum_of, target_name
from glasskern.describing.timing import Timing, calendar_features, timing_of, training_span
from glasskern.export.graph import Node
from glasskern.export.javascript.outcome import outcome_data, outcome_nodes
from glasskern.export.javascript.program import Program, evaluator
from glasskern.export.lowering import NotExportableError, TooLargeError, lower
from glasskern.export.recent import Recent
from glasskern.functions.axes import NumberAxis
from glasskern.functions.curves import Curve
from glasskern.functions.grids import Grid
from glasskern.model.computation import Computation
from glasskern.model.features import HolidayFeature
from glasskern.model.hazards import Steps, cumulative_hazard, step_edges
from glasskern.model.heads import VarianceHead
from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.heads.quantiles import LevelsHead
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.outcomes import has_outcomes
from glasskern.model.reading.regression import has_hurdle, is_huber, outcome_of
from glasskern.model.record import PredictionRecord, Record
from glasskern.reporting.drawing.canvas import CLASSES
from glasskern.reporting.sections.checks import TimeScale
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind
from glasskern.tables.dates import all_changes
from glasskern.tables.frames import Name
from glasskern.tables.narrow_floats import code_aliases
from glasskern.tables.schema import Column

# A browser is slow to open a longer list, and nobody could find a level in it.
_MOST_LISTED = 1000
# A page holds every cell of an interaction, and its error, in about 18 bytes. So this is 9 MB,
# which a mail can still carry.
_MOST_CELLS = 500_000
# The levels of a regression's 90% prediction interval.
_ENDS = (0.05, 0.95)
# What each of several sums of terms gives the reasons for.
_SUBJECTS = {"mean": "the prediction", "zero": "the chance of 0", "dispersion": "the dispersion"}
_POOL_LEVELS = "A pair of categories has a cell for every two levels, so fewer levels would help."
_FEWER_KNOTS = (
    "An exact kernel fit has a knot at every training value; the additive model has far fewer."
)
_FEWER_SERIES = (
    "Each series has cells for its dates and seasons, so a model of fewer series would have one."
)


class Answer(NamedTuple):
    """A number to show. `output` is a key of `record.head.outputs`; `label` is plain text.

    So many `deviations`, of the output "std", are added to it.
    """

    output: str
    label: str
    is_probability: bool = False
    deviations: float = 0.0


def asset(name: str) -> str:
    text = _bare((files(__package__) / "assets" / name).read_text(encoding="utf-8"))
    return re.sub(r"(?<=[{;}])\s+", "", text) if name.endswith(".css") else text


def _bare(text: str) -> str:
    """Without its indents and lines of comment, which every report would carry."""
    return re.sub(r"^\s*(//.*\n)?", "", text, flags=re.MULTILINE)


def calculator_of(record: PredictionRecord, times: Sequence[float] = ()) -> dict[str, Any]:
    """That of a survival model opens at the last of any `times`."""
    if isinstance(record.head, HazardHead):
        return calculator(record, answers=[], curve=_curve(record, record.head, times))
    return calculator(record, answers=answers_of(record))


def _curve(record: PredictionRecord, head: HazardHead, asked: Sequence[float]) -> dict[str, Any]:
    """Its `times` hold every step of the hazards, and then one past the last event."""
    end = max(float(Steps.of(each).knots[-1]) for each in record.predictors)
    scale = TimeScale(0, end, head.target.is_span)
    start = min(scale.ticks[1:] or [end], key=lambda tick: abs(tick - head.horizon))
    start = max((time for time in asked if time != head.horizon), default=start)
    return {
        "times": step_edges(record.predictors, [end, 2 * end + 1]),
        "causes": list(zip(map(wording.cell, record.causes), cycle(CLASSES), strict=False)),
        "ticks": list(zip(scale.ticks, scale.labels, strict=True)),
        "start": f"{start / scale.unit[0]:.12g}",
        "name": scale.name,
        "unit": scale.unit[0],
        "suffix": f" {scale.name}" if scale.is_span else "",
    }


def answers_of(record: PredictionRecord) -> list[Answer]:
    target, names = target_name(record), list(map(wording.cell, record.classes))
    if record.classes and record.head.has_one_mean:
        return [Answer("prediction", f"Probability of {names[1]}", is_probability=True)]
    if record.classes:
        return [
            Answer(f"probability_{label}", f"Probability of {name}", is_probability=True)
            for label, name in zip(record.classes, names, strict=True)
        ]
    if isinstance(record.head, LevelsHead):
        return [
            Answer("prediction", f"Median {target}")
            if level == 0.5
            else Answer(f"q{level}", f"{wording.level_name(level)} quantile")
            for level in record.head.fitted_levels
        ]
    answers = [Answer("prediction", f"{'Typical' if is_huber(record) else 'Expected'} {target}")]
    if has_hurdle(record):
        answers.append(Answer("zero_probability", "Chance of 0", is_probability=True))
    if isinstance(record.head, VarianceHead):
        low, high = interval_in_deviations(record)
        answers += [
            Answer("std", "Standard deviation"),
            Answer(
                "prediction", f"{interval_name(record)} prediction interval, from", deviations=low
            ),
            Answer("prediction", "to", deviations=high),
        ]
    return answers


def calculator(
    record: Record, *, answers: Sequence[Answer], curve: dict[str, Any] | None = None
) -> dict[str, Any]:
    """What parts/calculator.html needs as `calculator`, also when there is no calculator.

    `answers` are shown in their order, such as Answer("prediction", "Expected price"). Reasons are
    shown for `record.head.explained`, if any; the template then also reads `unit`, the words that
    end "The reasons add up to …". A `curve` gets each cause's cumulative hazard at its times.

    A regressor also gets its prediction interval, unless an edit has left it none. A model of many
    series loses its oldest dates, which are then refused.

    With a calculator, the result has its "script".
    Without one, "script" is None, and "excuse" says why: too large, or not exportable.
    """
    try:
        recent = Recent.of(record) if isinstance(record, PredictionRecord) else None
        if recent and (count := _interaction_cells(recent.record)) > _MOST_CELLS:
            what = "cells in its interactions"
            return _too_large(TooLargeError(count, _MOST_CELLS, what), _POOL_LEVELS)
        lowered = lower(recent.record if recent else record)
    except TooLargeError as size:
        has_series = isinstance(record, PredictionRecord) and record.has_states
        return _too_large(size, _FEWER_SERIES if has_series else _FEWER_KNOTS)
    except NotExportableError as reason:
        excuse = f"There is no calculator, as this model cannot be exported. {reason}"
        return {"script": None, "excuse": excuse}
    assert recent
    record = recent.record
    shown = [_node_of(answer, lowered.outputs) for answer in answers]
    head, names = record.head, sum_names(record)
    sums = lowered.reasons + [
        Effects.of(record, head.readable[name]).parts(lowered.rows)
        for name in names[0 if record.causes else 1 :]
    ]
    parts = [node for reasons in sums for _, node in reasons]
    has_interval = has_outcomes(record) and record.predictor(LINEAR).covariance_root is not None
    inputs = outcome_nodes(record, lowered.rows) if has_interval else {}
    hazards = []
    if curve:
        hazards = [cumulative_hazard(lowered.rows, n, curve["times"]) for n in head.predictors]
    points = [node for own in hazards for node in own]
    program = Program([*shown, *parts, *points, *inputs.values()], lowered.columns)
    model: dict[str, Any] = {
        "steps": program.steps,
        "columns": [_column(record, j) for j in range(len(lowered.columns))],
        "answers": [
            {
                "step": program.places[node],
                "label": each.label,
                "isProbability": each.is_probability,
            }
            for node, each in zip(shown, answers, strict=True)
        ],
        "reasons": [_reasons(record, each, program, lowered.rows) for each in sums],
        "curve": curve
        and {**curve, "steps": [[program.places[n] for n in own] for own in hazards]},
        "interval": None,
    }
    if recent.first is not None:
        model["columns"][record.time]["first"] = recent.first, recent.first_shown
    if has_interval:
        steps = {name: program.places[node] for name, node in inputs.items()}
        model["interval"] = {"steps": steps, "levels": _ENDS, "outcome": outcome_data(record)}
    return {
        "script": _bare(evaluator(has_interval)) + asset("calculator.js"),
        "model": model,
        "takes_missing": record.takes_missing,
        "classes": [wording.cell(label) for label in lowered.labels],
        "sums": _sums(record, names) if record.causes or names[1:] else {},
        "lost_interval": has_outcomes(record) and not has_interval,
    }


def _interaction_cells(record: PredictionRecord) -> int:
    """Without those of the series' states, which `Recent` keeps within a limit of their own."""
    of_states = record.state_keys
    terms = (t for each in record.predictors for t in each.terms if t.key not in of_states)
    return sum(term.function.effects.size for term in terms if isinstance(term.function, Grid))


def _too_large(size: TooLargeError, advice: str) -> dict[str, Any]:
    found = f"this model has {size.count:,} {size.what}, and a page holds at most {size.limit:,}"
    return {"script": None, "excuse": f"There is no calculator: {found}. {advice}"}


def _sums(record: PredictionRecord, names: list[str]) -> dict[str, str]:
    """For each sum of terms: what it gives the reasons for, and what those add up to."""
    subjects = _SUBJECTS | ({"mean": "the size, if not 0"} if has_hurdle(record) else {})
    if record.causes:
        subjects = {name: f"cause {wording.printable(name)}" for name in names}
    units = {name: sum_of(record, name).unit for name in names}
    if has_hurdle(record) and "exposure" in record.roles:
        units |= {name: f"{units[name]}, at an exposure of 1" for name in ("mean", "zero")}
    return {subjects[name]: unit for name, unit in units.items()}


def _node_of(answer: Answer, outputs: Mapping[str, Node]) -> Node:
    node = outputs[answer.output]
    return node + outputs["std"] * answer.deviations if answer.deviations else node


def _reasons(
    record: PredictionRecord,
    parts: list[tuple[Name, Node]],
    program: Program,
    rows: Computation[Node],
) -> list[dict[str, Any]]:
    """That of a cycle also says which, and of which column. A holiday's has its level's step."""
    cycles: dict[Name, dict[str, Any]] = {
        each.name: {"cycle": each.cycle, "source": each.source}
        for each in calendar_features(record).values()
    }
    for j, each in enumerate(record.derived, len(record.schema.columns)):
        if isinstance(each, HolidayFeature) and rows.feature(j) in program.places:
            cycles[each.name] = {"levels": each.levels, "level": program.places[rows.feature(j)]}
    return [
        {"name": wording.title(name), "step": program.places[node], **cycles.get(name, {})}
        for name, node in parts
    ]


def _calendar_entry(timing: Timing) -> dict[str, Any]:
    """It starts at the last date, with its offset if the clock shows that time twice."""
    last = pd.Timestamp(round(timing.last * 1e6), unit="us", tz=timing.clock).to_pydatetime()
    comes_twice = last.replace(fold=0).utcoffset() != last.replace(fold=1).utcoffset()
    start = str(last) if comes_twice else timing.label(timing.last)
    return {"start": start, "range": timing.span, "isTrend": timing.is_trend}


def _clock(column: Column) -> dict[str, Any]:
    """The page holds the zone's rules, as a browser's may differ."""
    if not column.local_zone:
        return {"zone": column.zone}
    moments, offsets = all_changes(column.local_zone)
    clock = {"moments": moments.astype(int).tolist(), "offsets": offsets.astype(int).tolist()}
    return {"zone": column.local_zone, "clock": clock}


def _column(record: PredictionRecord, j: int) -> dict[str, Any]:
    """Its entry starts at the training rows' median, or at their commonest level."""
    column = record.schema.columns[j]
    role = next((role for role, place in record.roles.items() if place == j), None)
    facts = {
        "name": wording.title(column.name),
        "kind": column.kind,
        "isTrials": role == "exposure"
        and has_outcomes(record)
        and outcome_of(record).law == "successes",
        "special": [*column.special, *code_aliases(column.special)],
        "role": role,
        "takesMissing": record.takes_missing and not role,
        **_clock(column),
    }
    if facts["isTrials"]:  # One trial's interval would say nothing.
        return facts | {"start": str(round(outcome_of(record).trials))}
    if role:
        neutral = "1" if role == "exposure" else "0"
        return facts | {"start": neutral if column.kind == "number" else f"{neutral} s"}
    summary = record.summaries[j]
    if column.has_levels:
        levels = [wording.printable(level) for level in column.levels]
        start, is_typed = int(summary.typical) if summary else 0, len(levels) > _MOST_LISTED
        shown = [*levels, "(any other)"][start] if is_typed else str(start)
        return facts | {"levels": levels, "isTyped": is_typed, "start": shown}
    if not summary or np.isclose(summary.missing + summary.shares.sum(), 1, rtol=1e-12, atol=0):
        return facts | {"start": ""}  # Training had no ordinary value.
    typical = summary.typical
    if (timing := timing_of(record, j)).span:
        return facts | _calendar_entry(timing)
    if column.local_zone:
        typical = float(Timing(zone=column.local_zone).local(np.array([typical]))[0])
    span, spread = training_span(record, j), 0.0
    if (knots := _knots(record, j)) is not None:
        spread = np.subtract(*np.quantile(knots, [0.75, 0.25]))
        span = span or (float(knots[0]), float(knots[-1]))
    ends = None if timing.period else span
    return facts | {"start": _entry(typical, spread, column.kind), "range": ends}


def _knots(record: PredictionRecord, j: int) -> Floats | None:
    """Those of the profile, since a network's curve may bend beyond the training values."""
    term = next((p.term((j,)) for p in record.predictors if (j,) in p.keys), None)
    axis = term and (term.profile.axes[0] if term.profile else term.function)
    return axis.knots if isinstance(axis, NumberAxis | Curve) else None


def _entry(value: float, spread: float, kind: Kind) -> str:
    """As a person would type it: no more exact than the column's spread calls for."""
    if kind == "number":
        return f"{round(value, max(0, 2 - int(np.log10(spread)))) if spread else value:.15g}"
    shown = str(wording.rounded_time(value, spread, kind))
    return shown.removesuffix(" 00:00:00") if kind == "date" else shown
