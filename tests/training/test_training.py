import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import binary_cross_entropy_with_logits

from qverdict import FocalLoss
from qverdict.config.training import Training
from qverdict.metrics import best_threshold
from qverdict.models import ClassicalBaseline, HybridBinaryClassifier, ParallelHybridClassifier
from qverdict.splits.prepared import Rows
from qverdict.training.loop import logits_of, train
from qverdict.training.losses import loss_and_slopes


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
    "tanh": lambda: ClassicalBaseline(4, [5], "tanh"),
    "relu": lambda: ClassicalBaseline(4, [5, 5], "relu"),
}


@pytest.mark.parametrize("loss", [FocalLoss(), torch.nn.BCEWithLogitsLoss()], ids=["focal", "bce"])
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


def test_the_published_protocol_keeps_the_earliest_best_mcc(rows):
    model = HybridBinaryClassifier(4, 2, init_seed=0)
    training = Training(protocol="published", lr=0.05, batch_size=64, patience=4)
    history = train(model, FocalLoss(), *rows, 0, training)
    scores = [epoch.validation_mcc for epoch in history]
    best = int(np.argmax(scores))
    assert [epoch.epoch for epoch in history if epoch.best] == [best]
    assert len(history) == best + 5
    assert best_threshold(rows[1].labels, logits_of(model, rows[1].inputs)).mcc == scores[best]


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
