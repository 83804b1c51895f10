"""A row per dataset and model."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from qverdict.compare.scores import Cell, Scores
from qverdict.stats import WilcoxonResult, holm, wilcoxon_signed_rank
from qverdict.storage.files import PathLike, write_table
from qverdict.storage.records import Row
from qverdict.storage.tables import whole_counts

COLUMNS = (
    "dataset",
    "model",
    "architecture",
    "n_samples",
    "n_positives",
    "n_folds",
    "n_parameters",
    "mcc_mean",
    "mcc_std",
    "n_seeds",
    "mcc_seed_std",
    "mcc_per_kparam",
    "brier_mean",
    "ece_mean",
    "fold_mcc",
    "train_seconds",
    "wilcoxon_p",
    "wilcoxon_p_holm",
    "wilcoxon_min_p",
    "rank_biserial",
)
OUR_COLUMNS = (
    "n_live_parameters",
    "roc_auc_mean",
    "average_precision_mean",
    "device",
    "status",
    "log",
    "task",
)


def summarise(scores: Scores) -> list[Row]:
    tests = _rank_tests(scores)
    means = [f"{name}_mean" for dataset in scores.profiles for name in scores.task(dataset).metrics]
    return [
        dict.fromkeys([*COLUMNS, *OUR_COLUMNS, *means])
        | {"dataset": dataset, "model": model, "task": profile.get("task")}
        | {"n_samples": profile.get("n_samples"), "n_positives": profile.get("n_positives")}
        | {"n_folds": scores.n_folds[dataset], "n_seeds": scores.study.n_seeds}
        | _measurements(scores, (dataset, model))
        | tests.get((dataset, model), {})
        for dataset, profile in scores.profiles.items()
        for model in scores.study.models
    ]


def summary_table(records: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Summary rows as `summary.csv` has them, with `fold_mcc` joined by semicolons."""
    rows = [
        {**record, "fold_mcc": ";".join(repr(float(mcc)) for mcc in record["fold_mcc"] or ())}
        for record in records
    ]
    columns = dict.fromkeys([*COLUMNS, *(rows[0] if rows else ())])
    return whole_counts(pd.DataFrame(rows, columns=list(columns)))


def write_csv(records: Iterable[Mapping[str, Any]], path: PathLike) -> None:
    """Write summary rows as a CSV at full precision.

    Parameters
    ----------
    records
        Such as `BenchmarkResult.records`.
    path
        The file to write.
    """
    write_table(summary_table(records), path)


def _measurements(scores: Scores, cell: Cell) -> Row:
    if cell not in scores.complete:
        return {"status": "ERROR", "log": scores.failures.get(cell)}
    runs, metrics = scores.complete[cell], scores.task(cell[0]).metrics
    total, live = (_typical(runs[name]) for name in ("n_parameters", "n_live_parameters"))
    found = {f"{name}_mean": float(runs[name].mean()) for name in metrics} | {
        "architecture": _typical(runs["architecture"]),
        "n_parameters": total and int(total),
        "n_live_parameters": live and int(live),
        "train_seconds": float(runs["train_seconds"].sum()),
        "device": _typical(runs["device"]),
        "status": "ok",
    }
    if "mcc" not in metrics:
        return found
    mcc, several_seeds = scores.by_fold(*cell), scores.study.n_seeds > 1
    return found | {
        "mcc_mean": float(mcc.mean()),
        "mcc_std": float(mcc.std(ddof=1)) if len(mcc) > 1 else None,
        "mcc_seed_std": float(runs.groupby("fold")["mcc"].std().mean()) if several_seeds else None,
        "mcc_per_kparam": float(mcc.mean() * 1000 / total) if total else None,
        "fold_mcc": tuple(mcc.tolist()),
    }


def _typical(values: pd.Series) -> Any:
    """The commonest value: a fold that lacks a rare category has a slightly smaller model."""
    counts = values.value_counts(sort=False)
    return counts.idxmax() if len(counts) else None


def _rank_tests(scores: Scores) -> dict[Cell, dict[str, float]]:
    columns = {}
    for pair in scores.study.controls.items():
        tests = {
            dataset: _rank_test(scores, dataset, pair)
            for dataset in scores.profiles
            if scores.has(dataset, *pair)
        }
        family = [tests[name].p_value if name in tests else math.nan for name in scores.profiles]
        adjusted = dict(zip(scores.profiles, holm(family).tolist(), strict=True))
        for dataset, test in tests.items():
            for model in pair:
                columns[dataset, model] = {
                    "wilcoxon_p": test.p_value,
                    "wilcoxon_p_holm": adjusted[dataset],
                    "wilcoxon_min_p": test.min_p_value,
                    "rank_biserial": test.rank_biserial,
                }
    return columns


def _rank_test(scores: Scores, dataset: str, pair: tuple[str, str]) -> WilcoxonResult:
    metric = scores.ranked_by(dataset)
    a, b = (scores.first_repeat(dataset, scores.by_fold(dataset, model, metric)) for model in pair)
    return wilcoxon_signed_rank(a, b)
