"""What the tables say about a model."""

from typing import Any

from torch import nn

from qverdict.models.base import Classifier
from qverdict.models.parameters import circuits_of, count_live_parameters, count_parameters


def import_path(thing: Any) -> str:
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    return f"{named.__module__}.{named.__qualname__}"


def identity(model: nn.Module) -> dict[str, Any]:
    """The class and configuration from which the model can be built again."""
    config: dict[str, Any] = getattr(model, "get_config", dict)()
    return {"class": import_path(type(model)), "config": config}


def facts(model: nn.Module, n_input_features: int) -> dict[str, Any]:
    ours = isinstance(model, Classifier)
    total = model.count_parameters() if isinstance(model, Classifier) else count_parameters(model)
    circuits = circuits_of(model)
    return {
        "architecture": model.architecture if ours else type(model).__name__,
        "device": circuits[0].device_name if circuits else _pennylane_device(model),
        "n_parameters": total,
        "n_live_parameters": (
            total if ours and not circuits else count_live_parameters(model, n_input_features)
        ),
    }


def _pennylane_device(model: nn.Module) -> str | None:
    """The device of PennyLane's own TorchLayer, which a user's module may hold."""
    qnodes: list[Any] = [layer.qnode for layer in model.modules() if hasattr(layer, "qnode")]
    return next((qnode.device.name for qnode in qnodes), None)
