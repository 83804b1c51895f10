"""From a contraction's graph to the kernel's sums, there and back."""

from typing import NamedTuple

import numpy as np

from qverdict.arrays import Ints
from qverdict.circuits.simulator import sums
from qverdict.circuits.simulator.angles import Angle
from qverdict.circuits.simulator.graph import (
    MINUS_ONE,
    ONE,
    ROW,
    WEIGHTS,
    ZERO,
    Circle,
    Graph,
    Terms,
)
from qverdict.circuits.simulator.machine import COS, GRAD, SIN, VALUE
from qverdict.circuits.simulator.program import Instruction, Part

WORK_PER_TERM = 2


class Run(NamedTuple):
    """Sums of one length that fill consecutive vectors, and need nothing from each other."""

    start: int
    length: int
    terms: Ints


def work_of(graph: Graph, terms: Terms) -> int:
    return WORK_PER_TERM * int((graph.depends[terms.out] == ROW).sum())


class Arithmetic(Part):
    """Nodes that all rows share are computed once, and the others for each tile."""

    def __init__(
        self,
        graph: Graph,
        outputs: Ints,
        columns: list[int],
        lanes: int,
        constants: list[float],
        itemsize: int,
    ) -> None:
        super().__init__(lanes, constants)
        self._bytes, self._graph = lanes * itemsize, graph
        terms, needed = graph.behind(outputs)
        circles = [own for own in graph.circles.values() if needed[own.cos] or needed[own.sin]]
        # Where each node's value lies in the scratch.
        self._values = np.zeros(graph.size, np.int64)
        for node, value in ((ZERO, 0), (ONE, 1), (MINUS_ONE, -1)):
            self._values[node] = self._angle(Angle.of(value)) + VALUE
        # The gradient of `left` sums those of `out` times `right`.
        uses = [terms, Terms(terms.out, terms.right, terms.left)]
        for angle, node, cos, sin, minus_sin in circles:
            self._values[[cos, sin]] = self._angle(angle) + COS, self._angle(angle) + SIN
            chain = [(cos, node, minus_sin), (sin, node, cos)]
            uses.append(Terms(*np.array([own for own in chain if needed[own[0]]]).T))
        slopes = [own.minus_sin for own in circles if needed[own.cos]]
        self._forward(graph.behind(np.array([*outputs, *slopes]))[0])
        seeds = self._allocate(len(outputs)) + np.arange(len(outputs))
        self._backward(
            Terms(*map(np.concatenate, zip(*uses, strict=True))), outputs, seeds, circles
        )
        for column, node, seed in zip(columns, outputs, seeds.tolist(), strict=True):
            self.passes.add(sums.output, sums.output_back, [column, int(self._values[node]), seed])
        self.work = work_of(graph, terms) + len(outputs)

    def _forward(self, terms: Terms) -> None:
        values, per_row = self._values, self._graph.depends[terms.out] == ROW
        for routine, here in ((self.shared, ~per_row), (self.passes, per_row)):
            runs = self._runs(terms.out[here], self._graph.levels, values)
            routine.forward += self._sums(runs, values[terms.left[here]], values[terms.right[here]])

    def _backward(self, uses: Terms, outputs: Ints, seeds: Ints, circles: list[Circle]) -> None:
        depends, levels, one = self._graph.depends, self._graph.levels, self._values[ONE]
        # The loss's gradients by the outputs count as further nodes.
        sources = np.concatenate([uses.out, len(depends) + np.arange(len(seeds))])
        grads = np.concatenate([np.zeros_like(self._values), seeds])
        nodes = np.concatenate([uses.left, outputs])
        factors = np.concatenate([self._values[uses.right], np.full_like(outputs, one)])
        from_row = np.concatenate([depends[uses.out] == ROW, np.ones(len(outputs), bool)])
        to_row, to_shared = depends[nodes] == ROW, depends[nodes] == WEIGHTS

        # Each tile adds its share of a shared node's gradient to a total that starts at 0.
        totals, here = np.zeros_like(self._values), to_shared & from_row
        own_runs = self._runs(nodes[to_row], levels, grads)
        runs = self._runs(nodes[here], np.zeros_like(levels), totals)
        each_tile = [
            *self._sums(runs, grads[sources[here]], factors[here], adds=True),
            *self._sums(own_runs, grads[sources[to_row]], factors[to_row]),
        ]
        if len(totalled := np.unique(nodes[here])):
            zeros = np.full_like(totalled, self._values[ZERO])
            run = Run(int(totals[totalled].min()), 1, np.arange(len(totalled)))
            self.clearing += self._sums([run], zeros, zeros)

        here = to_shared & ~from_row
        runs = self._runs(np.concatenate([nodes[here], totalled]), levels, grads)
        left = np.concatenate([grads[sources[here]], totals[totalled]])
        once = self._sums(runs, left, np.concatenate([factors[here], np.full_like(totalled, one)]))

        for angle, node, *_ in circles:
            if angle.atoms:
                run = Run(self._angle(angle) + GRAD, 1, np.arange(1))
                routine = self.passes if angle.per_row else self.shared
                routine.backward += self._sums([run], grads[[node]], np.array([one]))
        self.passes.backward += each_tile
        self.shared.backward += once

    def _runs(self, nodes: Ints, levels: Ints, places: Ints) -> list[Run]:
        """From the node that each term adds to, by rising level. Fills in those nodes' places."""
        lengths, levels = np.bincount(nodes)[nodes], levels[nodes]
        order = np.lexsort((nodes, lengths, levels))
        ends = np.flatnonzero(np.diff(levels[order]) | np.diff(lengths[order])) + 1
        runs = []
        for terms in filter(len, np.split(order, ends)):
            own = nodes[terms[:: lengths[terms[0]]]]
            runs.append(Run(self._allocate(len(own)), len(terms) // len(own), terms))
            places[own] = runs[-1].start + np.arange(len(own))
        return runs

    def _sums(
        self, runs: list[Run], left: Ints, right: Ints, adds: bool = False
    ) -> list[Instruction]:
        offsets = np.stack([left, right], axis=1) * self._bytes
        return [
            Instruction(
                (sums.sums, length if length <= sums.MOST_UNROLLED else 0, adds),
                np.concatenate(
                    [[start, len(terms) // length, length], offsets[terms].ravel()], dtype=np.int32
                ),
            )
            for start, length, terms in runs
        ]
