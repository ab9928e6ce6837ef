"""Fitting to a folder of Parquet files as a Dask frame, of which this process reads no rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow.dataset import ParquetFileFormat

from glasskern.cli.messages import note, say, say_rows
from glasskern.cli.reading import decisions
from glasskern.cli.reading.lifetimes import LifetimeTarget
from glasskern.cli.reading.targets import Target, fit_rows
from glasskern.estimators.base import fitted_record
from glasskern.rows.cluster.batches import ClusterBatches
from glasskern.runtime.extras import import_extra
from glasskern.runtime.sums import Sums
from glasskern.runtime.words import counted
from glasskern.tables.files.parquet import INT96_UNIT
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.schema import Schema
from glasskern.validation.folds import Rows

# While it is read and encoded, a partition takes a few times its size.
_PARTITION_SIZE = "64MB"
# Far more than a classifier takes, so these settle the task.
_MOST_VALUES = 1000


class OnDask:
    """As `InMemory`, but its `file` has only the names of the columns."""

    unlabelled = None

    def __init__(self, data: Path, test: Path | None) -> None:
        self.file, self._test = _header(data), _header(test) if test else None

    def values(self, name: str, *, for_order: bool = False) -> TableFile:
        """A table with a column's first distinct values, and only the names of the others.

        Read together, row groups that list different levels would get the order in which those
        first occur. So `for_order` reads each alone, and keeps an order only if all agree.
        """
        path, columns = self.file.path, self.file.cells.columns
        cells = _read(path, [name], by_row_group=for_order)
        found = ClusterBatches.zipped(cells).total(_Distinct.of).frame.reset_index(drop=True)
        return TableFile(path, found.reindex(columns=columns), "Parquet")

    def fit(
        self,
        model: Any,
        arguments: Mapping[str, Any],
        features: list[str],
        target: Target | None,
        weight: str | None,
    ) -> tuple[Rows, Rows | None]:
        assert target is not None, "Only additive models run on Dask."
        if isinstance(target, LifetimeTarget):  # A partition may hold only some of the wrong codes.
            event = str(target.event.name)
            target.events(self.values(event).cells[event])
        weight = None if weight is None else self.file.find(weight, "--weight")
        rows = _rows(self.file, features, target, weight)
        test_rows = _rows(self._test, features, target, weight) if self._test else None

        note(f"Fitting {counted(rows.X.npartitions, 'partition')}...")
        record = fitted_record(fit_rows(target, model, rows))
        n_rows = counted(record.n_rows, "row")
        say(f"Read {n_rows} with a target from {self.file.path} (Parquet, on Dask):")
        say_rows([(str(column.name), column.kind) for column in record.schema.columns])
        counts = ClusterBatches.zipped(rows.X).total(partial(_survey, record.schema))
        decisions.say_decisions(list(decisions.about_columns(record.schema, counts, arguments)))
        return rows, test_rows


def _header(path: Path) -> TableFile:
    path.stat()  # Refuses an absent path in the words of the system.
    try:
        empty = _read(path, None)._meta
    except ValueError as error:
        cause = f" {error}" if path.is_dir() else ""  # In a folder, it names the file.
        raise ValueError(f"{path}: Dask needs Parquet files here.{cause}") from None
    # pandas saves an index without a name as a column, and so does Dask.
    names = [n for n in empty if not n.startswith(("__index_level_", "__null_dask_index__"))]
    if not names:
        raise ValueError(f"{path} holds no Parquet files.")
    return TableFile(path, empty[names], "Parquet")


def _rows(header: TableFile, features: list[str], target: Target, weight: str | None) -> Rows:
    wanted = [*features, *target.names, *([weight] if weight else [])]
    names = {header.find(name, "the fit"): name for name in wanted}
    frame = _read(header.path, list(names)).rename(columns=names)
    frame = frame.map_partitions(_with_target, target, meta=_with_target(frame._meta, target))
    y = frame[target.names if len(target.names) > 1 else target.names[0]]
    return Rows(frame[features], y, frame[weight] if weight else None)


def _with_target(partition: Any, target: Target) -> Any:
    """The rows that have a target, with its values in place of its cells."""
    partition = partition.reset_index(drop=True)
    y = pd.DataFrame(target.values(partition))
    return partition.loc[y.index].assign(**y)


def _survey(schema: Schema, frames: tuple[Any, ...]) -> Sums:
    return decisions.survey(schema, frames[0])


def _read(path: Path, columns: list[str] | None, *, by_row_group: bool = False) -> Any:
    read = partial(
        import_extra("dask.dataframe", "dask", "A folder of Parquet files").read_parquet,
        path.resolve(),
        columns=columns,
        index=False,
        split_row_groups=True if by_row_group else "adaptive",
        blocksize=_PARTITION_SIZE,
    )
    # Dask applies the format to the rows, and not just to the types, only if the partitioning is
    # spelled out. That way takes a file's absent column as missing values, so it is only for INT96.
    file_format = ParquetFileFormat(coerce_int96_timestamp_unit=INT96_UNIT)
    plain = read()
    coerced = read(dataset={"format": file_format, "partitioning": {"flavor": "hive"}})
    has_int96 = list(map(str, plain.dtypes)) != list(map(str, coerced.dtypes))
    return coerced if has_int96 else plain


@dataclass(frozen=True)
class _Distinct:
    frame: Any

    @classmethod
    def of(cls, frames: tuple[Any, ...]) -> "_Distinct":
        return cls(pd.concat(frames).dropna().drop_duplicates().head(_MOST_VALUES))

    def __add__(self, other: "_Distinct") -> "_Distinct":
        return self.of((self.frame, other.frame))
