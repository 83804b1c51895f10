"""The kinds of model. A new kind is one subclass of `Kind`, and the learner that it names."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, Union, get_args

from pydantic import (
    AfterValidator,
    Field,
    GetJsonSchemaHandler,
    GetPydanticSchema,
    SerializeAsAny,
    TypeAdapter,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from qverdict.config.base import Count, Function, Name, OrAuto, Real, Settings
from qverdict.config.circuits import CircuitInputs, Observables, OwnCircuit
from qverdict.config.hardware import NamedOrGiven
from qverdict.errors import suggestion
from qverdict.usercode import Reference

Space = Mapping[str, list[Any]]

KINDS: dict[str, type["Kind"]] = {}
"""Every kind, under the name that a study gives as `kind`."""

_MACHINE = ("C", "epsilon", "class_weight", "tol", "max_iter", "shrinking", "cache_size")
_BUILT_IN_CIRCUIT = ("encoding_type", "embedding_rotation", "entangler", "readout")


def _infinity_spelt(params: dict[str, Any]) -> dict[str, Any]:
    # Settings reach jobs and the record as strict JSON, where it would become null.
    return {name: "inf" if value == math.inf else value for name, value in params.items()}


Positive = Annotated[Real, Field(gt=0)]
Params = Annotated[dict[str, Any], AfterValidator(_infinity_spelt)]


class Kind(Settings):
    """A model's options. Subclasses that declare `kind` and `learner` register themselves."""

    learner: ClassVar[str | type]
    """Its `Learner`. An import path spares the planning of a study from loading torch."""
    trained_by_gradient: ClassVar[bool] = False
    has_control: ClassVar[bool] = False
    """Whether it is a quantum model, which gets a matched control and is scored under noise."""
    space: ClassVar[Space] = {}
    """What tuning searches unless the study names a space."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if "learner" in vars(cls):
            (name,) = get_args(cls.model_fields["kind"].annotation)
            KINDS[name] = cls

    @property
    def circuit_file(self) -> str | None:
        """The user's file that holds its circuit, if there is one."""
        return None

    def changed(self, options: Mapping[str, Any]) -> Self:
        """A copy with these options, as a trial of tuning sets them."""
        return self.checked(dict(self) | dict(options))


class NetworkOptions(Kind):
    trained_by_gradient = True
    space: ClassVar[Space] = {
        "lr": [0.003, 0.01, "auto", 0.04],
        "batch_size": ["auto", 32, 128, 512],
    }


class QuantumOptions(Kind):
    """What hybrids and kernels share."""

    has_control = True
    shots: Count | None = None
    circuit: OwnCircuit = None
    circuit_inputs: CircuitInputs = None
    weight_shapes: dict[str, Count | list[Count]] | None = None
    sweep: dict[str, list[Any]] | None = Field(
        default=None, exclude=True, description="Options to lists: a model for each combination."
    )

    @property
    def circuit_file(self) -> str | None:
        return Reference.parse(self.circuit).file if isinstance(self.circuit, str) else None

    @model_validator(mode="after")
    def _check_source(self, info: ValidationInfo) -> Self:
        if self.sweep is not None:  # A study has spelt its sweeps out by now.
            raise ValueError("sweep is for the models of a study's tables. Remove it here.")
        if isinstance(self.circuit, str) and not (self.circuit_file or info.context):
            raise ValueError(
                f'circuit "{self.circuit}" should have the form file.py:name or file.qasm.'
            )
        for option in ("weight_shapes", "circuit_inputs", "observables"):
            if self.circuit is None and getattr(self, option, None) is not None:
                raise ValueError(
                    f"{option} is for your own circuit. Give circuit too, or remove it."
                )
        return self


