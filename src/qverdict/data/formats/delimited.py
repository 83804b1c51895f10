"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv

from qverdict.data.formats.layout import HEAD_ROWS, data_rows, find_layout
from qverdict.data.formats.source import Block, Source
from qverdict.data.formats.text import TextFile
from qverdict.data.limits import check_size
from qverdict.data.names import is_unnamed, quoted
from qverdict.errors import InputError, counted

BLOCK_CHARACTERS = 1 << 21
CHARACTERS_PER_COLUMN = 1 << 12
_SNIFFED_CHARACTERS = 1 << 16
_SEPARATORS = ",;\t|"
_LINES_PER_CELL = 1_000
# A cell in double quotes, which the end of the sample may cut short.
_QUOTED = re.compile(r"""(?<![^,;|\s])"(?:\\"(?![,;|\t\n"])|""|[^"])*+(?:"|\Z)""")
_DUCKDB: dict[str, str | bool | int | float | list[str]] = {
    "threads": 1,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}


@dataclass(frozen=True)
class Dialect:
    separator: str = ","
    quote: str = '"'
    escape: str | None = None

    def records(self, lines: Iterator[str], strict: bool = False) -> Iterator[list[str]]:
        if self.separator == " ":
            lines = (line.strip() + "\n" for line in lines)
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )


def open_delimited(path: Path, expected: Collection[str] = ()) -> Source:
    file = TextFile.at(path)
    with file.open() as stream:
        lines = list(islice(iter(lambda: file.line(stream), ""), HEAD_ROWS))
    if lines and "\0" in lines[0]:
        raise InputError(f"{path} is not a text table. Use CSV, TSV, Parquet, xlsx or ARFF.")
    try:
        dialect = _sniff(_sniffable_lines("".join(lines)), path)
        head = list(dialect.records(iter(lines)))
    except (csv.Error, duckdb.Error) as error:
        raise InputError(f"{path} cannot be read as a table. Is a quote never closed?") from error
    names, start, notes = find_layout(head, expected, str(path))

    def blocks() -> Iterator[Block]:
        with file.open() as stream:
            for _ in islice(dialect.records(iter(stream)), start):
                pass
            texts = text_blocks(file, stream, dialect, len(names))
            yield from data_rows(split(texts, dialect, names, start + 1, str(path)), notes)

    # Later rows may be longer than the first ones, so allow them four times the length.
    fewest_rows = path.stat().st_size * len(lines) // (4 * sum(map(len, lines)))
    return Source(str(path), names, blocks, fewest_rows, separator=dialect.separator, notes=notes)


def _sniffable_lines(head: str) -> list[str]:
    """The lines less what misleads the sniffer: quoted, stray and decimal marks."""
    head = _QUOTED.sub(lambda cell: '"a\\"b"' if '\\"' in cell[0][:-1] else '"a"', head)
    lines = [line + "\n" for line in head.split("\n") if line.strip()]
    later = lines[len(lines) // 2 :]
    strays = {mark for mark in _SEPARATORS if 2 * sum(mark in line for line in later) <= len(later)}
    if set(_SEPARATORS) - strays - {","} and not re.search(r"\D,|,\D", "".join(later)):
        strays.add(",")  # only ever between digits, beside another separator
    hidden = dict.fromkeys(map(ord, strays), "_")
    return [line.translate(hidden) for line in lines]


def _sniff(lines: list[str], path: Path) -> Dialect:
    if not lines:
        return Dialect()
    later = lines[len(lines) // 2 :]
    check_size(0, max(map(later[0].count, _SEPARATORS)), str(path))
    sample = "".join(lines[: max(8, _SNIFFED_CHARACTERS // len(later[0]))])
    separator, quote, escape, width = _ask_duckdb(sample)
    if width == 1:  # the sniffer never proposes spaces
        separator = " " if all(" " in line.strip() for line in later) else ","
    quote = "'" if quote == "'" and not _QUOTED.search(sample) else '"'
    return Dialect(
        separator, quote, escape if escape == "\\" and escape + quote in sample else None
    )


@lru_cache(maxsize=16)  # a stream is opened for every run, and DuckDB is slow to start
def _ask_duckdb(sample: str) -> tuple[str, str, str, int]:
    with TemporaryDirectory() as folder, duckdb.connect(config=_DUCKDB) as database:
        scratch = Path(folder, "sample.csv")
        scratch.write_text(sample, encoding="utf-8", newline="\n")
        [found] = database.execute(
            "SELECT Delimiter, Quote, Escape, len(Columns) "
            "FROM sniff_csv(?, all_varchar = true, null_padding = true)",
            [str(scratch)],
        ).fetchall()
    return found


def text_blocks(file: TextFile, stream: IO[str], dialect: Dialect, width: int) -> Iterator[str]:
    """The rest of a stream in pieces that end neither inside a line nor inside quotes."""
    while text := stream.read(max(BLOCK_CHARACTERS, width * CHARACTERS_PER_COLUMN)):
        parts = [text, file.line(stream)]
        quotes = sum(part.count(dialect.quote) for part in parts if dialect.quote in part)
        while quotes % 2 and parts[-1] and len(parts) < _LINES_PER_CELL:
            parts.append(file.line(stream))
            quotes += parts[-1].count(dialect.quote)
        yield "".join(parts)


def split(
    texts: Iterator[str], dialect: Dialect, names: list[str], row: int, label: str
) -> Iterator[Block]:
    """Each piece of text as cells, with the rows numbered from `row`."""
    for text in texts:
        block = _split_regular(text, dialect, len(names), row)
        if block is None:
            block = _split_irregular(text, dialect, names, row, label)
        row += len(block.rows)
        yield block


def _split_regular(text: str, dialect: Dialect, width: int, row: int) -> Block | None:
    """Arrow's fast parser, for text with one full row on each line."""
    has_quotes = dialect.quote in text
    if dialect.separator == " " or (
        has_quotes
        and (f"{dialect.separator} {dialect.quote}" in text or text.count(dialect.quote) % 2)
    ):
        return None
    data, names = text.encode(), [str(position) for position in range(width)]
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char=dialect.quote,
                escape_char=dialect.escape or False,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        # Arrow lets a quote that was never closed swallow the lines below it.
        if not has_quotes or len(table) == text.count("\n") + (not text.endswith("\n")):
            columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table]
            return Block(columns, row + np.arange(len(table)))
    return None


def _split_irregular(text: str, dialect: Dialect, names: list[str], row: int, label: str) -> Block:
    """Python's parser, which copes with padding and can name the row that is wrong."""
    width = len(names)
    needed = max((at + 1 for at, name in enumerate(names) if not is_unnamed(name)), default=width)
    strict = not re.search(f"{dialect.quote} +({re.escape(dialect.separator)}|\n)", text)
    records: list[list[str]] = []
    try:
        for cells in dialect.records(io.StringIO(text), strict):
            short = len(cells) < needed and "".join(cells).strip()
            if short or "".join(cells[width:]).strip():
                cause = "Is the file truncated?" if short else "Does a cell need quotes?"
                raise InputError(
                    f"{label}, row {row + len(records):,}: {quoted(dialect.separator.join(cells))} "
                    f"has {counted(len(cells), 'cell')}, but the table has "
                    f"{counted(needed, 'column')}.\n{cause} Fix the row or remove it."
                )
            records.append(cells[:width] + [""] * (width - len(cells)))
    except csv.Error as error:
        raise InputError(
            f"{label}, row {row + len(records):,}: a quote is not closed where its cell ends.\n"
            "Is the file truncated? Fix the row or remove it."
        ) from error
    return Block.of_records(records, row)
