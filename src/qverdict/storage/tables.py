"""Parquet through PyArrow directly: jobs are short, and pandas adds milliseconds to each file."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from qverdict.storage.files import PathLike, atomic
from qverdict.storage.layout import FORMAT_VERSION

Content: TypeAlias = pd.DataFrame | Mapping[str, Any] | list[dict[str, Any]]


def write_parquet(content: Content, path: PathLike) -> None:
    """Write a frame, a mapping of columns, or a list of rows."""
    if isinstance(content, pd.DataFrame):
        table = pa.Table.from_pandas(content, preserve_index=False, nthreads=1)
    else:
        table = pa.Table.from_pylist(content) if isinstance(content, list) else pa.table(content)
    versioned = table.replace_schema_metadata({"format_version": str(FORMAT_VERSION)})
    with atomic(path) as scratch, scratch.open("wb") as file:
        pq.write_table(versioned, file, use_dictionary=False, write_statistics=False)


def read_arrow(path: PathLike, columns: Sequence[str] | None = None) -> pa.Table:
    with pq.ParquetFile(path, pre_buffer=False) as file:
        return file.read(columns, use_threads=False)


def read_parquet(path: PathLike) -> pd.DataFrame:
    return read_arrow(path).to_pandas(use_threads=False)


def read_stacked(
    files: Iterable[tuple[PathLike, Mapping[str, Any]]], columns: Sequence[str] | None = None
) -> pd.DataFrame:
    """Many files as one table, each file's rows led by the labels that come with it."""
    tables, labels = [], []
    for path, label in files:
        tables.append(read_arrow(path, columns))
        labels.append(label)
    if not tables:
        return pd.DataFrame()
    body = pa.concat_tables(tables, promote_options="permissive").to_pandas(use_threads=False)
    heads = pd.DataFrame(labels)
    heads = heads.loc[heads.index.repeat([len(table) for table in tables])]
    return pd.concat([heads.reset_index(drop=True), body], axis="columns")


def whole_counts(table: pd.DataFrame) -> pd.DataFrame:
    """Counts as integers again, where an empty cell has made them floats."""
    counts = table.filter(regex=r"^n_|^depth$|_gates$")
    return table.astype(dict.fromkeys(counts, "Int64"))
