"""`glasskern sample`: random rows from a saved density or intensity, or a regression's outcomes."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import glasskern
from glasskern.cli.flags import Keep, Model, Repeated, TableOut
from glasskern.cli.messages import working
from glasskern.cli.writing.paths import check_table_output, is_parquet
from glasskern.runtime.words import counted
from glasskern.tables.files.options import FileOptions

EXAMPLES = [
    "sample density.json -n 1000 --seed 0 --out drawn.csv",
    "sample density.json -n 1000 --given region=north --given age=40",
    "sample model.json policies.csv -n 1000 --keep id --out simulated.parquet",
]


def run(
    path: Model,
    data: Annotated[
        Path | None, Argument(metavar="DATA", help="For a regression, the rows to simulate.")
    ] = None,
    n: Annotated[
        int | None,
        Option(
            "-n",
            metavar="N",
            min=1,
            help="How many rows of a density, or outcomes for each row of DATA (by default 1).",
        ),
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", min=0, max=2**32 - 1, help="Makes the draw repeatable.")
    ] = None,
    given: Annotated[
        Repeated,
        Option(
            metavar="COL=VALUE",
            help="Fix a density's column; COL= makes it missing. May be repeated.",
        ),
    ] = None,
    keep: Keep = None,
    out: TableOut = None,
    *,
    options: FileOptions,
) -> None:
    """Draw rows from a density, or a regression's outcomes.

    An intensity gives one realisation, with a random number of events. An additive regression gives
    the columns draw_1, draw_2 and so on. The rows of one column share their coefficients, so its
    sum is a draw of the total.
    """
    from glasskern.cli.writing.table import write_result

    check_table_output(out, [path, data])
    model = glasskern.load(path)
    if not hasattr(model, "sample"):
        raise ValueError(
            "sample is for --model density or intensity, or an additive regression; "
            f"{path} holds {type(model).__name__}."
        )
    if isinstance(model, glasskern.AdditiveRegressor):
        if data is None or given:
            raise ValueError(
                "A regression takes DATA, the rows whose outcomes are to be drawn, and no --given. "
                "Whole rows come from --model density."
            )
        table = _outcomes(model, data, n or 1, seed, keep or [], options)
    elif data or keep or options != FileOptions():
        raise ValueError(
            "DATA, --keep and flags such as --sep are for a regression. A density draws whole "
            "rows, and --given fixes some of their values."
        )
    else:
        table = _rows(model, n, seed, given, is_text=not is_parquet(out))
    write_result(table, out, is_for_a_model=data is None)


def _outcomes(
    model: Any, data: Path, n: int, seed: int | None, keep: list[str], options: FileOptions
) -> Any:
    import pandas as pd

    from glasskern.cli.reading.files import rows_to_predict
    from glasskern.cli.writing.table import outcome_columns, with_kept
    from glasskern.estimators.base import fitted_record

    X, kept = rows_to_predict(data, options, fitted_record(model), keep)
    with working(f"Drawing outcomes for {counted(len(X), 'row')}"):
        draws = model.sample(X, n, random_state=seed)
    drawn = outcome_columns(model, draws, (f"draw_{k + 1}" for k in range(n)))
    return pd.DataFrame(with_kept(kept, drawn, data), index=X.index)


def _rows(model: Any, n: int | None, seed: int | None, given: Repeated, is_text: bool) -> Any:
    import pandas as pd

    from glasskern.cli.reading.given import sample_given
    from glasskern.cli.writing.table import with_whole_numbers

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
    if is_text:
        table = pd.DataFrame({name: with_whole_numbers(cells) for name, cells in table.items()})
    return table
