"""How often the 95% interval along a stream misses the difference that it claims to cover.

Each case draws many streams from one source, with new seeds for each. The truth is the mean of
their differences.
"""

# ruff: noqa: E402

from benchmarks.harness import SMOKE, table, use_cores

use_cores(1)

from functools import partial

import numpy as np
from scipy.signal import lfilter

from qverdict.stream import BenchmarkSuite, OnlineHybridClassifier, PrequentialEvaluator
from qverdict.stream.comparisons import estimate

N_SEEDS = 3


class Echo:
    """Its stream carries the prediction in place of the features."""

    def predict_one(self, x):
        return x

    def learn_one(self, x, y):
        pass


def wandering(rng, n, memory):
    """Standard normal values whose correlation fades over `memory` instances."""
    keep = np.exp(-1 / memory) if memory else 0.0
    shocks = rng.normal(size=n) * np.sqrt(1 - keep**2)
    return lfilter([1], [1, -keep], shocks, zi=[keep * rng.normal()])[0]


def scripted(rng, n=4000, memory=0, drift=0.0, seed_luck=0.0, positives=0.5, amounts=False):
    """Two models whose errors come in spells of their own, the same for every seed."""
    task = "regression" if amounts else "classification"
    truth = 2 * wandering(rng, n, memory) if amounts else rng.random(n) < positives
    models = []
    for skill in (1.4 + drift * np.where(np.arange(n) < n / 2, 1, -1), 1.2):
        spells, runs = wandering(rng, n, memory), []
        for seed in range(N_SEEDS):
            trouble = 0.8 * spells + 0.6 * rng.normal(size=n) - skill + seed_luck * rng.normal()
            if amounts:
                said = truth + np.exp(trouble / 2) * rng.standard_t(5, n)
            else:
                said = truth ^ (trouble > 0)
            stream = zip(said.tolist(), truth.tolist(), strict=True)
            runs.append(PrequentialEvaluator(task).run(Echo(), stream))
            runs[-1].seed = seed
        models.append(runs)
    return estimate(*models, "r2" if amounts else "mcc")


def trained(rng, n=1000):
    """A real hybrid and its control, on slow features and a boundary that turns half way."""
    features = np.column_stack([wandering(rng, n, 10) for _ in range(3)])
    signal = np.where(np.arange(n) < n / 2, features[:, 0], features[:, 1]) + features[:, 2] ** 2
    labels = signal + 0.5 * rng.normal(size=n) > 1
    stream = list(zip(map(dict, map(enumerate, features.tolist())), labels.tolist(), strict=True))
    hybrid, seeds = OnlineHybridClassifier(3), rng.integers(2**31, size=N_SEEDS).tolist()
    models = {"hybrid": hybrid, "control": hybrid.control()}
    runs = BenchmarkSuite(models, [stream], n_runs=N_SEEDS, seeds=seeds, verbose=False).run()
    return estimate(runs[:N_SEEDS], runs[N_SEEDS:], "mcc")


CASES = {
    "independent errors": (scripted, 300),
    "spells of 30 instances": (partial(scripted, memory=30), 300),
    "spells of 30, on 500 instances": (partial(scripted, n=500, memory=30), 300),
    "spells of 250, as long as a batch": (partial(scripted, memory=250), 300),
    "spells of 30, and the lead changes sides": (partial(scripted, memory=30, drift=0.4), 300),
    "the luck of seeds dominates": (partial(scripted, seed_luck=0.2), 300),
    "2% positives, spells of 30": (partial(scripted, memory=30, positives=0.02), 300),
    "R2, heavy tails, spells of 30": (partial(scripted, memory=30, amounts=True), 300),
    "a hybrid and its control, 1,000 drifting instances": (trained, 100),
}


if __name__ == "__main__":
    row = table("case", "streams", "missed", "standard error, of the true one")
    for name, (case, n_streams) in CASES.items():
        rng = np.random.default_rng(0)
        estimates = [case(rng) for _ in range(3 if SMOKE else n_streams)]
        differences, errors, _ = np.transpose(estimates)
        lows, highs = np.transpose([each.bounds(0.025) for each in estimates])
        missed = np.mean((differences.mean() < lows) | (highs < differences.mean()))
        row(name, len(estimates), f"{missed:.1%}", errors.mean() / differences.std(ddof=1))
