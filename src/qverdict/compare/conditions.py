"""The same verdicts under noise, with finite shots, and from fewer training rows."""

import math
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from qverdict.arrays import Floats
from qverdict.compare.comparisons import compare, compare_family
from qverdict.compare.evidence import Evidence
from qverdict.compare.scores import Cell, Scores, by_fold
from qverdict.stats import Judgement, WilcoxonResult, wilcoxon_signed_rank
from qverdict.storage.records import Row
from qverdict.tasks import Task
from qverdict.training.diagnosis import Attainment

ByLevel = Mapping[float, Mapping[Cell, Evidence]]
JUDGED = (*Judgement._fields, "metric", "caution")


def device_scores(predictions: pd.DataFrame, task: Task, metric: str) -> pd.DataFrame:
    """One model's scores in each run at each level."""
    scored, rows = task.scored(predictions), []
    is_test = predictions["split"].eq("test").to_numpy()
    names = [
        name for name in dict.fromkeys([metric, "mcc", "average_precision"]) if name in task.metrics
    ]
    for (level, fold, _), at in predictions.groupby(
        ["level", "fold", "seed_index"]
    ).indices.items():
        validation, test = scored.take(at[~is_test[at]]), scored.take(at[is_test[at]])
        row = {"level": level, "fold": fold} | {
            name: task.metrics[name].score(test) for name in names
        }
        if "mcc" in names and len(validation.labels):
            # Noise shrinks expectations and so shifts logits. A rule chosen again on noisy
            # validation rows tells lost information from a stale threshold.
            again = task.fit_rule(*validation[:2], validation.labels).decide(test.scores)
            row["mcc_rethresholded"] = task.metrics["mcc"].score(test._replace(decisions=again))
        rows.append(row)
    return pd.DataFrame(rows)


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
        (row.dataset, row.model, level): row._asdict()
        for level, evidence in noisy.items()
        for family in scores.study.in_families(controls.items())
        for row in compare_family(scores, {**of_controls, **evidence}, family)
    }
    for (dataset, hybrid), runs in measured.items():
        if not scores.has(dataset, hybrid, controls[hybrid]):
            continue
        control = scores.complete[dataset, controls[hybrid]]
        for level, of_level in runs.groupby("level"):
            metric = scores.ranked_by(dataset)
            test = _beats(scores, dataset, by_fold(of_level, metric), by_fold(control, metric))
            rows.append(
                {
                    "dataset": dataset,
                    "model": hybrid,
                    axis: int(level) if axis == "shots" else level,
                    "hybrid_mcc_mean": _mean(of_level, "mcc"),
                    "control_mcc_mean": _mean(control, "mcc"),
                    "p_hybrid_better": test.p_value,
                    "min_p": test.min_p_value,
                    "hybrid_mcc_rethresholded_mean": _mean(of_level, "mcc_rethresholded"),
                    "hybrid_average_precision_mean": _mean(of_level, "average_precision"),
                    "control_average_precision_mean": _mean(control, "average_precision"),
                    "hybrid_score": _mean(of_level, scores.metric_name(dataset)),
                    "control_score": _mean(control, scores.metric_name(dataset)),
                    **{name: judged[dataset, hybrid, level][name] for name in JUDGED},
                }
            )
    return pd.DataFrame(rows)


def summarise_noise(scores: Scores, noise: pd.DataFrame) -> pd.DataFrame:
    """Whether each hybrid was ahead without noise, and the first level at which it no longer is."""
    alpha, rows = scores.study.alpha, []
    for (dataset, hybrid), levels in (
        noise.groupby(["dataset", "model"], sort=False) if len(noise) else ()
    ):
        pair = (
            scores.by_fold(dataset, name, scores.ranked_by(dataset))
            for name in (hybrid, scores.study.controls[hybrid])
        )
        better = bool(_beats(scores, dataset, *pair).p_value < alpha)
        lost = levels.loc[~(levels["p_hybrid_better"] < alpha), "noise_level"].tolist()
        rows.append((dataset, hybrid, better, lost[0] if better and lost else None))
    return pd.DataFrame(rows, columns=["dataset", "model", "better_noiseless", "lost_at"])


def attainments(cell: Cell, predictions: pd.DataFrame) -> pd.DataFrame:
    """How far one model's training got in each run at each size."""
    runs = predictions.drop_duplicates(["level", "fold", "seed_index"])
    return runs[["level", *Attainment._fields]].assign(dataset=cell[0], model=cell[1])


def learning_curves(
    scores: Scores, by_size: ByLevel, attained: Mapping[Cell, pd.DataFrame]
) -> pd.DataFrame:
    """Each of the study's pairs at each size, cautioned by how training went at that size."""
    rows: list[Row] = []
    for size, found in by_size.items():
        evidence = {cell: each._replace(n_train=size) for cell, each in found.items()}
        runs = pd.concat(each[each["level"] == size] for each in attained.values())
        for row in (row for row in compare(replace(scores, runs=runs), evidence) if row.verdict):
            pair = row.model, row.against
            a, b = (evidence[str(row.dataset), name].by_row.scores.mean() for name in pair)
            rows.append(
                {"dataset": row.dataset, "model": row.model, "against": row.against}
                | {"train_size": int(size), "model_score": a, "against_score": b}
                | {name: getattr(row, name) for name in JUDGED}
            )
    return pd.DataFrame(sorted(rows, key=lambda row: list(scores.profiles).index(row["dataset"])))


def _mean(runs: pd.DataFrame, metric: str) -> float:
    return float(by_fold(runs, metric).mean()) if metric in runs else math.nan


def _beats(scores: Scores, dataset: str, hybrid: Floats, control: Floats) -> WilcoxonResult:
    a, b = (scores.first_repeat(dataset, each) for each in (hybrid, control))
    return wilcoxon_signed_rank(a, b, "greater")
