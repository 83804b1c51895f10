"""A difference with its standard error, from which tests and intervals follow."""

import math
from typing import NamedTuple

from scipy.special import stdtr, stdtrit

from qverdict.stats.samples import Alternative, choose_tail


class TTestResult(NamedTuple):
    """What a t-test returns.

    Parameters
    ----------
    statistic, p_value
        t and its p; NaN if nothing varied.
    """

    statistic: float
    p_value: float


class Estimate(NamedTuple):
    """How far one model is ahead of another.

    Parameters
    ----------
    difference
        The first model's score minus the second's.
    standard_error
        0 if nothing varied, which leaves nothing to test.
    degrees
        The degrees of freedom of its t distribution.
    """

    difference: float
    standard_error: float
    degrees: float

    def test(self, against: float, alternative: Alternative) -> TTestResult:
        """Test whether the true difference is `against`."""
        error = self.standard_error
        statistic = (self.difference - against) / error if error else math.nan
        less, greater = stdtr(self.degrees, [statistic, -statistic])
        return TTestResult(statistic, choose_tail(alternative, less=less, greater=greater))

    def bounds(self, alpha: float) -> tuple[float, float]:
        """The lower and upper one-sided bounds at `alpha`: together, a 1 - 2 alpha interval."""
        reach = -float(stdtrit(self.degrees, alpha)) * self.standard_error
        return self.difference - reach, self.difference + reach
