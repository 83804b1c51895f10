import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from qverdict.errors import InputError
from qverdict.stats import smallest_wilcoxon_p, wilcoxon_signed_rank

ALTERNATIVES = ["two-sided", "greater", "less"]


@settings(max_examples=100)
@given(st.lists(st.integers(-4, 4), min_size=1, max_size=11).filter(any))
def test_agrees_with_enumeration_under_ties_and_zeros(steps):
    kept = np.array([step for step in steps if step])
    ranks = stats.rankdata(np.abs(kept))
    observed, middle = ranks[kept > 0].sum(), ranks.sum() / 2
    sums = np.array(list(itertools.product([0, 1], repeat=kept.size))) @ ranks
    expected = [abs(sums - middle) >= abs(observed - middle), sums >= observed, sums <= observed]
    # Tenths on top of different bases, so that round-off blurs every tie and zero.
    base = np.linspace(0.1, 0.9, len(steps))
    for alternative, as_extreme in zip(ALTERNATIVES, expected, strict=True):
        result = wilcoxon_signed_rank(base + 0.3 + np.array(steps) / 10 - 0.3, base, alternative)
        assert result.p_value == pytest.approx(as_extreme.mean())
        assert result.min_p_value == (2 if alternative == "two-sided" else 1) / sums.size
    assert (result.statistic, result.n_pairs) == (observed, kept.size)
    assert result.rank_biserial == pytest.approx(np.sign(kept) @ ranks / ranks.sum())


@pytest.mark.parametrize("alternative", ALTERNATIVES)
def test_a_hundred_pairs_agree_with_scipy(alternative):
    a, b = np.random.default_rng(0).normal([[0.3], [0]], size=(2, 100))
    expected = stats.wilcoxon(a, b, alternative=alternative, method="exact").pvalue
    assert wilcoxon_signed_rank(a, b, alternative).p_value == pytest.approx(expected)


def test_demsars_example(demsar):
    result = wilcoxon_signed_rank(demsar[:, 1], demsar[:, 0])
    assert (result.statistic, round(result.p_value, 5)) == (71.5, 0.00732)


def test_zeros_add_no_evidence():
    result = wilcoxon_signed_rank([1, 2, 3, 4, 5] + [0] * 10, [0] * 15)
    assert result.p_value == result.min_p_value == smallest_wilcoxon_p(5) == 0.0625


def test_magnitudes_that_round_off_separates_still_tie():
    result = wilcoxon_signed_rank([0.5, 0.825, 0.375, 0.5], [0.525, 0.775, 0.325, 0.55])
    assert result.statistic == 3 + 3


def test_identical_scores_give_no_test():
    result = wilcoxon_signed_rank([0.3, 0.5], [0.1 + 0.2, 0.5])
    assert math.isnan(result.statistic) and math.isnan(result.p_value)
    assert (result.rank_biserial, result.min_p_value) == (0, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [1]), "same length"),
        (([1, 2], [1, math.nan]), r"b\[1\] is nan"),
        (([], []), "0 scores"),
        ((["x"], [1]), "a must be an array of numbers"),
        (([1], [1], "two_sided"), 'Did you mean "two-sided"'),
        ((np.ones(2001), np.zeros(2001)), "at most 2,000 pairs"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        wilcoxon_signed_rank(*arguments)
