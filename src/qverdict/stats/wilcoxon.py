"""The Wilcoxon signed-rank test, exact also with ties."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qverdict.arrays import Floats
from qverdict.errors import InputError
from qverdict.stats.samples import ROUND_OFF, Alternative, choose_tail, midranks, paired_differences

# The exact distribution takes time cubic in the pairs: seconds at this size.
MAX_PAIRS = 2000


class WilcoxonResult(NamedTuple):
    """What `wilcoxon_signed_rank` returns.

    Parameters
    ----------
    statistic, p_value
        W+, the sum of the ranks where a is ahead, and its exact p.
    min_p_value
        The smallest p that this many pairs could give.
    rank_biserial
        From -1 (b always ahead) to 1 (a always ahead).
    n_pairs
        Those with a non-zero difference.
    """

    statistic: float
    p_value: float
    min_p_value: float
    rank_biserial: float
    n_pairs: int


def wilcoxon_signed_rank(
    a: ArrayLike, b: ArrayLike, alternative: Alternative = "two-sided"
) -> WilcoxonResult:
    """Test whether a - b is symmetric about 0.

    Zero differences are dropped. If all are zero, the statistic and p are NaN.

    Parameters
    ----------
    a, b
        Two models' scores on the same folds or datasets.
    alternative
        "two-sided", "greater" (a is ahead) or "less".
    """
    differences = paired_differences(a, b, at_least=1)
    differences = differences[np.abs(differences) > ROUND_OFF]
    n_pairs = differences.size
    smallest = smallest_wilcoxon_p(n_pairs, alternative)
    if n_pairs == 0:
        return WilcoxonResult(math.nan, math.nan, smallest, 0.0, 0)
    if n_pairs > MAX_PAIRS:
        raise InputError(
            f"The exact Wilcoxon test takes at most {MAX_PAIRS:,} pairs, not {n_pairs:,}. "
            "At that size the normal approximation of scipy.stats.wilcoxon is as good."
        )
    ranks = midranks(np.abs(differences))
    ahead, behind = float(ranks[differences > 0].sum()), float(ranks[differences < 0].sum())
    # The distribution is symmetric, so its shorter tail gives both one-sided p-values.
    chances = _chances_up_to(min(ahead, behind), ranks)
    near, far = chances.sum(), 1 - chances[:-1].sum()
    less, greater = (near, far) if ahead <= behind else (far, near)
    p_value = choose_tail(alternative, less=less, greater=greater)
    return WilcoxonResult(ahead, p_value, smallest, (ahead - behind) / (ahead + behind), n_pairs)


def smallest_wilcoxon_p(n_pairs: int, alternative: Alternative = "two-sided") -> float:
    """The p-value when every difference has the same sign.

    Parameters
    ----------
    n_pairs
        How many differences there are.
    alternative
        "two-sided", "greater" or "less".
    """
    if n_pairs < 0:
        raise InputError(f"n_pairs must be 0 or more, not {n_pairs}.")
    return choose_tail(alternative, less=0.5**n_pairs, greater=0.5**n_pairs)


def _chances_up_to(statistic: float, ranks: Floats) -> Floats:
    """The chance of each rank sum 0, 0.5, ..., `statistic` when every sign is a coin toss."""
    chances = np.zeros(round(2 * statistic) + 1)
    chances[0], reach = 1.0, 1
    for step in np.sort(2 * ranks).astype(int):
        reach += step
        reachable = chances[:reach]
        reachable[step:] += reachable[:-step]
        reachable *= 0.5
    return chances
