"""A graph as nested SELECTs, as few as may be.

SQL can name a value only as a column of a subquery. So a value that is needed once is written where
it is used, and any other becomes a column of the first stage that can work it out.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from glasskern.export.graph import Node, in_order
from glasskern.export.sql import expressions
from glasskern.export.sql.dialects import Dialect
from glasskern.export.sql.source import Source
from glasskern.functions.curves import Curve
from glasskern.runtime.values import Floats
from glasskern.tables.dates import local_changes
from glasskern.tables.schema import Column

# PostgreSQL allows a SELECT 1,664 columns, and SQLite 2,000.
_MOST_COLUMNS = 1600
# Lists take three more stages, which a shorter curve is not worth.
_MOST_LISTED_KNOTS = 300
# The knots of a block are each compared with a row's value. One CASE finds the block.
_BLOCK = 32
# The binding of a name, a literal or a call, which never needs brackets.
_TIGHTEST = 3


class TooWideError(ValueError):
    """A stage would have more columns than an engine allows."""


class Fragment(NamedTuple):
    """An expression, the stages' columns that it reads, and its place in `expressions.BINDING`."""

    text: str
    reads: frozenset[str] = frozenset()
    binding: int = _TIGHTEST

    @classmethod
    def of(cls, text: str, *read: "Fragment", binding: int = _TIGHTEST) -> "Fragment":
        """An expression in which the `read` ones stand."""
        return cls(text, frozenset(name for each in read for name in each.reads), binding)


