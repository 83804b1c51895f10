"""A study of the verdict itself: its false alarms, its power, and labels made by a circuit.

`python -m benchmarks.method PART` runs one part: `errors`, `circuit` or `speed` (the timed one).
"""

import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import wilcoxon

from benchmarks.harness import SMOKE, best_seconds, table
from qverdict.arrays import Floats, Ints
from qverdict.metrics import best_threshold, mcc
from qverdict.splits.splitters import Split, Splitter
from qverdict.stats import FoldScores, verdicts, wilcoxon_signed_rank

ALPHA, MARGIN = 0.05, 0.05
N_SPLITS, N_REPEATS = 10, 3
N_FEATURES, N_HIDDEN = 4, 12

Learner = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def linear(features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return features


def random_network(features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A hidden layer drawn afresh in each fold, which adds the luck of an initialisation."""
    return np.tanh(features @ rng.normal(0, 0.5, (N_FEATURES, N_HIDDEN)))


class Case(NamedTuple):
    """Two copies of a learner, each with its own features, in which the classes lie a distance
    apart. The two sets of features are independent, so equal distances make them equally good."""

    learner: Learner
    distances: tuple[float, float]
    n_rows: int = 1000
    n_studies: int = 1000


CASES = [
    Case(linear, (2.0, 2.0)),
    Case(random_network, (2.0, 2.0)),
    Case(linear, (2.15, 2.0)),
    Case(linear, (2.4, 2.0)),
    Case(linear, (2.8, 2.0)),
    # Showing equivalence takes more rows. The second gap is the margin itself.
    Case(linear, (2.0, 2.0), n_rows=10_000, n_studies=400),
    Case(linear, (2.17, 2.0), n_rows=10_000, n_studies=400),
]


def fold_scores(
    learner: Learner, distance: float, labels: Ints, splits: list[Split], rng: np.random.Generator
) -> list[float]:
    """Test MCC per fold on new data: least squares, then the product's threshold rule."""
    features = rng.normal(distance / np.sqrt(N_FEATURES) * labels, size=(N_FEATURES, labels.size)).T
    scores = []
    for train, validation, test in splits:
        terms = learner(features, rng)
        seen = terms.take(train, axis=0)
        seen -= seen.mean(axis=0)
        logits = terms @ np.linalg.solve(seen.T @ seen, seen.T @ labels[train])
        cut = best_threshold(labels[validation], logits[validation]).cut
        scores.append(mcc(labels[test], logits[test] > cut))
    return scores


def simulate(case: Case, rng: np.random.Generator) -> Floats:
    """Test MCC of studies x the two learners x folds."""
    labels = np.repeat([0, 1], [case.n_rows * 9 // 10, case.n_rows // 10])
    # Rows are independent given their labels, so one set of splits serves every study.
    splitter = Splitter("simulated", labels, np.arange(case.n_rows), 0, N_SPLITS, 5)
    splits = [splitter.split(fold) for fold in range(N_REPEATS * N_SPLITS)]
    return np.array(
        [
            [fold_scores(case.learner, each, labels, splits, rng) for each in case.distances]
            for _ in range(3 if SMOKE else case.n_studies)
        ]
    )


def error_rates() -> None:
    words = ("better", "worse", "equivalent", "inconclusive")
    row = table("learner", "rows", "true MCC gap", "folds", *words, "fold-level Wilcoxon")
    for seed, case in enumerate(CASES):
        studies = simulate(case, np.random.default_rng(seed))
        equal = case.distances[0] == case.distances[1]
        gap = "0" if equal else f"{np.mean(studies[:, 0] - studies[:, 1]):.3f}"
        name, n_test = case.learner.__name__.replace("_", " "), case.n_rows // N_SPLITS
        for n_repeats in (1, N_REPEATS):
            used = studies[..., : n_repeats * N_SPLITS]
            pairs = [FoldScores(a, b, case.n_rows - n_test, n_test) for a, b in used]
            said = Counter(verdicts([p], alpha=ALPHA, margin=MARGIN)[0].verdict for p in pairs)
            alarms = sum(wilcoxon_signed_rank(a, b).p_value < ALPHA for a, b in used)
            shares = (f"{count / len(used):.1%}" for count in (*(said[w] for w in words), alarms))
            row(name, f"{case.n_rows:,}", gap, f"{n_repeats} x {N_SPLITS}", *shares)


def circuit_labels(n_qubits: int, seed: int, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows labelled by a random member of the hybrid's own family; the top fifth is positive."""
    import torch

    from qverdict.circuits import QuantumLayer

    rng = np.random.default_rng([n_qubits, seed])
    features = rng.normal(size=(n_rows, n_qubits))
    teacher = QuantumLayer(n_qubits, 2).requires_grad_(False)
    teacher.weights.copy_(torch.as_tensor(rng.uniform(0, 2 * np.pi, teacher.weights.shape)))
    readouts = teacher(torch.as_tensor(np.pi * np.tanh(features), dtype=torch.float32)).numpy()
    scores = readouts @ rng.normal(size=n_qubits)
    return features, (scores > np.quantile(scores, 0.8)).astype(int)


def circuit_verdicts() -> None:
    from qverdict import run_benchmark
    from qverdict.models import HybridBinaryClassifier

    datasets = {
        f"{n_qubits}_qubits_{seed}": circuit_labels(n_qubits, seed, 200 if SMOKE else 2000)
        for n_qubits in (4, 8)
        for seed in range(1 if SMOKE else 3)
    }
    result = run_benchmark(
        datasets,
        lambda n_features: HybridBinaryClassifier(n_features, n_qubits=n_features),
        n_splits=2 if SMOKE else N_SPLITS,
    )
    means = {(each["dataset"], each["model"]): each["mcc_mean"] for each in result.records}
    row = table("labels", "hybrid MCC", "control MCC", "difference", "Holm p", "verdict")
    for each in result.comparisons:
        row(
            each["dataset"],
            *(f"{means[each['dataset'], model]:.3f}" for model in ("hybrid", "control")),
            "{difference:+.3f} ({ci_low:+.3f} to {ci_high:+.3f})".format(**each),
            each["p_holm"],
            each["verdict"],
        )


def wilcoxon_speed() -> None:
    row = table("pairs", "exact Wilcoxon, ms", "SciPy's (not exact with ties), ms")
    for n_pairs in (10, 100):
        a, b = np.random.default_rng(0).normal(size=(2, n_pairs))
        tests = partial(wilcoxon_signed_rank, a, b), partial(wilcoxon, a, b, method="exact")
        row(n_pairs, *(1000 * best_seconds(test, budget=0.1) for test in tests))


if __name__ == "__main__":
    parts = {"errors": error_rates, "circuit": circuit_verdicts, "speed": wilcoxon_speed}
    for part in [name for name in parts if name in sys.argv] or parts:
        parts[part]()
