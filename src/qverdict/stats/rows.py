"""The standard error of a difference, from what each test row adds to it."""

import math
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Floats
from qverdict.stats.estimate import Estimate
from qverdict.stats.samples import ROUND_OFF


class RowScores(NamedTuple):
    """One model's out-of-fold score, taken apart by row.

    Parameters
    ----------
    scores
        The score of each repeat, averaged over seeds.
    shares
        Repeats x units: what each unit adds to that score. A unit is a row, or a set of rows that
        folds keep together.
    """

    scores: Floats
    shares: Floats

    def minus(self, other: "RowScores") -> "RowScores":
        """The paired difference from another model on the same folds."""
        return RowScores(self.scores - other.scores, self.shares - other.shares)

    def estimate(self) -> Estimate:
        """The mean score, with its standard error."""
        n_repeats, n_units = self.shares.shape
        rows = n_units * self.shares.mean(axis=0).var(ddof=1)
        luck = self.scores.var(ddof=1) / n_repeats if n_repeats > 1 else 0.0
        # Doubled, since each row also trains the models that score the others.
        error = math.sqrt(2 * rows + luck)
        return Estimate(float(np.mean(self.scores)), error * (error > ROUND_OFF), n_units - 1)
