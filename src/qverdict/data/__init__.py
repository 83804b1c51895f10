"""Sources and files to one checked table."""

from qverdict.data.dataset import Dataset
from qverdict.data.identity import duplicate_groups, fingerprint
from qverdict.data.loading import find_column, from_arrays, load_dataset, read_chunks, read_table

__all__ = [
    "Dataset",
    "duplicate_groups",
    "find_column",
    "fingerprint",
    "from_arrays",
    "load_dataset",
    "read_chunks",
    "read_table",
]
