"""The flags of every command that reads a table."""

from typing import Annotated

from typer import Option

from glasskern.tables.files.options import FileOptions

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
Header = Annotated[
    bool | None,
    Option(
        "--header/--no-header",
        help="Whether the first row names the columns. Without names, they are 0, 1 and so on.",
    ),
]


def file_options(
    sep: Sep,
    encoding: Encoding,
    skip_rows: SkipRows,
    decimal: Decimal,
    thousands: Thousands,
    na: Na,
    date_format: DateFormat,
    header: Header,
) -> FileOptions:
    sep = "\t" if sep in ("tab", r"\t") else sep
    gaps = tuple(na or ())
    return FileOptions(sep, encoding, skip_rows, decimal, thousands, gaps, date_format, header)
