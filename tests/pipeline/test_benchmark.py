import json
import random

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
import torch

import qverdict
from qverdict import COLUMNS, MODELS, Tuning, fingerprint, run_benchmark, write_csv
from qverdict.circuits import TorchLayer
from qverdict.models import HybridBinaryClassifier

QUICK = {"n_splits": 2, "n_repeats": 1, "max_epochs": 3, "progress": False}


def small(n_input_features, **options):
    return HybridBinaryClassifier(n_input_features, 2, **options)


def test_every_public_name_loads():
    assert all(getattr(qverdict, name) is not None for name in qverdict.__all__)


def test_the_result_holds_what_was_done(imbalanced, tmp_path):
    data = {"a": imbalanced(), "=1+1": imbalanced(seed=1)}
    result = run_benchmark(data, small, **QUICK, noise_levels=[0, 0.2], record_path=tmp_path / "r")
    assert [tuple(record) for record in result.records] == [COLUMNS] * 4
    order = [(fold.dataset, fold.fold, fold.model) for fold in result.folds]
    assert order == [(name, fold, model) for name in data for fold in (0, 1) for model in MODELS]
    hybrid, control = result.folds[:2]
    assert sorted([*hybrid.train_idx, *hybrid.val_idx, *hybrid.test_idx]) == list(range(240))
    assert (hybrid.device, control.device) == ("qverdict", None)
    assert (hybrid.noise_mcc[0], control.noise_mcc) == (hybrid.mcc, {})
    assert result.datasets["a"]["sha256"] == fingerprint(*data["a"])
    assert result.settings["loss"] == "qverdict.training.losses.FocalLoss"
    assert result.models["a"]["hybrid"]["config"]["n_qubits"] == 2
    assert result.cross_dataset["models"] == list(MODELS)
    assert json.loads((tmp_path / "r").read_text())["metrics"][0]["mcc"] == hybrid.mcc
    write_csv(result.records, tmp_path / "summary.csv")
    table = pd.read_csv(tmp_path / "summary.csv")
    assert table["mcc_mean"].tolist() == [record["mcc_mean"] for record in result.records]
    assert table["dataset"].iloc[-1] == "'=1+1"


def test_the_callers_random_state_is_neither_used_nor_disturbed(imbalanced):
    def draws(seed, between):
        random.seed(seed), np.random.seed(seed), torch.manual_seed(seed)
        return between(), (random.random(), np.random.rand(), torch.rand(1).item())

    def benchmark():
        result = run_benchmark(
            {"a": imbalanced()}, lambda d: small(d, dropout_p=0.3, shots=9), **QUICK
        )
        return [fold.threshold for fold in result.folds]

    first, second = draws(1, benchmark), draws(2, benchmark)
    assert first[0] == second[0]
    assert first[1] == draws(1, list)[1]


@pytest.mark.parametrize("forked", [True, False])
def test_several_processes_take_a_lambda_and_give_the_same_numbers(imbalanced, monkeypatch, forked):
    monkeypatch.setattr("qverdict.pipeline.memory.can_fork", lambda: forked)
    one, two = (
        run_benchmark(
            {"a": imbalanced()}, lambda d: HybridBinaryClassifier(d, 2), **QUICK, n_jobs=n
        )
        for n in (1, 2)
    )
    assert [fold.threshold for fold in one.folds] == [fold.threshold for fold in two.folds]
    assert one.comparisons[0]["ci_low"] == two.comparisons[0]["ci_low"]


def test_a_users_own_module_gets_a_control_and_a_noise_sweep(imbalanced):
    @qml.qnode(qml.device("default.qubit"))
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, wires=range(2))
        qml.BasicEntanglerLayers(weights, wires=range(2))
        return [qml.expval(qml.Z(wire)) for wire in range(2)]

    def build(d):
        layer = TorchLayer(circuit, {"weights": (2, 2)})
        return torch.nn.Sequential(torch.nn.Linear(d, 2), layer, torch.nn.Linear(2, 1))

    result = run_benchmark({"a": imbalanced()}, build, **QUICK, noise_levels=[0.75])
    assert [record["n_parameters"] for record in result.records] == [17, 19]
    assert result.folds[0].noise_mcc == {0.75: 0}
    assert result.cross_dataset is None


