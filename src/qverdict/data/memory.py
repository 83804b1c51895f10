"""Checks on tables and labels that are already in memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_complex_dtype, is_numeric_dtype

from qverdict.data.labels import Labels, check_task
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


def named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """The levels of its index that have a name of their own, as columns."""
    levels = {name: at for at, name in enumerate(frame.index.names) if isinstance(name, str)}
    own = {
        name: frame.index.get_level_values(at) for name, at in levels.items() if name not in frame
    }
    return pd.DataFrame(own)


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


def given_labels(
    y: Any, n_rows: int, task: str, classes: Sequence[object] | None, label: str
) -> Labels:
    """Labels that are class codes, or numbers, already."""
    check_task(task, None, "")
    values = as_column(y, n_rows, label)
    if pd.isna(values).any():
        raise InputError(f"{label} has NaN. Remove the rows without a label.")
    if task == "regression":
        numbers = np.asarray(pd.to_numeric(values, errors="coerce"), np.float64)
        if not np.isfinite(numbers).all():
            odd = values[np.isfinite(numbers).argmin()]
            raise InputError(f"{label} must hold finite numbers, but has {quoted(odd)}.")
        return Labels(task, numbers, [])
    found = pd.unique(values).tolist()
    n_classes = 2 if task == "binary" else len(found if classes is None else classes)
    if not set(found) <= set(range(n_classes)):
        wanted = "binary labels, 0 and 1" if task == "binary" else f"codes, 0 to {n_classes - 1}"
        raise InputError(f"{label} must hold {wanted}, but has {', '.join(map(repr, found[:6]))}.")
    if len(found) == 1:
        raise InputError(f"{label} has only one class, {found[0]}. It needs both 0 and 1.")
    names = range(n_classes) if classes is None else classes
    return Labels(task, values.astype(np.int64), [str(name) for name in names])
