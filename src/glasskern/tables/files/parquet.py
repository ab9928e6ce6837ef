"""The table in a Parquet file, in the types that it stores."""

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from glasskern.tables.arrow import from_arrow, plain_type
from glasskern.tables.files.grid import check_width

# Spark and Hive store moments as INT96. In nanoseconds, 9999-12-31 would wrap round to 1816.
INT96_UNIT = "us"


def read_parquet(data: bytes) -> Any:
    try:
        file = pq.ParquetFile(pa.BufferReader(data), coerce_int96_timestamp_unit=INT96_UNIT)
        check_width(len(file.schema_arrow), "It")
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"It is not a whole Parquet file: {error}") from None
    if len(set(table.column_names)) < table.num_columns:
        raise ValueError("Two of its columns have the same name.")
    if not table.num_rows:
        raise ValueError("It has no rows.")
    # pandas saves an index without a name as a column.
    names = [name for name in table.column_names if not name.startswith("__index_level_")]
    table = pa.table({name: _without_views(table[name]) for name in names})
    # Arrow's types keep a large whole number exact beside a null; categories stay categories.
    frame = table.to_pandas(
        types_mapper=lambda kind: None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind),
    )
    for field in table.schema:
        if pa.types.is_dictionary(field.type) and field.type.ordered:
            # pyarrow would order the levels of several row groups as they first occur.
            frame[field.name] = from_arrow(table[field.name])
    return frame


def _without_views(column: Any) -> Any:
    kind = plain_type(column.type)
    return column if kind == column.type else column.cast(kind)
