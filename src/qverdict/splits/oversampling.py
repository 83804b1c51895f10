"""Synthetic minority rows, from training rows alone: SMOTE, and SMOTE-NC for categories.

The rows are those of imbalanced-learn, whose time and memory grow with the square of the minority.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.sparsefuncs import mean_variance_axis

from qverdict.arrays import Floats, Ints

# Up to here a minority is searched as imbalanced-learn does it, so that ties fall alike.
_SAME_TIES = 2_000
# Up to here its nearest neighbours are exact. A larger one is searched cell by cell.
EXACT_ROWS = 10_000
_CELL_ROWS = 2_000


def with_synthetic_rows(
    encoded: Floats,
    labels: Ints,
    n_numeric: int,
    seed: int,
    *,
    k_neighbors: int,
    sampling_strategy: float,
) -> tuple[Floats, Ints]:
    """The real rows, then synthetic ones for each class that is short of its share of the largest.

    Columns past `n_numeric` are category codes.
    """
    shortfalls = shortfalls_of(labels, sampling_strategy)
    if not shortfalls.any():
        return encoded, labels
    parts = [encoded]
    for rare in np.flatnonzero(shortfalls):
        minority, n_new = encoded[labels == rare], int(shortfalls[rare])
        k = min(k_neighbors, len(minority) - 1)
        if n_numeric == 0 or k == 0:
            parts.append(minority[np.random.RandomState(seed).choice(len(minority), n_new)])
        else:
            parts.append(_interpolated(minority, n_numeric, k, n_new, seed))
    new_labels = np.arange(len(shortfalls), dtype=labels.dtype).repeat(shortfalls)
    return np.vstack(parts), np.append(labels, new_labels)


def shortfalls_of(labels: Ints, sampling_strategy: float) -> Ints:
    """How many synthetic rows each class gets."""
    counts = np.bincount(labels)
    return (int(counts.max() * sampling_strategy) - counts).clip(0) * (counts > 0)


def _interpolated(minority: Floats, n_numeric: int, k: int, n_new: int, seed: int) -> Floats:
    """Numbers between a row and a neighbour, with the categories that most neighbours have."""
    categories = [np.unique(column, return_inverse=True) for column in minority[:, n_numeric:].T]
    flags = [codes[:, None] == np.arange(len(levels)) for levels, codes in categories]
    neighbours = _neighbours(minority[:, :n_numeric], flags, k)
    rng = np.random.RandomState(seed)
    rows, picks = np.divmod(rng.randint(neighbours.size, size=n_new), k)
    new = minority[rows]
    new += rng.uniform(size=(n_new, 1)) * (minority[neighbours[rows, picks]] - new)
    rng = np.random.RandomState(seed)
    for at, ((levels, _), flag) in enumerate(zip(categories, flags, strict=True), n_numeric):
        votes = sum(flag[nth].astype(np.int32) for nth in neighbours.T)
        tied = rng.permutation(np.argwhere((votes == np.max(votes, axis=1, keepdims=True))[rows]))
        new[:, at] = levels[tied[np.unique(tied[:, 0], return_index=True)[1], 1]]
    return new


def _neighbours(numbers: Floats, flags: list[np.ndarray], k: int) -> Ints:
    """The `k` nearest other rows. A change of category is as far as the median deviation."""
    points = numbers
    if flags:
        deviation = np.median(np.sqrt(mean_variance_axis(sparse.csr_array(numbers), axis=0)[1]))
        points = np.hstack([numbers, np.hstack(flags) * (deviation / np.sqrt(2))])
    if len(points) <= _SAME_TIES and flags:
        return _nearest(sparse.csr_matrix(points), k, "auto")
    if len(points) <= EXACT_ROWS:
        return _nearest(points, k, "brute" if flags else "auto")
    neighbours = np.empty((len(points), k), np.int64)
    for cell in _cells(points, np.arange(len(points)), max(_CELL_ROWS, 2 * k + 2)):
        neighbours[cell] = cell[_nearest(points[cell], k, "brute")]
    return neighbours


def _nearest(points: Floats | sparse.csr_matrix, k: int, algorithm: str) -> Ints:
    search = NearestNeighbors(n_neighbors=k + 1, algorithm=algorithm).fit(points)
    return search.kneighbors(points, return_distance=False)[:, 1:]


def _cells(points: Floats, rows: Ints, most: int) -> Iterator[Ints]:
    """The rows, halved along their most varied column until no part has more than `most`."""
    if len(rows) <= most:
        yield rows
        return
    widest = points[rows].var(axis=0).argmax()
    for half in np.array_split(rows[np.argsort(points[rows, widest], kind="stable")], 2):
        yield from _cells(points, half, most)
