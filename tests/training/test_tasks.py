import copy

import numpy as np
import pytest
import torch
from sklearn import datasets
from sklearn.metrics import accuracy_score, matthews_corrcoef, r2_score
from sklearn.preprocessing import scale

from qverdict import FocalLoss
from qverdict.config.training import Training
from qverdict.errors import InputError
from qverdict.models import HybridBinaryClassifier, ParallelHybridClassifier, classical_baseline
from qverdict.splits.prepared import Rows
from qverdict.training.diagnosis import diagnose, measure
from qverdict.training.loop import train
from qverdict.training.losses import loss_and_slopes, loss_builder
from qverdict.training.trainers import logits_of

FOCAL = {"kind": "focal", "alpha": 0.25, "gamma": 2}


def parts(name, fold=0):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    task = "regression" if name == "diabetes" else "multiclass"
    X, y = scale(X).astype(np.float32), scale(y) if task == "regression" else y
    place = (np.arange(len(y)) + 2 * fold) % 6
    rows = [Rows(X[m], y[m], np.flatnonzero(m)) for m in (place > 2, place == 2, place < 2)]
    return task, 1 if task == "regression" else y.max() + 1, *rows


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
def test_softmax_focal_loss_and_its_gradient_follow_the_formula(gamma):
    logits = torch.linspace(-30, 30, 60, dtype=torch.float64).sin().mul(6).reshape(15, 4)
    labels, loss = torch.arange(15) % 4, FocalLoss(gamma=gamma)
    right = logits.requires_grad_().softmax(1)[torch.arange(15), labels]
    expected = -((1 - right) ** gamma * right.log()).mean()
    torch.testing.assert_close(loss(logits, labels), expected)
    value, slopes = loss_and_slopes(loss, logits.detach().numpy(), labels.numpy())
    assert value == pytest.approx(expected.item())
    np.testing.assert_allclose(slopes, torch.autograd.grad(expected, logits)[0], atol=1e-12)


def test_softmax_focal_loss_survives_huge_logits():
    logits = np.float32([[1e6, 0, -1e6]] * 2)
    value, slopes = loss_and_slopes(FocalLoss(gamma=0.5), logits, np.array([0, 1]))
    assert (value, slopes.tolist()) == (5e5, [[0, 0, 0], [0.5, -0.5, 0]])


@pytest.mark.parametrize("encoder", ["linear", "none"])
@pytest.mark.parametrize(
    ("name", "plain_loss"), [("iris", torch.nn.CrossEntropyLoss), ("diabetes", torch.nn.MSELoss)]
)
def test_an_epoch_equals_a_plain_torch_loop(name, plain_loss, encoder):
    task, n_outputs, rows, validation, _ = parts(name)
    rows, validation = (part._replace(inputs=part.inputs[:, :3]) for part in (rows, validation))
    ours = ParallelHybridClassifier(3, 3, n_outputs=n_outputs, encoder=encoder, init_seed=0)
    plain = copy.deepcopy(ours.double())
    training = Training(lr=0.05, max_epochs=1, batch_size=37)
    train(ours, loss_builder({"kind": "bce"}, task)(), rows, validation, 5, training, task)
    optimiser = torch.optim.Adam(plain.parameters(), lr=0.05)
    inputs, labels = torch.tensor(rows.inputs).double(), torch.tensor(rows.labels)
    for batch in torch.tensor(np.random.default_rng(5).permutation(len(labels))).split(37):
        optimiser.zero_grad()
        plain_loss()(plain(inputs[batch]), labels[batch]).backward()
        optimiser.step()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


@pytest.mark.parametrize("control", [False, True])
@pytest.mark.parametrize(("name", "least"), [("wine", 0.9), ("digits", 0.85), ("diabetes", 0.4)])
def test_the_defaults_learn_and_keep_their_best_epoch(name, least, control):
    scores, runs = [], []
    for fold in range(1 if name == "digits" else 3):
        task, n_outputs, rows, validation, test = parts(name, fold)
        model = HybridBinaryClassifier(rows.inputs.shape[1], n_outputs=n_outputs, init_seed=fold)
        model = classical_baseline(model) if control else model
        history = train(model, loss_builder(FOCAL, task)(), rows, validation, 0, Training(), task)
        held, tested = (logits_of(model, part.inputs) for part in (validation, test))
        if task == "regression":
            best = max(epoch.validation_r2 for epoch in history[3:])
            kept = r2_score(validation.labels, held)
            scores.append(r2_score(test.labels, tested))
        else:
            best = max(epoch.validation_mcc for epoch in history[8:])
            kept = matthews_corrcoef(validation.labels, held.argmax(1))
            scores.append(accuracy_score(test.labels, tested.argmax(1)))
        assert kept == pytest.approx(best, abs=1e-5)
        runs.append(measure(model, rows, history, Training(), task))
    assert np.mean(scores) > least
    assert diagnose(runs, Training(), task) is None


@pytest.mark.parametrize(("name", "label"), [("wine", "ROC AUC"), ("diabetes", "R2")])
def test_a_model_that_did_not_train_is_caught(name, label):
    task, n_outputs, rows, validation, _ = parts(name)
    model = HybridBinaryClassifier(rows.inputs.shape[1], 2, n_outputs=n_outputs, init_seed=0)
    training = Training(lr=1e-6, max_epochs=3)
    history = train(model, loss_builder(FOCAL, task)(), rows, validation, 0, training, task)
    sentence = diagnose([measure(model, rows, history, training, task)], training, task)
    assert f"below a linear model on its own training rows ({label}" in sentence


def test_without_an_encoder_the_angles_are_the_scaled_features():
    model, inputs = HybridBinaryClassifier(3, 3, encoder="none", input_scale=0.7), torch.randn(5, 3)
    assert torch.equal(model.angles(inputs), 0.7 * inputs)
    assert model.count_parameters() == 18 + 4
    padded = HybridBinaryClassifier(3, 2, encoder="none", encoding_type="amplitude", n_outputs=4)
    torch.testing.assert_close(padded.predict_proba(inputs).sum(1), torch.ones(5))


@pytest.mark.parametrize(("encoder", "mend"), [("none", "n_qubits"), ("pca", "HybridClassifier")])
def test_an_encoder_that_cannot_work_is_refused(encoder, mend):
    with pytest.raises(InputError, match=mend):
        HybridBinaryClassifier(5, 3, encoder=encoder)
