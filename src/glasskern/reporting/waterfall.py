"""One row's way from the intercept to its prediction, column by column."""

from typing import Any

import numpy as np
import pandas as pd

from glasskern.describing import wording
from glasskern.describing.sums import sum_of
from glasskern.model.reading.effects import INTERCEPT, OFFSET, Effects
from glasskern.model.record import PredictionRecord
from glasskern.reporting.drawing.canvas import ASIDE, EFFECT, LETTER, MARGIN, MUTED, Box, Canvas
from glasskern.runtime.words import counted

# More bars, or more outputs above them, are no longer taken in at a glance.
_MOST_BARS, _MOST_OUTPUTS = 12, 6
# In inches.
_WIDTH, _BAR, _TICKS = 7.5, 0.3, 0.55


def waterfall(record: PredictionRecord, row: Any, predictor: Any) -> Canvas:
    if isinstance(row, dict | pd.Series):
        row = pd.DataFrame([dict(row)])
    if np.shape(row)[:1] != (1,):
        got = f"{len(row):,} rows" if np.ndim(row) else repr(row)
        raise ValueError(f"row takes a table of one row, as X.iloc[[0]] is; got {got}.")
    model, X = Effects.of(record.part(predictor)), record.encode(row)
    sums = model.explanation(X, None, "column").to_numpy().reshape(len(model.predictors), -1)
    output = int(sums.sum(axis=1).argmax())
    names = record.schema.offered_names
    starts, effects = np.split(sums[output], [-len(names)])
    cells = pd.DataFrame(record.schema.select(row, "the model")).astype(object).iloc[0]
    titles = wording.told_apart([wording.title(name) for name in record.schema.names], 28)
    labels = {
        name: f"{title} = {_in_words(cell)}"
        for name, title, cell in zip(record.schema.names, titles, cells, strict=True)
    }
    order = np.argsort(-np.abs(effects), kind="stable")[: np.count_nonzero(effects)]
    shown = order if len(order) <= _MOST_BARS else order[: _MOST_BARS - 1]
    steps = [(OFFSET, each) for each in starts[1:]]
    steps += [(labels[names[j]], effects[j]) for j in shown]
    if len(rest := order[len(shown) :]):
        steps.append((counted(len(rest), "other column"), effects[rest].sum()))

    unit = sum_of(record, str(predictor)).unit
    if model.labels:
        unit = f"the score of the likeliest class, {wording.cell(model.labels[output])}"
    canvas = _bars(starts[0], steps, unit)
    outputs = [(name, found.tolist()[0]) for name, found in record.outputs(X).items()]
    notes = [
        f"{wording.one_line(n, 40)}: {_in_words(value)}" for n, value in outputs[:_MOST_OUTPUTS]
    ]
    canvas.caption("What each column adds for this row", notes)
    return canvas


def _in_words(value: Any) -> str:
    if pd.isna(value):
        return "missing"
    is_fraction = isinstance(value, float) and not value.is_integer()
    return wording.number(value, 5) if is_fraction else wording.one_line(wording.cell(value), 20)


def _bars(start: float, steps: list[tuple[str, Any]], unit: str) -> Canvas:
    labels = [INTERCEPT, *(label for label, _ in steps), "(total)"]
    sizes = np.array([size for _, size in steps], float)
    ends = start + np.r_[0, np.cumsum(sizes)]
    canvas = Canvas(figsize=(_WIDTH, _BAR * len(labels) + _TICKS))
    left = 2 * MARGIN + LETTER * max(map(wording.display_width, labels))
    box = Box(0, 0, _WIDTH, canvas.get_figheight()).inset(left, _TICKS, MARGIN)
    axes, places = canvas.axes_in(box, "waterfall"), np.arange(len(labels))
    axes.barh(
        places[1:-1], sizes, 0.62, ends[:-1], color=[ASIDE if s > 0 else EFFECT for s in sizes]
    )
    axes.vlines(ends, places[:-1], places[1:], color=MUTED, linewidth=0.7)
    axes.plot(ends[[0, -1]], places[[0, -1]], "D", color=MUTED, markersize=5)
    digits = wording.digits_for(ends) - 1
    signed = ("+" * int(size > 0) + wording.number(size) for size in sizes)
    texts = [wording.number(ends[0], digits), *signed, wording.number(ends[-1], digits)]
    rights = np.maximum(np.r_[ends[0], ends], np.r_[ends, ends[-1]])
    for place, right, text in zip(places, rights, texts, strict=True):
        axes.annotate(text, (right, place), (6, 0), textcoords="offset points", va="center")
    span = np.ptp(ends) or 1.0
    axes.set_xlim(ends.min() - 0.04 * span, ends.max() + 0.2 * span)  # With room for the texts.
    axes.set_yticks(places, labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.set_xlabel(wording.one_line(unit, int(box.width / LETTER)), color=MUTED)
    axes.locator_params("x", nbins=4)
    axes.xaxis.set_major_formatter(lambda value, _: wording.number(value, digits))
    axes.xaxis.grid(True)
    return canvas
