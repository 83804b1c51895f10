"""The distinct circuits of a study, apart from all that surrounds them in a model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from qverdict.config.models import HybridOptions, Kernel, Module, Separable

if TYPE_CHECKING:
    from qverdict.config.settings import Study

# Any other option of a hybrid counts, so that a new one cannot leave the diagnostics stale.
_AROUND_THE_CIRCUIT = {
    *("encoder", "input_scale", "encoder_activation", "dropout_p"),
    *("shots", "device_name", "diff_method", "sweep"),
}
_OF_THE_CIRCUIT = HybridOptions.model_fields.keys() - _AROUND_THE_CIRCUIT


@dataclass(frozen=True)
class Diagnosed:
    """All that a circuit's diagnostics depend on, so that no other edit reruns them."""

    kind: str
    options: dict[str, Any]
    entangling: bool = True


def circuits_of(study: Study) -> dict[str, Diagnosed]:
    """By model. A frozen twin has its hybrid's circuit, and is left out."""
    found = {}
    for name, model in study.models.items():
        twin = isinstance(model, Separable)
        options = study.models[model.of] if isinstance(model, Separable) else model
        if isinstance(options, Module):
            found[name] = Diagnosed("module", {"build": options.build})
        elif isinstance(options, HybridOptions):
            own = {key: value for key, value in options if key in _OF_THE_CIRCUIT}
            found[name] = Diagnosed("serial", own, not twin)
    return found


def first_with_each_circuit(study: Study) -> dict[str, str]:
    """For each model that has a circuit, the first model with the same, whose job measures it."""
    names, circuits = [*(found := circuits_of(study))], [*found.values()]
    return {name: names[circuits.index(circuit)] for name, circuit in found.items()}


def kernels_of(study: Study) -> dict[str, str]:
    """Each quantum kernel's control."""
    controls = study.controls.items()
    return {name: its for name, its in controls if isinstance(study.models[name], Kernel)}
