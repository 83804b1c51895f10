"""A sweep's members side by side, each against its own control."""

import math
from collections.abc import Sequence

import pandas as pd

from qverdict.compare.comparisons import Comparison
from qverdict.compare.scores import Scores
from qverdict.stats import Estimate


def sweep_table(scores: Scores, comparisons: Sequence[Comparison]) -> pd.DataFrame:
    """`best` marks the largest lead. The intervals hold for all members at once, so also for it."""
    study, rows = scores.study, []
    judged = {(row.dataset, row.model, row.against): row for row in comparisons if row.verdict}
    for dataset in scores.profiles:
        for name, members in study.sweeps.items():
            found = [
                judged[key] for m in members if (key := (dataset, m, study.controls[m])) in judged
            ]
            best = max(found, key=lambda row: (not row.caution, row.difference), default=None)
            for row in found:
                estimate = Estimate(row.difference, row.standard_error or math.nan, row.degrees)
                low, high = estimate.bounds(study.alpha / len(members))
                own, control = (
                    scores.by_fold(dataset, m, row.metric).mean() for m in (row.model, row.against)
                )
                rows.append(
                    {"dataset": dataset, "sweep": name, "model": row.model, **members[row.model]}
                    | {"score": own, "control_score": control, "difference": row.difference}
                    | {"ci_low": low, "ci_high": high, "p_holm": row.p_holm, "verdict": row.verdict}
                    | {"answer": row.answer, "caution": row.caution, "best": row is best}
                )
    return pd.DataFrame(rows)
