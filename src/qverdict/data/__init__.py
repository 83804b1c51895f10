"""Sources and files to one checked table."""

from qverdict.data.catalogue import bundled_names
from qverdict.data.conforming import TableFile, conform
from qverdict.data.dataset import Dataset
from qverdict.data.identity import duplicate_groups, fingerprint
from qverdict.data.loading import from_arrays, load_arrays, load_dataset
from qverdict.data.names import find_column
from qverdict.data.reading import read_chunks, read_table
from qverdict.data.screening import unusable_columns

__all__ = [
    "Dataset",
    "TableFile",
    "bundled_names",
    "conform",
    "duplicate_groups",
    "find_column",
    "fingerprint",
    "from_arrays",
    "load_arrays",
    "load_dataset",
    "read_chunks",
    "read_table",
    "unusable_columns",
]
