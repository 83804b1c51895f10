"""Findings in words, for the console and the report alike."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from qverdict.config.settings import Study

FEW_POSITIVES = 10
EARNS = "Does the quantum layer earn its parameters?"


def question(study: Study) -> str:
    """What the answers are to. A classical model's yes must not read as the quantum layer's."""
    quantum = study.controls and all(model in study.controls for model, _ in study.pairs)
    return EARNS if quantum else "How do the models compare?"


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
    caveat = ", but the adjusted tests do not settle it" if low > 0 or high < margin else ""
    return f"Open: the data allows {span}{caveat}."


def sweep_caution(members: Sequence[Mapping[Any, Any]]) -> list[str]:
    """Of rows of `sweep.csv`. Only the best member gets a sentence, which would hide the rest."""
    withheld = [row["caution"] for row in members if isinstance(row["caution"], str)]
    return [
        f"{len(withheld)} of {len(members)} stay open because a model did not train, as sweep.csv "
        f"says of each. For one, {first}"
        for first in withheld[:1]
    ]


def threshold_caution(dataset: str, fewest_positives: int) -> list[str]:
    if not 0 < fewest_positives < FEW_POSITIVES:  # With none, no threshold is chosen.
        return []
    return [
        f"{dataset}: as few as {fewest_positives} validation positives in a fold. With under "
        f"{FEW_POSITIVES}, thresholds are mostly noise; a lower validation_folds gives more."
    ]
