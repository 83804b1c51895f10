"""Each file format as named columns of raw cells."""

import os
from collections.abc import Iterable
from pathlib import Path

from qverdict.data.formats.arff import is_arff, open_arff
from qverdict.data.formats.delimited import open_delimited
from qverdict.data.formats.raw import RawTable, ReadOptions, reading
from qverdict.data.formats.text import TextFile
from qverdict.data.formats.typed import open_parquet
from qverdict.data.formats.workbook import open_workbook
from qverdict.errors import InputError

PathLike = str | os.PathLike[str]


def open_file(file: PathLike, options: ReadOptions, mentioned: Iterable[object] = ()) -> RawTable:
    """The table in a file. Columns that are `mentioned` by name help to find its header."""
    path = Path(file).expanduser()
    expected = [name for name in mentioned if isinstance(name, str)]
    if not path.exists():
        raise InputError(f"{path} does not exist. A relative path starts at {Path.cwd()}.")
    with reading(str(path), options):
        if path.is_dir() and (path.suffix == ".parquet" or any(path.rglob("*.parquet"))):
            return open_parquet(path)
        if not path.is_file():
            raise InputError(f"{path} is not a file, or a folder of Parquet files.")
        if not path.stat().st_size:
            raise InputError(f"{path} is empty.")
        if path.suffix.lower() in (".parquet", ".pq"):
            return open_parquet(path)
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
            return open_workbook(path, expected)
        text = TextFile(path, options)
        return open_arff(text) if is_arff(text) else open_delimited(text, options, expected)