class HybridOptions(NetworkOptions, QuantumOptions):
    n_qubits: Count = 8
    n_layers: Count = 2
    encoding_type: Literal["angle", "reuploading", "iqp", "amplitude"] = "angle"
    embedding_rotation: Literal["X", "Y"] = "X"
    entangler: Literal[
        "ring", "strongly_entangling", "brickwork", "hardware_efficient", "basic"
    ] = "ring"
    readout: Literal["all", "first"] = "all"
    trainable_input_scaling: bool = False
    encoder: Literal["linear", "pca", "none"] = Field(
        default="linear", description="From features to angles: trained, by PCA, or one for one."
    )
    input_scale: Positive = Field(
        default=0.5, description="Multiplies the angles of a pca or none encoder."
    )
    encoder_activation: Literal["tanh", "sigmoid"] = "tanh"
    init_strategy: Literal["restricted", "block_local", "normal"] = "restricted"
    init_std: Positive = 0.1
    dropout_p: Annotated[Real, Field(ge=0, lt=1)] = 0.0
    observables: Observables = None
    device_name: str | None = None
    diff_method: str | None = None

    @model_validator(mode="after")
    def _check_circuit(self) -> Self:
        unused = "input_scale" if self.encoder == "linear" else "encoder_activation"
        if getattr(self, unused) != type(self).model_fields[unused].default:
            raise ValueError(f"{unused} has no effect with encoder: {self.encoder}. Remove it.")
        for option in (*_BUILT_IN_CIRCUIT, "trainable_input_scaling") if self.circuit else ():
            if getattr(self, option) != type(self).model_fields[option].default:
                raise ValueError(f"{option} has no effect beside your own circuit. Remove it.")
        return self


class BatchHybrid(HybridOptions):
    """A hybrid for tables, as against streams."""

    train_noise: NamedOrGiven | None = Field(
        default=None, description="The name of a noise model to train under."
    )
    optimizer: Literal["adam", "spsa"] = "adam"


class Serial(BatchHybrid):
    learner = "qverdict.learners.networks:SerialHybrid"
    kind: Literal["serial"]


class Parallel(BatchHybrid):
    learner = "qverdict.learners.networks:ParallelHybrid"
    kind: Literal["parallel"]


class Kernel(QuantumOptions):
    """A support vector machine on a quantum kernel."""

    learner = "qverdict.learners.kernels:KernelMachine"
    kind: Literal["kernel"]
    kernel: Literal["fidelity", "projected"] = "fidelity"
    feature_map: Literal["iqp", "angle", "zz", "evolution"] = "iqp"
    n_qubits: OrAuto[Count] = Field(
        default="auto", description="The features that the circuit takes; auto is all, up to 8."
    )
    n_layers: Count = 1
    encoder: Literal["auto", "pca", "none"] = Field(
        default="auto", description="auto is PCA if there are more features than n_qubits."
    )
    input_scale: OrAuto[Positive] = Field(default="auto", description="The bandwidth; auto tunes.")
    gamma_factor: OrAuto[Positive] = Field(
        default="auto", description="Multiplies the projected kernel's gamma."
    )
    params: Params = Field(default_factory=dict, description="Arguments of SVC or SVR, such as C.")
    train_noise: NamedOrGiven | None = Field(
        default=None, description="The name of a noise model to train under."
    )

    def changed(self, options: Mapping[str, Any]) -> Self:
        own = {name: value for name, value in options.items() if name in Kernel.model_fields}
        params = {name: value for name, value in options.items() if name not in own}
        return super().changed({"params": self.params | params} | own)

    def bandwidths(self, entangling: bool = True) -> list[float]:
        """Values of `input_scale` that take standardised rows from all alike to all apart."""
        # How fast the state moves with a feature, against one layer of iqp.
        speeds = {"zz": (10 if entangling else 2) * self.n_layers, "evolution": 4}
        speed = speeds.get(self.feature_map, self.n_layers)
        return [float(f"{0.05 * 2**step / speed:.3g}") for step in range(6)]

    @model_validator(mode="before")
    @classmethod
    def _circuit_as_feature_map(cls, given: Any) -> Any:
        """A circuit may stand in place of a map's name, as it does in `QuantumKernel`."""
        name = given.get("feature_map", "") if isinstance(given, Mapping) else ""
        if isinstance(name, str) and not Reference.parse(name).file:
            return given
        if given.get("circuit") is not None:
            raise ValueError("feature_map and circuit are both circuits. Remove one.")
        return {**given, "feature_map": "iqp", "circuit": name}

    @model_validator(mode="after")
    def _check_kernel(self) -> Self:
        if self.circuit and self.feature_map != "iqp":
            raise ValueError("feature_map has no effect beside your own circuit. Remove it.")
        if self.gamma_factor != "auto" and self.kernel != "projected":
            raise ValueError("gamma_factor is for kernel: projected. Remove it.")
        for name in self.params.keys() - _MACHINE:
            choices = (*_MACHINE, *Kernel.model_fields)
            raise ValueError(f'"{name}" is not one of its params. {suggestion(name, choices, 7)}')
        return self


