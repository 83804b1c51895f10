import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from torch.nn.functional import binary_cross_entropy_with_logits

from qverdict import FocalLoss
from qverdict.config.training import Training
from qverdict.metrics import best_threshold, roc_auc
from qverdict.models import ClassicalBaseline, HybridBinaryClassifier, ParallelHybridClassifier
from qverdict.models.base import default_protocol
from qverdict.models.randomness import seeded
from qverdict.splits.prepared import Rows
from qverdict.training.kernel import PYTHON
from qverdict.training.loop import train
from qverdict.training.losses import loss_and_slopes
from qverdict.training.program import Program
from qverdict.training.trainers import logits_of, trainer_for
from qverdict.training.validation import Epoch, validated


@pytest.fixture
def rows(imbalanced):
    X, y = imbalanced()
    return [Rows(X[part].astype(np.float32), y[part], np.arange(120)) for part in np.s_[:120, 120:]]


@given(alpha=st.floats(0.01, 0.99), gamma=st.sampled_from([0, 0.5, 2, 5]))
def test_focal_loss_and_its_gradient_follow_the_published_formula(alpha, gamma):
    logits = torch.linspace(-9, 9, 37, dtype=torch.float64, requires_grad=True)
    labels = (torch.arange(37) % 3 == 0).double()
    right = torch.where(labels == 1, logits.sigmoid(), 1 - logits.sigmoid())
    weights = (labels * alpha + (1 - labels) * (1 - alpha)) * (1 - right) ** gamma
    expected = (weights * binary_cross_entropy_with_logits(logits, labels, reduction="none")).mean()
    loss = FocalLoss(alpha, gamma)
    torch.testing.assert_close(loss(logits, labels), expected)
    value, slopes = loss_and_slopes(loss, logits.detach().numpy(), labels.numpy())
    assert value == pytest.approx(expected.item())
    np.testing.assert_allclose(slopes, torch.autograd.grad(expected, logits)[0], atol=1e-12)


def test_focal_loss_survives_huge_logits():
    logits, labels = np.float32([1e6, -1e6] * 2), np.float32([0, 0, 1, 1])
    value, slopes = loss_and_slopes(FocalLoss(gamma=0.5), logits, labels)
    assert value == pytest.approx(2.5e5)
    assert slopes.tolist() == [0.75 / 4, 0, 0, -0.25 / 4]


class Doubled(HybridBinaryClassifier):
    def forward(self, inputs):
        return 2 * super().forward(inputs)


def with_fixed_encoder():
    model = HybridBinaryClassifier(4, 2)
    model.encoder.requires_grad_(False)
    return model


WEIGHTED = torch.nn.BCEWithLogitsLoss(pos_weight=torch.tensor(3.0))
LOSSES = {"focal": FocalLoss(), "bce": torch.nn.BCEWithLogitsLoss(), "weighted": WEIGHTED}
MODELS = {
    "serial": lambda: HybridBinaryClassifier(4, 3, entangler="hardware_efficient"),
    "frozen": lambda: HybridBinaryClassifier(4, 3, frozen=True, encoder_activation="sigmoid"),
    "scaled": lambda: HybridBinaryClassifier(
        4, 2, encoding_type="reuploading", trainable_input_scaling=True
    ),
    "parallel": lambda: ParallelHybridClassifier(4, 2),
    "dropout": lambda: ParallelHybridClassifier(4, 2, dropout_p=0.3),
    "published": lambda: HybridBinaryClassifier(4, 2, protocol="published"),
    "subclass": lambda: Doubled(4, 2),
    "padded": lambda: HybridBinaryClassifier(4, 3, encoder="none", encoding_type="amplitude"),
    "all fixed": lambda: ParallelHybridClassifier(4, 4, encoder="none", frozen=True),
    "fixed encoder": with_fixed_encoder,
    "shots": lambda: HybridBinaryClassifier(4, 2, shots=10, dropout_p=0.2),
    "tanh": lambda: ClassicalBaseline(4, [5], "tanh"),
    "relu": lambda: ClassicalBaseline(4, [5, 5], "relu"),
}


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("model", MODELS)
def test_an_epoch_equals_a_plain_torch_loop(rows, model, loss):
    torch.manual_seed(0)
    ours = MODELS[model]().double()
    plain = copy.deepcopy(ours)
    torch.manual_seed(1)
    train(ours, loss, *rows, 5, Training(lr=0.05, max_epochs=1, batch_size=32, patience=None))
    torch.manual_seed(1)
    optimiser = torch.optim.Adam(plain.parameters(), lr=0.05)
    inputs, labels = torch.tensor(rows[0].inputs).double(), torch.tensor(rows[0].labels).double()
    for batch in torch.tensor(np.random.default_rng(5).permutation(120)).split(32):
        optimiser.zero_grad()
        loss(plain(inputs[batch]), labels[batch]).backward()
        optimiser.step()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


