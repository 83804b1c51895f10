"""What the tests share: checked input, and ranks that round-off cannot change."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from qverdict.arrays import Floats
from qverdict.errors import InputError, suggestion

Alternative = Literal["two-sided", "greater", "less"]

# Scores this close are the same score, reached by different arithmetic.
ROUND_OFF = 1e-12


def finite(scores: ArrayLike, name: str) -> Floats:
    """`scores` as float64, or an error that points at the first value that is not a number."""
    try:
        values = np.asarray(scores, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if not np.isfinite(values).all():
        place = np.argwhere(~np.isfinite(values))[0].tolist()
        raise InputError(
            f"{name}{place} is {values[tuple(place)]}. Leave that fold or dataset out "
            "for every model."
        )
    return values


def paired_differences(a: ArrayLike, b: ArrayLike, at_least: int) -> Floats:
    first, second = finite(a, "a"), finite(b, "b")
    if first.ndim != 1 or first.shape != second.shape:
        raise InputError(
            f"a and b must be two lists of the same length, one score per pair, "
            f"but their shapes are {first.shape} and {second.shape}."
        )
    if first.size < at_least:
        raise InputError(f"a and b hold {first.size} scores each; this test needs {at_least}.")
    return first - second


def check_alpha(alpha: float, below: float = 1.0) -> None:
    if not 0 < alpha < below:
        raise InputError(f"alpha must lie between 0 and {below:g}, not {alpha}.")


def choose_tail(alternative: Alternative, *, less: float, greater: float) -> float:
    """The p-value under `alternative`, from those of the two one-sided tests."""
    if alternative not in get_args(Alternative):
        hint = suggestion(alternative, get_args(Alternative))
        raise InputError(f'Unknown alternative "{alternative}". {hint}')
    tails = {"less": less, "greater": greater, "two-sided": 2 * min(less, greater)}
    return float(np.minimum(tails[alternative], 1))


def midranks(values: Floats) -> Floats:
    """Ranks from 1 for the smallest; values within round-off share the mean of theirs."""
    order = np.argsort(values)
    starts = np.flatnonzero(np.diff(values[order], prepend=-np.inf) > ROUND_OFF)
    sizes = np.diff(starts, append=values.size)
    ranks = np.empty(values.size)
    ranks[order] = np.repeat(starts + (sizes + 1) / 2, sizes)
    return ranks
