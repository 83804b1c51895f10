"""From estimates to words: better, worse, equivalent or inconclusive; yes, no or open."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qverdict.errors import InputError
from qverdict.stats.corrections import holm
from qverdict.stats.estimate import Estimate
from qverdict.stats.samples import ROUND_OFF, check_alpha, paired_differences
from qverdict.stats.t_test import fold_mean

Word = Literal["better", "worse", "equivalent", "inconclusive"]
Answer = Literal["yes", "no", "open"]


class Judgement(NamedTuple):
    """How one model compares with another.

    Parameters
    ----------
    difference, standard_error
        As in the `Estimate`.
    ci_low, ci_high
        The unadjusted 1 - 2 alpha interval.
    p, p_holm
        Two-sided, before and after Holm's correction.
    verdict
        "better", "worse", "equivalent" or "inconclusive"; None for a dataset that failed.
    answer
        "yes" if it is better, "no" if a gain of the margin is ruled out, and else "open".
    """

    difference: float = math.nan
    standard_error: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    p: float = math.nan
    p_holm: float = math.nan
    verdict: Word | None = None
    answer: Answer | None = None


def judge(
    estimates: Sequence[Estimate | None],
    *,
    alpha: float,
    margin: float,
    learned: Sequence[bool] | None = None,
) -> list[Judgement]:
    """Judge a family of estimates, with Holm's correction.

    Parameters
    ----------
    estimates
        One for each dataset. None stands for one that failed: it keeps its place in the family
        and gets no verdict.
    alpha
        The level of every test.
    margin
        The smallest difference that matters.
    learned
        For each estimate, whether both models beat chance. Two that learned nothing score alike,
        which says nothing of either, so they are never equivalent.
    """
    check_alpha(alpha, below=0.5)
    if not margin >= 0:
        raise InputError(f"The equivalence margin must be 0 or more, not {margin}.")
    tests = np.array([_p_values(each, margin) for each in estimates]).reshape(-1, 3)
    adjusted = np.column_stack([holm(family) for family in tests.T])
    judgements = []
    for at, gap in enumerate(estimates):
        if gap is None:
            judgements.append(Judgement())
            continue
        different, close, small = adjusted[at] < alpha
        (low, high), able = gap.bounds(alpha), learned is None or learned[at]
        if not gap.standard_error:
            low = high = math.nan
            close = small = able and abs(gap.difference) <= ROUND_OFF
        word: Word = "inconclusive"
        answer: Answer = "open"
        if different:
            word, answer = ("better", "yes") if gap.difference > 0 else ("worse", "no")
        else:
            word, answer = "equivalent" if close and able else word, "no" if small else answer
        p_values = float(tests[at, 0]), float(adjusted[at, 0])
        judgements.append(Judgement(*gap[:2], low, high, *p_values, word, answer))
    return judgements


def _p_values(gap: Estimate | None, margin: float) -> tuple[float, float, float]:
    """For a difference; for one within the margin; and for a gain below it."""
    if gap is None:
        return math.nan, math.nan, math.nan
    above, below = gap.test(-margin, "greater").p_value, gap.test(margin, "less").p_value
    return gap.test(0, "two-sided").p_value, max(above, below), below


class FoldScores(NamedTuple):
    """Two models' scores on the same folds.

    Parameters
    ----------
    a, b
        A score for each fold.
    n_train, n_test
        The mean number of rows in a fold's training part, and in its test part.
    """

    a: ArrayLike
    b: ArrayLike
    n_train: float
    n_test: float

    def estimate(self) -> Estimate:
        """The mean of a - b, with the corrected t-test's standard error."""
        return fold_mean(paired_differences(self.a, self.b, at_least=2), self.n_train, self.n_test)

    def beat(self, chance: float, alpha: float) -> bool:
        """Whether both models' lower bounds at `alpha` lie above the score of `chance`."""
        means = (fold_mean(np.asarray(s, np.float64), *self[2:]) for s in (self.a, self.b))
        return all(mean.bounds(alpha)[0] > chance for mean in means)


class Verdict(NamedTuple):
    """How a compares with b by the corrected t-test.

    Parameters
    ----------
    difference
        The mean of a - b.
    ci_low, ci_high
        The unadjusted 1 - 2 alpha interval.
    p, p_holm
        Two-sided, before and after Holm's correction.
    verdict
        "better", "worse", "equivalent" or "inconclusive"; None for a dataset that failed.
    """

    difference: float
    ci_low: float
    ci_high: float
    p: float
    p_holm: float
    verdict: Word | None


def verdicts(pairs: Sequence[FoldScores | None], *, alpha: float, margin: float) -> list[Verdict]:
    """Judge one pair of models on each dataset by the corrected t-test, as one Holm family.

    Parameters
    ----------
    pairs
        The fold scores on each dataset, where chance scores 0; None for a dataset that failed.
    alpha, margin
        As for `judge`.
    """
    check_alpha(alpha, below=0.5)
    estimates = [pair and pair.estimate() for pair in pairs]
    learned = [pair is not None and pair.beat(0, alpha) for pair in pairs]
    judgements = judge(estimates, alpha=alpha, margin=margin, learned=learned)
    return [Verdict(*(getattr(each, name) for name in Verdict._fields)) for each in judgements]
