"""`glasskern export`: a saved model as SQL, ONNX or a workbook."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import glasskern
from glasskern.cli import flags
from glasskern.cli.flags import Repeated
from glasskern.cli.messages import note, working
from glasskern.cli.writing.paths import check_outputs, opened

EXAMPLES = [
    "export model.json --to sql --table loans --dialect postgres --keep id",
    "export model.json --to onnx --out model.onnx",
    "export card.json --to xlsx --points 600,50,20 --adverse bad",
]

_FORMATS = {"sql": "SQL", "onnx": "ONNX", "xlsx": "the workbook"}


def run(
    path: flags.Model,
    to: Annotated[str, Option(metavar="sql|onnx|xlsx", help="The format.")],
    table: Annotated[str | None, Option(metavar="NAME", help="SQL: the table to score.")] = None,
    dialect: Annotated[
        str | None,
        Option(
            metavar="NAME", help="SQL: sqlite, duckdb, postgres or, untested, another of sqlglot's."
        ),
    ] = None,
    keep: Annotated[
        Repeated, Option(metavar="COL", help="SQL: copy a column to the output. May be repeated.")
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="SQL: add each term's effect, on the link scale.")
    ] = False,
    predictor: flags.Predictor = None,
    interval: Annotated[
        float | None,
        Option(
            metavar="LEVEL",
            help="SQL and ONNX: add a regression's prediction interval, as in 0.9; or, where that "
            "has no closed form, the parameters of its law.",
        ),
    ] = None,
    times: flags.Times = None,
    reasons: flags.Reasons = None,
    adverse: flags.Adverse = None,
    base: Annotated[
        Repeated,
        Option(metavar="COL=LEVEL", help="xlsx: the value whose ratio is 1. May be repeated."),
    ] = None,
    points: Annotated[
        str | None,
        Option(
            metavar="S,O,D",
            help="xlsx: a score, its odds, and the points that double them, as in 600,50,20. "
            "Needs --adverse.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="By default standard output, model.onnx or model.xlsx."),
    ] = None,
) -> None:
    """Write a model as SQL, ONNX or an Excel workbook.

    --to sql needs --table and --dialect. --times is for SQL and ONNX, and --predictor and --reasons
    are for SQL. A flag of another format is refused.
    """
    from glasskern.cli.reading.lifetimes import parse_times
    from glasskern.estimators.base import fitted_record

    if to not in _FORMATS:
        raise ValueError(f"--to takes sql, onnx or xlsx; got {to!r}.")
    for flag, value, formats in (
        ("--table", table, ["sql"]),
        ("--dialect", dialect, ["sql"]),
        ("--keep", keep, ["sql"]),
        ("--explain", explain, ["sql"]),
        ("--predictor", predictor, ["sql"]),
        ("--interval", interval, ["sql", "onnx"]),
        ("--reasons", reasons, ["sql"]),
        ("--times", times, ["sql", "onnx"]),
        ("--base", base, ["xlsx"]),
        ("--points", points, ["xlsx"]),
        ("--adverse", adverse, ["sql", "xlsx"]),
    ):
        if value is not None and value is not False and to not in formats:
            raise ValueError(f"{flag} is for --to {' and --to '.join(formats)}.")
    if to == "sql":
        if table is None or dialect is None:
            raise ValueError(
                "--to sql needs --table, the table to score, and --dialect, such as sqlite, duckdb "
                "or postgres."
            )
        flags.check_adverse_has_reasons(adverse, reasons)
    else:
        out = out or Path(f"model.{to}")
    check_outputs({"--out": out}, [path])

    with working(f"Exporting {path}"):
        model = glasskern.load(path)
        asked = parse_times(times, model)
        record = fitted_record(model)
        if table is not None and dialect is not None:
            query = glasskern.to_sql(
                model,
                table=table,
                dialect=dialect,
                keep=keep or [],
                explain=explain,
                times=asked,
                reasons=reasons or 0,
                adverse=adverse,
                interval=interval,
                predictor=flags.explained_predictor(record, predictor, explain),
            )
            content = f"{query}\n".encode()
        elif to == "onnx":
            content = glasskern.to_onnx(model, times=asked, interval=interval).SerializeToString()
        elif out:
            levels = _base(base or [], record)
            glasskern.to_excel(model, out, base=levels, points=_points(points), adverse=adverse)
    if to != "xlsx":
        with opened(out) as file:
            file.write(content)
    if out:
        note(f"Wrote {_FORMATS[to]} to {out}.")


def _base(given: list[str], record: Any) -> dict[Any, str | None]:
    columns = getattr(record, "features", record.schema.columns)
    levels = flags.by_column(given, columns, "--base", "COL=LEVEL")
    return {column.name: level or None for column, level in levels.items()}


def _points(text: str | None) -> tuple[float, ...] | None:
    try:
        return None if text is None else tuple(map(float, text.split(",")))
    except ValueError:
        raise ValueError(f"--points takes three numbers, as in 600,50,20; got {text!r}.") from None
