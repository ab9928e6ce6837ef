"""From a record to the graph that every export is written from.

A head is written once, over `model.operations.Operations`. Run on nodes in place of arrays, that
same code builds the graph, so an export computes by the very steps that `predict` takes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glasskern.estimators.base import fitted_record
from glasskern.export import grids
from glasskern.export.graph import Node, as_node
from glasskern.export.outcomes import outcome_notes, with_interval
from glasskern.functions.axes import Axis
from glasskern.functions.curves import Curve, LevelTable
from glasskern.functions.grids import Grid
from glasskern.model.computation import Computation
from glasskern.model.operations import LARGEST_LOG
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.lifetimes import with_times
from glasskern.model.record import Record
from glasskern.runtime.values import Floats, replace
from glasskern.tables.dates import new_years_day
from glasskern.tables.frames import Name
from glasskern.tables.narrow_floats import code_aliases
from glasskern.tables.schema import Column
from glasskern.tables.targets import Label

# Twice the largest automatic pairs of ten classes: 50 each, of up to 10,000 cells.
MOST_PIECES = 10_000_000
# A curve with more knots than this is an exact kernel fit's, which grows with the training rows.
_LONG_CURVE = 1000
_MOST_LONG_KNOTS = 200_000


class NotExportableError(ValueError):
    """Its message says why, and names a model that can be exported."""


class TooLargeError(ValueError):
    def __init__(self, count: int, limit: int, what: str) -> None:
        super().__init__(count, limit, what)
        self.count, self.limit, self.what = count, limit, what

    def refusal(self, exporter: str, record: Record) -> ValueError:
        advice = (
            "An exact kernel fit has a knot at every training value; the additive model has at "
            "most max_knots per column."
        )
        if (model := record.as_prediction()) and model.has_states:
            advice = (
                "Each series has cells for its dates and its seasons. Store the frame that "
                "forecast gives, or fit fewer series at a time."
            )
        return ValueError(
            f"{exporter} takes at most {self.limit:,} {self.what}, and this model has "
            f"{self.count:,}. {advice}"
        )


@dataclass(frozen=True)
class Lowered:
    """`reasons` has the named parts of each explained predictor, and `labels` tells those apart.

    `rows` gives any further value, out of the same nodes. `notes` tell of a regression's outcome.
    """

    columns: tuple[Column, ...]
    outputs: dict[str, Node]
    reasons: list[list[tuple[Name, Node]]]
    labels: tuple[Label, ...]
    rows: Computation[Node]
    notes: dict[str, str]


def lower(
    fitted: Record,
    *,
    reads_years: bool = False,
    interval: float | None = None,
    predictor: object = "mean",
    explains: bool = False,
) -> Lowered:
    """If it `reads_years`, dates that training had as whole years are a column of numbers.

    Under competing risks, `predictor` must name a cause only if it `explains`.
    """
    if (record := fitted.as_prediction()) is None:
        raise NotExportableError(
            "It has no target to predict. A model that has, such as AdditiveRegressor, can be "
            "exported."
        )
    ops = GraphOperations(record.schema.columns)
    columns = [Node("column", (), j) for j in range(len(record.schema.columns))]
    stored = list(record.schema.columns)
    for j, column in enumerate(record.schema.columns):
        if column.in_years and reads_years:
            stored[j] = Column(column.name, "number")
            columns[j] = new_years_day(columns[j], ops.remainder)
    rows = Computation(ops, columns, record.predictors, record.derived)
    outputs = record.head.outputs(rows)
    added = {} if interval is None else with_interval(record, rows, interval)
    name = None if record.causes and not explains else record.predictor_name(predictor)
    effects = Effects.of(record, name if record.head.readable else None)
    if ops.n_pieces > MOST_PIECES:
        raise TooLargeError(ops.n_pieces, MOST_PIECES, "knots and cells")
    if ops.n_long_knots > _MOST_LONG_KNOTS:
        what = f"knots in curves of over {_LONG_CURVE:,}"
        raise TooLargeError(ops.n_long_knots, _MOST_LONG_KNOTS, what)
    reasons = [effects.parts(rows, k) for k in range(len(effects.predictors))]
    notes = outcome_notes(record, interval, list(added))
    return Lowered(tuple(stored), outputs | added, reasons, effects.labels, rows, notes)


def lower_model(
    model: Any,
    exporter: str,
    times: Any = None,
    interval: float | None = None,
    predictor: object = "mean",
    explains: bool = False,
) -> Lowered:
    """`lower` for a fitted estimator, with refusals in the name of the public function."""
    record = with_times(fitted_record(model), times)
    try:
        return lower(
            record, reads_years=True, interval=interval, predictor=predictor, explains=explains
        )
    except NotExportableError as reason:
        raise ValueError(
            f"{exporter} takes a sum of terms, and {type(model).__name__} is not one. {reason}"
        ) from None
    except TooLargeError as size:
        raise size.refusal(exporter, record) from None


class GraphOperations:
    """`Operations` on nodes. `n_pieces` counts the knots and cells so far; levels are free."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self.n_pieces = self.n_long_knots = 0

    def curve(self, function: Curve | LevelTable, x: Node) -> Node:
        if isinstance(function, LevelTable):
            return Node("lookup", (x,), np.r_[function.effects, function.other, function.missing])
        self.n_pieces += len(function.knots)
        if len(function.knots) > _LONG_CURVE:
            self.n_long_knots += len(function.knots)
        return self._curve_of(x, function, function.aliases)

    def _curve_of(self, x: Node, curve: Curve, aliases: Mapping[float, float]) -> Node:
        """`aliases` are those of its steps. A curve that only serves a smooth grid has none."""
        if x.operation == "column":
            curve = _with_aliases(curve, code_aliases(self._columns[x.detail].special))
        if curve.period is None:
            return Node("curve", (x,), _with_aliases(curve, aliases))
        plain = replace(curve, period=None, special=np.empty(0), special_effects=np.empty(0))
        plain = _with_aliases(plain, aliases)
        if x.operation != "column":  # A derived feature lies within its period.
            return Node("curve", (x,), plain)
        wrapped = Node("curve", (self.remainder(x, curve.period),), plain)
        if not len(curve.special):
            return wrapped
        # A code is known only before the remainder is taken, so a second curve corrects for it.
        corrections = curve.special_effects - plain(curve.special % curve.period)
        codes = Curve(np.zeros(1), np.zeros((2, 1)), 0.0, curve.special, corrections)
        return wrapped + Node("curve", (x,), codes)

    def locate(self, axis: Axis, x: Node) -> list[grids.Corner]:
        return grids.corners(axis, x, self._curve_of)

    def grid(self, function: Grid, locations: Sequence[list[grids.Corner]]) -> Node:
        self.n_pieces += function.effects.size
        return grids.interpolated(function, locations)

    def total(self, constant: float, values: Sequence[Node]) -> Node:
        parts = (*values,) if values and not constant else (as_node(constant), *values)
        return parts[0] if len(parts) == 1 else Node("total", parts)

    def running_totals(self, values: Sequence[Node]) -> list[Node]:
        return [Node("add", tuple(values[: k + 1])) if k else each for k, each in enumerate(values)]

    def combine(self, values: Sequence[Node], matrix: Floats) -> list[Node]:
        return [Node("dot", tuple(values), weights) for weights in matrix.T]

    def kernel(
        self, values: Sequence[Node], landmarks: Floats, widths: Floats, matrix: Floats
    ) -> list[Node]:
        raise NotExportableError(
            'Its Gaussian kernel joins all the columns. The same model with features="learned" '
            "can be exported, and so can AdditiveRegressor."
        )

    def exp(self, x: Node, largest: int = LARGEST_LOG) -> Node:
        return Node("exp", (x,), largest)

    def remainder(self, x: Node, period: float) -> Node:
        return Node("remainder", (x,), float(period))

    def log(self, x: Node) -> Node:
        return Node("log", (x,))

    def sqrt(self, x: Node) -> Node:
        return Node("sqrt", (x,))

    def cos(self, x: Node) -> Node:
        return Node("cos", (x,))

    def maximum(self, values: Sequence[Node]) -> Node:
        if len(values) == 2 and values[1].operation == "constant":  # GREATEST would skip a NULL.
            return Node("at least", (values[0],), values[1].detail)
        return Node("maximum", tuple(values))

    def sort(self, values: Sequence[Node]) -> list[Node]:
        return [Node("smallest", tuple(values), k) for k in range(len(values))]

    def label_of_largest(self, values: Sequence[Node], labels: Sequence[Label]) -> Node:
        return Node("label", tuple(values), tuple(labels))


def _with_aliases(curve: Curve, aliases: Mapping[float, float]) -> Curve:
    """The curve with a special code for each alias, whose effect is that of what it stands for."""
    if not aliases:
        return curve
    meant = {**aliases, **{code: code for code in curve.special.tolist()}}
    codes = sorted(meant)
    effects = curve(np.array([meant[code] for code in codes]))
    return replace(curve, special=np.array(codes), special_effects=effects)
