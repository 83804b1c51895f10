import numpy as np
import pytest

from qverdict import run_study

X = np.random.default_rng(0).normal(size=(80, 2))
MODELS = {
    "hybrid": {"kind": "serial", "n_qubits": 2, "n_layers": 1},
    "kernel": {"kind": "kernel", "input_scale": 0.5},
}


def outputs(model, **settings):
    """The test predictions of the model m in a regression, by their condition."""
    study = {"models": {"m": model}, "n_splits": 2, "n_repeats": 1, "max_epochs": 30}
    study |= {"datasets": {"d": {"task": "regression"}}, **settings}
    rows = run_study(study, {"d": (X, X @ [2, 1] + 5)}, n_jobs=1, progress=False).predictions
    return dict(list(rows.query("model == 'm' and split == 'test'").groupby("condition")))


@pytest.mark.parametrize("kind", MODELS)
def test_a_sweep_of_shots_keeps_the_noise_of_training(kind):
    noisy = MODELS[kind] | {"train_noise": "chip"}
    found = outputs(noisy, noise_models={"chip": {"readout": 0.1}}, shots=[10**9])
    for condition in ("shots", "device"):
        assert np.allclose(found[condition]["predicted"], found["clean"]["predicted"], atol=0.01)


@pytest.mark.parametrize("kind", MODELS)
def test_its_own_device_gives_a_model_the_same_shots_again(kind):
    noisy = MODELS[kind] | {"train_noise": "chip"}
    found = outputs(noisy, noise_models={"chip": {"readout": 0.1, "shots": 50}})
    assert np.allclose(found["device"]["predicted"], found["clean"]["predicted"], atol=1e-4)


def test_a_regression_that_noise_only_shrinks_loses_nothing():
    found = outputs(MODELS["hybrid"], noise_models={"chip": {"readout": 0.25}})
    clean, noisy = found["clean"], found["device"]
    assert np.allclose(noisy["predicted"], clean["predicted"], atol=1e-3)
    first = noisy.query("fold == 0")
    assert first["predicted_as_trained"].std() == pytest.approx(first["predicted"].std() / 2, 1e-3)


def test_a_device_without_shots_leaves_a_model_its_own():
    found = outputs(MODELS["hybrid"] | {"shots": 1}, noise_models={"chip": {"readout": 0}})
    rows = found["device"].query("fold == 0")
    assert rows["predicted_as_trained"].round(4).nunique() <= 4  # One shot of two qubits.
