"""Deciding whether a column holds numbers or categories, and converting its cells."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from statistics import median
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qverdict.arrays import Floats
from qverdict.data.cells import (
    BLANKS_AMONG_NUMBERS,
    LOOKS_GROUPED,
    TRUTH,
    Markers,
    number_text,
    read_number,
)

_SAMPLE = 1_000
# A column with more distinct numbers than this is a measurement, not a set of codes.
_MANY = 20


class BadCell(Exception):
    """A cell that cannot be read, by its position in the array; the caller knows file and row."""

    def __init__(self, position: int, problem: str) -> None:
        self.position, self.problem = position, problem


class Notation(NamedTuple):
    """How a column's numbers are written. The decimal mark is "" if no cell shows it."""

    decimal: str = ""
    unit: str = ""

    def read(self, text: str) -> float | None:
        number = read_number(text, self.decimal or ".")
        if number is None:
            return None
        # A bare 12 among "$" cells is 12 dollars, but among "%" cells it could be 12 or 0.12.
        bare = not number.unit and (self.unit != "%" or number.value == 0)
        return number.value if bare or number.unit == self.unit else None


class Sample:
    """What some cells of a text column say about how it is written."""

    def __init__(self, cells: pa.Array, markers: Markers, size: int = _SAMPLE) -> None:
        cells = present(cells, markers)
        spread = np.linspace(0, len(cells) - 1, min(size, len(cells))).astype(np.int64)
        self.counts: Counter[str] = Counter(cells.take(spread).to_pylist())
        self._point, self._comma = point, comma = [
            {text: number for text in self.counts if (number := read_number(text, mark))}
            for mark in ".,"
        ]
        self.numbers = comma | point
        units = Counter(number.unit for number in self.numbers.values())
        self.unit = max(units, key=units.__getitem__, default="")
        # The mark under which more cells are numbers, and the cells that either mark could read.
        self.decimal = "" if len(point) == len(comma) else "." if len(point) > len(comma) else ","
        self.doubtful = [text for text in point if comma.get(text, point[text]) != point[text]]

    @property
    def _doubtful_mark(self) -> str:
        return "." if "." in self.doubtful[0] else ","

    def is_numeric(self) -> bool:
        """Whether most cells, or most of many distinct values, are numbers."""
        numbers = self.numbers
        # "2 rooms" and "3 rooms" may be categories; dozens of values in "kg" are not.
        units = {"", self.unit} if len(numbers) > _MANY else {""}
        texts = [t for t, n in numbers.items() if n.unit in units or not n.unit[:1].isalpha()]
        if len(numbers) < len(self.counts):  # beside "unknown", true and false are categories too
            texts = [text for text in texts if text.lower() not in TRUTH]
        most_cells = 2 * sum(self.counts[text] for text in texts) > self.counts.total()
        return most_cells or len(texts) > max(_MANY, len(self.counts) / 2)

    def is_serial(self) -> bool:
        """Whether cells seldom repeat, and are digits with and without a prefix, as "PC 17599"."""
        prefixed = sum(bool(re.match(r"[A-Z].*\d$", text)) for text in self.counts)
        return (
            prefixed >= max(3, len(self.counts) / 20)
            and 2 * len(self.counts) > self.counts.total()
            and all(map(str.isdecimal, self.numbers))
        )

    def implied_decimal(self, separator: str | None) -> str:
        """The other mark, if many doubtful cells such as 1,234 can only be thousands."""
        if self.decimal or len(self.doubtful) <= _MANY or not self._stand_among_hundreds():
            return ""
        return "." if "," in self.doubtful[0] else "," if separator in (";", "\t") else ""

    def likely_decimal(self, shown: set[str], separator: str | None) -> str | None:
        """The mark for doubtful cells, given those `shown` by other columns, if it is clear."""
        mark = self._doubtful_mark
        if len(shown) == 1 and mark not in shown:
            return min(shown)
        if self._stand_among_hundreds():
            return (len(shown) != 1 and self.implied_decimal(separator)) or None
        usual = mark == "." and separator != ";"  # semicolons go with decimal commas
        return mark if usual or shown == {mark} else None

    def held_to_scale(
        self, mark: str | None, known: str, shown: set[str], largest: float
    ) -> str | None:
        """`mark` for new rows, unless it puts doubtful cells far from a model's trained numbers.

        Those had the `known` mark, if any, and magnitudes up to `largest`.
        """
        own = self._doubtful_mark
        grouped = median(
            max(abs(self._point[text].value), abs(self._comma[text].value))
            for text in self.doubtful
        )
        if mark != own and largest < min(1000, grouped / 2):
            return own if largest < grouped / 20 and shown <= {own} else None
        unproven = own not in (known, *shown) or self._stand_among_hundreds()
        return None if mark == own and unproven and largest >= max(1000, grouped / 2) else mark

    def _stand_among_hundreds(self) -> bool:
        """Whether the column's whole numbers lie far above the doubtful cells as decimals."""
        doubtful = set(self.doubtful)
        whole = [abs(n.value) for t, n in self.numbers.items() if n.value and t not in doubtful]
        small = [min(abs(self._point[t].value), abs(self._comma[t].value)) for t in doubtful]
        return len(whole) > 1 and max(whole) < 1000 and median(whole) > 5 * median(small)


