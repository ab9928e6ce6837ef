"""`glasskern export`: a saved model as SQL, ONNX or a workbook."""

import sys
from collections.abc import Sequence
from pathlib import Path

import glasskern
from glasskern.cli.messages import note, working
from glasskern.cli.paths import check_outputs
from glasskern.cli.rating_flags import rating_arguments
from glasskern.cli.times_flag import parse_times
from glasskern.runtime.writing import replacing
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
    base: Sequence[str],
    points: str | None,
    adverse: str | None,
    out: Path | None,
) -> None:
    if to not in ("sql", "onnx", "xlsx"):
        raise ValueError(f"--to takes sql, onnx or xlsx; got {to!r}.")
    for flag, value in {"--base": base or None, "--points": points, "--adverse": adverse}.items():
        if value is not None and to != "xlsx":
            raise ValueError(f"{flag} is for --to xlsx.")
    if times and to == "xlsx":
        raise ValueError("--times is for --to sql and --to onnx.")
    if to != "sql":
        given = {
            "--table": table is not None,
            "--dialect": dialect is not None,
            "--keep": bool(keep),
            "--explain": explain,
        }
        for flag, is_given in given.items():
            if is_given:
                raise ValueError(f"{flag} is for --to sql.")
        out = out or Path(f"model.{to}")
    elif table is None or dialect is None:
        raise ValueError(
            "--to sql needs --table, the table to score, and --dialect, such as sqlite, duckdb or "
            "postgres."
        )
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
                model, table=table, dialect=dialect, keep=list(keep), explain=explain, times=asked
            )
            content = f"{query}\n".encode()
    if out is None:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    with replacing(out) as file:
        file.write(content)
    note(f"Wrote {to.upper()} to {out}.")
