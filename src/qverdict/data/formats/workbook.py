"""Excel and OpenDocument workbooks."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import timedelta
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from qverdict.data.cells import LOOKS_GROUPED, number_text
from qverdict.data.formats.header import HEAD_ROWS, data_rows, find_header
from qverdict.data.formats.raw import Block, RawTable
from qverdict.data.limits import check_size
from qverdict.data.names import folded, quoted
from qverdict.errors import InputError, counted

_CELLS_PER_BLOCK = 1 << 18


def open_workbook(path: Path, expected: Collection[str] = ()) -> RawTable:
    """The largest visible sheet, preferring those that have an `expected` column."""
    merges = path.suffix.lower() != ".ods"  # Calamine does not read them there.
    with CalamineWorkbook.from_path(path) as book:
        sheets = [
            book.get_sheet_by_name(about.name, load_merged_cells=merges)
            for about in book.sheets_metadata
            if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet
        ]
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        raise InputError(f"{path} is empty.")
    sheet = max(sheets, key=lambda s: (_mentions(s, expected), s.height * s.width))
    check_size(sheet.height, sheet.width, str(path))
    names, start, notes = find_header(list(islice(_rows(sheet), HEAD_ROWS)), expected, str(path))
    if len(sheets) > 1:
        others = counted(len(sheets) - 1, "other sheet")
        notes.insert(0, f"Read the sheet {quoted(sheet.name)} and left out {others}.")

    def blocks() -> Iterator[Block]:
        rows, first = _data_rows(sheet, start, merges), start + 1
        while records := list(islice(rows, _CELLS_PER_BLOCK // len(names))):
            columns = ([cell or None for cell in cells] for cells in zip(*records, strict=True))
            arrays = [pa.array(cells, pa.string()) for cells in columns]
            yield Block(arrays, first + np.arange(len(records)))
            first += len(records)

    return RawTable(str(path), names, lambda _: data_rows(blocks(), notes), notes=notes)


def _mentions(sheet: CalamineSheet, expected: Collection[str]) -> bool:
    wanted = set(map(folded, expected))
    return any(folded(cell) in wanted for row in islice(_rows(sheet), 20) for cell in row)


def _rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    """Cells as text, since people mix typed numbers with numbers stored as text."""
    return ([_text(cell) for cell in row] for row in sheet.iter_rows())


def _data_rows(sheet: CalamineSheet, start: int, merges: bool) -> Iterator[list[str]]:
    """The rows from `start` on, with a merged cell's value in each of those that it spans."""
    spans, left = defaultdict(list), (sheet.start or (0, 0))[1]
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        if top >= start and 0 <= column - left < sheet.width:
            spans[top].append((column - left, bottom))
    merged: dict[int, tuple[str, int]] = {}
    for at, row in enumerate(islice(_rows(sheet), start, None), start):
        for column, (text, bottom) in merged.items():
            if at <= bottom:
                row[column] = text
        merged |= {column: (row[column], bottom) for column, bottom in spans.get(at, ())}
        yield row


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if not isinstance(cell, float):
        return str(cell)
    text = number_text(cell)
    # A fourth decimal keeps a typed 1.234 from being read as a thousand.
    return f"{text}0" if LOOKS_GROUPED.fullmatch(text) else text
