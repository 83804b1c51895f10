"""Paired tests, corrections and ranks, for scores where higher is better."""

from qverdict.stats.corrections import holm
from qverdict.stats.estimate import Estimate, TTestResult
from qverdict.stats.ranks import (
    ControlComparison,
    FriedmanResult,
    compare_to_control,
    friedman_test,
    nemenyi_critical_difference,
)
from qverdict.stats.t_test import corrected_t_test
from qverdict.stats.verdict import FoldScores, Judgement, Verdict, judge, verdicts
from qverdict.stats.wilcoxon import WilcoxonResult, smallest_wilcoxon_p, wilcoxon_signed_rank

__all__ = [
    "ControlComparison",
    "Estimate",
    "FoldScores",
    "FriedmanResult",
    "Judgement",
    "TTestResult",
    "Verdict",
    "WilcoxonResult",
    "compare_to_control",
    "corrected_t_test",
    "friedman_test",
    "holm",
    "judge",
    "nemenyi_critical_difference",
    "smallest_wilcoxon_p",
    "verdicts",
    "wilcoxon_signed_rank",
]
