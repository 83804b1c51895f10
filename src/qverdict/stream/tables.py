"""A table as a stream, read a chunk at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from qverdict.arrays import Flags
from qverdict.data import find_column, unusable_columns
from qverdict.data.cells import Markers
from qverdict.data.leaks import find_leaks, leak_refusal
from qverdict.data.names import folded, listed, quoted, setting
from qverdict.data.reading import Parser, column_names, open_path
from qverdict.data.screening import left_out_notes
from qverdict.errors import InputError
from qverdict.storage.files import PathLike
from qverdict.stream.base import Stream
from qverdict.stream.scaling import ColumnScaler, Features, Instance

# Python objects are made this many cells at a time, so they are still in cache when they are used.
CELLS = 16_384
MOST_FRACTIONAL_LABELS = 20  # half-point ratings are classes; more fractions than this are not

Column = tuple[np.ndarray, Flags]  # values, and where they are missing


@dataclass(eq=False)
class TableStream(Stream):
    """The rows of a file or a frame, in order. The target defaults to the last column.

    An empty cell is left out of `x`. A row with no target is predicted, but not scored or learned.
    A file's dates, row numbers and identifiers are left out, as `notes` says once it is read.
    """

    source: PathLike | pd.DataFrame
    target: str | int | None = None
    drop: Sequence[str | int] = ()
    missing: Sequence[Any] = ()
    name: str = ""
    section: str = ""  # where a study keeps these settings, for messages
    _: KW_ONLY
    keep: Sequence[str | int] = ()
    categorical: Sequence[str | int] = ()

    def __post_init__(self) -> None:
        framed = isinstance(self.source, pd.DataFrame)
        self._place = "The table" if framed else str(self.source)
        self.name = self.name or ("table" if framed else Path(self.source).stem)
        self.drop, self.keep, self.categorical, self.missing = (
            [given] if isinstance(given, str | int | float) else given
            for given in (self.drop, self.keep, self.categorical, self.missing)
        )
        self._checked: set[str] = set()
        self._kept: list[str] = []

    def __iter__(self) -> Iterator[Instance]:
        return self.instances("any", normalize=False)

    def check(self, task: str) -> None:
        if task not in self._checked:
            next(self._columns(task))
            self._checked.add(task)

    def check_all(self, task: str, max_samples: int | None = None) -> None:
        rows, gaps = 0, False
        seen: set[Any] = set()
        for features, target in self._chunks():
            labels, unlabelled = self._labels(target, task)
            if not rows and task == "classification":
                self._refuse_leaks(features[~unlabelled], target[~unlabelled])
            rows, gaps = rows + len(labels), gaps or bool(unlabelled.any())
            if len(seen) < 2:
                seen.update(pd.unique(labels[~unlabelled]))
            if max_samples is not None and rows >= max_samples:
                break
        if not seen:
            raise InputError(f"{self._place}: the target is empty in every row. Choose another.")
        if len(seen) == 1 and gaps and self.missing:
            raise InputError(
                f"{self._place}: the target is either {listed(seen)} or missing. "
                f"Remove its other values from {setting(self.section, 'missing')}."
            )

    def _refuse_leaks(self, features: pd.DataFrame, target: pd.Series) -> None:
        if len(counts := target.value_counts()) == 2:
            suspects = features.drop(columns=self._kept, errors="ignore")
            if leaks := find_leaks(suspects, (target == counts.idxmin()).to_numpy(np.int64)):
                raise leak_refusal(leaks, self._place, str(target.name), self.section)

    def instances(self, task: str, normalize: bool) -> Iterator[Instance]:
        blocks = self._blocks(task, normalize)
        first = next(blocks)  # a file that cannot serve is refused now
        return chain.from_iterable(chain([first], blocks))

    def _blocks(self, task: str, normalize: bool) -> Iterator[Iterable[Instance]]:
        scalers: dict[Hashable, ColumnScaler] = defaultdict(ColumnScaler)
        for features, (labels, unlabelled) in self._columns(task):
            for name, (values, gaps) in features.items():
                if normalize and values.dtype.kind == "f":
                    features[name] = scalers[name](values), gaps
            holed = [name for name, (_, gaps) in features.items() if gaps.any()]
            step = max(CELLS // len(features), 64)
            for start in range(0, len(labels), step):
                part = slice(start, start + step)
                targets = labels[part].tolist()
                for row in np.flatnonzero(unlabelled[part]).tolist():
                    targets[row] = None
                yield zip(_rows(features, holed, part), targets, strict=True)

    def _columns(self, task: str) -> Iterator[tuple[dict[Hashable, Column], Column]]:
        """The features and the target of each chunk."""
        for features, target in self._chunks():
            yield {name: _feature(c) for name, c in features.items()}, self._labels(target, task)

    def _chunks(self) -> Iterator[tuple[pd.DataFrame, pd.Series]]:
        if isinstance(self.source, pd.DataFrame):
            return self._frame_chunks(self.source.rename(columns=str))
        return self._file_chunks(self.source)

    def _frame_chunks(self, frame: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.Series]]:
        if not len(frame):
            raise InputError(f"{self._place} has no rows.")
        target, names, words = self._select(list(frame.columns))
        frame = frame.mask(frame.isin(self.missing)).infer_objects()
        frame = frame.astype(dict.fromkeys(words, "str"))
        yield frame[names], frame[target]

    def _file_chunks(self, path: PathLike) -> Iterator[tuple[pd.DataFrame, pd.Series]]:
        file = open_path(path, [self.target, *self.drop, *self.keep, *self.categorical])
        target, names, words = self._select(column_names(file))
        markers = Markers.of(self.missing)
        chunks = Parser(file, [*names, target], markers, self.section, words).chunks()
        first = next(chunks)
        left_out = unusable_columns(first[names], self._kept)
        self.notes = [*file.notes, *left_out_notes(left_out)]
        if not (names := [name for name in names if name not in left_out]):
            raise InputError(
                f"{self._place} has no column to learn from. Left out: {listed(left_out)}; "
                f"see {setting(self.section, 'keep')}."
            )
        respell = _one_spelling(first[target])
        for chunk in chain([first], chunks):
            yield chunk[names], respell(chunk[target])

    def _select(self, columns: list[str]) -> tuple[str, list[str], list[str]]:
        """The target, the features, and the columns that are declared categorical."""
        dropped, self._kept, words = (
            [find_column(columns, name, self._place) for name in given]
            for given in (self.drop, self.keep, self.categorical)
        )
        used = [name for name in columns if name not in dropped]
        last = (used or columns)[-1]
        target = last if self.target is None else find_column(columns, self.target, self._place)
        if not (names := [name for name in used if name != target]):
            raise InputError(f"{self._place} has no column to learn from besides the target.")
        return target, names, words

    def _labels(self, column: pd.Series, task: str) -> Column:
        place = f"{self._place}, column {quoted(column.name)}"
        gaps = column.isna().to_numpy()
        if not is_numeric_dtype(column):
            if task == "regression" and not gaps.all():
                raise InputError(
                    f"{place} holds text such as {quoted(column[~gaps].iloc[0])}, and regression "
                    "needs numbers. Set the task to classification, or choose another target."
                )
            return column.to_numpy(object), gaps
        if column.dtype.kind in "iub" and task != "regression":
            return column.to_numpy(object), gaps
        values, gaps = _feature(column)
        if task != "classification":
            return values, gaps
        fractions = values[~gaps & (values != np.floor(values))]
        if len(np.unique(fractions)) > MOST_FRACTIONAL_LABELS:
            raise InputError(
                f"{place} holds measurements such as {fractions[0]}, not classes. "
                "Set the task to regression, or choose another target."
            )
        known = np.where(gaps, 0, values)
        whole = not len(fractions) and np.abs(known).max() < 2**53
        return known.astype(np.int64) if whole else values, gaps


def _one_spelling(first: pd.Series) -> Callable[[pd.Series], pd.Series]:
    """Makes "Yes" and "yes" one class beside "no". Among more classes, case may tell them apart."""
    spellings = first.value_counts().index if first.dtype == "str" else []
    commonest = {folded(text): text for text in reversed(spellings)}
    if len(commonest) != 2:
        return lambda labels: labels
    return lambda labels: labels.map(
        {text: commonest.get(folded(text), text) for text in labels.dropna().unique()}
    ).astype("str")


def _feature(column: pd.Series) -> Column:
    if is_datetime64_any_dtype(column):
        epoch = pd.Timestamp(0, tz="UTC" if column.dt.tz else None)
        column = (column - epoch).dt.total_seconds()
    if not is_numeric_dtype(column):
        return column.to_numpy(object), column.isna().to_numpy()
    values = column.to_numpy(float, na_value=np.nan)
    gaps = ~np.isfinite(values)
    return np.where(gaps, np.nan, values) if gaps.any() else values, gaps


def _rows(
    features: dict[Hashable, Column], holed: list[Hashable], part: slice
) -> Iterable[Features]:
    build = _row_builder(tuple(features))
    rows = map(build, *(values[part].tolist() for values, _ in features.values()))
    if not holed:
        return rows
    built = list(rows)
    for name in holed:
        _, gaps = features[name]
        for row in np.flatnonzero(gaps[part]).tolist():
            del built[row][name]
    return built


@lru_cache(maxsize=16)
def _row_builder(names: tuple[Hashable, ...]) -> Callable[..., Features]:
    """A function that fills a copy of a ready-made dict: no pairs, no loop and no resizing.

    Column names are bound as variables, so none of their text enters the source.
    """
    positions = range(len(names))
    scope: dict[str, Any] = {f"k{i}": names[i] for i in positions}
    scope["blank"] = dict.fromkeys(names).copy
    arguments = ", ".join(f"v{i}" for i in positions)
    stores = "".join(f"x[k{i}] = v{i}; " for i in positions)
    exec(f"def build({arguments}): x = blank(); {stores}return x", scope)
    return scope["build"]
