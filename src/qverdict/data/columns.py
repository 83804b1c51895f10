"""Deciding whether a column holds numbers or categories, and converting its cells."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qverdict.arrays import Floats
from qverdict.data.cells import (
    BLANKS,
    BLANKS_AMONG_NUMBERS,
    LOOKS_GROUPED,
    TRUTH,
    Markers,
    Number,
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


@dataclass(frozen=True)
class NumberFormat:
    decimal: str = "."
    unit: str = ""

    def read(self, text: str) -> float | None:
        number = read_number(text, self.decimal)
        if number is None:
            return None
        # A bare 12 among "$" cells is 12 dollars, but among "%" cells it could be 12 or 0.12.
        bare = not number.unit and (self.unit != "%" or number.value == 0)
        return number.value if bare or number.unit == self.unit else None


class Survey:
    """What a sample of a text column's cells says about how it is written."""

    def __init__(self, cells: pa.Array, markers: Markers, size: int = _SAMPLE) -> None:
        cells = present(cells, markers)
        spread = np.linspace(0, len(cells) - 1, min(size, len(cells))).astype(np.int64)
        self.counts: Counter[str] = Counter(cells.take(spread).to_pylist())
        self.readings = {
            mark: {text: number for text in self.counts if (number := read_number(text, mark))}
            for mark in ".,"
        }

    @property
    def numbers(self) -> dict[str, Number]:
        return self.readings[","] | self.readings["."]

    @property
    def unit(self) -> str:
        units = Counter(number.unit for number in self.numbers.values())
        return max(units, key=units.__getitem__, default="")

    def is_numeric(self) -> bool:
        """Whether most cells, or most of many distinct values, are numbers."""
        numbers, unit = self.numbers, self.unit
        # "2 rooms" and "3 rooms" may be categories; dozens of values in "kg" are not.
        units = {"", unit} if len(numbers) > _MANY else {""}
        texts = [t for t, n in numbers.items() if n.unit in units or not n.unit[:1].isalpha()]
        if len(numbers) < len(self.counts):  # beside "unknown", true and false are categories too
            texts = [text for text in texts if text.lower() not in TRUTH]
        most_cells = 2 * sum(self.counts[text] for text in texts) > self.counts.total()
        return most_cells or len(texts) > max(_MANY, len(self.counts) / 2)

    def decimal(self) -> str | None:
        """The mark under which more cells are numbers, if either."""
        point, comma = len(self.readings["."]), len(self.readings[","])
        return None if point == comma else "." if point > comma else ","

    def doubtful(self) -> list[str]:
        """Cells such as 1,234 whose value depends on the decimal mark."""
        point, comma = self.readings["."], self.readings[","]
        return [text for text in point if text in comma and point[text] != comma[text]]

    def groups_thousands(self) -> bool:
        """Whether many doubtful cells stand among whole numbers far above their decimal reading."""
        doubtful = set(self.doubtful())
        whole = [abs(n.value) for text, n in self.numbers.items() if text not in doubtful]
        whole = [value for value in whole if value]
        if len(doubtful) <= _MANY or len(whole) < 2 or max(whole) >= 1000:
            return False
        as_decimals = [
            min(abs(read[text].value) for read in self.readings.values()) for text in doubtful
        ]
        return bool(np.median(whole) > 5 * np.median(as_decimals))


def number_format(survey: Survey, file_decimal: str | None, separator: str) -> NumberFormat | str:
    """How a numeric column is written, or else a cell that could be read in two ways."""
    decimal, doubtful = survey.decimal(), survey.doubtful()
    if decimal or file_decimal or not doubtful:
        return NumberFormat(decimal or file_decimal or ".", survey.unit)
    has_point = "." in doubtful[0]
    if survey.groups_thousands() and (not has_point or separator in (";", "\t")):
        return NumberFormat("," if has_point else ".", survey.unit)
    if has_point and separator != ";":  # semicolons go with decimal commas
        return NumberFormat(".", survey.unit)
    return doubtful[0]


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


def present(cells: pa.Array, markers: Markers) -> pa.Array:
    """The trimmed cells that are not missing."""
    return _without(tidy(cells), BLANKS_AMONG_NUMBERS | markers.words).drop_null()


def to_numbers(cells: pa.Array, written: NumberFormat, markers: Markers) -> Floats:
    """Float64 values with NaN for missing. Raises BadCell for a word or an infinity."""
    if is_text(cells):
        values = _parse(cells, written, markers)
    else:
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if markers.numbers:
        values = np.where(np.isin(values, markers.numbers), np.nan, values)
    if (infinite := np.isinf(values)).any():
        raise BadCell(int(infinite.argmax()), "is infinite")
    return values


def to_categories(cells: pa.Array, markers: Markers) -> pa.Array:
    """Trimmed text with null for missing."""
    encoded = cells.dictionary_encode()
    levels = encoded.dictionary
    if pa.types.is_floating(levels.type):
        levels = pa.array(map(number_text, levels.to_pylist()), pa.string())
    elif pa.types.is_boolean(levels.type):
        levels = pc.if_else(levels, "True", "False")
    levels = _without(tidy(levels.cast(pa.string())), BLANKS)
    if markers.words:
        kept = [None if text is None or text in markers else text for text in levels.to_pylist()]
        levels = pa.array(kept, pa.string())
    return levels.take(encoded.indices)


def _parse(cells: pa.Array, written: NumberFormat, markers: Markers) -> Floats:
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