class Module(NetworkOptions):
    """From Python only: `build(n_input_features)` returns a fresh torch module."""

    learner = "qverdict.learners.networks:OwnModule"
    has_control = True
    kind: Literal["module"]
    build: Function


class Derived(NetworkOptions):
    kind: str
    of: Name = Field(description="The hybrid that this model is derived from.")

    @property
    def own(self) -> dict[str, Any]:
        """Its options, as against those that it takes from that model."""
        return self.model_dump(exclude={"kind", "of"})


class Control(Derived):
    learner = "qverdict.learners.networks:MatchedControl"
    kind: Literal["control"]


class Separable(Derived):
    learner = "qverdict.learners.networks:SeparableTwin"
    kind: Literal["separable"]


class Frozen(Derived):
    learner = "qverdict.learners.networks:FrozenTwin"
    kind: Literal["frozen"]


class Clean(Derived):
    learner = "qverdict.learners.networks:CleanTwin"
    kind: Literal["clean"]


class Surrogate(Derived):
    """A classical model on random Fourier features of the circuit's own frequencies."""

    learner = "qverdict.learners.surrogate:FourierSurrogate"
    kind: Literal["surrogate"]
    n_frequencies: Annotated[Count, Field(le=4096)] = Field(
        default=256, description="The most that it takes. A smaller spectrum is taken whole."
    )


class Rival(Kind):
    """A scikit-learn estimator."""

    params: Params = Field(default_factory=dict, description="The estimator's arguments.")

    def changed(self, options: Mapping[str, Any]) -> Self:
        return super().changed({"params": self.params | dict(options)})


class Logistic(Rival):
    learner = "qverdict.learners.rivals:LogisticRival"
    space: ClassVar[Space] = {"C": [round(10 ** (step / 3), 4) for step in range(-9, 10)]}
    kind: Literal["logistic"]


class Boosting(Rival):
    learner = "qverdict.learners.rivals:BoostingRival"
    space: ClassVar[Space] = {
        "learning_rate": [0.03, 0.1, 0.3],
        "max_leaf_nodes": [4, 12, 31],
        "min_samples_leaf": [5, 20, 50],
    }
    kind: Literal["boosting"]


class Svm(Rival):
    learner = "qverdict.learners.rivals:SvmRival"
    space: ClassVar[Space] = {"C": [0.1, 1, 10, 100], "gamma": ["scale", 0.001, 0.01, 0.1, 1]}
    kind: Literal["svm"]


class Forest(Rival):
    learner = "qverdict.learners.rivals:ForestRival"
    space: ClassVar[Space] = {
        "max_features": ["sqrt", 0.3, 0.6, 1.0],
        "min_samples_leaf": [1, 2, 5, 10],
    }
    kind: Literal["forest"]


class Mlp(Rival):
    learner = "qverdict.learners.rivals:MlpRival"
    space: ClassVar[Space] = {
        "hidden_layer_sizes": [[16], [100], [32, 32], [100, 100]],
        "alpha": [0.0001, 0.01, 1, 10],
    }
    kind: Literal["mlp"]


