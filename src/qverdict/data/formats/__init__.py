"""Each file format as named columns of raw cells."""

from collections.abc import Collection
from pathlib import Path

from qverdict.data.formats.arff import open_arff
from qverdict.data.formats.delimited import open_delimited
from qverdict.data.formats.source import Source, reading
from qverdict.data.formats.text import inner_suffix
from qverdict.data.formats.typed import open_parquet
from qverdict.data.formats.workbook import open_workbook
from qverdict.errors import InputError


def open_file(path: Path, expected: Collection[str] = ()) -> Source:
    """The table in a file. Names that are `expected` help to find its header."""
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. A relative path starts at {Path.cwd()}.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty.")
    with reading(str(path)):
        if path.suffix.lower() in (".parquet", ".pq"):
            return open_parquet(path)
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
            return open_workbook(path, expected)
        if inner_suffix(path) == ".arff":
            return open_arff(path)
        return open_delimited(path, expected)
