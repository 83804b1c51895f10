"""Tables that are already in memory: arrays to benchmark, and new rows to predict."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_complex_dtype, is_numeric_dtype

from qverdict.arrays import Ints
from qverdict.data.cells import Markers
from qverdict.data.dataset import RESERVED, Dataset, describe
from qverdict.data.formats.source import Source
from qverdict.data.formats.typed import open_frame
from qverdict.data.limits import check_encoded_size, check_size
from qverdict.data.names import folded, is_headerless, listed, positional_names, quoted
from qverdict.data.reading import Parser, open_path
from qverdict.errors import InputError


def from_arrays(X: Any, y: Any, name: str = "data") -> Dataset:
    """A dataset of exactly these rows and columns, which must be complete and labelled 0 or 1."""
    label = f"{name}: X"
    frame = _as_frame(X, label)
    if frame.empty:
        raise InputError(f"{label} is empty: its shape is {frame.shape}.")
    labels = _checked_labels(y, len(frame), f"{name}: y")
    source = open_frame(frame, label)
    check_size(len(frame), frame.shape[1], label)
    for column, cells in frame.items():
        gaps = cells.isna() | (np.isinf(cells) if is_numeric_dtype(cells) else False)
        if gaps.any():
            raise InputError(
                f"{label} has NaN or infinity in column {quoted(column)}, first at position "
                f"{gaps.argmax()}. Remove such rows, or use a study, which imputes within folds."
            )
    features = Parser(source, source.names, Markers()).table()
    check_encoded_size(features, label, "remove the column")
    return describe(features, labels)


def conform(
    rows: Any,
    numeric: Sequence[str],
    categorical: Sequence[str],
    *,
    missing: Iterable[object] = (),
    source: str = "rows",
    order: Sequence[str] | None = None,
) -> pd.DataFrame:
    """The trained columns of new `rows` (a frame, a 2-D array or a file), in their trained types.

    `order` is that of the trained columns. An array needs it if they are named and of both kinds.
    """
    trained = list(order or [*numeric, *categorical])
    if order is None and is_headerless(trained):
        trained.sort(key=lambda name: int(name.removeprefix("column_")))
    if isinstance(rows, str | os.PathLike):
        table = open_path(rows, [*trained, *map(_given_name, trained)])
    elif isinstance(rows, pd.DataFrame) and not _is_array_like(rows, trained):
        table = open_frame(rows, source)
    else:
        if numeric and categorical and order is None and not is_headerless(trained):
            raise InputError(f"{source} needs column names. Pass a DataFrame.")
        table = open_frame(_named(rows, trained, source), source)
    found = _locate(trained, table)
    parser = Parser(
        table,
        list(found.values()),
        Markers.of(missing),
        text={found[name] for name in categorical},
        numeric={found[name] for name in numeric},
    )
    return parser.table().set_axis(trained, axis="columns")


def _as_frame(rows: Any, label: str) -> pd.DataFrame:
    if not isinstance(rows, pd.DataFrame):
        rows = rows.toarray() if hasattr(rows, "toarray") else rows
        # A list may mix numbers and words, which NumPy would turn into words alone.
        array = np.array(rows, dtype=object) if isinstance(rows, list | tuple) else np.asarray(rows)
        if array.ndim != 2:
            raise InputError(f"{label} must be rows x columns, but its shape is {array.shape}.")
        names = getattr(rows, "columns", positional_names(array.shape[1]))
        rows = pd.DataFrame(array, columns=list(names), copy=False)
    if any(map(is_complex_dtype, rows.dtypes)):
        raise InputError(f"{label} holds complex numbers. Split them into two real columns.")
    return rows.infer_objects()


def _checked_labels(y: Any, n_rows: int, label: str) -> Ints:
    values = np.asarray(y)
    values = values[:, 0] if values.shape == (n_rows, 1) else values
    if values.shape != (n_rows,):
        raise InputError(f"{label} has shape {values.shape}, but X has {n_rows:,} rows.")
    if pd.isna(values).any():
        raise InputError(f"{label} has NaN. Remove the rows without a label.")
    classes = pd.unique(values).tolist()
    if not set(classes) <= {0, 1}:
        found = ", ".join(map(repr, classes[:6]))
        raise InputError(f"{label} must hold binary labels, 0 and 1, but has {found}.")
    if len(classes) == 1:
        raise InputError(f"{label} has only one class, {classes[0]}. It needs both 0 and 1.")
    return values.astype(np.int64)


def _is_array_like(rows: pd.DataFrame, trained: list[str]) -> bool:
    """A frame made from an array, whose column labels are only positions."""
    return isinstance(rows.columns, pd.RangeIndex) and not set(trained) <= set(map(str, rows))


def _named(rows: Any, trained: list[str], label: str) -> pd.DataFrame:
    frame = _as_frame(rows, label)
    if frame.shape[1] != len(trained):
        raise InputError(
            f"{label} has {frame.shape[1]:,} features, but the model was trained on "
            f"{len(trained):,}: {listed(trained)}."
        )
    return frame.set_axis(trained, axis="columns")


def _given_name(name: str) -> str:
    """What the user called a feature that may have been renamed."""
    return name.rstrip("_") if name.rstrip("_") in RESERVED else name


def _locate(trained: list[str], table: Source) -> dict[str, str]:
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
