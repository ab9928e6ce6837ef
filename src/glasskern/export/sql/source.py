"""The user's table, and its columns encoded as `Column.encode` has it, whatever their types."""

from collections.abc import Mapping

from glasskern.export import codes
from glasskern.export.sql.dialects import Dialect
from glasskern.export.sql.expressions import exact, quoted
from glasskern.tables.schema import Column

# A CASE tries one level after the other. More are found by a join, which may reorder the rows.
_MOST_LISTED_LEVELS = 1000


class Source:
    """`text` is what follows FROM. It grows by a join for each column of very many levels."""

    def __init__(self, table: str, dialect: Dialect) -> None:
        self.text = ".".join(quoted(part, '"') for part in table.split(".")) + " AS t"
        self.table, self._dialect, self._n_joins = table, dialect, 0

    def cell(self, name: object) -> str:
        """Qualified, or SQLite would take the name of an absent column for a string."""
        return "t." + quoted(name, '"')

    def encoded(self, column: Column) -> str:
        """A number, which may be NULL, or a level's place. A date is as its clock shows it."""
        cell, other, numbers = self.cell(column.name), len(column.levels), self._dialect.numbers
        if not column.has_levels:
            return numbers[column.kind].format(cell)
        if column.kind == "text":
            value = self._text(column)
            places = {self._key(level): place for level, place in column.places.items()}
            branches = f"WHEN {cell} IS NULL OR {value} = {self._key('')} THEN {other + 1}"
        else:
            value = numbers.get(column.kind, numbers["number"]).format(cell)
            places = {exact(x): place for x, place in codes.levels_by_number(column).items()}
            branches = f"WHEN {value} IS NULL THEN {other + 1}{self._large_codes(column, value)}"
        return f"CASE {branches} ELSE {self._place(value, places, other)} END"

    def instant(self, column: Column) -> str:
        """A date that has a zone, in seconds since 1970 (UTC). NULL for any other."""
        names = [quoted(name, "'") for name in (column.name, *self.table.split(".")[::-1])]
        return self._dialect.instant.format(self.cell(column.name), *names, "NULL")

    def _text(self, column: Column) -> str:
        """Padding is no part of a value, unless training read it so, as a driver does."""
        cell, dialect = self.cell(column.name), self._dialect
        text = dialect.text.format(cell)
        keys = [self._key(level) for level in column.levels if level.endswith(" ")]
        if not (keys and dialect.padded):
            return text
        padded = dialect.padded.format(cell)
        return f"CASE WHEN {padded} IN ({', '.join(keys)}) THEN {padded} ELSE {text} END"

    def _key(self, level: str) -> str:
        return self._dialect.key.format(quoted(level, "'"))

    def _large_codes(self, column: Column, number: str) -> str:
        """A branch that matches them by their digits. One with an exponent is stored as a float."""
        large = {quoted(level, "'"): place for level, place in codes.large_codes(column).items()}
        if not large:
            return ""
        cell = self.cell(column.name)
        text, digits = f"CAST({cell} AS TEXT)", self._dialect.digits.format(cell)
        return (
            f" WHEN ABS({number}) >= {exact(codes.LEAST_LARGE_CODE)}"
            f" AND REPLACE(LOWER({text}), 'e', '') = {text}"
            f" THEN {self._place(digits, large, len(column.levels))}"
        )

    def _place(self, value: str, places: Mapping[str, int], other: int) -> str:
        if not places:
            return str(other)
        if len(places) <= _MOST_LISTED_LEVELS or self._dialect.levels is None:
            listed = " ".join(f"WHEN {key} THEN {place}" for key, place in places.items())
            return f"CASE {value} {listed} ELSE {other} END"
        self._n_joins += 1
        name = f"levels{self._n_joins}"
        rows = ",".join(f"({key},{place})" for key, place in places.items())
        levels = self._dialect.levels.format(rows, name)
        self.text += f"\nLEFT JOIN {levels} ON {name}.column1 = {value}"
        return f"COALESCE({name}.column2, {other})"
