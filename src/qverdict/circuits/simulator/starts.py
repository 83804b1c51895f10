"""Instructions that write a tile's first state, and take the adjoint back through it."""

from collections.abc import Iterator

from qverdict.circuits.simulator.diagonals import SharedTable
from qverdict.circuits.simulator.machine import (
    COS,
    GRAD,
    INVERSE_NORM,
    SCALE,
    SIN,
    Machine,
    lane_totals,
)
from qverdict.circuits.simulator.simd import Integers, Value, Variable, Vectors


class Tree:
    """A real product state of some qubits, by doubling. Level k is nodes 2**k to 2**(k + 1)."""

    def __init__(self, m: Machine, start: Value, registers: Integers, n_leaves: Value) -> None:
        self._m, self._registers, self._depth = m, registers, n_leaves.trailing_zeros()
        self._nodes = m.scratch + start
        self._grads = self._nodes + n_leaves * 2
        self.leaves, self.leaf_grads = self._nodes + n_leaves, self._grads + n_leaves
        self._nodes[1] = m.code.vector(1)
        for level in m.code.range(self._depth):
            register = m.register(registers[level])
            cos, sin = register[COS], register[SIN]
            for node, zero, one in self._branches(level):
                parent = self._nodes[node]
                self._nodes[zero], self._nodes[one] = parent * cos, parent * sin

    def pull_back(self) -> None:
        """From the leaves' gradients to the angles'."""
        m = self._m
        for done in m.code.range(self._depth):
            level = self._depth - 1 - done
            register, slope = m.register(self._registers[level]), Variable(m.code.vector(0))
            cos, sin = register[COS], register[SIN]
            for node, zero, one in self._branches(level):
                low, high = self._grads[zero], self._grads[one]
                slope.value += self._nodes[node] * (high * cos - low * sin)
                self._grads[node] = low * cos + high * sin
            register[GRAD] += slope.value

    def _branches(self, level: Value) -> Iterator[tuple[Value, Value, Value]]:
        width = self._m.code.index(1) << level
        for index in self._m.code.range(width):
            yield width + index, width * 2 + index, width * 3 + index


def _trees(m: Machine, args: Integers) -> tuple[Tree, Tree]:
    """One tree for the amplitudes within a block and one for the blocks: both stay small."""
    lanes = m.code.lanes
    inner = Tree(m, args[1], args + 2, m.code.index(lanes))
    return inner, Tree(m, args[1] + 4 * lanes, args + (1 + lanes.bit_length()), m.blocks)


def product(m: Machine, args: Integers) -> None:
    """RY on each qubit of |0...0>, then shared phases.

    Arguments: the phases' table, room for the trees, then each qubit's register.
    """
    table, (inner, outer), state = SharedTable(m, args[0]), _trees(m, args), m.state
    for block in m.code.range(m.blocks):
        v, factor = state + block * (2 * m.code.lanes), outer.leaves[block]
        for place, cos, sin in table.block(block):
            real = factor * inner.leaves[place]
            v[2 * place], v[2 * place + 1] = real * cos, -real * sin
    m.notes[SCALE] = m.code.vector(1)


def product_back(m: Machine, args: Integers) -> None:
    """Rebuilds the state from its trees, so the stored one need not have been brought back."""
    table, (inner, outer), scale = SharedTable(m, args[0]), _trees(m, args), m.notes[SCALE]
    for place in range(m.code.lanes):
        inner.leaf_grads[place] = m.code.vector(0)
    for block in m.code.range(m.blocks):
        g, factor = m.adjoint + block * (2 * m.code.lanes), outer.leaves[block] * scale
        slopes, outer_grad = [], m.code.vector(0)
        for place, cos, sin in table.block(block):
            re, im, leaf = g[2 * place], g[2 * place + 1], inner.leaves[place]
            real_grad = cos * re - sin * im
            slopes.append((cos * im + sin * re) * (factor * leaf))
            outer_grad += real_grad * leaf
            inner.leaf_grads[place] += real_grad * factor
        outer.leaf_grads[block] = outer_grad * scale
        table.grad[block] -= lane_totals(slopes)
    inner.pull_back()
    outer.pull_back()


def amplitudes(m: Machine, args: Integers) -> None:
    """Columns of the rows, padded and normalised; zeros give |0...0>. Arguments: first, count."""
    (first, count), state, starts = args.first(2), m.state, m.starts(m.rows)
    zero = m.code.vector(0)
    largest, squares = Variable(zero), Variable(zero)
    for index in m.code.range(count):
        state[index * 2] = real = (m.rows.data + (first + index)).gather(starts)
        largest.value = (largest.value < abs(real)).choose(abs(real), largest.value)
    blank = largest.value < 2.0 ** (-126 if m.code.itemsize == 4 else -1022)
    shrink = blank.choose(0, m.code.vector(1) / largest.value)
    for index in m.code.range(count):
        real = state[index * 2] * shrink
        state[index * 2], state[index * 2 + 1] = real, zero
        squares.value += real * real
    for index in m.code.range((m.size - count) * 2):
        state[count * 2 + index] = zero
    state[0] += blank.choose(1, 0)
    m.notes[SCALE] = scale = blank.choose(1, m.code.vector(1) / squares.value.call("sqrt"))
    m.notes[INVERSE_NORM] = scale * shrink


def amplitudes_back(m: Machine, args: Integers) -> None:
    (first, count), starts = args.first(2), m.starts(m.grad_rows)
    v: Vectors = m.state
    g, scale, along = m.adjoint, m.notes[SCALE], Variable(m.code.vector(0))
    for index in m.code.range(count):
        along.value += g[index * 2] * v[index * 2]
    # Normalising removes the part of the gradient that lies along the state.
    radial, factor = along.value * scale * scale, scale * m.notes[INVERSE_NORM]
    for index in m.code.range(count):
        gradient = (g[index * 2] - radial * v[index * 2]) * factor
        (m.grad_rows.data + (first + index)).scatter(starts, gradient, add=True)
