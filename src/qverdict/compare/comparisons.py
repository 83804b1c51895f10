"""The verdict on each pair of models: on each dataset, and across them all."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from qverdict import stats
from qverdict.compare.advice import Goal, advise
from qverdict.compare.evidence import Evidence
from qverdict.compare.scores import Cell, Scores
from qverdict.compare.surrogates import REPLACEABLE, meets_its_surrogate
from qverdict.compare.wording import sentence
from qverdict.config.settings import Study
from qverdict.stats.rows import RowScores, pooled_degrees
from qverdict.storage.records import Row

Pair = tuple[str, str]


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
    degrees: float = math.nan


class _Weighed(NamedTuple):
    estimate: stats.Estimate | None = None
    learned: bool = False
    p_corrected_t: float = math.nan
    by_row: RowScores | None = None
    """What the estimate came from, unless it is the corrected t-test's."""


def compare(scores: Scores, evidence: Mapping[Cell, Evidence]) -> list[Comparison]:
    """Each of the study's pairs on each dataset."""
    found = {
        (row.dataset, (row.model, row.against)): row
        for family in scores.study.families
        for row in compare_family(scores, evidence, family)
    }
    return [found[key] for key in product(scores.profiles, scores.study.pairs)]


def compare_family(
    scores: Scores, evidence: Mapping[Cell, Evidence], pairs: Sequence[Pair]
) -> list[Comparison]:
    """These pairs on every dataset, all of them as one Holm family."""
    alpha, margin, rows = scores.study.alpha, scores.study.equivalence_margin, []
    members = list(product(scores.profiles, pairs))
    weighed = [
        _weigh(scores, name, *(evidence.get((name, model)) for model in pair))
        for name, pair in members
    ]
    judgements = stats.judge(
        [each.estimate for each in weighed],
        alpha=alpha,
        margin=margin,
        learned=[each.learned for each in weighed],
    )
    goal = Goal.within(judgements, alpha, margin)
    for (name, pair), found, judgement in zip(members, weighed, judgements, strict=True):
        row = _row(scores, name, pair, found.estimate, judgement)
        if row.verdict and (caution := scores.caution(name, *pair)):
            row = row._replace(verdict="inconclusive", answer="open", caution=caution)
        elif row.answer == "no" and meets_its_surrogate(scores.study, *pair):
            row = row._replace(advice=REPLACEABLE)
        elif row.answer == "open" and row.standard_error:
            row = row._replace(advice=_advice(scores, name, evidence[name, pair[0]], found, goal))
        rows.append(row._replace(p_corrected_t=found.p_corrected_t))
    return rows


def overall_answers(
    scores: Scores, evidence: Mapping[Cell, Evidence], comparisons: list[Comparison]
) -> list[Row]:
    """For each pair, its mean difference over the real datasets that have a verdict on a metric."""

    def both_learned(row: Comparison) -> bool:
        name = str(row.dataset)
        return _weigh(scores, name, evidence[name, row.model], evidence[name, row.against]).learned

    study, answers = scores.study, []
    counted: dict[tuple[Pair, str], list[Comparison]] = {}
    for row in comparisons:
        synthetic = scores.profiles[str(row.dataset)].get("synthetic")
        if row.verdict and not row.caution and not synthetic:
            counted.setdefault(((row.model, row.against), row.metric), []).append(row)
    for family in study.families:
        found = [(p, rows) for (p, _), rows in counted.items() if p in family and len(rows) > 1]
        means = [_mean(rows) for _, rows in found]
        learned = [any(map(both_learned, rows)) for _, rows in found]
        judgements = stats.judge(
            means, alpha=study.alpha, margin=study.equivalence_margin, learned=learned
        )
        for (pair, rows), mean, judgement in zip(found, means, judgements, strict=True):
            datasets = [str(row.dataset) for row in rows]
            answer = (
                _row(scores, datasets[0], pair, mean, judgement)._replace(dataset=None)._asdict()
            )
            text = sentence(answer, study.equivalence_margin)
            answers.append(answer | {"datasets": datasets, "sentence": text})
    return answers


def _mean(rows: Sequence[Comparison]) -> stats.Estimate:
    variances = [(row.standard_error / len(rows)) ** 2 for row in rows]
    error = math.sqrt(sum(variances))
    degrees = pooled_degrees(variances, [row.degrees for row in rows]) if error else 1.0
    return stats.Estimate(float(np.mean([row.difference for row in rows])), error, degrees)


def _weigh(scores: Scores, dataset: str, a: Evidence | None, b: Evidence | None) -> _Weighed:
    if a is None or b is None:
        return _Weighed()
    alpha, p_corrected_t = scores.study.alpha, math.nan
    if has_corrected_t(scores.study, dataset):
        folds = stats.FoldScores(a.by_fold, b.by_fold, a.n_train, a.n_test)
        p_corrected_t = folds.estimate().test(0, "two-sided").p_value
        if scores.study.protocol == "published":
            return _Weighed(folds.estimate(), folds.beat(a.chance, alpha), p_corrected_t)
    learned = all(each.by_row.estimate().bounds(alpha)[0] > each.chance for each in (a, b))
    gap = a.by_row.minus(b.by_row)
    return _Weighed(gap.estimate(), learned, p_corrected_t, gap)


def has_corrected_t(study: Study, dataset: str) -> bool:
    """That test is for random folds, and not for a test file or splits in time order."""
    source = study.datasets[dataset]
    return source.test is None and source.time is None


def _advice(scores: Scores, dataset: str, of: Evidence, found: _Weighed, goal: Goal) -> str:
    if found.by_row is None:
        return "protocol: fair has a narrower interval than the corrected t-test."
    advice, alpha = advise(found.by_row, goal), scores.study.alpha
    if scores.study.datasets[dataset].test:
        return advice.text(of.n_test, "test rows", alpha)
    profile = scores.profiles[dataset]
    rows = "rows, in groups of the same size," if profile.get("n_groups") else "rows"
    return advice.text(profile["n_samples"], rows, alpha)


def _row(
    scores: Scores,
    dataset: str,
    pair: Pair,
    estimate: stats.Estimate | None,
    judgement: stats.Judgement,
) -> Comparison:
    span = scores.metric(dataset).span
    low, high = np.clip([judgement.ci_low, judgement.ci_high], -span, span).tolist()
    return Comparison(
        dataset,
        *pair,
        **judgement._replace(ci_low=low, ci_high=high)._asdict(),
        metric=scores.metric_name(dataset),
        degrees=float(estimate.degrees) if estimate else math.nan,
    )
