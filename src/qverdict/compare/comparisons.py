"""Each hybrid against each other model: on each dataset, and across them all."""

from typing import Any

import numpy as np

from qverdict import stats
from qverdict.compare.scores import Scores

COMPARISON_COLUMNS = ("dataset", "model", "against", *stats.Verdict._fields)


def compare(scores: Scores) -> list[dict[str, Any]]:
    """The rows of `comparisons.csv`. A dataset with a missing run gets no verdict."""
    settings = {"alpha": scores.protocol.alpha, "margin": scores.protocol.equivalence_margin}
    families = {
        pair: stats.verdicts([_folds(scores, name, *pair) for name in scores.profiles], **settings)
        for pair in scores.pairs()
    }
    return [
        {"dataset": dataset, "model": model, "against": against, **family[at]._asdict()}
        for at, dataset in enumerate(scores.profiles)
        for (model, against), family in families.items()
    ]


def across_datasets(scores: Scores) -> dict[str, Any]:
    """The content of `cross_dataset.json`. A test that too few datasets or models allow is None."""
    hybrids = {pair[0]: _signed_rank(scores, *pair) for pair in scores.controls.items()}
    return {"hybrids": hybrids, "friedman": _friedman(scores)}


def _folds(scores: Scores, dataset: str, a: str, b: str) -> stats.FoldScores | None:
    if not scores.has(dataset, a, b):
        return None
    runs = scores.complete[dataset, a]
    n_train, n_test = (runs["n_train"] + runs["n_validation"]).mean(), runs["n_test"].mean()
    return stats.FoldScores(
        scores.fold_mcc[dataset, a], scores.fold_mcc[dataset, b], n_train, n_test
    )


def _means(scores: Scores, *models: str) -> tuple[list[str], np.ndarray]:
    """Mean MCC as datasets x models, on the datasets where all of these models finished."""
    datasets = [name for name in scores.profiles if scores.has(name, *models)]
    return datasets, np.array([[scores.fold_mcc[d, m].mean() for m in models] for d in datasets])


def _signed_rank(scores: Scores, hybrid: str, control: str) -> dict[str, Any] | None:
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


def _friedman(scores: Scores) -> dict[str, Any] | None:
    models, alpha = list(scores.models), scores.protocol.alpha
    datasets, means = _means(scores, *models)
    if len(datasets) < 2 or len(models) < 3:
        return None
    test = stats.friedman_test(means)
    control = next(iter(scores.controls.values()), models[0])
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
