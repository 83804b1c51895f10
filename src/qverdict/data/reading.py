"""The one reader: any table as float64 and text columns, whole or in chunks."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from qverdict.data import columns
from qverdict.data.cells import Markers
from qverdict.data.columns import BadCell, NumberFormat, Survey
from qverdict.data.formats import open_file
from qverdict.data.formats.source import Block, Source, reading
from qverdict.data.limits import check_size
from qverdict.data.names import Column, find_column, is_headerless, is_unnamed, quoted, setting
from qverdict.errors import InputError

PathLike = str | os.PathLike[str]

_ENOUGH_CELLS = 100


def read_table(
    path: PathLike,
    *,
    missing: Iterable[object] = (),
    drop: Iterable[Column] = (),
    text: Iterable[Column] = (),
    section: str = "",
) -> pd.DataFrame:
    """A file's table, with float64 and `str` columns and NaN for missing cells.

    `missing` adds markers, `drop` names columns not to read, and `text` those to read as words
    whatever they hold. `section` is where messages say that these settings live.
    """
    return _parser(path, missing, list(drop), list(text), section).table()


def read_chunks(
    path: PathLike,
    *,
    missing: Iterable[object] = (),
    drop: Iterable[Column] = (),
    text: Iterable[Column] = (),
    section: str = "",
) -> Iterator[pd.DataFrame]:
    """The rows of `read_table` a few megabytes at a time, with the same columns and types."""
    return _parser(path, missing, list(drop), list(text), section).chunks()


def open_path(path: PathLike, mentioned: Iterable[Column | None] = ()) -> Source:
    return open_file(Path(path).expanduser(), [name for name in mentioned if isinstance(name, str)])


def _parser(
    path: PathLike, missing: Iterable[object], drop: list[Column], text: list[Column], section: str
) -> "Parser":
    source = open_path(path, drop + text)
    names = column_names(source)
    dropped = {find_column(names, column, source.label) for column in drop}
    words = {find_column(names, column, source.label) for column in text}
    wanted = [name for name in names if name not in dropped]
    return Parser(source, wanted, Markers.of(missing), section, text=words)


def column_names(source: Source) -> list[str]:
    """The columns, less the empty and nameless ones that spreadsheets leave around a table."""
    headerless = is_headerless(source.names)
    doubtful = [name for name in source.names if headerless or is_unnamed(name)]
    if not doubtful:
        return source.names
    filled = _samples(source, doubtful, Markers(), _blocks(source)).keys()
    if headerless:  # positions must stay true, so only those at the end can go
        last = max((at for at, name in enumerate(source.names) if name in filled), default=-1)
        return source.names[: last + 1]
    return [name for name in source.names if name in filled or not is_unnamed(name)]


@dataclass(frozen=True)
class Parser:
    """Gives each `wanted` column one type, from its first cells, and holds every row to it."""

    source: Source
    wanted: list[str]
    markers: Markers
    section: str = ""
    text: Collection[str] = ()
    numeric: Collection[str] = ()
    verbatim: Collection[str] = ()  # text to which the markers do not apply

    def chunks(self) -> Iterator[pd.DataFrame]:
        for _, chunk in self._converted():
            yield _frame({name: _joined([part]) for name, part in chunk.items()})

    def table(self) -> pd.DataFrame:
        check_size(self.source.fewest_rows, len(self.wanted), self.source.label)
        parts: dict[str, list[Any]] = {name: [] for name in self.wanted}
        n_rows = 0
        for count, chunk in self._converted():
            n_rows += count
            check_size(n_rows, len(self.wanted), self.source.label)
            for name, part in chunk.items():
                parts[name].append(part)
        # Column by column, so that the pieces are freed as the whole grows.
        return _frame({name: _joined(parts.pop(name)) for name in self.wanted})

    def _converted(self) -> Iterator[tuple[int, dict[str, Any]]]:
        blocks = _blocks(self.source)
        first = next(blocks)
        formats = self._formats(first)
        for count, block in enumerate(chain([first], blocks)):
            cells = dict(zip(self.source.names, block.columns, strict=True))
            chunk = {}
            for name in self.wanted:
                try:
                    chunk[name] = self._convert(name, cells[name], formats, count == 0)
                except BadCell as bad:
                    raise self._refusal(name, cells[name], block, bad) from None
            yield len(block.rows), chunk

    def _is_declared_text(self, name: str) -> bool:
        declared = name in self.text or name in self.verbatim or name in self.source.nominal
        return declared and name not in self.numeric

    def _formats(self, first: Block) -> dict[str, NumberFormat]:
        """How each numeric column is written. Those left out hold categories."""
        cells = dict(zip(self.source.names, first.columns, strict=True))
        if nested := [name for name in self.wanted if pa.types.is_nested(cells[name].type)]:
            raise InputError(
                f"{self.source.label}, column {quoted(nested[0])}: its cells are lists or records."
                f"\nFlatten it, or list it under {setting(self.section, 'drop')}."
            )
        undecided = [name for name in self.wanted if not self._is_declared_text(name)]
        formats = dict.fromkeys(undecided, NumberFormat())
        texts = [name for name in undecided if columns.is_text(cells[name])]
        plain = {name: columns.plain_mark(cells[name]) for name in texts}
        surveys = self._surveys([name for name in texts if plain[name] is None], first)
        for name, survey in list(surveys.items()):
            if name not in self.numeric and not survey.is_numeric():
                del formats[name], surveys[name]
        marks = {*plain.values(), *(survey.decimal() for survey in surveys.values())} - {None, ""}
        file_decimal = marks.pop() if len(marks) == 1 else None
        for name, survey in surveys.items():
            written = columns.number_format(survey, file_decimal, self.source.separator)
            if isinstance(written, str):
                raise self._ambiguity(name, written)
            formats[name] = written
        return formats

    def _surveys(self, names: list[str], first: Block) -> dict[str, Survey]:
        samples = _samples(self.source, names, self.markers, iter([first]))
        if empty := [name for name in names if name not in samples]:
            samples |= _samples(self.source, empty, self.markers, _blocks(self.source))
        return {name: Survey(cells, self.markers) for name, cells in samples.items()}

    def _convert(
        self, name: str, cells: pa.Array, formats: dict[str, NumberFormat], surveyed: bool
    ) -> Any:
        if name in formats:
            return columns.to_numbers(cells, formats[name], self.markers)
        words = columns.to_categories(cells, Markers() if name in self.verbatim else self.markers)
        if not surveyed and not self._is_declared_text(name) and len(words) >= _ENOUGH_CELLS:
            later = Survey(words, self.markers, _ENOUGH_CELLS)
            if later.counts.total() == _ENOUGH_CELLS and later.is_numeric():
                position = words.index(next(iter(later.numbers))).as_py()
                raise BadCell(position, "starts a run of numbers in a column that began as words")
        return words

    def _refusal(self, name: str, cells: pa.Array, block: Block, bad: BadCell) -> InputError:
        cell = quoted(str(cells[bad.position].as_py()).strip())
        drop = f", or the column under {setting(self.section, 'drop')}"
        if self.section:
            drop += f" or {self.section}.categorical"
        return InputError(
            f"{self.source.label}, column {quoted(name)}, row {block.rows[bad.position]:,}: "
            f"{cell} {bad.problem}.\nFix the cell, or list it under "
            f"{setting(self.section, 'missing')}{'' if name in self.numeric else drop}."
        )

    def _ambiguity(self, name: str, cell: str) -> InputError:
        position = self.source.names.index(name)
        row = next(
            block.rows[at]
            for block in _blocks(self.source)
            if (at := columns.tidy(block.columns[position]).index(cell).as_py()) >= 0
        )
        return InputError(
            f"{self.source.label}, column {quoted(name)}, row {row:,}: {quoted(cell)} is "
            "ambiguous, as its mark could separate thousands or decimals.\n"
            "Save the column without thousands separators, or with four decimals."
        )


def _blocks(source: Source) -> Iterator[Block]:
    empty = True
    with reading(source.label):
        for block in source.blocks():
            empty = False
            yield block
    if empty:
        raise InputError(f"{source.label} has no rows of data.")


def _samples(
    source: Source, names: list[str], markers: Markers, blocks: Iterator[Block]
) -> dict[str, pa.Array]:
    """For each column that has any values, those of the first block that holds some."""
    positions = {name: at for at, name in enumerate(source.names)}
    waiting = {name: positions[name] for name in names}
    samples = {}
    for block in blocks:
        for name, position in list(waiting.items()):
            cells = block.columns[position]
            if len(columns.present(cells, markers) if columns.is_text(cells) else cells):
                samples[name] = cells
                del waiting[name]
        if not waiting:
            break
    return samples


def _joined(parts: list[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return pd.array(pa.chunked_array(parts, pa.string()), dtype="str")


def _frame(arrays: dict[str, Any]) -> pd.DataFrame:
    # Copying merges the columns, without which pandas calls a wide frame fragmented.
    return pd.DataFrame(arrays, copy=len(arrays) >= 100)
