"""The same small and large table through each way in, on one core.

The share of each time that is training shows what the interface itself costs.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.harness import SMOKE, best_seconds, table, use_cores
from benchmarks.study import seconds

SIZES = [(300, 5)] if SMOKE else [(700, 12), (60_000, 40)]
FOLDS = 5


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def measure(row, n_rows, n_features, folder):
    import pandas as pd
    from sklearn.datasets import make_classification

    from qverdict import FittedRun, HybridClassifier, run_benchmark

    size = f"{n_rows:,} x {n_features}"
    X, y = make_classification(n_rows, n_features, n_informative=3, weights=[0.9], random_state=1)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(folder / "table.csv", index=False)
    HybridClassifier(max_epochs=1).fit(X[:200], y[:200])  # Loads the kernels.

    result, took = timed(
        lambda: run_benchmark({"table": (X, y)}, n_splits=FOLDS, n_repeats=1, progress=False)
    )
    row("`run_benchmark`", size, took, sum(fold.train_seconds for fold in result.folds))
    model, took = timed(lambda: HybridClassifier().fit(X, y))
    row("`HybridClassifier.fit`", size, took, None)
    row(
        "`HybridClassifier.predict_proba`", size, best_seconds(lambda: model.predict_proba(X)), None
    )

    took = seconds(
        "qverdict",
        "run",
        "table.csv",
        "--target",
        "y",
        "--cores",
        "1",
        "--n-repeats",
        "1",
        folder=folder,
    )
    runs = next(folder.rglob("runs.parquet"))
    row("`qverdict run`, with its report", size, took, pd.read_parquet(runs)["train_seconds"].sum())
    run = runs.parent / "final/table/hybrid"
    row(
        "`qverdict predict`",
        size,
        seconds("qverdict", "predict", run, "table.csv", folder=folder),
        None,
    )
    frame = pd.read_csv(folder / "table.csv")
    row(
        "`FittedRun.load` and `predict`",
        size,
        best_seconds(lambda: FittedRun.load(run).predict(frame)),
        None,
    )


def small_metrics():
    """Why these are not scikit-learn's: they run in every epoch and job, on a few hundred rows."""
    import numpy as np
    from sklearn import metrics as theirs
    from sklearn.linear_model import LogisticRegression

    from qverdict import metrics as ours

    labels = np.arange(300) % 5 == 0
    logits = np.random.default_rng(0).normal(labels)
    row = table("300 rows", "qverdict, ms", "scikit-learn, ms")
    for name, own, peer, scores in (
        ("MCC", ours.mcc, theirs.matthews_corrcoef, logits > 0),
        ("ROC AUC", ours.roc_auc, theirs.roc_auc_score, logits),
        ("average precision", ours.average_precision, theirs.average_precision_score, logits),
        (
            "Platt's fit",
            ours.fit_platt,
            lambda y, x: LogisticRegression().fit(x[:, None], y),
            logits,
        ),
    ):
        row(name, *(1000 * best_seconds(partial(f, labels, scores), 0.1) for f in (own, peer)))


def threads():
    """One wide run, whole, on one thread and on two."""
    import torch
    from sklearn.datasets import make_classification

    from qverdict import HybridClassifier

    X, y = make_classification(200 if SMOKE else 2_000, 12, weights=[0.9], random_state=1)
    row = table("`HybridClassifier.fit`", "1 thread, s", "2 threads, s", "speed-up", "same numbers")
    for n_qubits in [4] if SMOKE else [12, 14]:
        model, times, scores = HybridClassifier(n_qubits, 4, max_epochs=3), [], []
        for count in (2, 1):
            torch.set_num_threads(count)
            times.insert(0, best_seconds(partial(model.fit, X, y), at_least=2))
            scores.append(model.decision_function(X).tolist())
        row(f"{n_qubits} qubits x 4 layers", *times, times[0] / times[1], scores[0] == scores[1])


if __name__ == "__main__":
    use_cores(2)
    threads()
    use_cores(1)
    small_metrics()
    row = table("interface", "table", "seconds", "of which training")
    for n_rows, n_features in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            measure(row, n_rows, n_features, Path(folder))
