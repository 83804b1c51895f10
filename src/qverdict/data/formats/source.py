"""What every format is turned into."""

import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError

from qverdict.arrays import Ints
from qverdict.data.limits import check_size
from qverdict.data.names import listed
from qverdict.errors import InputError


class Block(NamedTuple):
    """Some rows, as an array per column, with their numbers as a spreadsheet would show them."""

    columns: list[pa.Array]
    rows: Ints

    @classmethod
    def of_records(cls, records: Sequence[Sequence[str]], first_row: int) -> "Block":
        columns = [
            pa.array([cell or None for cell in cells], pa.string())
            for cells in zip(*records, strict=True)
        ]
        return cls(columns, first_row + np.arange(len(records)))

    def take(self, positions: Ints) -> "Block":
        return Block([cells.take(positions) for cells in self.columns], self.rows[positions])


@dataclass(frozen=True)
class Source:
    """A table whose cells are not yet interpreted. Each call of `blocks` starts at the top."""

    label: str
    names: list[str]
    blocks: Callable[[], Iterator[Block]]
    fewest_rows: int = 0
    nominal: frozenset[str] = frozenset()  # declared to be categories, even if they are digits
    separator: str = ""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_size(0, len(self.names), self.label)
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise InputError(
                f"{self.label} has duplicate column names: {listed(repeated)}. Rename them."
            )


@contextmanager
def reading(label: str) -> Iterator[None]:
    """Turn the libraries' complaints about a damaged file into one that names it."""
    try:
        yield
    except PermissionError as error:
        raise InputError(f"{label} cannot be opened: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"{label} is cut short or mixes encodings. Save it as UTF-8.") from error
    except (
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        pa.ArrowInvalid,
        CalamineError,
    ) as error:
        raise InputError(
            f"{label} is truncated, damaged or not what its extension says: {error}"
        ) from error
