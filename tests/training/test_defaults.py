import numpy as np
import pytest
import torch
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression

from qverdict import run_benchmark
from qverdict.config.training import Training
from qverdict.metrics import mcc
from qverdict.models import (
    HybridBinaryClassifier,
    ParallelHybridClassifier,
    classical_baseline,
    count_live_parameters,
)


def sign_of_sum(n_rows, n_features):
    X = np.random.default_rng(0).normal(size=(n_rows, n_features))
    return X, (X.sum(axis=1) > 0).astype(int)


@pytest.mark.parametrize(
    ("data", "least"),
    [
        (load_breast_cancer(return_X_y=True), 0.88),
        (sign_of_sum(300, 8), 0.85),
        (sign_of_sum(100, 3), 0.8),
    ],
    ids=["breast cancer", "sign of the sum", "at the lowest rate"],
)
def test_both_models_learn_an_easy_table(data, least):
    result = run_benchmark({"easy": data}, n_splits=5, n_repeats=1)
    scores = {record["model"]: record["mcc_mean"] for record in result.records}
    assert min(scores["hybrid"], scores["control"]) > least
    assert abs(scores["hybrid"] - scores["control"]) < 0.05


@pytest.mark.parametrize("encoding", ["angle", "reuploading", "iqp", "amplitude"])
def test_a_hybrid_learns_a_wide_table_in_a_plain_torch_loop(encoding):
    X, y = sign_of_sum(2000, 100)
    inputs, labels = torch.tensor(X).float(), torch.tensor(y).float()
    model = HybridBinaryClassifier(100, 4, encoding_type=encoding, init_seed=0)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    for batch in torch.arange(1000).split(100) * 12:
        optimiser.zero_grad()
        torch.nn.BCEWithLogitsLoss()(model(inputs[batch]), labels[batch]).backward()
        optimiser.step()
    linear = LogisticRegression().fit(X[:1000], y[:1000]).predict(X[1000:])
    ours = (model(inputs[1000:]) > 0).numpy()
    assert mcc(y[1000:], ours) > mcc(y[1000:], linear) - 0.08


@pytest.mark.parametrize("kind", [HybridBinaryClassifier, ParallelHybridClassifier])
def test_the_protocol_changes_no_count_of_weights(kind):
    fair, published = kind(500, 4), kind(500, 4, protocol="published")
    assert count_live_parameters(fair, 500) == count_live_parameters(published, 500)
    assert classical_baseline(published).get_config()["protocol"] == "published"


def test_weights_saved_under_the_published_protocol_keep_their_meaning():
    old, new = ParallelHybridClassifier(5, 2, protocol="published"), ParallelHybridClassifier(5, 2)
    new.load_state_dict(old.state_dict())
    inputs = torch.randn(9, 5)
    assert torch.equal(new(inputs), old(inputs))


@pytest.mark.parametrize("protocol", ["fair", "published"])
def test_settings_that_are_given_win(protocol):
    given = {"lr": 0.3, "batch_size": 7, "max_epochs": 20, "patience": None}
    assert Training(protocol=protocol, **given).schedule(1000)._asdict() == given


@pytest.mark.parametrize("batch_size", ["auto", 16, 4096])
@pytest.mark.parametrize("n_rows", [10, 100, 5000, 300_000])
def test_patience_is_worth_200_steps_whatever_the_table(n_rows, batch_size):
    schedule = Training(batch_size=batch_size).schedule(n_rows)
    assert schedule.patience * len(range(0, n_rows, schedule.batch_size)) >= 200
    assert schedule.max_epochs > 5 * schedule.patience


@pytest.mark.parametrize(
    ("n_rows", "lr"),
    [(1, 0.005), (64, 0.005), (110, 0.009), (192, 0.015), (256, 0.02), (9999, 0.02)],
)
def test_the_rate_falls_for_few_rows_under_the_fair_protocol_alone(n_rows, lr):
    assert Training().schedule(n_rows).lr == lr
    assert Training(protocol="published").schedule(n_rows).lr == 0.01
    assert Training(lr=0.3).schedule(n_rows).lr == 0.3
