"""A quantum kernel as a callable that scikit-learn can clone, pickle and search over."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from torch import Tensor

from qverdict.arrays import Floats
from qverdict.circuits import CircuitLayer, DeviceNoise, Noise
from qverdict.circuits.checks import Shapes, check_choice, check_count
from qverdict.circuits.noise import noisy_fidelities
from qverdict.errors import InputError
from qverdict.kernels import chain, gram
from qverdict.kernels.maps import feature_layer, is_built_in

AnyNoise = Noise | DeviceNoise
Seed = int | np.random.Generator | None


class QuantumKernel(BaseEstimator):
    """How alike two rows' quantum states are. `SVC(kernel=QuantumKernel("iqp", 4))` works.

    Parameters
    ----------
    feature_map
        `iqp`, `angle`, `zz`, `evolution`, or your own circuit `f(inputs)` in any form that
        `load_circuit` takes. What it measures, if anything, is ignored.
    n_qubits
        The features in a row, a qubit each. `evolution` puts them between `n_qubits` + 1 qubits.
    n_layers
        How often the map is repeated; for `evolution`, its Trotter steps.
    kernel
        `fidelity`, the squared overlap of two states, or `projected`, an RBF kernel on the
        expectations of X, Y and Z on each qubit.
    input_scale
        The bandwidth: radians for each unit of a feature.
    gamma_factor, gamma
        The projected kernel's `gamma`. Left as None, it is `gamma_factor` / (`n_qubits` x the
        variance of the expectations of `Y`, where scikit-learn puts the training rows).
    entangling
        False drops every gate on several qubits.
    weight_shapes, circuit_inputs
        As for `load_circuit`.
    seed
        Of your circuit's weights and `evolution`'s first rotations, all uniform on 0 to 2 pi.
    dtype
        Of the product behind fidelities. `float32` is right to about 1e-6, and twice as fast as
        `float64`.
    """

    def __init__(
        self,
        feature_map: Any,
        n_qubits: int,
        n_layers: int = 1,
        kernel: str = "fidelity",
        input_scale: float = 1.0,
        *,
        gamma_factor: float = 1.0,
        gamma: float | None = None,
        entangling: bool = True,
        weight_shapes: Shapes | None = None,
        circuit_inputs: Any = None,
        seed: int = 0,
        dtype: str = "float32",
    ) -> None:
        self.feature_map = feature_map
        self.n_qubits = n_qubits
        self.n_layers = n_layers
        self.kernel = kernel
        self.input_scale = input_scale
        self.gamma_factor = gamma_factor
        self.gamma = gamma
        self.entangling = entangling
        self.weight_shapes = weight_shapes
        self.circuit_inputs = circuit_inputs
        self.seed = seed
        self.dtype = dtype

    def __call__(
        self,
        X: ArrayLike,
        Y: ArrayLike | None = None,
        *,
        noise: AnyNoise | None = None,
        shots: int | None = None,
        seed: Seed = None,
    ) -> Floats:
        """The Gram matrix in float64, with a row for each row of `X` and a column for each of `Y`.

        Parameters
        ----------
        X, Y
            Rows x `n_qubits` features. `Y` is `X` by default. Two single rows give one number.
        noise
            A `Noise` or `DeviceNoise`. A fidelity is then what hardware measures: the chance of
            reading all zeros after one row's circuit and the inverse of the other's.
        shots
            Estimates each fidelity, or each of the projected kernel's bases, from this many.
        seed
            Fixes those samples.
        """
        rows, others = self._checked(X), None if Y is None else self._checked(Y)
        is_pair = Y is not None and np.ndim(X) == np.ndim(Y) == 1
        if is_pair and self.kernel == "projected" and self.gamma is None:
            raise InputError(
                "The projected kernel takes gamma from the training rows, but got a single pair, "
                "as KernelRidge and KernelPCA give. Set gamma, as to kernel.gamma_on("
                'kernel.embed(X_train)), or give them kernel="precomputed" and kernel(X).'
            )
        gram.check_size(len(rows), len(rows if others is None else others))
        if others is not None and np.array_equal(rows, others):
            others = None
        rng = np.random.default_rng(seed) if shots or noise else None
        device: dict[str, Any] = {"noise": noise, "shots": shots, "seed": rng}
        ours = self.embed(rows, **device)
        matrix = self.gram(ours, None if others is None else self.embed(others, **device), **device)
        return matrix[0, 0] if is_pair else matrix

    @property
    def layer(self) -> CircuitLayer:
        """The feature map. It takes rows times `input_scale`, and reads X, Y, Z of each qubit."""
        return self._layer(self.n_qubits)

    @property
    def holds_states(self) -> bool:
        """Whether `embed` gives 2**n amplitudes a row."""
        return self.kernel == "fidelity" and not self._is_product

    def embed(
        self,
        X: ArrayLike,
        *,
        noise: AnyNoise | None = None,
        shots: int | None = None,
        seed: Seed = None,
    ) -> np.ndarray:
        """What `gram` needs of each row, so that the circuit runs once for many matrices.

        That is its state or, for the projected kernel and for product states, its Bloch vectors.
        A noisy fidelity needs just its angles.

        Parameters
        ----------
        X, noise, shots, seed
            As in a call.
        """
        angles = torch.from_numpy(self._checked(X) * self.input_scale)
        noise, shots = _device(noise, shots)
        if self.kernel == "fidelity" and noise:
            return angles.numpy()
        if self.holds_states:
            gram.check_states(len(angles), (layer := self.layer).n_qubits)
            return (
                self._evolved(chain.evolved_states, angles)
                if self._is_chain
                else _finite(layer.states(angles))
            )
        if self.kernel == "projected" and shots:  # One shot reads a basis on all qubits.
            drawn = int(np.random.default_rng(seed).integers(2**31))
            bloch = self.layer(angles, noise, shots, drawn)
        elif self._is_chain and not noise:
            return self._evolved(chain.evolved_bloch, angles)
        elif self._is_product and not noise:
            bloch = self._layer(1)(angles.reshape(-1, 1)).reshape(len(angles), -1)
        else:
            bloch = self.layer(angles, noise)
        return _finite(bloch.numpy())

    def gram(
        self,
        embedded: np.ndarray,
        others: np.ndarray | None = None,
        *,
        noise: AnyNoise | None = None,
        shots: int | None = None,
        seed: Seed = None,
    ) -> Floats:
        """The Gram matrix of rows that `embed` has taken.

        Parameters
        ----------
        embedded, others
            What `embed` gave for `X` and for `Y`, under the same `noise`.
        noise, shots, seed
            As in a call.
        """
        noise, shots = _device(noise, shots)
        columns = embedded if others is None else others
        if self.kernel == "projected":
            return gram.rbf(embedded, others, self.gamma_on(columns))
        if noise:
            tape_x, tape_y = (
                self.layer.tape(torch.from_numpy(angles)) for angles in (embedded, columns)
            )
            matrix = noisy_fidelities(tape_x, tape_y, noise)
        elif self._is_product:
            matrix = gram.product_fidelities(embedded, others)
        else:
            kind = np.result_type(self.dtype, np.complex64)
            given = [embedded] if others is None else [embedded, others]
            matrix = gram.fidelities(*(states.astype(kind, copy=False) for states in given))
        if shots:
            matrix = _sampled(matrix, shots, seed)
        if others is None and (shots or noise):  # A pair is measured once.
            for at, row in enumerate(matrix):
                matrix[at:, at] = row[at:]
        return matrix

    def gamma_on(self, embedded: Floats) -> float:
        """The projected kernel's `gamma`, given its training rows.

        Parameters
        ----------
        embedded
            What `embed` gave for them.
        """
        return self.gamma or gram.scaled_gamma(embedded, self.n_qubits, self.gamma_factor)

    @property
    def _is_product(self) -> bool:
        """Whether every feature goes through the same circuit of one qubit."""
        if not is_built_in(self.feature_map) or self.feature_map == "evolution":
            return False
        return self.feature_map == "angle" or not self.entangling

    @property
    def _is_chain(self) -> bool:
        return is_built_in(self.feature_map) and self.feature_map == "evolution" and self.entangling

    def _evolved(self, closed_form: Callable[..., np.ndarray], angles: Tensor) -> np.ndarray:
        return closed_form(angles.numpy(), self.layer.get_parameter("start").numpy(), self.n_layers)

    def _layer(self, width: int) -> CircuitLayer:
        return feature_layer(
            self.feature_map,
            width,
            self.n_layers,
            self.entangling,
            self.weight_shapes,
            self.seed,
            self.circuit_inputs,
        )

    def _checked(self, X: ArrayLike) -> Floats:
        """As in scikit-learn, settings are checked when they are used, since any can be set."""
        check_choice("kernel", self.kernel, ("fidelity", "projected"))
        check_choice("dtype", getattr(self.dtype, "__name__", self.dtype), ("float32", "float64"))
        check_count("n_qubits", self.n_qubits)
        gram.check_widths(self.gamma, input_scale=self.input_scale, gamma_factor=self.gamma_factor)
        try:
            rows = np.atleast_2d(np.asarray(X, float))
        except (TypeError, ValueError) as error:
            raise InputError(f"A kernel takes a dense table of numbers, but: {error}") from None
        if rows.shape[1:] != (self.n_qubits,) or not len(rows):
            raise InputError(
                f"This kernel takes rows of {self.n_qubits} features, not shape {np.shape(X)}. Set "
                "n_qubits to their number, or reduce them first, as with PCA."
            )
        if not np.isfinite(rows).all():
            raise InputError("The rows hold NaN or infinity. Impute or drop those first.")
        return rows


def _device(noise: AnyNoise | None, shots: int | None) -> tuple[AnyNoise | None, int | None]:
    """The noise without its shots, and the shots: those given, or else the device's."""
    if shots is not None:
        check_count("shots", shots)
    if isinstance(noise, DeviceNoise) and noise.shots:
        return replace(noise, shots=None), shots or noise.shots
    return noise, shots


def _sampled(chances: Floats, shots: int, seed: Seed) -> Floats:
    """How often each outcome is seen. It is written in place, since a Gram matrix is large."""
    rng = np.random.default_rng(seed)
    for row in chances:
        row[:] = rng.binomial(shots, row.clip(0, 1)) / shots
    return chances


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values[:, 0] if np.iscomplexobj(values) else values).all():
        raise InputError(
            "The feature map gave NaN. Look in it for a root, logarithm, arccos or division "
            "outside its domain."
        )
    return values
