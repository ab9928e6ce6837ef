"""`glasskern forecast`: the next steps of a saved model's series, as a table and a picture."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import glasskern
from glasskern.cli import flags
from glasskern.cli.messages import note, working
from glasskern.cli.writing.paths import check_outputs, check_table_output
from glasskern.runtime.words import counted
from glasskern.tables.files.options import FileOptions

EXAMPLES = [
    "forecast model.json --steps 12",
    "forecast model.json sales.csv --steps 13 --out next.csv --plot next.png",
]
_PICTURES = (".png", ".svg", ".pdf")


def run(
    path: flags.Model,
    steps: flags.Steps,
    data: Annotated[
        Path | None,
        Argument(
            metavar="DATA",
            help="Rows without a target hold the future of the other columns. Those with one are "
            "drawn before the forecast.",
        ),
    ] = None,
    level: flags.Level = None,
    out: flags.TableOut = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the forecast, as .png, .svg or .pdf.")
    ] = None,
    *,
    options: FileOptions,
) -> None:
    """Forecast the next steps of each series.

    Each goes on from its own last date in training. A regression gets prediction, and its
    prediction interval as lower and upper; a classifier gets its likeliest class and each class's
    probability. DATA is needed only if the model reads a column that changed within a series.
    """
    from glasskern.cli.reading.future import past_and_future
    from glasskern.cli.writing.table import with_whole_labels, write_result
    from glasskern.estimators.base import fitted_record
    from glasskern.model.reading.future import timeline_of

    flags.check_has_data(data, options)
    check_table_output(out, [path, data])
    check_outputs({"--out": out, "--plot": plot}, [path, data])
    if plot and plot.suffix.lower() not in _PICTURES:
        raise ValueError(f"--plot {plot}: a picture is written as .png, .svg or .pdf.")
    model: Any = glasskern.load(path)
    if not hasattr(model, "forecast"):
        raise ValueError(
            f"A {type(model).__name__} has no time to forecast along. Fit --model additive, "
            "quantiles or heteroscedastic with --time."
        )
    record: Any = fitted_record(model)
    timeline_of(record)  # Refuses a model without one, before any rows are read.
    if record.classes and (plot or level is not None):
        raise ValueError("--level and --plot are for a regression. A classifier has no interval.")
    asked = {} if record.classes else {"level": flags.checked_level(level)}
    past, future = past_and_future(data, options, record) if data else (None, None)
    with working(f"Forecasting {counted(steps, 'step')}"):
        found = model.forecast(steps, future, **asked)
    found = with_whole_labels(found, found.columns[: len(record.series_columns) + 1])
    if plot:
        from glasskern.reporting.forecast import write_forecast

        write_forecast(plot, record, found, past, steps, asked["level"])
    write_result(found, out)
    if plot:
        note(f"Picture: {plot}")
