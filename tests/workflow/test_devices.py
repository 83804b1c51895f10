import numpy as np
import pytest
from sklearn.metrics import matthews_corrcoef

from qverdict import load_results

DEVICE = """
import pennylane as qml

def noise():
    return qml.NoiseModel({qml.noise.op_eq("CNOT"): lambda op, **_: qml.BitFlip(0.2, op.wires[1])})
"""


@pytest.fixture(scope="module")
def study(new_project, imbalanced):
    noisy = {"kind": "serial", "n_qubits": 2, "n_layers": 1, "train_noise": "mine"}
    devices = {"mine": {"model": "device.py:noise"}, "flipped": {"readout": 1}}
    project = new_project(models={"noisy": noisy}, noise_models=devices, n_splits=2, max_epochs=9)
    project.add_table("first", *imbalanced(seed=1))
    (project.folder / "device.py").write_text(DEVICE)
    project.snakemake()
    return project


def test_both_ways_of_training_are_scored_on_the_same_device(study):
    table = study.table("noise_models.csv").set_index(["noise_model", "against"])
    predictions = load_results(study.results).predictions
    tested = predictions[(predictions["split"] == "test") & (predictions["noise_model"] == "mine")]
    row = table.loc["mine", "noisy_clean"]
    for model, column in (("noisy", "model_score"), ("noisy_clean", "against_score")):
        rows = tested[tested["model"] == model]
        assert row[column] == pytest.approx(matthews_corrcoef(rows["label"], rows["predicted"]))
    assert row["difference"] == pytest.approx(row["model_score"] - row["against_score"])
    page = (study.results / "report.html").read_text()
    assert "Does noisy gain from training under mine, over noisy_clean?" in page


def test_a_run_is_scored_under_the_noise_that_it_trained_under(study):
    for model, alike in (("noisy", True), ("noisy_clean", False)):
        plain = study.table(f"runs/first/0/{model}/0/predictions.parquet")
        noisy = study.table(f"runs/first/0/{model}/0/noise_models.parquet")
        logits = noisy.loc[noisy["noise_model"] == "mine", "logit"]
        assert np.allclose(plain["logit"], logits, atol=1e-4) == alike


def test_flipping_every_bit_mirrors_the_logits(study):
    plain = study.table("runs/first/0/noisy_clean/0/predictions.parquet")
    noisy = study.table("runs/first/0/noisy_clean/0/noise_models.parquet")
    flipped = noisy.loc[noisy["noise_model"] == "flipped", "logit"].to_numpy()
    assert np.ptp(plain["logit"] + flipped) < 1e-4 < np.ptp(flipped)


def test_a_changed_noise_model_retrains_only_what_trained_under_it(study, tmp_path):
    copy = study.copy_to(tmp_path / "moved")
    copy.study["noise_models"]["flipped"]["readout"] = 0.5
    pending = copy.pending()
    assert (pending.get("train"), pending["device"]) == (None, 4)
    (copy.folder / "device.py").write_text(DEVICE.replace("0.2", "0.1"))
    assert copy.pending()["train"] == 2