@pytest.mark.parametrize("model", ["serial", "frozen", "parallel", "published", "tanh", "relu"])
def test_an_epoch_is_one_compiled_call(rows, model):
    trainer = trainer_for(MODELS[model](), FocalLoss(), rows[0], 32, 0.01)
    assert PYTHON not in trainer.code.instructions["op"]


def test_the_kernels_tanh_and_sigmoid_are_exact_to_round_off():
    x = np.r_[np.linspace(-25, 25, 4001), 1e-30, 1e300, -np.inf, np.nan]
    program = Program(len(x), 1, np.float64)
    tanh, sigmoid = program.tanh(program.inputs), program.sigmoid(program.inputs)
    program.allocate()
    program.values(program.inputs, 1)[:] = x
    program.bind(program.forward).run()
    np.testing.assert_allclose(program.values(tanh, 1)[0], np.tanh(x), rtol=2e-15)
    np.testing.assert_allclose(program.values(sigmoid, 1)[0], expit(x), atol=1e-15)


@given(st.lists(st.tuples(st.booleans(), st.integers(-3, 3)), min_size=1, max_size=30))
def test_an_epochs_scores_are_the_metrics_own(pairs):
    labels, scores = np.array(pairs).T
    _, mcc, auc = validated(Epoch(0, 0.0), labels, scores.astype(float), "binary")
    np.testing.assert_allclose(
        [mcc, auc], [best_threshold(labels, scores).mcc, roc_auc(labels, scores)], atol=1e-12
    )


def test_weights_of_another_type_than_the_rest_are_trained_too(rows):
    class Mixed(torch.nn.Linear):
        def forward(self, inputs):
            return super().forward(inputs) * self.scale.float()

    model = Mixed(4, 1)
    model.scale = torch.nn.Parameter(torch.ones((), dtype=torch.float64))
    train(model, FocalLoss(), *rows, 0, Training(lr=0.1, max_epochs=1, batch_size=999))
    assert abs(model.scale.item() - 1) == pytest.approx(0.1, rel=1e-3)


def test_the_published_protocol_keeps_the_earliest_best_mcc(rows):
    model = HybridBinaryClassifier(4, 2, init_seed=0)
    training = Training(protocol="published", lr=0.05, batch_size=64, patience=4)
    history = train(model, FocalLoss(), *rows, 0, training)
    scores = [epoch.validation_mcc for epoch in history]
    best = int(np.argmax(scores))
    assert [epoch.epoch for epoch in history if epoch.best] == [best]
    assert len(history) == best + 5
    assert best_threshold(rows[1].labels, logits_of(model, rows[1].inputs)).mcc == scores[best]


def test_patience_counts_the_mcc_and_the_best_roc_auc_is_kept(rows):
    model = HybridBinaryClassifier(4, 2, init_seed=0)
    history = train(model, FocalLoss(), *rows, 0, Training(batch_size=4, patience=6))
    assert len(history) == np.argmax([epoch.validation_mcc for epoch in history]) + 7
    kept = roc_auc(rows[1].labels, logits_of(model, rows[1].inputs))
    assert kept == max(epoch.validation_roc_auc for epoch in history)
    assert [epoch.validation_roc_auc for epoch in history if epoch.best] == [kept]


