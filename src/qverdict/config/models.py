"""The kinds of model. A new kind is its builder plus one class here, listed in `Model`."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from qverdict.config.base import Count, Name, Real, Settings
from qverdict.errors import suggestion

_BUILT_IN_CIRCUIT = ("encoding_type", "embedding_rotation", "entangler", "readout")


class Kind(Settings):
    builder: ClassVar[str]
    """Import path of `builder(n_input_features, **options)`."""
    trained_by_gradient: ClassVar[bool] = True


class HybridOptions(Kind):
    n_qubits: Count = 8
    n_layers: Count = 2
    encoding_type: Literal["angle", "reuploading", "iqp", "amplitude"] = "angle"
    embedding_rotation: Literal["X", "Y"] = "X"
    entangler: Literal["ring", "strongly_entangling", "brickwork", "hardware_efficient"] = "ring"
    readout: Literal["all", "first"] = "all"
    trainable_input_scaling: bool = False
    encoder_activation: Literal["tanh", "sigmoid"] = "tanh"
    init_strategy: Literal["restricted", "block_local", "normal"] = "restricted"
    init_std: Annotated[Real, Field(gt=0)] = 0.1
    dropout_p: Annotated[Real, Field(ge=0, lt=1)] = 0.0
    shots: Count | None = None
    circuit: str | None = Field(
        default=None, description="Your own PennyLane function, as file.py:name."
    )
    weight_shapes: dict[str, Count | list[Count]] | None = None
    device_name: str | None = None
    diff_method: str | None = None

    @property
    def circuit_file(self) -> str | None:
        return self.circuit.rpartition(":")[0] if self.circuit else None

    @model_validator(mode="after")
    def _check_circuit(self) -> Self:
        if (self.circuit is None) != (self.weight_shapes is None):
            raise ValueError("circuit and weight_shapes go together. Give both or neither.")
        if self.circuit is not None and not self.circuit_file:
            raise ValueError(f'circuit "{self.circuit}" should have the form file.py:name.')
        for option in (*_BUILT_IN_CIRCUIT, "trainable_input_scaling") if self.circuit else ():
            if getattr(self, option) != type(self).model_fields[option].default:
                raise ValueError(f"{option} has no effect beside your own circuit. Remove it.")
        return self


class Serial(HybridOptions):
    builder = "qverdict.models.hybrids:HybridBinaryClassifier"
    kind: Literal["serial"]


class Parallel(HybridOptions):
    builder = "qverdict.models.hybrids:ParallelHybridClassifier"
    kind: Literal["parallel"]


class Derived(Kind):
    of: Name = Field(description="The hybrid that this model is derived from.")


class Control(Derived):
    builder = "qverdict.models.kinds:control"
    kind: Literal["control"]


class Separable(Derived):
    builder = "qverdict.models.kinds:separable"
    kind: Literal["separable"]


class Frozen(Derived):
    builder = "qverdict.models.kinds:frozen"
    kind: Literal["frozen"]


class Logistic(Kind):
    builder = "qverdict.models.kinds:logistic"
    trained_by_gradient = False
    kind: Literal["logistic"]


class Boosting(Kind):
    builder = "qverdict.models.kinds:boosting"
    trained_by_gradient = False
    kind: Literal["boosting"]


class Sklearn(Kind):
    builder = "qverdict.models.kinds:sklearn"
    trained_by_gradient = False
    kind: Literal["sklearn"]
    estimator: str = Field(description="A classifier's import path.")
    params: dict[str, Any] = Field(default_factory=dict)

    @field_validator("params")
    @classmethod
    def _spell_infinity(cls, params: dict[str, Any]) -> dict[str, Any]:
        # Settings reach jobs and the record as strict JSON, where it would become null.
        return {name: "inf" if value == math.inf else value for name, value in params.items()}


Model = Annotated[
    Serial | Parallel | Control | Separable | Frozen | Logistic | Boosting | Sklearn,
    Field(discriminator="kind"),
]


def with_controls(models: dict[str, Any]) -> dict[str, Any]:
    """The models, with a control added for each hybrid that has none."""
    hybrids = [name for name, model in models.items() if isinstance(model, HybridOptions)]
    for name, model in models.items():
        if isinstance(model, Derived) and model.of not in hybrids:
            advice = suggestion(model.of, hybrids) if hybrids else "Add {kind: serial}."
            raise ValueError(f'{name} has of: "{model.of}", which is no hybrid. {advice}')
    if not models:
        raise ValueError("name at least one model, or leave models out.")
    complete = dict(models)
    for hybrid in hybrids:
        controls = [n for n, m in models.items() if isinstance(m, Control) and m.of == hybrid]
        if len(controls) > 1:
            raise ValueError(f"{hybrid} has the controls {' and '.join(controls)}. Keep one.")
        if not controls:
            if (name := f"{hybrid}_control") in models:
                raise ValueError(f"{name} is the name of {hybrid}'s control. Rename it.")
            complete[name] = Control(kind="control", of=hybrid)
    return complete


def circuit_file_of(models: dict[str, Any], name: str) -> str | None:
    """The user's file behind a model, or behind the hybrid that it is derived from."""
    model = models[name]
    if isinstance(model, Derived):
        return circuit_file_of(models, model.of)
    return model.circuit_file if isinstance(model, HybridOptions) else None
