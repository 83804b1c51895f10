"""Rank tests across datasets, on each model's mean score."""

import numpy as np

from qverdict import stats
from qverdict.compare.scores import Scores
from qverdict.storage.records import CrossDataset, Row, SignedRanks


def rank_tests(scores: Scores) -> CrossDataset:
    hybrids = {pair[0]: _signed_rank(scores, *pair) for pair in scores.study.controls.items()}
    return {"hybrids": hybrids, "friedman": _friedman(scores)}


def _means(scores: Scores, *models: str) -> tuple[list[str], np.ndarray]:
    """Mean scores as datasets x models, on the datasets where all of these models finished."""
    # A positive control is made to be won, so it must not count beside real tables.
    real = [name for name, profile in scores.profiles.items() if not profile.get("synthetic")]
    datasets = [name for name in real or scores.profiles if scores.has(name, *models)]
    return datasets, np.array(
        [[scores.by_fold(d, m, scores.metric_name(d)).mean() for m in models] for d in datasets]
    )


def _signed_rank(scores: Scores, hybrid: str, control: str) -> SignedRanks | None:
    datasets, means = _means(scores, hybrid, control)
    if len(datasets) < 2:
        return None
    test = stats.wilcoxon_signed_rank(means[:, 0], means[:, 1])
    return {
        "datasets": datasets,
        "models": [hybrid, control],
        "n_datasets": len(datasets),
        "n_pairs": test.n_pairs,
        "wilcoxon_statistic": test.statistic,
        "wilcoxon_p": test.p_value,
        "wilcoxon_min_p": test.min_p_value,
        "rank_biserial": test.rank_biserial,
    }


def _friedman(scores: Scores) -> Row | None:
    models, alpha = list(scores.study.models), scores.study.alpha
    datasets, means = _means(scores, *models)
    if len(datasets) < 2 or len(models) < 3:
        return None
    test = stats.friedman_test(means)
    control = next(iter(scores.study.controls.values()), models[0])
    against = stats.compare_to_control(means, models.index(control))
    return {
        "datasets": datasets,
        "models": models,
        **test._asdict(),
        "average_ranks": dict(zip(models, test.average_ranks.tolist(), strict=True)),
        "alpha": alpha,
        "critical_difference": stats.nemenyi_critical_difference(len(models), len(datasets), alpha),
        "control": control,
        "against_control": {
            model: {name: float(values[at]) for name, values in against._asdict().items()}
            for at, model in enumerate(models)
            if model != control
        },
    }