class Stages:
    """Stage 0 reads the table. Each later one reads the stage before it.

    If it `is_narrow`, it spends text to save columns: a long curve is one CASE, and a grid's
    weights are written out at each use.
    """

    def __init__(
        self, source: Source, columns: Sequence[Column], dialect: Dialect, is_narrow: bool
    ) -> None:
        self._source, self._dialect, self._is_narrow = source, dialect, is_narrow
        self._defined: dict[str, tuple[int, Fragment]] = {}
        self._ranks: dict[tuple[Node, ...], list[Fragment]] = {}
        self._columns = [self._encoded(column) for column in columns]

    def kept(self, name: object) -> Fragment:
        """A column of the table, as it is."""
        return self._of_table(self._source.cell(name), "k")

    def written(self, wanted: Sequence[Node]) -> list[Fragment]:
        """An expression for each node. What they share is defined as columns of the stages."""
        nodes = in_order(wanted)
        uses = Counter(set(wanted))
        for node in nodes:
            is_repeated = node.operation in expressions.REPEAT_OPERANDS
            uses.update(node.operands * (2 if is_repeated else 1))
        inlined = _weights(nodes) if self._is_narrow else set()
        found: dict[Node, Fragment] = {}
        for node in nodes:
            fragment = self._fragment(node, [found[each] for each in node.operands])
            needs_name = uses[node] > 1 and node.operands and node not in inlined
            found[node] = self.named(fragment.text, fragment) if needs_name else fragment
        return [_typed(node, found[node]) for node in wanted]

    def query(self, outputs: Mapping[str, Fragment]) -> str:
        """From the outside in, so that each stage carries only what a later one reads."""
        selects = [_select({name: each.text for name, each in outputs.items()})]
        needed = {name for each in outputs.values() for name in each.reads}
        for stage in range(self._stage_after(needed) - 1, 0, -1):
            columns = {}
            for name, (own, fragment) in self._defined.items():
                if name in needed:
                    columns[name] = fragment if own == stage else Fragment(name, frozenset([name]))
            selects.append(_select({name: each.text for name, each in columns.items()}))
            needed = {name for each in columns.values() for name in each.reads}
        first = {name: each.text for name, (own, each) in self._defined.items() if own == 0}
        if self._dialect.chains:
            return self._chained(f"{_select(first)}\nFROM {self._source.text}", selects)
        opening = "".join(f"{select}\nFROM (\n" for select in selects)
        closing = f"{self._dialect.fence}\n) AS t" * len(selects)
        return f"{opening}{_select(first)}\nFROM {self._source.text}{closing}"

    def _chained(self, first: str, selects: Sequence[str]) -> str:
        """`selects` are from the outside in. A stage's name is longer than the table's own."""
        names = [expressions.quoted(f"{self._source.table} {k}", '"') for k in range(len(selects))]
        later = zip(selects[:0:-1], names, strict=False)
        bodies = [first, *(f"{select}\nFROM {name}" for select, name in later)]
        stages = ",\n".join(
            f"{name} AS (\n{body}{self._dialect.fence}\n)"
            for name, body in zip(names, bodies, strict=True)
        )
        return f"{selects[0]}\nFROM (\nWITH {stages}\nSELECT * FROM {names[-1]}\n) AS t"

    def _encoded(self, column: Column) -> Fragment:
        """Whether a date has a zone is known only when the query runs."""
        value = self._source.encoded(column)
        if column.kind != "date" or column.zone == "":
            return self._of_table(value, "x")
        instant = self._source.instant(column)
        if not column.local_zone:
            return self._of_table(f"COALESCE({instant}, {value})", "x")
        zoned = self._of_table(instant, "x")
        # An engine is slow to put an instant on the connection's clock, and here it need not.
        shown = self._of_table(f"CASE WHEN {instant} IS NULL THEN {value} END", "x")
        starts, offsets = ([f"{x:.0f}" for x in each] for each in local_changes(column.local_zone))
        ahead = expressions.search(shown.text, starts[1:], offsets)
        return self.named(f"COALESCE({zoned.text}, {shown.text} - ({ahead}))", zoned, shown)

    def _fragment(self, node: Node, operands: list[Fragment]) -> Fragment:
        if node.operation == "column":
            return self._columns[node.detail]
        is_long = node.operation == "curve" and len(node.detail.knots) > _MOST_LISTED_KNOTS
        if is_long and self._dialect.entry and not self._is_narrow:
            return self._long_curve(node.detail, operands[0], self._dialect.entry)
        if node.operation == "smallest":
            operands = operands + self._ranks_of(node.operands, operands)
        binding = expressions.BINDING.get(node.operation, _TIGHTEST)
        if binding == _TIGHTEST:  # A function brings its own brackets.
            least = 0
        elif node.operation == "dot":  # Its operands are factors.
            least = _TIGHTEST
        else:
            least = binding + 1
        texts = [each.text if each.binding >= least else f"({each.text})" for each in operands]
        text = expressions.expression(node, texts, self._dialect)
        return Fragment.of(text, *operands, binding=binding)

    def _long_curve(
        self, curve: Curve, x: Fragment, entry: Callable[[Floats, str], str]
    ) -> Fragment:
        """As lists of numbers, in place of a CASE with a branch for each knot.

        SQLite prepares a query in a time that grows with the square of its literals, and PostgreSQL
        may compile every branch to machine code. A list is one literal.
        """
        # The last knot and the last piece repeat, to fill the last block.
        added = 0, _BLOCK - len(curve.knots) % _BLOCK
        knots = np.pad(curve.knots, added, "edge")
        pieces = np.pad(expressions.coefficients(curve), (added, (0, 0)), "edge")
        edges = [expressions.exact(knot) for knot in curve.knots[_BLOCK - 1 :: _BLOCK]]
        blocks = [str(i) for i in range(len(edges) + 1)]
        block = self.named(expressions.search(x.text, edges, blocks), x)

        within = (entry(knots[k::_BLOCK], block.text) for k in range(_BLOCK - 1))
        branches = " ".join(f"WHEN {x.text} < {knot} THEN {k}" for k, knot in enumerate(within))
        n_knots_passed = f"{block.text} * {_BLOCK} + CASE {branches} ELSE {_BLOCK - 1} END"
        piece = self.named(n_knots_passed, x, block)
        start = entry(np.r_[knots[0], knots], piece.text)
        step = self.named(expressions.step(curve, x.text, start), x, piece)

        inside = expressions.polynomial([entry(each, piece.text) for each in pieces.T], step.text)
        text = f"CASE {expressions.branches_apart(curve, x.text)}ELSE {inside} END"
        return Fragment.of(expressions.as_double(text), x, piece, step)

    def _ranks_of(self, nodes: tuple[Node, ...], values: list[Fragment]) -> list[Fragment]:
        if nodes not in self._ranks:
            ranks = expressions.ranks([each.text for each in values])
            self._ranks[nodes] = [self.named(rank, *values) for rank in ranks]
        return self._ranks[nodes]

    def _of_table(self, text: str, letter: str) -> Fragment:
        return self._define(letter, 0, Fragment(text))

    def named(self, text: str, *read: Fragment) -> Fragment:
        """Make it a column of the first stage that can work it out, and return that column."""
        fragment = Fragment.of(text, *read)
        return self._define("v", self._stage_after(fragment.reads), fragment)

    def _define(self, letter: str, stage: int, fragment: Fragment) -> Fragment:
        name = f"{letter}{len(self._defined)}"
        self._defined[name] = stage, fragment
        return Fragment(name, frozenset([name]))

    def _stage_after(self, reads: frozenset[str] | set[str]) -> int:
        return 1 + max((self._defined[name][0] for name in reads), default=0)


def _weights(nodes: Sequence[Node]) -> set[Node]:
    """The curves that serve only as factors."""
    other_uses = {each for node in nodes if node.operation != "multiply" for each in node.operands}
    factors = {each for node in nodes if node.operation == "multiply" for each in node.operands}
    return {node for node in factors - other_uses if node.operation == "curve"}


def _typed(node: Node, output: Fragment) -> Fragment:
    """PostgreSQL would return a decimal for what is worked out from literals alone."""
    if node.operation == "label" or any(each.operation == "column" for each in in_order([node])):
        return output
    return Fragment(expressions.as_double(output.text), output.reads)


def _select(columns: Mapping[str, str]) -> str:
    if len(columns) > _MOST_COLUMNS:
        raise TooWideError(
            f"to_sql needs {len(columns):,} columns here; engines allow {_MOST_COLUMNS:,}."
        )
    lines = (text if name == text else f"{text} AS {name}" for name, text in columns.items())
    return "SELECT\n  " + ",\n  ".join(lines)
