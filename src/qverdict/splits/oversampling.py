"""Synthetic minority rows, from training rows alone."""

import numpy as np
from imblearn.over_sampling import SMOTE, SMOTENC, RandomOverSampler

from qverdict.arrays import Floats, Ints


def with_synthetic_rows(
    encoded: Floats,
    labels: Ints,
    n_numeric: int,
    seed: int,
    *,
    k_neighbors: int,
    sampling_strategy: float,
) -> tuple[Floats, Ints]:
    """The real rows, then the synthetic ones. Columns past `n_numeric` are category codes."""
    counts = np.bincount(labels, minlength=2)
    rare, wanted = int(counts.argmin()), int(counts.max() * sampling_strategy)
    if wanted <= counts[rare]:
        return encoded, labels
    shared = {"sampling_strategy": {rare: wanted}, "random_state": seed}
    neighbours = min(k_neighbors, int(counts[rare]) - 1)
    categorical = list(range(n_numeric, encoded.shape[1]))
    if n_numeric == 0 or neighbours == 0:
        sampler = RandomOverSampler(**shared)
    elif categorical:
        sampler = SMOTENC(categorical, k_neighbors=neighbours, **shared)
    else:
        sampler = SMOTE(k_neighbors=neighbours, **shared)
    return sampler.fit_resample(encoded, labels)
