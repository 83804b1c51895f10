"""The lists of integers that the kernel interprets, and what every way of making them shares."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qverdict.arrays import Floats, Ints
from qverdict.circuits.simulator import registers
from qverdict.circuits.simulator.angles import Angle, Atom
from qverdict.circuits.simulator.kernel import OPCODES, begin, next_tile
from qverdict.circuits.simulator.machine import REGISTER_SIZE

# Work is counted in vectors that a pass visits, there and back.
CYCLES_PER_WORK = 6


class Instruction(NamedTuple):
    variant: tuple[Any, ...]
    args: Sequence[int] | Ints


@dataclass
class Routine:
    """Instructions, and those that take the gradient back through them, last first."""

    forward: list[Instruction] = field(default_factory=list)
    backward: list[Instruction] = field(default_factory=list)

    def add(self, forward: Any, backward: Any, args: Sequence[int]) -> None:
        self.forward.append(Instruction((forward,), args))
        self.backward.append(Instruction((backward,), args))


class Part:
    """A small circuit that fills some columns: what runs once, and what runs for each tile."""

    def __init__(self, lanes: int, constants: list[float], size: int = 0) -> None:
        """`constants` is added to, and shared by a program's parts. `size` counts amplitudes."""
        self.lanes, self.size = lanes, size
        self.shared, self.per_row, self.passes = Routine(), Routine(), Routine()
        self.clearing: list[Instruction] = []  # of gradients, before the way back
        self.scratch_vectors = 2 * size  # the adjoint comes first
        self.tile_vectors = self.work = 0
        self._constants = constants
        self._registers: dict[Hashable, int] = {}

    def encode(self, forward: bool, backward: bool, offset: int) -> NDArray[np.int32]:
        """`offset` is where this part's state lies within a tile's, if states are kept."""
        # The way back starts at the last tile, whose state is the likeliest to be in cache.
        step = -1 if backward else 1
        first = [Instruction((begin,), [self.size, step, offset]), *self.shared.forward]
        # A contraction keeps nothing, so it always goes forward again.
        each = self.per_row.forward + (self.passes.forward if forward or not self.size else [])
        last = []
        if backward:
            first += self.clearing
            each += [*self.passes.backward[::-1], *self.per_row.backward[::-1]]
            last = self.shared.backward[::-1]
        loop = Instruction((next_tile,), [step, 4 + sum(2 + len(own.args) for own in each)])
        pieces = [
            piece
            for variant, args in [*first, *each, loop, *last]
            for piece in ([OPCODES[variant], 2 + len(args)], args)
        ]
        return np.concatenate(pieces, dtype=np.int32)

    def _angle(self, angle: Angle) -> int:
        key = frozenset(angle.terms.items())
        if key not in self._registers:
            terms = []
            for atoms, factor in angle.terms.items():
                if atoms:
                    right = self._atom(atoms[1]) if atoms[1:] else self._angle(Angle.of(1))
                    terms += [self._constant(factor), self._atom(atoms[0]), right]
            self._registers[key] = register = self._allocate(REGISTER_SIZE)
            args = [register, self._constant(angle.constant), len(terms) // 3, *terms]
            section = self.per_row if angle.per_row else self.shared
            section.add(registers.angle, registers.angle_back, args)
        return self._registers[key]

    def _atom(self, atom: Atom) -> int:
        if atom not in self._registers:
            self._registers[atom] = self._allocate(2)
            args = [self._registers[atom], atom.position]
            if atom.per_row:
                self.per_row.add(registers.column, registers.column_back, args)
            else:
                self.shared.add(registers.weight, registers.weight_back, args)
        return self._registers[atom]

    def _constant(self, value: float) -> int:
        self._constants.append(value)
        return len(self._constants) - 1

    def _allocate(self, n_vectors: int) -> int:
        self.scratch_vectors += n_vectors
        return self.scratch_vectors - n_vectors


class Program:
    """Parts that run one after another in the same scratch, and add up their gradients."""

    def __init__(self, parts: Sequence[Part], constants: Floats, n_columns: int) -> None:
        self.parts, self.constants, self.n_columns = parts, constants, n_columns
        self.lanes = parts[0].lanes
        self.work = sum(part.work for part in parts)
        self.scratch_vectors = max(part.scratch_vectors for part in parts)
        sizes = [part.tile_vectors for part in parts]
        self.working_vectors, self.tile_vectors = max(sizes), sum(sizes)
        self._offsets = np.cumsum([0, *sizes[:-1]]).tolist()
        self.forward = self._encode(True, False)
        self.both = self._encode(True, True)
        """Each tile there and back, keeping no states."""
        self.backward = self._encode(False, True) if self.tile_vectors else self.both
        """From the states that `forward` left, which it uses up."""

    def _encode(self, forward: bool, backward: bool) -> NDArray[np.int32]:
        # States too large for these offsets are never kept, and then the offsets go unread.
        pairs = zip(self.parts, self._offsets, strict=True)
        return np.concatenate([own.encode(forward, backward, at % 2**31) for own, at in pairs])
