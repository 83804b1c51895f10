"""New rows to predict, in the columns, units and categories that a model was trained on."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from qverdict.data.cells import BLANKS, Markers
from qverdict.data.dataset import RESERVED, ReadAs, free_names
from qverdict.data.formats import PathLike, open_file
from qverdict.data.formats.raw import RawTable, ReadOptions
from qverdict.data.formats.typed import open_frame
from qverdict.data.memory import as_frame, has_names
from qverdict.data.names import find_column, folded, is_headerless, listed, quoted
from qverdict.data.reading import Parser
from qverdict.data.spellings import loose, plain
from qverdict.errors import InputError, counted

# What pandas.read_csv turns into NaN, among the words that can be categories here.
_LOST_BY_PANDAS = {"None", "NA", "N/A", "n/a", "NULL", "null"}
_FEW_ROWS = 10
_NOTABLE_SHARE = 0.2
_LUCK = 1e-3


@dataclass(frozen=True)
class TableFile:
    """A file of new rows, with how it is written. It goes wherever a path of new rows does.

    Parameters
    ----------
    path
        The file.
    encoding, separator, decimal
        As for `load_dataset`.
    """

    path: PathLike
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def conform(
    rows: Any,
    numeric: Sequence[str],
    categorical: Sequence[str],
    *,
    missing: Iterable[object] = (),
    source: str = "rows",
    order: Sequence[str] | None = None,
) -> pd.DataFrame:
    """The trained columns of new rows, in their trained types.

    A trained run does this itself, and also holds the rows to its units and categories.

    Parameters
    ----------
    rows
        A frame, a 2-D array or a file's path.
    numeric, categorical
        The names of the trained columns of each kind.
    missing
        More spellings of missing.
    source
        What messages call rows that are not a file.
    order
        That of the trained columns. An array needs it if they are named and of both kinds.
    """
    trained = list(order or [*numeric, *categorical])
    if order is None and is_headerless(trained):
        trained.sort(key=lambda name: int(name.removeprefix("column_")))
    elif order is None and numeric and categorical and not (has_names(rows) or _is_path(rows)):
        raise InputError(f"{source} needs column names. Pass a DataFrame.")
    new = NewRows(rows, trained, source)
    return new.parse(dict.fromkeys(numeric, ""), Markers.of(missing))


def written_as(parser: Parser, columns: Collection[str], renamed: bool = False) -> ReadAs:
    """What was assumed of a file. If `renamed`, under the names that a dataset gives `columns`."""
    names = free_names(columns) if renamed else {}
    numbers = {names.get(n, n): way for n, way in parser.notations.items() if n in columns}
    return {
        "encoding": parser.raw.encoding,
        "separator": parser.raw.separator,
        "decimals": {name: way.decimal for name, way in numbers.items() if way.decimal},
        "units": {name: way.unit for name, way in numbers.items() if way.unit},
    }


class NewRows:
    """A table's columns under the `trained` names.

    An array may also have all the columns once `given`. `encoding` is the training file's.
    """

    def __init__(
        self,
        rows: Any,
        trained: list[str],
        source: str = "rows",
        given: Sequence[str] = (),
        encoding: str | None = None,
        options: ReadOptions | None = None,
    ) -> None:
        said = rows if isinstance(rows, TableFile) else TableFile("")
        self.options = options or ReadOptions(said.encoding, said.separator, said.decimal)
        self.is_file = _is_path(rows) or isinstance(rows, RawTable)
        if isinstance(rows, RawTable):
            self.raw = rows
        elif self.is_file:
            self.options = self.options.like(encoding)
            self.raw = open_file(rows, self.options, [*trained, *map(_given_name, trained)])
        elif has_names(rows) or set(trained) <= set(map(str, getattr(rows, "columns", []))):
            self.raw = open_frame(as_frame(rows, source), source)
        else:
            frame = as_frame(rows, source)
            names = given if frame.shape[1] == len(given) else trained
            if frame.shape[1] != len(names):
                raise InputError(
                    f"{source} has {frame.shape[1]:,} features, but the model was trained on "
                    f"{len(trained):,}: {listed(trained)}."
                )
            self.raw = open_frame(frame.set_axis(list(names), axis="columns"), source)
        self.found = _locate(trained, self.raw)
        self.units: dict[str, str] = {}

    def read(
        self,
        largest: Mapping[str, float],
        levels: Mapping[str, list[str]],
        gaps: Mapping[str, float],
        markers: Markers,
        read_as: ReadAs | None,
        unmarked: Collection[str] = (),
    ) -> pd.DataFrame:
        """The rows in the training table's forms, held to its units and categories.

        Of that table, `largest` has each number's greatest magnitude, `levels` the categories and
        `gaps` the shares of missing cells. Other columns stay text, and `markers` spare the
        `unmarked` ones.
        """
        # A file with other separators was saved by other means, so its marks may differ too.
        alike = read_as and self.raw.separator in (None, read_as["separator"])
        marks = read_as["decimals"] if read_as and alike else {}
        table = self.parse(
            {name: marks.get(name, "") for name in largest}, markers, levels, unmarked, largest
        )
        for name, known in levels.items():
            table[name] = self.respelt(table[name], known, bool(read_as and read_as["encoding"]))
        if read_as:
            for name, most in largest.items():
                self.check_unit(table[name], read_as["units"].get(name, ""), most)
        for name in table.columns[table.isna().any() | table.columns.isin(list(levels))]:
            if name in largest or name in levels:
                self.report(table[name], levels.get(name), gaps.get(name, 0), bool(read_as))
        return table

    def parse(
        self,
        numeric: Mapping[str, str],
        markers: Markers,
        literal: Collection[str] = (),
        unmarked: Collection[str] = (),
        largest: Mapping[str, float] = {},
    ) -> pd.DataFrame:
        """`numeric` gives each numeric column's known decimal mark, or ""."""
        marks = {self.found[name]: mark for name, mark in numeric.items()}
        wanted, special = list(self.found.values()), [self.found[name] for name in unmarked]
        words = [name for name in wanted if name not in marks]
        verbatim = [self.found[name] for name in literal]
        scales = {self.found[name]: most for name, most in largest.items()}
        parser = Parser(
            self.raw, wanted, markers, self.options, words, special, verbatim, marks, scales
        )
        table = parser.table().set_axis(list(self.found), axis="columns")
        self.units = {name: parser.notations[self.found[name]].unit for name in numeric}
        return table

    def as_written(self, columns: Iterable[str], where: str) -> pd.DataFrame:
        """Any of the table's columns as text, so that an ID such as 007 keeps its zeros."""
        names = {find_column(self.raw.names, name, where): None for name in columns}
        return Parser(self.raw, list(names), options=self.options, literal=names).table()

    def check_unit(self, column: pd.Series, trained: str, largest: float) -> None:
        """Refuse numbers in another unit than the `trained` one, whose `largest` is known."""
        name = str(column.name)
        if (unit := self.units[name]) == trained or not (column.abs() > 0).any():
            return
        if {unit, trained} == {"%", ""}:
            # A bare 12 could be 12% or 1200%, so the fractions must lie on the trained scale.
            typical = column[column != 0].abs().median()
            reach = 100 if largest <= 2 else 10  # Larger trained numbers are seldom fractions.
            fits = typical <= largest if trained else largest < reach * typical
        else:
            fits = not unit or (not trained and unit in re.split(r"[\s()\[\]_]", name))
        if not fits:
            now, then = (f"in {quoted(u)}" if u else "without a unit" for u in (unit, trained))
            raise InputError(
                f"{self._place(name)} is written {now}, but the model was trained on numbers "
                f"{then}. Write them as in the training file."
            )

    def respelt(self, column: pd.Series, levels: list[str], from_file: bool) -> pd.Series:
        """Each cell as the trained category that it stands for, if any."""
        name, known = str(column.name), set(levels)
        texts = column.dropna().unique().tolist()
        lost = known & _LOST_BY_PANDAS - set(texts)
        if lost and from_file and not self.is_file and column.isna().any():
            raise InputError(
                f"{self._place(name)} has NaN, which may be the category {listed(lost)} as pandas "
                "reads it. Pass the file's path, or read it with qverdict.data.read_table."
            )
        if known.issuperset(texts):
            return column
        spelt: dict[str, str | None] = {text: text for text in texts if text in known}
        for key in (plain, loose):
            alike = defaultdict(list)
            for level in levels:
                alike[key(level)].append(level)
            for text in texts:
                if text not in spelt and len(matches := alike[key(text)]) == 1:
                    spelt[text] = matches[0]
        rest = {text: None if text.lower() in BLANKS else text for text in texts}
        return column.map(rest | spelt).astype("str")

    def report(
        self, column: pd.Series, levels: list[str] | None, usually_empty: float, strict: bool
    ) -> None:
        """Warn of many cells that tell the model nothing. If `strict`, refuse a column of them."""
        empty = column.isna()
        unseen = [] if levels is None else column[~empty & ~column.isin(levels)]
        share = (empty.sum() + len(unseen)) / len(column)
        by_luck = not len(unseen) and usually_empty ** len(column) > _LUCK
        if share <= usually_empty + _NOTABLE_SHARE or by_luck:
            return
        found = [f"{empty.sum():,} are empty"] if empty.any() else []
        if len(unseen):
            found.append(
                f"{len(unseen):,} are new categories, such as {listed(sorted(set(unseen)), 3)}"
            )
        place, cells = self._place(str(column.name)), counted(len(column), "cell")
        problem = f"{place}: of {cells}, {' and '.join(found)}."
        if strict and share == 1 and len(column) >= _FEW_ROWS:
            example = f", such as {listed(levels, 3)}" if levels else ""
            drop = self.options.section and f", or list it under {self.options.named('drop')}"
            raise InputError(
                f"{problem}\nFill it with values as in the training file{example}{drop}."
            )
        warnings.warn(f"{problem} Those rows are predicted without it.", stacklevel=2)

    def _place(self, name: str) -> str:
        return f"{self.raw.label}, column {quoted(self.found[name])}"


def _is_path(rows: Any) -> bool:
    return isinstance(rows, str | os.PathLike)


def _given_name(name: str) -> str:
    """What the user called a feature that may have been renamed."""
    return name.rstrip("_") if name.rstrip("_") in RESERVED else name


def _locate(trained: list[str], table: RawTable) -> dict[str, str]:
    """The table's name for each trained column."""
    # Exact names go first, so that "age" cannot take the column of a trained "Age".
    exact = set(trained) & set(table.names)
    free: dict[str, list[str]] = {}
    for column in table.names:
        if column not in exact:
            free.setdefault(folded(column), []).append(column)
    found, absent = {}, []
    for name in trained:
        if name in exact:
            matches = [name]
        else:
            matches = free.pop(folded(name), []) or free.pop(_given_name(name), [])
        if len(matches) > 1:
            raise InputError(f"{table.label} has several columns like {quoted(name)}.")
        if matches:
            found[name] = matches[0]
        else:
            absent.append(_given_name(name))
    if absent:
        raise InputError(
            f"{table.label} lacks columns that the model was trained on: {listed(absent, 10)}."
        )
    return found
