import pennylane as qml
import pytest

from qverdict.config.settings import Study
from qverdict.errors import InputError
from qverdict.hardware import DeviceNoise

NOISY = {"kind": "serial", "train_noise": "chip"}


def study(models=None, chip=None, **settings):
    given = {"datasets": {"a": {"bundled": "-"}}, "models": models or {"noisy": NOISY}}
    return Study.checked(given | {"noise_models": {"chip": chip or {"two_qubit": 0.01}}} | settings)


def test_a_hybrid_trained_under_noise_gets_a_clean_twin_unless_the_study_has_one():
    assert study().trained_clean == {"noisy": "noisy_clean"}
    both = study({"noisy": NOISY, "plain": {"kind": "serial"}})
    assert both.trained_clean == {"noisy": "plain"}
    assert both.device_pairs == [
        ("noisy", "plain"),
        ("noisy", "noisy_control"),
        ("plain", "plain_control"),
    ]
    other = study({"noisy": NOISY, "plain": {"kind": "serial", "n_layers": 1}})
    assert other.trained_clean == {"noisy": "noisy_clean"}


def test_a_clean_twin_is_never_judged_on_a_better_device_than_its_hybrid():
    assert study().pairs == [("noisy", "noisy_control")]
    assert ("noisy", "noisy_clean") in study().device_pairs


def test_a_kernel_that_takes_its_width_from_the_table_may_meet_a_list():
    assert study({"k": {"kind": "kernel"}}, {"readout": [0.1] * 3}).quantum == ["k"]


def test_only_what_trains_under_a_noise_model_changes_with_it():
    models = {"noisy": NOISY, "twin": {"kind": "separable", "of": "noisy"}}
    before, after = study(models), study(models, {"two_qubit": 0.02})
    changed = [name for name in before.models if before.recipe(name) != after.recipe(name)]
    assert changed == ["noisy", "twin"]


def test_a_device_may_be_an_object_and_a_record_of_it_still_opens():
    assert study(chip=DeviceNoise(readout=[0.1] * 8)).noise_models["chip"].device == DeviceNoise(
        readout=[0.1] * 8
    )
    model = qml.NoiseModel({qml.noise.op_eq("RX"): qml.noise.partial_wires(qml.BitFlip, 0.1)})
    recorded = Study.recorded(study(chip={"model": model}).model_dump(mode="json"))
    assert recorded.noise_models["chip"].model == "a PennyLane NoiseModel"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"chip": {"t1": "1e-6", "t2": "3e-6"}}, "noise_models.chip: t2 is 3e-06.* Lower t2"),
        ({"chip": {"readout": 1.5}}, "noise_models.chip: readout must be a probability"),
        ({"chip": {"two_qbit": 0.1}}, "noise_models.chip: .*two_qubit"),
        ({"chip": {"readout": [0.1] * 5}}, "models.noisy on noise_models.chip: .* 8 qubits"),
        ({"noise_models": {"chip": {}}}, "noise_models.chip: it is empty"),
        ({"models": {"a": NOISY | {"train_noise": "chp"}}}, "models.a.train_noise.*chip"),
        ({"models": {"a": NOISY | {"train_noise": {"readout": 0.1}}}}, "under noise_models"),
        ({"models": {"a": {"kind": "logistic"}}}, "needs a quantum model"),
        (
            {"models": {"a": {"kind": "serial"}, "b": {"kind": "clean", "of": "a"}}},
            "no train_noise",
        ),
        ({"tuning": {"search_spaces": {"noisy": {"train_noise": ["chip"]}}}}, "cannot be tuned"),
    ],
)
def test_faults_name_the_setting_and_the_mend(settings, message):
    with pytest.raises(InputError, match=message):
        study(**settings)
