"""Tables whose columns come with types: Parquet files and data frames."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from qverdict.data.formats.source import Block, Source

_CELLS_PER_BLOCK = 1 << 20


def open_parquet(path: Path) -> Source:
    with pq.ParquetFile(path) as file:
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
    size = max(1_000, _CELLS_PER_BLOCK // max(1, len(schema)))

    def blocks() -> Iterator[Block]:
        first = 1
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
            for batch in file.iter_batches(size, use_threads=False):
                yield Block(list(map(_simple, batch.columns)), first + np.arange(len(batch)))
                first += len(batch)

    nominal = frozenset(field.name for field in schema if pa.types.is_dictionary(field.type))
    return Source(str(path), schema.names, blocks, n_rows, nominal)


def open_frame(frame: pd.DataFrame, label: str) -> Source:
    names = [str(name) for name in frame.columns]

    def blocks() -> Iterator[Block]:
        if len(frame):
            yield Block([_arrow(column) for _, column in frame.items()], 1 + np.arange(len(frame)))

    nominal = frozenset(str(name) for name, kind in frame.dtypes.items() if kind == "category")
    return Source(label, names, blocks, len(frame), nominal)


def _arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    try:
        cells = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Python objects of several types
        cells = pa.array(column.astype("str"), from_pandas=True)
    return _simple(cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells)


def _simple(cells: pa.Array) -> pa.Array:
    """Numbers, truth values or strings; nested values are left for the reader to refuse."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    kind = cells.type
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_nested(kind):
        return cells
    if pa.types.is_floating(kind):
        return cells.cast(pa.float64())
    if pa.types.is_decimal(kind):  # Arrow's direct cast does not give the nearest float
        return cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_duration(kind):
        return pa.array(cells.to_pandas().dt.total_seconds(), from_pandas=True)
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:  # raw bytes, such as UUIDs
        return pa.array([v if v is None else str(v) for v in cells.to_pylist()], pa.string())
