import copy
import itertools
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from river import checks, datasets

from qverdict.errors import InputError
from qverdict.models import (
    HybridBinaryClassifier,
    ParallelHybridClassifier,
    classical_baseline,
    count_live_parameters,
)
from qverdict.stream import (
    BenchmarkSuite,
    OnlineControlClassifier,
    OnlineControlRegressor,
    OnlineHybridClassifier,
    OnlineHybridRegressor,
    PrequentialEvaluator,
)

BATCH = {"serial": HybridBinaryClassifier, "parallel": ParallelHybridClassifier}
ALL = [
    OnlineHybridClassifier,
    OnlineControlClassifier,
    OnlineHybridRegressor,
    OnlineControlRegressor,
]


def rows(n, n_features=4, n_classes=2):
    values = np.random.default_rng(0).normal(size=(n, n_features))
    return [(dict(enumerate(row)), i % n_classes) for i, row in enumerate(values.tolist())]


def trained(model, instances):
    for x, y in instances:
        model.predict_one(x)
        model.learn_one(x, y)
    return model


@pytest.mark.parametrize("kind", ALL)
def test_rivers_estimator_checks_pass(kind):
    state = random.getstate()  # the checks shuffle with it
    checks.check_estimator(kind(n_qubits=3, embedding_rotation="Y"))
    random.setstate(state)


def as_torch(dense):
    layer = torch.nn.Linear(dense.state.shape[2] - 1, dense.width).double()
    weights = torch.tensor(dense.state[0])
    layer.load_state_dict({"weight": weights[:, 1:], "bias": weights[:, 0]})
    return layer


@pytest.mark.parametrize(
    ("kind", "options", "control", "n_classes"),
    [
        ("serial", {}, False, 2),
        ("serial", {"encoding_type": "reuploading", "trainable_input_scaling": True}, False, 4),
        ("parallel", {"encoder_activation": "sigmoid", "frozen": True}, False, 3),
        ("serial", {"readout": "first", "entangler": "hardware_efficient"}, False, None),
        ("serial", {}, True, 3),
        ("parallel", {}, True, None),
    ],
)
def test_learning_follows_the_batch_model_under_torchs_adam(kind, options, control, n_classes):
    """From equal weights, on PennyLane's own simulator. No classes means regression."""
    estimator = OnlineHybridClassifier if n_classes else OnlineHybridRegressor
    ours = estimator(3, kind=kind, lr=0.05, seed=0, protocol="published", **options)
    instances = rows(18, n_classes=n_classes or 5)
    ours = trained(ours.control() if control else ours, instances[:10])
    ours = copy.deepcopy(ours)  # whose layers hold their weights until it next runs
    network, reference = ours._network, BATCH[kind](4, 3, device_name="default.qubit", **options)
    if control:
        reference, layers = classical_baseline(BATCH[kind](4, 3)), network.layers
        reference.hidden[0] = as_torch(layers[0])
        if kind == "parallel":
            reference.hidden[2] = as_torch(layers[1])
    else:
        layers = [network.encoder, *network.branch, network.head]
        reference.quantum.double().load_state_dict(network.quantum.layer.state_dict())
        reference.encoder = as_torch(network.encoder)
        for position, layer in enumerate(network.branch):
            reference.branch[2 * position] = as_torch(layer)
    reference.head = as_torch(layers[-1])
    ours._steps = 0  # both optimisers start afresh
    for moments in [layer.state[1:] for layer in layers] + (
        [] if control else network.quantum.moments
    ):
        moments[...] = 0
    optimiser = torch.optim.Adam(reference.parameters(), lr=0.05)

    for i, (x, y) in enumerate(instances[10:], 10):
        past, targets = (
            np.array([list(x.values()) for x, _ in instances[:i]]),
            [y for _, y in instances],
        )
        scaled = torch.tensor((list(x.values()) - past.mean(0)) / past.std(0))
        outputs = reference(scaled[None]).reshape(-1)
        if n_classes:
            shares = torch.cat([outputs.new_zeros(1), outputs]).softmax(0)
            loss = -shares[y].log()
            assert list(ours.predict_proba_one(x).values()) == pytest.approx(
                shares.tolist(), abs=1e-4
            )
        else:
            loss = (
                outputs[0] - (y - np.mean(targets[: i + 1])) / np.std(targets[: i + 1])
            ) ** 2 / 2
            expected = outputs.item() * np.std(targets[:i]) + np.mean(targets[:i])
            if i > 10:  # with no steps counted, it would answer as if untrained
                assert ours.predict_one(x) == pytest.approx(expected, abs=1e-4)
        ours.learn_one(x, y)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


