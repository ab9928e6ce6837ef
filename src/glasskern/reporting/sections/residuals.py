"""A regression's distribution against its test rows: three pictures, and what each shows."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from glasskern.describing import wording
from glasskern.describing.sums import rate_name, target_name
from glasskern.model.reading.outcomes import has_outcomes
from glasskern.model.reading.regression import outcome_of
from glasskern.model.record import PredictionRecord
from glasskern.reporting.drawing.canvas import ASIDE, EFFECT, INK, MUTED, WEIGHT
from glasskern.reporting.drawing.readouts import Readout, Readouts
from glasskern.reporting.sections.checks import blank_axes, page_picture
from glasskern.reporting.terms.cards import Picture
from glasskern.rows.weights import effective_rows
from glasskern.runtime.values import Floats
from glasskern.runtime.words import listed
from glasskern.validation import residuals as checks
from glasskern.validation.family_advice import family_advice
from glasskern.validation.held_out import HeldOut
from glasskern.validation.residuals import Quantiles, Residuals
from glasskern.validation.rootogram import Rootogram
from glasskern.validation.samples import shared_error, uniforms

# With so many rows, chance is far under what is negligible. So many dots keep the page light.
_MOST_ROWS, _MOST_DOTS = 100_000, 400
# Predictions whose ends are so many times apart are drawn on a log scale.
_WIDE = 20
_MOST_NAMED = 3


class Check(NamedTuple):
    """`meaning` says how to read the picture, and `finding` what it shows of this model."""

    title: str
    meaning: str
    picture: Picture
    is_off: bool
    finding: str


def residual_section(test: HeldOut | None) -> dict[str, Any] | None:
    if not (test and test.batch and has_outcomes(record := test.scorer.record)):
        return None
    ours, folds = test.checks.sample.ours, test.checks.folds
    is_known = ~np.isnan(ours.known["residual"])  # Of very many rows, only some are.
    sample = ours.rows(is_known & (uniforms(test.batch, purpose=1) < _MOST_ROWS / is_known.sum()))
    batch, known = sample.batch, sample.known
    found = Residuals(known["prediction"], known["residual"], batch.weights)
    worth, exposure = checks.row_worth(record, batch, found.values), record.head.exposure
    rates = found.predictions / (1 if exposure is None else batch.X[:, exposure])
    shared = shared_error(record, batch)
    groups = [(at, own.allowing(shared)) for at, own in checks.along(rates, found, worth)]
    n_rows = 1 / (1 / (worth * effective_rows(batch.weights)) + shared)
    return {
        "n_impossible": test.checks.doubtful_rows["impossible"],
        "n_sampled": len(batch) if len(batch) < test.rows.n_rows else None,
        "has_point_masses": outcome_of(record).law not in ("normal", "gamma") or not batch.y.all(),
        "advice": family_advice(record, test.rows),
        "checks": [
            _overall(checks.overall(found, worth).allowing(shared)),
            _along_the_fit(record, rates, found, groups),
            _counts(record, Rootogram.of(record, test.rows, folds.fits if folds else ()), n_rows),
        ],
    }


def _overall(found: Quantiles) -> Check:
    axes, normal, sides = blank_axes("if the model is right", "residual"), found.normal, found.sides
    axes.fill_between(normal, found.lower, found.upper, color=EFFECT, alpha=0.15, linewidth=0)
    axes.plot(normal, normal, color=MUTED, linewidth=0.8, linestyle="--")
    _mark(axes, normal, found.found, sides, size=3.5)
    shown = np.r_[found.found, normal]
    axes.set_ylim(shown.min() - 0.7, shown.max() + 0.7)
    readouts = [
        Readout([(x, y)], f"The {wording.probability(level)} quantile", [f"{y:.2f}", f"{x:.2f}"])
        for level, x, y in zip(found.levels, normal, found.found, strict=True)
    ]
    label = "The residuals' quantiles against those of a bell curve"
    return Check(
        "The shape of the errors",
        "The sorted residuals stand against a bell curve's (a Q\N{NON-BREAKING HYPHEN}Q plot). "
        "They should follow the dashed line.",
        page_picture("quantile-plot", label, axes, Readouts(readouts, ["residual", "if right"])),
        bool(sides.any()),
        _shape_in_words(found),
    )


def _shape_in_words(found: Quantiles) -> str:
    """A tail is named by the way in which its end leans, if it leaves the envelope that way."""
    normal, sides, said = found.normal, found.sides, []
    if not sides.any():
        return "All stay within the shading."
    for rows, k, words in (
        (normal < -1, 0, ("the lowest outcomes lie further out", "the lowest lie less far out")),
        (np.abs(normal) < 0.01, len(normal) // 2, ("the median is lower", "the median is higher")),
        (normal > 1, -1, ("the highest lie less far out", "the highest outcomes lie further out")),
    ):
        if (side := np.sign(found.found[k] - normal[k])) and side in sides[rows]:
            said.append(words[int(side > 0)])
    if not said:
        return "The outcomes scatter in another shape than the model expects."
    return f"Against what the model expects, {'; '.join(said)}."


def _along_the_fit(
    record: PredictionRecord, rates: Floats, found: Residuals, groups: list[tuple[float, Quantiles]]
) -> Check:
    axes = blank_axes(wording.one_line(f"predicted {rate_name(record)}", 44), "residual")
    x = np.array([middle for middle, _ in groups])
    lines, lower, upper, sides = (
        np.array([getattr(own, name) for _, own in groups]).T
        for name in ("found", "lower", "upper", "sides")
    )
    low, high = np.quantile(rates, [0.005, 0.995])
    dots = np.flatnonzero((low <= rates) & (rates <= high))
    dots = dots[:: -(-len(dots) // _MOST_DOTS) or 1]
    # As one line of short strokes, the dots take a quarter of the room that markers would.
    strokes = np.repeat(rates[dots], 3), (found.values[dots, None] + [0, 0.01, np.nan]).ravel()
    axes.plot(*strokes, color=WEIGHT, linewidth=2.5, solid_capstyle="round", snap=False)
    across = np.r_[min(low, x[0]), x, max(high, x[-1])]
    for k, normal in enumerate(groups[0][1].normal):
        bottom, top = np.pad([lower[k], upper[k]], ((0, 0), (1, 1)), "edge")
        axes.fill_between(across, bottom, top, color=EFFECT, alpha=0.13, linewidth=0)
        axes.axhline(normal, color=MUTED, linewidth=0.8, linestyle="--")
        axes.plot(x, lines[k], color=EFFECT, linewidth=1.2)
        _mark(axes, x, lines[k], sides[k], size=4)
    reach = max(np.abs(lines).max() + 0.5, 3.5)
    axes.set_ylim(-reach, reach)
    if high > _WIDE * low > 0:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: wording.number(value)))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    names = [wording.number(middle, wording.digits_for(x) - 1) for middle in x]
    readouts = [
        Readout([(at, y) for y in own], f"Predictions near {name}", [f"{y:.2f}" for y in own])
        for at, name, own in zip(x, names, lines.T, strict=True)
    ]
    shown = Readouts(readouts, [wording.level_name(level) for level in checks.RUNNING_LEVELS])
    off = [name for name, own in zip(names, sides.T, strict=True) if own.any()]
    return Check(
        "The errors along the prediction",
        "The lines are the 5%, 50% and 95% quantiles of the residuals, in groups by the "
        "prediction. They should run level, along the dashed ones.",
        page_picture("residual-plot", "The residuals against the prediction", axes, shown),
        bool(off),
        f"They leave the shading, so the intervals are off, near {listed(off, _MOST_NAMED)}."
        if off
        else "All stay within the shading.",
    )


def _counts(record: PredictionRecord, bins: Rootogram, n_rows: float) -> Check:
    axes, places = blank_axes("", "share of the rows, on a root scale"), np.arange(len(bins.labels))
    actual, expected = bins.actual / bins.actual.sum(), bins.expected / bins.actual.sum()
    sides = bins.sides(n_rows)
    axes.bar(
        places, np.sqrt(actual), 0.8, color=np.where(sides, ASIDE, EFFECT).tolist(), alpha=0.45
    )
    axes.plot(places, np.sqrt(expected), "o-", color=INK, markersize=3.5, linewidth=1)
    ticks = np.array(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, axes.get_ylim()[1]))
    ticks = ticks[ticks <= min(axes.get_ylim()[1], 1)]
    axes.set_yticks(ticks, [f"{wording.number(100 * tick**2)}%" for tick in ticks])
    widest = max(map(len, bins.labels[1:-1]), default=0)
    every = 1 if widest < 2 and len(places) < 10 else -(-len(places) * (widest + 3) // 44)
    labelled = np.r_[places[:-every:every], places[-1]]
    axes.set_xticks(
        labelled, [bins.labels[k].replace("up to", "≤").replace("over ", ">") for k in labelled]
    )
    axes.set_xlabel(wording.one_line(target_name(record), 44), color=MUTED)
    axes.grid(False, axis="x")
    readouts = [
        Readout(
            [(float(k), np.sqrt(a))],
            label,
            [wording.percent(a), wording.percent(e), f"{count:,.0f}"],
        )
        for k, label, a, e, count in zip(
            places, bins.labels, actual, expected, bins.counts, strict=True
        )
    ]
    said = [
        f"{word} outcomes than expected fall in {listed(off, _MOST_NAMED)}."
        for side, word in ((1, "More"), (-1, "Fewer"))
        if (off := [f"“{bins.labels[k]}”" for k in np.flatnonzero(sides == side)])
    ]
    shown = Readouts(readouts, ["observed", "expected", "rows"])
    return Check(
        "Observed against expected counts",
        "The bars count the outcomes of each size, and the line is what the model expects (a "
        "rootogram). Each bar should reach its point.",
        page_picture("rootogram", "Observed against expected counts", axes, shown),
        bool(said),
        " ".join(said) or "No bar is further off than chance or a negligible misfit allows.",
    )


def _mark(axes: Any, x: Floats, y: Floats, sides: Floats, size: float) -> None:
    """Those outside the envelope differ in shape too, for a printout in grey."""
    axes.plot(x[sides == 0], y[sides == 0], "o", color=EFFECT, markersize=size)
    axes.plot(x[sides != 0], y[sides != 0], "D", color=ASIDE, markersize=size)
