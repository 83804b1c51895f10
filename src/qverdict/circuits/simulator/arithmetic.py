"""From a contraction's graph to the kernel's sums, there and back."""

from collections.abc import Sequence

import numpy as np

from qverdict.arrays import Ints
from qverdict.circuits.simulator import sums
from qverdict.circuits.simulator.angles import Angle
from qverdict.circuits.simulator.graph import (
    MINUS_ONE,
    NOTHING,
    ONE,
    ROW,
    WEIGHTS,
    ZERO,
    Graph,
    Terms,
)
from qverdict.circuits.simulator.machine import COS, GRAD, SIN, VALUE
from qverdict.circuits.simulator.program import Instruction, Part


class Arithmetic(Part):
    """Nodes that all rows share are computed once, and the others for each tile."""

    def __init__(
        self, graph: Graph, outputs: Ints, lanes: int, constants: list[float], itemsize: int
    ) -> None:
        super().__init__(lanes, constants)
        self._bytes, self._graph = lanes * itemsize, graph
        terms, needed = graph.behind(outputs)
        depends, circles = graph.depends, graph.circles.values()
        slopes = [own.minus_sin for own in circles if needed[own.cos]]
        computed, _ = graph.behind(np.array([*outputs, *slopes]))
        # Where each node's value and gradient lie in the scratch.
        self._values, self._grads = values, grads = np.zeros((2, graph.size), np.int64)
        for node, value in ((ZERO, 0), (ONE, 1), (MINUS_ONE, -1)):
            values[node] = self._angle(Angle.of(value)) + VALUE
        self._place(values, np.unique(computed.out))
        self._place(grads, np.flatnonzero(needed & (depends > NOTHING)))
        # The gradient of `left` sums those of `out` times `right`.
        uses = [terms, Terms(terms.out, terms.right, terms.left)]
        for angle, node, cos, sin, minus_sin in circles:
            chain = [(cos, node, minus_sin), (sin, node, cos)]
            if chain := [own for own in chain if needed[own[0]]]:
                register = self._angle(angle)
                values[[cos, sin]], grads[node] = (register + COS, register + SIN), register + GRAD
                uses.append(Terms(*np.array(chain).T))
        self._forward(computed)
        seeds = self._allocate(len(outputs)) + np.arange(len(outputs))
        self._backward(Terms(*map(np.concatenate, zip(*uses, strict=True))), outputs, seeds)
        for column, (node, seed) in enumerate(zip(outputs, seeds, strict=True)):
            self.passes.add(sums.output, sums.output_back, [column, values[node], seed])
        self.work = int((depends[terms.out] == ROW).sum()) + len(outputs)

    def _forward(self, terms: Terms) -> None:
        per_row = self._graph.depends[terms.out] == ROW
        for routine, here in ((self.passes, per_row), (self.shared, ~per_row)):
            places = Terms(*(self._values[nodes[here]] for nodes in terms))
            routine.forward += self._sums(places, self._graph.levels[terms.out[here]])

    def _backward(self, uses: Terms, outputs: Ints, seeds: Ints) -> None:
        depends, levels = self._graph.depends, self._graph.levels
        nodes = np.concatenate([uses.left, outputs])
        sources = np.concatenate([self._grads[uses.out], seeds])
        factors = self._values[np.concatenate([uses.right, np.full_like(outputs, ONE)])]
        per_row = np.concatenate([depends[uses.out] == ROW, np.ones(len(outputs), bool)])
        # What the tiles give to a shared node adds up from 0, and then the shared sums add to it.
        shared = depends[nodes] == WEIGHTS
        collecting = np.unique(nodes[shared & per_row])
        zero = np.full_like(collecting, self._values[ZERO])
        self.clearing += self._sums(Terms(self._grads[collecting], zero, zero), zero)
        varies = depends[nodes] > NOTHING
        for routine, here in ((self.passes, varies & per_row), (self.shared, shared & ~per_row)):
            adding = np.intersect1d(collecting, nodes[here])
            targets = np.concatenate([nodes[here], adding])
            places = Terms(
                self._grads[targets],
                np.concatenate([sources[here], self._grads[adding]]),
                np.concatenate([factors[here], np.full_like(adding, self._values[ONE])]),
            )
            # Nothing in a tile waits for a shared gradient.
            last = (depends[targets] == WEIGHTS) & (routine is self.passes)
            routine.backward += self._sums(places, np.where(last, -1, levels[targets]))

    def _place(self, places: Ints, nodes: Ints) -> None:
        """Side by side in the order they are computed, which suits the cache."""
        order = np.lexsort((self._graph.levels[nodes], self._graph.depends[nodes]))
        places[nodes[order]] = self._allocate(len(nodes)) + np.arange(len(nodes))

    def _sums(self, places: Terms, levels: Ints) -> Sequence[Instruction]:
        """By rising level, an instruction for all its sums of one length."""
        if not len(levels):
            return []
        lengths = np.bincount(places.out)[places.out]
        order = np.lexsort((places.out, lengths, levels))
        table = np.stack(places, axis=1)[order] * self._bytes
        ends = np.flatnonzero(np.diff(levels[order]) | np.diff(lengths[order])) + 1
        instructions = []
        for rows, length in zip(np.split(table, ends), lengths[order[[0, *ends]]], strict=True):
            records = np.hstack([rows[::length, :1], rows[:, 1:].reshape(-1, 2 * length)])
            args = np.concatenate([[len(records), length], records.ravel()], dtype=np.int32)
            unrolled = int(length) if length <= sums.MOST_UNROLLED else 0
            instructions.append(Instruction((sums.sums, unrolled), args))
        return instructions
