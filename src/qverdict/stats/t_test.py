"""The t-test of Nadeau and Bengio (2003), for folds that share training rows."""

import math

from numpy.typing import ArrayLike

from qverdict.arrays import Floats
from qverdict.errors import InputError
from qverdict.stats.estimate import Estimate, TTestResult
from qverdict.stats.samples import ROUND_OFF, Alternative, paired_differences


def fold_mean(values: Floats, n_train: float, n_test: float) -> Estimate:
    """A mean over folds. Its standard error is 0 if they differ only by round-off."""
    if not (n_train > 0 and n_test > 0):
        raise InputError(f"n_train and n_test count a fold's rows, but are {n_train} and {n_test}.")
    deviation = float(values.std(ddof=1))
    # The overlap between training parts keeps the variance from shrinking like 1/J.
    error = deviation * math.sqrt(1 / values.size + n_test / n_train)
    return Estimate(float(values.mean()), error if deviation > ROUND_OFF else 0.0, values.size - 1)


def corrected_t_test(
    a: ArrayLike,
    b: ArrayLike,
    n_train: float,
    n_test: float,
    alternative: Alternative = "two-sided",
) -> TTestResult:
    """Test whether per-fold scores a and b have the same mean. NaN if a - b does not vary.

    Parameters
    ----------
    a, b
        Two models' scores on the same folds.
    n_train, n_test
        The mean number of rows in a fold's training part, and in its test part.
    alternative
        "two-sided", "greater" (a is ahead) or "less".
    """
    return fold_mean(paired_differences(a, b, at_least=2), n_train, n_test).test(0, alternative)
