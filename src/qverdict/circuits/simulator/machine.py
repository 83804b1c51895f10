"""What every instruction works on, and the arithmetic that several of them share.

A tile is as many batch rows as a vector has lanes. Its state holds two vectors per amplitude (real
parts, imaginary parts) and then the few that follow from `SCALE` below. The true state is the
stored one times `scale`, which is what lets a rotation cost one multiply-add per number.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from qverdict.circuits.simd import Code, Integers, Scalars, Value, Variable, Vectors

# The vectors of a register, which holds an input, a weight or half a gate's angle.
VALUE, GRAD, COS, SIN, TAN = range(5)
REGISTER_SIZE = 5
# The vectors after a tile's amplitudes; from `READINGS` on, <Z> and <X> of each readout.
SCALE, INVERSE_NORM, READINGS = range(3)
# Passes take up to this many qubits: their 8 amplitudes leave registers over for the angles.
MOST_QUBITS = 3
LONGEST_RUN = 128


@dataclass
class RowArray:
    """A C-contiguous array with a row for each batch row, seen one tile at a time."""

    data: Scalars
    width: Value


@dataclass
class Machine:
    code: Code
    constants: Scalars
    weights: Scalars
    grad_weights: Scalars
    rows: RowArray
    grad_rows: RowArray
    values: RowArray  # of width 0 if none are wanted
    grad_values: RowArray
    scratch: Vectors  # the adjoint state, then registers and tables
    states: Vectors
    tile_stride: Value  # 0 when no tile's state is kept
    n_rows: Value
    amplitudes: Variable  # in the state of the part that is running
    state_offset: Variable  # of that state within a tile's
    tile: Variable
    counter: Variable  # where the next instruction starts

    @property
    def size(self) -> Value:
        return self.amplitudes.value

    @property
    def state(self) -> Vectors:
        return self.states + (self.tile.value * self.tile_stride + self.state_offset.value)

    @property
    def adjoint(self) -> Vectors:
        """The loss's gradient by the state, stored at the state's own scale."""
        return self.scratch

    @property
    def notes(self) -> Vectors:
        return self.state + self.size * 2

    @property
    def blocks(self) -> Value:
        """The vectors that one float per amplitude fills."""
        return self.size / self.code.lanes

    def register(self, index: Value) -> Vectors:
        return self.scratch + index

    def starts(self, table: RowArray) -> list[Value]:
        """Where each lane's row starts. Lanes past the batch's end repeat its last row."""
        first, last = self.tile.value * self.code.lanes, self.n_rows - 1
        return [(first + lane).call("smin", last) * table.width for lane in range(self.code.lanes)]

    def write(self, column: Value, value: Value) -> None:
        with self.code.when(self.code.index(0) < self.values.width):
            (self.values.data + column).scatter(self.starts(self.values), value)

    def gradient(self, column: Value) -> Value:
        """The loss's gradient by a column of values, and 0 past the batch's end."""
        given = (self.grad_values.data + column).gather(self.starts(self.grad_values))
        return self.is_row().choose(given, 0)

    def is_row(self) -> Value:
        left = (self.n_rows - self.tile.value * self.code.lanes).call("smin", self.code.lanes)
        return self.code.vector(range(self.code.lanes)) < self.code.to_vector(left)

    def walk(
        self, count: Value, start: Value, steps: Integers, sums: Sequence[Variable] = ()
    ) -> Iterator[tuple[Value, Value]]:
        """Count up while an amplitude's byte offset runs through `start` XOR any of `steps`.

        What the loop adds to `sums` is totalled run by run, or wide registers would lose digits.
        """
        offset, zero = Variable(self.offset(start)), self.code.vector(0)
        totals = [Variable(zero) for _ in sums]
        length = count.call("smin", LONGEST_RUN)
        for run in self.code.range(count >> length.trailing_zeros()):
            for step in self.code.range(length):
                index = run * length + step
                yield index, offset.value
                offset.value ^= self.offset(steps[(index + 1).trailing_zeros()])
            for whole, part in zip(totals, sums, strict=True):
                whole.value, part.value = whole.value + part.value, zero
        for whole, part in zip(totals, sums, strict=True):
            part.value = whole.value

    def offset(self, amplitude: Value) -> Value:
        return amplitude * (2 * self.code.vector_bytes)


def total(terms: Sequence[Value]) -> Value:
    return sum(terms[1:], terms[0])


def fraction(turns: Value) -> Value:
    return turns - turns.call("rint")


def cos_sin(turns: Value) -> tuple[Value, Value]:
    """Cosine and sine of an angle given in whole turns."""
    turn = fraction(turns)
    mirrored = (abs(turn) < 0.25).choose(turn, turn.like(0.5).call("copysign", turn) - turn)
    return _sine(0.25 - abs(turn)), _sine(mirrored)


def _sine(turns: Value) -> Value:
    """Taylor's series, exact to rounding within a quarter turn of zero."""
    n_terms = 7 if turns.code.itemsize == 4 else 11
    terms = [
        (-1) ** k * math.tau ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(n_terms)
    ]
    square, series = turns * turns, turns.code.vector(terms.pop())
    for term in reversed(terms):
        series = series * square + term
    return series * turns


def lane_totals(vectors: Sequence[Value]) -> Value:
    """From as many vectors as lanes, the vector whose lane j is the sum of vector j."""
    for level in range(len(vectors).bit_length() - 1):
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [total(_exchange(a, b, 1 << level)) for a, b in pairs]
    return vectors[0]


def transpose(vectors: Sequence[Value]) -> list[Value]:
    result = list(vectors)
    for bit in (1 << level for level in range(len(vectors).bit_length() - 1)):
        for low in (place for place in range(len(vectors)) if not place & bit):
            result[low], result[low | bit] = _exchange(result[low], result[low | bit], bit)
    return result


def _exchange(a: Value, b: Value, bit: int) -> tuple[Value, Value]:
    """Swap the lanes of `a` that have `bit` set with the lanes of `b` that have it clear."""
    lanes = range(a.code.lanes)
    low = [len(lanes) + (lane ^ bit) if lane & bit else lane for lane in lanes]
    high = [len(lanes) + lane if lane & bit else lane ^ bit for lane in lanes]
    return a.shuffle(b, low), a.shuffle(b, high)
