"""Pauli words' expectations as sums of products, by contracting a circuit wire by wire.

Words go backwards through the gates, in the real basis I, X, Y, Z. A rotation on two wires splits
into a half on each, joined by a bond of four values. Each wire is then one sparse tensor over its
bonds, and a readout is the product of them all. The products from either end, with no readout in
them, serve every readout, so the cost is linear in width however far the light cones reach.
"""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Ints
from qverdict.circuits.simulator.angles import Angle
from qverdict.circuits.simulator.frame import QUARTER, SymbolicGate
from qverdict.circuits.simulator.graph import MINUS_ONE, ONE, ZERO, Graph, Sparse
from qverdict.circuits.simulator.tracer import Word

LETTERS = "IXYZ"  # The product of two is the XOR of their places, but for a phase.
# A key holds the letter before a step, then the letter after it, then two bits for each open bond.
BEFORE, AFTER, FIRST_BOND = 0b0011, 0b1100, 4


class PauliRotation(NamedTuple):
    """exp(-i angle / 2 times a word), on one wire or two."""

    word: str
    wires: tuple[Hashable, ...]
    angle: Angle


def pauli_rotations(gates: Iterable[SymbolicGate]) -> Iterator[PauliRotation]:
    """The same gates, but for a global phase."""
    half_turn = QUARTER * 2
    for name, wires, angles in gates:
        match name:
            case "RX" | "RY" | "RZ" | "PhaseShift":
                yield PauliRotation(name[1] if len(name) == 2 else "Z", wires, angles[0])
            case "PauliX":
                yield PauliRotation("X", wires, half_turn)
            case "Hadamard":
                yield PauliRotation("Z", wires, half_turn)
                yield PauliRotation("Y", wires, QUARTER)
            case "CRX" | "CRY" | "CRZ":
                yield PauliRotation(name[2], wires[1:], angles[0] * 0.5)
                yield PauliRotation("Z" + name[2], wires, angles[0] * -0.5)
            case "CNOT" | "CZ":
                yield PauliRotation("Z", wires[:1], QUARTER)
                controlled = SymbolicGate("CRX" if name == "CNOT" else "CRZ", wires, (half_turn,))
                yield from pauli_rotations([controlled])
            case "Rot" | "CRot":
                parts = zip("ZYZ", angles, strict=True)
                yield from pauli_rotations(
                    SymbolicGate(name[:-2] + axis, wires, (angle,)) for axis, angle in parts
                )
            case "MultiRZ":
                ladder = [SymbolicGate("CNOT", pair) for pair in pairwise(wires[:-1])]
                yield from pauli_rotations(ladder)
                yield PauliRotation("Z" * len(wires[-2:]), wires[-2:], angles[0])
                yield from pauli_rotations(ladder[::-1])
            case _:
                assert name == "GlobalPhase", name


def most_entries(wires: Sequence[Hashable], gates: Iterable[SymbolicGate]) -> int:
    """The size of the contraction if no entry were 0: 4 to the bonds at or across each wire."""
    places, changes = {wire: k for k, wire in enumerate(wires)}, [0] * (len(wires) + 1)
    for rotation in pauli_rotations(gate for gate in gates if len(gate.wires) > 1):
        if len(ends := sorted(places[wire] for wire in rotation.wires)) == 2:
            changes[ends[0]] += 1
            changes[ends[1] + 1] -= 1
    return sum(4**n_bonds for n_bonds in accumulate(changes[:-1]))


def contract(
    graph: Graph, wires: Sequence[Hashable], gates: Iterable[SymbolicGate], words: Sequence[Word]
) -> Ints:
    """The node of each word's expectation after these gates have acted on |0...0>."""
    places = {wire: place for place, wire in enumerate(wires)}
    spelled = [{places[wire]: LETTERS.index(pauli) for wire, pauli in word} for word in words]
    letters: list[set[int]] = [{0} for _ in wires]
    for word in spelled:
        for place, letter in word.items():
            letters[place].add(letter)
    steps, cuts = _steps(graph, places, list(pauli_rotations(gates)))

    def join(a: Sparse, b: Sparse, bits: int) -> Sparse:
        return graph.contract(a, a.keys & bits, b, b.keys & bits)

    starts, tensors = [], []
    for place, own in enumerate(steps):
        start, by_letter = _wire(graph, own, letters[place])
        # Where bonds pass a wire by, each of its entries is used often, so scaling them is cheaper.
        if cuts[place] & cuts[place + 1]:
            by_letter = {k: join(tensor, start, BEFORE) for k, tensor in by_letter.items()}
            start = _sparse([(0, ONE)])
        starts.append(start)
        tensors.append(by_letter)

    def through(started: Sparse, place: int, letter: int, near: int, far: int) -> Sparse:
        """Cut k lies before wire k. Bonds that cross both cuts of a wire pass it by."""
        return join(started, tensors[place][letter], cuts[near] & ~cuts[far] | BEFORE)

    # Each product from the left already holds the next wire's start, which is where rows differ.
    lefts, rights = [starts[0]], {len(wires): _sparse([(0, ONE)])}
    for place in range(max(map(min, spelled))):
        lefts.append(join(through(lefts[-1], place, 0, place, place + 1), starts[place + 1], 0))
    for place in range(len(wires) - 1, min(map(max, spelled)), -1):
        started = join(rights[place + 1], starts[place], 0)
        rights[place] = through(started, place, 0, place + 1, place)
    outputs = []
    for word in spelled:
        first, last = min(word), max(word)
        product = through(lefts[first], first, word[first], first, first + 1)
        for place in range(first + 1, last + 1):
            started = join(product, starts[place], 0)
            product = through(started, place, word.get(place, 0), place, place + 1)
        nodes = join(product, rights[last + 1], cuts[last + 1]).nodes
        outputs.append(nodes[0] if len(nodes) else ZERO)
    return np.array(outputs)


