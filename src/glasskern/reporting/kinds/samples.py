"""The density of a table, by its samples: paired bars for a column, and heat maps for a pair.

Samples stand beside real rows, as shares of the same bins. The bins come from the model alone, so
no value of a given row is shown. They hold about equal shares, and so neither a long tail nor a far
placeholder can squash the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.colors import LinearSegmentedColormap
from scipy.special import betainc, ndtri

from glasskern.describing import wording
from glasskern.model.record import TableDensityRecord
from glasskern.model.summaries import Bins, interval_starts
from glasskern.reporting.drawing.canvas import (
    ASIDE,
    EFFECT,
    INK,
    LETTER,
    MARGIN,
    MUTED,
    TITLE,
    Box,
    Canvas,
    PageCanvas,
    make_readable,
)
from glasskern.reporting.drawing.readouts import Readout, Readouts
from glasskern.reporting.kinds.densities import chosen_columns, mutual_information
from glasskern.reporting.terms.cards import Card, Gallery, Picture
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.cells import from_seconds
from glasskern.tables.schema import Column
from glasskern.validation.comparisons import Comparison, worst_misses
from glasskern.validation.held_out import HeldOut

N_SAMPLES = 10_000
"""Chance then moves a share by at most half a percentage point, as a standard error."""

SAMPLES, TEST, TRAINING = "Samples", "Test rows", "Training rows"
# Intervals or levels. A pair has fewer, so that a few hundred rows fill its cells.
_PER_COLUMN, _PER_MARGIN = 10, 6
# The share from which one value is a bin of its own.
_MASS_IN_COLUMN, _MASS_IN_PAIR = 0.05, 0.15
_MOST_PLOTTED, _MOST_PAIRS = 24, 6
# So many rarer levels get a bin, from a miss of so many standard errors.
_MOST_MISFITS, _MISFIT = 5, 3
# In inches.
_WIDTH, _ROW, _SPACE, _LINE = 3.9, 0.2, 0.12, 0.22
_MOST_LETTERS = 24  # Enough for an interval between two dates.


@dataclass(frozen=True)
class SharesView:
    """One column or two. `shares` has, for each source of rows, an axis for each of them."""

    names: list[str]
    labels: list[list[str]]
    shares: dict[str, Floats]
    dependence: float | None = None

    @property
    def title(self) -> str:
        return " & ".join(self.names)

    @property
    def peak(self) -> float:
        return float(max(shares.max() for shares in self.shares.values()))

    @property
    def remark(self) -> str:
        """The total variation distance ½·Σ|p − q|: the share that would have to change bins."""
        if len(self.shares) < 2:
            return ""
        drawn, real = self.shares.values()
        return f"{np.abs(drawn - real).sum() / 2:.0%} apart"


class Samples:
    """Without `rows`, a column stands beside its training summary, and a pair stands alone."""

    def __init__(self, record: TableDensityRecord, rows: Batch | None = None) -> None:
        self._record = record
        self._drawn = record.density.sample(N_SAMPLES, np.random.RandomState(0))
        self._sources = {SAMPLES: (self._drawn, np.full(N_SAMPLES, 1 / N_SAMPLES))}
        if rows is not None:
            self._sources[TEST] = rows.X, rows.weights / rows.weights.sum()

    def column(self, j: int) -> SharesView:
        summary, column = self._record.summaries[j], self._record.schema.columns[j]
        training = summary.bins if summary and TEST not in self._sources else None
        bins = training or _bins(column, self._drawn[:, j], _PER_COLUMN, _MASS_IN_COLUMN)
        if column.has_levels and TEST in self._sources:  # "(other)" must not hide a misfit.
            sizes = np.abs(self._of_levels(j).misses[: len(column.levels)])
            sizes[bins.values.astype(int)] = 0
            worst = np.argsort(-sizes, kind="stable")[:_MOST_MISFITS]
            bins = Bins.empty(bins.edges, np.union1d(bins.values, worst[sizes[worst] >= _MISFIT]))
        shares = {name: bins.weights_of(X[:, j], w) for name, (X, w) in self._sources.items()}
        if training:
            shares[TRAINING] = training.shares
        return _view([column], [bins], shares)

    def comparisons(self, columns: Sequence[SharesView]) -> list[Comparison]:
        """Of the test rows: by every level of a category, or else by the bins of these views."""
        each = enumerate(zip(self._record.schema.columns, columns, strict=True))
        return [
            self._of_levels(j) if c.has_levels else self.compared(view) for j, (c, view) in each
        ]

    def compared(self, view: SharesView) -> Comparison:
        """Of the rows in a bin, the number that are test rows is binomial if the model is right.

        Its exact tail gives the standard errors of a miss, as a rare level is far from normal.
        Weighted rows count as n = 1/Σ w².
        """
        weights = self._sources[TEST][1]
        drawn, real, n = *(each.ravel() for each in view.shares.values()), 1 / (weights @ weights)
        is_high, test_share = real > drawn, n / (n + N_SAMPLES)
        counts = np.array([n * real, N_SAMPLES * drawn])
        more, fewer = np.where(is_high, counts, counts[::-1])
        share = np.where(is_high, test_share, 1 - test_share)
        tails = betainc(np.maximum(more, 1e-9), fewer + 1, share)
        sizes = -ndtri(np.clip(tails, 1e-300, 0.49))
        return Comparison(
            columns=tuple(view.names),
            measure="share of rows",
            is_share=True,
            labels=list(map(" & ".join, product(*view.labels))),
            actual=real,
            expected=drawn,
            counts=np.round(real * len(weights)).astype(int),
            errors=np.abs(real - drawn) / sizes,
        )

    def _of_levels(self, j: int) -> Comparison:
        column = self._record.schema.columns[j]
        labels = [*map(wording.printable, column.levels), "(new or pooled levels)", "missing"]
        shares = {}
        for name, (X, weights) in self._sources.items():
            nodes = np.nan_to_num(X[:, j], nan=len(labels) - 1).astype(int)
            shares[name] = np.bincount(nodes, weights, len(labels)).astype(float)
        return self.compared(SharesView([wording.title(column.name)], [labels], shares))

    def pair(self, j: int, k: int) -> SharesView:
        columns, margins = self._record.schema.columns, self._margins
        return _view([columns[j], columns[k]], [margins[j], margins[k]], self._crossed(j, k))

    def leading_pairs(self, most: int) -> list[SharesView]:
        """The most dependent, in the samples or the rows: one that the model missed must show."""

        def dependence(pair: tuple[int, int]) -> float:
            tables = self._crossed(*pair).items()
            return max(_information(table, self._sources[name][1]) for name, table in tables)

        pairs = sorted(combinations(range(len(self._margins)), 2), key=dependence, reverse=True)
        return [replace(self.pair(*p), dependence=max(dependence(p), 0)) for p in pairs[:most]]

    @cached_property
    def _margins(self) -> list[Bins]:
        each = zip(self._record.schema.columns, self._drawn.T, strict=True)
        return [_bins(c, x, _PER_MARGIN, _MASS_IN_PAIR) for c, x in each]

    @cached_property
    def _places(self) -> dict[str, list[Ints]]:
        return {
            name: [bins.places(x) for bins, x in zip(self._margins, X.T, strict=True)]
            for name, (X, _) in self._sources.items()
        }

    def _crossed(self, j: int, k: int) -> dict[str, Floats]:
        across, up = len(self._margins[j].shares), len(self._margins[k].shares)
        tables = {}
        for name, places in self._places.items():
            sums = np.bincount(places[j] * up + places[k], self._sources[name][1], across * up)
            tables[name] = sums.astype(float).reshape(across, up)
        return tables


def _bins(column: Column, x: Floats, most: int, point_mass: float) -> Bins:
    """The commonest levels; or a few values; or intervals, with point masses and codes apart."""
    is_plain = x < len(column.levels) if column.has_levels else ~np.isin(x, column.special)
    values, counts = np.unique(x[is_plain & ~np.isnan(x)], return_counts=True)
    edges = np.empty(0)
    if column.has_levels:
        own = np.sort(np.argsort(-counts, kind="stable")[:most])
    elif len(values) <= max(most, 1 / point_mass):  # Or chance would pick the point masses.
        own = np.arange(len(values))
    else:
        own = np.flatnonzero(counts > point_mass * counts.sum())
        others, sizes = np.delete(values, own), np.delete(counts, own).astype(float)
        count = max(1, round(most * sizes.sum() / counts.sum()))
        # No interval runs across a point mass, so the bins have one order.
        edges = np.union1d(others[interval_starts(sizes, count)[1:] - 1], values[own])
    return Bins.empty(edges, np.r_[values[own], column.special[:most]])


def _information(table: Floats, weights: Floats) -> float:
    """The mutual information, less the (r − 1)(c − 1)/2n that chance adds, with n = 1/Σ w²."""
    freedom = np.prod([np.count_nonzero(table.sum(axis=k)) - 1 for k in (0, 1)])
    return float(mutual_information(table) - freedom * (weights @ weights) / 2)


def _view(columns: list[Column], bins: list[Bins], shares: dict[str, Floats]) -> SharesView:
    """With the bins in reading order, and without those that are empty in every source."""
    total, orders, labels = np.sum(list(shares.values()), axis=0), [], []
    for axis, (column, own) in enumerate(zip(columns, bins, strict=True)):
        named = {k: label for k, label in _labels(column, own) if total.take(k, axis).any()}
        orders.append(list(named))
        labels.append(list(named.values()))
    names = [wording.title(column.name) for column in columns]
    return SharesView(names, labels, {name: each[np.ix_(*orders)] for name, each in shares.items()})


def _labels(column: Column, bins: Bins) -> list[tuple[int, str]]:
    """Each bin's place and label. A point mass follows the last interval that ends below it."""
    if column.has_levels:
        keys = [*bins.edges + np.inf, np.inf, *bins.values]
        labels = ["(other)", "(unseen)"][: len(bins.edges) + 1]
        labels += [wording.printable(column.levels[int(k)]) for k in bins.values]
    else:
        is_code = np.isin(bins.values, column.special)
        # An interval is sorted by its upper end, but the last has none.
        last = np.nextafter(bins.edges[-1], np.inf) if len(bins.edges) else np.inf
        keys = [*bins.edges, last, *np.where(is_code, np.inf, bins.values)]
        labels = _interval_labels(column, bins)
        for value, code in zip(bins.values, is_code.tolist(), strict=True):
            labels.append("code " * code + _exact(column, value))
    order = np.argsort(keys, kind="stable").tolist()
    return [*((k, labels[k]) for k in order), (len(labels), "missing")]


