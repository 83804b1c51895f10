"""The hybrid-against-control study as it is usually written: PennyLane, torch and scikit-learn.

It follows the manual's account of the default protocol and shares only the data with qverdict, so
its scores also check ours.
"""

import math
import time

import numpy as np
import pennylane as qml
import torch
from imblearn.over_sampling import SMOTE
from joblib import Parallel, delayed
from sklearn.metrics import confusion_matrix_at_thresholds, matthews_corrcoef, roc_auc_score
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


class Times(nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, inputs):
        return self.factor * inputs


def first_layer(n_inputs, n_outputs, gain, spread, bias):
    layer = nn.Linear(n_inputs, n_outputs)
    nn.init.normal_(layer.weight, std=spread / gain)
    nn.init.normal_(layer.bias, std=bias)
    return Times(gain / math.sqrt(n_inputs)), layer, nn.Tanh()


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
    encoder = first_layer(d, QUBITS, gain=0.3, spread=0.03, bias=0.15)
    return nn.Sequential(*encoder, Times(math.pi), layer, linear(QUBITS, 1))


def control(d):
    live = (d + 1) * QUBITS + LIVE_CIRCUIT_WEIGHTS + QUBITS + 1
    width = min(range(1, 99), key=lambda width: abs((d + 2) * width + 1 - live))
    return nn.Sequential(*first_layer(d, width, gain=3, spread=0.5, bias=0.5), linear(width, 1))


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
    """Test MCC, and the number of epochs. The settings are those for 256 to 32,768 rows."""
    inputs, labels = train[0], torch.tensor(train[1], dtype=torch.float32)
    batch_size = 64 if len(labels) <= 1024 else 128 if len(labels) <= 8192 else 256
    steps = math.ceil(len(labels) / batch_size)
    optimiser, improved, kept = torch.optim.Adam(model.parameters(), 0.02), (-2, 0), (0,)
    for epoch in range(1, max(40, math.ceil(2000 / steps)) + 1):
        for batch in torch.randperm(len(labels)).split(batch_size):
            optimiser.zero_grad()
            focal(model(inputs[batch])[:, 0], labels[batch]).backward()
            optimiser.step()
        logits = logits_of(model, validation[0])
        (score, cut), area = best_cut(validation[1], logits), roc_auc_score(validation[1], logits)
        if area >= kept[0] and epoch * steps > 25:
            kept = area, cut, {k: v.clone() for k, v in model.state_dict().items()}
        if score > improved[0]:
            improved = score, epoch
        elif epoch - improved[1] >= max(3, math.ceil(200 / steps)):
            break
    model.load_state_dict(kept[2])
    return matthews_corrcoef(test[1], logits_of(model, test[0]) > kept[1]), epoch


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
    """Datasets x first folds x (hybrid, control) x (MCC, epochs), and each dataset's seconds."""
    folds = []
    for X, y in datasets.values():
        groups = np.unique(X, axis=0, return_inverse=True)[1]
        outer = StratifiedGroupKFold(n_splits, shuffle=True, random_state=0).split(X, y, groups)
        sampled = enumerate(list(outer)[:n_sampled])
        folds += [delayed(timed_fold)(X, y, groups, *rows, at) for at, rows in sampled]
    scores, seconds = zip(*Parallel(cores, batch_size=1)(folds), strict=True)
    shape = len(datasets), n_sampled
    return np.reshape(scores, (*shape, 2, 2)), np.reshape(seconds, shape).sum(axis=1)
