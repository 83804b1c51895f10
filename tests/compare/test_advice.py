import numpy as np
import pytest

from qverdict.compare.advice import Goal, advise, detectable, expected_error
from qverdict.stats import Judgement
from qverdict.stats.rows import RowScores

GOAL = Goal(margin=0.05, to_differ=0.05, to_rule_out=0.05)


def study(n_rows, n_repeats, steady, redrawn, gap=0.0, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(0, steady, n_rows) + rng.normal(0, redrawn, (n_repeats, n_rows))
    means = values.mean(axis=1)
    shares = (values - means[:, None]) / n_rows
    return RowScores(means - means.mean() + gap, shares, shares.reshape(n_repeats, 5, -1).sum(2))


@pytest.mark.parametrize(("steady", "redrawn", "more_rows"), [(0.2, 2, False), (1.5, 0.5, True)])
def test_taking_the_advice_gives_the_promised_width_and_an_answer(steady, redrawn, more_rows):
    first = study(1000, 2, steady, redrawn)
    assert not GOAL.is_met_by(first.estimate())
    advice = advise(first, GOAL)
    assert advice.settles
    assert (advice.times_the_rows > 1) == more_rows
    taken = study(int(1000 * advice.times_the_rows), advice.n_repeats, steady, redrawn, seed=1)
    error = taken.estimate().standard_error
    assert error == pytest.approx(advice.promised.standard_error, rel=0.2)
    assert taken.estimate().bounds(0.05)[1] < GOAL.margin


def test_the_advice_names_the_setting_the_rows_and_the_width():
    advice = advise(study(1000, 10, 1.5, 0.01), GOAL)
    # The error is 1.5 / sqrt(1000) = 0.047 now, and must fall to 0.9 x 0.05 / 1.645 = 0.027.
    assert advice.text(1234, "rows", 0.05).startswith(
        "If the difference holds, about 3,700 rows and n_repeats: 10 would settle it (to ±0.04"
    )


def test_a_gap_that_no_study_in_reach_can_place_is_said_to_be_so():
    advice = advise(study(100, 10, 2, 0.1, gap=0.027), GOAL)
    assert not advice.settles
    assert advice.text(100, "rows", 0.05).startswith("Nothing within reach would settle it")


def test_the_goal_allows_for_the_tests_that_holm_has_left():
    family = [
        Judgement(verdict="better", answer="yes"),
        Judgement(verdict="equivalent", answer="no"),
        Judgement(verdict="worse", answer="no"),
        Judgement(verdict="inconclusive", answer="open"),
        Judgement(verdict="inconclusive", answer="no"),
    ]
    assert Goal.within(family, 0.06, 0.1) == pytest.approx((0.1, 0.02, 0.03))


def test_the_planned_error_falls_with_the_rarer_class_and_levels_off_with_repeats():
    def error(positives, n_repeats=10):
        return expected_error("mcc", np.array([10**7, positives]), n_repeats, 5)

    assert error(400) == pytest.approx(error(100) / 2, rel=1e-3)
    assert error(100, 1) > 2 * error(100, 10) > 2 * error(100, 1000) > error(100, 10)


def test_a_detectable_difference_is_found_four_times_in_five():
    found = np.random.default_rng(0).normal(detectable(0.02, alpha=0.01), 0.02, 20_000)
    assert np.mean(found / 0.02 > 2.576) == pytest.approx(0.8, abs=0.01)
