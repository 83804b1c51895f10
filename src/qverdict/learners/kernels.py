"""`kind: kernel`, with its twins and its control: one machine on different Gram matrices."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import safetensors.numpy
import torch

from qverdict.arrays import Floats
from qverdict.circuits import CircuitLayer
from qverdict.circuits.generator import GENERATOR
from qverdict.config.base import import_path
from qverdict.config.recipe import Recipe
from qverdict.errors import InputError, counted
from qverdict.hardware import DeviceNoise
from qverdict.kernels import QuantumKernel
from qverdict.kernels.gram import MOST_ROWS, check_states
from qverdict.kernels.maps import is_built_in, width_of
from qverdict.kernels.quantum import AnyNoise
from qverdict.kernels.rbf import RbfKernel
from qverdict.learners.base import CIRCUIT, NOISE_MODEL, WEIGHTS, Description, Learner, Stored
from qverdict.learners.machines import Machine
from qverdict.learners.projection import Projection
from qverdict.learners.rivals import with_numbers
from qverdict.models.randomness import seeded
from qverdict.splits.prepared import Rows
from qverdict.splits.seeds import Seeds
from qverdict.storage.records import Identity
from qverdict.usercode import Script

AUTO_QUBITS = 8
_SCORED_NUMBERS = 2**23  # of states or of a Gram matrix, for the rows that are scored at once


@dataclass(frozen=True)
class Similarity:
    """How a model compares scaled rows: an encoder, a kernel, and the device that it trains on."""

    kernel: QuantumKernel | RbfKernel
    projection: Projection | None = None
    shots: int | None = None
    noise: AnyNoise | None = None

    @classmethod
    def of(cls, recipe: Recipe, inputs: Floats, seed: int) -> Self:
        """That of a kernel model's recipe, or of one derived from it, on its real training rows."""
        options: Any = recipe.options
        width = inputs.shape[1]
        n_inputs = _n_inputs(options, width)
        by_pca = options.encoder == "pca" or (options.encoder == "auto" and n_inputs != width)
        projection = Projection.fit(inputs, n_inputs) if by_pca else None
        if recipe.kind == "control":
            return cls(RbfKernel(n_inputs, **_gammas(recipe)), projection)
        entangling, circuit = recipe.kind != "separable", options.circuit
        kernel = QuantumKernel(
            # The user's file will be edited, and the machine fits only the code that really ran.
            Script.read(circuit) if isinstance(circuit, str) else circuit or options.feature_map,
            n_inputs,
            options.n_layers,
            options.kernel,
            _given(options.input_scale, options.bandwidths(entangling)[3]),
            entangling=entangling,
            weight_shapes=options.weight_shapes,
            circuit_inputs=options.circuit_inputs,
            seed=seed,
            dtype="float64",
            **_gammas(recipe),
        )
        noise = options.train_noise and options.train_noise.device.pinned()
        return cls(kernel, projection, options.shots, noise)

    def encoded(self, inputs: Floats) -> Floats:
        """What the kernel takes: a column for each qubit, before `input_scale`."""
        if self.projection:  # In float64, so that a row's angles do not depend on its batch.
            return inputs @ self.projection.weight + self.projection.bias
        return inputs.astype(np.float64)

    def embed(self, encoded: Floats) -> np.ndarray:
        """The states or features of encoded rows."""
        return self.kernel.embed(encoded, **self._device())

    def gram(self, embedded: np.ndarray, others: np.ndarray | None = None) -> Floats:
        """Their Gram matrix."""
        return self.kernel.gram(embedded, others, **self._device())

    def coarse_gram(self, embedded: np.ndarray, others: np.ndarray | None = None) -> Floats:
        """To train on and to rank trials. libsvm keeps float32, so a finer one would be wasted."""
        if isinstance(self.kernel, QuantumKernel):
            return self.changed(dtype="float32").gram(embedded, others)
        return self.gram(embedded, others)

    def changed(self, **params: Any) -> Self:
        """A copy whose kernel has these parameters."""
        return replace(self, kernel=type(self.kernel)(**vars(self.kernel) | params))

    def fixed(self, embedded: np.ndarray) -> Self:
        """A copy in which `gamma` no longer follows the rows, but stays that of these."""
        if getattr(self.kernel, "kernel", None) == "fidelity":
            return self
        return self.changed(gamma=self.kernel.gamma_on(embedded))

    def _device(self) -> dict[str, Any]:
        if not (self.shots or self.noise):
            return {}
        seed = int(torch.randint(2**31, (), generator=GENERATOR.get()))
        return {"noise": self.noise, "shots": self.shots, "seed": seed}


