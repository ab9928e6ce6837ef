"""A folder of Parquet files as a Dask frame, of which this process reads no rows."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyarrow.dataset import ParquetFileFormat

from glasskern.cli.inputs.dataset import Dataset
from glasskern.cli.inputs.target import Target
from glasskern.rows.cluster.batches import ClusterBatches
from glasskern.runtime.extras import import_extra
from glasskern.tables.cells import label
from glasskern.tables.files.parquet import INT96_UNIT
from glasskern.tables.files.table_file import TableFile

# While it is read and encoded, a partition takes a few times its size.
_PARTITION_SIZE = "64MB"
# Far more than a classifier takes, so these settle the task.
_MOST_VALUES = 1000


@dataclass(frozen=True)
class ParquetFolder:
    """`header` has the columns and no rows."""

    header: TableFile

    @classmethod
    def open(cls, path: Path) -> "ParquetFolder":
        path.stat()
        try:
            empty = _read(path, None)._meta
        except ValueError as error:
            cause = f" {error}" if path.is_dir() else ""  # In a folder, it names the file.
            raise ValueError(f"{path}: Dask needs Parquet files here.{cause}") from None
        # pandas saves an index without a name as a column, and so does Dask.
        names = [n for n in empty if not n.startswith(("__index_level_", "__null_dask_index__"))]
        if not names:
            raise ValueError(f"{path} holds no Parquet files.")
        return cls(TableFile(path, empty[names], "Parquet"))

    def distinct(self, given: str) -> TableFile:
        """A table of the target's first distinct values."""
        name = self.header.find(given, "--target")
        found = ClusterBatches.zipped(_read(self.header.path, [name])).total(_Distinct.of)
        return TableFile(self.header.path, found.frame, "Parquet")

    def rows(self, features: list[str], goal: Target, weight: str | None) -> Dataset:
        """Those that have a target. A class is given as its place in `goal.classes`."""
        target = str(goal.column.name)
        wanted = dict.fromkeys([*features, target, *([weight] if weight else [])])
        names = {self.header.find(name, "the fit"): name for name in wanted}
        frame = _read(self.header.path, list(names)).rename(columns=names)
        prepare = partial(_with_target, goal)
        frame = frame.map_partitions(prepare, meta=prepare(frame._meta))
        return Dataset(frame[features], frame[target], frame[weight] if weight else None)


def _read(path: Path, columns: list[str] | None) -> Any:
    read = partial(
        import_extra("dask.dataframe", "dask", "A folder of Parquet files").read_parquet,
        path.resolve(),
        columns=columns,
        index=False,
        split_row_groups="adaptive",
        blocksize=_PARTITION_SIZE,
    )
    # Dask applies the format to the rows, and not just to the types, only if the partitioning is
    # spelled out. That way fills a file's absent columns with gaps, so it is kept for INT96.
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


def _with_target(goal: Target, frame: Any) -> Any:
    column = goal.column
    y = column.encode(frame[column.name])
    if column.levels and (is_other := y == len(column.levels)).any():
        raise ValueError(
            f"The target {column.name!r} holds {label(frame[column.name][is_other].iloc[0])!r}, "
            f"which is not among its {len(column.levels):,} classes."
        )
    return frame.assign(**{str(column.name): y})[~np.isnan(y)]
