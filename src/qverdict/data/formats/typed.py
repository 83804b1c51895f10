"""Tables whose columns come with types: Parquet files and data frames."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from qverdict.data.formats.raw import Block, RawTable
from qverdict.data.names import is_headerless, is_unnamed

_CELLS_PER_BLOCK = 1 << 20


def open_parquet(path: Path) -> RawTable:
    """A file, or a folder of them whose names, such as year=2024, may add columns."""
    if path.is_dir():
        from pyarrow.dataset import dataset  # slow to import, and seldom needed

        parts = dataset(path, format="parquet", partitioning="hive")
        schema, n_rows = parts.schema, parts.count_rows()
    else:
        with pq.ParquetFile(path) as file:
            schema, n_rows = file.schema_arrow, file.metadata.num_rows
    about = schema.pandas_metadata or {}
    index = [name for name in about.get("index_columns", []) if name in schema.names]
    names = [name for name in schema.names if not (name in index and is_unnamed(name))]
    size = max(1_000, _CELLS_PER_BLOCK // max(1, len(schema)))

    def batches() -> Iterator[pa.RecordBatch]:
        if path.is_dir():
            yield from parts.to_batches(batch_size=size, use_threads=False)
        else:
            with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
                yield from file.iter_batches(size, use_threads=False)

    def blocks(_: object) -> Iterator[Block]:
        first = 1
        for batch in filter(len, batches()):
            yield Block([simple(batch[name]) for name in names], first + np.arange(len(batch)))
            first += len(batch)

    # Parquet stores a categorical of numbers as plain numbers, so only pandas' record tells.
    nominal = {c["name"] for c in about.get("columns", []) if c["pandas_type"] == "categorical"}
    nominal |= {field.name for field in schema if pa.types.is_dictionary(field.type)}
    excluded = dict.fromkeys(index, "the index of the saved frame")
    return RawTable(
        str(path), names, blocks, n_rows, nominal, typed=True, excluded=excluded, unnumbered=index
    )


def open_frame(frame: pd.DataFrame, label: str) -> RawTable:
    names = [str(name) for name in frame.columns]

    def blocks(_: object) -> Iterator[Block]:
        if len(frame):
            yield Block([_arrow(column) for _, column in frame.items()], 1 + np.arange(len(frame)))

    nominal = {str(name) for name, kind in frame.dtypes.items() if kind == "category"}
    # The columns of an array share one type, which says nothing about each.
    return RawTable(label, names, blocks, len(frame), nominal, typed=not is_headerless(names[:1]))


def _arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    try:
        cells = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Python objects of several types
        cells = pa.array(column.astype("str"), from_pandas=True)
    return simple(cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells)


def simple(cells: pa.Array) -> pa.Array:
    """Numbers, truth values or strings; nested values are left for the reader to refuse."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    kind, of = cells.type, pa.types
    kept = (of.is_floating, of.is_string, of.is_integer, of.is_boolean, of.is_nested)
    if any(is_kind(kind) for is_kind in kept):
        return cells
    if pa.types.is_decimal(kind):  # Arrow's direct cast does not give the nearest float
        return cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_duration(kind):
        return pa.array(cells.to_pandas().dt.total_seconds(), from_pandas=True)
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:  # raw bytes, such as UUIDs
        return pa.array([v if v is None else str(v) for v in cells.to_pylist()], pa.string())
