"""Any tape under noise. It is lowered anew at each call, and torch follows its parameters."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from pennylane.queuing import QueuingManager
from pennylane.tape import QuantumScript
from torch import Tensor

from qverdict.arrays import Floats
from qverdict.circuits.circuit import select_rows
from qverdict.circuits.isolation import pennylane_lock
from qverdict.circuits.noise.channels import Noise
from qverdict.circuits.noise.exponentials import without_exponentials
from qverdict.circuits.noise.gates import UnsupportedError, as_array, has_gradient
from qverdict.circuits.noise.lowering import AnyNoise, NoisyCircuit, device_for, lower
from qverdict.circuits.noise.mixed import check_mixed_size, on_default_mixed, with_model
from qverdict.circuits.noise.natives import Device, HardwareCounts, PennyLaneModel, count
from qverdict.circuits.noise.program import checked_cones
from qverdict.circuits.noise.simulator import NoisySimulator
from qverdict.circuits.noise.transfer import Wires
from qverdict.errors import InputError
from qverdict.hardware import DeviceNoise

ArrayStep = Callable[..., tuple[Floats, Callable[[Floats], Sequence[Any]]]]


@torch.no_grad()
def noisy_expectations(tape: QuantumScript, noise: AnyNoise, seed: int | None = None) -> Floats:
    """Each measurement's results side by side, with a row for each of the tape's.

    Parameters
    ----------
    tape
        A PennyLane tape. Its broadcast parameters are the rows; with none, it is one row.
    noise
        A `Noise` or a `DeviceNoise`. The results are exact unless it has `shots`.
    seed
        Fixes those shots.
    """
    run = TapeRun(noise, wires_of(tape), np.dtype(np.float32), getattr(noise, "shots", None), seed)
    return run(tape).double().numpy()


@torch.no_grad()
def check_noisy_size(tape: QuantumScript, noise: AnyNoise | None = None) -> None:
    """Refuse a circuit whose noisy simulation would not fit in memory, or on its device.

    Parameters
    ----------
    tape
        A PennyLane tape, which is not run.
    noise
        What it would run under. By default, depolarizing noise.
    """
    run = TapeRun(noise or Noise(0.01), wires_of(tape), np.dtype(np.float32))
    tape = without_exponentials(tape)[0]
    for own in (tape, select_rows(tape, 0)):
        try:
            circuit = _lowered(own, run.device)
        except UnsupportedError as error:
            reason = error
        else:
            checked_cones(circuit.steps, circuit.outputs.observables)
            return
    run.check_fallback(tape, reason)


@torch.no_grad()
@pennylane_lock()
def hardware_counts(tape: QuantumScript, noise: DeviceNoise) -> HardwareCounts:
    """The one-qubit gates, two-qubit gates and depth of one row's circuit on a device.

    Parameters
    ----------
    tape
        A PennyLane tape, such as `layer.tape(angles)`.
    noise
        The device, which decides the native gates and which pairs are coupled.
    """
    tape = without_exponentials(select_rows(tape, 0))[0]
    with refusing(), QueuingManager.stop_recording():
        return count(device_for(noise, wires_of(tape)).natives(tape))


class TapeRun:
    """One call's tapes under one noise."""

    def __init__(
        self,
        noise: AnyNoise,
        wires: Wires,
        dtype: np.dtype[Any],
        shots: int | None = None,
        seed: int | None = None,
    ) -> None:
        self.device = device_for(noise, wires)
        self._noise, self._dtype, self._shots = noise, dtype, shots
        self._generator = np.random.default_rng(seed)

    def __call__(self, tape: QuantumScript) -> Tensor:
        """Rows x readouts."""
        parts = without_exponentials(tape)
        return torch.cat([self._run(part) for part in parts])

    def check_fallback(self, tape: QuantumScript, reason: UnsupportedError) -> None:
        """Refuse what neither the fast simulator nor `default.mixed` can run."""
        with refusing():
            if not isinstance(self._noise, Noise) and not isinstance(self.device, PennyLaneModel):
                raise reason
        if self._shots:
            raise InputError(f"Under noise, {reason} is simulated only exactly. Remove shots.")
        check_mixed_size(tape)

    def _run(self, tape: QuantumScript) -> Tensor:
        try:
            return self._fast(tape)
        except UnsupportedError as reason:
            if not has_gradient(tape.get_parameters(trainable_only=False)):
                return self._slow(tape, reason)
        return self._with_gradient_later(tape)

    def _fast(self, tape: QuantumScript) -> Tensor:
        circuit = _lowered(tape, self.device)
        simulator = NoisySimulator(circuit.steps, circuit.outputs, self._dtype)
        angles = angle_table(circuit.angles, tape.batch_size)

        def step(table: Floats, keep: bool) -> tuple[Floats, Callable[[Floats], list[Floats]]]:
            values, back = simulator.run(table, self._shots, self._generator, keep=keep)
            return values, lambda grad: [back(grad)]

        return through_autograd(step, angles)

    def _slow(self, tape: QuantumScript, reason: UnsupportedError) -> Tensor:
        if isinstance(self._noise, Noise):
            self.check_fallback(tape, reason)
            return on_default_mixed(tape, self._noise)
        if tape.batch_size is not None:  # Many gates decompose, and noise functions run, only so.
            return torch.cat([self._run(select_rows(tape, row)) for row in range(tape.batch_size)])
        self.check_fallback(tape, reason)
        assert isinstance(self.device, PennyLaneModel)
        with refusing():
            return with_model(tape, self.device)

    def _with_gradient_later(self, tape: QuantumScript) -> Tensor:
        """`default.mixed` keeps gigabytes for a batch's gradient, which may never be asked for."""
        values = tape.get_parameters(trainable_only=False)
        places = [place for place, value in enumerate(values) if has_gradient([value])]

        @torch.enable_grad()
        def pullback(grad: Floats) -> list[Floats]:
            leaves = [values[place].detach().requires_grad_() for place in places]
            with pennylane_lock(), QueuingManager.stop_recording():
                own = tape.bind_new_parameters(leaves, places)
            for row, outer in enumerate(torch.tensor(grad)):
                one = select_rows(own, row)
                try:
                    results = self._fast(one)
                except UnsupportedError as reason:
                    results = self._slow(one, reason)
                if results.requires_grad:
                    results.backward(outer[None].to(results))
            return [
                np.zeros(leaf.shape) if leaf.grad is None else leaf.grad.numpy() for leaf in leaves
            ]

        def step(*_: Floats, keep: bool) -> tuple[Floats, Callable[[Floats], list[Floats]]]:
            return self._run(tape).numpy(), pullback

        return through_autograd(step, *(values[place] for place in places))