def _interval_labels(column: Column, bins: Bins) -> list[str]:
    if not len(bins.edges):
        return ["other values"]
    ends = wording.value_labels(bins.edges, column.kind)
    if len(set(ends)) < len(ends):
        ends = [_exact(column, edge) for edge in bins.edges]
    labels = wording.edge_labels(ends)
    # The intervals of a training summary may run across a point mass.
    around = np.searchsorted(bins.edges, np.setdiff1d(bins.values, [*bins.edges, *column.special]))
    return [label + " (rest)" * (k in around) for k, label in enumerate(labels)]


def _exact(column: Column, value: float) -> str:
    if column.kind == "number" and value % 1 == 0 and abs(value) < 1e9:
        return wording.number(value)
    return wording.cell(from_seconds(value, column.kind))


def figure(record: TableDensityRecord, term: Any) -> Canvas:
    places, samples = chosen_columns(record, term), Samples(record)
    caption = "Shares of the samples"
    if term is not None and len(places) == 2:
        return _figure([], [samples.pair(*places)], caption)
    columns = [samples.column(j) for j in places[:_MOST_PLOTTED]]
    pairs = samples.leading_pairs(_MOST_PAIRS) if term is None else []
    if any(record.summaries):
        caption += " and the training rows"
    if len(columns) < len(places):
        caption += f" (the first {len(columns)} of {len(places):,} columns)"
    if pairs:
        caption += ", and the most dependent pairs"
    return _figure(columns, pairs, caption)


