"""The table in a Parquet file, in the types that it stores."""

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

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
    # Arrow's types keep a large whole number exact beside a gap; categories stay categories.
    return table.to_pandas(
        types_mapper=lambda kind: None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind),
    )


def _without_views(column: Any) -> Any:
    kind = _plain_type(column.type)
    return column if kind == column.type else column.cast(kind)


def _plain_type(kind: Any) -> Any:
    """pandas can do next to nothing with Arrow's views of text and bytes, at any depth."""
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        items = kind.value_field.with_type(_plain_type(kind.value_type))
        return pa.list_(items) if pa.types.is_list(kind) else pa.large_list(items)
    return kind
