"""Test files, time order, several classes, and fewer training rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.data import Dataset
from qverdict.errors import InputError
from qverdict.splits.splitters import FINAL, Splitter

SETTINGS = {"duplicates": "group", "random_state": 0, "n_splits": 4, "validation_folds": 5}
FEATURES = pd.DataFrame({"x": np.arange(300.0)})
LABELS = np.arange(300) % 3


def splitter(labels=LABELS, groups=None, **design):
    dataset = Dataset(FEATURES, labels, groups, {"classes": ["a", "b", "c"]}, **design)
    return Splitter.of("table", dataset, **SETTINGS)


@given(seed=st.integers(0, 99), n_times=st.integers(30, 300), grouped=st.booleans())
def test_every_test_row_is_later_than_the_rows_that_trained(seed, n_times, grouped):
    rng = np.random.default_rng(seed)
    times, groups = (
        rng.integers(n_times, size=300),
        rng.integers(250, size=300) if grouped else None,
    )
    design, tested = splitter(times=times, groups=groups), []
    for fold in range(4):
        outer = design.split(fold)
        tested += outer.test.tolist()
        for split in (outer, *design.inner_splits(fold, outer.training_part, 2)):
            assert times[split.training_part].max() < times[split.test].min()
            assert not grouped or set(groups[split.training_part]).isdisjoint(groups[split.test])
    assert len(set(tested)) == len(tested) > 200


def test_runs_of_neighbours_in_time_are_the_units():
    design = splitter(times=np.arange(300))
    tested = np.concatenate([design.split(fold).test for fold in range(4)])
    assert (np.diff(design.units) >= 0).all()
    assert len(set(design.units[tested])) == 20


def test_a_test_file_is_every_repeats_test_and_the_rest_is_split_anew():
    design = splitter(held_out=np.arange(300) >= 240)
    first, second = design.split(0), design.split(1)
    assert first.test.tolist() == second.test.tolist() == list(range(240, 300))
    assert first.training_part.tolist() == list(range(240))
    assert first.validation.tolist() != second.validation.tolist()


def test_the_final_fold_uses_every_row():
    split = splitter().split(FINAL)
    assert (split.training_part.tolist(), len(split.test)) == (list(range(300)), 0)


@pytest.mark.parametrize("groups", [None, np.arange(300) // 2])
def test_several_classes_are_stratified(groups):
    design = splitter(groups=groups)
    for fold in range(4):
        assert np.bincount(LABELS[design.split(fold).test]) == pytest.approx([25] * 3, abs=2)


def test_a_class_too_rare_to_split_is_named_with_the_mend():
    labels = np.where(np.arange(300) < 3, 2, np.arange(300) % 2)
    with pytest.raises(
        InputError, match=r'3 rows of class "c" .* Set n_splits: 3, validation_folds: 2'
    ):
        splitter(labels).check(1, None)


@pytest.mark.parametrize("groups", [None, np.arange(300) // 4])
def test_fewer_rows_are_nested_stratified_and_keep_groups_whole(groups):
    design = splitter(groups=groups)
    small, large = (design.with_fewer_rows(1, size) for size in (60, 120))
    assert set(small.training_part) < set(large.training_part) < set(design.split(1).training_part)
    assert small.test.tolist() == design.split(1).test.tolist()
    assert len(small.training_part) == 60
    if groups is None:
        assert np.bincount(LABELS[small.training_part]) == pytest.approx([20] * 3, abs=1)
    else:
        assert set(np.bincount(groups[small.training_part])) == {0, 4}
