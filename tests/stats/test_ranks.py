import math

import numpy as np
import pytest
from scipy import stats

from qverdict.errors import InputError
from qverdict.stats import compare_to_control, friedman_test, nemenyi_critical_difference


def test_friedman_gives_demsars_figures(demsar):
    result = friedman_test(demsar)
    assert result.average_ranks == pytest.approx([3.143, 2.000, 2.893, 1.964], abs=5e-4)
    assert (result.statistic, result.iman_davenport) == pytest.approx((9.279, 3.686), abs=5e-4)
    assert result.iman_davenport_p == pytest.approx(stats.f.sf(3.686, 3, 39), rel=1e-3)


def test_friedman_agrees_with_scipy_without_ties():
    scores = np.random.default_rng(0).normal(size=(9, 5))
    assert friedman_test(scores)[:2] == pytest.approx(tuple(stats.friedmanchisquare(*scores.T)))


def test_unanimous_and_all_tied_rankings():
    unanimous = friedman_test([[3, 2, 1]] * 7)
    assert (unanimous.iman_davenport, unanimous.iman_davenport_p) == (math.inf, 0)
    assert friedman_test([[0.3, 0.1 + 0.2, 0.3]] * 7)[:4] == (0, 1, 0, 1)


@pytest.mark.parametrize(("alpha", "expected"), [(0.05, 1.254), (0.10, 1.118)])
def test_critical_difference(alpha, expected):
    assert nemenyi_critical_difference(4, 14, alpha) == pytest.approx(expected, abs=5e-4)


def test_holm_against_a_control_rejects_the_two_that_demsar_does(demsar):
    result = compare_to_control(demsar, 0)
    assert result.z == pytest.approx([math.nan, 2.342, 0.512, 2.415], abs=5e-4, nan_ok=True)
    assert result.p[1:] == pytest.approx(2 * stats.norm.sf([2.342, 0.512, 2.415]), rel=2e-3)
    assert result.p_holm[3] == pytest.approx(3 * result.p[3])
    assert (result.p_holm < 0.05).tolist() == [False, True, False, True]


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (friedman_test, ([1, 2, 3],), "datasets x models"),
        (friedman_test, ([[1, 2, 3]],), "at least 2 datasets"),
        (friedman_test, ([[1, 2], [math.nan, 1]],), r"scores\[1, 0\] is nan"),
        (compare_to_control, ([[1, 2], [2, 1]], 2), "column from 0 to 1"),
        (nemenyi_critical_difference, (3, 5, 5), "alpha"),
    ],
)
def test_bad_input_is_named(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments)
