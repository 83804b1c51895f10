"""The outputs of steps, to and from their files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qverdict.data import Dataset
from qverdict.data.dataset import RESERVED
from qverdict.learners import FittedRun
from qverdict.splits.prepared import Rows
from qverdict.splits.preprocessing import Preprocessor
from qverdict.splits.seeds import Seeds
from qverdict.splits.splitters import Split
from qverdict.storage.files import (
    read_json,
    read_table,
    write_bytes,
    write_json,
    write_table,
    write_text,
)
from qverdict.storage.layout import FORMAT_VERSION, Layout
from qverdict.storage.tables import read_arrow, read_parquet, write_parquet

_PARTS = pa.array(Split._fields)


def read(artifact: str, paths: Layout) -> Any:
    """An artifact's value. A Parquet file gives an Arrow table, and an absent CSV gives None."""
    if artifact in _READERS:
        return _READERS[artifact](paths)
    path = Path(getattr(paths, artifact))
    if path.suffix == ".csv":
        return read_table(path) if path.is_file() else None
    return {".parquet": read_arrow, ".json": read_json, ".txt": _read_text}[path.suffix](path)


def write(artifact: str, value: Any, paths: Layout) -> None:
    """The inverse of `read`. A table with no columns, as after failures, leaves no file."""
    if artifact in _WRITERS:
        _WRITERS[artifact](value, paths)
        return
    path = Path(getattr(paths, artifact))
    if path.suffix == ".json":
        write_json(
            {"format_version": FORMAT_VERSION, **value}, path, None if artifact == "record" else 1
        )
    elif path.suffix != ".csv" or len(value.columns):
        writers = {".parquet": write_parquet, ".csv": write_table, ".txt": write_text}
        writers.get(path.suffix, write_bytes)(value, path)


def _read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _write_dataset(dataset: Dataset, paths: Layout) -> None:
    write_parquet(dataset.to_frame(), paths.data)
    write("profile", dataset.profile, paths)


def _read_split(paths: Layout) -> Split:
    table = read_arrow(paths.indices)
    rows, parts = table["row"].to_numpy(), pc.index_in(table["split"], _PARTS).to_numpy()
    return Split(*(rows[parts == part] for part in range(len(_PARTS))))


def _write_split(split: Split, paths: Layout) -> None:
    rows = np.concatenate(split)
    parts = np.repeat(range(len(split)), [len(part) for part in split])
    order = rows.argsort()
    write_parquet({"row": rows[order], "split": _PARTS.take(parts[order])}, paths.indices)


def _read_rows(path: str) -> Rows:
    table = read_arrow(path)
    columns = [name for name in table.column_names if name not in RESERVED]
    inputs = np.column_stack([table[name].to_numpy() for name in columns])
    return Rows(
        inputs, table["label"].to_numpy().copy(), table["row"].drop_null().to_numpy(), columns
    )


def _write_rows(rows: Rows, path: str, mark_synthetic: bool = False) -> None:
    synthetic = np.arange(len(rows.labels)) >= len(rows.rows)
    columns = dict(zip(rows.columns, rows.inputs.T, strict=True))
    columns["label"] = rows.labels
    columns["row"] = pa.array(np.pad(rows.rows, (0, rows.n_synthetic)), mask=synthetic)
    write_parquet(columns | ({"synthetic": synthetic} if mark_synthetic else {}), path)


def _write_files(files: dict[str, bytes], paths: Layout) -> None:
    for name, content in files.items():
        write_bytes(content, Path(paths.root, name))


def _stream_tree() -> Any:
    from qverdict.stream import tree  # Studies of tables need not load River.

    return tree


def _write_stream_tree(results: Any, paths: Layout) -> None:
    _stream_tree().clear_tree(paths.streams)
    _stream_tree().write_tree(results, paths.streams)


_READERS: dict[str, Callable[[Layout], Any]] = {
    "dataset": lambda paths: Dataset.from_frame(read_parquet(paths.data), read("profile", paths)),
    "indices": _read_split,
    "train_rows": lambda paths: _read_rows(paths.train_rows),
    "validation_rows": lambda paths: _read_rows(paths.validation_rows),
    "test_rows": lambda paths: _read_rows(paths.test_rows),
    "preprocessor": lambda paths: Preprocessor(**read_json(paths.preprocessor)),
    "seeds": lambda paths: Seeds(**read_json(paths.seeds)),
    # Only steps read runs this way, and their study has just built these models.
    "run": lambda paths: FittedRun.load(paths.run, trusted=["*"]),
    "stream_result": lambda paths: _stream_tree().read_run(paths.stream_result),
}
_WRITERS: dict[str, Callable[[Any, Layout], None]] = {
    "dataset": _write_dataset,
    "indices": _write_split,
    "train_rows": lambda rows, paths: _write_rows(rows, paths.train_rows, mark_synthetic=True),
    "validation_rows": lambda rows, paths: _write_rows(rows, paths.validation_rows),
    "test_rows": lambda rows, paths: _write_rows(rows, paths.test_rows),
    "preprocessor": lambda fitted, paths: write_json(vars(fitted), paths.preprocessor, None),
    "seeds": lambda seeds, paths: write_json(vars(seeds), paths.seeds),
    "run": lambda run, paths: run.save(paths.run),
    "final_run": lambda run, paths: run.save(paths.final_run),
    "stream_result": lambda run, paths: _stream_tree().write_run(run, paths.stream_result),
    "stream_tree": _write_stream_tree,
    "report_files": _write_files,
}
