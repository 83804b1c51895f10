"""Findings in words, for the console and the report alike."""

import math
from collections.abc import Mapping
from typing import Any

FEW_POSITIVES = 10


def explain(comparison: Mapping[str, Any], margin: float) -> str:
    """What a row of `comparisons.csv` means, as the rest of a sentence that its verdict starts."""
    verdict, gap = comparison["verdict"], comparison["difference"]
    if not isinstance(verdict, str):
        return "some of its runs failed"
    if comparison["ci_low"] is None or math.isnan(comparison["ci_low"]):
        return f"the difference was {gap:+.3f} on every fold, which leaves nothing to test"
    span = f"{comparison['ci_low']:+.3f} to {comparison['ci_high']:+.3f}"
    if verdict == "inconclusive":
        # The interval is unadjusted and narrower than the test, so it can miss 0.
        one_sided = comparison["ci_low"] > 0 or comparison["ci_high"] < 0
        caveat = f" (adj. p {comparison['p_holm']:.2g})" if one_sided else ""
        return f"the data allows a difference from {span}{caveat}"
    if verdict == "equivalent":
        return f"within {margin:g} of each other ({span})"
    return f"by {abs(gap):.3f} ({span}), adjusted p = {comparison['p_holm']:.2g}"


def threshold_caution(dataset: str, fewest_positives: int) -> list[str]:
    if fewest_positives >= FEW_POSITIVES:
        return []
    return [
        f"{dataset}: as few as {fewest_positives} validation positives in a fold. With under "
        f"{FEW_POSITIVES}, thresholds are mostly noise; a lower validation_folds gives more."
    ]
