"""scikit-learn's `pairwise_kernels` calls a kernel on one pair of rows at a time."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import pairwise_kernels

from qverdict.errors import InputError
from qverdict.kernels import QuantumKernel


def test_a_projected_kernel_takes_no_gamma_from_a_single_row():
    X = np.random.default_rng(0).normal(size=(5, 2))
    kernel = QuantumKernel("iqp", 2, kernel="projected")
    with pytest.raises(InputError, match="Set gamma"):
        pairwise_kernels(X, metric=kernel)
    whole = kernel(X)
    kernel.set_params(gamma=kernel.gamma_on(kernel.embed(X)))
    np.testing.assert_allclose(pairwise_kernels(X, metric=kernel), whole, atol=1e-12)
