"""Arrow tables, whether parsed from CSV, Parquet or a DataFrame, into a `Builder`."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tlsync.adapters.tables.parsing.builder import Builder, Rows, distinct
from tlsync.times import from_local

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def add_table(builder: Builder, table: pa.Table) -> None:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    names = distinct(table.column_names)
    for batch in table.to_batches():
        for name, column in zip(names, batch.columns, strict=True):
            if column.null_count < len(column):
                _add_column(builder, name, column)
        builder.advance(batch.num_rows)


def _add_column(builder: Builder, name: str, column: pa.Array) -> None:
    kind = column.type
    if pa.types.is_dictionary(kind) and not _is_text(kind.value_type):
        _add_column(builder, name, column.dictionary_decode())
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind):
        builder.add_numbers(name, *_filled(column, _dtype(kind), np.float64))
    elif pa.types.is_decimal(kind):
        _add_column(builder, name, column.cast(pa.float64()))
    elif pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        rows, ticks = _filled(column, np.int64, np.float64)
        seconds = ticks / _PER_SECOND[kind.unit]
        is_naive = pa.types.is_timestamp(kind) and kind.tz is None
        builder.add_numbers(name, rows, from_local(seconds) if is_naive else seconds)
    elif pa.types.is_time(kind) or pa.types.is_date(kind):
        _add_column(builder, name, column.cast(pa.string()))
    elif pa.types.is_dictionary(kind) or _is_text(kind):
        coded = column.dictionary_encode()
        spellings = coded.dictionary.cast(pa.large_binary()).to_pylist()
        rows, codes = _filled(coded.indices, _dtype(coded.indices.type), np.int32)
        texts = [(spelling or b"").decode(errors="replace") for spelling in spellings]
        builder.add_coded(name, rows, codes, texts)


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _dtype(number: pa.DataType) -> str:
    """`to_pandas_dtype` imports pandas in older versions of pyarrow."""
    is_float, is_signed = pa.types.is_floating(number), pa.types.is_signed_integer(number)
    return f"{'f' if is_float else 'i' if is_signed else 'u'}{number.bit_width // 8}"


def _filled(column: pa.Array, stored: Any, wanted: Any) -> tuple[Rows, NDArray[Any]]:
    """The rows that are not null, and their values. `to_numpy` would import pandas."""
    validity, data = column.buffers()
    start, end = column.offset, column.offset + len(column)
    values = np.frombuffer(data, stored, end)[start:]
    if not column.null_count:
        return range(len(column)), values.astype(wanted, copy=False)
    known = np.unpackbits(np.frombuffer(validity, np.uint8), count=end, bitorder="little")
    rows = np.flatnonzero(known[start:])
    return rows, values[rows].astype(wanted, copy=False)
