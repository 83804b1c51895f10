"""What a model costs, here and on quantum hardware, and what its circuit does for the price."""

import time
from typing import Any

import numpy as np
import torch
from torch import Tensor

from qverdict.arrays import Floats
from qverdict.circuits import CircuitLayer
from qverdict.circuits.backend import MAX_QUBITS
from qverdict.diagnostics.states import meyer_wallach, mixedness
from qverdict.errors import InputError
from qverdict.learners import FittedRun
from qverdict.learners.kernels import KernelMachine
from qverdict.models import Hybrid
from qverdict.models.gradients import circuits_per_gradient
from qverdict.models.parameters import LIVE_GRADIENT
from qverdict.models.randomness import seeded
from qverdict.storage.records import Row

GATE_COLUMNS = (
    "depth",
    "encoding_one_qubit_gates",
    "encoding_two_qubit_gates",
    "trainable_one_qubit_gates",
    "trainable_two_qubit_gates",
)
N_INITIALISATIONS = 128
N_STATES = 32
_AMPLITUDES = 2**20  # Wide registers get fewer states, to hold about this many at once.


def run_cost(
    run: FittedRun,
    test_scaled: Floats,
    *,
    rows_per_epoch: int,
    validation_rows: int,
    epochs: int | None,
) -> dict[str, float | None]:
    """What differs from run to run. `rows_per_epoch` includes synthetic rows.

    `hardware_executions` counts circuits, each of which would still need its shots, under the
    optimizer that trained the run. `shift_circuits` and `spsa_circuits` are for one row's gradient.
    """
    learner, sample = run.learner, test_scaled[:: -(-len(test_scaled) // N_STATES)]
    seconds = _inference_seconds(run, test_scaled)
    executions = entanglement = by_shift = by_spsa = None
    if isinstance(learner, KernelMachine):
        for layer in learner.circuits:
            executions = learner.executions(rows_per_epoch, validation_rows)
            entanglement = _entanglement([(layer, torch.from_numpy(learner.angles(sample)))])
    elif epochs and (calls := _circuit_calls(run, sample)):
        model = getattr(learner, "module", None)
        by_shift, by_spsa = circuits_per_gradient(model, [layer for layer, _ in calls])
        per_gradient = by_spsa if isinstance(model, Hybrid) and model.spsa else by_shift
        executions = int(epochs) * (rows_per_epoch * per_gradient + validation_rows * len(calls))
        entanglement = _entanglement(calls)
    return {
        "inference_seconds_per_row": seconds / len(test_scaled),
        "hardware_executions": executions,
        "shift_circuits": by_shift,
        "spsa_circuits": by_spsa,
        "meyer_wallach": entanglement,
    }


def model_cost(run: FittedRun, seed: int) -> Row:
    """What follows from the architecture. Several circuits count as running one after another."""
    model, layers = getattr(run.learner, "module", None), run.learner.circuits
    described = run.learner.describe()
    counts = [layer.gate_counts() for layer in layers]
    for each in counts if isinstance(run.learner, KernelMachine) else ():
        for size in ("one_qubit_gates", "two_qubit_gates"):  # All of a feature map is encoding.
            each[f"encoding_{size}"] += each[f"trainable_{size}"]
            each[f"trainable_{size}"] = 0
    return {
        "n_parameters": described.n_parameters,
        "n_live_parameters": described.n_live_parameters,
        "n_qubits": max((layer.n_qubits for layer in layers), default=None),
        **{name: sum(each[name] for each in counts) if counts else None for name in GATE_COLUMNS},
        "gradient_variance": gradient_variance(model, seed) if isinstance(model, Hybrid) else None,
    }


@torch.enable_grad()
def gradient_variance(model: Hybrid, seed: int) -> float | None:
    """The variance of d(first readout)/d(circuit weight), averaged over weights that reach it.

    Each draw is a newly initialised model and one standard normal row, which passes through its
    encoder. `diagnostics.gradient_variance` is of the circuit alone, and of all its readouts.
    """
    if not [*model.quantum.parameters()]:
        return None
    config: dict[str, Any] = model.get_config() | {"init_seed": None, "frozen": False}
    with seeded(0):  # Weights are drawn in float32, as for training, and measured in float64.
        drawn, fine = type(model)(**config), type(model)(**config).double()
    fine.quantum, draws = fine.quantum.exact(), []
    pairs = [*zip(fine.parameters(), drawn.parameters(), strict=True)]
    weights = [*fine.quantum.parameters()]
    with seeded(seed):
        for _ in range(N_INITIALISATIONS):
            drawn.reset_parameters()
            for target, source in pairs:
                target.data.copy_(source)
            row = torch.randn(1, config["n_input_features"], dtype=torch.float64)
            readout = fine.quantum(fine.angles(row))[0, 0]
            slopes = torch.autograd.grad(readout, weights, materialize_grads=True)
            draws.append(torch.cat([slope.flatten() for slope in slopes]))
    gradients = torch.stack(draws)
    live = gradients.abs().amax(dim=0) > LIVE_GRADIENT
    return float(gradients[:, live].var(dim=0).mean()) if live.any() else 0.0


def _circuit_calls(run: FittedRun, inputs: Floats) -> list[tuple[CircuitLayer, Tensor]]:
    """Each circuit that the model runs on these rows, with the angles it is given."""
    calls: list[Any] = []
    hooks = [
        layer.register_forward_pre_hook(
            lambda called, args, kw: calls.append((called, [*args, *kw.values()][0])),
            with_kwargs=True,
        )
        for layer in run.learner.circuits
    ]
    try:
        run.scores(inputs)
    finally:
        for hook in hooks:
            hook.remove()
    return calls


def _inference_seconds(run: FittedRun, inputs: Floats) -> float:
    """The faster of two passes, so that one interruption does not count."""
    times = []
    with run.learner.seeded(run.seed):
        for _ in range(2):
            start = time.perf_counter()
            run.learner.scores(inputs)
            times.append(time.perf_counter() - start)
    return min(times)


def _entanglement(calls: list[tuple[CircuitLayer, Tensor]]) -> float | None:
    measures = []
    try:
        for layer, angles in calls:
            if layer.n_qubits > MAX_QUBITS:  # The measure needs only each qubit's own state.
                measures.append(mixedness(layer.bloch_vectors(angles)))
            else:
                states = layer.states(angles[: max(_AMPLITUDES >> layer.n_qubits, 1)])
                measures.append(meyer_wallach(states).mean())
    except InputError:  # It has no pure state, or the cones of X and Y are too wide.
        return None
    return float(np.mean(measures))
