import os

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

import numpy as np  # noqa: E402
import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def _imbalanced(n_rows=240, n_features=4, n_positives=48, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n_rows) < n_positives).astype(int)
    return rng.normal(size=(n_rows, n_features)) + 1.2 * labels[:, None], labels


@pytest.fixture(scope="session")
def imbalanced():
    """Makes `(X, y)` in which the positives are rare and can be learned."""
    return _imbalanced


def pytest_collection_modifyitems(items):
    """Whole runs go first, so that quick tests fill the time in which they wait."""
    slow = ("workflow/", "test_docs", "test_package", "cli/", "report/")
    items.sort(key=lambda item: not any(part in item.nodeid.partition("::")[0] for part in slow))
