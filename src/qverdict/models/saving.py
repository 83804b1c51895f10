"""Models on disk: a class name, a configuration, and weights that load without running code."""

from pathlib import Path
from typing import Any

import safetensors.torch
from torch import nn

from qverdict.errors import InputError
from qverdict.models.controls import ClassicalBaseline
from qverdict.models.description import identity
from qverdict.models.hybrids import HybridBinaryClassifier, ParallelHybridClassifier
from qverdict.models.randomness import seeded
from qverdict.models.rivals import BoostedTrees, Logistic, SklearnModel
from qverdict.storage.files import atomic

WEIGHTS, CIRCUIT = "weights.safetensors", "circuit.py"

# Stored runs name their class by these keys, so a key outlives any move or renaming of the class.
CLASSES: dict[str, type[nn.Module]] = {
    "serial": HybridBinaryClassifier,
    "parallel": ParallelHybridClassifier,
    "mlp": ClassicalBaseline,
    "logistic": Logistic,
    "boosting": BoostedTrees,
    "sklearn": SklearnModel,
}


def save_model(model: nn.Module, folder: Path) -> dict[str, Any]:
    """Write the weights, and return the description that `load_model` takes."""
    key = next((key for key, known in CLASSES.items() if type(model) is known), None)
    if key is None:
        raise InputError(
            f"A {type(model).__name__} is your own class. Save its state_dict instead."
        )
    description = {"key": key, **identity(model)}
    with atomic(folder / WEIGHTS) as scratch:
        scratch.write_bytes(safetensors.torch.save(model.state_dict()))
    if circuit := description["config"].get("circuit"):
        # The user's file will be edited, and these weights fit only the circuit as it is now.
        with atomic(folder / CIRCUIT) as scratch:
            scratch.write_bytes(Path(circuit.rpartition(":")[0]).expanduser().read_bytes())
    return description


def load_model(description: dict[str, Any], folder: Path, trusted: tuple[str, ...]) -> nn.Module:
    config = dict(description["config"])
    if description["key"] in ("serial", "parallel", "mlp"):
        config.setdefault("protocol", "published")
    if config.get("circuit"):
        original, _, name = config["circuit"].rpartition(":")
        # An unchanged original is better than the copy: the files it imports lie beside it.
        kept, file = folder / CIRCUIT, Path(original).expanduser()
        if not (file.is_file() and file.read_bytes() == kept.read_bytes()):
            config["circuit"] = f"{kept}:{name}"
    with seeded(0):
        model = CLASSES[description["key"]](**config)
    if isinstance(model, SklearnModel):
        model.trusted = trusted
    model.load_state_dict(safetensors.torch.load((folder / WEIGHTS).read_bytes()))
    return model.eval()
