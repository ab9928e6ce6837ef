"""`glasskern predict`: a saved model on the rows of a file."""

import re
from math import inf
from typing import Annotated, Any

from typer import Option

import glasskern
from glasskern.cli import flags
from glasskern.cli.messages import working
from glasskern.cli.writing.paths import check_table_output
from glasskern.runtime.words import counted
from glasskern.tables.files.options import FileOptions

EXAMPLES = [
    "predict model.json new.csv --keep id --explain --out scored.csv",
    "predict model.json claims.csv --interval 0.9 --quantiles 0.99",
    "predict model.json applicants.csv --reasons 4 --adverse bad",
    "predict model.json patients.csv --times 365,730",
]


def run(
    path: flags.Model,
    data: flags.Data,
    keep: flags.Keep = None,
    interval: Annotated[
        float | None,
        Option(
            metavar="LEVEL",
            help="Add a regression's prediction interval, as lower and upper. 0.9 is for 90%.",
        ),
    ] = None,
    quantiles: Annotated[
        flags.Repeated,
        Option(
            metavar="P,P", help="Add quantiles of an additive regression's outcome, as in 0.5,0.99."
        ),
    ] = None,
    explain: Annotated[
        bool,
        Option(
            "--explain",
            help="Add each term's effect, on the link scale. For a density, add each row's rank, "
            "its oddest column and each cell's log density.",
        ),
    ] = False,
    by_column: Annotated[
        bool,
        Option(
            "--by-column",
            help="With --explain, give each column's share (a Shapley value), not each term's.",
        ),
    ] = False,
    predictor: flags.Predictor = None,
    times: flags.Times = None,
    reasons: flags.Reasons = None,
    adverse: flags.Adverse = None,
    out: flags.TableOut = None,
    *,
    options: FileOptions,
) -> None:
    """Predict each row of a table.

    The column prediction holds a regression's mean or a quantile model's median, the probability of
    the positive class, the likeliest of more classes, the cumulative hazard at the horizon, or a
    density or a rate. Columns are matched by name.
    """
    import pandas as pd

    from glasskern.cli.reading.files import rows_to_predict
    from glasskern.cli.reading.lifetimes import parse_times
    from glasskern.cli.writing.table import with_kept, write_result
    from glasskern.estimators.base import fitted_record, outputs_of
    from glasskern.model.reading.effects import free_heading, term_heading
    from glasskern.model.reading.lifetimes import with_times

    check_table_output(out, [path, data])
    model: Any = glasskern.load(path)
    if explain and not hasattr(model, "explain"):
        raise ValueError(
            f"--explain lists the effect of each term, but a {type(model).__name__} does not add "
            "up terms. Leave out --explain."
        )
    if by_column and not explain:
        raise ValueError("--by-column says how --explain splits a prediction. Give that too.")
    record = fitted_record(model)
    is_density = record.kind in ("density", "table density")
    part = flags.explained_predictor(record, predictor, explain)
    if is_density and (by_column or predictor is not None):
        raise ValueError("--by-column and --predictor are for a sum of terms, not for a density.")
    levels = _levels(model, interval, quantiles or [])
    flags.check_adverse_has_reasons(adverse, reasons)
    if reasons:
        _check_gives_reasons(model, adverse)
    if asked := parse_times(times, model):
        model._adopt(with_times(record, asked))
    X, kept = rows_to_predict(data, options, record, keep or ())

    with working(f"Predicting {counted(len(X), 'row')}"):
        outputs = outputs_of(model, X)
        if levels:
            outputs |= _quantiles(model, X, levels, interval)
        if reasons:
            outputs |= dict(model.reasons(X, adverse=adverse, top=reasons).items())
        if explain and is_density:
            outputs |= _odd_rows(model, X)
    columns = with_kept(kept, outputs, data)
    if explain and not is_density:
        by = "column" if by_column else "term"
        for term, effects in model.explain(X, by=by, predictor=part).items():
            columns[free_heading(term_heading(term), columns.__contains__)] = effects
    write_result(pd.DataFrame(columns, index=X.index), out)


def _levels(model: Any, interval: float | None, quantiles: list[str]) -> dict[str, float]:
    """Those of the quantiles that were asked for, by their headings."""
    from glasskern.runtime.arguments import check_level

    levels, name = {}, type(model).__name__
    if interval is not None:
        check_level("--interval", interval)
        if not hasattr(model, "predict_interval"):
            raise ValueError(
                "--interval is for a regression by --model additive or heteroscedastic, and this "
                f"is a {name}. --model quantiles gives its quantiles without a flag. For a "
                "probability or a risk, Python has confidence_interval."
            )
        levels = {"lower": (1 - interval) / 2, "upper": (1 + interval) / 2}
    if quantiles and not isinstance(model, glasskern.AdditiveRegressor):
        raise ValueError(
            f"--quantiles is for a regression by --model additive, and this is a {name}. --model "
            "quantiles gives its own without a flag."
        )
    for word in (word for each in quantiles for word in each.split(",")):
        try:
            level = float(word)
        except ValueError:
            raise ValueError(f"--quantiles takes levels, as in 0.5,0.99; got {word!r}.") from None
        check_level("Each of --quantiles", level)
        levels[f"q{level}"] = level
    return levels


def _quantiles(
    model: Any, X: Any, levels: dict[str, float], interval: float | None
) -> dict[str, Any]:
    from glasskern.cli.writing.table import outcome_columns

    if isinstance(model, glasskern.AdditiveRegressor):
        found = model.predict_quantiles(X, list(levels.values()))
    else:
        found = model.predict_interval(X, interval)
    return outcome_columns(model, found, levels)


def _check_gives_reasons(model: Any, adverse: str | None) -> None:
    """Before any rows are read."""
    from glasskern.estimators.base import fitted_record
    from glasskern.model.reading.reasons import Reasons

    record = fitted_record(model).as_prediction()
    if not (record and hasattr(model, "reasons")):
        raise ValueError(
            f"--reasons takes a sum of terms, such as --model additive, and a "
            f"{type(model).__name__} is not one. Leave out --reasons."
        )
    try:
        Reasons.of(record, adverse)
    except ValueError as error:
        raise ValueError(re.sub("^adverse", "--adverse", str(error))) from None


def _odd_rows(density: Any, X: Any) -> dict[str, Any]:
    """Rank 1 is the row with the most surprising cell. Equal rows share the lower rank.

    A row's density would rank badly: it is high wherever cells are missing or round numbers.
    """
    log_density = density.score_samples(X)
    # A cell's log density depends on its column's unit, so it cannot say which is oddest.
    surprises = density._surprises(X).set_axis(X.index).rename(columns=str)
    surprise = surprises.max(axis=1).mask(log_density == -inf, inf)
    return {
        "log_density": log_density,
        "surprise": surprise,
        "rank": surprise.rank(method="min", ascending=False).astype("Int64"),
        "oddest_column": surprises.fillna(-inf).idxmax(axis=1).where(surprises.notna().any(axis=1)),
        **{f"{name} (log density)": cells for name, cells in density.explain(X).items()},
    }
