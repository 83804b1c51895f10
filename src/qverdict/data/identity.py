"""When two tables, or two rows, are the same."""

import hashlib
import json
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from qverdict.arrays import Floats, Ints

_CELLS_AT_ONCE = 1 << 19


def fingerprint(X: Any, y: Any, **more: Any) -> str:
    """SHA-256 over the shapes and bytes of float64 `X` and of `y`, as int64 if it is whole.

    A text column counts as the ranks of its values, and the values themselves are hashed last.

    Parameters
    ----------
    X
        The features, as a frame or a 2-D array.
    y
        The labels.
    **more
        Whole numbers per row that are part of the data too, such as `held_out`. None adds nothing.
    """
    table = pd.DataFrame(X, copy=False).infer_objects()
    columns, levels = [], {}
    for position, (_, column) in enumerate(table.items()):
        if is_numeric_dtype(column):
            columns.append(column.to_numpy(np.float64))
        else:
            ranks, values = pd.factorize(column.astype("str"), sort=True)
            columns.append(ranks.astype(np.float64))
            levels[position] = values.tolist()

    digest = hashlib.sha256(str(table.shape).encode())
    step = max(1, _CELLS_AT_ONCE // max(1, len(columns)))
    for start in range(0, len(table) if columns else 0, step):
        rows = np.column_stack([values[start : start + step] for values in columns])
        rows[np.isnan(rows)] = np.nan  # NaN has many bit patterns
        digest.update(np.ascontiguousarray(rows).data)
    labels = np.asarray(y, dtype=np.float64)
    if not (labels % 1).any() and (np.abs(labels) < 2**53).all():
        labels = labels.astype(np.int64)
    digest.update(str(labels.shape).encode() + labels.tobytes())
    if levels:
        digest.update(json.dumps(levels).encode())
    for name, values in more.items():
        if values is not None:
            digest.update(name.encode() + np.asarray(values, np.int64).tobytes())
    return digest.hexdigest()


def duplicate_groups(features: Any) -> Ints:
    """A code per row, equal for identical rows and numbered by first appearance.

    Parameters
    ----------
    features
        A frame or a 2-D array.
    """
    table = pd.DataFrame(features, copy=False)
    # Split the rows column by column. One that stands alone is settled and is never read again.
    rows = np.arange(len(table))
    groups = np.zeros(len(table), dtype=np.int64)
    for _, column in table.items():
        if not rows.size:
            break
        if column.dtype == np.float64 and _all_distinct(column.to_numpy()[rows]):
            rows, groups = rows[:0], groups[:0]
            break
        codes, values = pd.factorize(column.array.take(rows), use_na_sentinel=False)
        groups, _ = pd.factorize(groups * len(values) + codes)
        shared = np.bincount(groups)[groups] > 1
        rows, groups = rows[shared], groups[shared]
    keys = np.arange(len(table))
    keys[rows] = len(table) + groups
    return pd.factorize(keys)[0].astype(np.int64)


def _all_distinct(values: Floats) -> bool:
    """The usual case for a measurement, which sorting shows far sooner than hashing does."""
    ordered = np.sort(values)
    return bool((ordered[:-1] < ordered[1:]).all())
