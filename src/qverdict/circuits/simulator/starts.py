"""Instructions that write a tile's first state, and take the adjoint back through it."""

from collections.abc import Iterator
from functools import reduce

from qverdict.circuits.simd import Integers, Value, Variable
from qverdict.circuits.simulator.diagonals import SharedTable
from qverdict.circuits.simulator.machine import (
    COS,
    GRAD,
    INVERSE_NORM,
    SCALE,
    SIN,
    Machine,
    lane_totals,
    total,
    transpose,
)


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
    for index, whole in _spans(m, count):
        data = m.rows.data + (first + index)
        reals = (
            transpose([data.read(start) for start in starts]) if whole else [data.gather(starts)]
        )
        for place, real in zip(_real_parts(m, index, whole), reals, strict=True):
            state[place] = real
        largest.value = reduce(_larger, [*map(abs, reals), largest.value])
    blank = largest.value < 2.0 ** (-126 if m.code.itemsize == 4 else -1022)
    shrink = blank.choose(0, m.code.vector(1) / largest.value)
    for index, whole in _spans(m, count):
        places = _real_parts(m, index, whole)
        reals = [state[place] * shrink for place in places]
        for place, real in zip(places, reals, strict=True):
            state[place], state[place + 1] = real, zero
        squares.value += total([real * real for real in reals])
    for index in m.code.range((m.size - count) * 2):
        state[count * 2 + index] = zero
    state[0] += blank.choose(1, 0)
    m.notes[SCALE] = scale = blank.choose(1, m.code.vector(1) / squares.value.call("sqrt"))
    m.notes[INVERSE_NORM] = scale * shrink


def amplitudes_back(m: Machine, args: Integers) -> None:
    (first, count), starts = args.first(2), m.starts(m.grad_rows)
    v, g, scale, along = m.state, m.adjoint, m.notes[SCALE], Variable(m.code.vector(0))
    for index, whole in _spans(m, count):
        along.value += total([g[place] * v[place] for place in _real_parts(m, index, whole)])
    # Normalising removes the part of the gradient that lies along the state.
    radial, factor = along.value * scale * scale, scale * m.notes[INVERSE_NORM]
    for index, whole in _spans(m, count):
        data = m.grad_rows.data + (first + index)
        grads = [(g[place] - radial * v[place]) * factor for place in _real_parts(m, index, whole)]
        if whole:
            for start, row in zip(starts, transpose(grads), strict=True):
                data.write(start, data.read(start) + row)
        else:
            data.scatter(starts, grads[0], add=True)


def _spans(m: Machine, count: Value) -> Iterator[tuple[Value, bool]]:
    """The first column of each whole square of lanes x lanes, then each column left over."""
    rest = count & (m.code.lanes - 1)
    for block in m.code.range(count / m.code.lanes):
        yield block * m.code.lanes, True
    for index in m.code.range(rest):
        yield count - rest + index, False


def _real_parts(m: Machine, index: Value, whole: bool) -> list[Value]:
    return [(index + place) * 2 for place in range(m.code.lanes if whole else 1)]


def _larger(a: Value, b: Value) -> Value:
    return (b < a).choose(a, b)