class HandWritten(torch.nn.Module):
    """As PennyLane's tutorials write one: float64 circuit weights, and a cast after the call."""

    def __init__(self, d):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.tensor(np.full((2, 3), 0.3)))
        self.encoder, self.head = torch.nn.Linear(d, 2), torch.nn.Linear(2, 1)

    def forward(self, inputs):
        @qml.qnode(qml.device("default.qubit"))
        def circuit(angles):
            qml.AngleEmbedding(angles, wires=range(2))
            qml.StronglyEntanglingLayers(self.weights[None], wires=range(2), imprimitive=qml.CZ)
            return [qml.expval(qml.Z(wire)) for wire in range(2)]

        return self.head(torch.stack(circuit(self.encoder(inputs)), dim=1).float())


def test_a_module_that_mixes_precisions_trains_and_is_matched(imbalanced, tmp_path):
    run_benchmark({"a": imbalanced()}, HandWritten, **QUICK, record_path=tmp_path / "r")
    hybrid, _ = json.loads((tmp_path / "r").read_text())["summary"]
    # Each qubit's last RZ cannot change a Z readout.
    assert (hybrid["n_parameters"], hybrid["n_live_parameters"]) == (19, 17)


def test_yeast_scores_as_an_independent_implementation_did():
    from qverdict.data import load_dataset

    yeast = load_dataset("yeast", bundled="yeast3")
    data = {"yeast": (yeast.features, yeast.labels)}
    result = run_benchmark(data, n_splits=10, protocol="published", progress=False)
    hybrid, control = (row["mcc_mean"] for row in result.records)
    assert [hybrid, control] == pytest.approx([0.694, 0.737], abs=0.05)
    # The two lie within each other's tolerance, so only these tell that they are not swapped.
    assert [row["n_parameters"] for row in result.records] == [129, 121]
    assert result.comparisons[0]["difference"] == pytest.approx(hybrid - control)


SHARED = small(4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"datasets": {"a": (np.full((40, 2), np.nan), [0, 1] * 20)}}, "NaN"),
        ({"datasets": {"a": (np.eye(40), [0, 1] * 19)}}, "38"),
        ({"datasets": {"a": (np.eye(40), [1, 2] * 20)}}, "0 and 1"),
        ({"datasets": {}}, "at least one name"),
        ({"hybrid": lambda d: small(d, init_seed=1), "n_seeds": 2}, "fixed init_seed"),
        ({"hybrid": lambda d: small(d, shots=9, seed=1), "n_seeds": 2}, "fixed seed"),
        ({"hybrid": lambda d: SHARED}, "same weights twice"),
        ({"hybrid": SHARED}, "should be a function"),
        ({"hybrid": lambda d: small(d, n_layers=0)}, "n_layers"),
        ({"hybrid": lambda d: HybridBinaryClassifier(d, 14), "noise_levels": [0.1]}, "12"),
        ({"tuning": Tuning(2, {"hybrid": {"lr": [0.1, 1]}, "control": {"lr": [1]}})}, "no fair"),
        ({"n_split": 3}, "Did you mean"),
        ({"lr": 0}, "lr"),
        ({"loss": lambda: torch.nn.BCEWithLogitsLoss(reduction="none")}, "to a number"),
        ({"record_path": f"{__file__}/record.json"}, "record_path: cannot write"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_before_any_training(imbalanced, monkeypatch, arguments, message):
    monkeypatch.setattr("qverdict.training.loop.train", pytest.fail)
    with pytest.raises(ValueError, match=message):
        run_benchmark(**{"datasets": {"a": imbalanced()}, "hybrid": small} | arguments)


@pytest.mark.parametrize(("space", "message"), [({"gamma": [1]}, "gamma"), ({}, "empty")])
def test_a_bad_search_space_is_refused(space, message):
    with pytest.raises(ValueError, match=message):
        Tuning(2, {"hybrid": space, "control": space})
