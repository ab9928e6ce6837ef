"""The arguments and flags that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[Path, Argument(metavar="DATA", help="A CSV, TSV or Parquet file, or a workbook.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file, as fit saves it.")]
TableOut = Annotated[
    Path | None,
    Option(metavar="FILE", help="A .csv, .tsv or .parquet file, in place of standard output."),
]
Times = Annotated[
    list[str] | None,
    Option(
        metavar="T,T",
        help="Add the survival to each time: 365,730 or, for time spans, '365 days,730 days'.",
    ),
]
Reasons = Annotated[
    int | None,
    Option(metavar="N", min=1, help="Add the N columns that count most against each row."),
]
Adverse = Annotated[
    str | None, Option(metavar="LABEL", help="A classifier's class that counts against a row.")
]
Weight = Annotated[
    str | None, Option(metavar="COL", help="The rows' weights, in fitting and in scoring.")
]
