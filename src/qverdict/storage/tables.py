"""Parquet through PyArrow directly: jobs are short, and pandas adds milliseconds to each file."""

import os
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from qverdict.storage.files import PathLike, atomic
from qverdict.storage.layout import FORMAT_VERSION

Content: TypeAlias = pa.Table | pd.DataFrame | Mapping[str, Any] | list[dict[str, Any]]

_BUFFER_BYTES = 1 << 16


def as_arrow(content: Content) -> pa.Table:
    """A table from a frame, a mapping of columns, or a list of rows."""
    if isinstance(content, pd.DataFrame):
        return pa.Table.from_pandas(
            content, preserve_index=False, nthreads=1
        ).replace_schema_metadata()
    if isinstance(content, pa.Table):
        return content
    if isinstance(content, list) and content:
        return pa.Table.from_struct_array(pa.array(content))
    return pa.table(content or {})


def write_parquet(content: Content, path: PathLike) -> None:
    table = as_arrow(content).replace_schema_metadata({"format_version": str(FORMAT_VERSION)})
    with atomic(path) as scratch, pa.output_stream(scratch, None, _BUFFER_BYTES) as file:
        pq.write_table(table, file, use_dictionary=False, write_statistics=False)


def read_arrow(path: PathLike) -> pa.Table:
    with pa.OSFile(os.fspath(path)) as file:
        reader = pq.ParquetReader()  # `ParquetFile` would first index every column by its name.
        reader.open(file)
        return reader.read_all(use_threads=False)


def read_parquet(path: PathLike) -> pd.DataFrame:
    return as_frame(read_arrow(path))


def labelled(table: pa.Table, labels: Mapping[str, Any]) -> pa.Table:
    """The table, led by a constant column for each label."""
    for at, (name, value) in enumerate(labels.items()):
        table = table.add_column(at, name, pa.repeat(value, len(table)))
    return table


def stacked(tables: Iterable[tuple[pa.Table, Mapping[str, Any]]]) -> pa.Table:
    """Many tables as one, each one's rows led by the labels that come with it."""
    parts = []
    for names, alike in groupby((t for t in tables if len(t[0])), lambda each: list(each[1])):
        pieces, labels = zip(*alike, strict=True)
        part = pa.concat_tables(pieces, promote_options="permissive")
        piece_of_row = np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
        for at, name in enumerate(names):
            part = part.add_column(at, name, pa.array(of[name] for of in labels).take(piece_of_row))
        parts.append(part)
    # A piece of a column takes far more memory than the one value that it may hold.
    return pa.concat_tables(parts or [pa.table({})], promote_options="permissive").combine_chunks()


def as_frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(use_threads=False)


def whole_counts(table: pd.DataFrame) -> pd.DataFrame:
    """Counts as integers again, where an empty cell has made them floats."""
    counts = table.filter(regex=r"^n_|^depth$|_gates$")
    return table.astype(dict.fromkeys(counts, "Int64"))
