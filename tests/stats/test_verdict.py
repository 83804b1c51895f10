import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from qverdict.errors import InputError
from qverdict.stats import FoldScores, corrected_t_test, holm, verdicts

# Ten values with mean 0 whose corrected standard error, at 900 and 100 rows, is exactly 1.
UNIT = stats.zscore(np.arange(10), ddof=1) / math.sqrt(1 / 10 + 1 / 9)


def pair(gap, error, level=0.6):
    b = level + 0.01 * np.roll(UNIT, 3)
    return FoldScores(b + gap + error * UNIT, b, 900, 100)


def judge(*pairs):
    return verdicts(pairs, alpha=0.05, margin=0.05)


def test_holm_steps_down_and_keeps_the_slot_of_a_nan():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.02, math.nan, 0.6]) == pytest.approx([0.06, math.nan, 1], nan_ok=True)
    assert holm([]).size == 0


@given(st.lists(st.floats(0, 0.2), min_size=1, max_size=8), st.floats(0.01, 0.5))
def test_holm_rejects_what_the_sequential_procedure_does(p_values, alpha):
    waiting = sorted(p_values)
    while waiting and waiting[0] * len(waiting) < alpha:
        waiting.pop(0)
    assert (holm(p_values) < alpha).tolist() == [p not in waiting for p in p_values]


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_the_correction_widens_the_paired_t_test(alternative):
    a, b = np.random.default_rng(0).normal(size=(2, 30))
    plain = stats.ttest_rel(a, b, alternative=alternative)
    no_overlap = corrected_t_test(a, b, n_train=1e18, n_test=1, alternative=alternative)
    assert no_overlap == pytest.approx((plain.statistic, plain.pvalue))
    corrected = corrected_t_test(a, b, n_train=900, n_test=100)
    assert corrected.statistic == pytest.approx(plain.statistic / math.sqrt(1 + 30 / 9))


def test_a_verdict_holds_the_interval_and_p_of_a_t_table():
    # Student's t with 9 degrees of freedom: 1.833 at .95 and 2.821 at .99.
    result, failed = judge(pair(0.02821, 0.01), None)
    assert result[:5] == pytest.approx((0.02821, 0.00988, 0.04654, 0.02, 0.04), abs=3e-5)
    assert failed.verdict is None and np.isnan(failed[:5]).all()


@pytest.mark.parametrize(
    ("scores", "word"),
    [
        (pair(0.1, 0.02), "better"),
        (pair(-0.1, 0.02), "worse"),
        (pair(0.01, 0.001), "better"),  # inside the margin, but a difference comes first
        (pair(0.01, 0.02), "equivalent"),
        (pair(0.02, 0.02), "inconclusive"),
        (pair(-0.02, 0.02), "inconclusive"),
        (pair(0, 0.002, level=0.01), "inconclusive"),  # alike, as neither learned
        (pair(0, 0), "equivalent"),
        (pair(0.01, 0), "inconclusive"),
        (pair(0.3, 0), "inconclusive"),
        (FoldScores([0] * 5, [0] * 5, 80, 20), "inconclusive"),
        (FoldScores([1] * 5, [1] * 5, 80, 20), "equivalent"),
    ],
)
def test_the_word(scores, word):
    assert judge(scores)[0].verdict == word


@pytest.mark.parametrize(("gap", "word"), [(0.05, "better"), (0.01, "equivalent")])
@pytest.mark.parametrize("other", [None, pair(0, 0), pair(0, 1)])
def test_a_narrow_result_does_not_survive_a_larger_family(gap, word, other):
    assert judge(pair(gap, 0.02))[0].verdict == word
    assert judge(pair(gap, 0.02), other)[0].verdict == "inconclusive"


def test_differences_that_do_not_vary_have_no_p_or_interval():
    (result,) = judge(pair(0.3, 0))
    assert result.difference == pytest.approx(0.3)
    assert np.isnan(result[1:5]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: holm([0.1, 1.2]), "from 0 to 1"),
        (lambda: corrected_t_test([1], [2], 9, 1), "needs 2"),
        (lambda: corrected_t_test([1, 2], [2, 2], 0, 1), "n_train"),
        (lambda: verdicts([], alpha=0.5, margin=0.05), "alpha"),
        (lambda: verdicts([], alpha=0.05, margin=-1), "margin"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
