"""The online defaults against a grid over lr and starting scale, on streams they were not set on.

The grid's best cell for each stream is chosen on two seeds, and scored on two others.
"""

# ruff: noqa: E402

from benchmarks.harness import SMOKE, table, use_cores

use_cores(1)

from itertools import islice, product

import numpy as np
from river import datasets
from river.datasets import synth

from qverdict.config.streams import verdict_metric
from qverdict.stream import PrequentialEvaluator, online
from qverdict.stream.sources import as_stream

LENGTH = 30 if SMOKE else 2500
DEFAULT = (0.01, 1)
GRID = [DEFAULT] if SMOKE else list(product((0.003, 0.01, 0.03), (1 / 3, 1, 3)))
CHOOSING, SCORING = (0, 1), (2, 3)
MODELS = {
    "hybrid": ("Hybrid", {}),
    "its control": ("Control", {}),
    "parallel, 4 qubits": ("Hybrid", {"n_qubits": 4, "kind": "parallel"}),
    "the parallel one's control": ("Control", {"n_qubits": 4, "kind": "parallel"}),
    **{
        f"{name}, 4 qubits": ("Hybrid", {"n_qubits": 4, "encoding_type": name})
        for name in ("reuploading", "iqp", "amplitude")
    },
}


def wide_amounts():
    """150 noisy views of 4 hidden factors."""
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(LENGTH, 4))
    features = hidden @ rng.normal(size=(4, 150)) + 2 * rng.normal(size=(LENGTH, 150))
    targets = hidden[:, 0] + np.abs(hidden[:, 1]) + 0.3 * rng.normal(size=LENGTH)
    return zip(map(dict, map(enumerate, features.tolist())), targets.tolist(), strict=True)


def streams():
    seas = synth.SEA(0, noise=0.05, seed=1), synth.SEA(3, noise=0.05, seed=2)
    tasks = {
        "classification": {
            "shuttle": datasets.Shuttle(),
            "SEA": synth.ConceptDriftStream(*seas, position=LENGTH // 2, width=50, seed=0),
            "hyperplane": synth.Hyperplane(0, 20, n_drift_features=5, mag_change=0.002),
            "waveform": synth.Waveform(seed=0, has_noise=True),
        },
        "regression": {
            "water_flow": "water_flow",
            "Mv": synth.Mv(seed=0),
            "planes": synth.Planes2D(seed=0),
            "wide": wide_amounts(),
        },
    }
    return {
        name: (task, list(islice(as_stream(source), LENGTH)))
        for task, sources in tasks.items()
        for name, source in sources.items()
    }


def score(role, options, task, instances, cell, seeds, protocol="fair"):
    lr, scale = cell
    kind = getattr(online, f"Online{role}{'Regressor' if task == 'regression' else 'Classifier'}")
    scores = []
    for seed in seeds:
        model = kind(lr=lr, seed=seed, protocol=protocol, **options)
        model.learn_one(*instances[0])  # draws the weights
        network = model._network
        (network.encoder if role == "Hybrid" else network.layers[0]).state[0, :, 1:] *= scale
        evaluator = PrequentialEvaluator(task, normalize_target=False)  # the models do that
        result = evaluator.run(model, instances[1:])
        if result.error:
            raise RuntimeError(result.error)
        scores.append(result.metrics[verdict_metric(task)])
    return np.mean(scores)


def published_fair_and_best(*run):
    best = max(GRID, key=lambda cell: score(*run, cell, CHOOSING))
    fair = score(*run, DEFAULT, SCORING)
    tuned = fair if best == DEFAULT else score(*run, best, SCORING)
    return score(*run, DEFAULT, SCORING, "published"), fair, tuned


if __name__ == "__main__":
    data = streams()
    row = table("model", "published", "fair", "best of the grid", "largest shortfall")
    for name, model in MODELS.items():
        scores = np.array([published_fair_and_best(*model, *stream) for stream in data.values()])
        shortfall = scores[:, 2] - scores[:, 1]
        worst = f"{shortfall.max():.3f} ({list(data)[shortfall.argmax()]})"
        row(name, *(f"{mean:.3f}" for mean in scores.mean(axis=0)), worst)
