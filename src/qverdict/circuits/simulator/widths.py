"""Refusing a circuit that no method can simulate, with the depth that would fit."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import lru_cache

import torch

from qverdict.circuits.ansatz import Ansatz
from qverdict.circuits.backend import MAX_QUBITS
from qverdict.circuits.circuit import Circuit
from qverdict.circuits.simulator.cones import Cones
from qverdict.circuits.simulator.contraction import most_entries
from qverdict.errors import InputError

MOST_ENTRIES = 2**25  # of a contraction that is taken on where no state would fit
MOST_ROTATIONS = 5000  # that are recorded to find the widest cone of a built-in circuit
MOST_LAYERS = 9  # that fit with any built-in entangler


def fits(cones: Cones) -> bool:
    """Whether some method can take the circuit, judged quickly from where its gates act."""
    if cones.widest <= MAX_QUBITS:
        return True
    whole = cones.joined(range(len(cones.readouts)))
    return cones.contractible and most_entries(whole.wires, whole.gates) <= MOST_ENTRIES


def too_wide(widest: int | str, mend: str) -> InputError:
    return InputError(
        f"This circuit is too wide to simulate: its widest light cone has {widest} qubits, and "
        f"the limit is {MAX_QUBITS}. {mend}"
    )


def check_cones(cones: Cones) -> None:
    """Depth is counted in gates on several wires, back from the readouts."""
    if fits(cones):
        return
    reached: dict[Hashable, int] = defaultdict(int)
    depths = []
    for gate in reversed(cones.gates):
        depth = max((reached[wire] for wire in gate.wires), default=0) + (len(gate.wires) > 1)
        reached.update(dict.fromkeys(gate.wires, depth))
        depths.append(depth)

    def fits_last(depth: int) -> bool:
        gates = [gate for gate, own in zip(cones.gates, depths[::-1], strict=True) if own <= depth]
        return fits(Cones(cones.wires, gates, cones.readouts, cones.prepared))

    deepest = max(depths, default=0)
    if (depth := _largest(fits_last, deepest)) < 0:
        raise too_wide(cones.widest, "No depth would fit: measure or prepare fewer qubits at once.")
    raise too_wide(
        cones.widest,
        f"Its depth in two-qubit gates is {deepest}, and a depth of {depth} would fit. "
        "Use fewer layers or qubits.",
    )


@lru_cache(maxsize=128)
def check_built_in(circuit: Circuit) -> None:
    """Without tracing, and however deep the circuit is, at once."""
    ansatz = circuit.function
    assert isinstance(ansatz, Ansatz)
    if ansatz.encoding_type == "amplitude" or (
        ansatz.encoding_type == "iqp" and circuit.entangling
    ):
        raise too_wide(
            ansatz.n_qubits,
            f'No depth would fit, since encoding_type "{ansatz.encoding_type}" joins every qubit. '
            'Use "angle" or "reuploading", or lower n_qubits.',
        )

    @torch.no_grad()
    def cones(n_layers: int) -> Cones:
        own = replace(ansatz, n_layers=n_layers, trainable_input_scaling=False)
        shallow = replace(circuit, function=own, weight_shapes=(("weights", own.weight_shape),))
        return Cones.of_tape(shallow.record(*shallow.example(1)), circuit.wires)

    seen = min(ansatz.n_layers, max(MOST_LAYERS + 1, MOST_ROTATIONS // ansatz.n_qubits))
    if fits(deepest := cones(seen)):
        return
    first = len(cones(1).gates)
    further = (len(deepest.gates) - first) // max(seen - 1, 1)  # gates in each later layer

    def fits_first(n_layers: int) -> bool:
        gates = deepest.gates[: first + further * (n_layers - 1)] if n_layers else []
        return fits(Cones(circuit.wires, gates, deepest.readouts))

    depth = _largest(fits_first, min(seen - 1, MOST_LAYERS))
    is_known = seen == ansatz.n_layers or deepest.widest == ansatz.n_qubits
    local = ansatz.entangler in ("brickwork", "hardware_efficient")
    raise too_wide(
        deepest.widest if is_known else f"at least {deepest.widest}",
        f"A depth of n_layers: {depth} would fit. Lower n_layers or n_qubits"
        + ("." if local else ', or use entangler "brickwork" or "hardware_efficient".'),
    )


def _largest(holds: Callable[[int], bool], most: int) -> int:
    """The last count from 0 to `most` for which something holds that then stops holding, or -1."""
    return bisect_left(range(most + 1), True, key=lambda count: not holds(count)) - 1
