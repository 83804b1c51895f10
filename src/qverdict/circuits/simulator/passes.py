"""Instructions that rotate or measure up to three qubits in one pass over the state.

No gate ever moves an amplitude. After CNOTs, a qubit pairs amplitude p with p ^ mask for some
mask, and a pass visits each set of amplitudes that its qubits' masks connect.
"""

from collections.abc import Iterator, Sequence

from qverdict.circuits.simd import Integers, Value, Variable, Vectors
from qverdict.circuits.simulator.machine import (
    COS,
    GRAD,
    MOST_QUBITS,
    READINGS,
    SCALE,
    SIN,
    TAN,
    Machine,
    total,
    transpose,
)

# Three tangents reach 2**72 at most, so a state within this factor of 1 cannot overflow float32.
SMALLEST_SCALE = 2.0**-20


class Group:
    """A pass's arguments: the count of sets and the first one's corner; masks, registers and
    output columns, `MOST_QUBITS` places each; then the steps from corner to corner."""

    def __init__(self, m: Machine, args: Integers, n_qubits: int) -> None:
        self._m, self._args = m, args
        masks, registers, self.columns = (
            (args + (2 + MOST_QUBITS * field)).first(n_qubits) for field in range(3)
        )
        self._masks = [m.offset(mask) for mask in masks]
        self.registers = [m.register(register) for register in registers]

    def sets(self, *sums: Variable) -> Iterator["Amplitudes"]:
        """The real parts of each set, then its imaginary parts: real gates treat them alike."""
        args = self._args
        for _, corner in self._m.walk(args[0], args[1], args + (2 + 3 * MOST_QUBITS), sums):
            offsets = [corner]
            for mask in self._masks:
                offsets += [offset ^ mask for offset in offsets]
            yield from (Amplitudes(offsets, part) for part in (0, 1))

    def accumulators(self) -> list[Variable]:
        return [Variable(self._m.code.vector(0)) for _ in self.registers]


class Amplitudes:
    """One part of a set. In its lists, bit j of an amplitude's place is the value of qubit j."""

    def __init__(self, offsets: Sequence[Value], part: int) -> None:
        self.offsets, self.part = offsets, part

    def read(self, state: Vectors, place: int) -> Value:
        return state.skip_bytes(self.offsets[place])[self.part]

    def load(self, state: Vectors) -> list[Value]:
        return [self.read(state, place) for place in range(len(self.offsets))]

    def store(self, state: Vectors, values: Sequence[Value]) -> None:
        for offset, value in zip(self.offsets, values, strict=True):
            state.skip_bytes(offset)[self.part] = value


def turn(m: Machine, args: Integers, n_qubits: int) -> None:
    """RY on each qubit, as cos x [[1, -tan], [tan, 1]] with the cosine left in the scale."""
    group, state = Group(m, args, n_qubits), m.state
    tangents = [register[TAN] for register in group.registers]
    for part in group.sets():
        part.store(state, _shear(part.load(state), tangents))
    _rescale(m, group, [state])


def turn_back(
    m: Machine, args: Integers, n_qubits: int, slopes: bool = True, undo: bool = True
) -> None:
    """Add the angles' gradients, undo the RYs on the adjoint, or do both and undo the state."""
    group, state, scale = Group(m, args, n_qubits), m.state, m.notes[SCALE]
    tangents, sums = [-register[TAN] for register in group.registers], group.accumulators()
    for part in group.sets(*sums):
        g = part.load(m.adjoint)
        if slopes:
            for running, slope in zip(sums, _slopes(part, state, g), strict=True):
                running.value += slope
        if undo:
            part.store(m.adjoint, _shear(g, tangents))
        if undo and slopes:
            part.store(state, _shear(part.load(state), tangents))
    if slopes:
        for register, running in zip(group.registers, sums, strict=True):
            register[GRAD] += running.value * (scale * scale)
    if undo:
        _rescale(m, group, [m.adjoint, state] if slopes else [m.adjoint])


def controlled_turn(m: Machine, args: Integers) -> None:
    """RY on the pairs where the control is set. The rest keep their scale, so these must too."""
    group, state = Group(m, args, 1), m.state
    cos, sin = group.registers[0][COS], group.registers[0][SIN]
    for part in group.sets():
        part.store(state, _rotate(part.load(state), cos, sin))


def controlled_turn_back(m: Machine, args: Integers) -> None:
    group, state, scale = Group(m, args, 1), m.state, m.notes[SCALE]
    (register,), (slope,) = group.registers, group.accumulators()
    cos, sin = register[COS], -register[SIN]
    for part in group.sets(slope):
        v, g = part.load(state), part.load(m.adjoint)
        slope.value += g[1] * v[0] - g[0] * v[1]
        part.store(state, _rotate(v, cos, sin))
        part.store(m.adjoint, _rotate(g, cos, sin))
    register[GRAD] += slope.value * (scale * scale)