def is_text(cells: pa.Array) -> bool:
    return bool(pa.types.is_string(cells.type))


def plain_mark(cells: pa.Array) -> str | None:
    """For numbers as programs print them: "." if they have decimals, else "". Otherwise None."""
    if cells.null_count == len(cells) or _cast(cells, ".") is None:
        return None
    if any(
        "." in text and not LOOKS_GROUPED.fullmatch(text)
        for text in cells[:64].drop_null().to_pylist()
    ):
        return "."
    return None if pc.any(pc.match_substring(cells, ".")).as_py() else ""


def is_digits(cells: pa.Array) -> bool:
    return bool(pc.all(pc.ascii_is_decimal(cells)).as_py())


def present(cells: pa.Array, markers: Markers) -> pa.Array:
    """The trimmed cells that are not missing."""
    return _without(tidy(cells), BLANKS_AMONG_NUMBERS | markers.words).drop_null()


def to_numbers(cells: pa.Array, written: Notation, markers: Markers) -> Floats:
    """Float64 values with NaN for missing. Raises BadCell for a word or an infinity."""
    if is_text(cells):
        values = _parse(cells, written, markers)
    else:
        values = cells.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
    if markers.numbers:
        stored = cells.type.to_pandas_dtype() if pa.types.is_floating(cells.type) else float
        with np.errstate(over="ignore"):  # -99.9 is another number in 32 bits
            values = np.where(np.isin(values, np.array(markers.numbers, stored)), np.nan, values)
    if (infinite := np.isinf(values)).any():
        raise BadCell(int(infinite.argmax()), "is infinite")
    return values


def to_categories(cells: pa.Array, markers: Markers, blanks: Iterable[str]) -> pa.Array:
    """Trimmed text with null for missing."""
    encoded = (cells.cast("float32") if cells.type == "float16" else cells).dictionary_encode()
    levels = encoded.dictionary
    if pa.types.is_floating(levels.type):  # through text, which is the shortest for their width
        levels = pa.array([number_text(float(str(v))) for v in levels.to_numpy()], pa.string())
    elif pa.types.is_boolean(levels.type):
        levels = pc.if_else(levels, "True", "False")
    levels = _without(tidy(levels.cast(pa.string())), blanks)
    if markers.words:
        kept = [None if text is None or text in markers else text for text in levels.to_pylist()]
        levels = pa.array(kept, pa.string())
    return levels.take(encoded.indices)


def _parse(cells: pa.Array, written: Notation, markers: Markers) -> Floats:
    """Arrow reads clean cells; only a column with other spellings goes through Python."""
    castable = written.unit != "%"
    if castable and (values := _cast(cells, written.decimal)) is not None:
        return values
    cells = _without(tidy(cells), BLANKS_AMONG_NUMBERS | markers.words)
    if castable and (values := _cast(cells, written.decimal)) is not None:
        return values
    encoded = cells.dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    numbers = [written.read(text) for text in texts]
    if None in numbers:
        text = texts[numbers.index(None)]
        readable = read_number(text, ".") or read_number(text, ",")
        problem = "is not written like the other numbers" if readable else "is not a number"
        raise BadCell(cells.index(text).as_py(), f"{problem} in a column of numbers")
    return pa.array(numbers, pa.float64()).take(encoded.indices).to_numpy(zero_copy_only=False)


def _cast(cells: pa.Array, decimal: str) -> Floats | None:
    if decimal == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    with suppress(pa.ArrowInvalid):
        cells[:32].cast(pa.float64())  # Arrow is slow to fail on many cells, so try a few first
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def tidy(cells: pa.Array) -> pa.Array:
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFC"), "\u00a0", " ")
    return pc.utf8_trim(cells, " \t\r\n\0\u200b\u202f\u3000\ufeff")


def _without(cells: pa.Array, words: Iterable[str]) -> pa.Array:
    unwanted = pc.is_in(pc.utf8_lower(cells), pa.array(list(words), pa.string()))
    return pc.if_else(unwanted, None, cells)
