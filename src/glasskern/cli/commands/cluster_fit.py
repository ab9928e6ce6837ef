"""`glasskern fit --dask`: from a folder of Parquet files to a scored and saved model."""

from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

from glasskern.cli.account import decisions
from glasskern.cli.account.dates import say_time
from glasskern.cli.account.model import say_roles, say_task
from glasskern.cli.commands.fit import finish_fit
from glasskern.cli.flags.fit import FitFlags
from glasskern.cli.inputs.lifetime_target import indicators
from glasskern.cli.inputs.parquet_folder import ParquetFolder
from glasskern.cli.messages import note, say, say_rows
from glasskern.cli.outputs.paths import check_outputs
from glasskern.estimators.base import fitted_record
from glasskern.rows.cluster.batches import ClusterBatches
from glasskern.rows.cluster.clients import local_client, remote_client
from glasskern.runtime.sums import Sums
from glasskern.runtime.words import counted
from glasskern.tables.files.options import FileOptions
from glasskern.tables.schema import Schema
from glasskern.validation.held_out.scoring import (
    HeldOut,
    say_held_out,
    score_second_fit,
    unfitted_twin,
)


def run_cluster_fit(
    scheduler: str | None, data: Path, options: FileOptions, flags: FitFlags
) -> None:
    """Without a scheduler's address, start a local cluster."""
    asked, test = flags.asked, flags.test
    if flags.model != "additive":
        raise ValueError(f"Only --model additive runs on Dask; got {flags.model!r}.")
    if options != FileOptions():
        raise ValueError("Dask reads Parquet. Flags such as --sep and --na are for text files.")
    flags.check()
    if asked.target is None:
        raise ValueError(f"Give --target, the column of {data} to predict.")
    check_outputs({"--out": flags.out, "--report": flags.report}, [data, test])
    with remote_client(scheduler) if scheduler else local_client():
        folder = ParquetFolder.open(data)
        arguments = flags.arguments(folder.header)
        values = folder.distinct(asked.target, "--target", for_order=asked.ordinal)
        target = flags.target(values, arguments)
        assert target is not None
        if asked.event is not None:  # One partition might hold only some of the wrong codes.
            codes = folder.distinct(asked.event, "--event")
            indicators(codes.cells[codes.find(asked.event, "--event")])
        model = flags.estimator(folder.header, target, arguments)
        features = flags.feature_names(folder.header, target, arguments)
        weight = None if flags.weight is None else folder.header.find(flags.weight, "--weight")
        rows = folder.rows(features, target, weight)
        test_rows = ParquetFolder.open(test).rows(features, target, weight) if test else None

        note(f"Fitting {counted(rows.X.npartitions, 'partition')}...")
        record = fitted_record(model.fit(*rows))
        say(f"Read {counted(record.n_rows, 'row')} with a target from {data} (Parquet, on Dask):")
        say_rows([(str(column.name), column.kind) for column in record.schema.columns])
        counts = ClusterBatches.zipped(rows.X).total(partial(_survey, record.schema))
        decisions.say_decisions(list(decisions.about_columns(record.schema, counts, arguments)))
        say_task(model, target, None)
        say_roles(model, rows.weights)
        say_time(model)
        held_out: HeldOut | None
        if test_rows:
            held_out = say_held_out(model, test_rows, f"of {test}", is_of_second_fit=False)
        else:
            held_out = score_second_fit(model, rows, lambda kept: unfitted_twin(model).fit(*kept))
        # The rows hold places in the classes, so a copy that has no labels yet must score them.
        finish_fit(target.with_labels(copy(model)), flags.out, flags.report, held_out)


def _survey(schema: Schema, frames: tuple[Any, ...]) -> Sums:
    return decisions.survey(schema, frames[0])