def measure(m: Machine, args: Integers, n_qubits: int, tilted: bool) -> None:
    """cos <Z> - sin <X> of each qubit, which is <Z> after an RY that need never be applied."""
    group, state = Group(m, args, n_qubits), m.state
    ones, xs, norm = group.accumulators(), group.accumulators(), Variable(m.code.vector(0))
    for part in group.sets(*ones, *xs, norm):
        v = part.load(state)
        for qubit in range(n_qubits if tilted else 0):
            xs[qubit].value += total([v[low] * v[high] for low, high in _pairs(len(v), qubit)])
        marginal = [value * value for value in v]
        for one in ones:
            one.value += total(marginal[1::2])
            marginal = [a + b for a, b in zip(marginal[::2], marginal[1::2], strict=True)]
        norm.value += marginal[0]
    # Taking the scale from the measured norm cancels the rounding of every cosine so far.
    m.notes[SCALE] = m.code.vector(1).call("copysign", m.notes[SCALE]) / norm.value.call("sqrt")
    for register, column, one, x in zip(group.registers, group.columns, ones, xs, strict=True):
        readings = m.notes + (column * 2 + READINGS)
        readings[0] = (norm.value - one.value * 2) / norm.value
        readings[1] = x.value * 2 / norm.value
        m.write(column, register[COS] * readings[0] - register[SIN] * readings[1])


def measure_back(m: Machine, args: Integers, n_qubits: int, tilted: bool, first: bool) -> None:
    """Start the adjoint, or add to it: the weighted observables times the state."""
    group, state = Group(m, args, n_qubits), m.state
    diagonal, across = [m.code.vector(0)], []
    for register, column in zip(group.registers, group.columns, strict=True):
        grad, readings = m.gradient(column), m.notes + (column * 2 + READINGS)
        cos, sin = grad * register[COS], grad * register[SIN]
        register[GRAD] -= sin * readings[0] + cos * readings[1]
        diagonal = [d + cos * 2 for d in diagonal] + [d - cos * 2 for d in diagonal]
        across.append(sin * -2)
    for part in group.sets():
        v = part.load(state)
        for place, offset in enumerate(part.offsets):
            terms = [] if first else [part.read(m.adjoint, place)]
            # Flipping every qubit negates the diagonal, so half of it fills no register.
            mirrored = place >= len(v) // 2
            terms.append((-diagonal[~place] if mirrored else diagonal[place]) * v[place])
            terms += [x * v[place ^ (1 << qubit)] for qubit, x in enumerate(across) if tilted]
            m.adjoint.skip_bytes(offset)[part.part] = total(terms)


def export(m: Machine, args: Integers) -> None:
    """Write the state as a row of complex numbers. Arguments: count, first amplitude, steps."""
    state, scale = m.state, m.notes[SCALE]
    for index, offset in m.walk(args[0], args[1], args + 2):
        for part in (0, 1):
            m.write(index * 2 + part, state.skip_bytes(offset)[part] * scale)


def export_squares(m: Machine, args: Integers) -> None:
    """The same, a vector of each row at a time. Arguments: count and first amplitude of the
    squares, the amplitudes of the one that starts at 0, steps."""
    state, scale, half = m.state, m.notes[SCALE], m.code.lanes // 2
    within, starts = [*map(m.offset, (args + 2).first(half))], m.starts(m.values)
    with m.code.when(m.code.index(0) < m.values.width):
        for index, corner in m.walk(args[0], args[1], args + (2 + half)):
            parts = [
                state.skip_bytes(corner ^ at)[part] * scale for at in within for part in (0, 1)
            ]
            for start, row in zip(starts, transpose(parts), strict=True):
                (m.values.data + index * m.code.lanes).write(start, row)


def export_back(m: Machine, args: Integers) -> None:
    """Start the adjoint from the gradient of that row."""
    for index in m.code.range(m.size * 2):  # Idle qubits that pad the register get none.
        m.adjoint[index] = m.code.vector(0)
    factor = m.code.vector(1) / m.notes[SCALE]
    for index, offset in m.walk(args[0], args[1], args + 2):
        for part in (0, 1):
            m.adjoint.skip_bytes(offset)[part] = m.gradient(index * 2 + part) * factor


def _pairs(count: int, qubit: int) -> list[tuple[int, int]]:
    return [(low, low | 1 << qubit) for low in range(count) if not low >> qubit & 1]


def _shear(values: list[Value], tangents: Sequence[Value]) -> list[Value]:
    values = values.copy()
    for qubit, tan in enumerate(tangents):
        for low, high in _pairs(len(values), qubit):
            a, b = values[low], values[high]
            values[low], values[high] = a - tan * b, b + tan * a
    return values


def _rotate(pair: Sequence[Value], cos: Value, sin: Value) -> list[Value]:
    return [cos * pair[0] - sin * pair[1], cos * pair[1] + sin * pair[0]]


def _slopes(part: Amplitudes, state: Vectors, g: Sequence[Value]) -> list[Value]:
    """Each qubit's sum of g[high] v[low] - g[low] v[high], holding one of `v` at a time."""
    terms: list[list[Value]] = [[] for _ in range(len(g).bit_length() - 1)]
    for place in range(len(g)):
        v = part.read(state, place)
        for qubit, own in enumerate(terms):
            own.append(g[place ^ (1 << qubit)] * (-v if place >> qubit & 1 else v))
    return [total(own) for own in terms]


def _rescale(m: Machine, group: Group, arrays: Sequence[Vectors]) -> None:
    """Take the cosines into the scale, and the scale into any lane that has grown too far."""
    scale = m.notes[SCALE]
    for register in group.registers:
        scale *= register[COS]
    grown = abs(scale) < SMALLEST_SCALE
    m.notes[SCALE] = grown.choose(1, scale)
    with m.code.when(grown.any(), likely=False):
        for index in m.code.range(m.size * 2):
            for array in arrays:
                array[index] *= grown.choose(scale, 1)
