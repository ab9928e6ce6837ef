"""A folder of Parquet files as a Dask frame, of which this process reads no rows."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow.dataset import ParquetFileFormat

from glasskern.cli.inputs.dataset import Dataset
from glasskern.cli.inputs.target import Target
from glasskern.rows.cluster.batches import ClusterBatches
from glasskern.runtime.extras import import_extra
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
        return cls(TableFile(path, empty[names], "Parquet"))

    def distinct(self, given: str, flag: str, *, for_order: bool = False) -> TableFile:
        """A table with a column's first distinct values, and only the names of the others.

        Read together, row groups that list different levels would get the order in which those
        first occur. So `for_order` reads each alone, and keeps an order only if all agree.
        """
        name = self.header.find(given, flag)
        cells = _read(self.header.path, [name], by_row_group=for_order)
        found = ClusterBatches.zipped(cells).total(_Distinct.of).frame.reset_index(drop=True)
        return TableFile(
            self.header.path, found.reindex(columns=self.header.cells.columns), "Parquet"
        )

    def rows(self, features: list[str], target: Target, weight: str | None) -> Dataset:
        """Those that have a target."""
        targets = [str(column.name) for column in target.columns]
        wanted = dict.fromkeys([*features, *targets, *([weight] if weight else [])])
        names = {self.header.find(name, "the fit"): name for name in wanted}
        frame = _read(self.header.path, list(names)).rename(columns=names)
        frame = frame.map_partitions(target.in_partition, meta=target.in_partition(frame._meta))
        return Dataset(frame[features], target.within(frame), frame[weight] if weight else None)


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
