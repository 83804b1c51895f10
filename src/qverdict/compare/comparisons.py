"""The verdict on each pair of models: on each dataset, and across them all."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from qverdict import stats
from qverdict.compare.evidence import Evidence
from qverdict.compare.scores import Cell, Scores
from qverdict.compare.wording import sentence
from qverdict.tasks import BINARY


class Comparison(NamedTuple):
    """A row of `comparisons.csv`. A dataset with a missing run has no verdict."""

    dataset: str | None
    model: str
    against: str
    difference: float
    ci_low: float
    ci_high: float
    p: float
    p_holm: float
    verdict: str | None
    answer: str | None
    metric: str
    standard_error: float
    p_corrected_t: float = math.nan
    caution: str | None = None
    advice: str | None = None


class _Pair(NamedTuple):
    estimate: stats.Estimate | None = None
    learned: bool = False
    p_corrected_t: float = math.nan


def compare(scores: Scores, evidence: Mapping[Cell, Evidence]) -> list[Comparison]:
    """Each of the study's pairs on each dataset."""
    families = [compare_pair(scores, evidence, *pair) for pair in scores.study.pairs]
    return [row for of_dataset in zip(*families, strict=True) for row in of_dataset]


def compare_pair(
    scores: Scores, evidence: Mapping[Cell, Evidence], model: str, against: str
) -> list[Comparison]:
    """One pair on every dataset, which is one Holm family."""
    study, rows = scores.study, []
    pairs = [
        _weigh(scores, evidence.get((name, model)), evidence.get((name, against)))
        for name in scores.profiles
    ]
    judgements = stats.judge(
        [pair.estimate for pair in pairs],
        alpha=study.alpha,
        margin=study.equivalence_margin,
        learned=[pair.learned for pair in pairs],
    )
    for name, pair, judgement in zip(scores.profiles, pairs, judgements, strict=True):
        row = _row(scores, name, model, against, judgement)._replace(
            p_corrected_t=pair.p_corrected_t
        )
        if row.verdict and (caution := scores.caution(name, model, against)):
            row = row._replace(verdict="inconclusive", answer="open", caution=caution)
        rows.append(row)
    return rows


def overall_answers(scores: Scores, comparisons: list[Comparison]) -> list[dict[str, Any]]:
    """For each pair, its mean difference over the real datasets that have a verdict."""
    study, answers = scores.study, []
    for pair in study.pairs:
        rows = [
            row
            for row in comparisons
            if (row.model, row.against) == pair and row.verdict and not row.caution
            if not scores.profiles[str(row.dataset)].get("synthetic")
        ]
        if len(rows) < 2:
            continue
        variances = np.square([row.standard_error for row in rows])
        error = math.sqrt(variances.sum()) / len(rows)
        degrees = min(scores.n_folds.values()) - 1 if study.protocol == "published" else math.inf
        mean = stats.Estimate(float(np.mean([row.difference for row in rows])), error, degrees)
        (judgement,) = stats.judge([mean], alpha=study.alpha, margin=study.equivalence_margin)
        found = _row(scores, None, *pair, judgement)._asdict()
        text = sentence(found, study.equivalence_margin)
        answers.append(found | {"datasets": [row.dataset for row in rows], "sentence": text})
    return answers


def _weigh(scores: Scores, a: Evidence | None, b: Evidence | None) -> _Pair:
    if a is None or b is None:
        return _Pair()
    alpha, folds = scores.study.alpha, stats.FoldScores(a.by_fold, b.by_fold, a.n_train, a.n_test)
    p_corrected_t = folds.estimate().test(0, "two-sided").p_value
    if scores.study.protocol == "published":
        return _Pair(folds.estimate(), folds.beat(a.chance, alpha), p_corrected_t)
    learned = all(each.by_row.estimate().bounds(alpha)[0] > each.chance for each in (a, b))
    return _Pair(a.by_row.minus(b.by_row).estimate(), learned, p_corrected_t)


def _row(
    scores: Scores, dataset: str | None, model: str, against: str, judgement: stats.Judgement
) -> Comparison:
    metric = scores.study.metric
    span = BINARY.metrics[metric].span
    low, high = np.clip([judgement.ci_low, judgement.ci_high], -span, span).tolist()
    fields = judgement._replace(ci_low=low, ci_high=high)._asdict()
    return Comparison(dataset, model, against, metric=metric, **fields)
