"""A table as a stream, read a chunk at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from qverdict.arrays import Flags, Floats
from qverdict.data import unusable_columns
from qverdict.data.cells import Markers
from qverdict.data.formats import open_file
from qverdict.data.formats.raw import RawTable, ReadOptions
from qverdict.data.formats.typed import open_frame
from qverdict.data.leaks import find_leaks, leak_refusal
from qverdict.data.names import listed, quoted, setting
from qverdict.data.reading import Parser, as_table
from qverdict.data.roles import Roles
from qverdict.data.screening import declared_unusable, left_out_notes
from qverdict.data.spellings import Respeller, class_respeller
from qverdict.errors import InputError
from qverdict.storage.files import PathLike
from qverdict.stream.base import Stream
from qverdict.stream.scaling import ColumnScaler, Features, Instance

MOST_FRACTIONAL_LABELS = 20  # half-point ratings are classes; more fractions than this are not

Cells = tuple[np.ndarray, Flags]  # values, and where they are missing
Chunk = tuple[dict[str, pd.Series | Floats], pd.Series]  # the features and the target


@dataclass(eq=False)
class TableStream(Stream):
    """The rows of a file or a frame, in order.

    An empty cell is left out of `x`. A row with no target is predicted, but not scored or learned.
    A file's dates, row numbers and identifiers are left out, as `notes` says once it is read.

    Parameters
    ----------
    source
        A file's path, or a frame.
    target
        The column to predict, by name or position. By default, the last.
    drop, missing, keep, categorical, encoding, separator, decimal
        As for `qverdict.data.load_dataset`.
    name
        What results call the stream. By default, the file's name.
    section
        Where a study keeps these settings, for messages.
    """

    source: PathLike | pd.DataFrame
    target: str | int | None = None
    drop: Sequence[str | int] = ()
    missing: Sequence[Any] = ()
    name: str = ""
    section: str = ""
    _: KW_ONLY
    keep: Sequence[str | int] = ()
    categorical: Sequence[str | int] = ()
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        framed = isinstance(self.source, pd.DataFrame)
        self._place = "The table" if framed else str(self.source)
        self.name = self.name or ("table" if framed else Path(self.source).stem)
        self.drop, self.keep, self.categorical, self.missing = (
            [given] if isinstance(given, str | int | float) else given
            for given in (self.drop, self.keep, self.categorical, self.missing)
        )
        self._options = ReadOptions(self.encoding, self.separator, self.decimal, self.section)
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
                self._refuse_leaks(pd.DataFrame(features)[~unlabelled], target[~unlabelled])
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
        scalers: dict[str, ColumnScaler] = defaultdict(ColumnScaler)
        for features, (labels, unlabelled) in self._columns(task):
            for name, (values, gaps) in features.items():
                if normalize and values.dtype.kind == "f":
                    features[name] = scalers[name](values), gaps
            targets = labels.tolist()
            for row in np.flatnonzero(unlabelled).tolist():
                targets[row] = None
            yield zip(_rows(features), targets, strict=True)

    def _columns(self, task: str) -> Iterator[tuple[dict[str, Cells], Cells]]:
        """The features and the target of each chunk."""
        for features, target in self._chunks():
            yield {name: _feature(c) for name, c in features.items()}, self._labels(target, task)

    def _chunks(self) -> Iterator[Chunk]:
        if isinstance(self.source, pd.DataFrame):
            return self._frame_chunks(self.source.rename(columns=str))
        return self._file_chunks(self.source)

    def _frame_chunks(self, frame: pd.DataFrame) -> Iterator[Chunk]:
        if not len(frame):
            raise InputError(f"{self._place} has no rows.")
        roles = self._roles(open_frame(frame, self._place))
        frame = frame.mask(frame.isin(self.missing)).infer_objects()
        frame = frame.astype(dict.fromkeys(roles.categorical, "str"))
        yield {name: frame[name] for name in roles.features}, frame[roles.target]

    def _file_chunks(self, path: PathLike) -> Iterator[Chunk]:
        mentioned = [self.target, *self.drop, *self.keep, *self.categorical]
        raw = open_file(path, self._options, mentioned)
        roles = self._roles(raw)
        wanted, markers = [*roles.features, roles.target], Markers.of(self.missing)
        parser = Parser(raw, wanted, markers, self._options, roles.categorical)
        chunks = parser.chunks()
        first = next(chunks)
        left_out = unusable_columns(as_table({n: first[n] for n in roles.features}), roles.kept)
        left_out |= declared_unusable(parser, [*roles.kept, roles.target])
        self.notes = [*raw.notes, *left_out_notes(left_out)]
        if not (names := [name for name in roles.features if name not in left_out]):
            raise InputError(
                f"{self._place} has no column to learn from. Left out: {listed(left_out)}; "
                f"see {setting(self.section, 'keep')}."
            )
        free = {*names} - {*parser.notations, *raw.nominal, *roles.kept}
        respellers = {name: Respeller() for name in free}
        if roles.target not in parser.notations:
            respellers[roles.target] = class_respeller(first[roles.target])
        for chunk in chain([first], chunks):
            for name, respell in respellers.items():
                chunk[name] = respell(chunk[name])
            target = pd.Series(chunk[roles.target], name=roles.target)
            yield {name: chunk[name] for name in names}, target

    def _roles(self, raw: RawTable) -> Roles:
        roles = Roles.of(
            raw,
            self._options,
            target=self.target,
            drop=self.drop,
            keep=self.keep,
            categorical=self.categorical,
            last_by_default=True,
        )
        if not roles.features:
            raise InputError(f"{self._place} has no column to learn from besides the target.")
        self._kept = roles.kept
        return roles

    def _labels(self, column: pd.Series, task: str) -> Cells:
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


def _feature(column: pd.Series | Floats) -> Cells:
    if isinstance(column, pd.Series):
        if is_datetime64_any_dtype(column):
            epoch = pd.Timestamp(0, tz="UTC" if column.dt.tz else None)
            column = (column - epoch).dt.total_seconds()
        if not is_numeric_dtype(column):
            return column.to_numpy(object), column.isna().to_numpy()
        column = column.to_numpy(float, na_value=np.nan)
    gaps = ~np.isfinite(column)
    return np.where(gaps, np.nan, column) if gaps.any() else column, gaps


def _rows(features: dict[str, Cells]) -> Iterator[Features]:
    """A view makes each float when its row is due, so that it is still in cache when it is used."""
    cells = [values.data if values.dtype == float else values for values, _ in features.values()]
    holed = {at: gaps.data for at, (_, gaps) in enumerate(features.values()) if gaps.any()}
    build = _row_builder(len(cells), tuple(holed))
    return build(tuple(features), zip(*cells, *holed.values(), strict=True))


@lru_cache(maxsize=16)
def _row_builder(width: int, holed: tuple[int, ...]) -> Callable[..., Iterator[Features]]:
    """A generator that fills copies of a ready-made dict: no pairs, no inner loop, no resizing.

    Each row has its cells, then whether each `holed` one is missing. No name enters the source.
    """
    keys = "".join(f"k{i}, " for i in range(width))
    slots = "".join([*(f"x[k{i}], " for i in range(width)), *(f"gap{i}, " for i in holed)])
    lines = [
        "def build(names, rows):",
        f" {keys} = names; blank = dict.fromkeys(names).copy",
        " for row in rows:",
        f"  x = blank(); {slots} = row",
        *(f"  if gap{i}: del x[k{i}]" for i in holed),
        "  yield x",
    ]
    scope: dict[str, Callable[..., Iterator[Features]]] = {}
    exec("\n".join(lines), scope)
    return scope["build"]
