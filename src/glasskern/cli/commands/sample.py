"""`glasskern sample`: random rows from a saved density or intensity."""

from typing import Annotated

from typer import Option

import glasskern
from glasskern.cli.flags import Model, Repeated, TableOut
from glasskern.cli.messages import note
from glasskern.cli.writing.paths import check_table_output, is_parquet
from glasskern.runtime.words import counted

EXAMPLES = [
    "sample density.json -n 1000 --seed 0 --out drawn.csv",
    "sample density.json -n 1000 --given region=north --given age=40",
]


def run(
    path: Model,
    n: Annotated[
        int | None, Option("-n", metavar="N", min=1, help="How many rows; not for an intensity.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", min=0, max=2**32 - 1, help="Makes the draw repeatable.")
    ] = None,
    given: Annotated[
        Repeated,
        Option(metavar="COL=VALUE", help="Fix a column; COL= makes it missing. May be repeated."),
    ] = None,
    out: TableOut = None,
) -> None:
    """Draw rows from a density, or one realisation of an intensity."""
    import pandas as pd

    from glasskern.cli.reading.given import sample_given
    from glasskern.cli.writing.table import with_whole_numbers, write_table

    check_table_output(out, [path])
    model = glasskern.load(path)
    if not hasattr(model, "sample"):
        raise ValueError(
            f"sample is for --model density or intensity; {path} holds {type(model).__name__}."
        )
    if isinstance(model, glasskern.PSDIntensity):
        if n is not None:
            raise ValueError("An intensity takes no -n: the number of its events is random.")
        if given:
            raise ValueError("An intensity takes no --given. It is for --model density.")
        rows = model.sample(random_state=seed)
    elif n is None:
        raise ValueError("Give -n, the number of rows to draw.")
    else:
        rows = sample_given(model, given, n, seed) if given else model.sample(n, random_state=seed)
    table = pd.DataFrame(rows).rename(columns=str)
    if not is_parquet(out):
        table = pd.DataFrame({name: with_whole_numbers(cells) for name, cells in table.items()})
    write_table(table, out, is_for_a_model=True)
    if out:
        note(f"Wrote {counted(len(rows), 'row')} to {out}.")
