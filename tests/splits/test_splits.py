import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold

from qverdict.data import Dataset, from_arrays
from qverdict.errors import InputError
from qverdict.splits.groups import assign_folds, linked_rows
from qverdict.splits.splitters import Splitter


def splitter(dataset, **changes):
    settings = {"duplicates": "group", "random_state": 0, "n_splits": 5, "validation_folds": 5}
    return Splitter.of("table", dataset, **settings | changes)


def test_distinct_rows_are_split_as_scikit_learn_splits_them(imbalanced):
    X, y = imbalanced()
    ours = splitter(from_arrays(X, y))
    for repeat in (0, 1):
        theirs = StratifiedKFold(5, shuffle=True, random_state=ours.seeds(5 * repeat).split_seed)
        for fold, (_, test) in enumerate(theirs.split(X, y), 5 * repeat):
            assert ours.split(fold).test.tolist() == test.tolist()
    assert ours.split(0).test.tolist() != ours.split(5).test.tolist()


@given(seed=st.integers(0, 10**6), n_distinct=st.integers(60, 400), n_splits=st.integers(2, 6))
def test_duplicates_and_groups_never_straddle_any_split(seed, n_distinct, n_splits):
    rng = np.random.default_rng(seed)
    twins, patients = rng.integers(n_distinct, size=200), rng.permutation(200) % 170
    labels = (rng.random(200) < 0.3).astype(int)
    folds = splitter(
        Dataset(pd.DataFrame({"x": twins / 1}), labels, patients, {}), n_splits=n_splits
    )
    tested = []
    for fold in range(n_splits):
        outer = folds.split(fold)
        tested += outer.test.tolist()
        assert sorted(np.concatenate(outer)) == list(range(200))
        for split in (outer, *folds.inner_splits(fold, outer.training_part, 2)):
            for units in (twins, patients):
                sides = [set(units[part]) for part in split]
                assert sum(map(len, sides)) == len(set.union(*sides))
            assert split is outer or not set(np.concatenate(split)) & set(outer.test)
    assert sorted(tested) == list(range(200))


@given(seed=st.integers(0, 10**6), n_folds=st.integers(2, 10))
def test_folds_with_a_few_duplicates_stay_stratified(seed, n_folds):
    rng = np.random.default_rng(seed)
    groups = np.append(np.arange(900), rng.integers(900, size=100))
    labels = (rng.random(900) < 0.1).astype(int)[groups]
    counts = pd.crosstab(assign_folds(labels, groups, n_folds, seed), labels)
    assert len(counts) == n_folds
    assert (counts.max() - counts.min()).max() <= 2


def test_duplicates_may_be_split_on_request():
    dataset = from_arrays(np.zeros((6, 1)), [0, 1] * 3)
    assert len(set(linked_rows(dataset, "split"))) == 6


@pytest.mark.parametrize(("n_positives", "inner_folds"), [(3, None), (7, None), (6, 3)])
def test_too_few_positives_are_refused_with_settings_that_work(
    imbalanced, n_positives, inner_folds
):
    dataset = from_arrays(*imbalanced(n_positives=n_positives))
    with pytest.raises(InputError, match=f"{n_positives} positive and") as refusal:
        splitter(dataset, n_splits=10).check(1, inner_folds)
    advice = str(refusal.value).rpartition("Set")[2]
    mend = {name: int(value) for name, value in re.findall(r"(\w+): (\d+)", advice)}
    inner_folds = mend.pop("inner_folds", inner_folds)
    splitter(dataset, **mend).check(1, inner_folds)


def test_two_positives_can_never_be_split(imbalanced):
    with pytest.raises(InputError, match="No number of folds works"):
        splitter(from_arrays(*imbalanced(n_positives=2))).check(1, None)
