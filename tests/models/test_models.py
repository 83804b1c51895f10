import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from qverdict.circuits import QuantumLayer
from qverdict.errors import InputError
from qverdict.models import (
    HybridBinaryClassifier,
    ParallelHybridClassifier,
    classical_baseline,
    count_live_parameters,
)
from qverdict.models.controls import matched_hidden

SHNN = {
    "encoder_activation": "sigmoid",
    "embedding_rotation": "Y",
    "entangler": "strongly_entangling",
    "readout": "first",
    "init_strategy": "normal",
}


@pytest.mark.parametrize(("n_qubits", "live"), [(8, 40), (4, 20)])
def test_the_last_rotations_of_the_default_circuit_are_dead(n_qubits, live):
    assert count_live_parameters(QuantumLayer(n_qubits, 2), n_qubits) == live


@pytest.mark.parametrize(
    "options",
    [
        {"entangler": "brickwork", "readout": "first", "n_outputs": 3},
        {"entangler": "hardware_efficient", "n_layers": 1, "readout": "first"},
        {"encoding_type": "iqp", "entangling": False},
        {"encoding_type": "amplitude", "encoder": "none"},
        {"frozen": True, "readout": "first"},
        {"n_qubits": 11},
    ],
)
def test_counting_from_the_circuit_alone_agrees_with_counting_the_whole(options):
    hybrid = HybridBinaryClassifier(5, **{"n_qubits": 6} | options)
    assert hybrid.count_live() == count_live_parameters(torch.nn.Sequential(hybrid), 5)


def test_a_control_is_matched_to_a_hundred_qubits():
    live = [
        count_live_parameters(HybridBinaryClassifier(30, n, entangler="brickwork"), 30)
        for n in (6, 8, 100)
    ]
    assert live[2] == live[0] + 47 * (live[1] - live[0])


def test_the_published_shnn_and_its_control():
    shnn = HybridBinaryClassifier(8, **SHNN)
    assert (shnn.count_parameters(), count_live_parameters(shnn, 8)) == (122, 102)
    assert classical_baseline(shnn).count_parameters() == 101


@pytest.mark.parametrize("n_inputs", [1, 5, 300])
def test_a_parallel_hybrids_classical_weights_are_all_live(n_inputs):
    hybrid = ParallelHybridClassifier(n_inputs, 4, dropout_p=0.5, shots=10)
    live = count_live_parameters(hybrid, n_inputs)
    assert live == hybrid.count_parameters() - 4
    sizes = {w: (n_inputs + 1) * w + (w + 1) * w + w + 1 for w in range(1, 99)}
    width = min(sizes, key=lambda w: abs(sizes[w] - live))
    assert classical_baseline(hybrid).architecture == f"MLP {n_inputs}-{width}-{width}-1, relu"


@given(step=st.integers(3, 20), target=st.integers(0, 500))
def test_the_matched_width_is_the_nearest_and_the_smaller_on_a_tie(step, target):
    nearest = min(range(1, 600), key=lambda width: abs(step * width + 1 - target))
    assert matched_hidden(target, step - 2, 1, 1) == [nearest]


def test_twins_start_from_the_hybrids_weights():
    hybrid = HybridBinaryClassifier(5, 3, init_seed=7)
    frozen = HybridBinaryClassifier(5, 3, init_seed=7, frozen=True)
    separable = HybridBinaryClassifier(5, 3, init_seed=7, entangling=False)
    for twin in (frozen, separable):
        torch.testing.assert_close(twin.state_dict(), hybrid.state_dict())
    assert frozen.count_parameters() == hybrid.count_parameters() - 18
    assert separable.quantum.gate_counts()["trainable_two_qubit_gates"] == 0


def test_probabilities_are_without_dropout():
    model, rows = HybridBinaryClassifier(3, 2, dropout_p=0.5), torch.randn(50, 3)
    assert not torch.equal(model(rows), model(rows))
    assert torch.equal(model.predict_proba(rows), model.predict_proba(rows))
    assert model.training


def test_a_misspelt_option_is_named():
    with pytest.raises(InputError, match='Did you mean "entangler"'):
        HybridBinaryClassifier(3, entanglar="ring")


@pytest.mark.parametrize("kind", [HybridBinaryClassifier, ParallelHybridClassifier])
@pytest.mark.parametrize(
    "options",
    [
        {"protocol": "published", "init_strategy": "block_local"},
        {"encoding_type": "reuploading", "trainable_input_scaling": True},
    ],
)
def test_weights_are_drawn_again_as_a_new_model_draws_them(kind, options):
    model = kind(5, 3, **options)
    for weights in model.parameters():
        weights.data.fill_(7)
    torch.manual_seed(3)
    model.reset_parameters()
    torch.testing.assert_close(model.state_dict(), kind(5, 3, init_seed=3, **options).state_dict())