@pytest.mark.parametrize("kind", BATCH)
@pytest.mark.parametrize("n_features", [3, 20])
def test_binary_sizes_are_those_of_the_batch_models(kind, n_features):
    hybrid, batch = OnlineHybridClassifier(4, kind=kind), BATCH[kind](n_features, 4)
    instances = rows(3, n_features)
    assert trained(hybrid, instances).n_parameters == batch.count_parameters()
    control = trained(hybrid.control(), instances)
    assert control.n_parameters == classical_baseline(batch).count_parameters()


def test_the_control_stays_matched_as_classes_appear():
    batch = HybridBinaryClassifier(2, 4)
    batch.head = torch.nn.Linear(4, 9)
    live = count_live_parameters(batch, 2)
    nearest = min((3 * h + (h + 1) * 9 for h in range(1, 30)), key=lambda size: abs(size - live))
    assert trained(OnlineControlClassifier(4), rows(30, 2, n_classes=10)).n_parameters == nearest


@pytest.mark.parametrize(
    ("models", "task", "stream", "metric"),
    [
        (ALL[:2], "classification", "image_segments", "kappa"),
        (ALL[2:], "regression", "trump_approval", "r2"),
    ],
)
def test_raw_streams_are_learned_and_seeds_decide_the_result(models, task, stream, metric):
    models = {kind.__name__: kind(n_qubits=4) for kind in models}
    results = BenchmarkSuite(models, [stream], task, 3, [0, 1, 0], 500, 1000, verbose=False).run()
    late = [run.windowed_metrics[metric][-1] for run in results]
    for one, other, again in (late[:3], late[3:]):
        assert 0.1 < one == again != other  # guessing scores 0


def test_text_features_and_gaps_carry_signal_and_ids_stop_growing_the_model():
    skies = np.random.default_rng(0).choice(["sun", "rain", "fog"], 600).tolist()
    stream = [
        ({"sky": sky, "id": f"#{i}", "t": np.nan, "u": None}, sky[0]) for i, sky in enumerate(skies)
    ]
    model = OnlineHybridClassifier(3, seed=0)
    result = PrequentialEvaluator("classification", 300).run(model, stream)
    assert result.windowed_metrics["accuracy"][-1] > 0.95
    assert model.n_parameters == (3 + 64 + 1) * 3 + 18 + (3 + 1) * 2


def test_predicting_then_learning_runs_the_circuit_once(monkeypatch):
    instances = rows(8)
    model = trained(OnlineHybridClassifier(3, seed=0), instances[:3])
    unprompted, network, calls = copy.deepcopy(model), model._network, itertools.count()
    forward = network.forward
    monkeypatch.setattr(network, "forward", lambda row: (next(calls), forward(row))[1])
    trained(model, instances[3:])
    assert next(calls) == 5
    for x, y in instances[3:]:
        unprompted.predict_one({0: 99.0})
        unprompted.learn_one(x, y)
    assert model.predict_proba_one({0: 1.0}) == unprompted.predict_proba_one({0: 1.0})


def test_a_pickled_model_goes_on_learning_as_the_original_does():
    instances = rows(20)
    model = trained(OnlineHybridRegressor(3, seed=0, dropout_p=0.3), instances[:10])
    model.predict_one(instances[10][0])
    twin = pickle.loads(pickle.dumps(model))
    twin.learn_one(*instances[10])
    model.learn_one(*instances[10])
    plain = trained(OnlineHybridRegressor(3, seed=0), instances)
    answers = [trained(each, instances[11:]).predict_one({1: 2}) for each in (model, twin)]
    assert answers[0] == answers[1] != plain.predict_one({1: 2})


