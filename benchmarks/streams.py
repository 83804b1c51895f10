"""The stream evaluator against River's and samlb's, and the online hybrid against PennyLane.

samlb is a peer only; envs/bench-streams.txt says how to install it.
"""

# ruff: noqa: E402

from benchmarks.harness import SMOKE, best_seconds, table, use_cores

use_cores(1)

import math
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from river import base, datasets, evaluate, metrics

from qverdict.stream import PrequentialEvaluator

ROWS = 2_000 if SMOKE else 200_000
BUDGET = 0.0 if SMOKE else 1.0
FOUR = ("accuracy", "f1", "precision", "recall")


class Trivial(base.Classifier):
    """Repeats the last label, so that nearly all of the time is the harness's."""

    last = 0

    def predict_one(self, x):
        return self.last

    def learn_one(self, x, y):
        self.last = y


def sensor_table(n_rows, n_features):
    rng = np.random.default_rng(0)
    values = rng.random((n_rows, n_features)).round(6)
    frame = pd.DataFrame(values, columns=[f"sensor_{i}" for i in range(n_features)])
    return frame.assign(label=(values[:, 0] > rng.random(n_rows)).astype(int))


def ours(stream, model=None, **settings):
    result = PrequentialEvaluator("classification", **settings).run(model or Trivial(), stream)
    if result.error:
        raise RuntimeError(result.error)
    return result


def agree(scores, theirs, tolerance=1e-6):
    if not np.allclose([scores[name] for name in FOUR], theirs, atol=tolerance):
        raise RuntimeError(f"The two harnesses disagree: {scores} against {theirs}.")


def in_memory():
    frame = sensor_table(ROWS, 8)
    labels = frame.pop("label").tolist()
    rows = list(zip(frame.to_dict("records"), labels, strict=True))

    def bare():
        model = Trivial()
        for x, y in rows:
            model.predict_one(x)
            model.learn_one(x, y)

    def rivers():
        four = metrics.Accuracy() + metrics.MacroF1()
        four = four + metrics.MacroPrecision() + metrics.MacroRecall()
        return evaluate.progressive_val_score(rows, Trivial(), four).get()

    agree(ours(rows).metrics, rivers())
    row = table(f"trivial model, {ROWS:,} rows in memory", "instances/s", "against River")
    harnesses = {"River": rivers, "qverdict": lambda: ours(rows), "a loop with no scoring": bare}
    seconds = {name: best_seconds(work, BUDGET, 2) for name, work in harnesses.items()}
    for name, spent in seconds.items():
        row(name, ROWS / spent, seconds["River"] / spent)