def test_validation_rows_in_perfect_order_do_not_keep_a_barely_trained_model(rows):
    easy = [part._replace(inputs=part.inputs + 9 * part.labels[:, None]) for part in rows]
    history = train(ClassicalBaseline(4, [3], "tanh", 0), FocalLoss(), *easy, 0, Training())
    assert history[10].validation_roc_auc == 1
    assert history[-1].best


# Epochs, last training loss and first weight of the head, as release 0.1 gives them.
RELEASED = [
    (lambda: HybridBinaryClassifier(5, 3), (41, 0.045666, 0.75744)),
    (lambda: ParallelHybridClassifier(5, 2, dropout_p=0.2), (47, 0.009556, -0.52684)),
    (
        lambda: HybridBinaryClassifier(5, 2, shots=20, encoder_activation="sigmoid"),
        (24, 0.06737, 1.11045),
    ),
    (lambda: ClassicalBaseline(5, [4], "tanh"), (32, 0.052849, 0.74796)),
    (lambda: ClassicalBaseline(5, [4, 4], "relu"), (29, 0.04742, 0.61465)),
]


def published_fit(build, private):
    X = np.random.default_rng(0).normal(size=(400, 5)).astype(np.float32)
    y = (X[:, 0] + X[:, 1] * X[:, 2] > 0).astype(int)
    parts = [Rows(X[part], y[part], np.arange(400)[part]) for part in np.s_[:300, 300:]]
    with seeded(3, private=private), default_protocol("published"):
        model = build()
        history = train(model, FocalLoss(), *parts, 1, Training(protocol="published"))
    return len(history), history[-1].train_loss, model.head.weight[0, 0].item()


@pytest.mark.parametrize("private", [True, False])
def test_the_published_protocol_gives_the_released_numbers_even_in_threads(private):
    builders, expected = zip(*RELEASED, strict=True)
    before = torch.get_rng_state()
    with ThreadPoolExecutor(len(builders)) as pool:
        found = list(pool.map(lambda build: published_fit(build, private), builders))
    np.testing.assert_allclose(found, expected, rtol=1e-3)
    assert torch.equal(torch.get_rng_state(), before)


def test_private_seeding_neither_reads_nor_moves_the_global_generator():
    def outputs(global_seed):
        with seeded(0, private=True):
            state = torch.manual_seed(global_seed).get_state()
            values = ParallelHybridClassifier(3, 2, dropout_p=0.5, shots=9)(torch.ones(5, 3))
            assert torch.equal(torch.get_rng_state(), state)
        return values

    assert torch.equal(outputs(1), outputs(2))


@pytest.mark.parametrize(
    ("angle", "cause"),
    [("torch.sqrt(inputs[0] - 9)", "circuit's output"), ("torch.sqrt(inputs[0] * 0)", "gradient")],
)
def test_a_circuit_that_gives_nan_is_named_as_the_cause(rows, tmp_path, angle, cause):
    (file := tmp_path / "mine.py").write_text(
        "import pennylane as qml\nimport torch\n"
        "def circuit(inputs, w):\n"
        f"    qml.RY({angle} + w[0], 0)\n"
        "    return [qml.expval(qml.Z(0))]\n"
    )
    model = HybridBinaryClassifier(4, 1, circuit=f"{file}:circuit", weight_shapes={"w": [1]})
    with pytest.raises(FloatingPointError, match=f"{cause} is not finite.*the circuit") as caught:
        train(model, FocalLoss(), *rows, 0, Training())
    assert "lr" not in str(caught.value)


def test_a_loss_that_is_not_finite_fails_the_run(rows):
    def loss(logits, labels):
        return logits.sum() * torch.nan

    with pytest.raises(FloatingPointError, match="epoch 0"):
        train(
            torch.nn.Linear(4, 1),
            loss,
            *rows,
            0,
            Training(lr=1, max_epochs=2, batch_size=64, patience=1),
        )
