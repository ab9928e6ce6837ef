"""A table in a file: CSV, TSV, Parquet or a workbook."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from glasskern.tables.delimited import read_delimited
from glasskern.tables.file_options import FileOptions
from glasskern.tables.frames import Name, quote_columns
from glasskern.tables.grid import check_width
from glasskern.tables.schema import Column, Schema
from glasskern.tables.workbooks import read_workbook
from glasskern.tables.written_columns import WrittenColumns, tidy

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class TableFile:
    path: Path
    cells: Any
    """The frame as written. Except from Parquet, cells are text and the index holds lines."""
    layout: str
    """How the file was taken, in a few words."""
    written: WrittenColumns | None = None
    """None if the format stores types of its own."""
    sep: str | None = None
    """None unless it is a text file."""

    def find(self, name: Name, asker: str) -> str:
        """The file's name for a column. Letter case counts only where it tells two apart."""
        names: list[str] = list(self.cells.columns)
        if str(name) in names:
            return str(name)
        alike = [own for own in names if tidy(own).casefold() == tidy(str(name)).casefold()]
        if len(alike) != 1:
            flags = "--sep or --skip-rows" if self.sep else "--skip-rows"
            hint = f" If the header is misread, give {flags}." if self.written else ""
            raise ValueError(
                f"{self.path}: {asker} needs column {name!r}, but the file has "
                f"{quote_columns(names, 20)}.{hint}"
            )
        return alike[0]

    def infer(self, names: Sequence[str], categories: Collection[str] = ()) -> Any:
        """The named columns, each typed from all its rows. `categories` may hold any words."""
        if self.written is None:
            return self.cells[list(names)]
        with _naming(self.path):
            typed = {n: self.written.infer(n, is_category=n in categories) for n in names}
        return pd.DataFrame(typed, index=self.cells.index)

    def conform(self, schema: Schema) -> Any:
        """The columns of a fitted model, under its names and of its kinds."""
        names = list(self.cells.columns)
        by_position = schema.names == list(range(len(names))) and "0" not in names
        if not by_position:
            names = [self.find(name, "the model") for name in schema.names]
        pairs = zip(names, schema.columns, strict=True)
        return pd.DataFrame({column.name: self.column(name, column) for name, column in pairs})

    def column(self, name: str, like: Column) -> Any:
        with _naming(self.path):
            return self.written.conform(name, like) if self.written else self.cells[name]


def read_file(path: Path, options: FileOptions) -> TableFile:
    """The format is told by the content, whatever the file's name."""
    data = path.read_bytes()
    with _naming(path):
        if data.startswith(b"PAR1"):
            return TableFile(path, _read_parquet(data), "Parquet")
        if data.startswith(_WORKBOOKS):
            cells, sheet, line = read_workbook(data, options)
            layout = f"sheet {sheet!r}, header on line {line}"
            return TableFile(path, cells, layout, WrittenColumns(cells, None, options))
        if data.startswith(_GZIP):
            raise ValueError("It is compressed. Unpack it first.")
        cells, sep, encoding, line = read_delimited(data, options)
    layout = f"{encoding}, separated by {sep!r}, header on line {line}"
    return TableFile(path, cells, layout, WrittenColumns(cells, sep, options), sep)


def _read_parquet(data: bytes) -> Any:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        check_width(len(file.schema_arrow), "It")
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"It is not a whole Parquet file: {error}") from None
    if len(set(table.column_names)) < table.num_columns:
        raise ValueError("Two of its columns have the same name.")
    if not table.num_rows:
        raise ValueError("It has no rows.")
    # pandas saves an index without a name as a column.
    table = table.select([n for n in table.column_names if not n.startswith("__index_level_")])
    # Arrow's types keep a large whole number exact beside a gap; categories stay categories.
    return table.to_pandas(
        ignore_metadata=True,
        types_mapper=lambda kind: None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind),
    )


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
