"""Finding columns by what people call them, and naming things in messages."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from numbers import Integral

from qverdict.errors import InputError, counted, suggestion

Column = str | int


def find_column(columns: Iterable[str], name_or_position: Column, where: str = "The table") -> str:
    """The table's own name for a column.

    Parameters
    ----------
    columns
        The table's column names.
    name_or_position
        A name, in any letter case or spacing, or a position: 0 is the first and -1 the last.
    where
        What messages call the table.
    """
    names = list(columns)
    if isinstance(name_or_position, Integral):
        if -len(names) <= name_or_position < len(names):
            return names[int(name_or_position)]
        if str(name_or_position) not in names:  # such as a year, which YAML makes a number
            raise InputError(
                f"{where} has {counted(len(names), 'column')}, so none is at position "
                f"{name_or_position}. The first is 0 and the last is -1."
            )
    name = str(name_or_position)
    found = _matching(names, name)
    if len(found) > 1:
        raise InputError(f'{where} has several columns like "{name}": {listed(found)}.')
    if not found and is_headerless(names):
        raise InputError(
            f'{where} has no header, so no column is called "{name}". '
            "Give a position: the first is 0 and the last is -1."
        )
    if not found:
        raise InputError(f'{where} has no column "{name}". {suggestion(name, names)}')
    return found[0]


def _matching(columns: Sequence[str], name: str) -> list[str]:
    """The exact match, or else those that differ only in letter case or spacing."""
    if name in columns:
        return [name]
    wanted = folded(name)
    return [column for column in columns if folded(column) == wanted]


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def positional_names(count: int) -> list[str]:
    return [f"column_{position}" for position in range(count)]


def is_headerless(columns: Iterable[str]) -> bool:
    return all(re.fullmatch(r"column_\d+", name) for name in columns)


def is_unnamed(name: str) -> bool:
    """Whether the header cell was blank; pandas saves such columns under these names too."""
    return re.fullmatch(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__", name) is not None


def setting(section: str, key: str) -> str:
    return f"{section}.{key}" if section else f"`{key}`"


def quoted(text: object, most: int = 60) -> str:
    """A user's text for a message: short, on one line and without control characters."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text)[:most])
    return f'"{shown}{"..." if len(str(text)) > most else ""}"'


def listed(names: Iterable[object], most: int = 5) -> str:
    """Quoted names for a sentence, cut short if there are many."""
    every = list(names)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(map(quoted, every[:most])) + rest
