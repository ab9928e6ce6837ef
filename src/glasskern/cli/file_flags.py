"""The flags of every command that reads a table."""

from typing import Annotated

from typer import Option

from glasskern.tables.file_options import FileOptions

Sep = Annotated[str | None, Option(metavar="CHAR", help="What separates cells: ',', ';' or tab.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The encoding, such as cp1251.")]
SkipRows = Annotated[int | None, Option(metavar="N", min=0, help="The lines above the header.")]
Decimal = Annotated[str | None, Option(metavar="CHAR", help="The decimal mark: '.' or ','.")]
Thousands = Annotated[str | None, Option(metavar="CHAR", help="The mark between thousands.")]
Na = Annotated[
    list[str] | None, Option(metavar="WORD", help="One more word for a gap. May be repeated.")
]
DateFormat = Annotated[
    str | None, Option(metavar="FORMAT", help="How dates are written, such as %d/%m/%Y.")
]


def file_options(
    sep: Sep,
    encoding: Encoding,
    skip_rows: SkipRows,
    decimal: Decimal,
    thousands: Thousands,
    na: Na,
    date_format: DateFormat,
) -> FileOptions:
    sep = "\t" if sep in ("tab", r"\t") else sep
    return FileOptions(sep, encoding, skip_rows, decimal, thousands, tuple(na or ()), date_format)
