"""Rows that must stay on one side of every split, and stratified folds that keep them so."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import StratifiedKFold

from qverdict.arrays import Ints
from qverdict.data import Dataset, duplicate_groups


def linked_rows(dataset: Dataset, duplicates: str = "group") -> Ints:
    """A number per row, equal for rows joined by identical features or a shared group."""
    rows = np.arange(len(dataset.labels))
    twins = duplicate_groups(dataset.features) if duplicates == "group" else rows
    if dataset.groups is None:
        return twins
    # Two patients who share an identical row become one unit.
    edges = (twins, len(rows) + dataset.groups)
    size = int(edges[1].max()) + 1
    graph = coo_array((np.ones(len(rows)), edges), shape=(size, size))
    return connected_components(graph, directed=False)[1][twins]


def assign_folds(labels: Ints, groups: Ints, n_folds: int, seed: int) -> Ints:
    """Each row's fold: stratified, shuffled, and the same within a group."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    totals = np.bincount(labels, minlength=1)
    if len(sizes) == len(labels) and totals.min() >= n_folds:
        folds = np.empty(len(labels), np.int64)
        splitter = StratifiedKFold(n_folds, shuffle=True, random_state=seed)
        for fold, (_, held_out) in enumerate(splitter.split(labels, labels)):
            folds[held_out] = fold
        return folds

    # StratifiedGroupKFold takes a minute on a large table with a few duplicates. Placing the real
    # groups first and dealing out the single rows balances as well.
    rng = np.random.default_rng(seed)
    counts = np.zeros((len(sizes), len(totals)), np.int64)
    np.add.at(counts, (group_of, labels), 1)
    shares = counts / np.maximum(totals, 1)
    fold_of = np.empty(len(sizes), np.int64)
    filled = np.zeros((n_folds, len(totals)))
    shuffled = rng.permutation(len(sizes))
    real, single = shuffled[sizes[shuffled] > 1], shuffled[sizes[shuffled] == 1]
    for group in real[np.argsort(-shares[real].sum(axis=1), kind="stable")]:
        fold_of[group] = fold = int((filled @ shares[group]).argmin())
        filled[fold] += shares[group]
    for label in range(len(totals)):
        rows = single[counts[single, label] == 1]
        held = np.rint(filled[:, label] * totals[label]).astype(np.int64)
        fold_of[rows] = _emptiest_first(held, len(rows))
    return rng.permutation(n_folds)[fold_of[group_of]]


def _emptiest_first(held: Ints, n_rows: int) -> Ints:
    """The folds that `n_rows` rows go to when each joins the fold that holds the fewest."""
    level = -(-(held.sum() + n_rows) // len(held))
    places = [np.arange(count, level) for count in held]
    folds = np.repeat(np.arange(len(held)), [len(place) for place in places])
    return folds[np.argsort(np.concatenate(places), kind="stable")[:n_rows]]