def facts(record: TableDensityRecord, test: HeldOut | None) -> dict[str, Any]:
    record, batch = test.last_fit if test else (record, None)
    samples = Samples(record, batch)
    columns = [samples.column(j) for j in range(len(record.schema.columns))]
    pairs = samples.leading_pairs(_MOST_PAIRS)
    logs = np.empty(0) if batch is None else record.density.log_density(batch.X)
    compared = [*samples.comparisons(columns), *map(samples.compared, pairs)] if batch else []
    return {
        "template": "kinds/table_density.html",
        "misfits": worst_misses(compared) if compared else None,
        "galleries": [
            Gallery("Columns", [_card(f"column-{j}", view) for j, view in enumerate(columns)]),
            Gallery("Pairs", [_card(f"pair-{j}", view) for j, view in enumerate(pairs)]),
        ],
        "n_samples": N_SAMPLES,
        "sources": list(columns[0].shares),
        "n_ruled_out": int(np.isneginf(logs).sum()),
    }


def _figure(columns: Sequence[SharesView], pairs: Sequence[SharesView], caption: str) -> Canvas:
    """Lines of columns, and then lines of pairs, which are twice as wide."""
    across = 4 if len(columns) > 6 else 2
    lines = [columns[k : k + across] for k in range(0, len(columns), across)]
    lines += [pairs[k : k + across // 2] for k in range(0, len(pairs), across // 2)]
    heights = [TITLE + max(map(_height, line)) for line in lines]
    width, top = across * _WIDTH, sum(heights)
    canvas = Canvas(figsize=(width + MARGIN, top))
    for line, height in zip(lines, heights, strict=True):
        top -= height
        for place, view in enumerate(line):
            inches = width if len(lines) == len(line) == 1 else _WIDTH * len(view.names)
            cell = Box(place * inches, top, inches, height).inset(left=MARGIN, right=MARGIN)
            box = canvas.heading(cell, view.title, view.remark)
            _draw(canvas, box.inset(bottom=box.height - _height(view)), view, view.peak)
    canvas.caption(caption, legend=_key(columns[0]) if columns else ())
    return canvas


def _card(name: str, view: SharesView) -> Card:
    """Each source of a pair's rows has its own map, so that they can stand one under the other."""
    label, pictures = f"Shares of {view.title}", []
    parts, key = {label: view}, _key(view)
    if len(view.names) == 2:
        each, key = view.shares.items(), []
        parts = {f"{label} among the {s.lower()}": replace(view, shares={s: p}) for s, p in each}
    for k, (label, part) in enumerate(parts.items()):
        canvas = PageCanvas(_WIDTH + MARGIN, _height(view) + _SPACE)
        _draw(canvas, Box(0, 0, _WIDTH, _height(view)), part, view.peak)
        pictures.append(Picture(f"{name}-{k}", label, canvas, key=key))
    return Card(name, tuple(view.names), pictures, view.dependence, view.remark)


def _key(view: SharesView) -> list[tuple[str, str]]:
    return [(source, _colour(source)) for source in view.shares]


def _colour(source: str) -> str:
    return EFFECT if source == SAMPLES else ASIDE


def _letters(labels: list[str]) -> int:
    return min(_MOST_LETTERS, max(map(wording.display_width, labels)))


def _short(labels: list[str]) -> list[str]:
    return wording.told_apart(labels, _MOST_LETTERS)


def _below(view: SharesView) -> float:
    """A pair's labels are slanted, and have the column's name beneath them."""
    return 0.35 if len(view.names) == 1 else 0.5 + 0.65 * LETTER * _letters(view.labels[0])


def _height(view: SharesView) -> float:
    if len(view.names) == 1:
        return _below(view) + _ROW * max(len(view.labels[0]), 3)
    return _below(view) + _LINE + 1.3 * _ROW * max(len(view.labels[1]), 4)


def _draw(canvas: Canvas, box: Box, view: SharesView, peak: float) -> None:
    """A map is darkest at `peak`, so that two can be compared."""
    if len(view.names) == 1:
        _bars(canvas, box, view)
    else:
        _maps(canvas, box, view, peak)


def _readouts(view: SharesView) -> Readouts:
    readouts = []
    for cell in np.ndindex(*map(len, view.labels)):
        shares = [float(each[cell]) for each in view.shares.values()]
        labels = [own[k] for own, k in zip(view.labels, cell, strict=True)]
        label = ", ".join(map("{} {}".format, view.names, labels))
        points = [(share, cell[0]) for share in shares] if len(cell) == 1 else [(cell[0], cell[1])]
        readouts.append(Readout(points, label, [f"{share:.1%}" for share in shares]))
    return Readouts(readouts, list(view.shares), "y" if len(view.names) == 1 else "both")


def _bars(canvas: Canvas, box: Box, view: SharesView) -> None:
    (labels,), count = view.labels, len(view.shares)
    inner = box.inset(left=LETTER * _letters(labels) + _SPACE, bottom=_below(view))
    axes = canvas.axes_in(inner, view.title)
    places, thickness = np.arange(len(labels)), 0.76 / count
    for k, (source, shares) in enumerate(view.shares.items()):
        y = places + (k - (count - 1) / 2) * thickness
        axes.barh(y, shares, thickness, color=_colour(source), label=source)
    axes.set_yticks(places, _short(labels), size=8)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    axes.grid(axis="x")
    make_readable(axes, _readouts, view)


def _maps(canvas: Canvas, box: Box, view: SharesView, peak: float) -> None:
    """On one scale, with the percentage in each cell that rounds to 1 or more."""
    across, up = view.labels
    left = max(_LINE + LETTER * _letters(up), 0.7 * LETTER * _letters(across[:1])) + _SPACE
    inner = box.inset(left=left, bottom=_below(view), top=_LINE)
    step = (inner.width + _SPACE) / len(view.shares)
    for k, (source, shares) in enumerate(view.shares.items()):
        axes = canvas.axes_in(inner._replace(x=inner.x + k * step, width=step - _SPACE), view.title)
        axes.set_title(f"{source}, %", size=9, color=_colour(source), pad=4)
        shades = LinearSegmentedColormap.from_list(source, ["white", _colour(source)])
        axes.imshow(
            shares.T, shades, vmin=0, vmax=peak, origin="lower", aspect="auto", interpolation="none"
        )
        for x, y in np.argwhere(shares > 0.005):
            colour = "white" if shares[x, y] > 0.7 * peak else INK
            text = f"{100 * shares[x, y]:.0f}"
            axes.text(x, y, text, ha="center", va="center", size=7, color=colour)
        slanted: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(range(len(across)), _short(across), size=8, **slanted)
        axes.set_yticks(range(len(up)), _short(up), size=8)
        axes.tick_params(labelleft=k == 0)
        axes.spines[:].set_visible(True)
        make_readable(axes, _readouts, view)
    name = wording.one_line(view.names[0], int(inner.width / LETTER))
    canvas.write(inner.x + inner.width / 2, box.y + 0.16, name, ha="center", color=MUTED)
    name = wording.one_line(view.names[1], int((inner.height + 2 * _LINE) / LETTER))
    canvas.write(
        box.x + 0.03, inner.y + inner.height / 2, name, rotation=90, va="center", color=MUTED
    )
