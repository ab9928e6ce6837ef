"""`glasskern backtest`: how a saved model's settings would have forecast the rows of a file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import glasskern
from glasskern.cli import flags
from glasskern.cli.messages import say, say_rows, working
from glasskern.cli.writing.paths import check_table_output
from glasskern.runtime.words import counted
from glasskern.tables.files.options import FileOptions

EXAMPLES = ["backtest model.json sales.csv --steps 13 --out forecasts.csv"]


def run(
    path: flags.Model,
    data: Annotated[Path, Argument(metavar="DATA", help="The whole table, with its target.")],
    steps: flags.Steps,
    origins: Annotated[
        int, Option(metavar="N", min=1, help="How many dates to fit up to and forecast from.")
    ] = 5,
    level: flags.Level = None,
    weight: flags.FitWeight = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write each forecast, as .csv, .tsv or .parquet.")
    ] = None,
    *,
    options: FileOptions,
) -> None:
    """Score a model's forecasts from several earlier dates.

    The model's settings are fitted to the rows up to each origin. The scores are by steps ahead,
    beside those of the seasonal naive forecast. Other columns are taken as they turned out.
    """
    from glasskern.cli.reading.files import rows_to_refit
    from glasskern.cli.writing.table import with_whole_labels, write_result
    from glasskern.estimators.base import fitted_record
    from glasskern.validation.backtest import check_model

    check_table_output(out, [path, data])
    level = flags.checked_level(level)
    model = glasskern.load(path)
    check_model(model, weight)
    X, y, weights = rows_to_refit(data, options, fitted_record(model), weight)
    with working(f"Fitting at {counted(origins, 'origin')}"):
        found = glasskern.backtest(
            model, X, y, steps=steps, origins=origins, level=level, sample_weight=weights
        )
    say(f"Forecasts from {counted(origins, 'origin')}, by steps ahead:")
    lines = [
        (str(step), f"{row['rows']:,.0f}", *(f"{each:.4g}" for each in row.iloc[1:]))
        for step, row in (*found.scores.iterrows(), ("all", found.overall))
    ]
    say_rows([("step", *found.scores.columns), *lines])
    say()
    if naive := found.overall["naive_mae"]:
        ratio = found.overall["mae"] / naive
        say(f"The mean absolute error is {ratio:.3g} times that of the seasonal naive forecast.")
    say(f"The {100 * level:g}% interval covered {found.overall['coverage']:.0%} of the outcomes.")
    if out:
        labels = found.forecasts.loc[:, :"origin"].columns
        write_result(with_whole_labels(found.forecasts, labels), out)
