"""Hybrids under noise or finite shots, against their noise-free controls."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from qverdict.compare.scores import Scores, by_fold
from qverdict.stats import wilcoxon_signed_rank

SWEEP_COLUMNS = (
    "hybrid_mcc_mean",
    "control_mcc_mean",
    "p_hybrid_better",
    "min_p",
    "hybrid_mcc_rethresholded_mean",
    "hybrid_average_precision_mean",
    "control_average_precision_mean",
)
NOISE_SUMMARY_COLUMNS = ("dataset", "model", "better_noiseless", "lost_at")


def sweep(
    scores: Scores, measured: pd.DataFrame, axis: str, levels: Sequence[float]
) -> list[dict[str, Any]]:
    """A row per dataset, hybrid and level of `axis`, from a row per run and level."""
    rows = []
    for (dataset, hybrid), runs in scores.complete_cells(measured, len(levels)).items():
        control = dataset, scores.controls[hybrid]
        if not scores.has(dataset, hybrid, control[1]):
            continue
        for level, noisy in runs.groupby(axis):
            mcc = by_fold(noisy, "mcc")
            test = _beats(scores, mcc, scores.fold_mcc[control])
            values = (
                mcc.mean(),
                scores.fold_mcc[control].mean(),
                test.p_value,
                test.min_p_value,
                noisy["mcc_rethresholded"].mean(),
                noisy["average_precision"].mean(),
                scores.complete[control]["average_precision"].mean(),
            )
            named = dict(zip(SWEEP_COLUMNS, map(float, values), strict=True))
            rows.append({"dataset": dataset, "model": hybrid, axis: level, **named})
    return rows


def summarise_noise(scores: Scores, noise: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Whether each hybrid was ahead without noise, and the first level at which it no longer is."""
    alpha, rows = scores.protocol.alpha, {}
    for row in noise:
        cell = dataset, hybrid = row["dataset"], row["model"]
        if cell not in rows:
            control = scores.fold_mcc[dataset, scores.controls[hybrid]]
            better = bool(_beats(scores, scores.fold_mcc[cell], control).p_value < alpha)
            rows[cell] = dict(zip(NOISE_SUMMARY_COLUMNS, (*cell, better, None), strict=True))
        found = rows[cell]
        if (
            found["better_noiseless"]
            and found["lost_at"] is None
            and not row["p_hybrid_better"] < alpha
        ):
            found["lost_at"] = row["noise_level"]
    return list(rows.values())


def _beats(scores: Scores, hybrid: Any, control: Any) -> Any:
    return wilcoxon_signed_rank(
        scores.first_repeat(hybrid), scores.first_repeat(control), "greater"
    )
