"""Checks on tables and labels that are already in memory."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_complex_dtype, is_numeric_dtype

from qverdict.arrays import Ints
from qverdict.data.names import positional_names, quoted
from qverdict.errors import InputError


def as_frame(rows: Any, label: str) -> pd.DataFrame:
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


def has_names(rows: Any) -> bool:
    """Whether this is a frame whose column labels are more than positions."""
    return isinstance(rows, pd.DataFrame) and not isinstance(rows.columns, pd.RangeIndex)


def check_complete(frame: pd.DataFrame, label: str) -> None:
    for column, cells in frame.items():
        gaps = cells.isna() | (np.isinf(cells) if is_numeric_dtype(cells) else False)
        if gaps.any():
            raise InputError(
                f"{label} has NaN or infinity in column {quoted(column)}, first at position "
                f"{gaps.argmax()}. Remove such rows, or use a study, which imputes within folds."
            )


def as_column(given: Any, n_rows: int, label: str) -> np.ndarray:
    values = np.array(given, dtype=object) if isinstance(given, list) else np.asarray(given)
    values = values[:, 0] if values.shape == (n_rows, 1) else values
    if values.shape != (n_rows,):
        raise InputError(f"{label} has shape {values.shape}, but X has {n_rows:,} rows.")
    return values


def zeros_and_ones(y: Any, n_rows: int, label: str) -> Ints:
    values = as_column(y, n_rows, label)
    if pd.isna(values).any():
        raise InputError(f"{label} has NaN. Remove the rows without a label.")
    classes = pd.unique(values).tolist()
    if not set(classes) <= {0, 1}:
        found = ", ".join(map(repr, classes[:6]))
        raise InputError(f"{label} must hold binary labels, 0 and 1, but has {found}.")
    if len(classes) == 1:
        raise InputError(f"{label} has only one class, {classes[0]}. It needs both 0 and 1.")
    return values.astype(np.int64)