def from_disk(folder):
    sys.path.append(str(Path(__file__).parents[1] / ".venv-bench-streams"))
    if not find_spec("samlb"):
        print("\nsamlb is not installed, so it was not compared: see envs/bench-streams.txt.")
        return
    from samlb.evaluation import PrequentialEvaluator as Peer

    heading = ("features", "normalize", "samlb (npz), instances/s")
    row = table(*heading, "qverdict (CSV)", "ratio", "qverdict (Parquet)", "ratio")
    for n_features, n_rows in ((8, ROWS), (50, ROWS // 5)):
        frame = sensor_table(n_rows, n_features)
        frame.to_csv(folder / "s.csv", index=False)
        frame.to_parquet(folder / "s.parquet")
        labels = frame.pop("label").to_numpy(np.int32)
        names = {"feature_names": list(frame), "target_name": "label"}
        np.savez(folder / "s.npz", X=frame.to_numpy(np.float32), y=labels, **names)
        for normalize in (False, True):
            peer = Peer("classification", normalize=normalize)
            # samlb reads only its own named datasets, in its own binary format.
            with patch("samlb.datasets._resolve", return_value=str(folder / "s.npz")):
                scores = peer.run(Trivial(), "s", "trivial").metrics
                theirs = best_seconds(lambda peer=peer: peer.run(Trivial(), "s", "trivial"), 0, 2)
            cells = [n_rows / theirs]
            for path in (folder / "s.csv", folder / "s.parquet"):
                agree(ours(path).metrics, [scores[name] for name in FOUR], 1e-4)
                spent = best_seconds(lambda p=path, n=normalize: ours(p, normalize=n), BUDGET / 2)
                cells += [n_rows / spent, theirs / spent]
            row(n_features, normalize, *cells)


class PennyLaneLearner:
    """The default online hybrid as one would write it in PennyLane and torch.

    It too keeps the prediction's forward pass for learning, and it is spared the feature scaling.
    """

    def __init__(self, n_features, device, diff_method, n_qubits=8, n_layers=2):
        import pennylane as qml
        import torch

        @qml.qnode(qml.device(device, wires=n_qubits), diff_method=diff_method)
        def circuit(inputs, weights):
            qml.AngleEmbedding(inputs, range(n_qubits))
            for layer in weights:
                for wire in range(n_qubits):
                    qml.CNOT([wire, (wire + 1) % n_qubits])
                for wire in range(n_qubits):
                    qml.Rot(*layer[wire], wire)
            return [qml.expval(qml.Z(wire)) for wire in range(n_qubits)]

        self.torch = torch
        self.parts = torch.nn.ModuleList(
            [
                torch.nn.Linear(n_features, n_qubits),
                qml.qnn.TorchLayer(circuit, {"weights": (n_layers, n_qubits, 3)}),
                torch.nn.Linear(n_qubits, 1),
            ]
        )
        self.optimiser = torch.optim.Adam(self.parts.parameters(), lr=0.01)

    def predict_one(self, x):
        encoder, quantum, head = self.parts
        self.logit = head(quantum(math.pi * encoder(self.torch.tensor([*x.values()])).tanh()))
        return self.logit.item() > 0

    def learn_one(self, x, y):
        self.optimiser.zero_grad()
        self.torch.nn.functional.softplus(-self.logit if y else self.logit).backward()
        self.optimiser.step()


def online_hybrid():
    from qverdict.stream import OnlineHybridClassifier

    rows = list(datasets.Phishing())
    few, many = (2, 20) if SMOKE else (40, len(rows))
    hybrid = OnlineHybridClassifier(seed=0)
    learners = {
        "PennyLane, default.qubit": (PennyLaneLearner(9, "default.qubit", "backprop"), few),
        "PennyLane, lightning.qubit": (PennyLaneLearner(9, "lightning.qubit", "adjoint"), few),
        "qverdict": (hybrid, many),
        "its classical control": (hybrid.control(), many),
    }
    rates = {
        name: n / best_seconds(lambda m=model, n=n: ours(rows[:n], m), BUDGET)
        for name, (model, n) in learners.items()
    }
    row = table(
        "online hybrid, 8 qubits x 2 layers",
        "instances/s",
        *(f"against {n}" for n in islice(rates, 2)),
    )
    for name, rate in rates.items():
        row(name, rate, *(rate / peer for peer in islice(rates.values(), 2)))


def flat_memory(folder):
    """Each run has its own process, since a peak never comes down."""
    row = table("source", "instances", "peak MB")
    block = sensor_table(ROWS // 2, 3)
    lines, path = block.to_csv(index=False, header=False), folder / "long.csv"
    with path.open("w") as file:
        file.write(",".join(block) + "\n")
        file.writelines([lines] * 100)
    for source, shown in (("generator", "a generator"), (path, "a CSV")):
        for n in (5 * ROWS, 50 * ROWS):
            command = [sys.executable, "-m", "benchmarks.streams", "--peak", str(source), str(n)]
            seen, peak = subprocess.check_output(command, text=True).split()
            row(shown, float(seen), float(peak))


def report_peak(source, n):
    rows = [({"a": i / 7}, i % 3) for i in range(7)]
    result = ours(cycle(rows) if source == "generator" else source, max_samples=int(n))
    # ru_maxrss would start from the parent's peak.
    status = Path("/proc/self/status").read_text()
    print(result.n_samples, int(status.split("VmHWM:")[1].split()[0]) / 1024)


if __name__ == "__main__":
    if "--peak" in sys.argv:
        report_peak(*sys.argv[-2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            in_memory()
            from_disk(Path(scratch))
            online_hybrid()
            flat_memory(Path(scratch))
