"""Verdicts along a stream, from the luck of its instances and the luck of seeds."""

import math
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from qverdict.arrays import Floats
from qverdict.config.streams import check_pairs, verdict_metric
from qverdict.stats import Estimate, Judgement, judge
from qverdict.stream.batches import SHORTEST
from qverdict.stream.results import RunResult, grouped

COLUMNS = ("dataset", "model", "against", "metric", *Judgement._fields, "caution")
FEWEST_BATCHES, FEWEST_SEEDS = 4, 3
MOST_CORRELATION = 0.8
CHANCE = 0.05  # of MCC or R2
UNEVEN = 0.01  # the share of a stream that one model may score beyond the other

Runs = Sequence[RunResult]


def compare_runs(
    results: Iterable[RunResult],
    pairs: Sequence[tuple[str, str]],
    *,
    metric: str | None,
    alpha: float,
    margin: float,
    networks: Collection[str],
) -> pd.DataFrame:
    """A verdict for each pair on each stream. A pair's streams are one Holm family.

    `networks` are the models that should be able to learn any stream: at chance, one is no
    evidence.
    """
    groups = grouped(results)
    check_pairs(pairs, {model for _, _, model in groups})
    streams = list(dict.fromkeys(key[:2] for key in groups))
    metrics = [verdict_metric(task, metric) for task, _ in streams]
    rows = {}
    for pair in pairs:
        family = [[groups.get((*stream, name), []) for name in pair] for stream in streams]
        estimates = [estimate(a, b, name) for (a, b), name in zip(family, metrics, strict=True)]
        learned = [all(map(_learned, runs)) for runs in family]
        for at, judged in enumerate(judge(estimates, alpha=alpha, margin=margin, learned=learned)):
            a, b = family[at]
            if caution := _caution(a, b, estimates[at], networks):
                judged = judged._replace(verdict="inconclusive", answer="open")
            rows[at, *pair] = streams[at][1], *pair, metrics[at], *judged, caution
    return pd.DataFrame([rows[key] for key in sorted(rows, key=lambda k: k[0])], columns=COLUMNS)


def estimate(a: Runs, b: Runs, metric: str) -> Estimate | None:
    """The mean over seeds of a's score less b's; None where the runs allow no interval."""
    paired = _paired(a, b)
    if not paired or _failed(a, b) or len({run.n_samples for run in (*a, *b)}) > 1:
        return None
    if min(len(run.jackknife.get(metric, ())) for run in (*a, *b)) < FEWEST_BATCHES:
        return None
    gaps = np.array([one.metrics[metric] - other.metrics[metric] for one, other in paired])
    partial = np.array([np.subtract(x.jackknife[metric], y.jackknife[metric]) for x, y in paired])
    if not (np.isfinite(gaps).all() and np.isfinite(partial).all()):
        return None
    n_seeds, n_batches = partial.shape
    of_stream = _jackknife_variance(partial.mean(axis=0))
    of_seeds = gaps.var(ddof=1) / n_seeds if n_seeds > 1 else 0.0
    variance = of_stream + of_seeds
    # After Cochran and Cox: with so few seeds, Satterthwaite's degrees are too many.
    weight = of_stream / (n_batches - 1) + of_seeds / max(n_seeds - 1, 1)
    degrees = variance / weight if variance else n_batches - 1
    return Estimate(float(gaps.mean()), math.sqrt(variance), float(degrees))


def _jackknife_variance(partial: Floats) -> float:
    """Widened as for an AR(1) series where neighbouring batches agree, from dependence or drift."""
    n, centred = len(partial), partial - partial.mean()
    if not (spread := float(centred @ centred)):
        return 0.0
    # The estimate is too low by 1 / n even for independent batches.
    correlation = min(max(centred[1:] @ centred[:-1] / spread + 1 / n, 0), MOST_CORRELATION)
    return spread * (n - 1) / n * (1 + correlation) / (1 - correlation)


def _caution(a: Runs, b: Runs, gap: Estimate | None, networks: Collection[str]) -> str | None:
    """Why the verdict is withheld. Failed runs need no reason: they get no verdict at all."""
    if _failed(a, b):
        return None
    paired, n_samples = _paired(a, b), a[0].n_samples
    if any(run.n_samples != n_samples for run in (*a, *b)):
        return "the runs saw different numbers of instances. Give them one max_samples."
    if not all(run.jackknife for run in (*a, *b)):
        return "these runs were stored without their batches. Run them again."
    if n_samples < (fewest := math.ceil((FEWEST_BATCHES - 0.5) * SHORTEST)):
        return f"{n_samples} instances are too few; a verdict takes {fewest}."
    if len(paired) < FEWEST_SEEDS:
        return f"the luck of seeds is unknown. Set n_runs to {FEWEST_SEEDS} or more."
    if any(abs(one.n_scored - other.n_scored) > UNEVEN * n_samples for one, other in paired):
        return f"one model abstained on over {UNEVEN:.0%} more of the instances than the other."
    if gap is None:
        return "the metric is undefined on this stream. Choose another."
    for runs in (a, b):
        if (name := runs[0].framework_name) in networks and not _learned(runs):
            return f"{name} stayed at chance. Try another lr, or a longer stream."
    return None


def _paired(a: Runs, b: Runs) -> list[tuple[RunResult, RunResult]]:
    ours, theirs = ({run.seed: run for run in runs} for runs in (a, b))
    return [(run, theirs[seed]) for seed, run in ours.items() if seed in theirs]


def _failed(a: Runs, b: Runs) -> bool:
    # Leaving out the seeds that diverged would flatter their model.
    return not a or not b or any(run.error for run in (*a, *b))


def _learned(runs: Runs) -> bool:
    """Windows count too, since the first few errors can outweigh all the rest in R2."""
    scores = []
    for run in runs:
        name = verdict_metric(run.task)
        typical = pd.Series(run.windowed_metrics.get(name, []), dtype=float).dropna().median()
        scores.append(np.fmax(run.metrics.get(name, math.nan), typical))
    return bool(scores) and bool(np.mean(scores) > CHANCE)
