"""`glasskern export`: a saved model as SQL, ONNX or a workbook."""

from collections.abc import Sequence
from pathlib import Path

import glasskern
from glasskern.cli.flags.rating import rating_arguments
from glasskern.cli.flags.reasons import check_adverse_has_reasons
from glasskern.cli.flags.times import parse_times
from glasskern.cli.messages import note, working
from glasskern.cli.outputs.paths import check_outputs, opened
from glasskern.storage.model_file import load


def run_export(
    model_path: Path,
    *,
    to: str,
    table: str | None,
    dialect: str | None,
    keep: Sequence[str],
    explain: bool,
    times: Sequence[str],
    reasons: int | None,
    base: Sequence[str],
    points: str | None,
    adverse: str | None,
    out: Path | None,
) -> None:
    if to not in ("sql", "onnx", "xlsx"):
        raise ValueError(f"--to takes sql, onnx or xlsx; got {to!r}.")
    flags = {
        "--table": (table is not None, ["sql"]),
        "--dialect": (dialect is not None, ["sql"]),
        "--keep": (bool(keep), ["sql"]),
        "--explain": (explain, ["sql"]),
        "--reasons": (reasons is not None, ["sql"]),
        "--times": (bool(times), ["sql", "onnx"]),
        "--base": (bool(base), ["xlsx"]),
        "--points": (points is not None, ["xlsx"]),
        "--adverse": (adverse is not None, ["sql", "xlsx"]),
    }
    for flag, (is_given, formats) in flags.items():
        if is_given and to not in formats:
            raise ValueError(f"{flag} is for --to {' and --to '.join(formats)}.")
    if to != "sql":
        out = out or Path(f"model.{to}")
    elif table is None or dialect is None:
        raise ValueError(
            "--to sql needs --table, the table to score, and --dialect, such as sqlite, duckdb or "
            "postgres."
        )
    if to == "sql":
        check_adverse_has_reasons(adverse, reasons)
    check_outputs({"--out": out}, [model_path])
    if to == "xlsx" and out:
        with working(f"Exporting {model_path}"):
            model = load(model_path)
            glasskern.to_excel(model, out, **rating_arguments(model, base, points, adverse))
        note(f"Wrote the workbook to {out}.")
        return
    with working(f"Exporting {model_path}"):
        model = load(model_path)
        asked = parse_times(times, model)
        if table is None or dialect is None:
            content = glasskern.to_onnx(model, times=asked).SerializeToString()
        else:
            query = glasskern.to_sql(
                model,
                table=table,
                dialect=dialect,
                keep=list(keep),
                explain=explain,
                times=asked,
                reasons=reasons or 0,
                adverse=adverse,
            )
            content = f"{query}\n".encode()
    with opened(out) as file:
        file.write(content)
    if out:
        note(f"Wrote {to.upper()} to {out}.")
