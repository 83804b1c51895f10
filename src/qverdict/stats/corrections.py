"""Adjusting a family of p-values for its size."""

import numpy as np
from numpy.typing import ArrayLike

from qverdict.arrays import Floats
from qverdict.errors import InputError


def holm(p_values: ArrayLike) -> Floats:
    """Holm's step-down adjusted p-values.

    Parameters
    ----------
    p_values
        One family. A NaN stays NaN and still counts in it.
    """
    values = np.asarray(p_values, dtype=np.float64)
    if values.ndim != 1 or ((values < 0) | (values > 1)).any():
        raise InputError("p_values must be a flat list of numbers from 0 to 1, or NaN.")
    order = np.argsort(values)  # NaNs come last, so they spoil no other value
    adjusted = np.empty_like(values)
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(values.size, 0, -1))
    return np.minimum(adjusted, 1)