class _Step(NamedTuple):
    matrix: Sparse
    has_bond: bool


def _steps(
    graph: Graph, places: dict[Hashable, int], rotations: Sequence[PauliRotation]
) -> tuple[list[list[_Step]], list[int]]:
    """Each wire's steps from |0> on, and the bits of the bonds that cross each cut."""
    ground = _Step(_sparse([(0, ONE), (3 << 2, ONE)]), False)  # <0|I|0> and <0|Z|0>
    steps, cuts = [[ground] for _ in places], [0] * (len(places) + 1)
    ends = [sorted(places[wire] for wire in rotation.wires) for rotation in rotations]
    shifts = {}
    for k in sorted((k for k, own in enumerate(ends) if len(own) == 2), key=ends.__getitem__):
        low, high = ends[k]
        taken = cuts[low] | cuts[low + 1]
        shifts[k] = next(shift for shift in range(FIRST_BOND, 62, 2) if not taken >> shift & 3)
        for cut in range(low + 1, high + 1):
            cuts[cut] |= 3 << shifts[k]
    for k, (word, wires, angle) in enumerate(rotations):
        axes, shift = [LETTERS.index(pauli) for pauli in word], shifts.get(k, 0)
        turning = _turning_half(axes[0], _functions(graph, angle), shift)
        steps[places[wires[0]]].append(_Step(_sparse(turning), bool(shift)))
        if shift:
            steps[places[wires[1]]].append(_Step(_sparse(_other_half(axes[1], shift)), True))
    return steps, cuts


def _functions(graph: Graph, angle: Angle) -> tuple[int, int, int]:
    """The nodes of cos, sin and -sin. Whole quarter turns are exact, so that their zeros go."""
    quarters = angle.constant / (math.pi / 2)
    if angle.atoms or quarters % 1:
        return graph.circle(angle)[2:]
    cosines = [ONE, ZERO, MINUS_ONE, ZERO]
    return (
        cosines[int(quarters) % 4],
        cosines[int(quarters - 1) % 4],
        cosines[int(quarters + 1) % 4],
    )


def _turning_half(axis: int, nodes: tuple[int, int, int], shift: int) -> Iterator[tuple[int, int]]:
    """A word W that anticommutes with a rotation's P becomes cos W + sin iPW; others stay.

    The bond's low bit says that the other wire's letter anticommutes, and its high bit that the
    term is the second.
    """
    cos, sin, minus_sin = nodes
    for letter in range(4):
        for other in range(2 if shift else 1):
            key = letter << 2 | other << shift
            if _anticommute(axis, letter) == other:
                yield key | letter, ONE
                continue
            yield key | letter, cos
            second = 2 << shift if shift else 0
            yield key | second | letter ^ axis, minus_sin if _follows(axis, letter) else sin


def _other_half(axis: int, shift: int) -> Iterator[tuple[int, int]]:
    for letter in range(4):
        key = letter << 2 | _anticommute(axis, letter) << shift
        yield key | letter, ONE
        yield key | 2 << shift | letter ^ axis, MINUS_ONE if _follows(axis, letter) else ONE


def _anticommute(axis: int, letter: int) -> bool:
    return letter not in (0, axis)


def _follows(axis: int, letter: int) -> bool:
    """Whether i times axis times letter is minus the third Pauli, as iXY is -Z."""
    return letter == axis % 3 + 1


def _wire(graph: Graph, steps: list[_Step], letters: set[int]) -> tuple[Sparse, dict[int, Sparse]]:
    """Each letter's expectation before a wire's first bond, and for each letter that is read from
    the wire, its tensor over that first letter and the bonds."""

    def after(earlier: Sparse, later: Sparse) -> Sparse:
        a = Sparse(later.keys & ~BEFORE, later.nodes)
        b = Sparse(earlier.keys & ~AFTER, earlier.nodes)
        return graph.contract(a, later.keys & BEFORE, b, (earlier.keys & AFTER) >> 2)

    matrices: list[Sparse] = []
    for has_bond, run in groupby(steps, lambda step: step.has_bond):
        own = [step.matrix for step in run]
        matrices += own if has_bond else [reduce(after, own)]
    tensor = _sparse([(letter << 2 | letter, ONE) for letter in sorted(letters)])
    for matrix in reversed(matrices[1:]):
        tensor = after(matrix, tensor)
    chosen = {letter: tensor.keys & AFTER == letter << 2 for letter in letters}
    tensors = {k: Sparse(tensor.keys[own] & ~AFTER, tensor.nodes[own]) for k, own in chosen.items()}
    return Sparse(matrices[0].keys >> 2, matrices[0].nodes), tensors


def _sparse(entries: Iterable[tuple[int, int]]) -> Sparse:
    return Sparse(*np.array([entry for entry in entries if entry[1] != ZERO], np.int64).T)
