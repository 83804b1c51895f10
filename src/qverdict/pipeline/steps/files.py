"""Datasets and folds, to and from their files."""

from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from qverdict.data import Dataset
from qverdict.data.dataset import RESERVED
from qverdict.pipeline.jobs import Job
from qverdict.splits.prepared import Fold, Rows
from qverdict.splits.preprocessing import Preprocessor
from qverdict.splits.seeds import Seeds
from qverdict.splits.splitters import Split, Splitter
from qverdict.storage.files import read_json, write_json
from qverdict.storage.layout import Layout
from qverdict.storage.tables import read_arrow, read_parquet, write_parquet


# A warm worker runs many jobs on one dataset. Jobs are keys, so a changed one is read anew.
@lru_cache(maxsize=8)
def read_dataset(made_by: Job) -> Dataset:
    return Dataset.from_frame(read_parquet(made_by.paths.data), read_json(made_by.paths.profile))


@lru_cache(maxsize=8)
def _splitter(made_by: Job, **splitting: Any) -> Splitter:
    return Splitter.of(made_by.at["dataset"], read_dataset(made_by), **splitting)


def splitter_of(made_by: Job, splitting: dict[str, Any]) -> Splitter:
    return _splitter(made_by, **splitting)


def write_split(split: Split, paths: Layout) -> None:
    rows = np.concatenate(split)
    parts = pa.array(Split._fields).take(np.repeat(range(3), [len(part) for part in split]))
    order = rows.argsort()
    write_parquet({"row": rows[order], "split": parts.take(order)}, paths.indices)


def read_split(paths: Layout) -> Split:
    table = read_arrow(paths.indices)
    rows, parts = table["row"].to_numpy(), table["split"].to_numpy()
    return Split(*(rows[parts == part] for part in Split._fields))


def write_fold(fold: Fold, paths: Layout) -> None:
    for part in Split._fields:
        rows: Rows = getattr(fold, part)
        synthetic = np.arange(len(rows.labels)) >= len(rows.rows)
        columns = dict(zip(fold.preprocessor.columns, rows.inputs.T, strict=True))
        columns["label"] = rows.labels
        columns["row"] = pa.array(np.pad(rows.rows, (0, rows.n_synthetic)), mask=synthetic)
        if part == "train":
            columns["synthetic"] = synthetic
        write_parquet(columns, getattr(paths, f"{part}_rows"))
    write_json(asdict(fold.preprocessor), paths.preprocessor, indent=None)
    write_json(asdict(fold.seeds), paths.seeds)


def read_rows(path: str) -> Rows:
    table = read_arrow(path)
    features = [name for name in table.column_names if name not in RESERVED]
    inputs = np.column_stack([table[name].to_numpy() for name in features])
    return Rows(inputs, table["label"].to_numpy().copy(), table["row"].drop_null().to_numpy())


def read_fold(paths: Layout) -> Fold:
    return Fold(
        read_rows(paths.train_rows),
        read_rows(paths.validation_rows),
        read_rows(paths.test_rows),
        Preprocessor(**read_json(paths.preprocessor)),
        Seeds(**read_json(paths.seeds)),
    )