def through_autograd(step: ArrayStep, *operands: Tensor) -> Tensor:
    """`step` takes the operands as arrays, and `keep`: whether a gradient may be asked for."""
    return _OnArrays.apply(step, has_gradient(operands), *operands)


class _OnArrays(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, step: ArrayStep, keep: bool, *operands: Tensor) -> Tensor:
        values, ctx.pullback = step(*(own.numpy(force=True) for own in operands), keep=keep)
        ctx.devices = [own.device for own in operands]
        return torch.from_numpy(values)

    @staticmethod
    def backward(ctx: Any, *grad_values: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise NotImplementedError("Under noise, a circuit has first derivatives only.")
        grads = ctx.pullback(grad_values[0].numpy(force=True))
        return (
            None,
            None,
            *(torch.tensor(g, device=d) for g, d in zip(grads, ctx.devices, strict=True)),
        )


@contextmanager
def refusing() -> Iterator[None]:
    try:
        yield
    except UnsupportedError as reason:
        raise InputError(
            f"A device's noise cannot be simulated with {reason}. Write the circuit with gates "
            "that PennyLane decomposes, and measure expectations, variances or probabilities."
        ) from reason


def wires_of(tape: QuantumScript) -> Wires:
    """In the order of a PennyLane device that is not given its own."""
    is_standard = set(tape.wires) == set(range(len(tape.wires)))
    return tuple(sorted(tape.wires) if is_standard else tape.wires)


def kind_on_a_tape(value: Any) -> bool | None:
    return True if np.ndim(value) else False if has_gradient([value]) else None


def angle_table(angles: Sequence[Any], n_rows: int | None) -> Tensor:
    """Angles x rows."""
    n_rows = 1 if n_rows is None else n_rows
    tensors = (own if isinstance(own, Tensor) else torch.tensor(as_array(own)) for own in angles)
    rows = [own.real.cpu().double().expand(n_rows) for own in tensors]
    return torch.stack(rows) if rows else torch.zeros(0, n_rows)


@pennylane_lock()
def _lowered(tape: QuantumScript, device: Device) -> NoisyCircuit:
    return lower(tape, device, kind_on_a_tape)
