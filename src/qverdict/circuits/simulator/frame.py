"""Gates as rotations of amplitudes that never move.

CNOT, X and SWAP only rename basis states, so they are tracked here and cost nothing at run time.
Every other gate becomes phases and real turns about the bits that its qubits then stand for.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from qverdict.circuits.simulator.angles import Angle

QUARTER = Angle.of(math.pi / 2)


class SymbolicGate(NamedTuple):
    """A gate as the tracer gives it: one of `Frame`'s methods, its wires and its angles."""

    name: str
    wires: tuple[Hashable, ...]
    angles: tuple[Angle, ...] = ()


class Rotation(NamedTuple):
    """With no `x`, RZ on the parity of the bits `z`; otherwise RY between p, where that parity is
    even, and p ^ x. Only where the parity of the bits `control` is `control_value`."""

    angle: Angle
    z: int
    x: int = 0
    control: int = 0
    control_value: int = 0

    def commutes_with(self, other: "Rotation") -> bool:
        return not (
            odd(self.x & other.z) != odd(self.z & other.x)
            or odd(self.x & other.control)
            or odd(self.control & other.x)
        )


def odd(bits: int) -> int:
    return bits.bit_count() & 1


class Frame:
    """Wire w reads the parity of the bits `z[w]`, plus `flipped[w]`; XOR with `x[w]` toggles it."""

    def __init__(self, wires_from_lowest_bit: Sequence[Hashable]) -> None:
        self.z = {wire: 1 << bit for bit, wire in enumerate(wires_from_lowest_bit)}
        self.x = dict(self.z)
        self.flipped = dict.fromkeys(self.z, 0)
        self.rotations: list[Rotation] = []

    def apply(self, gates: Iterable[SymbolicGate]) -> None:
        for name, wires, angles in gates:
            GATES[name](self, *angles, *wires)

    def parity(self, wires: Iterable[Hashable]) -> tuple[int, int]:
        """The bits whose parity is that of `wires`, and whether it is flipped."""
        bits = flipped = 0
        for wire in wires:
            bits, flipped = bits ^ self.z[wire], flipped ^ self.flipped[wire]
        return bits, flipped

    def pauli_x(self, wire: Hashable) -> None:
        self.flipped[wire] ^= 1

    def cnot(self, control: Hashable, target: Hashable) -> None:
        self.z[target] ^= self.z[control]
        self.x[control] ^= self.x[target]
        self.flipped[target] ^= self.flipped[control]

    def rz(self, angle: Angle, *wires: Hashable) -> None:
        bits, flipped = self.parity(wires)
        self.rotations.append(Rotation(-angle if flipped else angle, bits))

    def ry(self, angle: Angle, *wires: Hashable) -> None:
        """On the last wire, controlled by the first if there are two."""
        *controls, target = wires
        control, flipped = self.parity(controls)
        angle = -angle if self.flipped[target] else angle
        value = len(controls) - flipped
        self.rotations.append(Rotation(angle, self.z[target], self.x[target], control, value))

    def rx(self, angle: Angle, *wires: Hashable) -> None:
        self.rz(QUARTER, wires[-1])
        self.ry(angle, *wires)
        self.rz(-QUARTER, wires[-1])

    def crz(self, angle: Angle, control: Hashable, target: Hashable) -> None:
        self.rz(angle * 0.5, target)
        self.rz(angle * -0.5, control, target)

    def rot(self, phi: Angle, theta: Angle, omega: Angle, *wires: Hashable) -> None:
        rz: Callable[..., None] = self.crz if len(wires) == 2 else self.rz
        rz(phi, *wires)
        self.ry(theta, *wires)
        rz(omega, *wires)

    def global_phase(self, angle: Angle, *wires: Hashable) -> None:
        self.rz(angle * 2)

    def phase_shift(self, angle: Angle, wire: Hashable) -> None:
        self.rz(angle, wire)
        self.rz(-angle)

    def cz(self, control: Hashable, target: Hashable) -> None:
        self.phase_shift(QUARTER, control)
        self.crz(QUARTER * 2, control, target)

    def hadamard(self, wire: Hashable) -> None:
        self.phase_shift(QUARTER * 2, wire)
        self.ry(QUARTER, wire)


# By PennyLane's names. Anything else is decomposed until it is made of these.
GATES: dict[str, Callable[..., None]] = {
    "PauliX": Frame.pauli_x,
    "CNOT": Frame.cnot,
    "CZ": Frame.cz,
    "Hadamard": Frame.hadamard,
    "GlobalPhase": Frame.global_phase,
    "PhaseShift": Frame.phase_shift,
    "CRZ": Frame.crz,
    **dict.fromkeys(["RZ", "MultiRZ"], Frame.rz),
    **dict.fromkeys(["RY", "CRY"], Frame.ry),
    **dict.fromkeys(["RX", "CRX"], Frame.rx),
    **dict.fromkeys(["Rot", "CRot"], Frame.rot),
}
