"""Gates that act only where some qubits hold certain bits, written in the gates of a `Frame`."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from qverdict.circuits.simulator.angles import Angle
from qverdict.circuits.simulator.frame import QUARTER, SymbolicGate

Diagonal = dict[frozenset[Hashable], float]
"""A function of bits as a sum of products of Z: each product's wires, and its coefficient."""

ALWAYS: Diagonal = {frozenset(): 1.0}
MOST_CONTROLS = 8  # A rotation takes up to 2**controls others.
# Each of these is its base gate on the last wire, where the first holds 1.
BASES = {"CNOT": "PauliX", "CZ": "PauliZ", "CRX": "RX", "CRY": "RY", "CRZ": "RZ", "CRot": "Rot"}


def tabulated(wires: Sequence[Hashable], table: Iterable[tuple[Sequence[int], float]]) -> Diagonal:
    """The function that has these values at these bits of `wires`, and is 0 at any others."""
    total: Diagonal = defaultdict(float)
    for bits, value in table:
        for product, factor in where(wires, bits, {frozenset(): float(value)}).items():
            total[product] += factor
    return {product: factor for product, factor in total.items() if factor}


def where(wires: Sequence[Hashable], bits: Sequence[int], function: Diagonal) -> Diagonal:
    """`function` where `wires` hold `bits`, and 0 elsewhere."""
    for wire, bit in zip(wires, bits, strict=True):
        halves: Diagonal = defaultdict(float)
        for product, factor in function.items():
            halves[product] += factor / 2
            halves[product ^ {wire}] += factor / (-2 if bit else 2)
        function = {product: factor for product, factor in halves.items() if factor}
    return function


def controlled(gate: SymbolicGate, condition: Diagonal) -> Iterator[SymbolicGate]:
    """`gate` where `condition` is 1, and nothing where it is 0. It must not turn those wires."""
    name, wires, angles = gate
    if condition == ALWAYS:
        yield gate
    elif name in BASES:
        base = SymbolicGate(BASES[name], wires[1:], angles)
        yield from controlled(base, where(wires[:1], [1], condition))
    elif name in ("RZ", "MultiRZ"):
        for product, factor in condition.items():
            yield SymbolicGate("MultiRZ", (*(product ^ {*wires}),), (angles[0] * factor,))
    elif name in ("RY", "PauliX") and (only := _one_control(condition)):
        flips = [SymbolicGate("PauliX", only[:1])] * (not only[1])
        yield from [*flips, SymbolicGate("CRY" if angles else "CNOT", (only[0], *wires), angles)]
        yield from flips
    elif name == "RY":  # A CNOT on each side, which is free, turns Y into Z Y.
        for product, factor in condition.items():
            links = [SymbolicGate("CNOT", (wire, *wires)) for wire in product]
            yield from [*links, SymbolicGate("RY", wires, (angles[0] * factor,)), *links]
    else:
        for part, turn, is_conditional in _parts(name, angles):
            on = () if name == "GlobalPhase" or part == "GlobalPhase" else wires
            own = SymbolicGate(part, on, (turn,))
            yield from controlled(own, condition) if is_conditional else [own]


def _one_control(condition: Diagonal) -> tuple[Hashable, bool] | None:
    """The wire and its bit, if the condition reads no other."""
    wires = frozenset().union(*condition)
    return (*wires, condition[wires] < 0) if len(wires) == 1 else None  # type: ignore[return-value]


def _parts(name: str, angles: Sequence[Angle]) -> list[tuple[str, Angle, bool]]:
    """A gate as simpler ones. A change of basis undoes itself, so it needs no condition."""
    match name:
        case "GlobalPhase":
            return [("MultiRZ", angles[0] * 2, True)]
        case "PhaseShift":
            return [("RZ", angles[0], True), ("GlobalPhase", angles[0] * -0.5, True)]
        case "PauliZ":
            return [("PhaseShift", QUARTER * 2, True)]
        case "PauliX":
            return [("RY", -QUARTER, False), *_parts("PauliZ", ()), ("RY", QUARTER, False)]
        case "Hadamard":
            return [*_parts("PauliZ", ()), ("RY", QUARTER, True)]
        case "RX":
            return [("RZ", QUARTER, False), ("RY", angles[0], True), ("RZ", -QUARTER, False)]
        case "Rot":
            return [("RZ", angles[0], True), ("RY", angles[1], True), ("RZ", angles[2], True)]
    raise NotImplementedError(name)
