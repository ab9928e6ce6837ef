"""A table in a file: CSV, TSV, Parquet or a workbook."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from glasskern.tables.files.delimited import read_delimited
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.packed import unpacked, unzipped
from glasskern.tables.files.workbooks import read_workbook
from glasskern.tables.files.written.columns import WrittenColumns, tidy
from glasskern.tables.frames import Name, quote_columns
from glasskern.tables.schema import Column, Schema

_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class TableFile:
    """An opened file. `infer` types its columns for a fit, and `conform` for a fitted model."""

    path: Path
    cells: Any
    """The frame as written. Except from Parquet, cells are text and the index holds lines."""
    layout: str
    """How the file was taken, in a few words."""
    written: WrittenColumns | None = None
    """None if the format stores types of its own."""
    sep: str | None = None
    """None unless it is a text file."""
    has_header: bool = True
    has_row_names: bool = False
    """Whether the first column holds R's names of the rows."""
    guessed_encoding: str | None = None
    doubtful_header_line: int | None = None
    """The line that was taken for the header, if it may as well be a row of data."""
    already_read: Mapping[str, Any] = field(default_factory=dict)
    """Columns that `column` gives as they are, since they were read under other flags."""

    def find(self, name: Name, asker: str) -> str:
        """The file's name for a column. Letter case counts only where it tells two apart."""
        names: list[str] = list(self.cells.columns)
        if str(name) in names:
            return str(name)
        alike = [own for own in names if tidy(own).casefold() == tidy(str(name)).casefold()]
        if len(alike) != 1:
            raise ValueError(
                f"{self.path}: {asker} needs column {name!r}, but the file has "
                f"{quote_columns(names, 20)}.{self._hint(name)}"
            )
        return alike[0]

    def _hint(self, absent: Name) -> str:
        if not self.written:
            return ""
        if self.sep and self.cells.shape[1] == 1 and " " in self.cells.iat[0, 0]:
            return " If spaces part its columns, give --sep ' '."
        if not self.has_header:
            first_row = {tidy(cell).casefold() for cell in self.cells.iloc[0]}
            if tidy(str(absent)).casefold() in first_row and not str(absent).isdigit():
                line = self.cells.index[0]
                return f" Line {line} holds that name. If it is the header, remove --no-header."
            return (
                " With --no-header, columns are named by position, and the model needs each where "
                "it stood at fit time."
            )
        if str(absent).isdigit():
            return " If the file has no header, give --no-header."
        flags = "--sep, --skip-rows" if self.sep else "--skip-rows"
        return f" If the header is misread, give {flags} or --no-header."

    def infer(self, names: Sequence[str], categories: Collection[str] = ()) -> Any:
        """The named columns, each typed from all its rows. `categories` may hold any words."""
        if self.written is None:
            return self.cells[list(names)]
        with self._reading_cells():
            labels, infer = self.written.labels, self.written.infer
            typed = {name: labels(name) if name in categories else infer(name) for name in names}
        return pd.DataFrame(typed, index=self.cells.index)

    def infer_classes(self, name: str) -> Any:
        """A column that may hold any words, and in which 1 and 1.0 are one class."""
        if self.written is None:
            return self.cells[name]
        with self._reading_cells():
            return self.written.infer(name, is_category=True)

    def conform(self, schema: Schema) -> Any:
        """The columns of a fitted model, under its names and of its kinds."""
        pairs = zip(self.names_for(schema), schema.columns, strict=True)
        return pd.DataFrame({column.name: self.column(name, column) for name, column in pairs})

    def names_for(self, schema: Schema) -> list[str]:
        """The file's names for a model's columns."""
        names = list(self.cells.columns)[self.has_row_names :]
        kept = [j for j in range(len(names)) if j not in schema.dropped]
        if schema.names == kept and "0" not in names:
            return [names[j] for j in kept]
        return [self.find(name, "the model") for name in schema.names]

    def column(self, name: str, like: Column) -> Any:
        if name in self.already_read:
            return self.already_read[name]
        with self._reading_cells():
            return self.written.conform(name, like) if self.written else self.cells[name]

    @contextmanager
    def _reading_cells(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            first_line = f"Line {self.cells.index[0]}:"
            is_first_row = not self.has_header and str(error).startswith(first_line)
            hint = " If that line is the header, remove --no-header." if is_first_row else ""
            raise ValueError(f"{self.path}: {error}{hint}") from None

    def has_percentages(self, name: str) -> bool:
        return self.written is not None and bool(self.cells[name].str.contains("%").any())

    def under(self, options: FileOptions) -> "TableFile":
        """The same table, under other flags for its numbers, dates and missing values."""
        if self.sep is None and (options.decimal or options.thousands):
            return read_file(self.path, options)  # A workbook's true numbers take their mark.
        return replace(self, written=WrittenColumns(self.cells, self.sep, options))


def read_file(path: Path, options: FileOptions) -> TableFile:
    """The name tells only whether the file is compressed. Its content tells the format."""
    try:
        data, member = unzipped(unpacked(path.read_bytes(), path.suffix))
        if member:
            data = unpacked(data, Path(member).suffix)
        within = f"{member!r}, " if member else ""
        if data.startswith(_GZIP):
            raise ValueError("It is compressed. Unpack it, or end its name in .gz.")
        if data.startswith(b"PAR1"):
            from glasskern.tables.files.parquet import read_parquet  # Slow to import.

            return TableFile(path, read_parquet(data), f"{within}Parquet")
        if data.startswith(_WORKBOOKS):
            table, sheet = read_workbook(data, options)
            place = f"sheet {sheet!r}"
        else:
            table = read_delimited(data, options)
            place = f"{table.encoding}, separated by {table.sep!r}"
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    header = f"header on line {table.header_line}" if table.header_line else "no header"
    return TableFile(
        path,
        table.cells,
        f"{within}{place}, {header}",
        WrittenColumns(table.cells, table.sep, options),
        table.sep,
        has_header=table.header_line is not None,
        has_row_names=table.has_row_names,
        guessed_encoding=None if options.encoding else table.encoding,
        doubtful_header_line=table.header_line if table.header_may_be_data else None,
    )
