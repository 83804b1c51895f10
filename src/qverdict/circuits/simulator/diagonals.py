"""Instructions that apply any number of phase gates in one pass.

Their arguments are: a table, a count, then (mask, register) for each gate. Amplitude p is
multiplied by exp(-i phase), where the phase sums each register, negated if p & mask has odd
parity. Over all p, that sum is a Walsh-Hadamard transform.

When no phase depends on the row, a table of cosines, sines and gradients, with one float per
amplitude in each, is made once and serves every tile. Otherwise each tile makes its own.
"""

import math
from collections.abc import Iterator

from qverdict.circuits.simd import Integers, Value, Variable, Vectors
from qverdict.circuits.simulator.machine import (
    COS,
    GRAD,
    MOST_QUBITS,
    SCALE,
    SIN,
    VALUE,
    Machine,
    cos_sin,
    fraction,
    lane_totals,
)


class SharedTable:
    def __init__(self, m: Machine, start: Value) -> None:
        self.cos, self.sin, self.grad = (m.scratch + (start + m.blocks * k) for k in range(3))
        self._lanes = m.code.lanes

    def block(self, index: Value) -> Iterator[tuple[int, Value, Value]]:
        """The place, cosine and sine of each amplitude in a block."""
        cos, sin = (self.cos + index).floats(), (self.sin + index).floats()
        return ((place, cos[place], sin[place]) for place in range(self._lanes))


def tabulate(m: Machine, args: Integers) -> None:
    table = SharedTable(m, args[0])
    _clear(m, table.grad, m.blocks)
    for mask, register in _gates(m, args):
        table.grad[mask / m.code.lanes] += _turns(register) * _signs_of_lanes(m, mask)
    _walsh(m, table.grad, m.blocks)
    for block in m.code.range(m.blocks):
        table.cos[block], table.sin[block] = cos_sin(table.grad[block])
        table.grad[block] = m.code.vector(0)


def tabulate_back(m: Machine, args: Integers) -> None:
    table = SharedTable(m, args[0])
    _walsh(m, table.grad, m.blocks)
    for mask, register in _gates(m, args):
        # The lanes need no adding up here: each weight's gradient is summed over lanes last.
        register[GRAD] += table.grad[mask / m.code.lanes] * _signs_of_lanes(m, mask)


def shared_phases(m: Machine, args: Integers) -> None:
    table, state = SharedTable(m, args[0]), m.state
    for block in m.code.range(m.blocks):
        amplitudes = state + block * (2 * m.code.lanes)
        for place, cos, sin in table.block(block):
            _multiply(amplitudes + 2 * place, cos, -sin)


def shared_phases_back(m: Machine, args: Integers) -> None:
    table, state, scale = SharedTable(m, args[0]), m.state, m.notes[SCALE]
    for block in m.code.range(m.blocks):
        v, g = (array + block * (2 * m.code.lanes) for array in (state, m.adjoint))
        slopes = [
            _undo(v + 2 * place, g + 2 * place, cos, sin) * (scale * scale)
            for place, cos, sin in table.block(block)
        ]
        table.grad[block] += lane_totals(slopes)


def row_phases(m: Machine, args: Integers) -> None:
    phases, state = _row_table(m, args), m.state
    for index in m.code.range(m.size):
        cos, sin = cos_sin(phases[index])
        _multiply(state + index * 2, cos, -sin)


def independent_phases(m: Machine, args: Integers) -> None:
    """`row_phases` for independent masks, whose factors are products and so need no sines.

    Arguments: room for a table, a register for each bit, the bits that toggle each of the first
    `MOST_QUBITS` parities alone, then the steps that count through the other parities.
    """
    table, registers, one = m.scratch + args[0], args + 1, m.code.vector(1)
    n_bits, state = m.size.trailing_zeros(), m.state
    table[0], table[1] = one, m.code.vector(0)
    for level in m.code.range(n_bits - MOST_QUBITS):
        register, width = m.register(registers[level + MOST_QUBITS]), m.code.index(1) << level
        cos, sin = register[COS], register[SIN]
        for node in m.code.range(width):
            even, odd = table + node * 2, table + (node + width) * 2
            (even[0], even[1]), (odd[0], odd[1]) = _both_ways(even[0], even[1], cos, sin)
    inner = [m.register(each) for each in registers.first(MOST_QUBITS)]
    turns = [(each[COS], each[SIN]) for each in inner]
    toggles = [m.offset(each) for each in (registers + n_bits).first(MOST_QUBITS)]
    steps = registers + (n_bits + MOST_QUBITS)
    for node, corner in m.walk(m.size >> MOST_QUBITS, m.code.index(0), steps):
        leaves = [(corner, (table[node * 2], table[node * 2 + 1]))]
        for toggle, turn in zip(toggles, turns, strict=True):
            leaves = [
                leaf
                for at, factor in leaves
                for leaf in zip((at, at ^ toggle), _both_ways(*factor, *turn), strict=True)
            ]
        for at, factor in leaves:
            _multiply(state.skip_bytes(at), *factor)


