import numpy as np
import pytest
from imblearn.over_sampling import SMOTE, SMOTENC, RandomOverSampler
from scipy.spatial import KDTree

from qverdict.splits import oversampling


def oversampled(table, labels, n_numeric):
    settings = {"k_neighbors": 5, "sampling_strategy": 1.0}
    return oversampling.with_synthetic_rows(table, labels, n_numeric, 3, **settings)


@pytest.mark.parametrize("decimals", [0, 9], ids=["with ties", "without"])
@pytest.mark.parametrize(("n_numeric", "n_words"), [(3, 0), (20, 0), (1, 1), (4, 3), (0, 2)])
def test_the_rows_are_exactly_those_of_imbalanced_learn(n_numeric, n_words, decimals):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(400, n_numeric)).round(decimals) / 0.7
    table = np.hstack([numbers, rng.integers(0, 6, (400, n_words))])
    labels = (rng.random(400) < 0.2).astype(np.int64)
    if n_numeric and n_words:
        oracle = SMOTENC(list(range(n_numeric, table.shape[1])), random_state=3)
    else:
        oracle = (SMOTE if n_numeric else RandomOverSampler)(random_state=3)
    ours, theirs = oversampled(table, labels, n_numeric), oracle.fit_resample(table, labels)
    np.testing.assert_array_equal(ours[0], theirs[0])
    np.testing.assert_array_equal(ours[1], theirs[1])


def test_a_large_minority_is_searched_in_cells_that_hold_most_true_neighbours(monkeypatch):
    sizes, nearest = [], oversampling._nearest
    monkeypatch.setattr(
        oversampling, "_nearest", lambda p, *a: sizes.append(len(p)) or nearest(p, *a)
    )
    points = np.random.default_rng(0).normal(size=(oversampling.EXACT_ROWS + 1, 4))
    found, true = oversampling._neighbours(points, [], 5), KDTree(points).query(points, 6)[1][:, 1:]
    assert max(sizes) <= 2_000
    assert (found[:, :, None] == true[:, None, :]).any(axis=2).mean() > 0.8


@pytest.mark.parametrize("n_words", [0, 1])
def test_several_classes_get_the_rows_of_imbalanced_learn(n_words):
    rng = np.random.default_rng(0)
    rows = np.hstack([rng.normal(size=(200, 3)), rng.integers(3, size=(200, n_words))])
    labels = rng.permutation(np.repeat([0, 1, 2, 3], [20, 100, 70, 10]))
    settings = {"sampling_strategy": {0: 50, 3: 50}, "random_state": 7}
    oracle = SMOTENC([3], **settings) if n_words else SMOTE(**settings)
    ours = oversampling.with_synthetic_rows(
        rows, labels, 3, 7, k_neighbors=5, sampling_strategy=0.5
    )
    for got, expected in zip(ours, oracle.fit_resample(rows, labels), strict=True):
        np.testing.assert_array_equal(got, expected)