def test_global_random_state_is_neither_used_nor_moved():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before, stream = states(), list(datasets.Phishing().take(5))
    for model in (OnlineHybridClassifier(3, shots=50), OnlineControlClassifier(3)):
        trained(model, stream)
    assert states() == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "seriel"}, '"serial"'),
        ({"lr": 0}, "lr"),
        ({"optimizer": "spsa"}, "not streams"),
        ({"entanglr": "ring"}, '"entangler"'),
        ({"encoder": "pca"}, "Remove encoder"),
        ({"protocol": "publish"}, '"published"'),
    ],
)
def test_bad_options_are_refused_at_once(settings, message):
    with pytest.raises(InputError, match=message):
        OnlineControlClassifier(**settings)


@pytest.mark.parametrize("kind", ALL)
def test_instances_without_features_teach_the_commonest_answer(kind):
    model = trained(kind(2, kind="parallel", seed=0), [({}, i % 5 > 0) for i in range(100)])
    assert model.predict_one({}) == pytest.approx(1, abs=0.3)


def test_amounts_are_not_classes():
    with pytest.raises(InputError, match="use a regressor"):
        trained(OnlineControlClassifier(2), rows(1001, 1, n_classes=1001))


@pytest.mark.parametrize(
    ("estimator", "kind", "stream", "released"),
    [
        (OnlineHybridClassifier, "serial", "phishing", 0.6354515050167224),
        (OnlineControlClassifier, "serial", "image_segments", 0.45819397993311034),
        (OnlineHybridRegressor, "parallel", "water_flow", -0.8634996363038183),
        (OnlineControlRegressor, "parallel", "water_flow", -0.5562699692572104),
    ],
)
def test_the_published_protocol_gives_the_numbers_of_release_0_1(estimator, kind, stream, released):
    task = "regression" if stream == "water_flow" else "classification"
    model = estimator(3, kind=kind, seed=1, protocol="published")
    result = PrequentialEvaluator(task, max_samples=300).run(model, stream)
    # From biases of 0 some gradients are mere round-off, which Adam magnifies: a close call flips.
    tolerance = 1.5 / 299 if estimator is OnlineHybridClassifier else 1e-5
    assert result.primary_metric() == pytest.approx(released, abs=tolerance)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("encoding", ["angle", "reuploading", "iqp"])
def test_hybrid_and_control_both_learn_the_sum_of_many_features(task, encoding):
    """Under the published protocol, the hybrid stays near chance."""
    amounts = task == "regression"
    stream = [(x, sum(x.values()) if amounts else sum(x.values()) > 0) for x, _ in rows(1500, 60)]
    estimator = OnlineHybridRegressor if amounts else OnlineHybridClassifier
    hybrid = estimator(4, seed=0, encoding_type=encoding)
    for model in (hybrid, hybrid.control()):
        windows = PrequentialEvaluator(task, 500).run(model, stream).windowed_metrics
        assert windows["r2" if amounts else "mcc"][-1] > 0.75


@pytest.mark.parametrize("estimator", ALL)
def test_a_model_pickles_with_its_circuit_file_gone(estimator, tmp_path):
    (file := tmp_path / "mine.py").write_text(
        "import pennylane as qml\n"
        "def turn(inputs, w):\n"
        "    qml.RY(inputs[0] + w, 0)\n"
        "    return [qml.expval(qml.Z(0))]\n"
    )
    model = estimator(1, seed=0, circuit=f"{file}:turn", weight_shapes={"w": 1})
    stored = pickle.dumps(model)
    expected = trained(model, rows(9)).predict_one({0: 1.0})
    file.unlink()
    assert trained(pickle.loads(stored), rows(9)).predict_one({0: 1.0}) == expected


def test_threads_give_the_serial_numbers():
    def answer(seed):
        model = ALL[2 + seed % 2](2, seed=seed, shots=20, dropout_p=0.2)
        return trained(model, rows(10)).predict_one({0: 1.0})

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, range(12))) == list(map(answer, range(12)))
