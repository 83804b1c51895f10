"""The standard error of a cross-validated difference, from what each test row adds to it."""

import math
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Floats
from qverdict.stats.estimate import Estimate
from qverdict.stats.samples import ROUND_OFF

# One row that differs tells as much as one fold of five that does.
_FEWEST_DEGREES = 4
# As Agresti and Coull add two successes and two failures to a proportion.
_UNSEEN_ROWS = 2
# Their variance is taken from all rows, and differs little from table to table.
_UNSEEN_DEGREES = 50


class Variance(NamedTuple):
    """The variance of one repeat's score, by source.

    Parameters
    ----------
    steady
        From what the test rows add in every repeat. Only more rows lower it.
    redrawn
        From what they add in one repeat and not in another. A single repeat has it all here.
    luck
        From fits that turn out better or worse on all rows alike.
    row_degrees
        The degrees of freedom of the first two.
    n_splits
        The folds in a repeat. 1 means a fixed test set, whose rows never train.
    unseen
        From hard rows that a table with few of a class may happen to lack.
    step
        The least by which one repeat's score moves.
    """

    steady: float
    redrawn: float
    luck: float
    row_degrees: float
    n_splits: int
    unseen: float = 0.0
    step: float = 0.0

    def of_mean(self, difference: float, n_repeats: int) -> Estimate:
        """The estimate whose value is `difference`, a mean over `n_repeats`."""
        redrawn, luck = self.redrawn / n_repeats, self.luck / n_repeats
        # Each row also trains the models that score the others. That can double the rows'
        # variance, but only as far as predictions change with the training rows.
        crossing = min(self.steady * (self.n_splits > 1) + redrawn / 2, 2 * self.redrawn)
        rows = self.steady + redrawn + crossing
        if math.sqrt(rows + luck) <= ROUND_OFF:
            return Estimate(difference, 0.0, self.row_degrees)
        rounding = (self.step / n_repeats) ** 2 / 12
        parts = [rows, luck, self.unseen, rounding]
        degrees = [
            self.row_degrees,
            max(n_repeats * self.n_splits - 1, 1),
            _UNSEEN_DEGREES,
            math.inf,
        ]
        return Estimate(difference, math.sqrt(sum(parts)), pooled_degrees(parts, degrees))

    def with_more_rows(self, factor: float) -> "Variance":
        """What `factor` times the units would leave, if the fits stayed as they are."""
        return self._replace(
            steady=self.steady / factor,
            redrawn=self.redrawn / factor,
            row_degrees=self.row_degrees * factor,
            unseen=self.unseen / factor**2,
            step=self.step / factor**2,
        )


class RowScores(NamedTuple):
    """One model's out-of-fold score, taken apart by row.

    Parameters
    ----------
    scores
        The score of each repeat, averaged over seeds.
    shares
        Repeats x units: how far each unit moves that score, from a mean of 0. A unit is a row, or
        a set of rows that folds keep together.
    fold_shares
        Repeats x folds: the same for each fold's test rows together.
    look_alikes
        Repeats x rows, for a metric of ranks: the share of a row that scores like each but is of
        another class, weighted to add up to one such row a class.
    step
        The least by which one repeat's score moves.
    """

    scores: Floats
    shares: Floats
    fold_shares: Floats
    look_alikes: Floats = np.zeros((1, 0))
    step: float = 0.0

    def minus(self, other: "RowScores") -> "RowScores":
        """The paired difference from `other`, a model on the same folds."""
        pairs = zip(self[:-1], other[:-1], strict=True)
        scores, shares, fold_shares, look_alikes = (mine - theirs for mine, theirs in pairs)
        return RowScores(scores, shares, fold_shares, look_alikes, self.step)

    def estimate(self) -> Estimate:
        """The mean score, with its standard error."""
        return self.variance().of_mean(float(self.scores.mean()), len(self.scores))

    def variance(self) -> Variance:
        """Where the score's variance comes from."""
        n_repeats, n_splits = self.fold_shares.shape
        squares = np.square(self.shares.mean(axis=0))
        of_one = float(np.square(self.shares).sum()) / n_repeats
        redrawn = float(self.shares.var(axis=0, ddof=1).sum()) if n_repeats > 1 else of_one
        # Luck is how much more the folds and the repeats differ than their rows explain.
        among_folds = n_splits * np.square(self.fold_shares).sum()
        among_repeats = np.square(self.scores - self.scores.mean()).sum()
        explained = n_repeats * (n_splits - 1) * of_one + (n_repeats - 1) * redrawn
        luck = (among_folds + among_repeats - explained) / max(n_repeats * n_splits - 1, 1)
        steady = squares.sum() - redrawn / n_repeats
        unseen = _UNSEEN_ROWS * float(np.square(self.look_alikes.mean(axis=0)).sum())
        return Variance(
            max(steady, 0.0),
            redrawn,
            max(luck, 0.0),
            _degrees(squares),
            n_splits,
            unseen,
            self.step,
        )


def pooled_degrees(variances: list[float], degrees: list[float]) -> float:
    """Satterthwaite's degrees of freedom for a sum of independent variances."""
    return float(sum(variances) ** 2 / np.divide(np.square(variances), degrees).sum())


def _degrees(squares: Floats) -> float:
    """Few, when a few positives or a few large groups make most of the sum of `squares`."""
    most, scatter = max(len(squares) - 1, 1), len(squares) * squares.var()
    matched = 2 * squares.sum() ** 2 / scatter if scatter else most
    return float(min(max(matched, _FEWEST_DEGREES), most))
