"""A circuit run at many weights at once: every row has its own."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, starmap
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from qverdict.arrays import Floats
from qverdict.circuits import CircuitLayer
from qverdict.circuits.simulator import Simulator, simulator_for
from qverdict.circuits.simulator.angles import Atom
from qverdict.circuits.simulator.tracer import renumber
from qverdict.errors import InputError

States = NDArray[np.complexfloating]

MOST_STATE_QUBITS = 16
_DRAWN_ANGLES = 2**17
_HELD_AMPLITUDES = 2**17  # States are used as they come, while they are still in cache.


def check_circuit(layer: object) -> None:
    if not isinstance(layer, CircuitLayer):
        raise InputError(
            f"A {type(layer).__name__} is no circuit. Give a QuantumLayer, a TorchLayer, what "
            "load_circuit returns, or a hybrid's .quantum."
        )


class Ensemble:
    """Exact whatever the layer's shots, and never a change to the layer itself."""

    def __init__(self, layer: CircuitLayer, seed: int = 0) -> None:
        check_circuit(layer)
        self.layer = layer.exact().to("cpu", torch.float32).requires_grad_(False)
        self.random = np.random.default_rng(seed)
        self.own_weights = torch.cat([torch.empty(0), *map(torch.ravel, self.layer.parameters())])
        self.n_weights = len(self.own_weights)
        self.trainable = np.array(
            [each.requires_grad for each in layer.parameters() for _ in range(each.numel())], bool
        )
        traced = self.layer.backend.reason or simulator_for(self.layer.circuit, torch.float32)
        self.traced = None if isinstance(traced, str) else traced
        self.simulator = self.traced and self._by_row(self.traced)

    @property
    def needs_no_state(self) -> bool:
        """Whether it is wide enough that `bloch_vectors` is to be used in place of `states`."""
        pure = not self.layer.circuit.measures_midway
        return bool(self.simulator) and pure and self.layer.n_qubits > MOST_STATE_QUBITS

    def weights(self, n_rows: int) -> Tensor:
        """Uniform over one turn, but for frozen ones."""
        drawn, frozen = self._uniform(n_rows, self.n_weights).mul_(math.tau), ~self.trainable
        drawn.numpy()[:, frozen] = self.own_weights.numpy()[frozen]
        return drawn

    def inputs(self, n_rows: int, spread: float | None = None) -> Tensor:
        """Uniform on (-pi, pi), as far as a trained encoder reaches, or normal with this spread."""
        shape = n_rows, self.layer.n_inputs
        if self.layer.circuit.takes_bits:
            return self._uniform(*shape).round()
        if spread:
            return torch.from_numpy(self.random.standard_normal(shape, np.float32)) * spread
        return (self._uniform(*shape) - 0.5) * math.tau

    def draws(self, n_rows: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Random inputs and weights, for an even number of states at a time."""
        at_once = max(_DRAWN_ANGLES // (self.layer.n_inputs + self.n_weights) // 16, 1) * 16
        for start in range(0, n_rows, at_once):
            count = min(at_once, n_rows - start)
            yield self.inputs(count), self.weights(count)

    def states(self, n_rows: int) -> Iterator[States]:
        """Those of `draws`."""
        return chain.from_iterable(starmap(self.states_at, self.draws(n_rows)))

    def states_at(self, inputs: Tensor, weights: Tensor) -> Iterator[States]:
        """Rows x 2**n amplitudes, for an even number of rows at a time."""
        at_once = max(_HELD_AMPLITUDES >> self.layer.n_qubits, 16)
        if self.simulator and not self.layer.circuit.measures_midway:
            for rows in self._table(inputs, weights).split(at_once):
                yield self.simulator.states(rows, [])
        else:
            for part in zip(inputs.split(at_once), weights.split(at_once), strict=True):
                yield _finite(np.vstack([*map(self.layer.states, self._each(*part))]))

    def bloch_vectors(self, n_rows: int) -> Floats:
        """Rows x qubits x 3 at random inputs and weights, through light cones."""
        assert self.simulator
        table = self._table(self.inputs(n_rows), self.weights(n_rows))
        return self.simulator.of_paulis.run(table, [], None, None).numpy().reshape(n_rows, -1, 3)

    def gradients(self, inputs: Tensor, weights: Tensor) -> Floats:
        """Rows x trainable weights: of the sum of each row's readouts under random signs."""
        signs = self._uniform(len(inputs), self.layer.n_outputs).round() * 2 - 1
        return _finite(self.gradients_of(signs, inputs, weights))[:, self.trainable].astype(float)

    @torch.enable_grad()
    def gradients_of(self, heads: Tensor, inputs: Tensor, weights: Tensor) -> Floats:
        """Rows x weights: of each row's readouts times its row of `heads`."""
        if self.simulator:
            table = self._table(inputs, weights).requires_grad_()
            total = (self.simulator.run(table, [], None, None) * heads).sum()
            (slopes,) = torch.autograd.grad(total, table)
            return slopes[:, -self.n_weights :].numpy()
        rows = zip(self._each(inputs, weights), heads.numpy(), strict=True)
        parts = (self.layer.numpy_step(row.numpy())[1](head[None])[1] for row, head in rows)
        return np.stack([np.concatenate(each, axis=None) for each in parts])

    def _uniform(self, *shape: int) -> Tensor:
        return torch.from_numpy(self.random.random(shape, np.float32))

    def _each(self, inputs: Tensor, weights: Tensor) -> Iterator[Tensor]:
        """Each row alone, while the layer holds that row's weights."""
        for row, own in zip(inputs.split(1), weights, strict=True):
            torch.nn.utils.vector_to_parameters(own, self.layer.parameters())
            yield row

    def _table(self, inputs: Tensor, weights: Tensor) -> Tensor:
        assert self.traced
        columns = self.traced.operands(inputs, [*self.layer.parameters()])[0]
        return torch.cat([_finite(columns), weights], dim=1)

    def _by_row(self, traced: Simulator) -> Simulator | None:
        """None if torch computes angles from the weights, which then cannot differ by row."""
        rows, weights = self.layer.circuit.example(1)
        with torch.enable_grad():
            table, *shared = traced.operands(rows, [each.requires_grad_() for each in weights])
        if table.requires_grad or len(shared) > len(weights):
            return None
        return _with_weights_as_columns(traced, table.shape[1])


@lru_cache(maxsize=8)
def _with_weights_as_columns(traced: Simulator, first: int) -> Simulator:
    def moved(atom: Atom) -> Atom:
        return atom if atom.per_row else Atom(True, first + atom.position)

    gates = [
        gate._replace(angles=tuple(renumber(angle, moved) for angle in gate.angles))
        for gate in traced.trace.gates
    ]
    return Simulator(replace(traced.trace, gates=gates, bits=[], preamble=None), traced.dtype)


def _finite(values: Any) -> Any:
    if not np.isfinite(np.asarray(values)).all():
        raise InputError("The circuit is not defined for all angles between -pi and pi.")
    return values
