import numpy as np
import pytest
from scipy import stats

from qverdict.stats.rows import RowScores, Variance, pooled_degrees


def of_values(values, n_splits=5):
    """A score that is the mean of repeats x rows of values, with consecutive rows as folds."""
    shares = (values - values.mean(axis=1, keepdims=True)) / values.shape[1]
    by_fold = shares.reshape(len(values), n_splits, -1).sum(axis=2)
    n = values.shape[1]
    return RowScores(values.mean(axis=1), shares * np.sqrt(n / (n - 1)), by_fold)


def test_a_model_that_never_changes_gets_students_interval():
    values = np.random.default_rng(0).uniform(size=40)
    estimate = of_values(np.tile(values, (3, 1)), n_splits=1).estimate()
    assert estimate.bounds(0.025) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )


def test_the_three_sources_of_variance_are_recovered():
    rng, n, found = np.random.default_rng(1), 200, []
    for _ in range(400):
        luck = rng.normal(0, 0.5, (6, 5)).repeat(n // 5, axis=1)
        redrawn = rng.normal(0, 3, (6, n))
        found.append(of_values(rng.normal(0, 2, n) + redrawn + luck).variance()[:3])
    assert np.mean(found, axis=0) == pytest.approx([4 / n, 9 / n, 0.25 / 5], rel=0.12)


def test_one_repeat_sees_luck_in_its_folds():
    rng = np.random.default_rng(2)
    means = rng.normal(size=5)
    estimate = of_values(means.repeat(2000)[None] + rng.normal(0, 0.1, (1, 10_000))).estimate()
    assert estimate.standard_error == pytest.approx(stats.sem(means), rel=0.01)
    assert estimate.degrees == pytest.approx(4, abs=0.1)


@pytest.mark.parametrize(
    ("redrawn", "n_splits", "factor"), [(0, 5, 1), (0.1, 5, 1.2), (3, 5, 2), (3, 1, 1)]
)
def test_the_rows_variance_doubles_only_as_far_as_training_rows_matter(redrawn, n_splits, factor):
    estimate = Variance(1, redrawn, 0, 99, n_splits).of_mean(0, n_repeats=10**6)
    assert estimate.standard_error**2 == pytest.approx(factor, rel=1e-4)


def test_a_few_rows_that_differ_leave_few_degrees_of_freedom():
    few, many = np.zeros((2, 2, 1000))
    few[:, ::200], many[:, ::4] = 1, 1
    assert of_values(few).estimate().degrees < 12
    assert of_values(many).estimate().degrees > 500


def test_pooled_degrees_are_welchs():
    rng = np.random.default_rng(3)
    a, b = rng.normal(0, 3, 5), rng.normal(0, 1, 30)
    pooled = pooled_degrees([stats.sem(a) ** 2, stats.sem(b) ** 2], [4, 29])
    assert pooled == pytest.approx(stats.ttest_ind(a, b, equal_var=False).df)


def test_a_model_against_itself_has_nothing_to_test():
    scores = of_values(np.random.default_rng(4).normal(size=(3, 20)))
    assert scores.minus(scores).estimate()[:2] == (0, 0)
