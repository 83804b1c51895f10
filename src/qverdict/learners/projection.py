"""`encoder: pca`: the leading principal components of a fold's real training rows."""

from typing import NamedTuple, Self

import numpy as np
from sklearn.decomposition import PCA

from qverdict.arrays import Floats


class Projection(NamedTuple):
    """An affine map to uncorrelated inputs of unit variance."""

    weight: Floats
    bias: Floats

    @classmethod
    def fit(cls, inputs: Floats, n_components: int) -> Self:
        """Where a fold's rows span fewer directions, the spare components are 0."""
        pca = PCA(min(n_components, *inputs.shape), svd_solver="covariance_eigh")
        variances = pca.fit(inputs.astype(np.float64)).explained_variance_
        spreads = np.where(variances > 1e-10 * variances[0], np.sqrt(variances), np.inf)
        weight = np.zeros((inputs.shape[1], n_components))
        weight[:, : len(spreads)] = pca.components_.T / spreads
        return cls(weight, -pca.mean_ @ weight)

    def __call__(self, inputs: Floats) -> Floats:
        return (inputs @ self.weight + self.bias).astype(np.float32)
