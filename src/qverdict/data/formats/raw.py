"""What every format is turned into, and what the user may say about a file."""

import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import pyarrow as pa
from python_calamine import CalamineError

from qverdict.arrays import Ints
from qverdict.data.limits import check_size
from qverdict.data.names import Column, listed, quoted, setting
from qverdict.errors import InputError

_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass
class ReadOptions:
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    section: str = ""  # where a study keeps these settings, for messages
    code_page: str = "cp1252"  # what text is taken for if it is not Unicode

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'{self.named("decimal")} must be "." or ",".')
        if self.separator is not None:
            self.separator = mark = _SPELT_OUT.get(self.separator, self.separator)
            if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
                raise InputError(f'{self.named("separator")} must be one mark, "tab" or "space".')
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"{self.named('encoding')}: {quoted(self.encoding)} is not an encoding, "
                "such as utf-8 or cp1251."
            ) from None

    def named(self, key: str) -> str:
        return setting(self.section, key)

    def like(self, encoding: str | None) -> Self:
        """For a file that, unless it is Unicode, has the `encoding` of another."""
        unicode = not encoding or encoding.lower().startswith("utf")
        return self if unicode else replace(self, code_page=str(encoding))


class Block(NamedTuple):
    """Some rows, as an array per column, with their numbers as a spreadsheet would show them."""

    columns: list[pa.Array]
    rows: Ints

    def take(self, positions: Ints) -> "Block":
        return Block([cells.take(positions) for cells in self.columns], self.rows[positions])


@dataclass(frozen=True)
class RawTable:
    """Cells not yet interpreted, with what their file or publisher says about them."""

    label: str
    names: list[str]
    # Each call starts at the top. It is given the columns whose text may come as numbers.
    blocks: Callable[[Collection[str]], Iterator[Block]]
    fewest_rows: int = 0
    nominal: Collection[str] = ()  # categories, even if they are digits or "NA"
    numeric: Collection[str] = ()  # numbers, with a decimal point
    typed: bool = False  # so digits that are stored as text are codes
    excluded: dict[str, str] = field(default_factory=dict)  # why each is no feature
    unnumbered: Collection[str] = ()  # beside the table, as an index is, so without a position
    target: Column | None = None
    positive: str | None = None
    task: str | None = None
    credit: str | None = None
    synthetic: bool = False
    encoding: str | None = None
    separator: str | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_size(0, len(self.names), self.label)
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise InputError(
                f"{self.label} has duplicate column names: {listed(repeated)}. Rename them."
            )


@contextmanager
def reading(label: str, options: ReadOptions) -> Iterator[None]:
    """Turn the libraries' complaints about a damaged file into one that names it."""
    try:
        yield
    except PermissionError as error:
        raise InputError(f"{label} cannot be opened: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(
            f"{label} is not {getattr(error, 'encoding', options.encoding)} text throughout. "
            f"Set {options.named('encoding')}, or save it as UTF-8."
        ) from error
    except (
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        pa.ArrowException,
        CalamineError,
    ) as error:
        raise InputError(
            f"{label} is truncated, damaged or not what its extension says: {error}"
        ) from error
