"""Rows in a few named groups, by the values of one or more columns."""

from typing import NamedTuple

import numpy as np

from glasskern.model.summaries import interval_starts
from glasskern.reporting import wording
from glasskern.reporting.dials import MONTH_STARTS, MONTHS, PLAIN, WEEKDAYS, Dial
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.cells import Kind
from glasskern.tables.schema import Column


class Groups(NamedTuple):
    """Each row's place in `labels`. A group may be empty."""

    places: Ints
    labels: list[str]


def column_groups(
    column: Column, x: Floats, weights: Floats, most: int, dial: Dial = PLAIN
) -> Groups:
    """At most so many stretches or levels. Gaps, special codes and other levels stand apart."""
    if column.has_levels:
        sizes = np.bincount(np.nan_to_num(x, nan=len(column.levels)).astype(np.intp), weights)
        kept = np.sort(np.argsort(-sizes[: len(column.levels)], kind="stable")[:most])
        places = np.where(np.isin(x, kept), np.searchsorted(kept, x), len(kept))
        labels = [*wording.told_apart([column.levels[k] for k in kept], 40), "(other)"]
    else:
        plain = ~np.isnan(x) & ~np.isin(x, column.special)
        places, labels = np.zeros(len(x), np.intp), []
        if dial.cycle:
            places[plain], labels = _parts_of_cycle(x[plain], dial, most)
        elif plain.any():
            values = x[plain] % dial.period if dial.period else dial.local(x[plain])
            places[plain], labels = stretches(values, weights[plain], most, column.kind)
    codes = () if column.has_levels else column.special
    apart = [(x == code, f"code {wording.cell(code)}") for code in codes]
    for rows, label in [*apart, (np.isnan(x), "missing")]:
        places[rows] = len(labels)
        labels.append(label)
    return Groups(places, labels)


def stretches(x: Floats, weights: Floats, most: int, kind: Kind = "number") -> Groups:
    """Of about equal weight. Equal values stay together."""
    values, inverse = np.unique(x, return_inverse=True)
    firsts = interval_starts(np.bincount(inverse, weights).astype(float), most)
    lows, highs = values[firsts], values[np.r_[firsts[1:], len(values)] - 1]
    return Groups(np.searchsorted(firsts, inverse, "right") - 1, stretch_labels(lows, highs, kind))


def stretch_labels(lows: Floats, highs: Floats, kind: Kind) -> list[str]:
    ends = value_labels(np.r_[lows, highs], kind)
    pairs = zip(ends, ends[len(lows) :], strict=False)
    return [a if a == b else f"{a} to {b}" for a, b in pairs]


def _parts_of_cycle(x: Floats, dial: Dial, most: int) -> Groups:
    """Whole hours, days or months. Where days must be merged, the weekend stays apart."""
    if dial.cycle == "day":
        step = 24 // most
        labels = [f"{dial.label(hour)} to {dial.label(hour + step)}" for hour in range(0, 24, step)]
        return Groups((x // step).astype(np.intp), labels)
    if dial.cycle == "week":
        if most < len(WEEKDAYS):
            return Groups((x >= 5).astype(np.intp), ["Mon to Fri", "Sat and Sun"])
        return Groups(x.astype(np.intp), list(WEEKDAYS))
    step = -(-12 // most)
    labels = [f"{MONTHS[k]} to {MONTHS[k + step - 1]}" for k in range(0, 12, step)]
    return Groups(np.searchsorted(MONTH_STARTS[::step], x, "right") - 1, labels)


def crossed(first: Groups, second: Groups) -> Groups:
    labels = [f"{a} & {b}" for a in first.labels for b in second.labels]
    return Groups(first.places * len(second.labels) + second.places, labels)


def value_labels(values: Floats, kind: Kind) -> list[str]:
    """No more exact than their spread calls for."""
    spread = np.subtract(*np.quantile(values, [0.75, 0.25])) or np.ptp(values)
    if kind == "number":
        ratio = np.median(np.abs(values)) / spread if spread else 1
        return [wording.number(v, 3 + int(np.log10(max(ratio, 1)))) for v in values]
    return [wording.cell(wording.rounded_time(v, spread, kind, fewest_steps=10)) for v in values]