class Sklearn(Rival):
    learner = "qverdict.learners.rivals:NamedRival"
    kind: Literal["sklearn"]
    estimator: str = Field(description="An estimator's import path.")


def _of_its_kind(given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Kind:
    if not isinstance(given, Mapping):
        return validate(given)
    if "kind" not in given:
        raise ValueError('needs a "kind", as in {kind: ...}.')
    if str(given["kind"]) not in KINDS:
        raise ValueError(f'"{given["kind"]}" is not a kind. {suggestion(given["kind"], KINDS)}')
    return KINDS[given["kind"]].model_validate(given, context=info.context)


def _any_kind(_: Any, handler: GetJsonSchemaHandler) -> Any:
    written = tuple(kind for kind in KINDS.values() if kind is not Module)
    either: Any = Annotated[Union[written], Field(discriminator="kind")]  # noqa: UP007
    return handler(TypeAdapter(either).core_schema)


Model = Annotated[
    SerializeAsAny[Kind],
    WrapValidator(_of_its_kind),
    GetPydanticSchema(get_pydantic_json_schema=_any_kind),
]


def with_controls(models: dict[str, Any]) -> dict[str, Any]:
    """The models, with the control, and under `train_noise` the clean twin, that a hybrid lacks."""
    hybrids = [name for name, model in models.items() if getattr(model, "has_control", False)]
    for name, model in models.items():
        if isinstance(model, Derived) and model.of not in hybrids:
            advice = suggestion(model.of, hybrids) if hybrids else "Add {kind: serial}."
            raise ValueError(f'{name} has of: "{model.of}", which is no hybrid. {advice}')
        if isinstance(model, Clean) and not getattr(models[model.of], "train_noise", None):
            raise ValueError(
                f"{name}: {model.of} has no train_noise, so they are alike. Remove it."
            )
        if isinstance(model, Derived) and (fault := underivable(model, models[model.of])):
            raise ValueError(f"{name}: {fault}. Remove it.")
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
        if getattr(models[hybrid], "train_noise", None) and not trained_clean(models, hybrid):
            if (name := f"{hybrid}_clean") in models:
                raise ValueError(f"{name} is the name of {hybrid}'s clean twin. Rename it.")
            complete[name] = Clean(kind="clean", of=hybrid)
    return complete


def underivable(derived: Derived, model: Kind) -> str | None:
    """Why the model can have no such twin or surrogate."""
    if isinstance(derived, Surrogate):
        return _no_surrogate(model)
    return _no_twin(derived, model) if isinstance(derived, Separable | Frozen) else None


def _no_twin(twin: Derived, model: Kind) -> str | None:
    if isinstance(model, Module):
        return "a module of your own has no twins"
    if not isinstance(model, Kernel):
        return None
    if isinstance(twin, Frozen):
        return "a kernel trains no circuit, so there is nothing to freeze"
    return {
        "angle": "the angle map entangles nothing, so the two are alike",
        "evolution": "the evolution map without its entangling gates would see no data",
    }.get(model.feature_map)


def _no_surrogate(model: Kind) -> str | None:
    """What the options alone show. `Spectrum` finds the other circuits that have no frequencies."""
    if isinstance(model, Module):
        return "a module of your own has no surrogate"
    if isinstance(model, Kernel) and model.kernel == "projected":
        return "a projected kernel has no finite set of frequencies; its control is the RBF machine"
    return None


def trained_clean(models: dict[str, Any], hybrid: str) -> str | None:
    """The model that differs from this hybrid only in training without noise."""
    alike = Clean(kind="clean", of=hybrid), models[hybrid].model_copy(update={"train_noise": None})
    return next(
        (name for each in alike for name in models if dict(models[name]) == dict(each)), None
    )


def circuit_file_of(models: dict[str, Any], name: str) -> str | None:
    """The user's file behind a model, or behind the hybrid that it is derived from."""
    model = models[name]
    if isinstance(model, Derived):
        return circuit_file_of(models, model.of)
    return model.circuit_file if isinstance(model, Kind) else None
