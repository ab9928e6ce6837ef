"""`glasskern discretize`: a saved model refitted as steps, on the rows of a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import glasskern
from glasskern.cli.account.model import say_bands, say_certificate
from glasskern.cli.inputs.dataset import Dataset
from glasskern.cli.inputs.saved_rows import rows_with_target
from glasskern.cli.messages import say, say_rows, working
from glasskern.cli.outputs.paths import check_outputs
from glasskern.estimators.base import fitted_record
from glasskern.reporting.presenters import presenter_of
from glasskern.runtime.words import counted
from glasskern.storage.model_file import load, save
from glasskern.tables.files.options import FileOptions
from glasskern.tables.frames import Name, quote_columns
from glasskern.tables.schema import Schema


def run_discretize(
    model_path: Path,
    data: Path,
    options: FileOptions,
    *,
    max_bands: int,
    edges: Sequence[str],
    weight: str | None,
    out: Path,
) -> None:
    check_outputs({"--out": out}, [model_path, data])
    model = load(model_path)
    record = fitted_record(model)
    if record.is_weighted and weight is None:
        raise ValueError(
            "This model was fitted with weights, and without them the rows would give another "
            "model. Give --weight, which may name a column of ones."
        )
    asked = _parse_edges(edges, record.schema)
    rows = rows_with_target(record, data, options, "refitting the model", weight)
    with working(f"Refitting to {counted(len(rows.X), 'row')}"):
        stepped = glasskern.discretize(
            model, rows.X, rows.y, edges=asked, max_bands=max_bands, sample_weight=rows.weights
        )
    say_bands(stepped)
    _say_both_scores(model, stepped, rows, data)
    say_certificate(stepped.certificate_)
    save(stepped, out)
    say()
    say(f"Model: {out}")


def _parse_edges(given: Sequence[str], schema: Schema) -> dict[Name, list[Any]] | None:
    """Dates and times stay text, for their column to read."""
    columns = {str(column.name): column for column in schema.columns}
    edges: dict[Name, list[Any]] = {}
    for each in given:
        name, _, listed = (part.strip() for part in each.rpartition("="))
        words = [word.strip() for word in listed.split(",")]
        if not (name and all(words)):
            raise ValueError(f"--edges takes COL=a,b,c, as in age=25,40,60; got {each!r}.")
        if name not in columns:
            raise ValueError(
                f"--edges names column {name!r}, but the model has {quote_columns(schema.names)}."
            )
        column = columns[name]
        if column.name in edges:
            raise ValueError(f"--edges names column {name!r} twice. List all its edges at once.")
        try:
            edges[column.name] = [float(w) if column.kind == "number" else w for w in words]
        except ValueError:
            raise ValueError(
                f"--edges takes numbers for column {name!r}; got {listed!r}."
            ) from None
    return edges or None


def _say_both_scores(model: Any, stepped: Any, rows: Dataset, data: Path) -> None:
    given = rows.for_scoring()
    before, after = (presenter_of(fitted_record(each)).scores(given) for each in (model, stepped))
    lines = [
        (name, f"{before[name]:.4g}", f"{after[name]:.4g}") for name in after if name in before
    ]
    say()
    say(f"Scores on the {counted(given.n_rows, 'row')} of {data}, which are not held out:")
    say_rows([("", "before", "after"), *lines])
