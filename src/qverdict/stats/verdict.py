"""One plain answer per dataset: better, worse, equivalent or inconclusive."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qverdict.errors import InputError
from qverdict.stats.corrections import holm
from qverdict.stats.samples import ROUND_OFF, check_alpha, paired_differences
from qverdict.stats.t_test import FoldMean, fold_mean

Word = Literal["better", "worse", "equivalent", "inconclusive"]


class FoldScores(NamedTuple):
    """Two models' MCC on the same folds, and the mean size of a fold's two parts."""

    a: ArrayLike
    b: ArrayLike
    n_train: float
    n_test: float


class Verdict(NamedTuple):
    """How a compares with b. The interval is the unadjusted 1 - 2 alpha one."""

    difference: float
    ci_low: float
    ci_high: float
    p: float
    p_holm: float
    verdict: Word | None


class _Evidence(NamedTuple):
    """What one dataset shows, before the correction for its family."""

    gap: FoldMean | None = None
    p: float = math.nan
    p_equivalent: float = math.nan
    both_learned: bool = False


def verdicts(pairs: Sequence[FoldScores | None], *, alpha: float, margin: float) -> list[Verdict]:
    """Judge one pair of models on each dataset, as one Holm family.

    None stands for a dataset that failed: it keeps its slot in the family and gets no verdict.
    """
    check_alpha(alpha, below=0.5)
    if not margin >= 0:
        raise InputError(f"The equivalence margin must be 0 or more, not {margin}.")
    family = [_Evidence() if pair is None else _weigh(pair, alpha, margin) for pair in pairs]
    different = holm([evidence.p for evidence in family]).tolist()
    equivalent = holm([evidence.p_equivalent for evidence in family]).tolist()
    return [_judge(*each, alpha) for each in zip(family, different, equivalent, strict=True)]


def _weigh(pair: FoldScores, alpha: float, margin: float) -> _Evidence:
    a, b, n_train, n_test = pair
    gap = fold_mean(paired_differences(a, b, at_least=2), n_train, n_test)
    one_sided = gap.test(-margin, "greater").p_value, gap.test(margin, "less").p_value
    # Two models that both learned nothing score alike, which says nothing of either.
    means = (fold_mean(np.asarray(scores, dtype=np.float64), n_train, n_test) for scores in (a, b))
    both_learned = all(mean.bounds(alpha)[0] > 0 for mean in means)
    return _Evidence(gap, gap.test(0, "two-sided").p_value, max(one_sided), both_learned)


def _judge(evidence: _Evidence, p_holm: float, p_equivalent_holm: float, alpha: float) -> Verdict:
    gap = evidence.gap
    if gap is None:
        return Verdict(math.nan, math.nan, math.nan, math.nan, math.nan, None)
    close = p_equivalent_holm < alpha if gap.error else abs(gap.mean) <= ROUND_OFF
    word: Word = "inconclusive"
    if p_holm < alpha:
        word = "better" if gap.mean > 0 else "worse"
    elif close and evidence.both_learned:
        word = "equivalent"
    low, high = gap.bounds(alpha) if gap.error else (math.nan, math.nan)
    return Verdict(gap.mean, low, high, evidence.p, p_holm, word)
