"""CSV and its relatives: CleverCSV finds the dialect, and Arrow parses the rows."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from qverdict.data.formats.header import data_rows, find_header, is_filled
from qverdict.data.formats.raw import Block, RawTable, ReadOptions
from qverdict.data.formats.text import TextFile
from qverdict.data.formats.typed import simple
from qverdict.data.limits import MAX_LINE_LENGTH, check_size
from qverdict.data.names import folded, is_unnamed
from qverdict.errors import InputError, counted

_SNIFFED_CHARACTERS = 1 << 14
_LIBSVM = re.compile(r"[-+\d.,]+(\s+(\d+|qid):[-+\d.eE]+)+\s*(#.*\n?)?")


def open_delimited(file: TextFile, options: ReadOptions, expected: Collection[str]) -> RawTable:
    label, lines = str(file.path), [line for line in file.head if line.strip()]
    if all(_LIBSVM.fullmatch(line) for line in lines if not line.startswith("#")):
        raise InputError(
            f"{label} is in libsvm format. Load it with sklearn.datasets.load_svmlight_file, "
            "and save it as CSV or Parquet."
        )
    size = sum(map(len, lines))
    sample = "".join(lines[: 3 + _SNIFFED_CHARACTERS * len(lines) // size]).replace("\0", "")
    # The heading of a table with one column may have spaces.
    marks = options.separator or ("," if folded(lines[0]) in map(folded, expected) else ",;\t| ")
    dialect = _Dialect(sample, marks, label, options.named("separator"))
    text = dialect.unpadded("".join(file.head))
    unquoted = re.sub(dialect.quoted_cell, "", text).split("\n")
    width = 2 + max(line.count(dialect.separator) for line in unquoted)  # one cell to spare
    check_size(0, width - 1, label)
    columns = (cells.to_pylist() for cells in dialect.parse(text, width, 1).columns)
    head = [[cell for cell in row if cell is not None] for row in zip(*columns, strict=True)]
    names, start, notes = find_header(head, expected, label)
    notes[:0] = file.notes
    last = max((at for at, name in enumerate(names) if not is_unnamed(name)), default=0)

    def blocks(numbers: Collection[str]) -> Iterator[Block]:
        row, above = start + 1, "".join(map("".join, head[:start]))
        for piece in file.pieces(start + above.count("\n"), width, dialect.quote):
            # The last column stays text, in which a short row differs from an empty cell.
            typed = {at for at, name in enumerate(names[:last]) if name in numbers}
            block = dialect.parse(text := dialect.unpadded(piece), width, row, typed)
            dialect.check_quotes(text, block)
            row += len(block.rows)
            yield block

    return RawTable(
        label,
        names,
        lambda numbers: (
            dialect.fitted(block, last, len(names)) for block in data_rows(blocks(numbers), notes)
        ),
        # Later rows may be longer than the first ones, so allow them four times the length.
        fewest_rows=file.path.stat().st_size * len(lines) // (4 * size),
        encoding=file.encoding,
        separator=dialect.separator,
        notes=notes,
    )


@lru_cache(maxsize=16)  # a stream is opened for every run
class _Dialect:
    def __init__(self, sample: str, marks: str, label: str, setting: str) -> None:
        from clevercsv import Detector  # slow to import, and other formats do without

        found = Detector().detect(sample, marks, method="consistency")
        self.separator = getattr(found, "delimiter", "") or marks[0]
        self.quote = mark = "'" if found and found.quotechar == "'" else '"'
        self.escape = "\\" if found and found.escapechar == "\\" else ""
        self.label, self.setting = label, setting
        self.inner = rf"[^{re.escape(self.separator)}\n]"  # no edge of a cell
        escaped = r"\\.|" if self.escape else ""
        self.quoted = rf"{mark}(?:{escaped}[^{mark}]|{mark}{mark})*+{mark}(?= *(?!{self.inner}))"
        self.quoted_cell = rf"(?<!{self.inner}){self.quoted}"

    def unpadded(self, text: str) -> str:
        """Without the spaces that would hide a quote from the parser, or count as separators."""
        if self.separator == " " or (self.quote in text and f" {self.quote}" in text):
            return re.sub(rf"(?m)(?<!{self.inner})(?: *({self.quoted})| +)| +$", r"\1", text)
        return text

    def parse(self, text: str, width: int, row: int, typed: Collection[int] = ()) -> Block:
        """Cells as text, or as Arrow reads the `typed` columns. Those that a row lacks are null."""
        data, names = (text or "\n").encode(), list(map(str, range(width)))
        texts = {name: pa.string() for at, name in enumerate(names) if at not in typed}
        quote = self.quote in text and self.quote
        # Small blocks stay in the processor's cache, but Arrow may cut them at any line end.
        size = len(data) + 1 if quote else max(MAX_LINE_LENGTH, len(data) // 3)
        long: Any = []
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=size),
            csv.ParseOptions(
                delimiter=self.separator,
                quote_char=quote,
                escape_char=self.escape or False,
                ignore_empty_lines=False,
                pad_short_rows=True,
                invalid_row_handler=lambda odd: long.append(odd) or "skip",
            ),
            csv.ConvertOptions(check_utf8=False, column_types=texts, null_values=[""]),
        )
        if long:
            raise self._misfit(row + long[0].number - 1, long[0].actual_columns, "too many")
        columns = [simple(c.chunk(0) if c.num_chunks == 1 else c.combine_chunks()) for c in table]
        return Block(columns, row + np.arange(len(table)))

    def check_quotes(self, text: str, block: Block) -> None:
        """Arrow lets a quote that was never closed swallow the lines below it."""
        mark = self.quote
        if mark in text and (text.count(mark) % 2 or len(block.rows) <= text.count("\n", 0, -1)):
            sound = re.match(rf"(?:[^{mark}]++|{self.quoted_cell}|(?<={self.inner}){mark})*+", text)
            if sound and sound.end() < len(text):
                row = block.rows[0] + re.sub(self.quoted_cell, "", sound[0]).count("\n")
                raise InputError(
                    f"{self.label}, row {row:,}: a quote is not closed where its cell ends.\n"
                    "Is the file truncated? Fix the row or remove it."
                )

    def fitted(self, block: Block, last: int, width: int) -> Block:
        """With `width` columns and null for empty cells. Every row must reach the `last` name."""
        for odd in (block.columns[last].is_null(), *map(is_filled, block.columns[width:])):
            if odd.true_count:
                at = odd.index(True).as_py()
                count = max(n for n, cells in enumerate(block.columns, 1) if cells[at].is_valid)
                raise self._misfit(block.rows[at], count, f"not {last + 1:,}")
        columns, empty = block.columns[:width], pa.scalar("")
        for at, cells in enumerate(columns):
            if cells.type == empty.type and (gaps := pc.equal(cells, empty)).true_count:
                columns[at] = pc.if_else(gaps, None, cells)
        return Block(columns, block.rows)

    def _misfit(self, row: int, count: int, fault: str) -> InputError:
        return InputError(
            f"{self.label}, row {row:,} has {counted(count, 'cell')}, {fault}.\nIs the file "
            f"truncated, or a quote missing? Fix or remove the row, or set {self.setting}."
        )
