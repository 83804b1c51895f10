"""The one reader: any table as float64 and text columns, whole or in chunks."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from qverdict.arrays import Floats
from qverdict.data import columns
from qverdict.data.cells import BLANKS, Markers
from qverdict.data.columns import BadCell, Notation, Sample
from qverdict.data.formats import PathLike, open_file
from qverdict.data.formats.raw import Block, RawTable, ReadOptions, reading
from qverdict.data.limits import check_size
from qverdict.data.names import Column, find_column, is_headerless, is_unnamed, quoted
from qverdict.errors import InputError

_ENOUGH_CELLS = 100


def read_table(path: PathLike, **options: Any) -> pd.DataFrame:
    """A file's table, with float64 and `str` columns and NaN for missing cells.

    Parameters
    ----------
    path
        A file in any format that a study reads.
    **options
        `missing` adds spellings of missing, `drop` names columns not to read, and `text` those to
        read as words whatever they hold. `encoding`, `separator` and `decimal` are as in a study.
    """
    return _parser(path, **options).table()


def read_chunks(path: PathLike, **options: Any) -> Iterator[pd.DataFrame]:
    """The rows of `read_table` a few megabytes at a time, with the same columns and types.

    Parameters
    ----------
    path, **options
        As for `read_table`.
    """
    return map(as_table, _parser(path, **options).chunks())


def _parser(
    path: PathLike,
    missing: Iterable[object] = (),
    drop: Iterable[Column] = (),
    text: Iterable[Column] = (),
    **written: Any,
) -> "Parser":
    options, drop, text = ReadOptions(**written), list(drop), list(text)
    raw = open_file(path, options, drop + text)
    names = column_names(raw, options)
    dropped, words = ({find_column(names, c, raw.label) for c in given} for given in (drop, text))
    return Parser(raw, [n for n in names if n not in dropped], Markers.of(missing), options, words)


def column_names(raw: RawTable, options: ReadOptions) -> list[str]:
    """The columns, less the empty and nameless ones that spreadsheets leave around a table."""
    headerless = is_headerless(raw.names) and not raw.typed
    doubtful = [name for name in raw.names if headerless or is_unnamed(name)]
    filled = _first_filled(raw, doubtful, Markers(), _blocks(raw, options))
    if headerless:  # positions must stay true, so only those at the end can go
        last = max((at for at, name in enumerate(raw.names) if name in filled), default=-1)
        return raw.names[: last + 1]
    return [name for name in raw.names if name in filled or not is_unnamed(name)]


@dataclass
class Parser:
    """Gives each `wanted` column one type, from its first cells, and holds every row to it."""

    raw: RawTable
    wanted: list[str]
    markers: Markers = field(default_factory=Markers)
    options: ReadOptions = field(default_factory=ReadOptions)
    text: Collection[str] = ()
    unmarked: Collection[str] = ()  # text to which the markers do not apply
    literal: Collection[str] = ()  # text in which "NA" is a word
    numeric: Mapping[str, str] = field(default_factory=dict)  # each with its known mark, or ""
    largest: Mapping[str, float] = field(default_factory=dict)  # in a trained model's rows
    # Found on reading: how each numeric column is written, and which hold serial numbers.
    notations: dict[str, Notation] = field(init=False, default_factory=dict)
    serials: set[str] = field(init=False, default_factory=set)

    def chunks(self) -> Iterator[dict[str, Floats | pd.Series]]:
        for _, chunk in self._converted():
            yield {name: _joined([part]) for name, part in chunk.items()}

    def table(self) -> pd.DataFrame:
        check_size(self.raw.fewest_rows, len(self.wanted), self.raw.label)
        parts: dict[str, list[Any]] = {name: [] for name in self.wanted}
        n_rows = 0
        for count, chunk in self._converted():
            n_rows += count
            check_size(n_rows, len(self.wanted), self.raw.label)
            for name, part in chunk.items():
                parts[name].append(part)
        # Column by column, so that the pieces are freed as the whole grows.
        return as_table({name: _joined(parts.pop(name)) for name in self.wanted})

    def _converted(self) -> Iterator[tuple[int, dict[str, Any]]]:
        decimals: set[str] = set()  # once these are known, later blocks are spared their text
        blocks = _blocks(self.raw, self.options, decimals)
        first = next(blocks)
        guessed_text = self._decide_types(first)
        decimals.update(name for name, way in self.notations.items() if way == Notation("."))
        for block in chain([first], blocks):
            cells = dict(zip(self.raw.names, block.columns, strict=True))
            chunk = {}
            for name in self.wanted:
                try:
                    chunk[name] = self._convert(name, cells[name])
                    if block is not first and name in guessed_text:
                        self._check_still_text(chunk[name])
                except BadCell as bad:
                    raise self._refusal(name, cells[name], block, bad) from None
            yield len(block.rows), chunk

    def _decide_types(self, first: Block) -> set[str]:
        """Fill `notations`, and return the columns that only their first cells show to be text."""
        cells = dict(zip(self.raw.names, first.columns, strict=True))
        text = {*self.text, *self.unmarked, *self.literal, *self.raw.nominal} - self.numeric.keys()
        unclear = []
        for name in self.wanted:
            if pa.types.is_nested(cells[name].type):
                raise InputError(
                    f"{self.raw.label}, column {quoted(name)}: its cells are lists or records.\n"
                    f"Flatten it, or list it under {self.options.named('drop')}."
                )
            if name in text:
                continue
            if name in self.raw.numeric or not columns.is_text(cells[name]):
                self.notations[name] = Notation()
            elif (mark := columns.plain_mark(cells[name])) is None:
                unclear.append(name)
            elif name in self.numeric or not (self.raw.typed and columns.is_digits(cells[name])):
                self.notations[name] = Notation(mark)
        blocks = chain([first], islice(_blocks(self.raw, self.options), 1, None))
        filled = _first_filled(self.raw, unclear, self.markers, blocks)
        self.notations |= {name: Notation() for name in unclear if name not in filled}
        samples = {name: Sample(some, self.markers) for name, some in filled.items()}
        words = {name for name in samples if name not in self.numeric}
        numbers = {n: s for n, s in samples.items() if n not in words or s.is_numeric()}
        self.serials = {name for name in words & numbers.keys() if samples[name].is_serial()}
        shown = {way.decimal for way in self.notations.values()}
        shown = (shown | {sample.decimal for sample in numbers.values()}) - {""}
        shown = shown or {s.implied_decimal(self.raw.separator) for s in numbers.values()} - {""}
        for name, sample in numbers.items():
            if name not in self.serials:
                self.notations[name] = Notation(self._decimal(name, sample, shown), sample.unit)
        return words - numbers.keys()

    def _decimal(self, name: str, sample: Sample, shown: set[str]) -> str:
        if sample.decimal or not sample.doubtful:
            alone = min(shown) if len(shown) == 1 else ""
            return sample.decimal or self.options.decimal or alone
        if self.options.decimal:
            return self.options.decimal
        mark = sample.likely_decimal(shown, self.raw.separator)
        if known := self.numeric.get(name, ""):
            mark = known if known in shown or not shown else None
        if largest := self.largest.get(name):
            mark = sample.held_to_scale(mark, known, shown, largest)
        if mark is None:
            raise self._ambiguity(name, sample.doubtful[0])
        return mark

    def _convert(self, name: str, cells: pa.Array) -> Any:
        if name in self.notations:
            return columns.to_numbers(cells, self.notations[name], self.markers)
        markers = Markers() if name in self.unmarked else self.markers
        literal = name in self.literal or name in self.raw.nominal
        return columns.to_categories(cells, markers, [""] if literal else BLANKS)

    def _check_still_text(self, words: pa.Array) -> None:
        later = Sample(words, self.markers, _ENOUGH_CELLS)
        if later.counts.total() == _ENOUGH_CELLS and later.is_numeric():
            position = words.index(next(iter(later.numbers))).as_py()
            raise BadCell(position, "starts a run of numbers in a column that began as words")

    def _refusal(self, name: str, cells: pa.Array, block: Block, bad: BadCell) -> InputError:
        cell, named = quoted(str(cells[bad.position].as_py()).strip()), self.options.named
        mend = f", or list it under {named('missing')}"
        if name not in self.numeric:
            mend += f", or the column under {named('drop')}"
            mend += f" or {named('categorical')}" if self.options.section else ""
        elif not self.options.section:  # new rows, for which nothing can be set
            mend = ""
        return InputError(
            f"{self.raw.label}, column {quoted(name)}, row {block.rows[bad.position]:,}: "
            f"{cell} {bad.problem}.\nFix the cell{mend}."
        )

    def _ambiguity(self, name: str, cell: str) -> InputError:
        position = self.raw.names.index(name)
        row = next(
            block.rows[at]
            for block in _blocks(self.raw, self.options)
            if (at := columns.tidy(block.columns[position]).index(cell).as_py()) >= 0
        )
        return InputError(
            f"{self.raw.label}, column {quoted(name)}, row {row:,}: {quoted(cell)} is "
            "ambiguous, as its mark could separate thousands or decimals.\n"
            f'Set {self.options.named("decimal")} to the decimal mark, "." or ",".'
        )


def _blocks(raw: RawTable, options: ReadOptions, numbers: Collection[str] = ()) -> Iterator[Block]:
    empty = True
    with reading(raw.label, options):
        for block in raw.blocks(numbers):
            empty = False
            yield block
    if empty:
        raise InputError(f"{raw.label} has no rows of data.")


def _first_filled(
    raw: RawTable, names: list[str], markers: Markers, blocks: Iterator[Block]
) -> dict[str, pa.Array]:
    """For each column that has any values, its cells in the first block that holds some."""
    filled: dict[str, pa.Array] = {}
    while len(filled) < len(names) and (block := next(blocks, None)):
        cells = dict(zip(raw.names, block.columns, strict=True))
        for name in names:
            some = cells[name]
            if name not in filled and (
                not columns.is_text(some) or len(columns.present(some, markers))
            ):
                filled[name] = some
    return filled


def _joined(parts: list[Any]) -> Floats | pd.Series:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return pd.Series(pa.chunked_array(parts, pa.string()), dtype="str")


def as_table(arrays: dict[str, Floats | pd.Series]) -> pd.DataFrame:
    # Copying merges the columns, without which pandas calls a wide frame fragmented.
    return pd.DataFrame(arrays, copy=len(arrays) >= 100)
