"""The hybrid-against-control study as it is usually written: PennyLane, torch and scikit-learn.

It shares only the data with qverdict, so its scores also check ours.
"""

import math
import time
from itertools import count

import numpy as np
import pennylane as qml
import torch
from imblearn.over_sampling import SMOTE
from joblib import Parallel, delayed
from sklearn.metrics import confusion_matrix_at_thresholds, matthews_corrcoef
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.preprocessing import StandardScaler
from torch import nn

QUBITS, LAYERS, LIVE_CIRCUIT_WEIGHTS = 8, 2, 40


def circuit(inputs, weights):
    qml.AngleEmbedding(inputs, wires=range(QUBITS))
    for layer in weights:
        for wire in range(QUBITS):
            qml.CNOT([wire, (wire + 1) % QUBITS])
        for wire in range(QUBITS):
            qml.Rot(*layer[wire], wires=wire)
    return [qml.expval(qml.Z(wire)) for wire in range(QUBITS)]


class TimesPi(nn.Module):
    def forward(self, inputs):
        return math.pi * inputs


def linear(n_inputs, n_outputs):
    layer = nn.Linear(n_inputs, n_outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def hybrid(d):
    qnode = qml.QNode(circuit, qml.device("default.qubit", wires=QUBITS), interface="torch")
    sigma = math.pi / math.sqrt(QUBITS * LAYERS)
    layer = qml.qnn.TorchLayer(
        qnode, {"weights": (LAYERS, QUBITS, 3)}, lambda w: nn.init.normal_(w, std=sigma)
    )
    return nn.Sequential(linear(d, QUBITS), nn.Tanh(), TimesPi(), layer, linear(QUBITS, 1))


def control(d):
    live = (d + 1) * QUBITS + LIVE_CIRCUIT_WEIGHTS + QUBITS + 1
    width = min(range(1, 99), key=lambda width: abs((d + 2) * width + 1 - live))
    return nn.Sequential(linear(d, width), nn.Tanh(), linear(width, 1))


def focal(logits, labels):
    surprise = nn.functional.binary_cross_entropy_with_logits(logits, labels, reduction="none")
    return ((0.75 - 0.5 * labels) * (1 - (-surprise).exp()) ** 2 * surprise).mean()


def best_cut(labels, logits):
    tn, fp, fn, tp, cuts = confusion_matrix_at_thresholds(labels, logits)
    scores = (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)).clip(1)
    at = scores.argmax()
    return scores[at], cuts[at : at + 2].mean()


@torch.no_grad()
def logits_of(model, inputs):
    return model(inputs)[:, 0].numpy()


def fit(model, train, validation, test):
    """Test MCC, and the number of training steps."""
    optimiser, best, steps = torch.optim.Adam(model.parameters(), 0.01), (-2,), count()
    inputs, labels = train[0], torch.tensor(train[1], dtype=torch.float32)
    for epoch in range(100):
        for batch in torch.randperm(len(labels)).split(256):
            optimiser.zero_grad()
            focal(model(inputs[batch])[:, 0], labels[batch]).backward()
            optimiser.step()
            next(steps)
        score, cut = best_cut(validation[1], logits_of(model, validation[0]))
        if score > best[0]:
            best = score, cut, epoch, {k: v.clone() for k, v in model.state_dict().items()}
        elif epoch - best[2] >= 10:
            break
    model.load_state_dict(best[3])
    return matthews_corrcoef(test[1], logits_of(model, test[0]) > best[1]), next(steps)


def run_fold(X, y, groups, part, test, seed):
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    X = StandardScaler().fit(X[part]).transform(X)
    inner = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
    train, validation = (part[rows] for rows in next(inner.split(part, y[part], groups[part])))
    parts = [
        SMOTE(random_state=seed).fit_resample(X[train], y[train]),
        (X[validation], y[validation]),
        (X[test], y[test]),
    ]
    parts = [(torch.tensor(inputs, dtype=torch.float32), labels) for inputs, labels in parts]
    return [fit(build(X.shape[1]), *parts) for build in (hybrid, control)]


def timed_fold(*fold):
    start = time.perf_counter()
    return run_fold(*fold), time.perf_counter() - start


def study(datasets, n_splits, cores, n_sampled):
    """Datasets x first folds x (hybrid, control) x (MCC, steps), and their seconds in all."""
    folds = []
    for X, y in datasets.values():
        groups = np.unique(X, axis=0, return_inverse=True)[1]
        outer = StratifiedGroupKFold(n_splits, shuffle=True, random_state=0).split(X, y, groups)
        sampled = enumerate(list(outer)[:n_sampled])
        folds += [delayed(timed_fold)(X, y, groups, *rows, at) for at, rows in sampled]
    scores, seconds = zip(*Parallel(cores)(folds), strict=True)
    return np.reshape(scores, (len(datasets), n_sampled, 2, 2)), sum(seconds)