@dataclass(eq=False)
class KernelMachine(Learner):
    similarity: Similarity
    machine: Machine
    support: Floats
    """The encoded training rows that the machine rests on."""
    circuit_name: str | None = None

    @classmethod
    def fit(cls, recipe: Any, train: Rows, validation: Rows, seeds: Seeds) -> Self:
        with seeded(seeds.init_seed):  # libsvm draws from NumPy's generator, though it uses none.
            similarity = Similarity.of(recipe, train.inputs[: len(train.rows)], seeds.init_seed)
            embedded = similarity.embed(encoded := similarity.encoded(train.inputs))
            similarity = similarity.fixed(embedded)
            machine = _machine(recipe, similarity.coarse_gram(embedded), train.labels)
        name = recipe.options.circuit and import_path(recipe.options.circuit)
        return cls(similarity, machine, encoded[machine.support], name)

    @classmethod
    def try_each(
        cls, recipes: Sequence[Recipe], train: Rows, validation: Rows, test: Floats, seeds: Seeds
    ) -> list[tuple[Floats, Floats]]:
        """Each circuit runs once on each row, and each Gram matrix serves every value of C."""
        held_out, found = np.vstack([validation.inputs, test]), {}
        for same_states in _grouped(range(len(recipes)), lambda at: _embedding(recipes[at])):
            with seeded(seeds.init_seed):
                real = train.inputs[: len(train.rows)]
                shared = Similarity.of(recipes[same_states[0]], real, seeds.init_seed)
                fitted, scored = (shared.embed(shared.encoded(x)) for x in (train.inputs, held_out))
                for same_gram in _grouped(same_states, lambda at: _gammas(recipes[at])):
                    similarity = shared.changed(**_gammas(recipes[same_gram[0]])).fixed(fitted)
                    gram = similarity.coarse_gram(fitted)
                    machines = [_machine(recipes[at], gram, train.labels) for at in same_gram]
                    used = np.unique(np.concatenate([machine.support for machine in machines]))
                    gram = similarity.coarse_gram(scored, fitted[used])
                    for at, machine in zip(same_gram, machines, strict=True):
                        found[at] = machine.over(used).scores(gram)
        first = len(validation.labels)
        return [(found[at][:first], found[at][first:]) for at in range(len(recipes))]

    @classmethod
    def untrained(cls, recipe: Any, width: int) -> Self:
        """A model fitted on a few made-up rows, which shows that a real one can be."""
        options, n_rows = recipe.options, max(len(recipe.classes), 2)
        if (n_inputs := _n_inputs(options, width)) > width:
            raise InputError(
                f"the circuit takes {n_inputs} features, but the table gives only {width}. Lower "
                "n_qubits, or leave it out."
            )
        inputs = np.random.default_rng(0).random((n_rows, width), np.float32)
        rows = Rows(inputs, np.arange(n_rows), np.arange(n_rows))
        return cls.fit(recipe, rows, rows, Seeds.of_fold(0, "", 0, 1))

    @classmethod
    def preview(cls, recipe: Recipe, width: int) -> Description:
        return cls.untrained(recipe, width).describe()

    def check_rows(self, n_rows: int) -> None:
        """Refuse to train such a model on this many rows, synthetic ones included."""
        if n_rows > MOST_ROWS:
            raise InputError(
                f"it would train on {n_rows:,} rows, counting any that oversampling adds, and a "
                f"Gram matrix takes at most {MOST_ROWS:,} (this one needs {n_rows**2 * 8e-9:,.1f} "
                "GB). Give it a random sample of the table, set oversample: false if that is "
                "enough, or use a hybrid (kind: serial), which has no such limit."
            )
        if isinstance(kernel := self.similarity.kernel, QuantumKernel) and kernel.holds_states:
            check_states(n_rows, kernel.layer.n_qubits)

    @classmethod
    def load(cls, stored: Stored) -> Self:
        config, arrays = (
            stored.identity["config"],
            safetensors.numpy.load_file(stored.folder / WEIGHTS),
        )
        circuit = config["circuit"] and stored.own_circuit(config["circuit"])
        fixed = [arrays[key] for key in ("projection.weight", "projection.bias") if key in arrays]
        if (noise := config["train_noise"]) and noise.get("model"):
            noise = noise | {"model": stored.own_noise_model(noise["model"])}
        similarity = Similarity(
            kernel_of(config | {"circuit": circuit}),
            Projection(*fixed) if fixed else None,
            config["shots"],
            noise and DeviceNoise.from_json(noise).pinned(),
        )
        machine = Machine(*(arrays[name] for name in Machine._fields))
        return cls(similarity, machine, arrays["rows"], config["circuit"])

    @property
    def circuits(self) -> list[CircuitLayer]:
        kernel = self.similarity.kernel
        return [kernel.layer] if isinstance(kernel, QuantumKernel) else []

    @property
    def train_noise(self) -> DeviceNoise | None:
        return noise if isinstance(noise := self.similarity.noise, DeviceNoise) else None

    def scores(self, inputs: Floats) -> Floats:
        return self._scores(self.similarity, inputs)

    def scores_on(
        self, inputs: Floats, *, noise: AnyNoise | None = None, shots: int | None = None
    ) -> Floats:
        if isinstance(self.similarity.kernel, RbfKernel):
            return super().scores_on(inputs, noise=noise, shots=shots)
        return self._scores(replace(self.similarity, noise=noise, shots=shots), inputs)

    def angles(self, inputs: Floats) -> Floats:
        """What its circuit is given for these scaled rows."""
        return self.similarity.encoded(inputs) * getattr(self.similarity.kernel, "input_scale", 1)

    def executions(self, n_train: int, n_validation: int) -> int:
        """The circuits that hardware would run to fit it and to score its validation rows."""
        if getattr(self.similarity.kernel, "kernel", None) == "fidelity":
            return n_train * (n_train - 1) // 2 + n_validation * len(self.support)
        return 3 * (n_train + n_validation) * len(self.circuits)

    def describe(self) -> Description:
        kernel = self.similarity.kernel
        if isinstance(kernel, RbfKernel):
            return Description(f"RBF machine on {counted(kernel.n_inputs, 'input')}")
        layer, name = kernel.layer, "own" if self.circuit_name else kernel.feature_map
        return Description(
            f"{'separable ' * (not kernel.entangling)}{name} {kernel.kernel} kernel, "
            f"{counted(layer.n_qubits, 'qubit')} x {counted(kernel.n_layers, 'layer')}",
            device=layer.device_name,
        )

    def identity(self) -> Identity:
        similarity = self.similarity
        config = vars(similarity.kernel) | {"circuit": None, "shots": similarity.shots}
        if self.circuit_name and "feature_map" in config:
            config |= {"feature_map": None, "circuit": self.circuit_name}
        config["train_noise"] = self.train_noise and self.train_noise.as_json()
        return {"key": "kernel", "class": import_path(similarity.kernel), "config": config}

    def files(self) -> dict[str, bytes]:
        arrays = self.machine._asdict() | {"rows": self.support}
        if projection := self.similarity.projection:
            arrays |= {f"projection.{name}": each for name, each in projection._asdict().items()}
        circuit = getattr(self.similarity.kernel, "feature_map", None)
        scripts = {CIRCUIT: circuit, NOISE_MODEL: self.train_noise and self.train_noise.script}
        kept = {name: each.code for name, each in scripts.items() if isinstance(each, Script)}
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        return {WEIGHTS: safetensors.numpy.save(arrays), **kept}

    def _scores(self, similarity: Similarity, inputs: Floats) -> Floats:
        support = similarity.embed(self.support)
        step = max(_SCORED_NUMBERS // max(support.shape), 1)
        parts = np.split(similarity.encoded(inputs), range(step, len(inputs), step))
        return np.concatenate(
            [self.machine.scores(similarity.gram(similarity.embed(p), support)) for p in parts]
        )


def kernel_of(config: Mapping[str, Any]) -> QuantumKernel | RbfKernel:
    """The kernel of a model that a run or a record describes."""
    params = {key: config[key] for key in config.keys() - {"circuit", "shots", "train_noise"}}
    if "feature_map" not in params:
        return RbfKernel(**params)
    if not is_built_in(params["feature_map"]):
        circuit = config["circuit"]
        params["feature_map"] = Script.read(circuit) if isinstance(circuit, str) else circuit
    return QuantumKernel(**params)


def _n_inputs(options: Any, width: int) -> int:
    if options.encoder != "none":
        n_inputs = _given(options.n_qubits, min(width, AUTO_QUBITS))
        if options.circuit and options.n_qubits == "auto":
            return width_of(options.circuit, n_inputs, options.circuit_inputs)
        return n_inputs
    if options.n_qubits not in ("auto", width):
        raise InputError(
            f"encoder: none gives each of {counted(width, 'input')} a qubit, but n_qubits is "
            f"{options.n_qubits}. Leave n_qubits out, or use encoder: pca."
        )
    return width


def _gammas(recipe: Any) -> dict[str, Any]:
    """The control's width is its own, since it measures other distances than its kernel."""
    if recipe.kind == "control":
        return {"gamma": None, "gamma_factor": 1.0} | with_numbers(recipe.own)
    return {"gamma_factor": _given(recipe.options.gamma_factor, 1.0)}


def _embedding(recipe: Recipe) -> object:
    """All that decides a row's state or features."""
    return {key: value for key, value in recipe.options if key not in ("params", "gamma_factor")}


def _machine(recipe: Any, gram: Floats, labels: np.ndarray) -> Machine:
    return Machine.fit(gram, labels, recipe.task, recipe.options.params)


def _given(value: Any, default: Any) -> Any:
    return default if value == "auto" else value


def _grouped(places: Iterable[int], key: Callable[[int], object]) -> Iterable[list[int]]:
    groups: dict[str, list[int]] = {}
    for place in places:
        groups.setdefault(repr(key(place)), []).append(place)
    return groups.values()
