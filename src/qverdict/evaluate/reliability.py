"""The points of a reliability diagram."""

import numpy as np
import pandas as pd

from qverdict.arrays import Floats, Ints


def reliability_curve(labels: Ints, probabilities: Floats, bins: Ints) -> pd.DataFrame:
    """A row per occupied bin: `bin, n, mean_probability, positive_rate`."""
    sizes = np.bincount(bins)
    occupied = np.flatnonzero(sizes)
    n = sizes[occupied]
    return pd.DataFrame(
        {
            "bin": occupied,
            "n": n,
            "mean_probability": np.bincount(bins, weights=probabilities)[occupied] / n,
            "positive_rate": np.bincount(bins, weights=labels)[occupied] / n,
        }
    )
