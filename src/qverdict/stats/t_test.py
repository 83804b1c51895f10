"""The t-test of Nadeau and Bengio (2003), for folds that share training rows."""

import math
from typing import NamedTuple

from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from qverdict.arrays import Floats
from qverdict.errors import InputError
from qverdict.stats.samples import ROUND_OFF, Alternative, choose_tail, paired_differences


class TTestResult(NamedTuple):
    statistic: float
    p_value: float


class FoldMean(NamedTuple):
    """A mean over folds. Its standard error is 0 if they differ only by round-off."""

    mean: float
    error: float
    degrees: int

    def test(self, against: float, alternative: Alternative) -> TTestResult:
        statistic = (self.mean - against) / self.error if self.error else math.nan
        less, greater = stdtr(self.degrees, [statistic, -statistic])
        return TTestResult(statistic, choose_tail(alternative, less=less, greater=greater))

    def bounds(self, alpha: float) -> tuple[float, float]:
        """The lower and upper one-sided bounds at `alpha`: together, a 1 - 2 alpha interval."""
        reach = -float(stdtrit(self.degrees, alpha)) * self.error
        return self.mean - reach, self.mean + reach


def fold_mean(values: Floats, n_train: float, n_test: float) -> FoldMean:
    if not (n_train > 0 and n_test > 0):
        raise InputError(f"n_train and n_test count a fold's rows, but are {n_train} and {n_test}.")
    deviation = float(values.std(ddof=1))
    # The overlap between training parts keeps the variance from shrinking like 1/J.
    error = deviation * math.sqrt(1 / values.size + n_test / n_train)
    return FoldMean(float(values.mean()), error if deviation > ROUND_OFF else 0.0, values.size - 1)


def corrected_t_test(
    a: ArrayLike,
    b: ArrayLike,
    n_train: float,
    n_test: float,
    alternative: Alternative = "two-sided",
) -> TTestResult:
    """Test whether per-fold scores a and b have the same mean. NaN if a - b does not vary."""
    return fold_mean(paired_differences(a, b, at_least=2), n_train, n_test).test(0, alternative)
