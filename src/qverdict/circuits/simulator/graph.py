"""Sums of products of the cosines and sines of gate angles, built many at a time."""

from typing import NamedTuple

import numpy as np

from qverdict.arrays import Flags, Ints
from qverdict.circuits.simulator.angles import Angle

# Nodes are numbers. These come first, then the others in an order in which they can be computed.
ZERO, ONE, MINUS_ONE = range(3)
# What a node's value depends on.
NOTHING, WEIGHTS, ROW = range(3)


class TooManyTermsError(Exception):
    """Some other method is cheaper."""


class Sparse(NamedTuple):
    """A tensor's entries that are not 0: their indices packed into one integer, and their nodes."""

    keys: Ints
    nodes: Ints


class Terms(NamedTuple):
    """Node `out` is the sum of `left` times `right` over all its terms."""

    out: Ints
    left: Ints
    right: Ints


class Circle(NamedTuple):
    """An angle, the node that takes its gradient, and those of its functions."""

    angle: Angle
    node: int
    cos: int
    sin: int
    minus_sin: int


class Graph:
    def __init__(self, most_terms: int, most_at_once: int) -> None:
        self.size, self.room, self._most_at_once = 3, most_terms, most_at_once
        self.circles: dict[frozenset[object], Circle] = {}
        self._batches: list[Terms] = []
        # For each node: what it depends on, the longest chain of nodes before it, its negative.
        self._facts = np.zeros((3, 1024), np.int32)
        self._facts[2, [ONE, MINUS_ONE]] = MINUS_ONE, ONE

    @property
    def depends(self) -> Ints:
        return self._facts[0, : self.size]

    @property
    def levels(self) -> Ints:
        return self._facts[1, : self.size]

    def circle(self, angle: Angle) -> Circle:
        if (key := frozenset(angle.terms.items())) not in self.circles:
            depends = ROW if angle.per_row else WEIGHTS if angle.atoms else NOTHING
            node, cos, sin = self._new(np.full(3, depends), np.array([0, 1, 1])).tolist()
            minus_sin = int(self._negatives(np.array([sin]))[0])
            self.circles[key] = Circle(angle, node, cos, sin, minus_sin)
        return self.circles[key]

    def contract(self, a: Sparse, a_index: Ints, b: Sparse, b_index: Ints) -> Sparse:
        """Multiply the entries whose indices agree, and add those whose keys XOR to the same."""
        order = np.argsort(b_index, kind="stable")
        starts = np.searchsorted(b_index[order], a_index)
        counts = np.searchsorted(b_index[order], a_index, "right") - starts
        self.room -= (n_terms := int(counts.sum()))
        if self.room < 0 or n_terms > self._most_at_once:
            raise TooManyTermsError
        from_a = np.repeat(np.arange(len(counts)), counts)
        from_b = order[np.arange(n_terms) + (starts + counts - counts.cumsum())[from_a]]
        keys, places, counts = np.unique(
            a.keys[from_a] ^ b.keys[from_b], return_inverse=True, return_counts=True
        )
        left, right = a.nodes[from_a], b.nodes[from_b]
        nodes, alone = np.empty(len(keys), np.int64), counts[places] == 1
        nodes[places[alone]] = self._products(left[alone], right[alone])
        if not alone.all():
            terms = np.flatnonzero(~alone)[np.argsort(places[~alone], kind="stable")]
            nodes[counts > 1] = self._sums(counts[counts > 1], left[terms], right[terms])
        return Sparse(keys, nodes)

    def behind(self, outputs: Ints) -> tuple[Terms, Flags]:
        """The terms and the nodes that these nodes need."""
        needed = np.zeros(self.size, bool)
        needed[outputs] = True
        kept = [Terms(*np.empty((3, 0), np.int64))]
        for batch in reversed(self._batches):
            chosen = needed[batch.out]
            kept.append(terms := Terms(*(column[chosen] for column in batch)))
            needed[terms.left] = needed[terms.right] = True
        return Terms(*map(np.concatenate, zip(*kept, strict=True))), needed

    def _products(self, left: Ints, right: Ints) -> Ints:
        """Factors of 1 are dropped, and equal products share a node."""
        low, high = np.minimum(left, right), np.maximum(left, right)
        if (negated := low == MINUS_ONE).any():
            high[negated] = self._negatives(high[negated])
        if (real := low > MINUS_ONE).any():
            pairs, places = np.unique(low[real] << 32 | high[real], return_inverse=True)
            high[real] = self._sums(np.ones_like(pairs), pairs >> 32, pairs & 2**32 - 1)[places]
        return high

    def _negatives(self, nodes: Ints) -> Ints:
        if len(missing := np.unique(nodes[self._facts[2, nodes] == 0])):
            new = self._sums(np.ones_like(missing), np.full_like(missing, MINUS_ONE), missing)
            self._facts[2, missing], self._facts[2, new] = new, missing
        return self._facts[2, nodes]

    def _sums(self, counts: Ints, left: Ints, right: Ints) -> Ints:
        """A new node for each run of `counts` terms."""
        facts = np.maximum(self._facts[:2, left], self._facts[:2, right])
        depends, levels = np.maximum.reduceat(facts, counts.cumsum() - counts, axis=1)
        nodes = self._new(depends, levels + 1)
        self._batches.append(Terms(*np.array([np.repeat(nodes, counts), left, right], np.int32)))
        return nodes

    def _new(self, depends: Ints, levels: Ints) -> Ints:
        start, self.size = self.size, self.size + len(levels)
        if self.size > self._facts.shape[1]:
            self._facts = np.pad(self._facts, [(0, 0), (0, self.size)])
        self._facts[:2, start : self.size] = depends, levels
        return np.arange(start, self.size)
