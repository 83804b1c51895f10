"""Findings in words, for the console and the report alike."""

import math
from collections.abc import Mapping
from typing import Any

FEW_POSITIVES = 10


def sentence(comparison: Mapping[str, Any], margin: float) -> str:
    """The answer in a row of `comparisons.csv`, as a paper can quote it."""
    verdict, gap = comparison["verdict"], comparison["difference"]
    if not isinstance(verdict, str):
        return "No answer: some of its runs failed."
    if isinstance(caution := comparison.get("caution"), str):
        return f"Open: {caution}"
    answer, low, high = comparison["answer"], comparison["ci_low"], comparison["ci_high"]
    if low is None or math.isnan(low):
        return f"{answer.title()}: the difference was always {gap:+.3f}."
    span = f"{low:+.3f} to {high:+.3f}"
    if answer == "yes":
        return f"Yes: it gains {gap:.3f} ({span})."
    if verdict == "worse":
        return f"No: it loses {-gap:.3f} ({span})."
    if answer == "no":
        return f"No: a gain of {margin:g} is ruled out ({span})."
    # The interval is unadjusted and narrower than the tests, so alone it can look decisive.
    caveat = ", which is not enough after correction" if low > 0 or high < margin else ""
    return f"Open: the data allows {span}{caveat}."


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
