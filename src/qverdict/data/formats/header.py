"""Where the table lies in a grid that people edit: its header, and the rows that are not data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate, zip_longest
from statistics import median_low
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qverdict.data.cells import BLANKS_AMONG_NUMBERS, as_number
from qverdict.data.formats.raw import Block
from qverdict.data.limits import check_size
from qverdict.data.names import folded, positional_names
from qverdict.errors import InputError, counted

HEAD_ROWS = 200

Row = Sequence[str]

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)


class Header(NamedTuple):
    names: list[str]
    start: int  # how many rows lie above the data
    notes: list[str]


def find_header(head: Sequence[Row], expected: Collection[str], label: str) -> Header:
    """Tell titles, the header and a row of units from the data, given the first rows."""
    check_size(0, max(map(len, head), default=0), label)
    tidied = ([unicodedata.normalize("NFC", cell).strip() for cell in row] for row in head)
    rows = {position: row for position, row in enumerate(tidied) if any(row)}
    if not rows:
        raise InputError(f"{label} is empty.")
    body = _Body(list(rows.values()), expected)
    header = body.header(rows)
    if header is None:
        first = start = next((at for at, row in rows.items() if body.could_hold(row)), min(rows))
        names = positional_names(body.width)
        notes = ["There is no header, so the columns are named by position."]
    else:
        first, start = header, header + 1
        names, notes = body.names(rows[header]), []
        if sum(as_number(name) is not None for name in names) > len(names) / 2:
            notes.append(f"Row {start} was taken as the header, though it holds numbers.")
        if start in rows and body.is_units(rows[start]):
            start += 1
            notes.append(f"Row {start} was left out: it holds units, not data.")
    if titles := sum(position < first for position in rows):
        notes.append(f"Left out {counted(titles, 'row')} above the table.")
    return Header(names, start, notes)


class _Body:
    """What data looks like here, judged by the later half of the first rows."""

    def __init__(self, rows: list[list[str]], expected: Collection[str]) -> None:
        later = rows[len(rows) // 2 :]
        self.expected = {folded(name) for name in expected}
        self.width = median_low(map(len, later))
        self.filled = median_low(sum(map(bool, row)) for row in later)
        self.first_cells = [row[0] for row in later]
        self.counts = [Counter(cells) for cells in zip_longest(*rows, fillvalue="")]
        self.used, self.numeric, self.levelled = [], set(), set()
        for position, cells in enumerate(zip_longest(*later, fillvalue="")):
            if any(cells):
                self.used.append(position)
            values = [cell for cell in cells if cell.lower() not in BLANKS_AMONG_NUMBERS]
            few = values[-15:]
            if 2 * sum(as_number(cell) is not None for cell in few) > len(few):
                self.numeric.add(position)
            elif values and 2 * len(set(values)) <= len(values):
                self.levelled.add(position)

    def header(self, rows: dict[int, list[str]]) -> int | None:
        """The position of the fullest row above the data, if one is full enough."""
        above = []
        for position, row in rows.items():
            filled = sum(map(bool, row))
            if self.could_hold(row):
                if filled >= self.filled:
                    break
            elif 2 * self._coverage(row) > len(self.used):
                above.append(position)

        def merit(position: int) -> tuple[bool, int, bool]:
            row = rows[position]
            named = [cell for cell in row if cell]
            known = any(folded(cell) in self.expected for cell in named)
            return known, self._coverage(row), len(set(named)) == len(named)

        return max(above, key=merit, default=None)

    def could_hold(self, row: Row) -> bool:
        """Whether a row looks like data."""
        if any(folded(cell) in self.expected for cell in self._novel(row, range(len(row)))):
            return False
        filled = [cell for cell in row if cell]
        if len(filled) > 2 and filled == [str(count) for count in range(len(filled))]:
            return False  # the header that pandas gives an array
        values = [as_number(cell) for cell in self._present(row, self.numeric)]
        numbers = [value for value in values if value is not None]
        if numbers and not _is_axis(numbers):
            return 2 * len(numbers) > len(values)
        if len(numbers) < len(values):
            return False
        if levels := self._present(row, self.levelled):
            return len(self._novel(row, self.levelled)) < len(levels)
        return bool(numbers)

    def is_units(self, row: Row) -> bool:
        """Words above numbers, and no cell that a row of data has too."""
        cells = self._present(row, range(len(row)))
        words = self._present(row, self.numeric)
        return (
            all(as_number(cell) is None for cell in cells)
            and len(self._novel(row, range(len(row)))) == len(cells)
            and (len(words) > 1 or len(words) == len(cells) == 1 or set(row) - {""} == {"-"})
        )

    def names(self, header: Row) -> list[str]:
        cells = list(header)
        if len(cells) == self.width - 1 and self.used[-1] == len(cells) and self._is_numbered():
            cells.insert(0, "")  # R writes no header cell above its row names
        cells += [""] * (self.width - len(cells) if self.used[-1] < len(cells) else 0)
        return [" ".join(cell.split()) or f"Unnamed: {at}" for at, cell in enumerate(cells)]

    def _is_numbered(self) -> bool:
        cells = self.first_cells
        return all(map(str.isdecimal, cells)) and set(np.diff(list(map(float, cells)))) == {1}

    def _coverage(self, row: Row) -> int:
        """How many used columns the row fills. A saved index has a blank name, so it counts."""
        return 1 + sum(at < len(row) and bool(row[at]) for at in self.used[1:])

    def _present(self, row: Row, columns: Iterable[int]) -> list[str]:
        cells = (row[at] for at in sorted(columns) if at < len(row))
        return [cell for cell in cells if cell.lower() not in BLANKS_AMONG_NUMBERS]

    def _novel(self, row: Row, columns: Iterable[int]) -> list[str]:
        """The cells that no other row has in the same column."""
        alone = (at for at in columns if at < len(row) and self.counts[at][row[at]] == 1)
        return self._present(row, alone)


def _is_axis(numbers: list[float]) -> bool:
    """Evenly spaced, as years or wavelengths in a header are."""
    if len(numbers) < 3 or not np.isfinite(numbers).all():
        return False
    steps = np.diff(numbers)
    return bool(steps[0] != 0 and np.allclose(steps, steps[0], rtol=0.01, atol=0))


def data_rows(blocks: Iterable[Block], notes: list[str]) -> Iterator[Block]:
    """The blocks without empty rows, and without a last row of totals, which is noted."""
    held = None
    for block in map(_without_empty_rows, blocks):
        if len(block.rows):
            if held is not None:
                yield held
            held = block
    if held is not None and _ends_in_totals(held):
        note = f"Row {held.rows[-1]} was left out: it holds totals, not data."
        notes += [] if note in notes else [note]
        held = held.take(np.arange(len(held.rows) - 1))
    if held is not None and len(held.rows):
        yield held


def is_filled(cells: pa.Array) -> pa.Array:
    if cells.type != pa.string():
        return cells.is_valid()
    return pc.not_equal(pc.utf8_trim_whitespace(cells), "").fill_null(False)


def _without_empty_rows(block: Block) -> Block:
    for filled in accumulate(map(is_filled, block.columns), pc.or_):
        if not filled.false_count:
            return block
    return block.take(np.flatnonzero(filled))


def _ends_in_totals(block: Block) -> bool:
    """A last row whose only word is "Total", where that is no category of its column."""
    last = [(cells, str(cells[-1].as_py() or "").strip()) for cells in block.columns]
    words = [
        (c, t) for c, t in last if t.lower() not in BLANKS_AMONG_NUMBERS and as_number(t) is None
    ]
    if len(words) != 1 or not _TOTAL.fullmatch(words[0][1]):
        return False
    cells = words[0][0]
    return bool(pc.sum(pc.equal(cells, cells[-1])).as_py() == 1)
