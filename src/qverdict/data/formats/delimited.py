"""CSV and its relatives: CleverCSV finds the dialect, and Arrow parses the rows."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from qverdict.data.formats.header import data_rows, find_header
from qverdict.data.formats.raw import Block, RawTable, ReadOptions
from qverdict.data.formats.text import TextFile
from qverdict.data.names import is_unnamed, quoted
from qverdict.errors import InputError, counted

_SNIFFED_CHARACTERS = 1 << 12
_LIBSVM = re.compile(r"[-+\d.,]+(\s+(\d+|qid):[-+\d.eE]+)+\s*(#.*\n?)?")


class _Dialect(NamedTuple):
    delimiter: str
    quotechar: str
    escapechar: str | None

    @property
    def quoted_cell(self) -> str:
        mark, escaped = self.quotechar, r"\\.|" if self.escapechar else ""
        return f"{mark}(?:{escaped}[^{mark}]|{mark}{mark})*+{mark}"


def open_delimited(file: TextFile, options: ReadOptions, expected: Collection[str]) -> RawTable:
    label, lines = str(file.path), [line for line in file.head if line.strip()]
    if not lines:
        raise InputError(f"{label} is empty.")
    if "\0" in lines[0]:
        raise InputError(
            f"{label} is not a text table. Use CSV, TSV, Parquet, xlsx or ARFF, "
            f"or set {options.named('encoding')}."
        )
    if all(_LIBSVM.fullmatch(line) for line in lines if not line.startswith("#")):
        raise InputError(
            f"{label} is in libsvm format. Load it with sklearn.datasets.load_svmlight_file, "
            "and save it as CSV or Parquet."
        )
    size = next((n for n in accumulate(map(len, lines)) if n > _SNIFFED_CHARACTERS), None)
    # The sample may be all title or header, so the rows below say which marks can be meant.
    later = lines[len(lines) // 2 :]
    marks = "".join(mark for mark in ",;\t|" if any(mark in line for line in later))
    marks += " " * (2 * sum(" " in line for line in later) > len(later))
    dialect = _sniff("".join(lines)[:size], options.separator or marks or ",")
    # Titles and notes make the first rows ragged, which Arrow cannot hold.
    reader = csv.reader(io.StringIO(_unpadded("".join(file.head), dialect)), **dialect._asdict())
    try:
        head, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    except csv.Error as error:
        raise InputError(f"{label} cannot be read as a table. Is a quote never closed?") from error
    names, start, notes = find_header(head, expected, label)
    notes[:0] = file.notes

    def blocks() -> Iterator[Block]:
        row = start + 1
        for text in file.pieces((0, *ends)[start], len(names), dialect.quotechar):
            block = _block(text, dialect, names, row, label, options)
            row += len(block.rows)
            yield block

    return RawTable(
        label,
        names,
        lambda: data_rows(blocks(), notes),
        # Later rows may be longer than the first ones, so allow them four times the length.
        fewest_rows=file.path.stat().st_size * len(lines) // (4 * sum(map(len, lines))),
        encoding=file.encoding,
        separator=dialect.delimiter,
        notes=notes,
    )


@lru_cache(maxsize=16)  # a stream is opened for every run
def _sniff(sample: str, separators: str) -> _Dialect:
    if len(separators) == 1 and not {"'", "\\"} & set(sample):
        return _Dialect(separators, '"', None)  # nothing to choose between
    from clevercsv import Detector  # takes longer to import than most files take to read

    found = Detector().detect(sample.replace("\0", ""), delimiters=list(separators))
    return _Dialect(
        getattr(found, "delimiter", "") or separators[0],
        "'" if found and found.quotechar == "'" else '"',
        "\\" if found and found.escapechar == "\\" else None,
    )


def _unpadded(text: str, dialect: _Dialect) -> str:
    """Without the spaces that would hide a quote from the parser, or count as separators."""
    padded = dialect.quotechar in text and " " in text and f" {dialect.quotechar}" in text
    if dialect.delimiter != " " and not padded:
        return text
    edge = rf"(?<![^{re.escape(dialect.delimiter)}\n])"
    return re.sub(rf"{edge}(?: *({dialect.quoted_cell})| +)| +$", r"\1", text, flags=re.M)


def _block(
    text: str, dialect: _Dialect, names: list[str], row: int, label: str, options: ReadOptions
) -> Block:
    text, mark = _unpadded(text, dialect), dialect.delimiter
    table, ragged = _parse(text, dialect, len(names))
    if dialect.quotechar in text and (
        text.count(dialect.quotechar) % 2 or len(table) < text.count("\n", 0, -1) + 1
    ):
        _check_quotes(text, dialect, row, label)
    # Editors add and lose separators after the last cell, and on empty rows.
    needed = max((at + 1 for at, name in enumerate(names) if not is_unnamed(name)), default=1)
    mended = {}
    for odd in ragged:
        cells = odd.text.rstrip(f"{mark} ")
        lacking = len(names) - odd.actual_columns + odd.text.count(mark, len(cells))
        if not cells.strip() or (lacking >= 0 and odd.actual_columns >= needed):
            mended[odd.text] = cells + mark * lacking
    if mended:
        text = "\n".join(mended.get(line, line) for line in text.split("\n"))
        table, ragged = _parse(text, dialect, len(names))
    for odd in ragged[:1]:
        cause = "Is the file truncated?" if odd.actual_columns < needed else "Is a quote missing?"
        raise InputError(
            f"{label}, row {row + odd.number - 1:,}: {quoted(odd.text)} has "
            f"{counted(odd.actual_columns, 'cell')}, but the table has {counted(needed, 'column')}."
            f"\n{cause} Fix or remove the row, or set {options.named('separator')}."
        )
    columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table]
    return Block(columns, row + np.arange(len(table)))


def _parse(
    text: str, dialect: _Dialect, width: int
) -> tuple[pa.Table, list[pyarrow.csv.InvalidRow]]:
    """The rows of this width as text, and the others."""
    data, names = (text or "\n").encode(), [str(position) for position in range(width)]
    ragged: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quotechar,
            escape_char=dialect.escapechar or False,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return table, ragged


def _check_quotes(text: str, dialect: _Dialect, row: int, label: str) -> None:
    """Arrow lets a quote that was never closed swallow the lines below it."""
    mark, ends = dialect.quotechar, rf"{re.escape(dialect.delimiter)}\n"
    cell = rf"(?<![^{ends}]){dialect.quoted_cell}(?= *(?:[{ends}]|\Z))"
    sound = re.match(rf"(?:[^{mark}]++|{cell}|(?<=[^{ends}]){mark})*+", text)
    if sound and sound.end() < len(text):
        row += re.sub(cell, "", sound[0]).count("\n")
        raise InputError(
            f"{label}, row {row:,}: a quote is not closed where its cell ends.\n"
            "Is the file truncated? Fix the row or remove it."
        )
