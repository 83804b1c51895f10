"""The same verdicts under noise, with finite shots, and from fewer training rows."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from qverdict.arrays import Floats
from qverdict.compare.comparisons import compare_pair
from qverdict.compare.evidence import Evidence
from qverdict.compare.scores import Cell, Scores, by_fold
from qverdict.metrics import best_threshold
from qverdict.stats import Judgement, WilcoxonResult, wilcoxon_signed_rank
from qverdict.tasks import BINARY

ByLevel = Mapping[float, Mapping[Cell, Evidence]]
_JUDGED = (*Judgement._fields, "metric", "caution")


def device_scores(predictions: pd.DataFrame) -> pd.DataFrame:
    """One model's scores in each run at each level."""
    scored, rows = BINARY.scored(predictions), []
    is_test = predictions["split"].eq("test").to_numpy()
    for (level, fold, _), at in predictions.groupby(
        ["level", "fold", "seed_index"]
    ).indices.items():
        validation, test = scored.take(at[~is_test[at]]), scored.take(at[is_test[at]])
        # Noise shrinks expectations and so shifts logits. A threshold chosen again on noisy
        # validation rows tells lost information from a stale threshold.
        again = test._replace(decisions=test.scores > best_threshold(*validation[:2]).cut)
        mcc, precision = (BINARY.metrics[name].score for name in ("mcc", "average_precision"))
        rows.append((level, fold, mcc(test), mcc(again), precision(test)))
    columns = ["level", "fold", "mcc", "mcc_rethresholded", "average_precision"]
    return pd.DataFrame(rows, columns=columns)


def sweep(
    scores: Scores,
    clean: Mapping[Cell, Evidence],
    noisy: ByLevel,
    measured: Mapping[Cell, pd.DataFrame],
    axis: str,
) -> pd.DataFrame:
    """Hybrids at each level against clean controls; `measured` is by `device_scores`."""
    controls, rows = scores.study.controls, []
    of_controls = {cell: each for cell, each in clean.items() if cell[1] in controls.values()}
    judged = {
        (row.dataset, hybrid, level): row._asdict()
        for level, evidence in noisy.items()
        for hybrid, control in controls.items()
        for row in compare_pair(scores, {**of_controls, **evidence}, hybrid, control)
    }
    for (dataset, hybrid), runs in measured.items():
        if not scores.has(dataset, hybrid, controls[hybrid]):
            continue
        control = scores.complete[dataset, controls[hybrid]]
        for level, of_level in runs.groupby("level"):
            mcc, control_mcc = by_fold(of_level, "mcc"), by_fold(control, "mcc")
            test = _beats(scores, mcc, control_mcc)
            rows.append(
                {
                    "dataset": dataset,
                    "model": hybrid,
                    axis: int(level) if axis == "shots" else level,
                    "hybrid_mcc_mean": mcc.mean(),
                    "control_mcc_mean": control_mcc.mean(),
                    "p_hybrid_better": test.p_value,
                    "min_p": test.min_p_value,
                    "hybrid_mcc_rethresholded_mean": of_level["mcc_rethresholded"].mean(),
                    "hybrid_average_precision_mean": of_level["average_precision"].mean(),
                    "control_average_precision_mean": control["average_precision"].mean(),
                    **{name: judged[dataset, hybrid, level][name] for name in _JUDGED},
                }
            )
    return pd.DataFrame(rows)


def summarise_noise(scores: Scores, noise: pd.DataFrame) -> pd.DataFrame:
    """Whether each hybrid was ahead without noise, and the first level at which it no longer is."""
    alpha, rows = scores.study.alpha, []
    for (dataset, hybrid), levels in (
        noise.groupby(["dataset", "model"], sort=False) if len(noise) else ()
    ):
        pair = (scores.by_fold(dataset, name) for name in (hybrid, scores.study.controls[hybrid]))
        better = bool(_beats(scores, *pair).p_value < alpha)
        lost = levels.loc[~(levels["p_hybrid_better"] < alpha), "noise_level"].tolist()
        rows.append((dataset, hybrid, better, lost[0] if better and lost else None))
    return pd.DataFrame(rows, columns=["dataset", "model", "better_noiseless", "lost_at"])


def learning_curves(scores: Scores, by_size: ByLevel) -> pd.DataFrame:
    """Each of the study's pairs at each training size."""
    rows: list[dict[str, Any]] = []
    for size, found in by_size.items():
        evidence = {cell: each._replace(n_train=size) for cell, each in found.items()}
        for pair in scores.study.pairs:
            for row in (row for row in compare_pair(scores, evidence, *pair) if row.verdict):
                a, b = (evidence[str(row.dataset), name].by_row.scores.mean() for name in pair)
                rows.append(
                    {"dataset": row.dataset, "model": row.model, "against": row.against}
                    | {"train_size": int(size), "model_score": a, "against_score": b}
                    | {name: getattr(row, name) for name in _JUDGED}
                )
    return pd.DataFrame(sorted(rows, key=lambda row: list(scores.profiles).index(row["dataset"])))


def _beats(scores: Scores, hybrid: Floats, control: Floats) -> WilcoxonResult:
    return wilcoxon_signed_rank(
        scores.first_repeat(hybrid), scores.first_repeat(control), "greater"
    )