def row_phases_back(m: Machine, args: Integers) -> None:
    phases, state, scale = _row_table(m, args), m.state, m.notes[SCALE]
    for index in m.code.range(m.size):
        phases[index] = _undo(state + index * 2, m.adjoint + index * 2, *cos_sin(phases[index]))
    _walsh(m, phases, m.size)
    for mask, register in _gates(m, args):
        register[GRAD] += phases[mask] * (scale * scale)


def _row_table(m: Machine, args: Integers) -> Vectors:
    phases = m.scratch + args[0]
    _clear(m, phases, m.size)
    for mask, register in _gates(m, args):
        phases[mask] = _turns(register)
    _walsh(m, phases, m.size)
    return phases


def _gates(m: Machine, args: Integers) -> Iterator[tuple[Value, Vectors]]:
    for gate in m.code.range(args[1]):
        yield args[gate * 2 + 2], m.register(args[gate * 2 + 3])


def _turns(register: Vectors) -> Value:
    # Whole turns go before the sum, where they would cost digits.
    return fraction(register[VALUE] * (1 / math.tau))


def _signs_of_lanes(m: Machine, mask: Value) -> Value:
    lanes = range(m.code.lanes)
    signs = m.code.vector(1)
    for bit in (1 << k for k in range(m.code.lanes.bit_length() - 1)):
        flips = m.code.vector([-1 if lane & bit else 1 for lane in lanes])
        signs = ((mask & bit) < 1).choose(signs, signs * flips)
    return signs


def _multiply(amplitude: Vectors, cos: Value, sin: Value) -> None:
    re, im = amplitude[0], amplitude[1]
    amplitude[0], amplitude[1] = cos * re - sin * im, cos * im + sin * re


def _both_ways(re: Value, im: Value, cos: Value, sin: Value) -> list[tuple[Value, Value]]:
    """A complex number turned back by an angle, and on by it."""
    a, b = re * cos, im * cos
    return [(a + im * sin, b - re * sin), (a - im * sin, b + re * sin)]


def _undo(v: Vectors, g: Vectors, cos: Value, sin: Value) -> Value:
    """Take a phase off one amplitude of state and adjoint, and return the phase's gradient."""
    (re, im), (grad_re, grad_im) = (v[0], v[1]), (g[0], g[1])
    v[0], v[1] = cos * re - sin * im, cos * im + sin * re
    g[0], g[1] = cos * grad_re - sin * grad_im, cos * grad_im + sin * grad_re
    return grad_re * im - grad_im * re


def _clear(m: Machine, vectors: Vectors, count: Value) -> None:
    for index in m.code.range(count):
        vectors[index] = m.code.vector(0)


def _walsh(m: Machine, vectors: Vectors, count: Value) -> None:
    """The Walsh-Hadamard transform in place, two bits a pass while two are left."""
    stride = Variable(m.code.index(1))
    for radix in (4, 2):
        with m.code.repeat_while(lambda radix=radix: stride.value * (radix - 1) < count):  # type: ignore[misc]
            step = stride.value
            for index in m.code.range(count / radix):
                within = index & (step - 1)
                group = vectors + ((index - within) * radix + within)
                for k, value in enumerate(_butterflies([group[step * k] for k in range(radix)])):
                    group[step * k] = value
            stride.value = step * radix


def _butterflies(values: list[Value]) -> list[Value]:
    if len(values) == 1:
        return values
    half = len(values) // 2
    pairs = list(zip(_butterflies(values[:half]), _butterflies(values[half:]), strict=True))
    return [a + b for a, b in pairs] + [a - b for a, b in pairs]
