"""Arrow and Polars columns as pandas series, with every null and every digit kept."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from glasskern.tables.levels import common_order

# Arrow has no such types.
_POLARS_ONLY = ("Int128", "UInt128", "Object")


def is_arrow_column(values: Any) -> bool:
    return isinstance(values, pa.Array | pa.ChunkedArray)


def from_narwhals(series: Any) -> Any:
    native = series.to_native()
    if is_arrow_column(native):
        return from_arrow(native)
    if not series.implementation.is_polars():
        return series.to_pandas()
    if str(native.dtype) in _POLARS_ONLY:
        return pd.Series(native.to_list(), dtype=object, name=series.name)
    return from_arrow(native.to_arrow()).rename(series.name)


def from_arrow(cells: Any) -> Any:
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _categories(cells)
    if plain_type(kind) != kind:
        return pd.Series(cells.to_pylist(), dtype=object)
    if pa.types.is_integer(kind) and cells.null_count:
        # As floats, whole numbers above 2⁵³ would merge.
        values, nulls = np.asarray(cells.fill_null(0)), np.asarray(cells.is_null())
        return pd.Series(pd.arrays.IntegerArray(values, nulls))
    return cells.to_pandas(date_as_object=False).rename(None)


def needs_unwrapping(dtype: Any) -> bool:
    """Whether this is an Arrow type that pandas can hold, but not work on."""
    if not isinstance(dtype, pd.ArrowDtype):
        return False
    kind, types = dtype.pyarrow_dtype, pa.types
    awkward = (types.is_dictionary, types.is_null, types.is_date, types.is_timestamp)
    return plain_type(kind) != kind or any(test(kind) for test in awkward)


def plain_type(kind: Any) -> Any:
    """The type without views of text and bytes, with which pandas can do next to nothing."""
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(plain_type(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        items = kind.value_field.with_type(plain_type(kind.value_type))
        return pa.list_(items) if pa.types.is_list(kind) else pa.large_list(items)
    return kind


def unwrapped(cells: Any) -> Any:
    """A pandas series in a type of storage that pandas can work on."""
    if not needs_unwrapping(cells.dtype):
        return cells
    return from_arrow(pa.array(cells.array)).set_axis(cells.index).rename(cells.name)


def _categories(cells: Any) -> Any:
    """Each chunk has its own dictionary, which may itself hold nulls and repeats."""
    chunks = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
    words = pa.chunked_array([chunk.dictionary for chunk in chunks], cells.type.value_type)
    code_of_word, categories = pd.factorize(from_arrow(words))
    codes, orders, start = [np.empty(0, np.intp)], [], 0
    for chunk in chunks:
        own = np.append(code_of_word[start : start + len(chunk.dictionary)], -1)
        codes.append(own[np.asarray(chunk.indices.cast(pa.int64()).fill_null(-1))])
        orders.append(pd.unique(own[own >= 0]).tolist())
        start += len(chunk.dictionary)
    levels = pd.Categorical.from_codes(np.concatenate(codes), categories)
    if cells.type.ordered and (order := common_order(orders)):
        levels = levels.reorder_categories(categories[order], ordered=True)
    return pd.Series(levels)
