"""The frames of a validation, as the page's tables and pictures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from glasskern.describing import wording
from glasskern.describing.scores import Figure, by_time, score_figure, score_name
from glasskern.describing.sums import MOST_CLASSES
from glasskern.reporting.drawing.canvas import ASIDE, CLASSES, EFFECT, INK, MUTED
from glasskern.reporting.drawing.readouts import Readout, Readouts
from glasskern.reporting.sections.checks import blank_axes, page_picture, tick_outcomes
from glasskern.reporting.terms.cards import Picture
from glasskern.validation.held_out import HeldOut
from glasskern.validation.validation import MOST_LEVELS, Validation

# Of the scores that are no `Score`, which has its own.
_MEANINGS = {
    "calibration slope": "1 is right. Under 1, the predictions are too extreme, and above it too "
    "timid.",
    "calibration intercept": "0 is right. Above 0, the predictions are too low on the whole.",
    "AUC": "The chance that a row that has had the event by then has a higher risk than one that "
    "has not. Higher is better.",
    "concordance": "Of two rows, the chance that the one whose event comes first, at any time in "
    "the follow-up, has the higher risk. Higher is better.",
    "Brier score": "The squared error of the risk by then. Lower is better.",
    "integrated Brier score": "Its mean from the first time to the last. Lower is better.",
    "observed/expected": "The risk that was seen by then, over the mean predicted one. 1 is right.",
}


def score_sections(test: HeldOut) -> dict[str, Any]:
    checks, scorer = test.checks, test.scorer
    meanings = _MEANINGS | {
        each.name: each.meaning for each in scorer.known_scores(test.rows, checks.sample.ours)
    }
    names = checks.scores.index.get_level_values(0)
    lines = [
        {
            # Programs look a score up by its name, so the frame keeps the old word.
            "name": score_name(key),
            "model": score_figure(line),
            "against": score_figure(line, "against").value,
            "difference": score_figure(line, "difference"),
            "constant": score_figure(line, "constant").value,
            "meaning": "" if names[k] in names[k + 1 :] else meanings.get(names[k], ""),
        }
        for k, (key, line) in enumerate(checks.scores.iterrows())
    ]
    tenths = dict(_at_each_time(checks.tables["calibration"])) if _has_times(checks) else {}
    has_shares = bool(scorer.record.classes or tenths) and not _is_ranked(checks)
    return {
        "scores": lines,
        "level": wording.level_name(checks.level),
        "smooth_curves": [
            _calibration_curve(k, when, curve, tenths.get(when), has_shares)
            for k, (when, curve) in enumerate(_at_each_time(checks.calibration_curve))
        ],
        "decisions": [_decision(k, *each) for k, each in enumerate(_at_each_time(checks.decision))],
        "subgroups": _subgroups(checks) if test.has_by else None,
    }


def _has_times(checks: Validation) -> bool:
    return "time" in checks.scorer.score_keys


def _is_ranked(checks: Validation) -> bool:
    return checks.scorer.record.kind in ("ordinal", "sequential")


def _at_each_time(frame: Any) -> list[tuple[str, Any]]:
    if frame is None or frame.empty:
        return []
    if "time" not in frame:
        return [("", frame)]
    return [(by_time(time), own) for time, own in frame.groupby("time")]


def _subgroups(checks: Validation) -> dict[str, Any]:
    """A table for each column and any time: a line for each group, and a cell for each score."""
    by = checks.reading.by
    kept = [k for k, column in enumerate(by) if len(column.levels) <= MOST_LEVELS]
    frame = checks.subgroups if len(kept) == len(by) else _only_by(checks, kept).subgroups
    tables = []
    for column, whole in () if frame is None else frame.groupby("column", sort=False):
        for when, own in _at_each_time(whole):
            names, lines = own["score"].unique().tolist(), []
            for (group, rows), scores in own.groupby(["group", "rows"], sort=False):
                found = {
                    line["score"]: score_figure(line, is_brief=True)
                    for _, line in scores.iterrows()
                }
                lines.append((group, rows, [found.get(name, Figure("", "")) for name in names]))
            tables.append((wording.phrases(wording.title(column), when), names, lines))
    too_many = [wording.title(column.name) for k, column in enumerate(by) if k not in kept]
    return {"tables": tables, "too_many": too_many, "most": MOST_LEVELS}


def _only_by(checks: Validation, kept: Sequence[int]) -> Validation:
    reading = replace(checks.reading, by=[checks.reading.by[k] for k in kept])
    parts = checks.parts.map(lambda part: part._replace(by=[part.by[k] for k in kept]))
    return replace(checks, reading=reading, parts=parts)


def _calibration_curve(k: int, when: str, frame: Any, tenths: Any, is_share: bool) -> Picture:
    """Several classes have a line each. `tenths` are what happened in groups, by their risk."""
    axes, readouts = blank_axes("predicted", "observed"), []
    curves = list(frame.groupby("class", sort=False)) if "class" in frame else [("", frame)]
    shown = frame[["prediction", "observed"]].to_numpy()
    low, high = np.nanmin(shown), np.nanmax(shown)
    low, high = (0, min(1.15 * high, 1)) if is_share else (low, high)
    axes.plot([low, high], [low, high], color=MUTED, linewidth=0.8, linestyle="--")
    digits = wording.digits_for(shown.ravel()) - 1
    text = wording.probability if is_share else lambda value: wording.number(value, digits)
    key = []
    for (label, curve), colour in zip(curves[:MOST_CLASSES], CLASSES, strict=False):
        x, y, lower, upper = curve[["prediction", "observed", "lower", "upper"]].to_numpy().T
        axes.fill_between(x, lower, upper, color=colour, alpha=0.15, linewidth=0)
        axes.plot(x, y, "-" if len(x) > 1 else "o", color=colour, linewidth=2)
        key += [(wording.cell(label), colour)] if curves[1:] else []
        for at, *own in zip(x, y, lower, upper, strict=True):
            observed, *ends = ("none" if np.isnan(each) else text(each) for each in own)
            name = wording.phrases(f"Predicted {text(at)}", wording.cell(label))
            point = at, at if np.isnan(own[0]) else float(np.clip(own[0], low, high))
            readouts.append(Readout([point], name, [observed, " to ".join(ends)]))
    if tenths is not None:
        axes.vlines(tenths["expected"], tenths["lower"], tenths["upper"], color=MUTED, lw=0.8)
        axes.plot(tenths["expected"], tenths["actual"], "o", color=INK, markersize=4)
        high = np.nanmax([high, *tenths["actual"], *tenths["expected"]])
    margin = 0.04 * (high - low) or 1
    axes.set(xlim=(low - margin, high + margin), ylim=(low - margin, high + margin))
    for axis in (axes.xaxis, axes.yaxis):
        tick_outcomes(axis, is_share)
    read = Readouts(readouts, ["observed", "interval"], "both" if key else "x")
    label = f"The smooth calibration curve {when}".strip()
    return page_picture(f"smooth-{k}", label, axes, read, key, caption=label)


def _decision(k: int, when: str, frame: Any) -> Picture:
    """Up to a little past the last threshold that any row reaches."""
    lines = {"model": ("Model", EFFECT, "-"), "against": ("Challenger", ASIDE, "--")}
    lines = {name: style for name, style in lines.items() if name in frame}
    reached = np.flatnonzero(frame[list(lines)].to_numpy().any(axis=1))
    frame = frame.head(int(1.1 * reached.max(initial=0)) + 5)
    lines |= {"treat_all": ("Treat all", CLASSES[2], "-."), "treat_none": ("Treat none", INK, ":")}
    axes, x = blank_axes("threshold of risk", "net benefit"), frame["threshold"]
    axes.fill_between(x, frame["lower"], frame["upper"], color=EFFECT, alpha=0.15, linewidth=0)
    for name, (_, colour, style) in lines.items():
        axes.plot(x, frame[name], style, color=colour, linewidth=2 if name == "model" else 1.3)
    top = 1.1 * max(frame[["upper", *lines]].max(axis=None), 0.01)
    axes.set(xlim=(0, x.max()), ylim=(-0.15 * top, top))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    readouts = [
        Readout(
            [(at, max(own[0], -0.15 * top))],
            f"From a risk of {at:.0%}",
            [*map(wording.number, own)],
        )
        for at, own in zip(x, frame[list(lines)].to_numpy(), strict=True)
    ]
    key = [(name, colour) for name, colour, _ in lines.values()]
    read, label = Readouts(readouts, [name for name, _ in key]), f"Net benefit {when}".strip()
    return page_picture(f"decision-{k}", label, axes, read, key, caption=label)
